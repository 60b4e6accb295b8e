// The template behind the vector types. Its name appears in the mangled names of kernels.
#pragma once

#include <type_traits>

#include "../hip_common.h"

template <class T, unsigned size>
struct __AQLGRAPH_MAY_ALIAS HIP_vector_type;

namespace __aqlgraph {

template <class... From>
struct AllScalars : std::true_type {};
template <class First, class... Rest>
struct AllScalars<First, Rest...>
    : std::integral_constant<bool, std::is_convertible<First, double>::value &&
                                       AllScalars<Rest...>::value> {};

template <class... From>
using ifScalars = typename std::enable_if<AllScalars<From...>::value, int>::type;

}  // namespace __aqlgraph

// A single scalar fills every element. `zip` applies an operation to the elements of two vectors.

template <class T>
struct __AQLGRAPH_MAY_ALIAS HIP_vector_type<T, 1> {
  using value_type = T;
  T x;
  __AQLGRAPH_DATA(T __attribute__((ext_vector_type(1))))
  HIP_vector_type() = default;
  template <class ForX, __aqlgraph::ifScalars<ForX> = 0>
  __AQLGRAPH_ANYWHERE constexpr HIP_vector_type(ForX a) : x(T(a)) {}
  template <class Op>
  __AQLGRAPH_ANYWHERE constexpr HIP_vector_type zip(Op op, HIP_vector_type b) const {
    return {op(x, b.x)};
  }
  __AQLGRAPH_ANYWHERE constexpr bool equals(HIP_vector_type b) const { return x == b.x; }
};

template <class T>
struct __AQLGRAPH_MAY_ALIAS __align__(2 * sizeof(T)) HIP_vector_type<T, 2> {
  using value_type = T;
  T x, y;
  __AQLGRAPH_DATA(T __attribute__((ext_vector_type(2))))
  HIP_vector_type() = default;
  template <class ForX, __aqlgraph::ifScalars<ForX> = 0>
  __AQLGRAPH_ANYWHERE constexpr explicit HIP_vector_type(ForX a) : x(T(a)), y(T(a)) {}
  template <class ForX, class ForY, __aqlgraph::ifScalars<ForX, ForY> = 0>
  __AQLGRAPH_ANYWHERE constexpr HIP_vector_type(ForX a, ForY b) : x(T(a)), y(T(b)) {}
  template <class Op>
  __AQLGRAPH_ANYWHERE constexpr HIP_vector_type zip(Op op, HIP_vector_type b) const {
    return {op(x, b.x), op(y, b.y)};
  }
  __AQLGRAPH_ANYWHERE constexpr bool equals(HIP_vector_type b) const {
    return x == b.x && y == b.y;
  }
};

template <class T>
struct __AQLGRAPH_MAY_ALIAS HIP_vector_type<T, 3> {
  using value_type = T;
  T x, y, z;
  // A native vector of three has room for four.
  __AQLGRAPH_DATA(__typeof__(T[3]))
  HIP_vector_type() = default;
  template <class ForX, __aqlgraph::ifScalars<ForX> = 0>
  __AQLGRAPH_ANYWHERE constexpr explicit HIP_vector_type(ForX a) : x(T(a)), y(T(a)), z(T(a)) {}
  template <class ForX, class ForY, class ForZ, __aqlgraph::ifScalars<ForX, ForY, ForZ> = 0>
  __AQLGRAPH_ANYWHERE constexpr HIP_vector_type(ForX a, ForY b, ForZ c)
      : x(T(a)), y(T(b)), z(T(c)) {}
  template <class Op>
  __AQLGRAPH_ANYWHERE constexpr HIP_vector_type zip(Op op, HIP_vector_type b) const {
    return {op(x, b.x), op(y, b.y), op(z, b.z)};
  }
  __AQLGRAPH_ANYWHERE constexpr bool equals(HIP_vector_type b) const {
    return x == b.x && y == b.y && z == b.z;
  }
};

template <class T>
struct __AQLGRAPH_MAY_ALIAS __align__(4 * sizeof(T)) HIP_vector_type<T, 4> {
  using value_type = T;
  T x, y, z, w;
  __AQLGRAPH_DATA(T __attribute__((ext_vector_type(4))))
  HIP_vector_type() = default;
  template <class ForX, __aqlgraph::ifScalars<ForX> = 0>
  __AQLGRAPH_ANYWHERE constexpr explicit HIP_vector_type(ForX a)
      : x(T(a)), y(T(a)), z(T(a)), w(T(a)) {}
  template <class ForX, class ForY, class ForZ, class ForW,
            __aqlgraph::ifScalars<ForX, ForY, ForZ, ForW> = 0>
  __AQLGRAPH_ANYWHERE constexpr HIP_vector_type(ForX a, ForY b, ForZ c, ForW d)
      : x(T(a)), y(T(b)), z(T(c)), w(T(d)) {}
  template <class Op>
  __AQLGRAPH_ANYWHERE constexpr HIP_vector_type zip(Op op, const HIP_vector_type& b) const {
    return {op(x, b.x), op(y, b.y), op(z, b.z), op(w, b.w)};
  }
  __AQLGRAPH_ANYWHERE constexpr bool equals(const HIP_vector_type& b) const {
    return x == b.x && y == b.y && z == b.z && w == b.w;
  }
};

// Every operator is a free template, so a program's own operators for float3 and the like win.
#define __AQLGRAPH_V HIP_vector_type<T, n>
#define __AQLGRAPH_WITH_VECTOR   \
  template <class T, unsigned n> \
  __AQLGRAPH_ANYWHERE
