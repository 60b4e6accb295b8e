// Lookup by name, attributes, own pools, arrays, batches and external events.
#include <hip/hip_deprecated.h>

#include "common.h"

static void* function_named(const char* name, int version = 600, uint64_t flags = 0) {
    void* function;
    hipDriverProcAddressQueryResult status;
    const hipError_t code = hipGetProcAddress(name, &function, version, flags, &status);
    CHECK_EQ(code == hipSuccess, status == HIP_GET_PROC_ADDRESS_SUCCESS);
    return function;
}

CASE(functions_are_found_by_name) {
    CHECK(function_named("hipGraphLaunch") == (void*)hipGraphLaunch);
    CHECK(function_named("hipGraphLaunch", 600, hipEnablePerThreadDefaultStream) ==
          (void*)hipGraphLaunch_spt);
    CHECK(function_named("hipGetDeviceProperties") == (void*)hipGetDevicePropertiesR0600);
    CHECK(!function_named("hipNothing") && !function_named("malloc"));

    hipDeviceProp_t now;
    hipDeviceProp_tR0000 old;
    using Getter = decltype(&hipGetDevicePropertiesR0000);
    CHECK_HIP(reinterpret_cast<Getter>(function_named("hipGetDeviceProperties", 500))(&old, 0));
    CHECK_HIP(hipGetDeviceProperties(&now, 0));
    CHECK_EQ(std::string(old.gcnArchName), now.gcnArchName);
    CHECK(old.warpSize == now.warpSize && old.memPitch == now.memPitch && old.managedMemory);
}

template <typename T> static T attribute_of(void* address, hipPointer_attribute attribute) {
    T value;
    CHECK_HIP(hipPointerGetAttribute(&value, attribute, address));
    return value;
}

CASE(a_pointer_has_attributes) {
    int *words = on_device(4), *host = pinned(), local;
    CHECK(attribute_of<void*>(words + 3, HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR) == words);
    CHECK_EQ(attribute_of<unsigned>(words + 3, HIP_POINTER_ATTRIBUTE_RANGE_SIZE), 16);
    CHECK_EQ(attribute_of<unsigned>(host, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE), hipMemoryTypeHost);
    CHECK(attribute_of<void*>(words, HIP_POINTER_ATTRIBUTE_DEVICE_POINTER) == words);
    CHECK(attribute_of<unsigned>(words, HIP_POINTER_ATTRIBUTE_BUFFER_ID) !=
          attribute_of<unsigned>(host, HIP_POINTER_ATTRIBUTE_BUFFER_ID));
    CHECK_ERROR(hipPointerGetAttribute(&local, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, &local),
                hipErrorInvalidValue);

    const unsigned yes = 1;
    CHECK_HIP(hipPointerSetAttribute(&yes, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, words));
    Gate gate;
    gate.hold(nullptr);
    pthread_t opener = start_thread([&] { settle(), gate.open(); });
    CHECK_HIP(hipMemset(words, 1, 4));
    CHECK(gate.is_open);
    join(opener);
}

CASE(advice_is_kept_page_by_page) {
    char* pages;
    CHECK_HIP(hipMallocManaged(&pages, 4 * 4096));
    const auto ask = [=](hipMemRangeAttribute attribute, int first, int count) {
        int value;
        CHECK_HIP(hipMemRangeGetAttribute(&value, 4, attribute, pages + first * 4096, count * 4096));
        return value;
    };
    CHECK_HIP(hipMemAdvise(pages + 4096, 3 * 4096, hipMemAdviseSetReadMostly, 0));
    CHECK_HIP(hipMemAdvise(pages + 3 * 4096 + 9, 1, hipMemAdviseUnsetReadMostly, 0));
    CHECK(ask(hipMemRangeAttributeReadMostly, 1, 2) && !ask(hipMemRangeAttributeReadMostly, 0, 2) &&
          !ask(hipMemRangeAttributeReadMostly, 2, 2));
    CHECK_HIP(hipMemPrefetchAsync(pages, 2 * 4096, hipCpuDeviceId));
    CHECK_EQ(ask(hipMemRangeAttributeLastPrefetchLocation, 0, 2), hipCpuDeviceId);
    CHECK_EQ(ask(hipMemRangeAttributeLastPrefetchLocation, 1, 2), hipInvalidDeviceId);
    CHECK_HIP(hipMemAdvise(pages, 4096, hipMemAdviseSetAccessedBy, 0));
    int devices[2];
    CHECK_HIP(hipMemRangeGetAttribute(devices, 8, hipMemRangeAttributeAccessedBy, pages, 1));
    CHECK(devices[0] == 0 && devices[1] == hipInvalidDeviceId);
    CHECK_ERROR(hipMemRangeGetAttribute(devices, 4, hipMemRangeAttributeReadMostly, on_device(), 1),
                hipErrorInvalidValue);
}

