// Each of the forms in which HIP offers one piece of work, or one answer.
#include <sys/mman.h>

#include <functional>

#include "common.h"

using Calls = std::vector<std::function<hipError_t()>>;

static hipMemcpy3DParms box_of(void* to, void* from) {
    hipMemcpy3DParms box = {};
    box.srcPtr = {from, 4, 4, 1};
    box.dstPtr = {to, 4, 4, 1};
    box.extent = {4, 1, 1};
    box.kind = hipMemcpyDefault;
    return box;
}

static HIP_MEMCPY3D driver_box_of(void* to, void* from) {
    HIP_MEMCPY3D box = {};
    box.srcMemoryType = box.dstMemoryType = hipMemoryTypeDevice;
    box.srcDevice = from;
    box.dstDevice = to;
    box.srcPitch = box.dstPitch = box.WidthInBytes = 4;
    box.Height = box.Depth = 1;
    return box;
}

constexpr int SEVENS = 0x07070707;

// Checks that each call writes sevens to the first of `words`, and nothing to the second.
static void expect_sevens(int* words, const Calls& calls) {
    for (size_t nth = 0; nth < calls.size(); ++nth) {
        CHECK_HIP(hipMemset(words, 0, 8));
        CHECK_HIP(hipStreamSynchronize(nullptr));
        CHECK_HIP(calls[nth]());
        if (read(words) != SEVENS || read(words + 1) != 0)
            check::fail(__FILE__, __LINE__, "call " + check::show(nth) + " wrote something else");
    }
}

static int* sevens_on_device() {
    int* words = on_device(2);
    CHECK_HIP(hipMemset(words, 7, 8));
    return words;
}

CASE(every_form_of_copy_and_fill_writes_its_bytes) {
    int *to = on_device(2), *from = sevens_on_device(), *seen = pinned(2), host[] = {SEVENS, 1};
    const hipMemcpy3DParms box = box_of(to, from);
    const HIP_MEMCPY3D driver_box = driver_box_of(to, from);
    hipStream_t stream = new_stream();
    expect_sevens(to, {
        [&] { return hipMemcpyHtoD(to, host, 4); },
        [&] { return hipMemcpyHtoDAsync(to, host, 4, stream); },
        [&] { return hipMemcpyDtoD(to, from, 4); },
        [&] { return hipMemcpyDtoDAsync(to, from, 4, stream); },
        [&] { return hipMemcpyWithStream(to, from, 4, hipMemcpyDefault, stream); },
        [&] { return hipMemcpyPeer(to, 0, from, 0, 4); },
        [&] { return hipMemcpyPeerAsync(to, 0, from, 0, 4, stream); },
        [&] { return hipMemcpy2DAsync(to, 2, from, 4, 2, 2, hipMemcpyDefault, stream); },
        [&] { return hipMemcpy3D(&box); },
        [&] { return hipDrvMemcpy3D(&driver_box); },
        [&] { return hipDrvMemcpy3DAsync(&driver_box, stream); },
        [&] { return hipMemsetD8(to, 7, 4); },
        [&] { return hipMemsetD8Async(to, 7, 4, stream); },
        [&] { return hipMemsetD16(to, 0x0707, 2); },
    });
    expect_sevens(seen, {
        [&] { return hipMemcpyDtoH(seen, from, 4); },
        [&] { return hipMemcpyDtoHAsync(seen, from, 4, stream); },
    });
    CHECK_ERROR(hipMemcpyPeer(to, 1, from, 0, 4), hipErrorInvalidDevice);
}

