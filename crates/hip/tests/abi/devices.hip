// Several devices in one process. The test asks for three.
#include "kernels.h"

static __device__ int variable = 5;
static __managed__ int managed_total;

static __global__ void increase_variable(int by) { variable += by, atomicAdd(&managed_total, by); }
static __global__ void fail() { __builtin_trap(); }

static void use(int device) { CHECK_HIP(hipSetDevice(device)); }

template <typename F> static auto on(int device, F make) {
    use(device);
    return make();
}

static hipStream_t stream_on(int device) { return use(device), new_stream(); }
static int* word_on(int device) { return use(device), on_device(); }

static int variable_on(int device) {
    int value;
    use(device);
    CHECK_HIP(hipMemcpyFromSymbol(&value, variable, sizeof value));
    return value;
}

CASE(each_thread_has_a_current_device) {
    int number;
    CHECK_HIP(hipGetDeviceCount(&number));
    CHECK_EQ(number, 3);
    use(2);
    CHECK_ERROR(hipSetDevice(3), hipErrorInvalidDevice);
    join(start_thread([&] { CHECK_HIP(hipGetDevice(&number)); }));
    CHECK_EQ(number, 0);
    CHECK_HIP(hipGetDevice(&number));
    CHECK_EQ(number, 2);

    char address[13];
    CHECK_HIP(hipDeviceGetPCIBusId(address, sizeof address, 1));
    CHECK_HIP(hipDeviceGetByPCIBusId(&number, address));
    CHECK_EQ(number, 1);
    hipPointerAttribute_t attributes;
    CHECK_HIP(hipPointerGetAttributes(&attributes, word_on(1)));
    CHECK_EQ(attributes.device, 1);
    CHECK_EQ(hipGetStreamDeviceId(stream_on(2)), 2);
    CHECK_EQ(hipGetStreamDeviceId(hipStreamPerThread), 2);
}

CASE(each_device_has_its_own_variables) {
    hipStream_t second = stream_on(2);
    use(1);
    increase_variable<<<1, 1>>>(10);
    // The stream decides, and not the current device.
    increase_variable<<<1, 1, 0, second>>>(20);
    CHECK(variable_on(0) == 5 && variable_on(1) == 15 && variable_on(2) == 25);
    CHECK_EQ(managed_total, 30);
}

