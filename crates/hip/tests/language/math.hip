// The math library, against the host's in long double.
#include <hip/hip_math_constants.h>

#include "language.h"

static_assert(2.5 + HIP_DBL2INT_CVT - HIP_DBL2INT_CVT == 2 && HIP_REMQUO_MASK_F >> HIP_REMQUO_BITS_F == 0);
static_assert(HIP_PI == M_PI && HIP_LN2_F == float(M_LN2) && HIP_SQRT_HALF == M_SQRT1_2);

// Within the domain of every function below.
const std::vector<double2> operands = {{0.125, 2.5}, {0.5, -0.75}, {0.8125, 3}};

template <class T, class Reference>
void check_close(const char* name, const T* got, Reference reference) {
    for (const double2 in : operands) {
        const double expected = reference(in.x, in.y);
        const double tolerance =
            16 * std::numeric_limits<T>::epsilon() * std::max(1.0, std::fabs(expected));
        check::expect_near(*got++, expected, tolerance, name, __FILE__, __LINE__);
    }
}

// The expressions may use x and y.
#define CHECK_IN(T, actual, expected)                                                              \
    check_close(                                                                                   \
        #actual,                                                                                   \
        mapped<T>(operands,                                                                        \
                  [] __device__(double2 in) {                                                      \
                      [[maybe_unused]] const T x = in.x, y = in.y;                                 \
                      return actual;                                                               \
                  }),                                                                              \
        []([[maybe_unused]] long double x, [[maybe_unused]] long double y) { return expected; })

