// The GPU's math library and arithmetic intrinsics, over libm.
#include "runtime.h"

#include <fenv.h>
#include <math.h>

// What libm has

#define UNARY_AS(name, libm)                                                                       \
    float __ocml_##name##_f32(float x) { return libm##f(x); }                                      \
    double __ocml_##name##_f64(double x) { return libm(x); }
#define BINARY_AS(name, libm, second32, second64)                                                  \
    float __ocml_##name##_f32(float x, second32 y) { return libm##f(x, y); }                       \
    double __ocml_##name##_f64(double x, second64 y) { return libm(x, y); }
#define UNARY(name) UNARY_AS(name, name)
#define BINARY(name) BINARY_AS(name, name, float, double)
// Single precision is in elementary.c.
#define ELEMENTARY(name, libm)                                                                     \
    float __ocml_##name##_f32(float x) { return inline_##libm(x); }                                \
    double __ocml_##name##_f64(double x) { return libm(x); }

// lgamma writes a global, which threads would race on.
static double gamma_log(double x) { return lgamma_r(x, &(int){0}); }
static float gamma_logf(float x) { return lgammaf_r(x, &(int){0}); }

// clang-format off
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(ceil)
UNARY(cos) UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp10) UNARY(expm1)
UNARY(fabs) UNARY(floor) UNARY(j0) UNARY(j1) UNARY(log10) UNARY(log1p) UNARY(log2)
UNARY(logb) UNARY(nearbyint) UNARY(rint) UNARY(round) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan)
UNARY(tgamma) UNARY(trunc) UNARY(y0) UNARY(y1) UNARY_AS(lgamma, gamma_log)
UNARY_AS(native_cos, cos) UNARY_AS(native_sin, sin) UNARY_AS(native_sqrt, sqrt)
UNARY_AS(native_exp10, exp10)
UNARY_AS(native_log2, log2) UNARY_AS(native_log10, log10)
ELEMENTARY(exp, exp) ELEMENTARY(exp2, exp2) ELEMENTARY(log, log) ELEMENTARY(tanh, tanh)
ELEMENTARY(native_exp, exp) ELEMENTARY(native_exp2, exp2) ELEMENTARY(native_log, log)
BINARY(atan2) BINARY(copysign) BINARY(fdim) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot)
BINARY(nextafter) BINARY(pow) BINARY(remainder) BINARY(scalb)
BINARY_AS(ldexp, ldexp, int, int) BINARY_AS(scalbn, scalbn, int, int)
BINARY_AS(frexp, frexp, int *, int *) BINARY_AS(modf, modf, float *, double *)
    // clang-format on

    // What it lacks

    static const long double PI = 3.141592653589793238462643383279502884L;

// sin(pi * (x + quarter_turns / 2)). The argument is reduced exactly.
static OUTLINE double sin_of_turns(double x, int quarter_turns) {
    if (!isfinite(x)) return x - x;
    double within = fmod(x, 2), nearest = rint(2 * within);
    long double angle = PI * (within - nearest / 2);
    int quadrant = ((int)nearest + quarter_turns) & 3;
    double value = quadrant & 1 ? cosl(angle) : sinl(angle);
    if (value == 0) return quarter_turns ? 0 : copysign(0, x);
    return quadrant & 2 ? -value : value;
}

// For 0 < y <= 1/2, by Newton's method on the logarithm, which is nearly a parabola.
static long double small_erfc_inverse(long double y) {
    long double x = sqrtl(-logl(y));
    for (int step = 0; step < 7; step++)
        x += logl(erfcl(x) / y) * erfcl(x) * expl(x * x) * sqrtl(PI) / 2;
    return x;
}

// For |y| <= 1/2.
static long double small_erf_inverse(long double y) {
    long double x = y * sqrtl(PI) / 2;
    for (int step = 0; step < 5 && y != 0; step++) x -= (erfl(x) - y) * expl(x * x) * sqrtl(PI) / 2;
    return x;
}

