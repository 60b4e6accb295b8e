// What half and bfloat16 share. Each operation is done in float and then rounded, which gives the
// correctly rounded result because float has more than twice their precision.
#pragma once

#include "../hip_runtime.h"
#include "narrow_formats.h"

namespace __aqlgraph {

// Narrows any number with a single rounding. `Narrow::nearest` gives the bits nearest to a float.
template <class Narrow>
__AQLGRAPH_ANYWHERE unsigned short narrow(float x, Rounding mode) {
  const unsigned short nearest = Narrow::nearest(x);
  return redirect(nearest, excess(Narrow::widen(nearest), double(x)), mode);
}

template <class Narrow, class From>
__AQLGRAPH_ANYWHERE unsigned short narrow(From x, Rounding mode) {
  return narrow<Narrow>(toOddFloat(x), mode);
}

// a * b + c, close enough to round as the exact result does. The product is exact.
__AQLGRAPH_ANYWHERE double fused(double a, double b, double c) {
  const double product = a * b, sum = product + c, nudge = 1e-12;
  if (sum != product || c == 0) return sum;
  // The addend vanished, but it must still break a tie.
  return sum * ((c > 0) == (product > 0) ? 1 + nudge : 1 - nudge);
}

template <class T>
struct IsNumber : std::is_arithmetic<T> {};

#ifdef __HIP__
template <>
struct IsNumber<_Float16> : std::true_type {};

template <class Narrow>
__AQLGRAPH_ANYWHERE unsigned short narrow(_Float16 x, Rounding mode) {
  return narrow<Narrow>(HalfFormat::widen(bitCast<unsigned short>(x)), mode);
}
#endif

template <class T>
using ifNumber = typename std::enable_if<IsNumber<T>::value, int>::type;

template <class T, class Wanted>
using ifSame = typename std::enable_if<std::is_same<T, Wanted>::value, int>::type;

}  // namespace __aqlgraph

// clang-format off

// The members of a 16-bit type T. Those for volatile are templates, so that T stays trivial. The
// constructor from float is not, so that it takes the other 16-bit types.
#define __AQLGRAPH_NARROW_MEMBERS(T, Raw, Format)                                                  \
  T() = default;                                                                                   \
  __AQLGRAPH_ANYWHERE constexpr T(const Raw& raw) : __x(raw.x) {}                                  \
  template <class From, __aqlgraph::ifNumber<From> = 0>                                            \
  __AQLGRAPH_ANYWHERE T(From x) : __x(__aqlgraph::narrow<Format>(+x, __aqlgraph::rn)) {}           \
  __AQLGRAPH_ANYWHERE T(float x) : __x(Format::nearest(x)) {}                                      \
  __AQLGRAPH_ANYWHERE operator float() const { return Format::widen(__x); }                        \
  __AQLGRAPH_ANYWHERE constexpr operator Raw() const { return {__x}; }                             \
  template <int = 0> __AQLGRAPH_ANYWHERE T(const volatile T& other) : __x(other.__x) {}            \
  template <class From, __aqlgraph::ifSame<From&, volatile Raw&> = 0>                              \
  __AQLGRAPH_ANYWHERE T(From&& raw) : __x(raw.x) {}                                                \
  template <int = 0> __AQLGRAPH_ANYWHERE void operator=(T other) volatile { __x = other.__x; }     \
  __AQLGRAPH_ANYWHERE operator Raw() const volatile { return {__x}; }                              \
  unsigned short __x

// The members of T2, a pair of T.
#define __AQLGRAPH_PAIR_MEMBERS(T2, Raw2, T, Raw)                                                  \
  T2() = default;                                                                                  \
  __AQLGRAPH_ANYWHERE constexpr T2(T low, T high) : x(low), y(high) {}                             \
  __AQLGRAPH_ANYWHERE constexpr T2(Raw2 raw) : x(Raw{raw.x}), y(Raw{raw.y}) {}                     \
  __AQLGRAPH_ANYWHERE constexpr operator Raw2() const { return {x.__x, y.__x}; }                   \
  T x, y

#define __AQLGRAPH_BINARY(T, T2, name, name2, result)                                              \
  __AQLGRAPH_ANYWHERE T name(T left, T right) { const float a = left, b = right; return result; }  \
  __AQLGRAPH_SPARE __AQLGRAPH_ANYWHERE T2 name2(T2 a, T2 b) {                                      \
    return {name(a.x, b.x), name(a.y, b.y)};                                                       \
  }

