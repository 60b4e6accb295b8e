// The C library in kernels. Clang's wrapper supplies malloc, free, new and delete.
#pragma once

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../hip_common.h"

extern "C" __device__ int printf(const char* format, ...);

__AQLGRAPH_DEVICE void* memcpy(void* to, const void* from, size_t bytes) {
  return __builtin_memcpy(to, from, bytes);
}

__AQLGRAPH_DEVICE void* memset(void* to, int value, size_t bytes) {
  return __builtin_memset(to, value, bytes);
}

[[noreturn]] __AQLGRAPH_DEVICE void abort() { __builtin_trap(); }
__AQLGRAPH_SPARE [[noreturn]] __AQLGRAPH_DEVICE void __trap() { __builtin_trap(); }

#ifdef __AQLGRAPH_CPU__
extern "C" __device__ __attribute__((noreturn)) void __aqlgraph_assert_fail(const char* expression,
                                                                            const char* file,
                                                                            unsigned line,
                                                                            const char* function);
#endif

// The C library's assert macro calls this.
[[noreturn]] __device__ inline __attribute__((noinline, cold)) void __assert_fail(
    const char* expression, const char* file, unsigned line, const char* function) {
#ifdef __AQLGRAPH_CPU__
  __aqlgraph_assert_fail(expression, file, line, function);
#else
  printf("%s:%u: %s: assertion `%s` failed\n", file, line, function, expression);
  __builtin_trap();
#endif
}

// Programs write std::memcpy as often as memcpy, and a using-declaration sees only earlier
// overloads.
namespace std {
using ::abort;
using ::memcpy;
using ::memset;
using ::printf;
}  // namespace std