CASE(the_per_thread_forms_do_not_use_the_null_stream) {
    int *to = on_device(2), *from = sevens_on_device();
    const hipMemcpy3DParms box = box_of(to, from);
    hipGraphExec_t exec = instantiate(graph_that_puts(to, SEVENS));
    hipEvent_t event = new_event();
    hipStream_t other = new_stream();
    Counter calls{0};
    const auto callback = [](hipStream_t, hipError_t, void* calls) { count(calls); };
    const auto then_fill = [=](hipError_t code) { return code ? code : hipMemset_spt(to, 7, 4); };
    Calls forms = {
        [&] { return hipMemcpy_spt(to, from, 4, hipMemcpyDefault); },
        [&] { return hipMemcpyAsync_spt(to, from, 4, hipMemcpyDefault, nullptr); },
        [&] { return hipMemcpy2D_spt(to, 2, from, 4, 2, 2, hipMemcpyDefault); },
        [&] { return hipMemcpy2DAsync_spt(to, 2, from, 4, 2, 2, hipMemcpyDefault, nullptr); },
        [&] { return hipMemcpy3D_spt(&box); },
        [&] { return hipMemcpy3DAsync_spt(&box, nullptr); },
        [&] { return hipMemset2D_spt(to, 2, 7, 2, 2); },
        [&] { return hipMemset2DAsync_spt(to, 2, 7, 2, 2, nullptr); },
        [&] { return hipMemset3D_spt({to, 2, 2, 1}, 7, {2, 1, 2}); },
        [&] { return hipMemset3DAsync_spt({to, 2, 2, 1}, 7, {2, 1, 2}, nullptr); },
        [&] { return hipGraphLaunch_spt(exec, nullptr); },
        [&] { return then_fill(hipEventRecord_spt(event, nullptr)); },
        [&] { return then_fill(hipStreamWaitEvent_spt(nullptr, event, 0)); },
        [&] { return then_fill(hipLaunchHostFunc_spt(nullptr, count, &calls)); },
        [&] { return then_fill(hipStreamAddCallback_spt(nullptr, callback, &calls, 0)); },
    };
    // Work on the null stream would wait for the gate, and the thread's own stream for that work.
    for (auto& form : forms) {
        form = [=] {
            Gate gate;
            gate.hold(other);
            CHECK_HIP(form());
            CHECK_HIP(hipStreamSynchronize_spt(nullptr));
            gate.open();
            return hipStreamSynchronize(other);
        };
    }
    expect_sevens(to, forms);
    CHECK_EQ(calls.load(), 2);
}

CASE(the_per_thread_forms_capture) {
    int* word = on_device();
    hipStreamCaptureStatus status[3];
    unsigned long long ids[2];
    hipGraph_t building, graph;
    CHECK_HIP(hipStreamBeginCapture_spt(nullptr, hipStreamCaptureModeGlobal));
    CHECK_HIP(hipMemsetAsync_spt(word, 7, 4, nullptr));
    CHECK_HIP(hipStreamIsCapturing_spt(nullptr, &status[0]));
    CHECK_HIP(hipStreamGetCaptureInfo_spt(nullptr, &status[1], &ids[0]));
    CHECK_HIP(hipStreamGetCaptureInfo_v2_spt(nullptr, &status[2], &ids[1], &building, 0, 0));
    CHECK_HIP(hipStreamEndCapture_spt(nullptr, &graph));
    for (const auto each : status) CHECK_EQ(each, hipStreamCaptureStatusActive);
    CHECK(ids[0] == ids[1] && building == graph && read(word) == 0);
    run(instantiate(graph));
    CHECK_EQ(read(word), SEVENS);
}