// The `_sat` forms clamp to [0, 1], and turn NaN into 0.
#define __AQLGRAPH_SATURATED(x) ((x) > 0 ? (x) < 1 ? (x) : 1.0f : 0.0f)
#define __AQLGRAPH_ARITHMETIC(T, T2, name, op)                                                     \
  __AQLGRAPH_BINARY(T, T2, __h##name, __h##name##2, a op b)                                        \
  __AQLGRAPH_BINARY(T, T2, __h##name##_sat, __h##name##2_sat, __AQLGRAPH_SATURATED(a op b))

// A comparison of pairs gives 1 or 0 in each half, and its `b` form says whether both hold.
#define __AQLGRAPH_COMPARISON(T, T2, name, holds)                                                  \
  __AQLGRAPH_ANYWHERE bool __h##name(T left, T right) {                                            \
    const float a = left, b = right;                                                               \
    return holds;                                                                                  \
  }                                                                                                \
  __AQLGRAPH_ANYWHERE T2 __h##name##2(T2 a, T2 b) {                                                \
    return {float(__h##name(a.x, b.x)), float(__h##name(a.y, b.y))};                               \
  }                                                                                                \
  __AQLGRAPH_ANYWHERE bool __hb##name##2(T2 a, T2 b) {                                             \
    return __h##name(a.x, b.x) && __h##name(a.y, b.y);                                             \
  }

// The `u` forms also hold when either side is NaN.
#define __AQLGRAPH_COMPARISONS(T, T2, name, op)                                                    \
  __AQLGRAPH_COMPARISON(T, T2, name, a op b)                                                       \
  __AQLGRAPH_COMPARISON(T, T2, name##u, a op b || a != a || b != b)

#define __AQLGRAPH_NARROW_FUNCTIONS(T, T2, Raw)                                                    \
  __AQLGRAPH_ARITHMETIC(T, T2, add, +)                                                             \
  __AQLGRAPH_ARITHMETIC(T, T2, sub, -)                                                             \
  __AQLGRAPH_ARITHMETIC(T, T2, mul, *)                                                             \
  __AQLGRAPH_BINARY(T, T2, __hdiv, __h2div, a / b)                                                 \
  __AQLGRAPH_BINARY(T, T2, __hmax, __hmax2, __builtin_fmaxf(a, b))                                 \
  __AQLGRAPH_BINARY(T, T2, __hmin, __hmin2, __builtin_fminf(a, b))                                 \
  __AQLGRAPH_BINARY(T, T2, __hmax_nan, __hmax2_nan, a > b || a != a ? a : b)                       \
  __AQLGRAPH_BINARY(T, T2, __hmin_nan, __hmin2_nan, a < b || a != a ? a : b)                       \
  __AQLGRAPH_COMPARISONS(T, T2, eq, ==)                                                            \
  __AQLGRAPH_COMPARISONS(T, T2, ne, !=)                                                            \
  __AQLGRAPH_COMPARISONS(T, T2, lt, <)                                                             \
  __AQLGRAPH_COMPARISONS(T, T2, le, <=)                                                            \
  __AQLGRAPH_COMPARISONS(T, T2, gt, >)                                                             \
  __AQLGRAPH_COMPARISONS(T, T2, ge, >=)                                                            \
  __AQLGRAPH_ANYWHERE T __hfma(T a, T b, T c) { return __aqlgraph::fused(a, b, c); }               \
  __AQLGRAPH_ANYWHERE T __hfma_sat(T a, T b, T c) {                                                \
    const float sum = __hfma(a, b, c);                                                             \
    return __AQLGRAPH_SATURATED(sum);                                                              \
  }                                                                                                \
  __AQLGRAPH_ANYWHERE T2 __hfma2(T2 a, T2 b, T2 c) {                                               \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};                                         \
  }                                                                                                \
  __AQLGRAPH_ANYWHERE T2 __hfma2_sat(T2 a, T2 b, T2 c) {                                           \
    return {__hfma_sat(a.x, b.x, c.x), __hfma_sat(a.y, b.y, c.y)};                                 \
  }                                                                                                \
  __AQLGRAPH_ANYWHERE T __hneg(T a) { return Raw{(unsigned short)(a.__x ^ 0x8000)}; }              \
  __AQLGRAPH_ANYWHERE T __habs(T a) { return Raw{(unsigned short)(a.__x & 0x7fff)}; }              \
  __AQLGRAPH_ANYWHERE T2 __hneg2(T2 a) { return {__hneg(a.x), __hneg(a.y)}; }                      \
  __AQLGRAPH_ANYWHERE T2 __habs2(T2 a) { return {__habs(a.x), __habs(a.y)}; }                      \
  __AQLGRAPH_ANYWHERE bool __hisnan(T a) { return __builtin_isnan(float(a)); }                     \
  __AQLGRAPH_ANYWHERE bool __hisinf(T a) { return __builtin_isinf(float(a)); }                     \
  __AQLGRAPH_ANYWHERE T2 __hisnan2(T2 a) { return {float(__hisnan(a.x)), float(__hisnan(a.y))}; }  \
  __AQLGRAPH_ANYWHERE T2 __hisinf2(T2 a) { return {float(__hisinf(a.x)), float(__hisinf(a.y))}; }  \
  __AQLGRAPH_ANYWHERE float __low2float(T2 a) { return a.x; }                                      \
  __AQLGRAPH_ANYWHERE float __high2float(T2 a) { return a.y; }                                     \
  __AQLGRAPH_ANYWHERE T2 __lowhigh2highlow(T2 a) { return {a.y, a.x}; }                            \
  __AQLGRAPH_NARROW_DEVICE_FUNCTIONS(T, T2)

// Functions that have the type's name, `half` or `bfloat16`, in theirs. `Head` starts those that
// HIP 6 has only for half.
#define __AQLGRAPH_NARROW_CONVERSIONS(T, T2, Raw, Format, name, Head)                              \
  __AQLGRAPH_ANYWHERE T __float2##name(float x) { return x; }                                      \
  __AQLGRAPH_SPARE __AQLGRAPH_ANYWHERE T __double2##name(double x) { return x; }                   \
  __AQLGRAPH_ANYWHERE float __##name##2float(T x) { return x; }                                    \
  __AQLGRAPH_EACH_ROUNDING(__AQLGRAPH_ROUNDED_CONVERSIONS, Head, T, Raw, Format, name)             \
  __AQLGRAPH_ANYWHERE short __##name##_as_short(T x) { return short(x.__x); }                      \
  __AQLGRAPH_ANYWHERE unsigned short __##name##_as_ushort(T x) { return x.__x; }                   \
  __AQLGRAPH_ANYWHERE T __short_as_##name(short x) { return Raw{(unsigned short)x}; }              \
  __AQLGRAPH_ANYWHERE T __ushort_as_##name(unsigned short x) { return Raw{x}; }                    \
  Head __AQLGRAPH_ANYWHERE T2 make_##name##2(T low, T high) { return {low, high}; }                \
  __AQLGRAPH_ANYWHERE T2 __halves2##name##2(T low, T high) { return {low, high}; }                 \
  __AQLGRAPH_ANYWHERE T2 __##name##2##name##2(T both) { return {both, both}; }                     \
  Head __AQLGRAPH_ANYWHERE T2 __float2##name##2_rn(float both) { return {both, both}; }            \
  Head __AQLGRAPH_ANYWHERE T2 __floats2##name##2_rn(float low, float high) { return {low, high}; } \
  __AQLGRAPH_ANYWHERE T2 __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                    \
  __AQLGRAPH_ANYWHERE float2 __##name##22float2(T2 a) { return make_float2(a.x, a.y); }            \
  __AQLGRAPH_ANYWHERE T __low2##name(T2 a) { return a.x; }                                         \
  __AQLGRAPH_ANYWHERE T __high2##name(T2 a) { return a.y; }                                        \
  __AQLGRAPH_ANYWHERE T2 __low2##name##2(T2 a) { return {a.x, a.x}; }                              \
  __AQLGRAPH_ANYWHERE T2 __high2##name##2(T2 a) { return {a.y, a.y}; }                             \
  __AQLGRAPH_ANYWHERE T2 __lows2##name##2(T2 a, T2 b) { return {a.x, b.x}; }                       \
  __AQLGRAPH_ANYWHERE T2 __highs2##name##2(T2 a, T2 b) { return {a.y, b.y}; }

#define __AQLGRAPH_INTEGER_CONVERSIONS(mode, Head, T, Raw, Format, name, Integer, integer)         \
  Head __AQLGRAPH_ANYWHERE T __##integer##2##name##_##mode(Integer x) {                            \
    return Raw{__aqlgraph::narrow<Format>(x, __aqlgraph::mode)};                                   \
  }                                                                                                \
  Head __AQLGRAPH_ANYWHERE Integer __##name##2##integer##_##mode(T x) {                            \
    return __aqlgraph::toInteger<Integer>(float(x), __aqlgraph::mode);                             \
  }

