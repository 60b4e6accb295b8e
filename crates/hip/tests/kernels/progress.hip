// Blocks that wait, and threads that are no good place to run a block.
#include "kernels.h"

#include <hip/hip_cooperative_groups.h>

#include <pthread.h>
#include <ucontext.h>

#include <cfenv>
#include <thread>

namespace cg = cooperative_groups;

static hipStream_t new_stream() {
    hipStream_t stream;
    CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

// Waits without lending the device this thread.
static void watch(hipStream_t stream) {
    while (hipStreamQuery(stream) == hipErrorNotReady) std::this_thread::yield();
    CHECK_HIP(hipStreamQuery(stream));
}

template <class Kernel> int resident_blocks(Kernel kernel, int threads) {
    int units, each;
    CHECK_HIP(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
    CHECK_HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, 0));
    CHECK(each > 0);
    return units * each;
}

KERNEL chain(volatile int* done, int round) {
    const int block = blockIdx.y * gridDim.x + blockIdx.x;
    while (block > 0 && done[block - 1] != round) {}
    done[block] = round;
}

CASE(a_block_may_wait_for_an_earlier_one) {
    hipStream_t stream = new_stream();
    int* done = zeros<int>(200);
    for (int round = 1; round <= 10; round++) {
        chain<<<dim3(20, 10), 1, 0, stream>>>(done, round);
        round % 2 ? watch(stream) : CHECK_HIP(hipStreamSynchronize(stream));
        CHECK_EQ(done[199], round);
    }
}

KERNEL meet(unsigned* arrived) {
    if (threadIdx.x == 0) {
        atomicAdd(arrived, 1);
        while (atomicAdd(arrived, 0) < gridDim.x) {}
    }
    __syncthreads();
}

CASE(a_grid_that_the_occupancy_allows_is_resident) {
    for (int threads : {1, 256, 1024}) {
        unsigned* arrived = zeros<unsigned>(1);
        meet<<<resident_blocks(meet, threads), threads>>>(arrived);
        CHECK_HIP(hipDeviceSynchronize());
        CHECK_EQ(*arrived, resident_blocks(meet, threads));
    }
}

KERNEL serve(volatile int* stop, int* started) {
    atomicAdd(started, 1);
    while (!*stop) {}
}

KERNEL set(int* flag) { *flag = 1; }

CASE(polling_kernels_starve_no_copy_fill_or_kernel) {
    hipStream_t serving = new_stream(), other = new_stream();
    const int* one = counting<int>(2) + 1;
    for (int blocks : {1, 3, 500}) {
        for (int how = 0; how < 3; how++) {
            int *stop = zeros<int>(1), *started = zeros<int>(1);
            serve<<<blocks, 1, 0, serving>>>(stop, started);
            const int resident = blocks <= resident_blocks(serve, 1) ? blocks : 1;
            while (__atomic_load_n(started, __ATOMIC_RELAXED) < resident) std::this_thread::yield();
            if (how == 0) CHECK_HIP(hipMemcpyAsync(stop, one, 4, hipMemcpyDefault, other));
            if (how == 1) CHECK_HIP(hipMemsetAsync(stop, 1, 4, other));
            if (how == 2) set<<<8, 1, 0, other>>>(stop);
            watch(serving);
            CHECK_EQ(*started, blocks);
        }
    }
}

KERNEL append(int* digits, int digit) { *digits = *digits * 10 + digit; }

// Two branches, so that it may take two queues.
template <class Launch> hipGraphExec_t forked_graph(Launch launch) {
    hipStream_t first = new_stream(), second = new_stream();
    int* spare = zeros<int>(1);
    hipEvent_t event;
    hipGraph_t graph;
    hipGraphExec_t exec;
    CHECK_HIP(hipEventCreate(&event));
    CHECK_HIP(hipStreamBeginCapture(first, hipStreamCaptureModeGlobal));
    CHECK_HIP(hipEventRecord(event, first));
    CHECK_HIP(hipStreamWaitEvent(second, event));
    launch(first);
    set<<<1, 1, 0, second>>>(spare);
    CHECK_HIP(hipEventRecord(event, second));
    CHECK_HIP(hipStreamWaitEvent(first, event));
    CHECK_HIP(hipStreamEndCapture(first, &graph));
    CHECK_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    return exec;
}