#define CHECK_BOTH(name, arguments, expected)                                                      \
    CHECK_IN(float, name##f arguments, expected);                                                  \
    CHECK_IN(double, name arguments, expected)

#define CHECK_C(name, ...) CHECK_BOTH(name, (__VA_ARGS__), name##l(__VA_ARGS__))

CASE(the_c_math_library_matches_the_host) {
    // clang-format off
    CHECK_C(sin, y); CHECK_C(cos, y); CHECK_C(tan, y); CHECK_C(asin, x); CHECK_C(acos, x);
    CHECK_C(atan, y); CHECK_C(atan2, x, y); CHECK_C(sinh, y); CHECK_C(cosh, y); CHECK_C(tanh, y);
    CHECK_C(asinh, y); CHECK_C(acosh, x + 1); CHECK_C(atanh, x); CHECK_C(exp, y); CHECK_C(exp2, y);
    CHECK_C(exp10, y); CHECK_C(expm1, y); CHECK_C(log, x); CHECK_C(log2, x); CHECK_C(log10, x);
    CHECK_C(log1p, x); CHECK_C(logb, y); CHECK_C(ilogb, y); CHECK_C(pow, x, y); CHECK_C(sqrt, x);
    CHECK_C(cbrt, y); CHECK_C(hypot, x, y); CHECK_C(erf, y); CHECK_C(erfc, y); CHECK_C(tgamma, y);
    CHECK_C(lgamma, y); CHECK_C(j0, y); CHECK_C(j1, y); CHECK_C(y0, x); CHECK_C(y1, x);
    CHECK_C(yn, 2, x); CHECK_C(ceil, y); CHECK_C(floor, y); CHECK_C(trunc, y); CHECK_C(round, y);
    CHECK_C(rint, y); CHECK_C(nearbyint, y); CHECK_C(lround, y); CHECK_C(llrint, y);
    CHECK_C(fmod, y, x); CHECK_C(remainder, y, x); CHECK_C(fabs, y); CHECK_C(copysign, x, y);
    CHECK_C(fmin, x, y); CHECK_C(fmax, x, y); CHECK_C(fdim, x, y); CHECK_C(fma, x, y, x);
    CHECK_C(ldexp, y, 5); CHECK_C(scalbn, y, -3);
    // clang-format on
}

CASE(hips_own_math_functions_match_their_definitions) {
    CHECK_BOTH(rsqrt, (x), 1 / sqrtl(x));
    CHECK_BOTH(rcbrt, (y), 1 / cbrtl(y));
    CHECK_BOTH(rhypot, (x, y), 1 / hypotl(x, y));
    CHECK_BOTH(norm3d, (x, y, 2), sqrtl(x * x + y * y + 4));
    CHECK_BOTH(rnorm4d, (x, y, 2, 1), 1 / sqrtl(x * x + y * y + 5));
    CHECK_BOTH(sinpi, (y), sinl(M_PIl * y));
    CHECK_BOTH(cospi, (y), cosl(M_PIl * y));
    CHECK_BOTH(erfcx, (y), expl(y * y) * erfcl(y));
    CHECK_BOTH(normcdf, (y), erfcl(-y / sqrtl(2)) / 2);
    CHECK_BOTH(erfinv, (erf(x)), x);
    CHECK_BOTH(erfcinv, (erfc(x)), x);
    CHECK_BOTH(normcdfinv, (normcdf(x)), x);
    CHECK_BOTH(cyl_bessel_i0, (x), std::cyl_bessel_il(0, x));
    CHECK_BOTH(cyl_bessel_i1, (x), std::cyl_bessel_il(1, x));
}

CASE(fast_intrinsics_are_close) {
    CHECK_IN(float, __sinf(y) + __cosf(x), sinl(y) + cosl(x));
    CHECK_IN(float, __expf(y) * __logf(x), expl(y) * logl(x));
    CHECK_IN(float, __exp10f(y) + __log2f(x) + __log10f(x), exp10l(y) + log2l(x) + log10l(x));
    CHECK_IN(float, __powf(x, y) + __tanf(x), powl(x, y) + tanl(x));
    CHECK_IN(float, __fdividef(x, y) + __saturatef(y), x / y + (y > 0));
    CHECK_IN(float, __fmaf_rn(x, y, __frcp_rn(y)) + __fsqrt_rn(x) + __frsqrt_rn(x),
             x * y + 1 / y + sqrtl(x) + 1 / sqrtl(x));
    CHECK_IN(double, __dadd_rn(__dmul_rn(x, y), __dsqrt_rn(x)), x* y + sqrtl(x));
}

CASE(cpp_overloads_and_classification_work) {
    CHECK_IN(double, std::sqrt(x) + std::pow(y, 2) + std::abs(y), sqrtl(x) + y * y + fabsl(y));
    CHECK_IN(float, std::exp(x) + sqrt(2), expl(x) + sqrtl(2));
    CHECK_IN(double, min(x, y) + 10 * max(x, y), std::min(x, y) + 10 * std::max(x, y));
    CHECK_IN(double, std::min(x, y) + abs(int(y * -4)), std::min(x, y) + fabsl(y * 4));
    CHECK_IN(float, isnan(sqrtf(y)) + 2 * std::isinf(x / 0) + 4 * signbit(y), y < 0 ? 7 : 2);
    CHECK_THREADS(1, double, nextafter(1.0 + i, HIP_INF), 1 + 0x1p-52);
}

CASE(math_functions_return_through_pointers) {
    double* out = shared_copy<double>({2.75, 0, 0, 0, 0, 0, 0});
    run(1, 1, [=] __device__ {
        int exponent, quotient;
        float sine, cosine;
        sincosf(out[0], &sine, &cosine);
        out[1] = sine + 10 * cosine;
        out[2] = modf(out[0], out + 3);
        out[4] = frexp(out[0], &exponent);
        out[5] = remquo(out[0], 0.5, &quotient);
        out[6] = exponent * 10 + quotient;
    });
    CHECK_NEAR(out[1], std::sin(2.75) + 10 * std::cos(2.75), 1e-5);
    CHECK(out[2] == 0.75 && out[3] == 2 && out[4] == 0.6875 && out[5] == -0.25 && out[6] == 26);
}
