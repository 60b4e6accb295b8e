// Half and bfloat16, against rounding done in long double.
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

#include "language.h"

struct Format {
    int precision, least_exponent;
    long double largest;

    // `mode` indexes Rounded::in.
    double round(long double x, int mode = 0) const {
        if (x == 0 || !std::isfinite(x)) return x;
        const long double unit =
            std::ldexp(1.0L, std::max(std::ilogb(x), least_exponent) - precision + 1);
        const long double units = x / unit;
        const long double choices[4] = {std::nearbyint(units), std::trunc(units), std::floor(units),
                                        std::ceil(units)};
        const long double result = choices[mode] * unit;
        const bool may_overflow = mode == 0 || mode == (x < 0 ? 2 : 3);
        return std::fabs(result) <= largest ? result
                                            : std::copysign(may_overflow ? INFINITY : largest, x);
    }
};

constexpr Format half_format = {11, -14, 65504}, bfloat_format = {8, -126, 0x1.fep127};

template <class From>
void check_narrowed(const Format& format, const std::vector<From>& inputs,
                    const Rounded<float>* got) {
    for (const From input : inputs) {
        for (int mode = 0; mode < 4; ++mode) {
            if (!identical(got->in[mode], format.round(input, mode)))
                check::fail(__FILE__, __LINE__,
                            check::show(input) + " in mode " + check::show(mode) + " became " +
                                check::show(got->in[mode]));
        }
        ++got;
    }
}

#define CHECK_NARROWED(name, From, format)                                                         \
    check_narrowed(format, awkward<From>(), ALL_ROUNDINGS(name, float, awkward<From>()))

CASE(narrowing_rounds_once_and_as_it_says) {
    CHECK_NARROWED(__float2half, float, half_format);
    CHECK_NARROWED(__int2half, int, half_format);
    CHECK_NARROWED(__ushort2half, unsigned short, half_format);
    CHECK_NARROWED(__float2bfloat16, float, bfloat_format);
    CHECK_NARROWED(__ull2bfloat16, u64, bfloat_format);

    const std::vector<double> inputs = awkward<double>();
    const float2* got = mapped<float2>(
        inputs, [] __device__(double x) { return make_float2(half(x), __hip_bfloat16(x)); });
    for (const double x : inputs) {
        CHECK(identical(got->x, half_format.round(x)) && identical(got->y, bfloat_format.round(x)));
        CHECK(identical(half(x), got->x) && identical(__hip_bfloat16(x), got->y));
        ++got;
    }
}

CASE(every_half_widens_alike_on_both_sides) {
    std::vector<unsigned short> all(65536);
    std::iota(all.begin(), all.end(), 0);
    const float* got = mapped<float>(
        all, [] __device__(unsigned short bits) { return __half2float(__ushort_as_half(bits)); });
    for (const unsigned short bits : all) {
        CHECK(identical(got[bits], __ushort_as_half(bits)));
        CHECK(std::isnan(got[bits]) || __half_as_ushort(__float2half(got[bits])) == bits);
    }
    CHECK(got[0x3c00] == 1 && got[0xc100] == -2.5 && got[1] == 0x1p-24 && got[0x7bff] == 65504);
    CHECK_THREADS(1, int, __half2int_rd(half(i - 2.5)) * 10 + __half2short_rn(half(i + 2.5)), -28);
}

template <class T, class T2> void check_narrow_arithmetic(const Format& format) {
    struct Operands {
        T a, b, c;
    };
    struct Results {
        T sum, difference, product, quotient, fused, root, greater, clamped;
        T2 pair, less;
        bool unordered;
    };
    std::mt19937 random(1);
    const auto any = [&] { return bits_of<T>((unsigned short)random()); };
    std::vector<Operands> inputs(20000);
    for (Operands& operands : inputs) operands = {any(), any(), any()};

    const Results* got = mapped<Results>(inputs, [] __device__(Operands in) {
        const auto [a, b, c] = in;
        return Results{a + b,
                       __hsub(a, b),
                       a * b,
                       __hdiv(a, b),
                       __hfma(a, b, c),
                       hsqrt(a),
                       __hmax(a, b),
                       __hadd_sat(a, b),
                       __hmul2(T2(a, b), T2(c, c)),
                       __hlt2(T2(a, b), T2(b, a)),
                       __hgeu(a, b)};
    });
    for (const Operands& in : inputs) {
        const long double a = float(in.a), b = float(in.b), c = float(in.c);
        const auto is = [&](T actual, long double exact) {
            return identical(actual, format.round(exact));
        };
        CHECK(is(got->sum, a + b) && is(got->difference, a - b));
        CHECK(is(got->product, a * b) && is(got->quotient, a / b) && is(got->root, std::sqrt(a)));
        // Long double cannot hold the sum when the addend is this much smaller.
        if (!(std::fabs(c) < std::fabs(a * b) * 0x1p-60)) CHECK(is(got->fused, a * b + c));
        if (a == a && b == b) CHECK_EQ(float(got->greater), std::max(a, b));
        CHECK(is(got->clamped, a + b > 0 ? std::min(a + b, 1.0L) : 0));
        CHECK(is(got->pair.x, a * c) && is(got->pair.y, b * c));
        CHECK(is(got->less.x, a < b) && is(got->less.y, b < a) && got->unordered == !(a < b));
        ++got;
    }
}

