/* 8-bit floats with 4 or 5 bits of exponent, in OCP's formats and in the FNUZ ones of the MI300. */
#pragma once

#include "hip_bf16.h"
#include "hip_fp16.h"

typedef enum __hip_fp8_interpretation_t {
  __HIP_E4M3 = 0,
  __HIP_E5M2 = 1,
  __HIP_E4M3_FNUZ = 2,
  __HIP_E5M2_FNUZ = 3
} __hip_fp8_interpretation_t;

typedef enum __hip_saturation_t { __HIP_NOSAT = 0, __HIP_SATFINITE = 1 } __hip_saturation_t;

typedef unsigned char __hip_fp8_storage_t;
typedef unsigned short __hip_fp8x2_storage_t;
typedef unsigned __hip_fp8x4_storage_t;

#define HIP_FP8_TYPE_OCP 1
#define HIP_FP8_TYPE_FNUZ 1

#ifdef __cplusplus
namespace __aqlgraph {

// Only OCP's E5M2 has infinities. FNUZ has no negative zero, whose bits are its one NaN.
class ByteFormat {
 public:
  __AQLGRAPH_ANYWHERE explicit ByteFormat(__hip_fp8_interpretation_t name)
      : isFnuz_(name >= __HIP_E4M3_FNUZ),
        hasInfinity_(name == __HIP_E5M2),
        fractionBits_(name & 1 ? 2 : 3),
        leastExponent_((name & 1 ? -14 : -6) - isFnuz_),
        largest_(isFnuz_ ? 0x7f : hasInfinity_ ? 0x7b : 0x7e) {}

  __AQLGRAPH_ANYWHERE float widen(unsigned char bits) const {
    const unsigned magnitude = bits & 0x7f;
    if (isFnuz_ ? bits == 0x80 : magnitude > largest_ + hasInfinity_) return __builtin_nanf("");
    // Subnormal numbers are spaced as the least normal ones are.
    const int field = int(magnitude >> fractionBits_), above = field > 0 ? field - 1 : 0;
    const int steps = int(magnitude) - (above << fractionBits_);
    const float value = magnitude > largest_
                            ? __builtin_inff()
                            : float(steps * power(leastExponent_ + above - fractionBits_));
    return bits & 0x80 ? -value : value;
  }

  __AQLGRAPH_ANYWHERE unsigned char nearest(double x, __hip_saturation_t saturation) const {
    const unsigned long long bits = bitCast<unsigned long long>(x);
    const unsigned sign = unsigned(bits >> 63 << 7), nan = isFnuz_ ? 0x80 : sign | 0x7f;
    if (bits << 1 > 0x7ffull << 53) return (unsigned char)nan;
    const int own = int(bits >> 52 & 0x7ff) - 1023;
    const int exponent = own > leastExponent_ ? own : leastExponent_;
    unsigned magnitude = largest_ + 1;
    if (exponent < 16) {
      const double steps = __builtin_rint(__builtin_fabs(x) * power(fractionBits_ - exponent));
      magnitude = unsigned((exponent - leastExponent_) << fractionBits_) + unsigned(steps);
    }
    if (magnitude > largest_) {
      if (saturation == __HIP_NOSAT && !hasInfinity_) return (unsigned char)nan;
      magnitude = largest_ + (saturation == __HIP_NOSAT);
    }
    return (unsigned char)(isFnuz_ && magnitude == 0 ? 0 : sign | magnitude);
  }

 private:
  static __AQLGRAPH_ANYWHERE double power(int exponent) {
    return bitCast<double>((unsigned long long)(1023 + exponent) << 52);
  }

  bool isFnuz_, hasInfinity_;
  int fractionBits_, leastExponent_;
  unsigned largest_;
};

}  // namespace __aqlgraph