#define __AQLGRAPH_WITH_SCALAR                                                    \
  template <class T, unsigned n, class Scalar, __aqlgraph::ifScalars<Scalar> = 0> \
  __AQLGRAPH_ANYWHERE

// clang-format off
#define __AQLGRAPH_ELEMENTWISE(op, Name)                                                           \
  namespace __aqlgraph {                                                                           \
  struct Name {                                                                                    \
    template <class T>                                                                             \
    __AQLGRAPH_ANYWHERE constexpr T operator()(T a, T b) const { return T(a op b); }               \
  };                                                                                               \
  }                                                                                                \
  __AQLGRAPH_WITH_VECTOR constexpr __AQLGRAPH_V operator op(const __AQLGRAPH_V& a,                 \
                                                            const __AQLGRAPH_V& b) {               \
    return a.zip(__aqlgraph::Name(), b);                                                           \
  }                                                                                                \
  __AQLGRAPH_WITH_SCALAR constexpr __AQLGRAPH_V operator op(const __AQLGRAPH_V& a, Scalar b) {     \
    return a.zip(__aqlgraph::Name(), __AQLGRAPH_V(b));                                             \
  }                                                                                                \
  __AQLGRAPH_WITH_SCALAR constexpr __AQLGRAPH_V operator op(Scalar a, const __AQLGRAPH_V& b) {     \
    return __AQLGRAPH_V(a).zip(__aqlgraph::Name(), b);                                             \
  }                                                                                                \
  __AQLGRAPH_WITH_VECTOR __AQLGRAPH_V& operator op##=(__AQLGRAPH_V& a, const __AQLGRAPH_V& b) {    \
    return a = a.zip(__aqlgraph::Name(), b);                                                       \
  }                                                                                                \
  __AQLGRAPH_WITH_SCALAR __AQLGRAPH_V& operator op##=(__AQLGRAPH_V& a, Scalar b) {                 \
    return a = a.zip(__aqlgraph::Name(), __AQLGRAPH_V(b));                                         \
  }
__AQLGRAPH_ELEMENTWISE(+, Add)
__AQLGRAPH_ELEMENTWISE(-, Subtract)
__AQLGRAPH_ELEMENTWISE(*, Multiply)
__AQLGRAPH_ELEMENTWISE(/, Divide)
__AQLGRAPH_ELEMENTWISE(%, Remainder)
__AQLGRAPH_ELEMENTWISE(&, And)
__AQLGRAPH_ELEMENTWISE(|, Or)
__AQLGRAPH_ELEMENTWISE(^, Xor)
__AQLGRAPH_ELEMENTWISE(<<, ShiftLeft)
__AQLGRAPH_ELEMENTWISE(>>, ShiftRight)
// clang-format on

namespace __aqlgraph {
struct Negate {
  template <class T>
  __AQLGRAPH_ANYWHERE constexpr T operator()(T a, T) const {
    return T(-a);
  }
};
}  // namespace __aqlgraph

__AQLGRAPH_WITH_VECTOR constexpr __AQLGRAPH_V operator+(const __AQLGRAPH_V& a) { return a; }
__AQLGRAPH_WITH_VECTOR constexpr __AQLGRAPH_V operator-(const __AQLGRAPH_V& a) {
  return a.zip(__aqlgraph::Negate(), a);
}
__AQLGRAPH_WITH_VECTOR constexpr __AQLGRAPH_V operator~(const __AQLGRAPH_V& a) { return a ^ T(-1); }
__AQLGRAPH_WITH_VECTOR __AQLGRAPH_V& operator++(__AQLGRAPH_V& a) { return a += T(1); }
__AQLGRAPH_WITH_VECTOR __AQLGRAPH_V& operator--(__AQLGRAPH_V& a) { return a -= T(1); }

__AQLGRAPH_WITH_VECTOR __AQLGRAPH_V operator++(__AQLGRAPH_V& a, int) {
  const __AQLGRAPH_V before = a;
  ++a;
  return before;
}

__AQLGRAPH_WITH_VECTOR __AQLGRAPH_V operator--(__AQLGRAPH_V& a, int) {
  const __AQLGRAPH_V before = a;
  --a;
  return before;
}

__AQLGRAPH_WITH_VECTOR constexpr bool operator==(const __AQLGRAPH_V& a, const __AQLGRAPH_V& b) {
  return a.equals(b);
}
__AQLGRAPH_WITH_VECTOR constexpr bool operator!=(const __AQLGRAPH_V& a, const __AQLGRAPH_V& b) {
  return !a.equals(b);
}
__AQLGRAPH_WITH_SCALAR constexpr bool operator==(const __AQLGRAPH_V& a, Scalar b) {
  return a.equals(__AQLGRAPH_V(b));
}
__AQLGRAPH_WITH_SCALAR constexpr bool operator!=(const __AQLGRAPH_V& a, Scalar b) {
  return !a.equals(__AQLGRAPH_V(b));
}
__AQLGRAPH_WITH_SCALAR constexpr bool operator==(Scalar a, const __AQLGRAPH_V& b) {
  return b.equals(__AQLGRAPH_V(a));
}
__AQLGRAPH_WITH_SCALAR constexpr bool operator!=(Scalar a, const __AQLGRAPH_V& b) {
  return !b.equals(__AQLGRAPH_V(a));
}

#undef __AQLGRAPH_ELEMENTWISE
#undef __AQLGRAPH_WITH_SCALAR
#undef __AQLGRAPH_WITH_VECTOR
#undef __AQLGRAPH_V
