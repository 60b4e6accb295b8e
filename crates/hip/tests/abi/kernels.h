// Kernels that several files use.
#pragma once

#include "common.h"

[[maybe_unused]] static __global__ void store(int* word, int value) { *word = value; }
[[maybe_unused]] static __global__ void increase(int* word, int by) { atomicAdd(word, by); }
[[maybe_unused]] static __global__ void forward(int* to, const int* from) { *to = *from; }

// Counts on only if every earlier turn has been taken.
[[maybe_unused]] static __global__ void take_turn(int* turn, int mine) { *turn += *turn == mine; }

// Calls `use` with the parameters of one thread of `kernel`.
template <typename F, typename... Args>
auto with_params(F use, void (*kernel)(Args...), std::decay_t<Args>... args) {
    void* addresses[] = {&args...};
    const hipKernelNodeParams params = {1, nullptr,   reinterpret_cast<void*>(kernel),
                                        1, addresses, 0};
    return use(&params);
}

template <typename... Args>
hipGraphNode_t add_kernel(hipGraph_t graph, const Nodes& after, Args... args) {
    return with_params([&](auto* with) { return add(hipGraphAddKernelNode, graph, after, with); },
                       args...);
}

template <typename... Args>
void set_kernel(hipGraphExec_t exec, hipGraphNode_t node, Args... args) {
    with_params([=](auto* to) { CHECK_HIP(hipGraphExecKernelNodeSetParams(exec, node, to)); },
                args...);
}

template <typename... Args> hipGraph_t chain_of(int length, Args... args) {
    hipGraph_t graph = new_graph();
    Nodes last;
    for (int nth = 0; nth < length; ++nth) last = {add_kernel(graph, last, args...)};
    return graph;
}