// clang-format off
#define __AQLGRAPH_TO_BYTES(one, two, One, Two, Number, Pair)                                      \
  __AQLGRAPH_ANYWHERE __hip_fp8_storage_t __hip_cvt_##one##_to_fp8(                                \
      One x, __hip_saturation_t saturation, __hip_fp8_interpretation_t format) {                   \
    return __aqlgraph::ByteFormat(format).nearest(Number(x), saturation);                          \
  }                                                                                                \
  __AQLGRAPH_ANYWHERE __hip_fp8x2_storage_t __hip_cvt_##two##_to_fp8x2(                            \
      Two both, __hip_saturation_t saturation, __hip_fp8_interpretation_t format) {                \
    const Pair pair(both);                                                                         \
    const __aqlgraph::ByteFormat bytes(format);                                                    \
    return __hip_fp8x2_storage_t(bytes.nearest(pair.y, saturation) << 8 |                          \
                                 bytes.nearest(pair.x, saturation));                               \
  }
__AQLGRAPH_TO_BYTES(double, double2, double, double2, double, double2)
__AQLGRAPH_TO_BYTES(float, float2, float, float2, float, float2)
__AQLGRAPH_TO_BYTES(halfraw, halfraw2, __half_raw, __half2_raw, __half, __half2)
__AQLGRAPH_TO_BYTES(bfloat16raw, bfloat16raw2, __hip_bfloat16_raw, __hip_bfloat162_raw,
                    __hip_bfloat16, __hip_bfloat162)
#undef __AQLGRAPH_TO_BYTES

__AQLGRAPH_ANYWHERE __half_raw __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t x,
                                                        __hip_fp8_interpretation_t format) {
  return __half(__aqlgraph::ByteFormat(format).widen(x));
}

__AQLGRAPH_ANYWHERE __half2_raw __hip_cvt_fp8x2_to_halfraw2(__hip_fp8x2_storage_t x,
                                                            __hip_fp8_interpretation_t format) {
  return {__hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t(x), format).x,
          __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t(x >> 8), format).x};
}

#define __AQLGRAPH_BYTE_TO_INTEGER(T)                                                              \
  __AQLGRAPH_ANYWHERE operator T() const {                                                         \
    return __aqlgraph::toInteger<T>(float(*this), __aqlgraph::rz);                                 \
  }

// `__x` has a byte for each element, from the lowest. Every conversion to these saturates.
#define __AQLGRAPH_BYTE_MEMBERS(T, Storage, format)                                                \
  Storage __x;                                                                                     \
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE;                      \
  static constexpr __hip_fp8_interpretation_t __default_interpret = format;                        \
  static constexpr unsigned __we = format & 1 ? 5 : 4, __wm = 7 - __we;                            \
  T() = default;                                                                                   \
 private:                                                                                          \
  static __AQLGRAPH_ANYWHERE Storage pack(double x, double y = 0, double z = 0, double w = 0) {    \
    const __aqlgraph::ByteFormat bytes(format);                                                    \
    const __hip_saturation_t how = __HIP_SATFINITE;                                                \
    return Storage(unsigned(bytes.nearest(w, how)) << 24 | unsigned(bytes.nearest(z, how)) << 16 | \
                   unsigned(bytes.nearest(y, how)) << 8 | bytes.nearest(x, how));                  \
  }                                                                                                \
  __AQLGRAPH_ANYWHERE float at(int nth) const {                                                    \
    return __aqlgraph::ByteFormat(format).widen(__hip_fp8_storage_t(__x >> 8 * nth));              \
  }                                                                                                \
 public:

