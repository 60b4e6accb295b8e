// The exponential and its kin in single precision, with no call, table or branch, so that a loop
// over work-items around them vectorises.
#include "runtime.h"

// ln 2, whose first part is short enough for its products with exponents to be exact.
static const float LN2_HIGH = 0x1.62e4p-1f, LN2_LOW = 0x1.7f7d1cp-20f;
static const float LN2 = 0x1.62e43p-1f, LOG2_E = 0x1.715476p0f;
// Adding this rounds to a whole number, which is then in the sum's low bits.
static const float ROUNDER = 0x1.8p23f;

typedef union {
    float value;
    uint32_t bits;
} Float;

static inline INLINE uint32_t bits_of(float x) { return (Float){.value = x}.bits; }
static inline INLINE float from_bits(uint32_t bits) { return (Float){.bits = bits}.value; }
static inline INLINE float two_to(int32_t n) { return from_bits((uint32_t)(n + 127) << 23); }
static inline INLINE int32_t whole_part(float rounded) {
    return bits_of(rounded) - bits_of(ROUNDER);
}

// A NaN stays one.
static inline INLINE float bounded(float x, float lowest, float highest) {
    x = x < lowest ? lowest : x;
    return x > highest ? highest : x;
}

// e^r - 1 for |r| <= ln(2) / 2, by its Taylor series.
static inline INLINE float small_expm1(float r) {
    float tail = 1.f / 120 + r * (1.f / 720 + r * (1.f / 5040));
    return r + r * r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * tail)));
}

// In two steps, so that a result may be subnormal or overflow.
static inline INLINE float scaled(float x, int32_t n) {
    return x * two_to(n >> 1) * two_to(n - (n >> 1));
}

// x - n ln 2, where `rounded` holds n.
static inline INLINE float reduced(float x, float rounded) {
    float n = rounded - ROUNDER;
    return x - n * LN2_HIGH - n * LN2_LOW;
}

static inline INLINE float inline_exp(float x) {
    x = bounded(x, -105, 89);
    float rounded = x * LOG2_E + ROUNDER;
    return scaled(1 + small_expm1(reduced(x, rounded)), whole_part(rounded));
}

static inline INLINE float inline_exp2(float x) {
    x = bounded(x, -151, 129);
    float rounded = x + ROUNDER;
    return scaled(1 + small_expm1((x - (rounded - ROUNDER)) * LN2), whole_part(rounded));
}

// With x = 2^n (1 + f) and s = f / (2 + f), ln(1 + f) is 2 atanh(s), and 2s is f - sf.
static inline INLINE float inline_log(float x) {
    bool is_subnormal = x < 0x1p-126f;
    float boosted = x * 0x1p23f;
    uint32_t bits = bits_of(is_subnormal ? boosted : x);
    int32_t exponent = (int32_t)(bits - bits_of(0x1.6a09e6p-1f)) >> 23;
    float f = from_bits(bits - ((uint32_t)exponent << 23)) - 1, s = f / (2 + f), z = s * s;
    float rest = z * (2.f / 3 + z * (2.f / 5 + z * (2.f / 7 + z * (2.f / 9))));
    float n = exponent - 23 * is_subnormal;
    float result = n * LN2_HIGH + (f - (s * (f - rest) - n * LN2_LOW));
    result = x < __builtin_inff() ? result : x;
    result = x == 0 ? -__builtin_inff() : result;
    return x < 0 ? __builtin_nanf("") : result;
}

// Near 0 by its Taylor series, and elsewhere as 1 - 2 / (e^2x + 1).
static inline INLINE float inline_tanh(float x) {
    float size = __builtin_fabsf(x), z = x * x;
    float tail = 21844.f / 6081075 + z * (-929569.f / 638512875.f + z * (6404582.f / 10854718875.f));
    tail = -17.f / 315 + z * (62.f / 2835 + z * (-1382.f / 155925 + z * tail));
    float near = size + size * z * (-1.f / 3 + z * (2.f / 15 + z * tail));
    float far = 1 - 2 / (inline_exp(2 * size) + 1);
    return __builtin_copysignf(size < 0.6f ? near : far, x);
}

float llvm_exp_f32(float x) { return inline_exp(x); }
float llvm_exp2_f32(float x) { return inline_exp2(x); }
float llvm_log_f32(float x) { return inline_log(x); }
float llvm_amdgcn_exp2(float x) { return inline_exp2(x); }