// There are more streams here than queues.
CASE(a_polling_kernel_starves_no_stream_that_shares_its_queue) {
    int *stop = zeros<int>(1), *started = zeros<int>(1), *digits = zeros<int>(1);
    const auto poll = [&](hipStream_t stream) { serve<<<1, 1, 0, stream>>>(stop, started); };
    const auto add = [&](hipStream_t stream) { append<<<1, 1, 0, stream>>>(digits, 2); };
    const hipGraphExec_t polling = forked_graph(poll), adding = forked_graph(add);
    hipStream_t serving = new_stream(), following = new_stream(), others[50];
    for (hipStream_t& other : others) other = new_stream();
    hipEvent_t served;
    CHECK_HIP(hipEventCreate(&served));
    for (bool in_graph : {false, true}) {
        *stop = 0;
        if (in_graph) CHECK_HIP(hipGraphLaunch(polling, serving));
        else poll(serving);
        CHECK_HIP(hipEventRecord(served, serving));
        CHECK_HIP(hipStreamWaitEvent(following, served));
        append<<<1, 1, 0, following>>>(digits, 4);
        for (hipStream_t other : others) {
            CHECK_HIP(hipMemsetAsync(digits, 0, 4, other));
            append<<<1, 1, 0, other>>>(digits, 1);
            CHECK_HIP(hipGraphLaunch(adding, other));
            append<<<1, 1, 0, other>>>(digits, 3);
            watch(other);
            CHECK_EQ(*digits, 123);
        }
        __atomic_store_n(stop, 1, __ATOMIC_RELEASE);
        CHECK_HIP(hipDeviceSynchronize());
        CHECK_EQ(*digits, 1234);
    }
}

CASE(any_number_of_polling_kernels_leave_a_queue_clear) {
    int *stop = zeros<int>(1), *started = zeros<int>(1);
    for (int nth = 0; nth < 50; nth++) serve<<<1, 1, 0, new_stream()>>>(stop, started);
    CHECK_HIP(hipMemsetAsync(stop, 1, 4, new_stream()));
    CHECK_HIP(hipDeviceSynchronize());
    CHECK_EQ(*started, 50);
}

KERNEL idle(volatile int*, int*) {}

CASE(a_node_that_is_updated_to_a_polling_kernel_starves_no_stream) {
    int *stop = zeros<int>(1), *started = zeros<int>(1);
    void* args[] = {&stop, &started};
    hipKernelNodeParams params{};
    params.func = (void*)idle, params.gridDim = params.blockDim = 1, params.kernelParams = args;
    hipGraph_t graph;
    hipGraphNode_t node;
    hipGraphExec_t exec;
    CHECK_HIP(hipGraphCreate(&graph, 0));
    CHECK_HIP(hipGraphAddKernelNode(&node, graph, nullptr, 0, &params));
    CHECK_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    params.func = (void*)serve;
    CHECK_HIP(hipGraphExecKernelNodeSetParams(exec, node, &params));
    CHECK_HIP(hipGraphLaunch(exec, new_stream()));
    for (int nth = 0; nth < 50; nth++) {
        const hipStream_t other = new_stream();
        set<<<1, 1, 0, other>>>(nth < 49 ? zeros<int>(1) : stop);
        watch(other);
    }
    CHECK_HIP(hipDeviceSynchronize());
}

KERNEL take_turns(volatile int* turn, int first) {
    for (int own = first; own < 40; own += 2) {
        while (*turn != own) {}
        *turn = own + 1;
    }
}

CASE(kernels_on_two_streams_take_turns) {
    int* turn = zeros<int>(1);
    for (int first : {1, 0}) take_turns<<<1, 1, 0, new_stream()>>>(turn, first);
    CHECK_HIP(hipDeviceSynchronize());
    CHECK_EQ(*turn, 40);
}

KERNEL let_down(volatile int* never) {
    assert(blockIdx.x != 3);
    while (!*never) {}
}

CASE(a_failure_ends_the_blocks_that_wait_for_it) {
    let_down<<<4, 1>>>(zeros<int>(1));
    CHECK_ERROR(hipDeviceSynchronize(), hipErrorAssert);
}

// In each step, every thread takes what the next one had.
KERNEL rotate(int* values, int steps) {
    const cg::grid_group grid = cg::this_grid();
    for (int step = 0; step < steps && grid.is_valid(); step++) {
        const int next = values[(grid.thread_rank() + 1) % grid.size()];
        grid.sync();
        values[grid.thread_rank()] = next;
        static_cast<const cg::thread_group&>(grid).sync();
    }
}

static void check_rotated(const int* values, int count, int steps) {
    CHECK_HIP(hipDeviceSynchronize());
    for (int at = 0; at < count; at++) CHECK_EQ(values[at], (at + steps) % count);
}

CASE(a_cooperative_grid_passes_its_barriers_together) {
    int steps = 5, is_supported = 0;
    CHECK_HIP(hipDeviceGetAttribute(&is_supported, hipDeviceAttributeCooperativeLaunch, 0));
    CHECK(is_supported);
    const int most = resident_blocks(rotate, 200);
    for (int blocks : {1, 2, most}) {
        int* values = counting<int>(blocks * 200);
        void* arguments[] = {&values, &steps};
        CHECK_HIP(hipLaunchCooperativeKernel(rotate, dim3(1, blocks), {20, 10}, arguments, 0, 0));
        check_rotated(values, blocks * 200, steps);
        CHECK_ERROR(hipLaunchCooperativeKernel(rotate, most + 1, 200, arguments, 0, 0),
                    hipErrorCooperativeLaunchTooLarge);
    }
}

