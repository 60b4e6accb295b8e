// Launches of every kind, each after its name. The kernels never run: hook.c prints their packets.
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>

#include "check.h"
#include "mark.h"

namespace {

int* const OUT = reinterpret_cast<int*>(0x1230);

struct Mixed {
    short a, b;
    float c;
    double d[2];
};

__global__ void plain(unsigned, int) {}

__global__ void geometry(unsigned, int value, int* out) {
    out[blockIdx.x * blockDim.x + gridDim.y * blockDim.z] = value;
}

__global__ void by_value(unsigned, char a, char b, short c, Mixed mixed, int* out) {
    out[blockDim.x] = a + b + c + mixed.a + int(mixed.d[1]);
}

__global__ void shared(unsigned, int index, int* out) {
    __shared__ volatile int fixed[100];
    extern __shared__ int dynamic[];
    out[blockDim.x] = fixed[index] + dynamic[index];
}

__global__ void spills(unsigned, int index, int* out) {
    volatile int own[200];
    own[index] = 1;
    *out = own[*out];
}

__device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__global__ void recursive(unsigned, int n, int* out) { *out = fibonacci(n); }

// Not by malloc, which also calls the host.
__global__ void finds_heap(unsigned, int, int* out) {
    *out = ((const size_t*)__builtin_amdgcn_implicitarg_ptr())[12] != 0;
}

void launch_each(hipStream_t stream) {
    plain<<<1, 1, 0, stream>>>(MARK, 7);
    geometry<<<5, 64, 0, stream>>>(MARK, 1, OUT);
    geometry<<<dim3(5, 3), dim3(16, 4), 0, stream>>>(MARK, 2, OUT);
    geometry<<<dim3(2, 1, 70000), dim3(3, 5, 7), 0, stream>>>(MARK, 3, OUT);
    by_value<<<1, 1024, 0, stream>>>(MARK, 'a', 'b', -3, Mixed{1, 2, 0.5f, {1e9, -1}}, OUT);
    shared<<<2, 128, 0, stream>>>(MARK | HAS_LDS_SIZE, 4, OUT);
    shared<<<2, 128, 1001, stream>>>(MARK | HAS_LDS_SIZE, 5, OUT);
    spills<<<1, 64, 0, stream>>>(MARK, 6, OUT);
    recursive<<<1, 64, 0, stream>>>(MARK, 7, OUT);
    finds_heap<<<1, 64, 0, stream>>>(MARK | HAS_HEAP, 8, OUT);
    CHECK_HIP(hipGetLastError());
}

template <typename Launch> void show(const char* name, Launch launch) {
    std::puts(name);
    launch();
    CHECK_HIP(hipDeviceSynchronize());
}

} // namespace

CASE(streams_and_graphs) {
    hipStream_t stream;
    CHECK_HIP(hipStreamCreate(&stream));
    show("on a stream", [&] { launch_each(stream); });

    hipGraph_t graph;
    hipGraphExec_t exec;
    CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    launch_each(stream);
    CHECK_HIP(hipStreamEndCapture(stream, &graph));
    CHECK_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    show("captured", [&] { CHECK_HIP(hipGraphLaunch(exec, stream)); });

    hipGraphNode_t root;
    size_t roots = 1;
    CHECK_HIP(hipGraphGetRootNodes(graph, &root, &roots));
    unsigned mark = MARK | HAS_LDS_SIZE;
    int index = 9, *out = OUT;
    void* arguments[] = {&mark, &index, &out};
    hipKernelNodeParams params = {};
    params.func = reinterpret_cast<void*>(shared);
    params.gridDim = dim3(9, 2);
    params.blockDim = dim3(32, 2);
    params.sharedMemBytes = 256;
    params.kernelParams = arguments;
    CHECK_HIP(hipGraphExecKernelNodeSetParams(exec, root, &params));
    show("updated", [&] { CHECK_HIP(hipGraphLaunch(exec, stream)); });
}

// MODULE names a code object that was made from module.hip.
CASE(module) {
    hipModule_t module;
    hipFunction_t kernel;
    CHECK_HIP(hipModuleLoad(&module, std::getenv("MODULE")));
    CHECK_HIP(hipModuleGetFunction(&kernel, module, "ragged"));
    struct {
        unsigned mark;
        int value;
        int* out;
    } block = {MARK | HAS_LDS_SIZE, 11, OUT};
    size_t size = sizeof block;
    void* arguments[] = {&block.mark, &block.value, &block.out};
    void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &block, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     HIP_LAUNCH_PARAM_END};
    show("by pointers", [&] {
        CHECK_HIP(hipModuleLaunchKernel(kernel, 4, 3, 2, 8, 4, 2, 96, 0, arguments, nullptr));
    });
    show("by a buffer", [&] {
        CHECK_HIP(hipModuleLaunchKernel(kernel, 4, 1, 1, 64, 1, 1, 0, 0, nullptr, extra));
    });
    show("with short workgroups", [&] {
        CHECK_HIP(hipExtModuleLaunchKernel(kernel, 1000, 9, 1, 64, 4, 1, 0, 0, arguments, nullptr));
    });
    show("with fewer items than a workgroup", [&] {
        CHECK_HIP(hipExtModuleLaunchKernel(kernel, 100, 3, 1, 256, 4, 1, 0, 0, arguments, nullptr));
    });
}