CASE(every_form_of_node_is_added_and_changed) {
    int *to = on_device(2), *from = sevens_on_device(), *other = on_device();
    hipMemcpy3DParms box = box_of(to, from), other_box = box_of(other, from);
    const HIP_MEMCPY3D driver = driver_box_of(to, from), other_driver = driver_box_of(other, from);
    const HIP_MEMSET_NODE_PARAMS fill = {to, 0, 7, 1, 4, 1}, other_fill = {other, 0, 7, 1, 4, 1};
    hipGraph_t graph;
    hipGraphNode_t node;
    hipGraphExec_t exec;
    // Adds a node that writes elsewhere, and then changes it in the graph or in an exec.
    const auto form = [&](auto add_node, auto change, bool in_exec) {
        return [&, add_node, change, in_exec] {
            graph = new_graph();
            node = add_node();
            if (in_exec) exec = instantiate(graph);
            CHECK_HIP(change());
            return hipGraphLaunch(in_exec ? exec : instantiate(graph), nullptr);
        };
    };
    const auto copies = [&] { return add(hipGraphAddMemcpyNode, graph, {}, &other_box); };
    const auto driver_copies = [&] {
        return add(hipDrvGraphAddMemcpyNode, graph, {}, &other_driver, nullptr);
    };
    const auto fills = [&] {
        return add(hipDrvGraphAddMemsetNode, graph, {}, &other_fill, nullptr);
    };
    Calls forms = {
        form(copies, [&] { return hipGraphMemcpyNodeSetParams(node, &box); }, false),
        form(copies, [&] { return hipGraphExecMemcpyNodeSetParams(exec, node, &box); }, true),
        form(driver_copies, [&] { return hipDrvGraphMemcpyNodeSetParams(node, &driver); }, false),
        form(driver_copies,
             [&] { return hipDrvGraphExecMemcpyNodeSetParams(exec, node, &driver, 0); }, true),
        form(fills, [&] { return hipDrvGraphExecMemsetNodeSetParams(exec, node, &fill, 0); }, true),
    };
    hipGraphNodeParams tagged[3][2] = {};
    for (int side = 0; side < 2; ++side) {
        int* target = side ? to : other;
        tagged[0][side].type = hipGraphNodeTypeMemcpy;
        tagged[0][side].memcpy.copyParams = box_of(target, from);
        tagged[1][side].type = hipGraphNodeTypeMemset;
        tagged[1][side].memset = fill_of(target, SEVENS);
        tagged[2][side].type = hipGraphNodeTypeGraph;
        tagged[2][side].graph.graph = graph_that_puts(target, SEVENS);
    }
    for (hipGraphNodeParams* pair : tagged) {
        const auto adds = [&, pair] { return add(hipGraphAddNode, graph, {}, pair); };
        const auto in_graph = [&, pair] { return hipGraphNodeSetParams(node, pair + 1); };
        const auto in_exec = [&, pair] { return hipGraphExecNodeSetParams(exec, node, pair + 1); };
        forms.push_back(form(adds, in_graph, false));
        forms.push_back(form(adds, in_exec, true));
    }
    expect_sevens(to, forms);
    CHECK_EQ(read(other), 0);
}

CASE(nodes_give_back_what_they_were_given) {
    int *words = on_device(2), data;
    hipGraph_t graph = new_graph(), clone;
    hipEvent_t event = new_event(), given;
    hipGraphNode_t copies = add_copy(graph, {}, words, words + 1),
                   host = add_host(graph, {copies}, count, nullptr),
                   record = add(hipGraphAddEventRecordNode, graph, {}, new_event()),
                   wait = add(hipGraphAddEventWaitNode, graph, {}, new_event()), found;
    hipMemcpy3DParms box;
    HIP_MEMCPY3D driver;
    CHECK_HIP(hipGraphMemcpyNodeGetParams(copies, &box));
    CHECK(box.dstPtr.ptr == words && box.srcPtr.ptr == words + 1 && box.extent.width == 4);
    CHECK_HIP(hipDrvGraphMemcpyNodeGetParams(copies, &driver));
    CHECK(driver.dstDevice == words && driver.srcDevice == words + 1 && driver.WidthInBytes == 4);
    hipHostNodeParams call = {Gate::wait, &data}, got;
    CHECK_HIP(hipGraphHostNodeSetParams(host, &call));
    CHECK_HIP(hipGraphHostNodeGetParams(host, &got));
    CHECK(got.fn == call.fn && got.userData == &data);
    CHECK_HIP(hipGraphEventRecordNodeSetEvent(record, event));
    CHECK_HIP(hipGraphEventRecordNodeGetEvent(record, &given));
    CHECK(given == event);
    CHECK_HIP(hipGraphEventWaitNodeSetEvent(wait, event = new_event()));
    CHECK_HIP(hipGraphEventWaitNodeGetEvent(wait, &given));
    CHECK(given == event);

    size_t length = 1;
    CHECK_HIP(hipGraphClone(&clone, graph));
    CHECK_HIP(hipGraphNodeFindInClone(&found, host, clone));
    CHECK_HIP(hipGraphNodeGetDependencies(found, &found, &length));
    CHECK(length == 1 && found == nodes_of(clone)[0]);

    void* address;
    const Allocation allocation = add_allocation(graph, {}, 4);
    found = add(hipDrvGraphAddMemFreeNode, graph, {allocation.node}, allocation.address);
    CHECK_HIP(hipGraphMemFreeNodeGetParams(found, &address));
    CHECK(address == allocation.address);

    unsigned long long flags;
    unsigned is_enabled;
    hipGraphExec_t exec = instantiate(graph, hipGraphInstantiateFlagAutoFreeOnLaunch);
    CHECK_HIP(hipGraphExecGetFlags(exec, &flags));
    CHECK_HIP(hipGraphNodeSetEnabled(exec, copies, 0));
    CHECK_HIP(hipGraphNodeGetEnabled(exec, copies, &is_enabled));
    CHECK(flags == hipGraphInstantiateFlagAutoFreeOnLaunch && is_enabled == 0);
}

