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
#else
extern "C" __device__ unsigned long __ockl_fprintf_stderr_begin();
extern "C" __device__ unsigned long __ockl_fprintf_append_string_n(unsigned long, const char*,
                                                                   unsigned long, unsigned);
extern "C" __device__ unsigned long __ockl_fprintf_append_args(unsigned long, unsigned, unsigned long,
                                                               unsigned long, unsigned long,
                                                               unsigned long, unsigned long,
                                                               unsigned long, unsigned long, unsigned);
#endif

// The C library's assert macro calls this.
[[noreturn]] __device__ inline __attribute__((noinline, cold)) void __assert_fail(
    const char* expression, const char* file, unsigned line, const char* function) {
#ifdef __AQLGRAPH_CPU__
  __aqlgraph_assert_fail(expression, file, line, function);
#else
  // The runtime knows a failed assertion by these words on standard error.
  unsigned long message = __ockl_fprintf_stderr_begin();
  const auto append = [&](const char* text, bool isLast) {
    unsigned long bytes = 0;
    while (text[bytes++]) {}
    message = __ockl_fprintf_append_string_n(message, text, bytes, isLast);
  };
  append("%s:%u: %s: Device-side assertion `%s' failed.\n", false);
  append(file, false);
  message = __ockl_fprintf_append_args(message, 1, line, 0, 0, 0, 0, 0, 0, false);
  append(function, false);
  append(expression, true);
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
