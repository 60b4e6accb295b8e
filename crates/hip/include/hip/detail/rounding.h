// Conversions in each rounding direction, for the host and for kernels. They are exact on every
// device because they never rely on its rounding mode or on what it does out of range.
#pragma once

#include <limits>
#include <type_traits>

#include "../hip_common.h"

namespace __aqlgraph {

// HIP's suffixes: to nearest even, toward zero, down and up.
enum Rounding { rn, rz, rd, ru };

#define __AQLGRAPH_EACH_ROUNDING(define, ...) \
  define(rn, __VA_ARGS__) define(rz, __VA_ARGS__) define(rd, __VA_ARGS__) define(ru, __VA_ARGS__)

template <class To, class From>
__AQLGRAPH_ANYWHERE To bitCast(From from) {
  static_assert(sizeof(To) == sizeof(From), "a bit cast keeps the size");
  To to;
  __builtin_memcpy((void*)&to, &from, sizeof(To));
  return to;
}

__AQLGRAPH_ANYWHERE float whole(float x, Rounding mode) {
  return mode == rn   ? __builtin_rintf(x)
         : mode == rz ? __builtin_truncf(x)
         : mode == rd ? __builtin_floorf(x)
                      : __builtin_ceilf(x);
}

__AQLGRAPH_ANYWHERE double whole(double x, Rounding mode) {
  return mode == rn   ? __builtin_rint(x)
         : mode == rz ? __builtin_trunc(x)
         : mode == rd ? __builtin_floor(x)
                      : __builtin_ceil(x);
}

// The power of two just past Integer's range.
template <class Integer, class Float>
__AQLGRAPH_ANYWHERE constexpr Float pastRange() {
  return Float(std::numeric_limits<Integer>::max() / 2 + 1) * 2;
}

// Saturates, and turns NaN into 0, as the GPU's 32-bit instructions do.
template <class Integer, class Float>
__AQLGRAPH_ANYWHERE Integer toInteger(Float x, Rounding mode) {
  using Limits = std::numeric_limits<Integer>;
  x = whole(x, mode);
  if (x >= pastRange<Integer, Float>()) return Limits::max();
  if (x <= Float(Limits::min())) return Limits::min();
  return x == x ? Integer(x) : 0;
}

// The sign of nearest - exact, where `nearest` is `exact` converted.
template <class Float, class Integer>
__AQLGRAPH_ANYWHERE int excess(Float nearest, Integer exact) {
  if (nearest >= pastRange<Integer, Float>()) return 1;
  return (Integer(nearest) > exact) - (Integer(nearest) < exact);
}

__AQLGRAPH_ANYWHERE int excess(float nearest, double exact) {
  return (nearest > exact) - (nearest < exact);
}

// Corrects the bits of a result that was rounded to nearest. The magnitudes of floats are ordered
// as their bits are, so the neighbour is one away.
template <class Bits>
__AQLGRAPH_ANYWHERE Bits redirect(Bits nearest, int excess, Rounding mode) {
  const bool negative = nearest >> (8 * sizeof(Bits) - 1);
  const bool grew = negative ? excess < 0 : excess > 0;
  const bool shouldGrow = mode == (negative ? rd : ru);
  if (mode == rn || excess == 0 || grew == shouldGrow) return nearest;
  return Bits(shouldGrow ? nearest + 1 : nearest - 1);
}

template <class Float, class From>
__AQLGRAPH_ANYWHERE Float toFloat(From x, Rounding mode) {
  using Bits = typename std::conditional<sizeof(Float) == 4, unsigned, unsigned long long>::type;
  const Float nearest = Float(x);
  return bitCast<Float>(redirect(bitCast<Bits>(nearest), excess(nearest, x), mode));
}

// Rounds to the neighbour whose last bit is set, unless exact. Rounding that to a narrower format
// gives what one rounding of `x` would, in any direction.
template <class From>
__AQLGRAPH_ANYWHERE float toOddFloat(From x) {
  const float truncated = toFloat<float>(x, rz);
  return bitCast<float>(bitCast<unsigned>(truncated) | (excess(truncated, x) != 0));
}

}  // namespace __aqlgraph