CASE(a_pool_of_ones_own_has_a_limit_and_outlasts_its_handle) {
    hipMemPoolProps properties = {};
    properties.allocType = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    properties.maxSize = 1 << 20;
    hipMemPool_t pool, current;
    int *kept, *other, *seen = pinned(), no = 0, allows = 1;
    CHECK_HIP(hipMemPoolCreate(&pool, &properties));
    CHECK_HIP(hipMemPoolSetAttribute(pool, hipMemPoolReuseAllowOpportunistic, &no));
    CHECK_HIP(hipMemPoolGetAttribute(pool, hipMemPoolReuseAllowOpportunistic, &allows));
    CHECK_EQ(allows, 0);
    CHECK_HIP(hipDeviceSetMemPool(0, pool));
    CHECK_HIP(hipMallocAsync(&kept, 1 << 20, nullptr));
    CHECK_ERROR(hipMallocAsync(&other, 1, nullptr), hipErrorOutOfMemory);

    Gate gate;
    gate.hold(nullptr);
    put(kept, 7, nullptr);
    copy(seen, kept, nullptr);
    CHECK_HIP(hipFreeAsync(kept, nullptr));
    CHECK_HIP(hipMemPoolDestroy(pool));
    gate.open();
    CHECK_EQ(read(seen), 7);
    CHECK_ERROR(hipMemPoolTrimTo(pool, 0), hipErrorInvalidValue);
    CHECK_HIP(hipDeviceGetMemPool(&current, 0));
    CHECK_ERROR(hipMemPoolDestroy(current), hipErrorInvalidValue);
}

CASE(rows_go_through_arrays) {
    const int rows[2][3] = {{1, 2, 3}, {4, 5, 6}};
    int seen[2] = {};
    hipArray_t first, second;
    const auto format = hipCreateChannelDesc<int>();
    const HIP_ARRAY_DESCRIPTOR shape = {2, 2, HIP_AD_FORMAT_SIGNED_INT32, 1};
    CHECK_HIP(hipMallocArray(&first, &format, 4, 3));
    CHECK_HIP(hipArrayCreate(&second, &shape));
    CHECK_HIP(hipMemcpy2DToArray(first, 4, 1, rows, 12, 12, 2, hipMemcpyHostToDevice));
    CHECK_HIP(hipMemcpy2DArrayToArray(second, 0, 0, first, 8, 1, 8, 2, hipMemcpyDefault));
    CHECK_HIP(hipMemcpy2DFromArray(seen, 4, second, 4, 0, 4, 2, hipMemcpyDeviceToHost));
    CHECK(seen[0] == 3 && seen[1] == 6);
    CHECK_HIP(hipMemcpyAtoH(seen, second, 4, 8));
    CHECK(seen[0] == 3 && seen[1] == 5);
    CHECK_ERROR(hipMemcpyAtoH(seen, second, 12, 8), hipErrorInvalidValue);

    hip_Memcpy2D back = {};
    back.srcMemoryType = hipMemoryTypeArray, back.srcArray = first, back.srcXInBytes = 4;
    back.dstMemoryType = hipMemoryTypeHost, back.dstHost = seen, back.dstPitch = 4;
    back.srcY = 1, back.WidthInBytes = 4, back.Height = 2;
    CHECK_HIP(hipMemcpyParam2D(&back));
    CHECK(seen[0] == 1 && seen[1] == 4);
    hipExtent extent;
    hipChannelFormatDesc given;
    CHECK_HIP(hipArrayGetInfo(&given, &extent, nullptr, first));
    CHECK(extent.width == 4 && extent.height == 3 && extent.depth == 0 && given.x == 32 && !given.y);
}

static hipStreamBatchMemOpParams operation(hipStreamBatchMemOpType type, int* word, int value) {
    hipStreamBatchMemOpParams params = {};
    params.waitValue.operation = type, params.waitValue.address = word;
    params.waitValue.value64 = ~0ull, params.waitValue.value = value;
    return params;
}

CASE(a_batch_writes_and_waits_in_order) {
    int* words = pinned(3);
    hipStreamBatchMemOpParams steps[] = {operation(hipStreamMemOpWriteValue32, words, 1),
                                         operation(hipStreamMemOpWaitValue32, words + 1, 1),
                                         operation(hipStreamMemOpBarrier, nullptr, 0),
                                         operation(hipStreamMemOpWriteValue32, words + 2, 1)};
    hipBatchMemOpNodeParams params = {nullptr, 4, steps, 0}, given;
    hipGraph_t graph = new_graph();
    hipGraphNode_t node = add(hipGraphAddBatchMemOpNode, graph, {}, &params);
    hipGraphExec_t exec = instantiate(graph);
    for (int round = 1; round <= 4; ++round) {
        for (auto& step : steps) step.waitValue.value = round;
        if (round == 2) CHECK_HIP(hipGraphExecBatchMemOpNodeSetParams(exec, node, &params));
        if (round == 3) CHECK_HIP(hipGraphBatchMemOpNodeSetParams(node, &params)), update(exec, graph);
        CHECK_HIP(round < 4 ? hipGraphLaunch(exec, nullptr) : hipStreamBatchMemOp(0, 4, steps, 0));
        await([&] { return __atomic_load_n(words, __ATOMIC_ACQUIRE) == round; });
        settle();
        CHECK_EQ(words[2], round - 1);
        __atomic_store_n(words + 1, round, __ATOMIC_RELEASE);
        CHECK_EQ(read(words + 2), round);
    }
    CHECK_HIP(hipGraphBatchMemOpNodeGetParams(node, &given));
    CHECK(given.count == 4 && given.paramArray[3].writeValue.value == 3);
    params.count = 1;
    CHECK_ERROR(hipGraphExecBatchMemOpNodeSetParams(exec, node, &params), hipErrorInvalidValue);
}

