/* Half precision (IEEE binary16): __half, and __half2, a pair of them. */
#pragma once

#include "hip_common.h"

typedef struct __half_raw {
  unsigned short x;
} __half_raw;

typedef struct __align__(4) __half2_raw {
  unsigned short x, y;
} __half2_raw;

#ifdef __cplusplus
#include "detail/narrow_float.h"

namespace __aqlgraph {

// Not every host compiler has _Float16, so the host works on the bits.
struct HalfFormat {
  static __AQLGRAPH_ANYWHERE float widen(unsigned short bits) {
#if __AQLGRAPH_IN_KERNEL
    return bitCast<_Float16>(bits);
#else
    const unsigned exponent = bits >> 10 & 31, fraction = bits & 0x3ff;
    const float magnitude =
        exponent == 0
            ? float(fraction) / (1 << 24)
            : bitCast<float>((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
    return bits & 0x8000 ? -magnitude : magnitude;
#endif
  }

  static __AQLGRAPH_ANYWHERE unsigned short nearest(float x) {
#if __AQLGRAPH_IN_KERNEL
    return bitCast<unsigned short>(_Float16(x));
#else
    const unsigned sign = bitCast<unsigned>(x) >> 16 & 0x8000,
                   bits = bitCast<unsigned>(x) << 1 >> 1;
    const float magnitude = bitCast<float>(bits);
    unsigned result;
    if (bits > 0x7f800000) {
      result = 0x7e00;
    } else if (magnitude >= 65520) {
      result = 0x7c00;
    } else if (magnitude < 1.0f / (1 << 14)) {
      result = unsigned(__builtin_rintf(magnitude * (1 << 24)));
    } else {
      result = (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    }
    return (unsigned short)(sign | result);
#endif
  }
};

}  // namespace __aqlgraph

struct __half {
  __AQLGRAPH_NARROW_MEMBERS(__half, __half_raw, __aqlgraph::HalfFormat);
#ifndef __HIP_NO_HALF_OPERATORS__
  __AQLGRAPH_NARROW_OPERATORS(__half)
#endif
};

struct alignas(4) __half2 {
  __AQLGRAPH_PAIR_MEMBERS(__half2, __half2_raw, __half, __half_raw);
#ifndef __HIP_NO_HALF_OPERATORS__
  __AQLGRAPH_PAIR_OPERATORS(__half2)
#endif
};

typedef __half half;
typedef __half2 half2;

__AQLGRAPH_NARROW_FUNCTIONS(__half, __half2, __half_raw)
__AQLGRAPH_NARROW_CONVERSIONS(__half, __half2, __half_raw, __aqlgraph::HalfFormat, half)
#endif