CASE(each_device_has_its_own_null_stream_and_pool) {
    int* word = word_on(1);
    Gate gate;
    use(0);
    gate.hold(nullptr);
    gate.hold(hipStreamPerThread);
    use(1);
    put(word, 7, hipStreamPerThread);
    CHECK_HIP(hipDeviceSynchronize());
    CHECK_EQ(read(word), 7);
    CHECK_HIP(hipFree(word));

    CHECK_HIP(hipMallocAsync(&word, 4096, nullptr));
    for (int device : {0, 1}) {
        hipMemPool_t pool;
        uint64_t used;
        CHECK_HIP(hipDeviceGetDefaultMemPool(&pool, device));
        CHECK_HIP(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
        CHECK_EQ(used, 4096 * device);
    }
    gate.open();
    use(0);
    CHECK_HIP(hipDeviceSynchronize());
}

CASE(a_failure_and_a_reset_stay_on_their_device) {
    int* word = word_on(0);
    hipStream_t kept = stream_on(0), lost = stream_on(1);
    increase_variable<<<1, 1, 0, kept>>>(1);
    fail<<<1, 1>>>();
    CHECK_ERROR(hipDeviceSynchronize(), hipErrorLaunchFailure);
    use(0);
    CHECK_ERROR(hipStreamQuery(lost), hipErrorLaunchFailure);
    use(1);
    CHECK_HIP(hipDeviceReset());
    CHECK_ERROR(hipStreamQuery(lost), hipErrorContextIsDestroyed);
    put(word, 7, kept);
    CHECK(variable_on(0) == 6 && read(word) == 7);
}

CASE(an_event_orders_a_peer_copy) {
    int *from = word_on(0), *to = word_on(1);
    hipStream_t first = stream_on(0), second = stream_on(1);
    hipEvent_t event = on(0, new_event);
    Gate gate;
    gate.hold(first);
    put(from, 7, first);
    CHECK_ERROR(hipEventRecord(event, second), hipErrorInvalidHandle);
    CHECK_HIP(hipEventRecord(event, first));
    CHECK_HIP(hipStreamWaitEvent(second, event, 0));
    CHECK_HIP(hipMemcpyPeerAsync(to, 1, from, 0, sizeof(int), second));
    settle();
    gate.open();
    use(1);
    CHECK_EQ(read(to), 7);
}

CASE(a_copy_follows_the_null_stream_of_the_memorys_device) {
    int *from = word_on(0), *to = word_on(1), value = 0;
    const hipStream_t first = stream_on(0), second = stream_on(1), null = nullptr;
    for (auto [writer, copier] : {std::pair(null, second), {null, null}, {first, null}}) {
        Gate gate;
        use(0);
        gate.hold(writer);
        put(from, ++value, writer);
        use(1);
        CHECK_HIP(hipMemcpyPeerAsync(to, 1, from, 0, sizeof(int), copier));
        settle();
        gate.open();
        CHECK_EQ(read(to), value);
    }
}

CASE(a_device_follows_a_copy_within_its_memory_on_a_peers_stream) {
    int *from = word_on(0), *to = word_on(0);
    put(from, 7, nullptr);
    const hipStream_t peer = stream_on(1);
    Gate gate;
    gate.hold(peer);
    copy(to, from, peer);
    use(0);
    CHECK_ERROR(hipStreamQuery(nullptr), hipErrorNotReady);
    put(from, 8, nullptr);
    settle();
    gate.open();
    CHECK_EQ(read(to), 7);
}

CASE(a_free_outlasts_a_peers_copy) {
    // Large enough to be unmapped when it goes.
    int *to = word_on(1), *from = on(0, [] { return on_device(1 << 20); });
    hipStream_t peer = stream_on(1);
    Gate gate;
    gate.hold(peer);
    put(from, 7, peer);
    copy(to, from, peer);
    CHECK_HIP(hipFree(from));
    gate.open();
    CHECK_EQ(read(to), 7);
}

CASE(one_graph_spans_devices) {
    hipStream_t streams[] = {stream_on(0), stream_on(1), stream_on(2)};
    begin_capture(streams[0]);
    for (int device : {1, 2}) {
        use(0);
        follow(streams[device], streams[0]);
        use(device);
        increase_variable<<<1, 1, 0, streams[device]>>>(device);
        follow(streams[0], streams[device]);
    }
    hipGraph_t graph = end_capture(streams[0]);
    use(0);
    add_kernel(graph, {}, increase_variable, 100);
    hipGraphExec_t exec = instantiate(graph);
    for (hipStream_t stream : streams) run(exec, stream);
    CHECK(variable_on(0) == 305 && variable_on(1) == 8 && variable_on(2) == 11);
}

CASE(peer_access_is_enabled_once) {
    int can;
    int* early = word_on(1);
    use(0);
    CHECK_HIP(hipDeviceCanAccessPeer(&can, 0, 1));
    CHECK_EQ(can, 1);
    CHECK_ERROR(hipDeviceDisablePeerAccess(1), hipErrorPeerAccessNotEnabled);
    CHECK_HIP(hipDeviceEnablePeerAccess(1, 0));
    CHECK_ERROR(hipDeviceEnablePeerAccess(1, 0), hipErrorPeerAccessAlreadyEnabled);
    int* late = word_on(1);
    use(0);
    store<<<1, 1>>>(early, 7);
    forward<<<1, 1>>>(late, early);
    CHECK_EQ(read(late), 7);
    CHECK_HIP(hipDeviceDisablePeerAccess(1));
}

CASE(a_context_stands_for_its_device) {
    hipCtx_t primary, made, current;
    int device;
    CHECK_HIP(hipDevicePrimaryCtxRetain(&primary, 1));
    CHECK_HIP(hipCtxPushCurrent(primary));
    CHECK_HIP(hipCtxCreate(&made, 0, 2));
    CHECK_HIP(hipGetDevice(&device));
    CHECK_EQ(device, 2);
    CHECK_HIP(hipCtxDestroy(made));
    CHECK_HIP(hipCtxGetDevice(&device));
    CHECK_HIP(hipCtxGetCurrent(&current));
    CHECK(device == 1 && current == primary);
    use(0);
    CHECK_HIP(hipCtxGetCurrent(&current));
    CHECK(current != primary && current != nullptr);
}

CASE(one_call_launches_on_each_device) {
    int by = 1;
    void* arguments[] = {&by};
    hipLaunchParams launches[2];
    for (int nth : {0, 1})
        launches[nth] = {(void*)increase_variable, 1, 1, arguments, 0, stream_on(nth + 1)};
    CHECK_HIP(hipExtLaunchMultiKernelMultiDevice(launches, 2, 0));
    CHECK(variable_on(0) == 5 && variable_on(1) == 6 && variable_on(2) == 6);
}

CASE(a_variable_is_copied_between_devices) {
    void* addresses[2];
    for (int nth : {0, 1}) use(nth + 1), CHECK_HIP(hipGetSymbolAddress(&addresses[nth], variable));
    use(0);
    put(addresses[0], 9, nullptr);
    copy(addresses[1], addresses[0], nullptr);
    CHECK(variable_on(0) == 5 && variable_on(2) == 9);
}
