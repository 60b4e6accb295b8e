// Null, stale and foreign handles, and the last error.
#include "common.h"

// Handles that are not of type T's live objects: `stale`, each other kind's, and mere addresses.
template <typename T> static std::vector<T> bad_handles(T stale, void* own_kind) {
    static int local;
    hipGraph_t graph = new_graph();
    hipGraphNode_t node = add(hipGraphAddEmptyNode, graph, {});
    std::vector<T> handles = {stale};
    for (void* other : std::initializer_list<void*>{&local, reinterpret_cast<void*>(-1),
                                                    reinterpret_cast<void*>(0x1000)}) {
        handles.push_back(static_cast<T>(other));
    }
    const auto offer = [&](auto other) {
        if (!std::is_same_v<T, decltype(other)>) handles.push_back(reinterpret_cast<T>(other));
    };
    offer(graph), offer(node), offer(instantiate(graph)), offer(new_stream()), offer(new_event());
    // An object that was made later may take the stale one's place, but not its handle.
    CHECK(own_kind != stale);
    return handles;
}

template <typename T> static std::vector<T> with_null(std::vector<T> handles) {
    handles.push_back(nullptr);
    return handles;
}

CASE(bad_streams_are_refused) {
    int* word = on_device();
    hipGraphExec_t exec = instantiate(graph_that_puts(word, 1));
    hipStream_t stale = new_stream();
    CHECK_HIP(hipStreamDestroy(stale));
    for (hipStream_t bad : bad_handles(stale, new_stream())) {
        const hipError_t error = hipErrorContextIsDestroyed;
        void* memory;
        CHECK_ERROR(hipStreamSynchronize(bad), error);
        CHECK_ERROR(hipStreamQuery(bad), error);
        CHECK_ERROR(hipStreamDestroy(bad), error);
        CHECK_ERROR(hipMemsetAsync(word, 1, 4, bad), error);
        CHECK_ERROR(hipMallocAsync(&memory, 4, bad), hipErrorInvalidHandle);
        CHECK_ERROR(hipGraphLaunch(exec, bad), error);
        CHECK_ERROR(hipEventRecord(new_event(), bad), error);
        CHECK_ERROR(hipStreamBeginCapture(bad, hipStreamCaptureModeGlobal), error);
    }
    CHECK_ERROR(hipStreamDestroy(nullptr), hipErrorInvalidHandle);
    CHECK_ERROR(hipStreamDestroy(hipStreamPerThread), hipErrorInvalidHandle);
    CHECK_EQ(read(word), 0);
}

CASE(bad_events_are_refused) {
    hipEvent_t stale = new_event();
    CHECK_HIP(hipEventDestroy(stale));
    for (hipEvent_t bad : with_null(bad_handles(stale, new_event()))) {
        float time;
        hipGraphNode_t node;
        CHECK_ERROR(hipEventRecord(bad, nullptr), hipErrorInvalidHandle);
        CHECK_ERROR(hipEventQuery(bad), hipErrorInvalidHandle);
        CHECK_ERROR(hipEventSynchronize(bad), hipErrorInvalidHandle);
        CHECK_ERROR(hipEventElapsedTime(&time, bad, bad), hipErrorInvalidHandle);
        CHECK_ERROR(hipStreamWaitEvent(nullptr, bad, 0), hipErrorInvalidHandle);
        CHECK_ERROR(hipEventDestroy(bad), bad ? hipErrorContextIsDestroyed : hipErrorInvalidHandle);
        CHECK_ERROR(hipGraphAddEventWaitNode(&node, new_graph(), nullptr, 0, bad),
                    hipErrorInvalidValue);
    }
}

