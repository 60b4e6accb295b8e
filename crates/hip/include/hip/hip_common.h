/* The platform, HIP's qualifiers and its feature macros, for any C or C++ compiler. */
#pragma once

#ifdef __HIP_PLATFORM_NVIDIA__
#error "aqlgraph's HIP headers do not target CUDA: remove -D__HIP_PLATFORM_NVIDIA__"
#endif
#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__ 1
#endif

/* rocThrust undefines the qualifiers unless it sees this guard of AMD's. */
#define HIP_INCLUDE_HIP_AMD_DETAIL_HOST_DEFINES_H

#ifdef __HIP__
/* Clang's own header: the qualifiers, the math library and the device heap. */
#include <__clang_hip_runtime_wrapper.h>
#define __forceinline__ inline __attribute__((always_inline))
#define __AQLGRAPH_BOUNDS(threads, waves, ...) \
  __attribute__((amdgpu_flat_work_group_size(1, threads), amdgpu_waves_per_eu(waves)))
#define __launch_bounds__(...) __AQLGRAPH_BOUNDS(__VA_ARGS__, 1, 1)
#else
#define __host__
#define __device__
#define __global__
#define __shared__
#define __constant__
#define __managed__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)
#endif

#ifndef __align__
#define __align__(bytes) __attribute__((aligned(bytes)))
#endif

/* AMD's vectors and halves are unions, so programs read any memory through them. */
#ifdef __clang__
#define __AQLGRAPH_MAY_ALIAS __attribute__((may_alias))
#else
#define __AQLGRAPH_MAY_ALIAS
#endif

#define HIP_PUBLIC_API __attribute__((visibility("default")))

/* Visibility is fixed so that -fvisibility=hidden and its pragma leave the imports alone. */
/* clang-format off */
#ifdef __cplusplus
#define __AQLGRAPH_BEGIN_C _Pragma("GCC visibility push(default)") extern "C" {
#define __AQLGRAPH_END_C } _Pragma("GCC visibility pop")
#define __AQLGRAPH_DEFAULT(value) = value
#else
#define __AQLGRAPH_BEGIN_C _Pragma("GCC visibility push(default)")
#define __AQLGRAPH_END_C _Pragma("GCC visibility pop")
#define __AQLGRAPH_DEFAULT(value)
#endif
/* clang-format on */

/* Refuses the calls that reach the object file, and not those in unused helpers. Clang overlooks
 * a call that might throw. */
#define __AQLGRAPH_REFUSE_CALLS(why) __attribute__((nothrow, error(why)))

#define __AQLGRAPH_DEVICE __device__ inline __attribute__((always_inline))
#define __AQLGRAPH_ANYWHERE __host__ __device__ inline __attribute__((always_inline))

/* AMD's vectors and halves have `data` in a union with their other members. As a property, it
 * leaves kernels with scalars. */
#ifdef __HIP__
#define __AQLGRAPH_DATA(...)                                                  \
  typedef __VA_ARGS__ __Data __attribute__((may_alias));                      \
  __AQLGRAPH_ANYWHERE __Data& __data() const { return *(__Data*)this; }       \
  __AQLGRAPH_ANYWHERE __Data& __data(__Data data) { return __data() = data; } \
  __declspec(property(get = __data, put = __data)) __Data& data;
#else
#define __AQLGRAPH_DATA(...)
#endif

/* Marks a function that HIP 6 lacks, so that programs often bring their own. As a template, ours
 * gives way to theirs. */
#define __AQLGRAPH_SPARE template <int = 0>

#if defined(__HIP_DEVICE_COMPILE__) && __HIP_DEVICE_COMPILE__
#define __AQLGRAPH_IN_KERNEL 1
#else
#define __AQLGRAPH_IN_KERNEL 0
#endif

#define __HIP_ARCH_HAS_3DGRID__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_DOUBLES__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_FLOAT_ATOMIC_ADD__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_GLOBAL_FLOAT_ATOMIC_EXCH__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_GLOBAL_INT32_ATOMICS__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_GLOBAL_INT64_ATOMICS__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_SHARED_FLOAT_ATOMIC_EXCH__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_SHARED_INT32_ATOMICS__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_SHARED_INT64_ATOMICS__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_SYNC_THREAD_EXT__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_THREAD_FENCE_SYSTEM__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_WARP_BALLOT__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_WARP_FUNNEL_SHIFT__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_WARP_SHUFFLE__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_WARP_VOTE__ __AQLGRAPH_IN_KERNEL
#define __HIP_ARCH_HAS_DYNAMIC_PARALLEL__ 0
#define __HIP_ARCH_HAS_SURFACE_FUNCS__ 0
