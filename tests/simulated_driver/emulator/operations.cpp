#include "operations.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

namespace {

std::unordered_map<std::string, Operation> table;

template <class T> constexpr bool is_float = std::is_same_v<T, f16> || std::is_floating_point_v<T>;
template <class T> constexpr unsigned bits_in = sizeof(T) * 8;
template <class T> constexpr Type type_of = {bits_in<T>, is_float<T>};

// What a `#` and a `@` in a name stand for: a type such as `f32`, and its width.
std::string type_name;

// `names` are separated by spaces.
void insert(std::string_view names, const Operation& operation) {
    std::string name;
    for (char letter : std::string(names) + ' ') {
        if (letter == ' ') {
            table[name] = operation;
            name.clear();
        } else {
            name += letter == '#' ? type_name : letter == '@' ? type_name.substr(1) : std::string(1, letter);
        }
    }
}

template <class F, class R, class... A, size_t... N> u64 apply(u64 a, u64 b, u64 c, u64 d, std::index_sequence<N...>) {
    const u64 sources[] = {a, b, c, d};
    return to_bits<R>(F{}(from_bits<A>(sources[N])...));
}

template <class F, class R, class... A> void define(const char* names, R (F::*)(A...) const) {
    const auto on_bits = [](u64 a, u64 b, u64 c, u64 d) {
        return apply<F, R, A...>(a, b, c, d, std::index_sequence_for<A...>{});
    };
    insert(names, {type_of<R>, {type_of<A>...}, sizeof...(A), on_bits});
}

template <class F> void define(const char* names, F) { define(names, &F::operator()); }

// The sources are `a`, `b`, `c` and `d`. After the names come the result's type and theirs.
#define MAYBE [[maybe_unused]]
#define OP1(names, R, A, ...) define(names, [](A a) -> R { return __VA_ARGS__; })
#define OP2(names, R, A, B, ...) define(names, [](MAYBE A a, B b) -> R { return __VA_ARGS__; })
#define OP3(names, R, A, B, C, ...) define(names, [](MAYBE A a, MAYBE B b, MAYBE C c) -> R { return __VA_ARGS__; })
#define OP4(names, R, A, B, C, D, ...) define(names, [](A a, B b, C c, D d) -> R { return __VA_ARGS__; })
#define UNARY(names, T, ...) OP1(names, T, T, __VA_ARGS__)
#define BINARY(names, T, ...) OP2(names, T, T, T, __VA_ARGS__)
#define TERNARY(names, T, ...) OP3(names, T, T, T, T, __VA_ARGS__)

// ---- Floating point. A double holds the exact result of a narrower type closely enough. ----

template <class T> T saturated(f64 value) {
    using Limits = std::numeric_limits<T>;
    return std::isnan(value) ? 0 : T(std::clamp<f64>(value, Limits::min(), Limits::max()));
}

// These take -0 for less than 0, and a number before a NaN.
f64 least(f64 a, f64 b) { return a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b); }
f64 most(f64 a, f64 b) { return a == b ? (std::signbit(a) ? b : a) : std::fmax(a, b); }
f64 minimum(f64 a, f64 b) { return std::isunordered(a, b) ? NAN : least(a, b); }
f64 maximum(f64 a, f64 b) { return std::isunordered(a, b) ? NAN : most(a, b); }

template <class T> T fused(T a, T b, T c) {
    if constexpr (std::is_same_v<T, f32>) return std::fmaf(a, b, c);
    return std::fma(f64(a), f64(b), f64(c));
}

template <class T> T fraction(T value) {
    const T rest = f64(value) - std::floor(f64(value));
    return rest == 1 ? from_bits<T>(to_bits(rest) - 1) : rest;
}

std::pair<f64, int> mantissa_and_exponent(f64 value) {
    int exponent = 0;
    const f64 mantissa = std::isfinite(value) ? std::frexp(value, &exponent) : value;
    return {mantissa, exponent};
}

// The classes are two of NaNs, and then eight from -infinity to infinity.
template <class T> bool is_in_classes(T value, u32 classes) {
    constexpr unsigned fraction_bits = bits_in<T> == 16 ? 10 : bits_in<T> == 32 ? 23 : 52;
    const u64 magnitude = to_bits(value) & ones(bits_in<T> - 1);
    if (value != value) return classes >> (magnitude >> (fraction_bits - 1) & 1) & 1;
    const int rank = magnitude == 0 ? 0 : magnitude >> fraction_bits == 0 ? 1 : std::isinf(f64(value)) ? 3 : 2;
    return classes >> (std::signbit(f64(value)) ? 5 - rank : 6 + rank) & 1;
}