CASE(an_array_keeps_a_box) {
    int values[2][2][2] = {{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}}, last = 0;
    const auto format = hipCreateChannelDesc(32, 0, 0, 0, hipChannelFormatKindSigned);
    hipMemcpy3DParms in = {}, out = {};
    CHECK_HIP(hipMalloc3DArray(&in.dstArray, &format, {2, 2, 2}, 0));
    in.srcPtr = {values, 8, 2, 2}, in.extent = {2, 2, 2}, in.kind = hipMemcpyHostToDevice;
    CHECK_HIP(hipMemcpy3D(&in));
    out.srcArray = in.dstArray, out.srcPos = {1, 0, 1}, out.dstPtr = {&last, 4, 1, 1};
    out.extent = {1, 1, 1}, out.kind = hipMemcpyDeviceToHost;
    CHECK_HIP(hipMemcpy3D(&out));
    CHECK_EQ(last, 6);
    out.srcPos.z = 2;
    CHECK_ERROR(hipMemcpy3D(&out), hipErrorInvalidValue);
    CHECK_HIP(hipFreeArray(in.dstArray));
}

CASE(streams_and_memory_say_what_they_are) {
    int least, greatest, priority;
    unsigned flags;
    hipStream_t stream;
    CHECK_HIP(hipDeviceGetStreamPriorityRange(&least, &greatest));
    CHECK_HIP(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, greatest - 9));
    CHECK_HIP(hipStreamGetFlags(stream, &flags));
    CHECK_HIP(hipStreamGetPriority(stream, &priority));
    CHECK(flags == hipStreamNonBlocking && priority == greatest && greatest < least);

    size_t before, after, total, bytes;
    hipPitchedPtr box;
    void* start;
    CHECK_HIP(hipMemGetInfo(&before, &total));
    CHECK_HIP(hipMalloc3D(&box, {100, 3, 5}));
    CHECK_HIP(hipMemGetInfo(&after, &total));
    CHECK_HIP(hipMemGetAddressRange(&start, &bytes, static_cast<char*>(box.ptr) + 1000));
    CHECK(start == box.ptr && bytes == box.pitch * 15);
    // On a GPU the figure is the driver's, and the simulated one always reports all its memory.
    CHECK_EQ(after, getenv("AQLGRAPH_DEVICE") == std::string("amd") ? total : before - bytes);
    // The system has some of the CPU's.
    CHECK(after == total || before < total);

    int* on_host;
    CHECK_HIP(hipHostAlloc(&on_host, 8, hipHostAllocMapped));
    CHECK_HIP(hipHostGetFlags(&flags, on_host + 1));
    CHECK_HIP(hipHostGetDevicePointer(&start, on_host + 1, 0));
    put(start, 7, nullptr);
    CHECK(read(start) == 7 && on_host[1] == 7 && flags == hipHostAllocMapped);
    CHECK_ERROR(hipHostGetDevicePointer(&start, box.ptr, 0), hipErrorInvalidValue);
    CHECK_HIP(hipFreeHost(on_host));
}

