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

struct __hip_bfloat16 {
  __AQLGRAPH_NARROW_MEMBERS(__hip_bfloat16, __hip_bfloat16_raw, __aqlgraph::BfloatFormat);
  __AQLGRAPH_NARROW_OPERATORS(__hip_bfloat16)
};

struct alignas(4) __hip_bfloat162 {
  __AQLGRAPH_PAIR_MEMBERS(__hip_bfloat162, __hip_bfloat162_raw, __hip_bfloat16, __hip_bfloat16_raw);
  __AQLGRAPH_ANYWHERE operator float2() const { return make_float2(x, y); }
  __AQLGRAPH_PAIR_OPERATORS(__hip_bfloat162)
  __AQLGRAPH_PAIR_ORDER(__hip_bfloat162, <=)
  __AQLGRAPH_PAIR_ORDER(__hip_bfloat162, >=)
};

__AQLGRAPH_NARROW_FUNCTIONS(__hip_bfloat16, __hip_bfloat162, __hip_bfloat16_raw)
__AQLGRAPH_NARROW_CONVERSIONS(__hip_bfloat16, __hip_bfloat162, __hip_bfloat16_raw,
                              __aqlgraph::BfloatFormat, bfloat16, __AQLGRAPH_SPARE)

#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0)
#define HIPRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define HIPRT_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define HIPRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define HIPRT_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define HIPRT_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#endif
