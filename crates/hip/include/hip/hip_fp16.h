/* Half precision (IEEE binary16): __half, and __half2, a pair of them. */
#pragma once

#include "hip_common.h"

typedef struct __half_raw {
  unsigned short x;
  __AQLGRAPH_DATA(_Float16)
} __half_raw;

typedef struct __align__(4) __half2_raw {
  unsigned short x, y;
  __AQLGRAPH_DATA(_Float16 __attribute__((ext_vector_type(2))))
} __half2_raw;

#ifdef __cplusplus
#include "detail/narrow_float.h"

struct __AQLGRAPH_MAY_ALIAS __half {
  __AQLGRAPH_NARROW_MEMBERS(__half, __half_raw, __aqlgraph::HalfFormat);
#ifndef __HIP_NO_HALF_OPERATORS__
  __AQLGRAPH_NARROW_OPERATORS(__half)
#endif
};

struct __AQLGRAPH_MAY_ALIAS __align__(4) __half2 {
  __AQLGRAPH_PAIR_MEMBERS(__half2, __half2_raw, __half, __half_raw);
  template <class From, __aqlgraph::ifNumber<From> = 0>
  __AQLGRAPH_ANYWHERE __half2(From both) : x(both), y(both) {}
  __AQLGRAPH_DATA(_Float16 __attribute__((ext_vector_type(2))))
#ifndef __HIP_NO_HALF_OPERATORS__
  __AQLGRAPH_PAIR_OPERATORS(__half2)
  /* As in AMD's header, one half is enough for these two. */
  __AQLGRAPH_FRIEND bool operator<=(__half2 a, __half2 b) { return !(a > b); }
  __AQLGRAPH_FRIEND bool operator>=(__half2 a, __half2 b) { return !(a < b); }
#endif
};

typedef __half half;
typedef __half2 half2;

__AQLGRAPH_NARROW_FUNCTIONS(__half, __half2, __half_raw)
__AQLGRAPH_NARROW_CONVERSIONS(__half, __half2, __half_raw, __aqlgraph::HalfFormat, half, )

#ifdef __HIP__
__AQLGRAPH_DEVICE __half __clamp_01(__half x) { return __hadd_sat(x, 0); }

__AQLGRAPH_DEVICE float amd_mixed_dot(__half2 a, __half2 b, float sum, bool saturates) {
  sum = fmaf(a.y, b.y, fmaf(a.x, b.x, sum));
  return saturates ? __AQLGRAPH_SATURATED(sum) : sum;
}
#endif
#endif