CASE(a_graph_keeps_its_cooperative_nodes_so) {
    int *values = counting<int>(4 * 64), steps = 1;
    void* arguments[] = {&values, &steps};
    hipStream_t stream = new_stream();
    hipGraph_t graph;
    CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    CHECK_HIP(hipLaunchCooperativeKernel(rotate, 4, 64, arguments, 0, stream));
    CHECK_HIP(hipStreamEndCapture(stream, &graph));

    hipGraphNode_t captured, added;
    size_t count = 1;
    CHECK_HIP(hipGraphGetNodes(graph, &captured, &count));
    hipKernelNodeAttrValue attribute = {};
    CHECK_HIP(hipGraphKernelNodeGetAttribute(captured, hipKernelNodeAttributeCooperative, &attribute));
    CHECK_EQ(attribute.cooperative, 1);
    hipKernelNodeParams params = {64, nullptr, (void*)rotate, 4, arguments, 0};
    CHECK_HIP(hipGraphAddKernelNode(&added, graph, &captured, 1, &params));
    CHECK_HIP(hipGraphKernelNodeSetAttribute(added, hipKernelNodeAttributeCooperative, &attribute));
    steps = 2;
    CHECK_HIP(hipGraphKernelNodeSetParams(added, &params));

    hipGraphExec_t exec;
    CHECK_HIP(hipGraphInstantiateWithFlags(&exec, graph, 0));
    for (int launch = 0; launch < 3; launch++) CHECK_HIP(hipGraphLaunch(exec, stream));
    check_rotated(values, 4 * 64, 9);
    CHECK_HIP(hipGraphExecKernelNodeSetParams(exec, captured, &params));
    CHECK_HIP(hipGraphLaunch(exec, stream));
    check_rotated(values, 4 * 64, 13);
    params.gridDim = 100000;
    CHECK_ERROR(hipGraphKernelNodeSetParams(added, &params), hipErrorCooperativeLaunchTooLarge);
}

KERNEL ask_grid(int* is_valid) { *is_valid = cg::this_grid().is_valid(); }
KERNEL sync_grid() { cg::this_grid().sync(); }

CASE(only_a_cooperative_launch_has_a_grid_barrier) {
    int* is_valid = counting<int>(2) + 1;
    ask_grid<<<1, 1>>>(is_valid);
    CHECK_HIP(hipDeviceSynchronize());
    CHECK_EQ(*is_valid, 0);
    sync_grid<<<2, 64>>>();
    CHECK_ERROR(hipDeviceSynchronize(), hipErrorLaunchFailure);
}

KERNEL arithmetic(float* out, float tiny, float zero, long double three) {
    float* own = out + 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    own[0] = tiny * (zero + 1);
    own[1] = 1 / float(three);
    own[2] = 1 / zero;
    own[3] = (1 / three * three == 1) + (three / zero > 0);
}

CASE(results_do_not_depend_on_the_threads_floating_point_state) {
#ifndef __HIP_DEVICE_COMPILE__
    // The workers start from this thread, with its state.
    std::fesetround(FE_DOWNWARD);
    feenableexcept(FE_DIVBYZERO);
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
    const int count = 1 << 16;
    uint32_t* bits = zeros<uint32_t>(4 * count);
    hipStream_t stream = new_stream();
    for (int round = 0; round < 6; round++) {
        std::memset(bits, 0, 16 * count);
        std::fenv_t before, after;
        std::fegetenv(&before);
        arithmetic<<<count / 256, 256, 0, stream>>>((float*)bits, 0x1p-140f, 0, 3);
        round % 2 ? watch(stream) : CHECK_HIP(hipStreamSynchronize(stream));
        std::fegetenv(&after);
        CHECK_EQ(after.__control_word, before.__control_word);
        CHECK_EQ(after.__mxcsr & ~FE_INEXACT, before.__mxcsr & ~FE_INEXACT);
        const uint32_t expected[] = {0x200, 0x3eaaaaab, 0x7f800000, 0x40000000};
        for (int at = 0; at < 4 * count; at++) CHECK_EQ(bits[at], expected[at % 4]);
    }
}

KERNEL deep(int* out, int at) {
    int own[48];
    for (int i = 0; i < 48; i++) own[i] = out[threadIdx.x] + i;
    __syncthreads();
    out[threadIdx.x] = own[at];
}

static void run_deep() {
    int* out = zeros<int>(1024);
    for (int round = 0; round < 50; round++) {
        deep<<<1, 1024>>>(out, 2);
        CHECK_HIP(hipDeviceSynchronize());
    }
    CHECK_EQ(out[1023], 100);
}

CASE(a_thread_with_a_small_stack_may_wait_for_a_kernel) {
    const size_t bytes = 128 << 10;
    run_deep();
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    const auto run = [](void*) -> void* { return run_deep(), nullptr; };
    CHECK(!pthread_create(&thread, &attributes, run, nullptr) && !pthread_join(thread, nullptr));

    // Whatever lies below a coroutine's stack is overwritten without a fault.
    std::vector<char> memory(4 * bytes, 1);
    ucontext_t outer, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = {&memory[3 * bytes], 0, bytes};
    coroutine.uc_link = &outer;
    makecontext(&coroutine, run_deep, 0);
    swapcontext(&outer, &coroutine);
    for (size_t at = 0; at < 3 * bytes; at++) CHECK_EQ(memory[at], 1);
}
