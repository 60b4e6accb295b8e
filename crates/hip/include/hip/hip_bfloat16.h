/* hip_bfloat16, HIP's older type for bfloat16. It has no pairs and no intrinsics. */
#pragma once

#include "hip_common.h"

#ifndef __cplusplus
typedef struct {
  unsigned short data;
} hip_bfloat16;
#else
#include "detail/narrow_float.h"

struct hip_bfloat16 {
  enum truncate_t { truncate };

  hip_bfloat16() = default;
  __AQLGRAPH_ANYWHERE explicit hip_bfloat16(float x) : data(Format::nearest(x)) {}
  __AQLGRAPH_ANYWHERE explicit hip_bfloat16(float x, truncate_t)
      : data(__aqlgraph::narrow<Format>(x, __aqlgraph::rz)) {}

  static __AQLGRAPH_ANYWHERE hip_bfloat16 round_to_bfloat16(float x) { return hip_bfloat16(x); }
  static __AQLGRAPH_ANYWHERE hip_bfloat16 round_to_bfloat16(float x, truncate_t) {
    return hip_bfloat16(x, truncate);
  }

  __AQLGRAPH_ANYWHERE hip_bfloat16& operator=(float x) { return *this = hip_bfloat16(x); }
  __AQLGRAPH_ANYWHERE operator float() const { return Format::widen(data); }
  __AQLGRAPH_NARROW_OPERATORS(hip_bfloat16)

  unsigned short data;

 private:
  using Format = __aqlgraph::BfloatFormat;
};

namespace std {
__AQLGRAPH_ANYWHERE constexpr bool iszero(hip_bfloat16 x) { return (x.data & 0x7fff) == 0; }
__AQLGRAPH_ANYWHERE constexpr bool isinf(hip_bfloat16 x) { return (x.data & 0x7fff) == 0x7f80; }
__AQLGRAPH_ANYWHERE constexpr bool isnan(hip_bfloat16 x) { return (x.data & 0x7fff) > 0x7f80; }
}  // namespace std
#endif