u32 half_toward_zero(f32 value) {
    const f16 nearest = value;
    return to_bits(nearest) - (std::fabs(f32(nearest)) > std::fabs(value));
}

u32 to_bfloat(f32 value) {
    const u32 bits = to_bits(value);
    return std::isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// 53 bits of 2/pi, for reducing the argument of a sine.
f64 segment_of_two_over_pi(f64 argument, u32 segment) {
    static constexpr u64 digits[] = {
        0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
        0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
        0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
    };
    const int exponent = to_bits(argument) >> 52 & 0x7ff;
    const unsigned shift = (segment & 31) * 53 + std::max(exponent - 1077, 0);
    const auto word = [](unsigned at) { return at < std::size(digits) ? digits[at] : 0; };
    const u128 window = u128(word(shift / 64)) << 64 | word(shift / 64 + 1);
    return std::ldexp(f64(window << shift % 64 >> (128 - 53)), -53 - int(shift) + (exponent >= 1968 ? 128 : 0));
}

template <class T> void define_comparisons() {
    OP2("cmp_lt_#", bool, T, T, a < b);
    OP2("cmp_le_#", bool, T, T, a <= b);
    OP2("cmp_eq_#", bool, T, T, a == b);
    OP2("cmp_gt_#", bool, T, T, a > b);
    OP2("cmp_ge_#", bool, T, T, a >= b);
    OP2("cmp_lg_# cmp_ne_#", bool, T, T, a < b || a > b);
}

template <class T> void define_floats(const char* name) {
    type_name = name;
    define_comparisons<T>();
    OP2("cmp_nlt_#", bool, T, T, !(a < b));
    OP2("cmp_nle_#", bool, T, T, !(a <= b));
    OP2("cmp_neq_#", bool, T, T, a != b);
    OP2("cmp_ngt_#", bool, T, T, !(a > b));
    OP2("cmp_nge_#", bool, T, T, !(a >= b));
    OP2("cmp_nlg_#", bool, T, T, !(a < b || a > b));
    OP2("cmp_o_#", bool, T, T, a == a && b == b);
    OP2("cmp_u_#", bool, T, T, a != a || b != b);
    OP2("cmp_class_#", bool, T, u32, is_in_classes(a, b));

    BINARY("add_#", T, f64(a) + f64(b));
    BINARY("sub_#", T, f64(a) - f64(b));
    BINARY("subrev_#", T, f64(b) - f64(a));
    BINARY("mul_#", T, f64(a) * f64(b));
    BINARY("mul_legacy_# mul_dx9_zero_#", T, a == 0 || b == 0 ? 0 : f64(a) * f64(b));
    TERNARY("fma_# fmac_# fmaak_# fmamk_#", T, fused(a, b, c));
    TERNARY("mad_# mac_# madak_# madmk_#", T, f64(T(f64(a) * f64(b))) + f64(c));
    OP2("ldexp_#", T, T, i32, std::ldexp(f64(a), bits_in<T> == 16 ? i16(b) : b));

    // Nothing is scaled, since the fix-up that ends a division divides exactly.
    TERNARY("div_scale_#", T, a);
    OP3("div_scale_#_carry", bool, T, T, T, false);
    TERNARY("div_fmas_#", T, fused(a, b, c));
    TERNARY("div_fixup_#", T, f64(c) / f64(b));

    BINARY("min_# min_num_#", T, least(a, b));
    BINARY("max_# max_num_#", T, most(a, b));
    TERNARY("min3_# min3_num_#", T, least(least(a, b), c));
    TERNARY("max3_# max3_num_#", T, most(most(a, b), c));
    TERNARY("med3_# med3_num_#", T,
            a != a || b != b || c != c ? least(least(a, b), c) : most(least(a, b), least(most(a, b), c)));
    TERNARY("minmax_# minmax_num_#", T, most(least(a, b), c));
    TERNARY("maxmin_# maxmin_num_#", T, least(most(a, b), c));
    BINARY("minimum_#", T, minimum(a, b));
    BINARY("maximum_#", T, maximum(a, b));
    TERNARY("minimum3_#", T, minimum(minimum(a, b), c));
    TERNARY("maximum3_#", T, maximum(maximum(a, b), c));

    UNARY("rcp_# rcp_iflag_#", T, 1 / f64(a));
    UNARY("sqrt_#", T, std::sqrt(f64(a)));
    UNARY("rsq_#", T, 1 / std::sqrt(f64(a)));
    UNARY("exp_#", T, std::exp2(f64(a)));
    UNARY("log_#", T, std::log2(f64(a)));
    UNARY("sin_#", T, std::sin(2 * M_PI * f64(a)));
    UNARY("cos_#", T, std::cos(2 * M_PI * f64(a)));
    UNARY("trunc_#", T, std::trunc(f64(a)));
    UNARY("floor_#", T, std::floor(f64(a)));
    UNARY("ceil_#", T, std::ceil(f64(a)));
    UNARY("rndne_#", T, std::nearbyint(f64(a)));
    UNARY("fract_#", T, fraction(a));
    UNARY("frexp_mant_#", T, mantissa_and_exponent(a).first);
    OP1("frexp_exp_i32_#", i32, T, mantissa_and_exponent(a).second);
    OP1("frexp_exp_i16_#", i16, T, mantissa_and_exponent(a).second);

    OP1("cvt_i32_#", i32, T, saturated<i32>(a));
    OP1("cvt_u32_#", u32, T, saturated<u32>(a));
    OP1("cvt_i16_#", i16, T, saturated<i16>(a));
    OP1("cvt_u16_#", u16, T, saturated<u16>(a));
    OP1("cvt_f16_#", f16, T, a);
    OP1("cvt_f32_#", f32, T, a);
    OP1("cvt_f64_#", f64, T, a);
    OP1("cvt_#_i32", T, i32, a);
    OP1("cvt_#_u32", T, u32, a);
    OP1("cvt_#_i16", T, i16, a);
    OP1("cvt_#_u16", T, u16, a);
}

f64 half_at(u32 pair, unsigned index) { return from_bits<f16>(pair >> 16 * index); }
f32 bfloat_at(u32 pair, unsigned index) { return from_bits<f32>(pair >> 16 * index << 16); }

void define_mixed_floats() {
    OP1("cvt_f32_ubyte0", f32, u32, u8(a));
    OP1("cvt_f32_ubyte1", f32, u32, u8(a >> 8));
    OP1("cvt_f32_ubyte2", f32, u32, u8(a >> 16));
    OP1("cvt_f32_ubyte3", f32, u32, u8(a >> 24));
    OP1("cvt_hi_f32_f16", f32, u32, half_at(a, 1));
    OP1("cvt_f32_bf16", f32, u32, bfloat_at(a, 0));
    OP1("cvt_flr_i32_f32 cvt_floor_i32_f32", i32, f32, saturated<i32>(std::floor(a)));
    OP2("pack_b32_f16", u32, f16, f16, to_bits(a) | to_bits(b) << 16);
    OP2("cvt_pk_f16_f32", u32, f32, f32, to_bits(f16(a)) | to_bits(f16(b)) << 16);
    OP2("cvt_pk_bf16_f32", u32, f32, f32, to_bfloat(a) | to_bfloat(b) << 16);
    OP2("cvt_pkrtz_f16_f32 cvt_pk_rtz_f16_f32", u32, f32, f32, half_toward_zero(a) | half_toward_zero(b) << 16);
    TERNARY("fma_mix_f32", f32, fused(a, b, c));
    OP3("fma_mixlo_f16 fma_mixhi_f16", f16, f32, f32, f32, fused(a, b, c));
    OP3("dot2_f32_f16 dot2c_f32_f16 dot2acc_f32_f16", f32, u32, u32, f32,
        half_at(a, 0) * half_at(b, 0) + half_at(a, 1) * half_at(b, 1) + c);
    BINARY("pk_add_f16", u32,
           to_bits(f16(half_at(a, 0) + half_at(b, 0))) | to_bits(f16(half_at(a, 1) + half_at(b, 1))) << 16);
    BINARY("pk_add_bf16", u32,
           to_bfloat(bfloat_at(a, 0) + bfloat_at(b, 0)) | to_bfloat(bfloat_at(a, 1) + bfloat_at(b, 1)) << 16);
    OP2("trig_preop_f64", f64, f64, u32, segment_of_two_over_pi(a, b));
}

// ---- Integers ----

template <class T> T clamped(__int128 value) {
    return T(std::clamp<__int128>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// `count` bits from `first` on, with the sign extended if `T` has one.
template <class T> T field(T value, unsigned first, unsigned count) {
    if (count == 0) return 0;
    if (first + count >= bits_in<T>) return value >> first;
    return T(u64(value) << (bits_in<T> - first - count)) >> (bits_in<T> - count);
}

template <class T> u32 leading_zeros(T value) { return value ? std::countl_zero(value) : ~0u; }

// Picks each byte of the result from the eight of `bytes`, from their signs, or from 0 and 255.
u32 permuted(u64 bytes, u32 selectors) {
    u32 result = 0;
    for (unsigned shift = 0; shift < 32; shift += 8) {
        const u8 pick = selectors >> shift;
        const u8 byte = pick < 8    ? bytes >> 8 * pick
                        : pick < 12 ? -(bytes >> (16 * (pick - 8) + 15) & 1)
                                    : -(pick > 12);
        result |= u32(byte) << shift;
    }
    return result;
}

u32 by_truth_table(u32 a, u32 b, u32 c, u8 rows) {
    u32 result = 0;
    for (unsigned row : SetBits{rows}) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

// Bit 0 of `signs` says that the parts of `a` have signs, and bit 1 those of `b`.
i64 dot(u32 a, u32 b, unsigned part_bits, unsigned signs) {
    const auto part = [=](u32 parts, unsigned at, bool is_signed) {
        return is_signed ? i64(field<i32>(parts, at, part_bits)) : i64(field(parts, at, part_bits));
    };
    i64 sum = 0;
    for (unsigned at = 0; at < 32; at += part_bits) sum += part(a, at, signs & 1) * part(b, at, signs & 2);
    return sum;
}

template <class T> void define_integers(const char* name) {
    type_name = name;
    define_comparisons<T>();
    BINARY("add_# add_nc_#", T, u64(a) + u64(b));
    BINARY("sub_# sub_nc_#", T, u64(a) - u64(b));
    BINARY("subrev_# subrev_nc_# rsub_#", T, u64(b) - u64(a));
    BINARY("add_#_clamp add_nc_#_clamp", T, clamped<T>(__int128(a) + b));
    BINARY("sub_#_clamp sub_nc_#_clamp", T, clamped<T>(__int128(a) - b));
    BINARY("subrev_#_clamp subrev_nc_#_clamp", T, clamped<T>(__int128(b) - a));
    BINARY("mul_# mul_lo_#", T, u64(a) * u64(b));
    TERNARY("mad_# mad_legacy_#", T, u64(a) * u64(b) + c);
    BINARY("min_#", T, std::min(a, b));
    BINARY("max_#", T, std::max(a, b));
    TERNARY("min3_#", T, std::min(std::min(a, b), c));
    TERNARY("max3_#", T, std::max(std::max(a, b), c));
    TERNARY("med3_#", T, std::max(std::min(a, b), std::min(std::max(a, b), c)));
    TERNARY("minmax_#", T, std::max(std::min(a, b), c));
    TERNARY("maxmin_#", T, std::min(std::max(a, b), c));
}

template <class T> void define_bits(const char* name) {
    using Signed = std::make_signed_t<T>;
    using Count = std::conditional_t<bits_in<T> == 16, u16, u32>;
    constexpr unsigned top = bits_in<T> - 1;
    type_name = name;
    UNARY("mov_# accvgpr_read_# accvgpr_write_# accvgpr_mov_#", T, a);
    OP3("cndmask_#", T, T, T, u32, c ? b : a);
    UNARY("not_#", T, ~a);
    BINARY("and_#", T, a & b);
    BINARY("or_#", T, a | b);
    BINARY("xor_#", T, a ^ b);
    BINARY("nand_#", T, ~(a & b));
    BINARY("nor_#", T, ~(a | b));
    BINARY("xnor_#", T, ~(a ^ b));
    BINARY("andn1_# and_not0_#", T, ~a & b);
    BINARY("andn2_# and_not1_#", T, a & ~b);
    BINARY("orn2_# or_not1_#", T, a | ~b);
    OP4("bitop3_#", T, T, T, T, u32, by_truth_table(a, b, c, d));
    OP2("lshl_#", T, T, Count, a << (b & top));
    OP2("lshr_#", T, T, Count, a >> (b & top));
    OP2("ashr_i@", Signed, Signed, Count, a >> (b & top));
    OP2("lshlrev_#", T, Count, T, b << (a & top));
    OP2("lshrrev_#", T, Count, T, b >> (a & top));
    OP2("ashrrev_i@", Signed, Count, Signed, b >> (a & top));
    OP2("bfm_#", T, u32, u32, ones(a & top) << (b & top));
    OP2("s_bfe_u@", T, T, u32, field(a, b & top, b >> 16 & 127));
    OP2("s_bfe_i@", Signed, Signed, u32, field(a, b & top, b >> 16 & 127));
    OP2("bitset0_#", T, u32, T, b & ~(T(1) << (a & top)));
    OP2("bitset1_#", T, u32, T, b | T(1) << (a & top));
    OP2("bitcmp0_#", bool, T, u32, ~a >> (b & top) & 1);
    OP2("bitcmp1_#", bool, T, u32, a >> (b & top) & 1);
    OP1("bcnt0_i32_#", u32, T, std::popcount(T(~a)));
    OP1("bcnt1_i32_#", u32, T, std::popcount(a));
    OP1("ff1_i32_# ctz_i32_# ffbl_#", u32, T, a ? std::countr_zero(a) : ~0u);
    OP1("flbit_i32_# clz_i32_u@ ffbh_u@", u32, T, leading_zeros(a));
    UNARY("brev_# bfrev_#", T, __builtin_bitreverse64(a) >> (63 - top));
    // As atomics, where `a` is the value in memory.
    BINARY("swap_#", T, b);
    TERNARY("cmpswap_#", T, a == c ? b : a);
    BINARY("inc_u@", T, a >= b ? 0 : a + 1);
    BINARY("dec_u@", T, a == 0 || a > b ? b : a - 1);
}

void define_words() {
    BINARY("mul_hi_u32", u32, u64(a) * b >> 32);
    BINARY("mul_hi_i32", i32, i64(a) * b >> 32);
    BINARY("mul_u32_u24", u32, (a & ones(24)) * (b & ones(24)));
    BINARY("mul_i32_i24", u32, sign_extended(a, 24) * sign_extended(b, 24));
    BINARY("mul_hi_u32_u24", u32, (a & ones(24)) * (b & ones(24)) >> 32);
    BINARY("mul_hi_i32_i24", u32, sign_extended(a, 24) * sign_extended(b, 24) >> 32);
    TERNARY("mad_u32_u24", u32, (a & ones(24)) * (b & ones(24)) + c);
    TERNARY("mad_i32_i24", u32, sign_extended(a, 24) * sign_extended(b, 24) + c);
    OP3("mad_u32_u16", u32, u16, u16, u32, u32(a) * b + c);
    OP3("mad_i32_i16", u32, i16, i16, u32, a * b + c);
    OP3("mad_u64_u32 mad_co_u64_u32", u64, u32, u32, u64, u64(a) * b + c);
    OP3("mad_u64_u32_carry mad_co_u64_u32_carry", bool, u32, u32, u64, u64(a) * b + c < c);
    OP3("mad_i64_i32 mad_co_i64_i32", u64, i32, i32, u64, i64(a) * b + c);
    OP3("mad_i64_i32_carry mad_co_i64_i32_carry", bool, i32, i32, i64, __int128(a) * b + c < 0);

    // `c` is the carry that comes in, or 0.
    TERNARY("add_co_u32 addc_co_u32 add_co_ci_u32", u32, a + b + c);
    TERNARY("sub_co_u32 subb_co_u32 sub_co_ci_u32", u32, a - b - c);
    TERNARY("subrev_co_u32 subbrev_co_u32 subrev_co_ci_u32", u32, b - a - c);
    OP3("add_co_u32_carry addc_co_u32_carry add_co_ci_u32_carry", bool, u32, u32, u32, (u64(a) + b + c) >> 32);
    OP3("sub_co_u32_carry subb_co_u32_carry sub_co_ci_u32_carry", bool, u32, u32, u32, u64(b) + c > a);
    OP3("subrev_co_u32_carry subbrev_co_u32_carry subrev_co_ci_u32_carry", bool, u32, u32, u32, u64(a) + c > b);

    TERNARY("add3_u32", u32, a + b + c);
    TERNARY("or3_b32", u32, a | b | c);
    TERNARY("xor3_b32", u32, a ^ b ^ c);
    TERNARY("xad_u32", u32, (a ^ b) + c);
    TERNARY("and_or_b32", u32, (a & b) | c);
    TERNARY("lshl_or_b32", u32, a << (b & 31) | c);
    TERNARY("lshl_add_u32", u32, (a << (b & 31)) + c);
    TERNARY("add_lshl_u32", u32, (a + b) << (c & 31));
    OP3("lshl_add_u64", u64, u64, u32, u64, (a << (b & 7)) + c);
    TERNARY("bfe_u32", u32, field(a, b & 31, c & 31));
    TERNARY("bfe_i32", i32, field(a, b & 31, c & 31));
    TERNARY("bfi_b32", u32, (a & b) | (~a & c));
    TERNARY("alignbit_b32", u32, (u64(a) << 32 | b) >> (c & 31));
    TERNARY("alignbyte_b32", u32, (u64(a) << 32 | b) >> 8 * (c & 3));
    TERNARY("perm_b32", u32, permuted(u64(a) << 32 | b, c));
    TERNARY("sad_u32", u32, std::max(a, b) - std::min(a, b) + c);
    BINARY("bcnt_u32_b32", u32, std::popcount(a) + b);
    // `c` is the lane.
    TERNARY("mbcnt_lo_u32_b32", u32, std::popcount(a & ones(c)) + b);
    TERNARY("mbcnt_hi_u32_b32", u32, std::popcount(a & ones(c) >> 32) + b);
    OP1("ffbh_i32 cls_i32 flbit_i32", u32, i32, leading_zeros<u32>(a < 0 ? ~a : a));
    OP1("flbit_i32_i64 cls_i32_i64", u32, i64, leading_zeros<u64>(a < 0 ? ~a : a));
    UNARY("abs_i32", i32, std::abs(i64(a)));
    BINARY("absdiff_i32", i32, std::abs(i64(i32(u32(a) - u32(b)))));
    UNARY("sext_i32_i8", i32, i8(a));
    OP1("sext_i32_i16 cvt_i32_i16", i32, i16, a);
    OP1("cvt_u32_u16", u32, u16, a);
    BINARY("pack_ll_b32_b16", u32, u16(a) | b << 16);
    BINARY("pack_lh_b32_b16", u32, u16(a) | (b & 0xffff0000));
    BINARY("pack_hl_b32_b16", u32, a >> 16 | b << 16);
    BINARY("pack_hh_b32_b16", u32, a >> 16 | (b & 0xffff0000));
    BINARY("cvt_pk_u16_u32", u32, clamped<u16>(a) | u32(clamped<u16>(b)) << 16);
    BINARY("cvt_pk_i16_i32", i32, u16(clamped<i16>(a)) | u32(clamped<i16>(b)) << 16);
}

// `d` says which sources have signs, where the instruction can choose.
#define DOTS(parts, part_bits)                                                                                         \
    TERNARY("dot" #parts "_u32_u" #part_bits, u32, dot(a, b, part_bits, 0) + c);                                       \
    TERNARY("dot" #parts "_u32_u" #part_bits "_clamp", u32, clamped<u32>(dot(a, b, part_bits, 0) + c));                \
    TERNARY("dot" #parts "_i32_i" #part_bits " dot" #parts "c_i32_i" #part_bits, i32, dot(a, b, part_bits, 3) + c);    \
    TERNARY("dot" #parts "_i32_i" #part_bits "_clamp", i32, clamped<i32>(dot(a, b, part_bits, 3) + c));                \
    OP4("dot" #parts "_i32_iu" #part_bits, i32, u32, u32, i32, u32, dot(a, b, part_bits, d) + c);                      \
    OP4("dot" #parts "_i32_iu" #part_bits "_clamp", i32, u32, u32, i32, u32, clamped<i32>(dot(a, b, part_bits, d) + c))

void define_all() {
    define_floats<f16>("f16");
    define_floats<f32>("f32");
    define_floats<f64>("f64");
    define_mixed_floats();
    define_integers<u16>("u16");
    define_integers<i16>("i16");
    define_integers<u32>("u32");
    define_integers<i32>("i32");
    define_integers<u64>("u64");
    define_integers<i64>("i64");
    define_bits<u16>("b16");
    define_bits<u32>("b32");
    define_bits<u64>("b64");
    define_words();
    DOTS(2, 16);
    DOTS(4, 8);
    DOTS(8, 4);
}

} // namespace

const Operation& operation(const std::string& name) {
    if (table.empty()) define_all();
    const auto found = table.find(name);
    if (found == table.end()) throw Unimplemented{"the operation " + name};
    return found->second;
}
