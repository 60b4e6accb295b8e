// Atomics. As in HIP they are relaxed, and each returns the value that it replaced.
#pragma once

#include "../hip_common.h"

namespace __aqlgraph {

template <int scope, class T>
__AQLGRAPH_DEVICE T compareExchange(T* address, T expected, T desired) {
  __hip_atomic_compare_exchange_strong(address, &expected, desired, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED, scope);
  return expected;
}

// Replaces *address with next(*address). The exchange compares bits, so a NaN ends the loop too.
template <int scope, class T, class Next>
__AQLGRAPH_DEVICE T update(T* address, Next next) {
  T seen = __hip_atomic_load(address, __ATOMIC_RELAXED, scope);
  while (!__hip_atomic_compare_exchange_weak(address, &seen, next(seen), __ATOMIC_RELAXED,
                                             __ATOMIC_RELAXED, scope)) {
  }
  return seen;
}

}  // namespace __aqlgraph

// These are overloads and not templates, so that atomicAdd(&aFloat, 1) converts its operand.
#define __AQLGRAPH_FETCH(name, T, builtin, operand, scope)                    \
  __AQLGRAPH_DEVICE T name(T* address, T value) {                             \
    return __hip_atomic_##builtin(address, operand, __ATOMIC_RELAXED, scope); \
  }

#define __AQLGRAPH_UPDATE(name, T, next, scope)                                  \
  __AQLGRAPH_DEVICE T name(T* address, T value) {                                \
    return __aqlgraph::update<scope>(address, [=](T old) -> T { return next; }); \
  }

#define __AQLGRAPH_CAS(T, suffix, scope)                                     \
  __AQLGRAPH_DEVICE T atomicCAS##suffix(T* address, T expected, T desired) { \
    return __aqlgraph::compareExchange<scope>(address, expected, desired);   \
  }

/* clang-format off */
#define __AQLGRAPH_INTEGER_ATOMICS(T, suffix, scope)                            \
  __AQLGRAPH_CAS(T, suffix, scope)                                              \
  __AQLGRAPH_FETCH(atomicExch##suffix, T, exchange, value, scope)               \
  __AQLGRAPH_FETCH(atomicAdd##suffix, T, fetch_add, value, scope)               \
  __AQLGRAPH_FETCH(atomicSub##suffix, T, fetch_add, (T)(0ull - value), scope)   \
  __AQLGRAPH_FETCH(atomicMin##suffix, T, fetch_min, value, scope)               \
  __AQLGRAPH_FETCH(atomicMax##suffix, T, fetch_max, value, scope)               \
  __AQLGRAPH_FETCH(atomicAnd##suffix, T, fetch_and, value, scope)               \
  __AQLGRAPH_FETCH(atomicOr##suffix, T, fetch_or, value, scope)                 \
  __AQLGRAPH_FETCH(atomicXor##suffix, T, fetch_xor, value, scope)

#define __AQLGRAPH_FLOAT_ATOMICS(T, suffix, scope)                              \
  __AQLGRAPH_CAS(T, suffix, scope)                                              \
  __AQLGRAPH_FETCH(atomicExch##suffix, T, exchange, value, scope)               \
  __AQLGRAPH_FETCH(atomicAdd##suffix, T, fetch_add, value, scope)               \
  __AQLGRAPH_FETCH(atomicSub##suffix, T, fetch_add, -value, scope)              \
  __AQLGRAPH_UPDATE(atomicMin##suffix, T, value < old ? value : old, scope)     \
  __AQLGRAPH_UPDATE(atomicMax##suffix, T, value > old ? value : old, scope)

#define __AQLGRAPH_ATOMICS(suffix, scope)                                       \
  __AQLGRAPH_INTEGER_ATOMICS(int, suffix, scope)                                \
  __AQLGRAPH_INTEGER_ATOMICS(unsigned, suffix, scope)                           \
  __AQLGRAPH_INTEGER_ATOMICS(unsigned long, suffix, scope)                      \
  __AQLGRAPH_INTEGER_ATOMICS(unsigned long long, suffix, scope)                 \
  __AQLGRAPH_FLOAT_ATOMICS(float, suffix, scope)                                \
  __AQLGRAPH_FLOAT_ATOMICS(double, suffix, scope)                               \
  __AQLGRAPH_CAS(unsigned short, suffix, scope)                                 \
  __AQLGRAPH_FETCH(atomicMin##suffix, long long, fetch_min, value, scope)       \
  __AQLGRAPH_FETCH(atomicMax##suffix, long long, fetch_max, value, scope)       \
  __AQLGRAPH_UPDATE(atomicInc##suffix, unsigned, old >= value ? 0 : old + 1, scope) \
  __AQLGRAPH_UPDATE(atomicDec##suffix, unsigned, old == 0 || old > value ? value : old - 1, scope)

__AQLGRAPH_ATOMICS(, __HIP_MEMORY_SCOPE_AGENT)
__AQLGRAPH_ATOMICS(_block, __HIP_MEMORY_SCOPE_WORKGROUP)
__AQLGRAPH_ATOMICS(_system, __HIP_MEMORY_SCOPE_SYSTEM)

// AMD's "unsafe" forms may use instructions that fail on some memory. Here both forms are safe.
#define __AQLGRAPH_SAFE_FORMS(operation, T)                                                   \
  __AQLGRAPH_DEVICE T safeAtomic##operation(T* at, T x) { return atomic##operation(at, x); } \
  __AQLGRAPH_DEVICE T unsafeAtomic##operation(T* at, T x) { return atomic##operation(at, x); }
__AQLGRAPH_SAFE_FORMS(Add, float)
__AQLGRAPH_SAFE_FORMS(Add, double)
__AQLGRAPH_SAFE_FORMS(Min, float)
__AQLGRAPH_SAFE_FORMS(Min, double)
__AQLGRAPH_SAFE_FORMS(Max, float)
__AQLGRAPH_SAFE_FORMS(Max, double)
/* clang-format on */

__AQLGRAPH_DEVICE void atomicAddNoRet(float* address, float value) { atomicAdd(address, value); }

#undef __AQLGRAPH_SAFE_FORMS
#undef __AQLGRAPH_ATOMICS
#undef __AQLGRAPH_FLOAT_ATOMICS
#undef __AQLGRAPH_INTEGER_ATOMICS
#undef __AQLGRAPH_CAS
#undef __AQLGRAPH_UPDATE
#undef __AQLGRAPH_FETCH
