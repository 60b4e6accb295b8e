// Programs written for HIP 6 define some of what it lacks. Theirs must compile, and be the ones
// that are called, so each gives an answer that ours would not.
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>

#include "language.h"

__device__ int __syncwarp() { return 1; }
__device__ int __syncwarp(unsigned) { return 2; }
__device__ unsigned __activemask() { return 3; }
__device__ unsigned __ballot_sync(unsigned, int) { return 4; }
template <class T> __device__ T __shfl_down_sync(unsigned, T, int, int = 32) { return 5; }
__device__ int __trap() { return 6; }

CASE(a_programs_own_warp_functions_win) {
    CHECK_THREADS(2, int, __syncwarp() * 10 + __syncwarp(0xffffffff), 12);
    CHECK_THREADS(2, int, __activemask() * 10 + __ballot_sync(-1, true), 34);
    CHECK_THREADS(2, int, __shfl_down_sync(0xffffffff, 0.5f, 1u) * 10 + __trap(), 56);
    CHECK_THREADS(8, int, cooperative_groups::coalesced_threads().size(), 8);
    CHECK_THREADS(8, int, __match_any(i / 4), 0xf << (i & 4));
}

__device__ int atomicAdd_block(int*, int) { return 1; }
__device__ unsigned short atomicCAS(unsigned short*, unsigned short, unsigned short) { return 2; }
__device__ half atomicAdd(half* at, half value) { return unsafeAtomicAdd(at, value) + half(3); }

CASE(a_programs_own_atomics_win) {
    CHECK_THREADS(1, int, atomicAdd_block((int*)nullptr, 1), 1);
    CHECK_THREADS(1, int, atomicCAS((unsigned short*)nullptr, 0, 1), 2);
    half* sum = shared_with_host<half>();
    CHECK_THREADS(1, float, atomicAdd(sum, 7), 3);
    CHECK_EQ(float(*sum), 7);
}

template <class T> __device__ T __ldg(const T*) { return 1; }
template <class T> __device__ T __ldcg(const T*) { return 2; }

CASE(a_programs_own_loads_win) {
    const int* value = shared_copy<int>({3});
    CHECK_THREADS(1, int, __ldg(value) * 100 + __ldcg(value) * 10 + __ldcs(value), 123);
}

__device__ half __double2half(double) { return 3; }
__device__ half2 __hmax2(half2 a, half2) { return a; }
__device__ __hip_bfloat16 __float2bfloat16_rn(float) { return 2; }
__device__ __hip_bfloat162 make_bfloat162(__hip_bfloat16 a, __hip_bfloat16 b) { return {b, a}; }
half operator+(half, half) { return 4; }
bool operator==(const half&, const half&) { return true; }

CASE(a_programs_own_half_functions_win) {
    CHECK_THREADS(1, float, __double2half(9), 3);
    CHECK_THREADS(1, float, __hmax2(half2(1, 1), half2(9, 9)).x, 1);
    CHECK_THREADS(1, float, make_bfloat162(0, __float2bfloat16_rn(9)).x, 2);
    CHECK(float(half(1) + half(1)) == 4 && half(1) == half(2));
    // Those two operators are the host's alone.
    CHECK_THREADS(2, float, half(i) + half(1), i + 1);
    CHECK_THREADS(2, bool, half(i) == half(1), i == 1);
}
