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

// These do not deduce T, so that atomicAdd(&aFloat, 1) converts its operand.
/* clang-format off */
#define __AQLGRAPH_FETCH(Head, name, T, builtin, operand, scope)                                   \
  Head __AQLGRAPH_DEVICE T name(T* address, T value) {                                             \
    return __hip_atomic_##builtin(address, operand, __ATOMIC_RELAXED, scope);                      \
  }

#define __AQLGRAPH_UPDATE(Head, name, T, next, scope)                                              \
  Head __AQLGRAPH_DEVICE T name(T* address, T value) {                                             \
    return __aqlgraph::update<scope>(address, [=](T old) -> T { return next; });                   \
  }

#define __AQLGRAPH_CAS(Head, T, suffix, scope)                                                     \
  Head __AQLGRAPH_DEVICE T atomicCAS##suffix(T* address, T expected, T desired) {                  \
    return __aqlgraph::compareExchange<scope>(address, expected, desired);                         \
  }

#define __AQLGRAPH_INTEGER_ATOMICS(Head, T, suffix, scope)                                         \
  __AQLGRAPH_CAS(Head, T, suffix, scope)                                                           \
  __AQLGRAPH_FETCH(Head, atomicExch##suffix, T, exchange, value, scope)                            \
  __AQLGRAPH_FETCH(Head, atomicAdd##suffix, T, fetch_add, value, scope)                            \
  __AQLGRAPH_FETCH(Head, atomicSub##suffix, T, fetch_add, (T)(0ull - value), scope)                \
  __AQLGRAPH_FETCH(Head, atomicMin##suffix, T, fetch_min, value, scope)                            \
  __AQLGRAPH_FETCH(Head, atomicMax##suffix, T, fetch_max, value, scope)                            \
  __AQLGRAPH_FETCH(Head, atomicAnd##suffix, T, fetch_and, value, scope)                            \
  __AQLGRAPH_FETCH(Head, atomicOr##suffix, T, fetch_or, value, scope)                              \
  __AQLGRAPH_FETCH(Head, atomicXor##suffix, T, fetch_xor, value, scope)

#define __AQLGRAPH_FLOAT_ATOMICS(Head, T, suffix, scope)                                           \
  __AQLGRAPH_CAS(Head, T, suffix, scope)                                                           \
  __AQLGRAPH_FETCH(Head, atomicExch##suffix, T, exchange, value, scope)                            \
  __AQLGRAPH_FETCH(Head, atomicAdd##suffix, T, fetch_add, value, scope)                            \
  __AQLGRAPH_FETCH(Head, atomicSub##suffix, T, fetch_add, -value, scope)                           \
  __AQLGRAPH_UPDATE(Head, atomicMin##suffix, T, value < old ? value : old, scope)                  \
  __AQLGRAPH_UPDATE(Head, atomicMax##suffix, T, value > old ? value : old, scope)

#define __AQLGRAPH_ATOMICS(Head, suffix, scope)                                                    \
  __AQLGRAPH_INTEGER_ATOMICS(Head, int, suffix, scope)                                             \
  __AQLGRAPH_INTEGER_ATOMICS(Head, unsigned, suffix, scope)                                        \
  __AQLGRAPH_INTEGER_ATOMICS(Head, unsigned long, suffix, scope)                                   \
  __AQLGRAPH_INTEGER_ATOMICS(Head, unsigned long long, suffix, scope)                              \
  __AQLGRAPH_FLOAT_ATOMICS(Head, float, suffix, scope)                                             \
  __AQLGRAPH_FLOAT_ATOMICS(Head, double, suffix, scope)                                            \
  __AQLGRAPH_CAS(__AQLGRAPH_SPARE, unsigned short, suffix, scope)                                  \
  __AQLGRAPH_FETCH(Head, atomicMin##suffix, long long, fetch_min, value, scope)                    \
  __AQLGRAPH_FETCH(Head, atomicMax##suffix, long long, fetch_max, value, scope)                    \
  __AQLGRAPH_UPDATE(__AQLGRAPH_SPARE, atomicInc##suffix, unsigned,                                 \
                    old >= value ? 0 : old + 1, scope)                                             \
  __AQLGRAPH_UPDATE(__AQLGRAPH_SPARE, atomicDec##suffix, unsigned,                                 \
                    old == 0 || old > value ? value : old - 1, scope)

__AQLGRAPH_ATOMICS(, , __HIP_MEMORY_SCOPE_AGENT)
__AQLGRAPH_ATOMICS(__AQLGRAPH_SPARE, _block, __HIP_MEMORY_SCOPE_WORKGROUP)
__AQLGRAPH_ATOMICS(, _system, __HIP_MEMORY_SCOPE_SYSTEM)

// AMD's "unsafe" forms may use instructions that fail on some memory. Here both forms are safe.
#define __AQLGRAPH_SAFE_FORMS(operation, T)                                                        \
  __AQLGRAPH_DEVICE T safeAtomic##operation(T* at, T x) { return atomic##operation(at, x); }       \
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
