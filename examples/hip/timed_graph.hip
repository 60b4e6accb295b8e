// Captures three kernels into a graph, puts an event after each node, and times every kernel of
// every replay.
//
//     aqlgraph-hipcc timed_graph.hip -o timed_graph && ./timed_graph

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define HIP(call)                                                                                  \
    do {                                                                                           \
        if (hipError_t error = (call); error != hipSuccess) {                                      \
            std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error));                     \
            std::exit(1);                                                                          \
        }                                                                                          \
    } while (0)

constexpr int items = 1 << 20, block = 256, period = 16, launches = 20;

__global__ void sawtooth(int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = i % period;
}

template <int Radius> __global__ void window_sum(const int* in, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int sum = 0;
    for (int offset = -Radius; offset <= Radius; ++offset) sum += in[(i + offset + items) % items];
    out[i] = sum;
}

__global__ void add_up(const int* in, int* total) {
    __shared__ int partial[block];
    partial[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
    for (unsigned half = block / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

// Records an event after each node of a graph that is one chain, and returns them in order.
std::vector<hipEvent_t> add_events(hipGraph_t graph) {
    std::vector<hipEvent_t> events;
    hipGraphNode_t node, next, record;
    size_t count = 1;
    HIP(hipGraphGetRootNodes(graph, &node, &count));
    while (true) {
        HIP(hipGraphNodeGetDependentNodes(node, nullptr, &count));
        if (count == 1) HIP(hipGraphNodeGetDependentNodes(node, &next, &count));
        HIP(hipEventCreate(&events.emplace_back()));
        HIP(hipGraphAddEventRecordNode(&record, graph, &node, 1, events.back()));
        if (count == 0) return events;
        HIP(hipGraphAddDependencies(graph, &record, &next, 1));
        node = next;
    }
}

int main() {
    int *wave, *smooth, *total;
    HIP(hipMalloc(&wave, items * sizeof(int)));
    HIP(hipMalloc(&smooth, items * sizeof(int)));
    HIP(hipMalloc(&total, sizeof(int)));
    hipStream_t stream;
    HIP(hipStreamCreate(&stream));

    hipGraph_t graph;
    HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    HIP(hipMemsetAsync(total, 0, sizeof(int), stream));
    sawtooth<<<items / block, block, 0, stream>>>(wave);
    window_sum<2><<<items / block, block, 0, stream>>>(wave, smooth);
    add_up<<<items / block, block, 0, stream>>>(smooth, total);
    HIP(hipStreamEndCapture(stream, &graph));

    // The event after the fill starts the first kernel's time.
    std::vector<hipEvent_t> events = add_events(graph);
    hipGraphExec_t exec;
    HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));

    const char* names[] = {"sawtooth", "window_sum<2>", "add_up"};
    float total_ms[3] = {};
    for (int launch = 0; launch < launches; ++launch) {
        HIP(hipGraphLaunch(exec, stream));
        HIP(hipStreamSynchronize(stream));
        for (int kernel = 0; kernel < 3; ++kernel) {
            float ms;
            HIP(hipEventElapsedTime(&ms, events[kernel], events[kernel + 1]));
            total_ms[kernel] += ms;
        }
    }
    for (int kernel = 0; kernel < 3; ++kernel) {
        std::printf("%-14s %9.1f us\n", names[kernel], 1000 * total_ms[kernel] / launches);
    }

    int sum, expected = 5 * (items / 2) * (period - 1);
    HIP(hipMemcpy(&sum, total, sizeof(int), hipMemcpyDeviceToHost));
    std::printf("The sum is %d, and should be %d.\n", sum, expected);

    HIP(hipGraphExecDestroy(exec));
    HIP(hipGraphDestroy(graph));
    for (hipEvent_t event : events) HIP(hipEventDestroy(event));
    HIP(hipStreamDestroy(stream));
    for (int* buffer : {wave, smooth, total}) HIP(hipFree(buffer));
    return sum == expected ? 0 : 1;
}
