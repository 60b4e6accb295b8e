// Shared memory, barriers and variables.
#include "language.h"

CASE(static_shared_memory_is_one_per_block) {
    int* out = shared_with_host<int>(16 * 1024);
    run(16, 1024, [=] __device__ {
        __shared__ int tile[1024];
        __shared__ int base;
        if (threadIdx.x == 1023) base = blockIdx.x * 1024;
        tile[threadIdx.x] = threadIdx.x;
        __syncthreads();
        out[base + threadIdx.x] = base + tile[1023 - threadIdx.x];
    });
    for (int i = 0; i < 16 * 1024; ++i) CHECK_EQ(out[i], i ^ 1023);
}

__global__ void sum_in_dynamic_memory(double* sums) {
    extern __shared__ double terms[];
    HIP_DYNAMIC_SHARED(char, same_bytes)
    __shared__ double beside;
    beside = 0.5;
    terms[threadIdx.x] = threadIdx.x * blockIdx.x;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) terms[threadIdx.x] += terms[threadIdx.x + half];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = *(double*)same_bytes + beside;
}

CASE(dynamic_shared_memory_lies_beside_static) {
    double* sums = shared_with_host<double>(5);
    sum_in_dynamic_memory<<<5, 256, 256 * sizeof(double)>>>(sums);
    finish();
    for (int block = 0; block < 5; ++block) CHECK_EQ(sums[block], 255 * 128 * block + 0.5);
}

CASE(barriers_count_and_combine) {
    CHECK_THREADS(150, int, __syncthreads_count(i % 3 * 7), 100);
    CHECK_THREADS(150, int, __syncthreads_and(i + 1) + 2 * __syncthreads_and(i != 149), 1);
    CHECK_THREADS(150, int, __syncthreads_or(0) + 2 * __syncthreads_or(i == 149 ? 4 : 0), 2);
}

CASE(the_last_block_sees_what_the_others_fenced) {
    unsigned* parts = shared_with_host<unsigned>(66);
    run(64, 1, [=] __device__ {
        parts[blockIdx.x] = blockIdx.x;
        __threadfence();
        if (atomicAdd(parts + 64, 1) != 63) return;
        __threadfence_system();
        for (int i = 0; i < 64; i += 4)
            parts[65] += __ldg(parts + i) + __ldca(parts + i + 1) + __ldcg(parts + i + 2) +
                         __ldcs(parts + i + 3);
        __threadfence_block();
    });
    CHECK_EQ(parts[65], 63 * 32);
}

__device__ int counter = 40;
__device__ int* counter_address = &counter;
static __device__ short file_local[3] = {1, 2, 3};
template <class T> __device__ T per_type = 9;
__constant__ float coefficients[4];
__managed__ int managed_pair[2] = {5, 6};

CASE(device_variables_persist_and_are_reached_by_symbol) {
    for (int i = 0; i < 2; ++i) {
        run(1, 1, [] __device__ {
            ++*counter_address;
            file_local[2] *= 2;
            per_type<double> += 0.25;
        });
    }
    int count = 0;
    short last = 0;
    double real = 0;
    size_t bytes = 0;
    CHECK_HIP(hipMemcpyFromSymbol(&count, HIP_SYMBOL(counter), sizeof count));
    CHECK_HIP(hipMemcpyFromSymbol(&last, file_local, sizeof last, 2 * sizeof last));
    CHECK_HIP(hipMemcpyFromSymbol(&real, per_type<double>, sizeof real));
    CHECK_HIP(hipGetSymbolSize(&bytes, file_local));
    CHECK(count == 42 && last == 12 && real == 9.5 && bytes == 6);
}

CASE(constant_variables_take_the_hosts_values) {
    for (const float first : {1.0f, -8.0f}) {
        const float values[4] = {first, 2, 3, 4};
        CHECK_HIP(hipMemcpyToSymbol(coefficients, values, sizeof values));
        CHECK_THREADS(4, float, coefficients[i] + coefficients[0], values[i] + first);
    }
}

CASE(managed_variables_are_one_on_both_sides) {
    CHECK_EQ(managed_pair[1], 6);
    managed_pair[0] += 100;
    run(1, 2, [] __device__ { managed_pair[threadIdx.x] *= 2; });
    CHECK(managed_pair[0] == 210 && managed_pair[1] == 12);
}
