// What the random kernels are made of. interpret.rs repeats the meanings.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <vector>

// A compiler for a GPU keeps the order of accesses only if they are volatile.
#ifndef CELL
#define CELL unsigned
#endif

constexpr unsigned INPUTS = 4096, CELLS = 1024, MOST_ITEMS = 192, RESULTS = 4 * MOST_ITEMS;

#define KERNEL(name)                                                                               \
    extern "C" __global__ void name(unsigned* out, CELL* cells, const unsigned* in, unsigned a)
#define X threadIdx.x
#define Y threadIdx.y
#define ITEMS (blockDim.x * blockDim.y)
#define T (threadIdx.y * blockDim.x + threadIdx.x)
#define I (blockIdx.x * ITEMS + T)

#define START                                                                                      \
    [[maybe_unused]] __shared__ CELL shared[CELLS];                                                \
    [[maybe_unused]] __shared__ unsigned all[MOST_ITEMS];                                          \
    [[maybe_unused]] CELL* global = cells + blockIdx.x * CELLS;                                    \
    [[maybe_unused]] unsigned v0 = in[X], v1 = X, v2 = a, own[4] = {1, 2, 3, 4};
#define CLEAR_SHARED(first, count)                                                                 \
    for (unsigned at = first; at < CELLS; at += count) shared[at] = at;                            \
    all[first] = 0;                                                                                \
    __syncthreads();
#define FINISH(item)                                                                               \
    reinterpret_cast<uint4*>(out + blockIdx.x * RESULTS)[item] =                                   \
        make_uint4(v0, v1, v2, own[v1 % 4]);

__device__ inline unsigned folded(unsigned long long lanes) { return lanes ^ (lanes >> 32) * 3; }

__device__ __noinline__ inline void add_to(CELL* to, const CELL* from) { *to = *to + *from; }

// It cannot be inlined.
__device__ __noinline__ inline unsigned add_deeply(CELL* to, const CELL* from, unsigned depth) {
    unsigned below = depth > 0 ? add_deeply(to, from, depth - 1) : 0;
    *to = *to + *from;
    return below * 3 + *from;
}

inline void check(hipError_t status) {
    if (status != hipSuccess) std::fprintf(stderr, "%s\n", hipGetErrorString(status)), std::exit(1);
}

inline unsigned* upload(unsigned* to, const std::vector<unsigned>& values) {
    if (!to) check(hipMalloc(&to, values.size() * sizeof *to));
    check(hipMemcpy(to, values.data(), values.size() * sizeof *to, hipMemcpyHostToDevice));
    return to;
}

// Prints a hash of the results for each shape.
inline void report(const char* name, void (*kernel)(unsigned*, CELL*, const unsigned*, unsigned),
                   unsigned blocks, std::initializer_list<dim3> shapes,
                   std::initializer_list<unsigned> arguments) {
    // The results, the cells and the inputs
    std::vector<unsigned> start(blocks * (RESULTS + CELLS) + INPUTS), end(start.size());
    const unsigned cells = blocks * RESULTS, inputs = cells + blocks * CELLS;
    for (unsigned at = 0; at < blocks * CELLS; at++) start[cells + at] = at % CELLS;
    for (unsigned at = 0; at < INPUTS; at++) start[inputs + at] = at * 2654435761u >> 7;
    static unsigned* memory;
    std::printf("%s", name);
    for (dim3 shape : shapes) {
        unsigned hash = 0;
        for (unsigned a : arguments) {
            memory = upload(memory, start);
            kernel<<<blocks, shape>>>(memory, memory + cells, memory + inputs, a);
            check(hipGetLastError());
            check(hipMemcpy(end.data(), memory, inputs * sizeof *memory, hipMemcpyDeviceToHost));
            for (unsigned block = 0; block < blocks; block++) {
                for (unsigned at = 0; at < RESULTS; at++)
                    hash = hash * 1000003 + end[block * RESULTS + at];
                for (unsigned at = 0; at < CELLS; at++)
                    hash = hash * 1000003 + end[cells + block * CELLS + at];
            }
        }
        std::printf(" %u", hash);
    }
    std::puts("");
    std::fflush(stdout);
}