CASE(bad_graphs_are_refused) {
    hipGraph_t stale = new_graph();
    CHECK_HIP(hipGraphDestroy(stale));
    for (hipGraph_t bad : with_null(bad_handles(stale, new_graph()))) {
        hipGraph_t clone;
        hipGraphNode_t node;
        hipGraphExec_t exec;
        size_t length;
        CHECK_ERROR(hipGraphClone(&clone, bad), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphGetNodes(bad, nullptr, &length), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphAddEmptyNode(&node, bad, nullptr, 0), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphAddChildGraphNode(&node, new_graph(), nullptr, 0, bad),
                    hipErrorInvalidValue);
        CHECK_ERROR(hipGraphInstantiateWithFlags(&exec, bad, 0), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphDestroy(bad), bad ? hipErrorIllegalState : hipErrorInvalidValue);
    }
}

CASE(bad_nodes_are_refused) {
    int* word = on_device();
    const hipMemsetParams params = fill_of(word, 2);
    hipGraph_t graph = graph_that_puts(word, 1), gone = graph_that_puts(word, 1);
    hipGraphNode_t stale = add_put(graph, {}, word, 1), orphan = nodes_of(gone)[0], node;
    CHECK_HIP(hipGraphDestroyNode(stale));
    CHECK_HIP(hipGraphDestroy(gone));
    Nodes handles = with_null(bad_handles(stale, add_put(graph, {}, word, 1)));
    handles.push_back(orphan);
    hipGraphExec_t exec = instantiate(graph);
    for (hipGraphNode_t bad : handles) {
        hipGraphNodeType type;
        CHECK_ERROR(hipGraphNodeGetType(bad, &type), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphMemsetNodeSetParams(bad, &params), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphDestroyNode(bad), hipErrorInvalidValue);
    }
    handles.push_back(nodes_of(graph_that_puts(word, 1))[0]);
    for (hipGraphNode_t bad : handles) {
        CHECK_ERROR(hipGraphAddEmptyNode(&node, graph, &bad, 1), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphExecMemsetNodeSetParams(exec, bad, &params), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphNodeSetEnabled(exec, bad, 0), hipErrorInvalidValue);
    }
    run(exec);
    CHECK_EQ(read(word), 1);
}

CASE(bad_execs_are_refused) {
    hipGraph_t graph = new_graph();
    hipGraphExec_t stale = instantiate(graph);
    CHECK_HIP(hipGraphExecDestroy(stale));
    for (hipGraphExec_t bad : with_null(bad_handles(stale, instantiate(graph)))) {
        hipGraphNode_t culprit;
        hipGraphExecUpdateResult result;
        CHECK_ERROR(hipGraphLaunch(bad, nullptr), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphUpload(bad, nullptr), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphExecUpdate(bad, graph, &culprit, &result), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphExecDestroy(bad), hipErrorInvalidValue);
    }
}

CASE(bad_handles_of_other_kinds_are_refused) {
    Counter destructions{0};
    hipUserObject_t stale;
    CHECK_HIP(hipUserObjectCreate(&stale, &destructions, count, 1, hipUserObjectNoDestructorSync));
    CHECK_HIP(hipUserObjectRelease(stale, 1));
    for (void* bad : with_null(bad_handles(stale, nullptr))) {
        hipFunction_t function;
        void* address;
        const auto object = static_cast<hipUserObject_t>(bad);
        CHECK_ERROR(hipUserObjectRetain(object, 1), hipErrorInvalidValue);
        CHECK_ERROR(hipGraphRetainUserObject(new_graph(), object, 1, 0), hipErrorInvalidValue);
        CHECK_ERROR(hipMemPoolTrimTo(static_cast<hipMemPool_t>(bad), 0), hipErrorInvalidValue);
        CHECK_ERROR(hipCtxDestroy(static_cast<hipCtx_t>(bad)), hipErrorInvalidValue);
        CHECK_ERROR(hipLaunchKernel(bad, 1, 1, nullptr, 0, nullptr), hipErrorInvalidDeviceFunction);
        CHECK_ERROR(hipGetSymbolAddress(&address, static_cast<const void*>(bad)),
                    hipErrorInvalidSymbol);
        CHECK(hipFreeArray(static_cast<hipArray_t>(bad)) != hipSuccess);
        CHECK(hipModuleUnload(static_cast<hipModule_t>(bad)) != hipSuccess);
        CHECK(hipModuleGetFunction(&function, static_cast<hipModule_t>(bad), "f") != hipSuccess);
    }
    CHECK_EQ(destructions.load(), 1);
}

