// Vector types and complex numbers.
#include <hip/hip_complex.h>

#include <complex>

#include "language.h"

static_assert(make_int3(1, 2, 3) * 2 - int3(1) == int3{1, 3, 5});
static_assert(std::is_trivial_v<float4> && std::is_standard_layout_v<float4>);

#define CHECK_VECTOR(V, actual, ...)                                                               \
    CHECK(*per_thread<V>(1, [=] __device__(unsigned) { return actual; }) == make_##V(__VA_ARGS__))

CASE(vector_operators_are_elementwise) {
    const float4 f = {1, 2, 3, 4};
    const int3 n = {7, -8, 9};
    const uchar2 bytes = {200, 3};
    const double1 single = {0.5};
    CHECK_VECTOR(float4, f * f + 1, 2, 5, 10, 17);
    CHECK_VECTOR(float4, 12 / f - f, 11, 4, 1, -1);
    CHECK_VECTOR(int3, -n % 4, -3, 0, -1);
    CHECK_VECTOR(int3, (~n & 15) | (n ^ n), 8, 7, 6);
    CHECK_VECTOR(uchar2, bytes + bytes, 144, 6);
    CHECK_VECTOR(uchar2, bytes << 1 >> make_uchar2(4, 1), 9, 3);
    CHECK_VECTOR(double1, single * 3, 1.5);
    CHECK(f != make_float4(1, 2, 3, 5) && n != make_int3(7, -8, 0) && bytes != 200 && int2(4) == 4);
}

CASE(vectors_are_updated_in_place) {
    longlong4* values = shared_copy<longlong4>({{1, 2, 3, 4}, {}});
    run(1, 1, [=] __device__ {
        values[0] *= 10;
        values[1] = values[0]++;
        values[0] -= --values[1];
    });
    CHECK(values[0] == 2 && values[1] == make_longlong4(9, 19, 29, 39));
}

// Programs that come from CUDA bring operators like these.
__host__ __device__ inline short3 operator*(short3 a, short3 b) {
    return make_short3(a.x * b.z, 0, 0);
}
__host__ __device__ inline void operator+=(short3& a, short3) { a.x = -1; }

CASE(a_programs_own_vector_operators_win) {
    short3 a = {1, 2, 3};
    CHECK_VECTOR(short3, a * a, 3, 0, 0);
    a += a;
    CHECK(a == make_short3(-1, 2, 3));
}

template <class Vector> __host__ __device__ int with_element(Vector vector, unsigned at) {
    vector.data[at] += 10;
    return 100 * vector.x + vector.data[1];
}

CASE(vectors_have_their_elements_as_data) {
    CHECK_THREADS(2, int, with_element(make_uint4(1, 2, 3, 4), i), i ? 112 : 1102);
    CHECK_THREADS(2, int, with_element(make_float3(1, 2, 3), i), i ? 112 : 1102);
    CHECK_THREADS(2, int, __hip_hc_add8pk({1, 2, 3, 127}, char4(i)).data.w, i ? -128 : 127);
    CHECK_EQ(with_element(make_short2(1, 2), 1), 112);
}

CASE(complex_numbers_match_the_standard_ones) {
    const std::complex<double> a(3, -4), b(0.5, 2);
    const hipDoubleComplex x = make_hipDoubleComplex(3, -4), y = make_hipDoubleComplex(0.5, 2);
    const std::complex<double> expected[] = {a + b,   a - b, a * b, a / b,          a * b + a,
                                             conj(a), 5,     a / b, a * b / (a + b)};
    hipDoubleComplex* got = shared_with_host<hipDoubleComplex>(std::size(expected));
    run(1, 1, [=] __device__ {
        got[0] = hipCadd(x, y);
        got[1] = hipCsub(x, y);
        got[2] =
            hipComplexFloatToDouble(hipCmulf(hipComplexDoubleToFloat(x), make_hipComplex(0.5, 2)));
        got[3] = hipCdiv(x, y);
        got[4] = hipCfma(x, y, x);
        got[5] = hipConj(x);
        got[6].x = hipCabs(x);
        got[7] = hipCdiv(x * 1e300, y * 1e300);
        const std::complex<double> standard = a * b / (a + b);
        got[8] = {standard.real(), standard.imag()};
    });
    for (const std::complex<double> value : expected) {
        CHECK_NEAR(hipCreal(*got), value.real(), 1e-13);
        CHECK_NEAR(hipCimag(*got++), value.imag(), 1e-13);
    }
    // A quotient that can be exact is.
    CHECK_THREADS(
        64, bool,
        hipCdivf(hipCmulf({5, -3}, {i + 1, 7}), {i + 1, 7}) == make_hipFloatComplex(5, -3), true);
}