#define __AQLGRAPH_ROUNDED_CONVERSIONS(mode, Head, T, Raw, Format, name)                           \
  Head __AQLGRAPH_ANYWHERE T __float2##name##_##mode(float x) {                                    \
    return Raw{__aqlgraph::narrow<Format>(x, __aqlgraph::mode)};                                   \
  }                                                                                                \
  __AQLGRAPH_INTEGER_CONVERSIONS(mode, Head, T, Raw, Format, name, short, short)                   \
  __AQLGRAPH_INTEGER_CONVERSIONS(mode, Head, T, Raw, Format, name, unsigned short, ushort)         \
  __AQLGRAPH_INTEGER_CONVERSIONS(mode, Head, T, Raw, Format, name, int, int)                       \
  __AQLGRAPH_INTEGER_CONVERSIONS(mode, Head, T, Raw, Format, name, unsigned, uint)                 \
  __AQLGRAPH_INTEGER_CONVERSIONS(mode, Head, T, Raw, Format, name, long long, ll)                  \
  __AQLGRAPH_INTEGER_CONVERSIONS(mode, Head, T, Raw, Format, name, unsigned long long, ull)

// Operators go in the class, as friends, so that they are no candidates for other types. HIP 6 has
// them only in kernels, so programs bring their own for the host.
#define __AQLGRAPH_FRIEND __AQLGRAPH_SPARE friend __AQLGRAPH_ANYWHERE

