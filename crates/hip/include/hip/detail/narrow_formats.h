// The bits of half and of bfloat16, to and from float.
#pragma once

#include "rounding.h"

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
