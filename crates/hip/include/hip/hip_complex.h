/* Complex numbers as two-element vectors: x is the real part, and y the imaginary one.
 * C++'s operators on them are the vectors', so `*` and `/` are elementwise: use hipCmul and
 * hipCdiv. */
#pragma once

#include <math.h>

#include "hip_vector_types.h"

typedef float2 hipFloatComplex;
typedef double2 hipDoubleComplex;
typedef hipFloatComplex hipComplex;

#define __AQLGRAPH_FUNCTION static __AQLGRAPH_ANYWHERE

/* `f` is the suffix that the C library gives to functions of Real. */
/* clang-format off */
#define __AQLGRAPH_COMPLEX(C, Real, f)                                                         \
  __AQLGRAPH_FUNCTION C make_##C(Real real, Real imaginary) {                                  \
    return make_##Real##2(real, imaginary);                                                    \
  }                                                                                            \
  __AQLGRAPH_FUNCTION Real hipCreal##f(C a) { return a.x; }                                    \
  __AQLGRAPH_FUNCTION Real hipCimag##f(C a) { return a.y; }                                    \
  __AQLGRAPH_FUNCTION Real hipCsqabs##f(C a) { return a.x * a.x + a.y * a.y; }                 \
  __AQLGRAPH_FUNCTION Real hipCabs##f(C a) { return hypot##f(a.x, a.y); }                      \
  __AQLGRAPH_FUNCTION C hipConj##f(C a) { return make_##C(a.x, -a.y); }                        \
  __AQLGRAPH_FUNCTION C hipCadd##f(C a, C b) { return make_##C(a.x + b.x, a.y + b.y); }        \
  __AQLGRAPH_FUNCTION C hipCsub##f(C a, C b) { return make_##C(a.x - b.x, a.y - b.y); }        \
  __AQLGRAPH_FUNCTION C hipCmul##f(C a, C b) {                                                 \
    return make_##C(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);                             \
  }                                                                                            \
  __AQLGRAPH_FUNCTION C hipCfma##f(C a, C b, C c) { return hipCadd##f(hipCmul##f(a, b), c); }  \
  __AQLGRAPH_FUNCTION C hipCdiv##f(C a, C b) {                                                 \
    /* Scaled, exactly, so that the divisor's square neither overflows nor vanishes. */        \
    const Real scale = ldexp##f((Real)1, ilogb##f(fmax##f(fabs##f(b.x), fabs##f(b.y))));       \
    const C unit = make_##C(b.x / scale, b.y / scale);                                         \
    const C top = hipCmul##f(make_##C(a.x / scale, a.y / scale), hipConj##f(unit));            \
    return make_##C(top.x / hipCsqabs##f(unit), top.y / hipCsqabs##f(unit));                   \
  }
__AQLGRAPH_COMPLEX(hipFloatComplex, float, f)
__AQLGRAPH_COMPLEX(hipDoubleComplex, double, )
/* clang-format on */

__AQLGRAPH_FUNCTION hipComplex make_hipComplex(float real, float imaginary) {
  return make_hipFloatComplex(real, imaginary);
}

__AQLGRAPH_FUNCTION hipFloatComplex hipComplexDoubleToFloat(hipDoubleComplex a) {
  return make_hipFloatComplex((float)a.x, (float)a.y);
}

__AQLGRAPH_FUNCTION hipDoubleComplex hipComplexFloatToDouble(hipFloatComplex a) {
  return make_hipDoubleComplex(a.x, a.y);
}

#undef __AQLGRAPH_COMPLEX
#undef __AQLGRAPH_FUNCTION
