// Prints what the library answers, in words that do not depend on addresses or on time.
#include <hip/hip_runtime.h>

#include "check.h"

#define ASK(call) (std::printf("%s: %d\n", #call, int(call)), (void)hipGetLastError())
#define SHOW(value) std::printf("%s = %s\n", #value, check::show(value).c_str())

namespace {

__device__ int table[10];

__global__ void __launch_bounds__(256) tiled(int* out) {
    __shared__ volatile int tile[100];
    *out = tile[table[threadIdx.x]];
}

int* device_ints(size_t count) {
    int* memory;
    CHECK_HIP(hipMalloc(&memory, count * sizeof *memory));
    return memory;
}

hipKernelNodeParams tiled_node(void** arguments) {
    hipKernelNodeParams params = {};
    params.func = reinterpret_cast<void*>(tiled);
    params.gridDim = dim3(3, 2);
    params.blockDim = dim3(64, 2);
    params.sharedMemBytes = 48;
    params.kernelParams = arguments;
    return params;
}

} // namespace

CASE(device) {
    hipDeviceProp_t properties;
    CHECK_HIP(hipGetDeviceProperties(&properties, 0));
    std::puts(properties.gcnArchName);
}

CASE(launch) {
    tiled<<<1, 1>>>(device_ints(1));
    std::puts(hipGetErrorName(hipGetLastError()));
    CHECK_HIP(hipDeviceSynchronize());
}

CASE(error_names) {
    for (int code = 0; code <= hipErrorRuntimeOther; code++) {
        const char* name = hipGetErrorName(hipError_t(code));
        if (std::strcmp(name, "hipErrorUnknown") != 0) std::printf("%d %s\n", code, name);
    }
}

// Each struct is filled by the library and read through our headers.
CASE(structs) {
    hipDeviceProp_t device;
    CHECK_HIP(hipGetDeviceProperties(&device, 0));
    SHOW(device.gcnArchName);
    SHOW(device.totalGlobalMem);
    SHOW(device.sharedMemPerBlock);
    SHOW(device.warpSize);
    SHOW(device.maxThreadsPerBlock);
    SHOW(device.maxThreadsDim[2]);
    SHOW(device.maxGridSize[0]);
    SHOW(device.clockRate);
    SHOW(device.major);
    SHOW(device.minor);
    SHOW(device.multiProcessorCount);
    for (auto attribute : {hipDeviceAttributeWarpSize, hipDeviceAttributeMaxThreadsPerBlock,
                           hipDeviceAttributeMultiprocessorCount, hipDeviceAttributeClockRate,
                           hipDeviceAttributeMaxSharedMemoryPerBlock,
                           hipDeviceAttributeComputeCapabilityMajor}) {
        int value;
        CHECK_HIP(hipDeviceGetAttribute(&value, attribute, 0));
        std::printf("attribute %d = %d\n", int(attribute), value);
    }

    hipFuncAttributes function;
    CHECK_HIP(hipFuncGetAttributes(&function, reinterpret_cast<const void*>(tiled)));
    SHOW(function.sharedSizeBytes);
    SHOW(function.localSizeBytes);
    SHOW(function.maxThreadsPerBlock);
    size_t bytes;
    CHECK_HIP(hipGetSymbolSize(&bytes, HIP_SYMBOL(table)));
    SHOW(bytes);

    int *on_device = device_ints(64), *pinned, pageable;
    CHECK_HIP(hipHostMalloc(&pinned, 64));
    for (int* pointer : {on_device + 1, pinned + 1, &pageable}) {
        hipPointerAttribute_t where;
        CHECK_HIP(hipPointerGetAttributes(&where, pointer));
        SHOW(where.type);
        SHOW(where.devicePointer == pointer);
        SHOW(where.isManaged);
    }

    hipGraph_t graph;
    hipGraphNode_t nodes[4];
    void* arguments[] = {&on_device};
    hipKernelNodeParams kernel = tiled_node(arguments);
    hipMemsetParams fill = {on_device, 2, 1, 0, 0xabcd, 8};
    CHECK_HIP(hipGraphCreate(&graph, 0));
    CHECK_HIP(hipGraphAddKernelNode(&nodes[0], graph, nullptr, 0, &kernel));
    CHECK_HIP(hipGraphAddMemsetNode(&nodes[1], graph, nodes, 1, &fill));
    CHECK_HIP(hipGraphAddMemcpyNode1D(&nodes[2], graph, nodes, 2, pinned, on_device, 16,
                                      hipMemcpyDeviceToHost));
    CHECK_HIP(hipGraphAddEmptyNode(&nodes[3], graph, nodes, 3));
    for (hipGraphNode_t node : nodes) {
        hipGraphNodeType type;
        CHECK_HIP(hipGraphNodeGetType(node, &type));
        SHOW(type);
    }
    kernel = {};
    fill = {};
    CHECK_HIP(hipGraphKernelNodeGetParams(nodes[0], &kernel));
    CHECK_HIP(hipGraphMemsetNodeGetParams(nodes[1], &fill));
    SHOW(kernel.gridDim.y);
    SHOW(kernel.blockDim.x);
    SHOW(kernel.sharedMemBytes);
    SHOW(*static_cast<int**>(kernel.kernelParams[0]) == on_device);
    SHOW(fill.elementSize);
    SHOW(fill.value);
    SHOW(fill.width);
}

