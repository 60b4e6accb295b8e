/* bfloat16, the upper half of a float: __hip_bfloat16, and __hip_bfloat162, a pair of them. */
#pragma once

#include "hip_common.h"

typedef struct __hip_bfloat16_raw {
  unsigned short x;
} __hip_bfloat16_raw;

typedef struct __align__(4) __hip_bfloat162_raw {
  unsigned short x, y;
} __hip_bfloat162_raw;

#ifdef __cplusplus
#include "detail/narrow_float.h"

namespace __aqlgraph {

struct BfloatFormat {
  static __AQLGRAPH_ANYWHERE float widen(unsigned short bits) {
    return bitCast<float>(unsigned(bits) << 16);
  }

  static __AQLGRAPH_ANYWHERE unsigned short nearest(float x) {
    const unsigned bits = bitCast<unsigned>(x), quiet = 0x400000;
    const bool isNan = (bits & 0x7fffffff) > 0x7f800000;
    return (unsigned short)((isNan ? bits | quiet : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }
};

}  // namespace __aqlgraph

struct __hip_bfloat16 {
  __AQLGRAPH_NARROW_MEMBERS(__hip_bfloat16, __hip_bfloat16_raw, __aqlgraph::BfloatFormat);
  __AQLGRAPH_NARROW_OPERATORS(__hip_bfloat16)
};

struct alignas(4) __hip_bfloat162 {
  __AQLGRAPH_PAIR_MEMBERS(__hip_bfloat162, __hip_bfloat162_raw, __hip_bfloat16, __hip_bfloat16_raw);
  __AQLGRAPH_PAIR_OPERATORS(__hip_bfloat162)
};

__AQLGRAPH_NARROW_FUNCTIONS(__hip_bfloat16, __hip_bfloat162, __hip_bfloat16_raw)
__AQLGRAPH_NARROW_CONVERSIONS(__hip_bfloat16, __hip_bfloat162, __hip_bfloat16_raw,
                              __aqlgraph::BfloatFormat, bfloat16)
#endif