CASE(the_last_error_stays_with_its_thread_until_it_is_taken) {
    CHECK_HIP(hipGetLastError());
    CHECK_ERROR(hipSetDevice(99), hipErrorInvalidDevice);
    CHECK_HIP(hipDeviceSynchronize());
    join(start_thread([] { CHECK_HIP(hipPeekAtLastError()); }));
    CHECK_ERROR(hipPeekAtLastError(), hipErrorInvalidDevice);
    CHECK_ERROR(hipGetLastError(), hipErrorInvalidDevice);
    CHECK_HIP(hipGetLastError());
}

CASE(a_reset_makes_streams_events_and_memory_stale) {
    int* word = on_device();
    hipStream_t stream = new_stream();
    hipEvent_t event = new_event();
    put(word, 1, hipStreamPerThread);
    hipGraph_t graph = graph_that_puts(word, 1);
    hipGraphExec_t exec = instantiate(graph);
    begin_capture(stream);
    CHECK_HIP(hipDeviceReset());
    CHECK_ERROR(hipGraphLaunch(exec, nullptr), hipErrorInvalidValue);
    CHECK_ERROR(hipGraphInstantiateWithFlags(&exec, graph, 0), hipErrorInvalidValue);
    CHECK_ERROR(hipStreamQuery(stream), hipErrorContextIsDestroyed);
    CHECK_ERROR(hipEventQuery(event), hipErrorInvalidHandle);
    CHECK_ERROR(hipFree(word), hipErrorInvalidValue);
    word = on_device();
    put(word, 2, hipStreamPerThread);
    CHECK_EQ(read(word), 2);
}

CASE(the_device_says_which_hardware_it_is) {
    hipDeviceProp_t properties;
    CHECK_HIP(hipGetDeviceProperties(&properties, 0));
    // The simulated GPU is on bus 3, and its id is 1.
    const bool is_cpu = std::string(properties.name) == "aqlgraph CPU";
    char address[13];
    hipUUID uuid;
    int value = -1;
    CHECK_HIP(hipDeviceGetPCIBusId(address, sizeof address, 0));
    CHECK_EQ(std::string(address), is_cpu ? "0000:00:00.0" : "0000:03:00.0");
    CHECK_HIP(hipDeviceGetAttribute(&value, hipDeviceAttributePciBusId, 0));
    CHECK(value == properties.pciBusID && value == (is_cpu ? 0 : 3));
    CHECK_HIP(hipDeviceGetUuid(&uuid, 0));
    CHECK_EQ(std::string(uuid.bytes, 16), is_cpu ? "0000000000000000" : "0000000000000001");
    CHECK_EQ(std::string(properties.uuid.bytes, 16), std::string(uuid.bytes, 16));

    for (const char* known : {address, address + 5}) {
        value = -1;
        CHECK_HIP(hipDeviceGetByPCIBusId(&value, known));
        CHECK_EQ(value, 0);
    }
    for (const char* unknown : {"0000:7f:00.0", "0:0:0:0.0", "bus", "", (const char*)nullptr})
        CHECK_ERROR(hipDeviceGetByPCIBusId(&value, unknown), hipErrorInvalidValue);
    CHECK_ERROR(hipDeviceGetPCIBusId(address, 12, 0), hipErrorInvalidValue);
    CHECK_ERROR(hipDeviceGetPCIBusId(address, 13, 1), hipErrorInvalidDevice);
    CHECK_ERROR(hipDeviceGetUuid(nullptr, 0), hipErrorInvalidValue);
}

CASE(the_profiler_switches_name_the_command) {
    CHECK_ERROR(hipProfilerStart(), hipErrorNotSupported);
    CHECK_ERROR(hipProfilerStop(), hipErrorNotSupported);
    CHECK(strstr(aqlgraphGetLastErrorMessage(), "aqlgraph profile"));
}
