// Integer intrinsics.
#pragma once

#include "../hip_vector_types.h"
#include "rounding.h"

typedef unsigned char uchar;
typedef unsigned long long ullong;

__AQLGRAPH_DEVICE unsigned __popc(unsigned x) { return __builtin_popcount(x); }
__AQLGRAPH_DEVICE unsigned __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__AQLGRAPH_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
__AQLGRAPH_DEVICE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
__AQLGRAPH_DEVICE unsigned __ffs(int x) { return __builtin_ffs(x); }
__AQLGRAPH_DEVICE unsigned __ffsll(long long x) { return __builtin_ffsll(x); }
__AQLGRAPH_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__AQLGRAPH_DEVICE unsigned long long __brevll(unsigned long long x) {
  return __builtin_bitreverse64(x);
}

// The position of the lowest bit that is set, or -1.
__AQLGRAPH_DEVICE unsigned __lastbit_u32_u64(unsigned long x) { return __ffsll(x) - 1; }

// The position of the nth set bit from `base` upward, or downward if n is negative; or -1.
// If n is 0, only `base` counts.
__AQLGRAPH_DEVICE int __fns64(unsigned long bits, unsigned base, int n) {
  const int step = n < 0 ? -1 : 1;
  if (n == 0) return base < 64 && bits >> base & 1 ? int(base) : -1;
  for (unsigned at = base; at < 64; at += step) {
    if (bits >> at & 1 && (n -= step) == 0) return int(at);
  }
  return -1;
}
__AQLGRAPH_DEVICE int __fns32(unsigned long bits, unsigned base, int n) {
  return __fns64(unsigned(bits), base, n);
}

// Averages that cannot overflow. The r forms round up, and the others down.
__AQLGRAPH_DEVICE int __hadd(int x, int y) { return int((1ll * x + y) >> 1); }
__AQLGRAPH_DEVICE int __rhadd(int x, int y) { return int((1ll + x + y) >> 1); }
__AQLGRAPH_DEVICE unsigned __uhadd(unsigned x, unsigned y) { return unsigned((1ull * x + y) >> 1); }
__AQLGRAPH_DEVICE unsigned __urhadd(unsigned x, unsigned y) {
  return unsigned((1ull + x + y) >> 1);
}

// The high half of a product.
__AQLGRAPH_DEVICE int __mulhi(int x, int y) { return int(1ll * x * y >> 32); }
__AQLGRAPH_DEVICE unsigned __umulhi(unsigned x, unsigned y) { return unsigned(1ull * x * y >> 32); }
__AQLGRAPH_DEVICE long long __mul64hi(long long x, long long y) {
  return (long long)((__int128_t)x * y >> 64);
}
__AQLGRAPH_DEVICE unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return (unsigned long long)((__uint128_t)x * y >> 64);
}

// The low 32 bits of the product of two 24-bit numbers.
__AQLGRAPH_DEVICE unsigned __umul24(unsigned x, unsigned y) {
  return (x & 0xffffff) * (y & 0xffffff);
}
__AQLGRAPH_DEVICE int __mul24(int x, int y) {
  return int(1ll * (int(unsigned(x) << 8) >> 8) * (int(unsigned(y) << 8) >> 8));
}

// |x - y| + z.
__AQLGRAPH_DEVICE unsigned __usad(unsigned x, unsigned y, unsigned z) {
  return (x > y ? x - y : y - x) + z;
}
__AQLGRAPH_DEVICE unsigned __sad(int x, int y, unsigned z) {
  return (x > y ? unsigned(x) - y : unsigned(y) - x) + z;
}

// Shifts of the 64-bit number high:low. The c forms clamp the distance at 32; the others wrap it.
__AQLGRAPH_DEVICE unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned distance) {
  return unsigned((1ull * high << 32 | low) << (distance < 32 ? distance : 32) >> 32);
}
__AQLGRAPH_DEVICE unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned distance) {
  return unsigned((1ull * high << 32 | low) >> (distance < 32 ? distance : 32));
}
__AQLGRAPH_DEVICE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned distance) {
  return __funnelshift_lc(low, high, distance % 32);
}
__AQLGRAPH_DEVICE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned distance) {
  return __funnelshift_rc(low, high, distance % 32);
}

// Each of the selector's four low hex digits picks one byte of high:low.
__AQLGRAPH_DEVICE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = 1ull * high << 32 | low;
  unsigned picked = 0;
  for (int i = 0; i < 4; ++i)
    picked |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return picked;
}

// The `width` bits at `offset`. Both are taken modulo the size of the word.
__AQLGRAPH_DEVICE unsigned __bitextract_u32(unsigned word, unsigned offset, unsigned width) {
  return word >> offset % 32 & ((1u << width % 32) - 1);
}
// As on AMD's GPUs, a field that would pass bit 63 ends where that wraps to.
__AQLGRAPH_DEVICE unsigned long __bitextract_u64(unsigned long word, unsigned offset,
                                                 unsigned width) {
  return width % 64 ? word << -(offset + width) % 64 >> -width % 64 : 0;
}

__AQLGRAPH_DEVICE unsigned __bitinsert_u32(unsigned word, unsigned field, unsigned offset,
                                           unsigned width) {
  return word ^ __bitextract_u32(word >> offset % 32 ^ field, 0, width) << offset % 32;
}
__AQLGRAPH_DEVICE unsigned long __bitinsert_u64(unsigned long word, unsigned long field,
                                                unsigned offset, unsigned width) {
  return word ^ __bitextract_u64(word >> offset % 64 ^ field, 0, width) << offset % 64;
}

__AQLGRAPH_DEVICE char4 __hip_hc_add8pk(char4 a, char4 b) { return a + b; }
__AQLGRAPH_DEVICE char4 __hip_hc_sub8pk(char4 a, char4 b) { return a - b; }
__AQLGRAPH_DEVICE char4 __hip_hc_mul8pk(char4 a, char4 b) { return a * b; }

namespace __aqlgraph {
template <class T, int count>
using Native = T __attribute__((ext_vector_type(count)));
}  // namespace __aqlgraph

// `sum` plus the dot product of the fields of two words. The last argument is the type that the
// device library's function has for a word.
#define __AQLGRAPH_DOT(Word, Sum, function, ...)                                                  \
  extern "C" __device__ Sum function(__VA_ARGS__, __VA_ARGS__, Sum, bool) __attribute__((const)); \
  __AQLGRAPH_DEVICE Sum amd_mixed_dot(Word a, Word b, Sum sum, bool saturates) {                  \
    using __aqlgraph::bitCast;                                                                    \
    return function(bitCast<__VA_ARGS__>(a), bitCast<__VA_ARGS__>(b), sum, saturates);            \
  }
__AQLGRAPH_DOT(short2, int, __ockl_sdot2, __aqlgraph::Native<short, 2>)
__AQLGRAPH_DOT(ushort2, unsigned, __ockl_udot2, __aqlgraph::Native<unsigned short, 2>)
__AQLGRAPH_DOT(char4, int, __ockl_sdot4, __aqlgraph::Native<char, 4>)
__AQLGRAPH_DOT(uchar4, unsigned, __ockl_udot4, __aqlgraph::Native<unsigned char, 4>)
__AQLGRAPH_DOT(int, int, __ockl_sdot8, int)
__AQLGRAPH_DOT(unsigned, unsigned, __ockl_udot8, unsigned)
#undef __AQLGRAPH_DOT