CASE(bad_calls) {
    int number, *memory = device_ints(16);
    void *pointer, *arguments[] = {&memory};
    size_t size;
    float time;
    const void* kernel = reinterpret_cast<const void*>(tiled);
    ASK(hipGetDeviceCount(nullptr));
    ASK(hipSetDevice(1));
    ASK(hipSetDevice(-1));
    ASK(hipGetDeviceProperties(nullptr, 0));
    ASK(hipDeviceGetAttribute(&number, hipDeviceAttribute_t(-1), 0));
    ASK(hipMalloc(static_cast<void**>(nullptr), 4));
    ASK(hipMalloc(&pointer, 0));
    ASK(hipMalloc(&pointer, size_t(1) << 60));
    ASK(hipFree(nullptr));
    ASK(hipFree(&number));
    ASK(hipHostFree(&number));
    ASK(hipHostUnregister(&number));
    ASK(hipMemcpy(nullptr, &number, 4, hipMemcpyHostToDevice));
    ASK(hipMemcpy(memory, &number, 0, hipMemcpyHostToDevice));
    ASK(hipMemcpy(memory, &number, 4, hipMemcpyKind(77)));
    ASK(hipMemset(nullptr, 0, 4));
    ASK(hipMemset(memory, 0, 1 << 30));
    ASK(hipMemcpyToSymbol(HIP_SYMBOL(table), &number, 4, 40));
    ASK(hipGetSymbolSize(&size, static_cast<const void*>(&number)));

    ASK(hipLaunchKernel(nullptr, 1, 1, arguments, 0, 0));
    ASK(hipLaunchKernel(kernel, 0, 1, arguments, 0, 0));
    ASK(hipLaunchKernel(kernel, 1, 0, arguments, 0, 0));
    ASK(hipLaunchKernel(kernel, 1, 2048, arguments, 0, 0));
    ASK(hipLaunchKernel(kernel, 1, 512, arguments, 0, 0));
    ASK(hipLaunchKernel(kernel, 1, 1, arguments, 1 << 20, 0));
    hipModule_t module;
    ASK(hipModuleLoad(&module, "no such file"));
    ASK(hipModuleLoadData(&module, nullptr));

    hipStream_t stream;
    hipEvent_t timed, untimed;
    CHECK_HIP(hipStreamCreate(&stream));
    CHECK_HIP(hipEventCreate(&timed));
    CHECK_HIP(hipEventCreateWithFlags(&untimed, hipEventDisableTiming));
    ASK(hipStreamCreate(nullptr));
    ASK(hipStreamCreateWithFlags(&stream, 99));
    ASK(hipStreamDestroy(nullptr));
    ASK(hipStreamWaitEvent(stream, nullptr, 0));
    ASK(hipEventCreateWithFlags(&timed, 0x1000));
    ASK(hipEventRecord(nullptr, stream));
    ASK(hipEventQuery(timed));
    ASK(hipEventElapsedTime(&time, timed, timed));
    ASK(hipEventElapsedTime(&time, untimed, untimed));

    hipGraph_t graph, captured;
    hipGraphNode_t a, b, node;
    hipGraphExec_t exec;
    hipKernelNodeParams params = tiled_node(arguments);
    CHECK_HIP(hipGraphCreate(&graph, 0));
    CHECK_HIP(hipGraphAddKernelNode(&a, graph, nullptr, 0, &params));
    CHECK_HIP(hipGraphAddEmptyNode(&b, graph, &a, 1));
    CHECK_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    ASK(hipGraphCreate(&captured, 1));
    ASK(hipGraphDestroy(nullptr));
    ASK(hipGraphAddEmptyNode(&node, graph, nullptr, 1));
    ASK(hipGraphAddKernelNode(&node, graph, nullptr, 0, nullptr));
    ASK(hipGraphAddDependencies(graph, &a, &b, 1));
    ASK(hipGraphAddDependencies(graph, &a, &a, 1));
    ASK(hipGraphRemoveDependencies(graph, &b, &a, 1));
    ASK(hipGraphKernelNodeGetParams(b, &params));
    ASK(hipGraphNodeSetEnabled(exec, b, 0));
    ASK(hipGraphInstantiate(nullptr, graph, nullptr, nullptr, 0));
    ASK(hipGraphLaunch(nullptr, stream));
    ASK(hipGraphExecDestroy(nullptr));

    ASK(hipStreamEndCapture(stream, &captured));
    ASK(hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal));
    ASK(hipStreamBeginCapture(stream, hipStreamCaptureMode(9)));
    CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASK(hipStreamSynchronize(stream));
    ASK(hipStreamEndCapture(stream, &captured));
}