static OUTLINE long double erfc_inverse(long double y) {
    if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
    if (y > 1.5) return -small_erfc_inverse(2 - y);
    return y < 0.5 ? small_erfc_inverse(y) : small_erf_inverse(1 - y);
}

static OUTLINE double erf_inverse(double y) {
    return fabs(y) <= 0.5 ? small_erf_inverse(y) : copysignl(erfc_inverse(1 - fabs(y)), y);
}

static OUTLINE double scaled_erfc(long double x) {
    if (x < 25) return expl(x * x) * erfcl(x);
    long double sum = 1, term = 1;
    for (int k = 1; k < 10; k++) sum += term *= -(2 * k - 1) / (2 * x * x);
    return sum / (x * sqrtl(PI));
}

// The modified Bessel function of order 0 or 1. All terms of its series have one sign.
static OUTLINE double bessel_i(long double x, int order) {
    if (!(fabsl(x) < 720)) return (order ? x : fabsl(x)) * INFINITY;
    long double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; fabsl(term) > fabsl(sum) * 1e-20L; k++)
        sum += term *= x * x / (4.0L * k * (k + order));
    return sum;
}

// An infinite side wins over a NaN, as in hypot.
static OUTLINE long double length(long double a, long double b, long double c, long double d) {
    bool is_infinite = isinf(a) || isinf(b) || isinf(c) || isinf(d);
    return is_infinite ? INFINITY : sqrtl(a * a + b * b + c * c + d * d);
}

#define DERIVED(T, S, f)                                                                           \
    T __ocml_fma_##S(T x, T y, T z) { return fma##f(x, y, z); }                                    \
    T __ocml_pown_##S(T x, int n) { return pow(x, n); }                                            \
    T __ocml_remquo_##S(T x, T y, int* quotient) { return remquo##f(x, y, quotient); }             \
    T __ocml_sincos_##S(T x, T* cosine) { return *cosine = cos##f(x), sin##f(x); }                 \
    T __ocml_sinpi_##S(T x) { return sin_of_turns(x, 0); }                                         \
    T __ocml_cospi_##S(T x) { return sin_of_turns(x, 1); }                                         \
    T __ocml_sincospi_##S(T x, T* cosine) {                                                        \
        return *cosine = sin_of_turns(x, 1), sin_of_turns(x, 0);                                   \
    }                                                                                              \
    T __ocml_rsqrt_##S(T x) { return 1 / sqrt##f(x); }                                             \
    T __ocml_rcbrt_##S(T x) { return 1 / cbrtl(x); }                                               \
    T __ocml_rhypot_##S(T x, T y) { return 1 / length(x, y, 0, 0); }                               \
    T __ocml_len3_##S(T x, T y, T z) { return length(x, y, z, 0); }                                \
    T __ocml_len4_##S(T x, T y, T z, T w) { return length(x, y, z, w); }                           \
    T __ocml_rlen3_##S(T x, T y, T z) { return 1 / length(x, y, z, 0); }                           \
    T __ocml_rlen4_##S(T x, T y, T z, T w) { return 1 / length(x, y, z, w); }                      \
    T __ocml_erfinv_##S(T y) { return erf_inverse(y); }                                            \
    T __ocml_erfcinv_##S(T y) { return erfc_inverse(y); }                                          \
    T __ocml_erfcx_##S(T x) { return scaled_erfc(x); }                                             \
    T __ocml_ncdfinv_##S(T p) { return 0 - sqrtl(2) * erfc_inverse(2.0L * p); }                    \
    T __ocml_i0_##S(T x) { return bessel_i(x, 0); }                                                \
    T __ocml_i1_##S(T x) { return bessel_i(x, 1); }                                                \
    int __ocml_ilogb_##S(T x) { return isnan(x) ? INT32_MAX : ilogb##f(x); }                       \
    int __ocml_isfinite_##S(T x) { return isfinite(x); }                                           \
    int __ocml_isinf_##S(T x) { return isinf(x) != 0; }                                            \
    int __ocml_isnan_##S(T x) { return isnan(x); }                                                 \
    int __ocml_signbit_##S(T x) { return signbit(x) != 0; }                                        \
    T llvm_amdgcn_rcp_##S(T x) { return 1 / x; }                                                   \
    T llvm_amdgcn_rsq_##S(T x) { return 1 / sqrt##f(x); }                                          \
    T llvm_amdgcn_sqrt_##S(T x) { return sqrt##f(x); }                                             \
    T llvm_amdgcn_ldexp_##S(T x, int n) { return ldexp##f(x, n); }                                 \
    T llvm_amdgcn_frexp_mant_##S(T x) { return frexp##f(x, &(int){0}); }                           \
    int llvm_amdgcn_frexp_exp_i32_##S(T x) {                                                       \
        int exponent;                                                                              \
        return frexp##f(x, &exponent), exponent;                                                   \
    }