#define __AQLGRAPH_OPERATOR(T, op, result)                                                         \
  __AQLGRAPH_FRIEND T operator op(T a, T b) { return T(result); }                                  \
  __AQLGRAPH_FRIEND T& operator op##=(T& a, T b) { return a = a op b; }

#define __AQLGRAPH_STEP(T, op, by)                                                                 \
  __AQLGRAPH_FRIEND T& operator op(T& a) { return a += by; }                                       \
  __AQLGRAPH_FRIEND T operator op(T& a, int) { const T before = a; op a; return before; }

// Only for two of a kind: a scalar compares with other numbers through its conversion to float.
#define __AQLGRAPH_ORDER(T, op)                                                                    \
  template <class Same, __aqlgraph::ifSame<Same, T> = 0>                                           \
  friend __AQLGRAPH_ANYWHERE bool operator op(Same a, Same b) { return float(a) op float(b); }

#define __AQLGRAPH_NARROW_OPERATORS(T)                                                             \
  __AQLGRAPH_OPERATOR(T, +, float(a) + float(b))                                                   \
  __AQLGRAPH_OPERATOR(T, -, float(a) - float(b))                                                   \
  __AQLGRAPH_OPERATOR(T, *, float(a) * float(b))                                                   \
  __AQLGRAPH_OPERATOR(T, /, float(a) / float(b))                                                   \
  __AQLGRAPH_ORDER(T, ==)                                                                          \
  __AQLGRAPH_ORDER(T, !=)                                                                          \
  __AQLGRAPH_ORDER(T, <)                                                                           \
  __AQLGRAPH_ORDER(T, <=)                                                                          \
  __AQLGRAPH_ORDER(T, >)                                                                           \
  __AQLGRAPH_ORDER(T, >=)                                                                          \
  __AQLGRAPH_STEP(T, ++, T(1.0f))                                                                  \
  __AQLGRAPH_STEP(T, --, T(-1.0f))                                                                 \
  __AQLGRAPH_FRIEND T operator+(T a) { return a; }                                                 \
  __AQLGRAPH_FRIEND T operator-(T a) { return T(-float(a)); }

// A pair is less than another, and so on, when both of its halves are.
#define __AQLGRAPH_PAIR_ORDER(T2, op)                                                              \
  __AQLGRAPH_FRIEND bool operator op(T2 a, T2 b) { return a.x op b.x && a.y op b.y; }