#define __AQLGRAPH_BYTE_TYPES(T, T2, T4, format)                                                   \
  struct T {                                                                                       \
    __AQLGRAPH_BYTE_MEMBERS(T, __hip_fp8_storage_t, format)                                        \
    template <class From, __aqlgraph::ifNumber<From> = 0>                                          \
    __AQLGRAPH_ANYWHERE T(From x) : __x(pack(double(x))) {}                                        \
    __AQLGRAPH_ANYWHERE T(__half x) : __x(pack(x)) {}                                              \
    __AQLGRAPH_ANYWHERE T(__hip_bfloat16 x) : __x(pack(x)) {}                                      \
    __AQLGRAPH_ANYWHERE operator float() const { return at(0); }                                   \
    __AQLGRAPH_ANYWHERE operator double() const { return at(0); }                                  \
    __AQLGRAPH_ANYWHERE operator __half() const { return at(0); }                                  \
    __AQLGRAPH_ANYWHERE operator __hip_bfloat16() const { return at(0); }                          \
    __AQLGRAPH_ANYWHERE operator bool() const { return at(0) != 0; }                               \
    __AQLGRAPH_BYTE_TO_INTEGER(char)                                                               \
    __AQLGRAPH_BYTE_TO_INTEGER(signed char) __AQLGRAPH_BYTE_TO_INTEGER(unsigned char)              \
    __AQLGRAPH_BYTE_TO_INTEGER(short) __AQLGRAPH_BYTE_TO_INTEGER(unsigned short)                   \
    __AQLGRAPH_BYTE_TO_INTEGER(int) __AQLGRAPH_BYTE_TO_INTEGER(unsigned)                           \
    __AQLGRAPH_BYTE_TO_INTEGER(long) __AQLGRAPH_BYTE_TO_INTEGER(unsigned long)                     \
    __AQLGRAPH_BYTE_TO_INTEGER(long long) __AQLGRAPH_BYTE_TO_INTEGER(unsigned long long)           \
  };                                                                                               \
  struct T2 {                                                                                      \
    __AQLGRAPH_BYTE_MEMBERS(T2, __hip_fp8x2_storage_t, format)                                     \
    __AQLGRAPH_ANYWHERE T2(double2 a) : __x(pack(a.x, a.y)) {}                                     \
    __AQLGRAPH_ANYWHERE T2(float2 a) : __x(pack(a.x, a.y)) {}                                      \
    __AQLGRAPH_ANYWHERE T2(__half2 a) : __x(pack(a.x, a.y)) {}                                     \
    __AQLGRAPH_ANYWHERE T2(__hip_bfloat162 a) : __x(pack(a.x, a.y)) {}                             \
    __AQLGRAPH_ANYWHERE operator float2() const { return {at(0), at(1)}; }                         \
    __AQLGRAPH_ANYWHERE operator __half2() const { return {at(0), at(1)}; }                        \
  };                                                                                               \
  struct T4 {                                                                                      \
    __AQLGRAPH_BYTE_MEMBERS(T4, __hip_fp8x4_storage_t, format)                                     \
    __AQLGRAPH_ANYWHERE T4(double4 a) : __x(pack(a.x, a.y, a.z, a.w)) {}                           \
    __AQLGRAPH_ANYWHERE T4(float4 a) : __x(pack(a.x, a.y, a.z, a.w)) {}                            \
    __AQLGRAPH_ANYWHERE T4(__half2 a, __half2 b) : __x(pack(a.x, a.y, b.x, b.y)) {}                \
    __AQLGRAPH_ANYWHERE T4(__hip_bfloat162 a, __hip_bfloat162 b)                                   \
        : __x(pack(a.x, a.y, b.x, b.y)) {}                                                         \
    __AQLGRAPH_ANYWHERE operator float4() const { return {at(0), at(1), at(2), at(3)}; }           \
  };
__AQLGRAPH_BYTE_TYPES(__hip_fp8_e4m3, __hip_fp8x2_e4m3, __hip_fp8x4_e4m3, __HIP_E4M3)
__AQLGRAPH_BYTE_TYPES(__hip_fp8_e5m2, __hip_fp8x2_e5m2, __hip_fp8x4_e5m2, __HIP_E5M2)
__AQLGRAPH_BYTE_TYPES(__hip_fp8_e4m3_fnuz, __hip_fp8x2_e4m3_fnuz, __hip_fp8x4_e4m3_fnuz,
                      __HIP_E4M3_FNUZ)
__AQLGRAPH_BYTE_TYPES(__hip_fp8_e5m2_fnuz, __hip_fp8x2_e5m2_fnuz, __hip_fp8x4_e5m2_fnuz,
                      __HIP_E5M2_FNUZ)
// clang-format on

#undef __AQLGRAPH_BYTE_TYPES
#undef __AQLGRAPH_BYTE_MEMBERS
#undef __AQLGRAPH_BYTE_TO_INTEGER
#endif