DERIVED(float, f32, f)
DERIVED(double, f64, )

float __ocml_ncdf_f32(float x) { return erfc(-x * M_SQRT1_2) / 2; }
double __ocml_ncdf_f64(double x) { return erfcl(-x / sqrtl(2)) / 2; }
float llvm_amdgcn_log(float x) { return log2f(x); }
// These take whole turns.
float llvm_amdgcn_sin(float x) { return sin_of_turns(2.0 * x, 0); }
float llvm_amdgcn_cos(float x) { return sin_of_turns(2.0 * x, 1); }
float llvm_amdgcn_fmed3(float a, float b, float c) {
    bool has_nan = isnan(a) || isnan(b) || isnan(c);
    return has_nan ? fminf(fminf(a, b), c) : fmaxf(fminf(a, b), fminf(fmaxf(a, b), c));
}

// Directed rounding. Volatile accesses keep the operation between the changes of mode.

#define ROUNDED(T, name, mode, params, operation)                                                  \
    static OUTLINE T aql_##name params {                                                           \
        int before = fegetround();                                                                 \
        fesetround(mode);                                                                          \
        volatile T result = operation;                                                             \
        fesetround(before);                                                                        \
        return result;                                                                             \
    }
#define ROUNDED_BINARY(T, name, mode, operator)                                                    \
    ROUNDED(T, name, mode, (volatile T x, volatile T y), x operator y)                             \
    T __ocml_##name(T x, T y) { return aql_##name(x, y); }
#define ROUNDED_UNARY(T, From, name, mode, operation)                                              \
    ROUNDED(T, name, mode, (volatile From x), operation)                                           \
    T __ocml_##name(From x) { return aql_##name(x); }