#define __AQLGRAPH_PAIR_OPERATORS(T2)                                                              \
  __AQLGRAPH_OPERATOR(T2, +, T2(float(a.x) + float(b.x), float(a.y) + float(b.y)))                 \
  __AQLGRAPH_OPERATOR(T2, -, T2(float(a.x) - float(b.x), float(a.y) - float(b.y)))                 \
  __AQLGRAPH_OPERATOR(T2, *, T2(float(a.x) * float(b.x), float(a.y) * float(b.y)))                 \
  __AQLGRAPH_OPERATOR(T2, /, T2(float(a.x) / float(b.x), float(a.y) / float(b.y)))                 \
  __AQLGRAPH_STEP(T2, ++, T2(1.0f, 1.0f))                                                          \
  __AQLGRAPH_STEP(T2, --, T2(-1.0f, -1.0f))                                                        \
  __AQLGRAPH_PAIR_ORDER(T2, ==)                                                                    \
  __AQLGRAPH_PAIR_ORDER(T2, <)                                                                     \
  __AQLGRAPH_PAIR_ORDER(T2, >)                                                                     \
  __AQLGRAPH_FRIEND bool operator!=(T2 a, T2 b) { return !(a == b); }                              \
  __AQLGRAPH_FRIEND T2 operator+(T2 a) { return a; }                                               \
  __AQLGRAPH_FRIEND T2 operator-(T2 a) { return T2(-float(a.x), -float(a.y)); }

#ifdef __HIP__
#define __AQLGRAPH_NARROW_MATH(T, T2, name, result)                                                \
  __AQLGRAPH_DEVICE T h##name(T value) { const float a = value; return result; }                   \
  __AQLGRAPH_DEVICE T2 h2##name(T2 a) { return {h##name(a.x), h##name(a.y)}; }

#define __AQLGRAPH_NARROW_ATOMIC(T, Bits, add)                                                     \
  __AQLGRAPH_SPARE __AQLGRAPH_DEVICE T atomicAdd(T* address, T value) {                            \
    using namespace __aqlgraph;                                                                    \
    const auto next = [=](Bits old) { return bitCast<Bits>(add(bitCast<T>(old), value)); };        \
    return bitCast<T>(update<__HIP_MEMORY_SCOPE_AGENT>((Bits*)address, next));                     \
  }                                                                                                \
  __AQLGRAPH_SPARE __AQLGRAPH_DEVICE T unsafeAtomicAdd(T* address, T value) {                      \
    return atomicAdd<>(address, value);                                                            \
  }

#define __AQLGRAPH_NARROW_DEVICE_FUNCTIONS(T, T2)                                                  \
  __AQLGRAPH_NARROW_MATH(T, T2, ceil, ceilf(a))                                                    \
  __AQLGRAPH_NARROW_MATH(T, T2, floor, floorf(a))                                                  \
  __AQLGRAPH_NARROW_MATH(T, T2, rint, rintf(a))                                                    \
  __AQLGRAPH_NARROW_MATH(T, T2, trunc, truncf(a))                                                  \
  __AQLGRAPH_NARROW_MATH(T, T2, sin, sinf(a))                                                      \
  __AQLGRAPH_NARROW_MATH(T, T2, cos, cosf(a))                                                      \
  __AQLGRAPH_NARROW_MATH(T, T2, exp, expf(a))                                                      \
  __AQLGRAPH_NARROW_MATH(T, T2, exp2, exp2f(a))                                                    \
  __AQLGRAPH_NARROW_MATH(T, T2, exp10, exp10f(a))                                                  \
  __AQLGRAPH_NARROW_MATH(T, T2, log, logf(a))                                                      \
  __AQLGRAPH_NARROW_MATH(T, T2, log2, log2f(a))                                                    \
  __AQLGRAPH_NARROW_MATH(T, T2, log10, log10f(a))                                                  \
  __AQLGRAPH_NARROW_MATH(T, T2, sqrt, sqrtf(a))                                                    \
  __AQLGRAPH_NARROW_MATH(T, T2, rsqrt, rsqrtf(a))                                                  \
  __AQLGRAPH_NARROW_MATH(T, T2, rcp, 1 / a)                                                        \
  __AQLGRAPH_NARROW_ATOMIC(T, unsigned short, __hadd)                                              \
  __AQLGRAPH_NARROW_ATOMIC(T2, unsigned, __hadd2)
#else
#define __AQLGRAPH_NARROW_DEVICE_FUNCTIONS(T, T2)
#endif
// clang-format on
