// The ways in which large programs use graphs.
#include "kernels.h"

// As a decoder does: it captures each step afresh, and instantiates only if it cannot update.
CASE(a_capture_and_an_update_for_each_token) {
    int *sum = on_device(), *seen = pinned(), expected = 0, instantiations = 0;
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    hipGraphExec_t exec = nullptr;
    const auto step = [&](int token) {
        const int layers = 4 + token / 500 % 2;
        begin_capture(stream, hipStreamCaptureModeRelaxed);
        int* scratch;
        CHECK_HIP(hipMallocAsync(&scratch, 4096, stream));
        for (int layer = 0; layer < layers; ++layer)
            increase<<<1 + token % 3, 1, 0, stream>>>(sum, token);
        forward<<<1, 1, 0, stream>>>(scratch, sum);
        copy(seen, scratch, stream);
        CHECK_HIP(hipFreeAsync(scratch, stream));
        hipGraph_t graph = end_capture(stream);
        hipGraphNode_t culprit;
        hipGraphExecUpdateResult result;
        if (hipGraphExecUpdate(exec, graph, &culprit, &result) != hipSuccess) {
            if (exec) CHECK_HIP(hipGraphExecDestroy(exec));
            exec = instantiate(graph);
            ++instantiations;
        }
        CHECK_HIP(hipGraphDestroy(graph));
        run(exec, stream);
        CHECK_EQ(*seen, expected += layers * (1 + token % 3) * token);
    };
    CHECK(growth_over(1000, step) < 256 << 10);
    CHECK_EQ(instantiations, 2);
}

// As a framework does: other threads go on working, and its allocator relaxes the capture's rules.
CASE(threads_capture_on_side_streams_while_others_work) {
    on_threads(4, [](int) {
        const unsigned flags = hipStreamNonBlocking;
        hipStream_t main = new_stream(flags), side = new_stream(flags), branch = new_stream(flags);
        int* seen = pinned();
        for (int round = 0; round < 30; ++round) {
            int *input, *kept, *output;
            CHECK_HIP(hipMallocAsync(&input, 4, main));
            follow(side, main);
            begin_capture(side, hipStreamCaptureModeThreadLocal);
            hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
            CHECK_HIP(hipThreadExchangeStreamCaptureMode(&mode));
            CHECK_HIP(hipMalloc(&kept, 4));
            CHECK_HIP(hipThreadExchangeStreamCaptureMode(&mode));
            follow(branch, side);
            forward<<<1, 1, 0, branch>>>(kept, input);
            CHECK_HIP(hipMallocAsync(&output, 4, side));
            follow(side, branch);
            forward<<<1, 1, 0, side>>>(output, kept);
            hipGraph_t graph = end_capture(side);
            hipGraphExec_t exec = instantiate(graph, hipGraphInstantiateFlagAutoFreeOnLaunch);
            CHECK_HIP(hipGraphDestroy(graph));
            for (int replay = 0; replay < 3; ++replay) {
                put(input, round + replay, main);
                CHECK_HIP(hipGraphLaunch(exec, main));
            }
            CHECK_HIP(hipGraphExecDestroy(exec));
            copy(seen, output, main);
            for (int* block : {input, kept, output}) CHECK_HIP(hipFreeAsync(block, main));
            CHECK_HIP(hipStreamSynchronize(main));
            CHECK_EQ(*seen, round + 2);
        }
    });
}

// As a solver does: it changes one argument between launches, and seldom waits.
CASE(a_hundred_thousand_updates_take_no_more_memory) {
    int *sum = on_device(), *scratch = on_device(), expected = 0;
    hipGraph_t graph = chain_of(31, store, scratch, 1);
    hipGraphNode_t last = add_kernel(graph, {nodes_of(graph).back()}, increase, sum, 0);
    hipGraphExec_t exec = instantiate(graph);
    const auto step = [&](int nth) {
        if (nth % 100 == 0) {
            CHECK_EQ(read(sum), expected);
            update(exec, graph);
        }
        set_kernel(exec, last, increase, sum, nth % 7);
        CHECK_HIP(hipGraphLaunch(exec, nullptr));
        expected += nth % 7;
    };
    CHECK(growth_over(80'000, step) < 1 << 20);
}

static __global__ void tiled(int* word) {
    __shared__ volatile int tile[4096];
    tile[*word] = 7;
    *word = tile[*word];
}

// As a tuning library does, before it chooses a launch.
CASE(a_kernel_says_how_it_fits_the_device) {
    const void* kernel = reinterpret_cast<const void*>(tiled);
    int shared, blocks;
    CHECK_HIP(hipDeviceGetAttribute(&shared, hipDeviceAttributeMaxSharedMemoryPerBlock, 0));
    CHECK_HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 64, 0));
    CHECK_EQ(blocks, shared / 16384);
    CHECK_HIP(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, kernel, 64, shared));
    CHECK_EQ(blocks, 0);
    const auto dynamic = hipFuncAttributeMaxDynamicSharedMemorySize;
    CHECK_HIP(hipFuncSetAttribute(kernel, dynamic, shared - 16384));
    CHECK_ERROR(hipFuncSetAttribute(kernel, dynamic, shared - 16383), hipErrorInvalidValue);
    CHECK(std::strstr(hipKernelNameRefByPtr(kernel, nullptr), "tiled"));

    int* word = on_device();
    void* arguments[] = {&word};
    begin_capture(hipStreamPerThread);
    CHECK_HIP(hipLaunchKernel_spt(kernel, 1, 1, arguments, shared - 16384, nullptr));
    run(instantiate(end_capture(hipStreamPerThread)));
    CHECK_EQ(read(word), 7);
}
