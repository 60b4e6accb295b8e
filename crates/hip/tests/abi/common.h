// Short forms of HIP's calls, which fail the case on any error. Nothing here needs a kernel, and
// the host never touches device memory, so the same cases can run on a GPU.
#pragma once

#include <hip/aqlgraph_ext.h>
#include <hip/hip_runtime.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <vector>

#include "../support/check.h"

using Nodes = std::vector<hipGraphNode_t>;

// Long enough for work that is wrongly free to run to have done so.
inline void settle() { usleep(20'000); }

// The case's timeout ends a wait that is never met.
template <typename F> void await(F is_met) {
    while (!is_met()) usleep(100);
}

// Runs `body` on a thread of its own.
template <typename F> pthread_t start_thread(F body, size_t stack_bytes = 1 << 20) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    const auto run = [](void* body) -> void* {
        (*static_cast<F*>(body))();
        delete static_cast<F*>(body);
        return nullptr;
    };
    CHECK_EQ(pthread_create(&thread, &attributes, run, new F(body)), 0);
    return thread;
}

inline void join(pthread_t thread) { CHECK_EQ(pthread_join(thread, nullptr), 0); }

template <typename F> void on_threads(int count, F body) {
    std::vector<pthread_t> threads;
    for (int nth = 0; nth < count; ++nth) threads.push_back(start_thread([=] { body(nth); }));
    for (pthread_t thread : threads) join(thread);
}

inline long process_bytes(bool only_resident) {
    long pages[2] = {};
    FILE* file = std::fopen("/proc/self/statm", "r");
    CHECK_EQ(std::fscanf(file, "%ld %ld", &pages[0], &pages[1]), 2);
    std::fclose(file);
    return pages[only_resident] * getpagesize();
}

inline long mapped_bytes() { return process_bytes(false); }
inline long resident_bytes() { return process_bytes(true); }

// How much the process grows over `rounds` calls, after a quarter as many to warm up.
template <typename F> long growth_over(int rounds, F round) {
    for (int nth = 0; nth < rounds / 4; ++nth) round(nth);
    const long before = resident_bytes();
    for (int nth = 0; nth < rounds; ++nth) round(nth);
    return resident_bytes() - before;
}

inline bool message_has(const char* text) {
    return std::strstr(aqlgraphGetLastErrorMessage(), text) != nullptr;
}

// Holds streams and graphs back until it is opened.
struct Gate {
    static void wait(void* gate) {
        await([=] { return static_cast<Gate*>(gate)->is_open.load(); });
    }
    void hold(hipStream_t stream) { CHECK_HIP(hipLaunchHostFunc(stream, wait, this)); }
    void open() { is_open = true; }

    std::atomic<bool> is_open{false};
};

using Counter = std::atomic<int>;
inline void count(void* counter) { ++*static_cast<Counter*>(counter); }

inline hipStream_t new_stream(unsigned flags = hipStreamDefault) {
    hipStream_t stream;
    CHECK_HIP(hipStreamCreateWithFlags(&stream, flags));
    return stream;
}

inline hipEvent_t new_event() {
    hipEvent_t event;
    CHECK_HIP(hipEventCreate(&event));
    return event;
}

inline hipGraph_t new_graph() {
    hipGraph_t graph;
    CHECK_HIP(hipGraphCreate(&graph, 0));
    return graph;
}

template <typename T = int> T* on_device(size_t length = 1) {
    T* memory;
    CHECK_HIP(hipMalloc(&memory, length * sizeof(T)));
    CHECK_HIP(hipMemset(memory, 0, length * sizeof(T)));
    CHECK_HIP(hipStreamSynchronize(nullptr));
    return memory;
}

template <typename T = int> T* pinned(size_t length = 1) {
    T* memory;
    CHECK_HIP(hipHostMalloc(&memory, length * sizeof(T)));
    std::memset(memory, 0, length * sizeof(T));
    return memory;
}

// After the work of the null stream and of every blocking one.
inline int read(const void* word) {
    int value;
    CHECK_HIP(hipMemcpy(&value, word, sizeof value, hipMemcpyDefault));
    return value;
}

inline void put(void* word, int value, hipStream_t stream) {
    CHECK_HIP(hipMemsetD32Async(word, value, 1, stream));
}

inline void copy(void* to, const void* from, hipStream_t stream) {
    CHECK_HIP(hipMemcpyAsync(to, from, sizeof(int), hipMemcpyDefault, stream));
}

// Makes `stream` wait for what `other` has been given so far.
inline void follow(hipStream_t stream, hipStream_t other) {
    hipEvent_t event = new_event();
    CHECK_HIP(hipEventRecord(event, other));
    CHECK_HIP(hipStreamWaitEvent(stream, event, 0));
    CHECK_HIP(hipEventDestroy(event));
}

inline void begin_capture(hipStream_t stream,
                          hipStreamCaptureMode mode = hipStreamCaptureModeGlobal) {
    CHECK_HIP(hipStreamBeginCapture(stream, mode));
}

inline hipGraph_t end_capture(hipStream_t stream) {
    hipGraph_t graph;
    CHECK_HIP(hipStreamEndCapture(stream, &graph));
    return graph;
}

template <typename F> hipGraph_t captured(F record) {
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    begin_capture(stream, hipStreamCaptureModeRelaxed);
    record(stream);
    hipGraph_t graph = end_capture(stream);
    CHECK_HIP(hipStreamDestroy(stream));
    return graph;
}

inline hipGraphExec_t instantiate(hipGraph_t graph, unsigned long long flags = 0) {
    hipGraphExec_t exec;
    CHECK_HIP(hipGraphInstantiateWithFlags(&exec, graph, flags));
    return exec;
}

inline void run(hipGraphExec_t exec, hipStream_t stream = nullptr) {
    CHECK_HIP(hipGraphLaunch(exec, stream));
    CHECK_HIP(hipStreamSynchronize(stream));
}

inline void update(hipGraphExec_t exec, hipGraph_t graph) {
    hipGraphNode_t culprit;
    hipGraphExecUpdateResult result;
    CHECK_HIP(hipGraphExecUpdate(exec, graph, &culprit, &result));
    CHECK_EQ(result, hipGraphExecUpdateSuccess);
}

inline Nodes nodes_of(hipGraph_t graph) {
    size_t length = 0;
    CHECK_HIP(hipGraphGetNodes(graph, nullptr, &length));
    Nodes nodes(length);
    if (length > 0) CHECK_HIP(hipGraphGetNodes(graph, nodes.data(), &length));
    return nodes;
}

inline size_t edge_count(hipGraph_t graph) {
    size_t length = 0;
    CHECK_HIP(hipGraphGetEdges(graph, nullptr, nullptr, &length));
    return length;
}

// Calls one of the functions that add a node.
template <typename F, typename... Args>
hipGraphNode_t add(F function, hipGraph_t graph, const Nodes& after, Args... args) {
    hipGraphNode_t node;
    CHECK_HIP(function(&node, graph, after.data(), after.size(), args...));
    return node;
}

inline hipMemsetParams fill_of(void* word, unsigned value) { return {word, 4, 1, 0, value, 1}; }

inline hipGraphNode_t add_put(hipGraph_t graph, const Nodes& after, void* word, int value) {
    const hipMemsetParams params = fill_of(word, value);
    return add(hipGraphAddMemsetNode, graph, after, &params);
}

inline hipGraphNode_t add_copy(hipGraph_t graph, const Nodes& after, void* to, const void* from) {
    return add(hipGraphAddMemcpyNode1D, graph, after, to, from, sizeof(int), hipMemcpyDefault);
}

inline hipGraphNode_t add_host(hipGraph_t graph, const Nodes& after, hipHostFn_t call, void* data) {
    const hipHostNodeParams params = {call, data};
    return add(hipGraphAddHostNode, graph, after, &params);
}

struct Allocation {
    hipGraphNode_t node;
    int* address;
};

inline Allocation add_allocation(hipGraph_t graph, const Nodes& after, size_t bytes) {
    hipMemAllocNodeParams params = {};
    params.poolProps.allocType = hipMemAllocationTypePinned;
    params.poolProps.location.type = hipMemLocationTypeDevice;
    params.bytesize = bytes;
    hipGraphNode_t node = add(hipGraphAddMemAllocNode, graph, after, &params);
    return {node, static_cast<int*>(params.dptr)};
}

inline hipGraph_t graph_that_puts(void* word, int value) {
    hipGraph_t graph = new_graph();
    add_put(graph, {}, word, value);
    return graph;
}