CASE(hints_about_managed_memory_are_checked) {
    int* words;
    hipStream_t stream = new_stream();
    CHECK_HIP(hipMallocManaged(&words, 8));
    CHECK_HIP(hipMemPrefetchAsync(words, 8, hipCpuDeviceId, stream));
    CHECK_HIP(hipMemAdvise(words + 1, 4, hipMemAdviseSetAccessedBy, 0));
    CHECK_HIP(hipStreamAttachMemAsync(stream, words));
    CHECK_ERROR(hipMemPrefetchAsync(words + 1, 8, 0, stream), hipErrorInvalidValue);
    CHECK_ERROR(hipMemAdvise(words, 8, hipMemAdviseSetAccessedBy, 1), hipErrorInvalidDevice);
    CHECK_ERROR(hipStreamAttachMemAsync(stream, on_device()), hipErrorInvalidValue);
    CHECK_ERROR(hipMemAdvise(on_device(), 4, hipMemAdviseSetReadMostly, 0), hipErrorInvalidValue);
    int reaches_pageable;
    CHECK_HIP(hipDeviceGetAttribute(&reaches_pageable, hipDeviceAttributePageableMemoryAccess, 0));
    CHECK_ERROR(hipStreamAttachMemAsync(stream, &words, sizeof words),
                reaches_pageable ? hipSuccess : hipErrorInvalidValue);
}

CASE(the_hosts_memory_comes_in_pages) {
    for (int nth = 0; nth < 4; nth++) {
        int* managed;
        CHECK_HIP(hipMallocManaged(&managed, 8));
        CHECK_EQ((uintptr_t(managed) | uintptr_t(pinned())) % 4096, 0);
    }
    char* pages = (char*)mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    CHECK_EQ(munmap(pages + 4096, 4096), 0);
    CHECK_ERROR(hipHostRegister(pages + 8, 4096, 0), hipErrorInvalidValue);
    CHECK_HIP(hipHostRegister(pages + 8, 4088, 0));
}

CASE(a_graph_is_drawn_to_a_file) {
    hipGraph_t graph = graph_that_puts(on_device(), 1);
    add_host(graph, nodes_of(graph), count, nullptr);
    FILE* file = std::tmpfile();
    const std::string path = "/proc/self/fd/" + std::to_string(fileno(file));
    CHECK_HIP(hipGraphDebugDotPrint(graph, path.c_str(), 0));
    char text[4096] = {};
    CHECK(std::fread(text, 1, sizeof text - 1, file) > 0);
    CHECK(std::strstr(text, "digraph") && std::strstr(text, "->") && std::strstr(text, "host"));
    CHECK_ERROR(hipGraphDebugDotPrint(graph, (path + "/x").c_str(), 0), hipErrorOperatingSystem);
}

CASE(what_is_not_there_is_refused) {
    hipStream_t stream;
    hipEvent_t event = new_event();
    hipIpcEventHandle_t shared = {};
    const uint32_t mask = 1;
    size_t bytes;
    int can = 1;
    CHECK_ERROR(hipExtStreamCreateWithCUMask(&stream, 1, &mask), hipErrorNotSupported);
    CHECK_ERROR(hipIpcGetEventHandle(&shared, event), hipErrorNotSupported);
    CHECK_ERROR(hipIpcOpenEventHandle(&event, shared), hipErrorNotSupported);
    CHECK_ERROR(hipDeviceGetLimit(&bytes, hipLimitPrintfFifoSize), hipErrorUnsupportedLimit);
    CHECK_ERROR(hipDeviceSetLimit(hipLimitPrintfFifoSize, 1), hipErrorUnsupportedLimit);
    CHECK_ERROR(hipDeviceEnablePeerAccess(0, 0), hipErrorInvalidDevice);
    CHECK_ERROR(hipDeviceDisablePeerAccess(0), hipErrorInvalidDevice);
    CHECK_HIP(hipDeviceCanAccessPeer(&can, 0, 0));
    CHECK_EQ(can, 0);
}