#define ROUNDED_ARITHMETIC(T, S, f, R, mode)                                                       \
    ROUNDED_BINARY(T, add_##R##_##S, mode, +)                                                      \
    ROUNDED_BINARY(T, sub_##R##_##S, mode, -)                                                      \
    ROUNDED_BINARY(T, mul_##R##_##S, mode, *)                                                      \
    ROUNDED_BINARY(T, div_##R##_##S, mode, /)                                                      \
    ROUNDED_UNARY(T, T, sqrt_##R##_##S, mode, sqrt##f(x))                                          \
    ROUNDED(T, fma_##R##_##S, mode, (volatile T x, volatile T y, volatile T z), fma##f(x, y, z))   \
    T __ocml_fma_##R##_##S(T x, T y, T z) { return aql_fma_##R##_##S(x, y, z); }
// Every source is exact as a long double, so it is rounded once.
#define ROUNDED_CONVERSION(T, S, From, F, R, mode)                                                 \
    ROUNDED(T, cvt##R##_##S##_##F, mode, (volatile long double x), x)                              \
    T __ocml_cvt##R##_##S##_##F(From x) { return aql_cvt##R##_##S##_##F(x); }
#define ROUNDING(R, mode)                                                                          \
    ROUNDED_ARITHMETIC(float, f32, f, R, mode)                                                     \
    ROUNDED_ARITHMETIC(double, f64, , R, mode)                                                     \
    ROUNDED_CONVERSION(float, f32, double, f64, R, mode)                                           \
    ROUNDED_CONVERSION(float, f32, int32_t, s32, R, mode)                                          \
    ROUNDED_CONVERSION(float, f32, uint32_t, u32, R, mode)                                         \
    ROUNDED_CONVERSION(float, f32, int64_t, s64, R, mode)                                          \
    ROUNDED_CONVERSION(float, f32, uint64_t, u64, R, mode)                                         \
    ROUNDED_CONVERSION(double, f64, int64_t, s64, R, mode)                                         \
    ROUNDED_CONVERSION(double, f64, uint64_t, u64, R, mode)
ROUNDING(rte, FE_TONEAREST)
ROUNDING(rtn, FE_DOWNWARD)
ROUNDING(rtp, FE_UPWARD)
ROUNDING(rtz, FE_TOWARDZERO)

// Half precision

typedef _Float16 half;
typedef half half2 __attribute__((vector_size(4)));
typedef int16_t short2 __attribute__((vector_size(4)));

#define HALF_UNARY(name)                                                                           \
    half __ocml_##name##_f16(half x) { return __ocml_##name##_f32(x); }                            \
    half2 __ocml_##name##_2f16(half2 x) {                                                          \
        return (half2){__ocml_##name##_f16(x[0]), __ocml_##name##_f16(x[1])};                      \
    }
#define HALF_TEST(name)                                                                            \
    int __ocml_##name##_f16(half x) { return __ocml_##name##_f32(x); }                             \
    short2 __ocml_##name##_2f16(half2 x) {                                                         \
        return (short2){-__ocml_##name##_f16(x[0]), -__ocml_##name##_f16(x[1])};                   \
    }
// clang-format off
HALF_UNARY(ceil) HALF_UNARY(cos) HALF_UNARY(exp) HALF_UNARY(exp10) HALF_UNARY(exp2) HALF_UNARY(fabs)
HALF_UNARY(floor) HALF_UNARY(log) HALF_UNARY(log10) HALF_UNARY(log2) HALF_UNARY(rint)
HALF_UNARY(rsqrt) HALF_UNARY(sin) HALF_UNARY(sqrt) HALF_UNARY(trunc) HALF_UNARY(tanh)
HALF_TEST(isinf) HALF_TEST(isnan)
    // clang-format on

    half __ocml_fmax_f16(half x, half y) {
    return fmaxf(x, y);
}
half __ocml_fmin_f16(half x, half y) { return fminf(x, y); }
half __ocml_pown_f16(half x, int n) { return pow(x, n); }
half __ocml_fma_f16(half x, half y, half z) { return fma(x, y, z); }
half llvm_amdgcn_rcp_f16(half x) { return 1 / (float)x; }
half2 __ocml_pown_2f16(half2 x, short2 n) { return (half2){pow(x[0], n[0]), pow(x[1], n[1])}; }
half2 __ocml_fma_2f16(half2 x, half2 y, half2 z) {
    return (half2){fma(x[0], y[0], z[0]), fma(x[1], y[1], z[1])};
}

static half half_toward(float x, bool is_away_from_zero) {
    union {
        half value;
        uint16_t bits;
    } nearest = {x};
    float error = fabsf((float)nearest.value) - fabsf(x);
    nearest.bits += is_away_from_zero ? error < 0 : -(error > 0);
    return nearest.value;
}

half __ocml_cvtrtz_f16_f32(float x) { return half_toward(x, false); }
half __ocml_cvtrtp_f16_f32(float x) { return half_toward(x, x > 0); }
half __ocml_cvtrtn_f16_f32(float x) { return half_toward(x, x < 0); }
half2 llvm_amdgcn_cvt_pkrtz(float x, float y) {
    return (half2){half_toward(x, false), half_toward(y, false)};
}

float __ockl_fdot2(half2 a, half2 b, float sum, bool clamps) {
    sum = fmaf(a[1], b[1], fmaf(a[0], b[0], sum));
    return clamps ? fminf(fmaxf(sum, 0), 1) : sum;
}
float llvm_amdgcn_fdot2(half2 a, half2 b, float sum, bool clamps) {
    return __ockl_fdot2(a, b, sum, clamps);
}
