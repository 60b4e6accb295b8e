// The barrier of a whole grid.
#pragma once

#include "device_block.h"

extern "C" __device__ __attribute__((convergent)) void __ockl_grid_sync();
extern "C" __device__ int __ockl_grid_is_valid();

#if defined(__HIP_DEVICE_COMPILE__) && !defined(__AQLGRAPH_CPU__)
// Tells aqlgraph's AMD device that this code does not need the GPU's own barrier.
extern "C" __device__ inline __attribute__((used)) void __aqlgraph_grid_barrier() {}
#endif

namespace __aqlgraph {

__AQLGRAPH_DEVICE bool isCooperative() { return __ockl_grid_is_valid(); }

#ifdef __AQLGRAPH_CPU__
__AQLGRAPH_DEVICE void syncGrid() { __ockl_grid_sync(); }
#else
// `word` counts arrivals in its low half, and openings in its high half.
__AQLGRAPH_DEVICE void meetBlocks(unsigned* word) {
  const unsigned blocks = gridDim.x * gridDim.y * gridDim.z;
  const unsigned before = __hip_atomic_fetch_add(word, 1, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_AGENT);
  if ((before & 0xffff) == blocks - 1)
    __hip_atomic_fetch_add(word, 0x10000 - blocks, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  while (__hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) >> 16 == before >> 16)
    __builtin_amdgcn_s_sleep(1);
}

// The hidden argument is 0 unless the launch is cooperative. AMD's library makes it 1 where it has
// set up the GPU's own barrier. Otherwise it points at a block whose ninth word is for this.
__AQLGRAPH_DEVICE void syncGrid() {
#ifdef __AQLGRAPH_CODE_OBJECT_V4__
  constexpr int multigridSyncArg = 6;
#else
  constexpr int multigridSyncArg = 11;
#endif
  const size_t hidden = ((const size_t*)__builtin_amdgcn_implicitarg_ptr())[multigridSyncArg];
  if (hidden == 0) __builtin_trap();
  if (hidden == 1) return __ockl_grid_sync();
  // Each thread's release pairs with the acquire of every other thread of the grid.
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
  __syncthreads();
  if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) meetBlocks((unsigned*)hidden + 8);
  __syncthreads();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
}
#endif

}  // namespace __aqlgraph
