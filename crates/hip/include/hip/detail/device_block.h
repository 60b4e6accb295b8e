// A thread's place in the grid, barriers, fences and clocks.
#pragma once

#include "../hip_vector_types.h"
#include "api_launch.h"

extern "C" {
__device__ __attribute__((const)) size_t __ockl_get_local_id(unsigned axis);
__device__ __attribute__((const)) size_t __ockl_get_group_id(unsigned axis);
__device__ __attribute__((const)) size_t __ockl_get_local_size(unsigned axis);
__device__ __attribute__((const)) size_t __ockl_get_num_groups(unsigned axis);
__device__ __attribute__((convergent)) int __ockl_wgred_add_i32(int value);
__device__ __attribute__((convergent)) int __ockl_wgred_and_i32(int value);
__device__ __attribute__((convergent)) int __ockl_wgred_or_i32(int value);
__device__ unsigned long __ockl_steadyctr_u64();
}

// x, y and z are properties: reading one calls its getter.
#define __AQLGRAPH_COORDINATES(name, read)                                             \
  struct __aqlgraph_##name {                                                           \
    static __AQLGRAPH_DEVICE unsigned getX() { return unsigned(read(0)); }             \
    static __AQLGRAPH_DEVICE unsigned getY() { return unsigned(read(1)); }             \
    static __AQLGRAPH_DEVICE unsigned getZ() { return unsigned(read(2)); }             \
    __declspec(property(get = getX)) unsigned x;                                       \
    __declspec(property(get = getY)) unsigned y;                                       \
    __declspec(property(get = getZ)) unsigned z;                                       \
    __AQLGRAPH_DEVICE operator dim3() const { return dim3(getX(), getY(), getZ()); }   \
    __AQLGRAPH_DEVICE operator uint3() const { return uint3(getX(), getY(), getZ()); } \
  };                                                                                   \
  static constexpr __aqlgraph_##name name = {}

__AQLGRAPH_COORDINATES(threadIdx, __ockl_get_local_id);
__AQLGRAPH_COORDINATES(blockIdx, __ockl_get_group_id);
__AQLGRAPH_COORDINATES(blockDim, __ockl_get_local_size);
__AQLGRAPH_COORDINATES(gridDim, __ockl_get_num_groups);
#undef __AQLGRAPH_COORDINATES

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

__AQLGRAPH_DEVICE void __threadfence_block() {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}
__AQLGRAPH_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__AQLGRAPH_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

// Each thread's release pairs with the acquire of every other thread of the block.
__AQLGRAPH_DEVICE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__AQLGRAPH_DEVICE int __syncthreads_count(int predicate) {
  return __ockl_wgred_add_i32(predicate != 0);
}
__AQLGRAPH_DEVICE int __syncthreads_and(int predicate) {
  return __ockl_wgred_and_i32(predicate != 0);
}
__AQLGRAPH_DEVICE int __syncthreads_or(int predicate) {
  return __ockl_wgred_or_i32(predicate != 0);
}

__AQLGRAPH_DEVICE long long wall_clock64() { return (long long)__ockl_steadyctr_u64(); }

__AQLGRAPH_DEVICE long long clock64() { return (long long)__builtin_readcyclecounter(); }
__AQLGRAPH_DEVICE long long __clock64() { return clock64(); }
__AQLGRAPH_DEVICE long long __clock() { return clock64(); }
__AQLGRAPH_DEVICE long long clock() { return clock64(); }

// Loads with hints about caches, which the GPUs do not take. The parameter is not `const T*`, so
// that a program can define that template itself.
#define __AQLGRAPH_LOAD(name)                                                                     \
  template <class Pointer>                                                                        \
  __AQLGRAPH_DEVICE auto name(Pointer address) -> typename std::decay<decltype(*address)>::type { \
    return *address;                                                                              \
  }
__AQLGRAPH_LOAD(__ldg)
__AQLGRAPH_LOAD(__ldca)
__AQLGRAPH_LOAD(__ldcg)
__AQLGRAPH_LOAD(__ldcs)
#undef __AQLGRAPH_LOAD

__attribute__((unavailable("aqlgraph does not number compute units: index by blockIdx")))
__device__ unsigned __smid();