CASE(value_calls_are_captured) {
    int* words = pinned(2);
    hipGraphExec_t exec = instantiate(captured([=](hipStream_t stream) {
        CHECK_HIP(hipStreamWaitValue32(stream, words, 5, hipStreamWaitValueEq, 0xF));
        CHECK_HIP(hipStreamWriteValue32(stream, words + 1, 7, 0));
    }));
    CHECK_HIP(hipGraphLaunch(exec, nullptr));
    settle();
    CHECK_EQ(words[1], 0);
    put(words, 0x15, new_stream(hipStreamNonBlocking));
    CHECK_EQ(read(words + 1), 7);
}

CASE(waiting_for_values_takes_no_host_thread) {
    int* word = pinned();
    for (int nth = 0; nth < 300; ++nth)
        CHECK_HIP(hipStreamWaitValue32(new_stream(), word, 1, hipStreamWaitValueEq));
    settle();
    CHECK_HIP(hipLaunchHostFunc(new_stream(), count, word));
    CHECK_HIP(hipDeviceSynchronize());
}

CASE(external_events_become_nodes) {
    int *word = on_device(), *seen = pinned();
    hipEvent_t event = new_event();
    Gate gate;
    hipGraphExec_t first = instantiate(captured([&](hipStream_t stream) {
        gate.hold(stream);
        put(word, 7, stream);
        CHECK_HIP(hipEventRecordWithFlags(event, stream, hipEventRecordExternal));
    }));
    hipGraphExec_t second = instantiate(captured([&](hipStream_t stream) {
        CHECK_HIP(hipStreamWaitEvent(stream, event, hipEventWaitExternal));
        copy(seen, word, stream);
    }));
    CHECK_HIP(hipGraphLaunch(first, new_stream()));
    CHECK_HIP(hipGraphLaunch(second, new_stream()));
    settle();
    gate.open();
    CHECK_EQ(read(seen), 7);
}

CASE(a_recapture_may_interleave_its_streams_otherwise) {
    int* words = pinned(4);
    hipStream_t side = new_stream(hipStreamNonBlocking);
    // Each stream puts a value and copies it on.
    const auto record = [&](std::string order, int base) {
        return captured([&](hipStream_t main) {
            bool has_put[2] = {};
            follow(side, main);
            for (char digit : order) {
                const int nth = digit - '0';
                hipStream_t stream = nth ? side : main;
                has_put[nth] ? copy(words + 2 + nth, words + nth, stream)
                             : put(words + nth, base + nth, stream);
                has_put[nth] = true;
            }
            follow(main, side);
        });
    };
    hipGraph_t first = record("0011", 1);
    hipGraphExec_t exec = instantiate(first);
    update(exec, record("1001", 5));
    // The handles are still those of the first graph, whose first node is the main stream's put.
    CHECK_HIP(hipGraphNodeSetEnabled(exec, nodes_of(first)[0], 0));
    run(exec);
    CHECK(words[2] == 0 && words[3] == 6);
}

CASE(counts_follow_every_edit) {
    hipGraph_t graph = new_graph(), clone;
    hipGraphNode_t a = add(hipGraphAddEmptyNode, graph, {}), b = add(hipGraphAddEmptyNode, graph, {}),
                   c = add(hipGraphAddEmptyNode, graph, {a, b}),
                   d = add(hipGraphAddEmptyNode, graph, {c});
    const auto roots = [](hipGraph_t graph) {
        size_t length;
        CHECK_HIP(hipGraphGetRootNodes(graph, nullptr, &length));
        Nodes nodes(length);
        CHECK_HIP(hipGraphGetRootNodes(graph, nodes.data(), &length));
        return nodes;
    };
    CHECK_HIP(hipGraphAddDependencies(graph, &a, &b, 1));
    CHECK(roots(graph) == Nodes{a} && edge_count(graph) == 4);
    CHECK_HIP(hipGraphDestroyNode(c));
    CHECK(roots(graph) == Nodes{a, d} && edge_count(graph) == 1);
    CHECK_HIP(hipGraphClone(&clone, graph));
    CHECK_HIP(hipGraphRemoveDependencies(graph, &a, &b, 1));
    CHECK(roots(graph) == Nodes{a, b, d} && edge_count(graph) == 0);
    size_t dependents;
    CHECK_HIP(hipGraphNodeGetDependentNodes(nodes_of(clone)[0], nullptr, &dependents));
    CHECK(roots(clone).size() == 2 && edge_count(clone) == 1 && dependents == 1);
}