CASE(narrow_arithmetic_is_correctly_rounded) {
    check_narrow_arithmetic<half, half2>(half_format);
    check_narrow_arithmetic<__hip_bfloat16, __hip_bfloat162>(bfloat_format);
    // 7 * 37 lies halfway between two bfloat16s, so the least addend decides.
    CHECK_THREADS(
        2, float,
        float(__hfma(__hip_bfloat16(7), __hip_bfloat16(37), __hip_bfloat16(i ? 1e-30 : -1e-30))),
        i ? 260 : 258);
}

__global__ void use_halves(char, half scalar, half2 pair, half2* out) {
    half2 value = __lowhigh2highlow(pair) * __half2half2(scalar);
    value += __floats2half2_rn(threadIdx.x, 0);
    out[threadIdx.x] = -__shfl_xor(++value, 1);
    atomicAdd(out + 2, pair);
    atomicAdd(&out[3].y, h2exp2(pair).y);
}

CASE(halves_are_arguments_and_travel_between_threads) {
    half2* out = shared_with_host<half2>(4);
    use_halves<<<1, 2>>>(0, 0.5, {2, 3}, out);
    finish();
    CHECK(out[0] == half2(-3.5, -2) && out[1] == half2(-2.5, -2));
    CHECK(__half22float2(out[2]) == make_float2(4, 6) && out[3] == half2(0, 16));
    CHECK(out[2].x < out[2].y && out[2].x != out[2].y);
}

template <class T> __device__ float sum_through_volatile(unsigned thread) {
    __shared__ T storage[2];
    volatile T* const slots = storage;
    slots[thread] = T(thread + 1.5f);
    __syncthreads();
    return slots[0] + slots[1];
}

CASE(halves_convert_and_compare_as_programs_expect) {
    static_assert(std::is_trivial_v<half> && std::is_trivial_v<__hip_bfloat162>);
    CHECK_THREADS(2, float, sum_through_volatile<half>(i), 4);
    CHECK_THREADS(2, float, sum_through_volatile<__hip_bfloat16>(i), 4);
    CHECK_THREADS(2, float, half(_Float16(i + 0.25f)), i + 0.25f);
    CHECK_THREADS(2, float, __hip_bfloat16(half(hip_bfloat16(i + 0.5f))), i + 0.5f);
    CHECK_THREADS(2, float, (half2(1, 2) * (i + 0.5f)).y, 2 * i + 1);
    CHECK_THREADS(2, float, float2(__hip_bfloat162(0, i)).y, i);
    CHECK_THREADS(2, bool, half(i) > 0 && half(2048) < 2048.5f, i == 1);
    CHECK_THREADS(2, float, amd_mixed_dot(half2(1, 2), half2(3, 4), 0.5f, i), i ? 1 : 11.5f);
    CHECK_THREADS(4, float, __clamp_01(0.75f * i - 0.5f), i == 0 ? 0 : i == 1 ? 0.25f : 1);
    const auto turned = [] __device__(half2 pair) {
        pair.data = pair.data.yx;
        pair.data.x = 5;
        return 10 * float(pair.x) + float(pair.y);
    };
    CHECK_THREADS(2, float, turned(half2(i, 2)), 50 + i);
    CHECK_THREADS(2, float, __half2_raw(half2(1, i)).data.y + __half_raw(half(2)).data, 2 + i);
    volatile __half_raw one = half(1);
    CHECK_EQ(float(half(one)), 1);
    CHECK_THREADS(2, bool, half2(5 * i, 8) >= half2(2, 10), i == 1);
    CHECK_THREADS(2, bool, __hip_bfloat162(5, 10 * i) >= __hip_bfloat162(2, 10), i == 1);

    using Limits = std::numeric_limits<float>;
    CHECK(identical(HIPRT_ZERO_BF16, 0) && identical(HIPRT_NEG_ZERO_BF16, -0.0));
    CHECK(HIPRT_ONE_BF16 == 1 && HIPRT_MIN_DENORM_BF16 == 0x1p-133f);
    CHECK(HIPRT_MAX_NORMAL_BF16 == bfloat_format.largest && HIPRT_INF_BF16 == Limits::infinity());
    CHECK(__hisnan(HIPRT_NAN_BF16));
}

CASE(the_older_bfloat16_rounds_or_truncates) {
    const std::vector<float> inputs = awkward<float>();
    const float3* got = mapped<float3>(inputs, [] __device__(float x) {
        const hip_bfloat16 nearest(x), truncated(x, hip_bfloat16::truncate);
        return make_float3(nearest, truncated, nearest * hip_bfloat16(3));
    });
    for (const float x : inputs) {
        const double nearest = bfloat_format.round(x);
        CHECK(identical(got->x, nearest) && identical(got->y, bfloat_format.round(x, 1)));
        CHECK(identical(got->z, bfloat_format.round(3 * nearest)));
        const hip_bfloat16 on_host = hip_bfloat16::round_to_bfloat16(x);
        CHECK(identical(on_host, nearest) && std::iszero(on_host) == (nearest == 0));
        CHECK(std::isnan(on_host) == std::isnan(x) && std::isinf(on_host) == std::isinf(nearest));
        ++got;
    }
}
