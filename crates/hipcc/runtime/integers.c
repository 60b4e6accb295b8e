// The GPU's integer intrinsics. None has a loop, so a loop over work-items around them vectorises.
#include "runtime.h"

// The `nth` field of `bits` bits, or 0 past the end of the word.
static inline INLINE int32_t field(uint32_t word, int nth, int bits, bool is_signed) {
    if (nth * bits >= 32) return 0;
    uint32_t at_top = word << (32 - (nth + 1) * bits);
    return is_signed ? (int32_t)at_top >> (32 - bits) : (int32_t)(at_top >> (32 - bits));
}

// Dot products

#define EACH_FIELD(term)                                                                           \
    (term(0) + term(1) + term(2) + term(3) + term(4) + term(5) + term(6) + term(7))

static inline INLINE uint32_t dot(uint32_t a, bool a_is_signed, uint32_t b, bool b_is_signed,
                                  int64_t sum, int bits, bool clamps, int64_t highest) {
#define WRAPPED(nth) (uint32_t)field(a, nth, bits, a_is_signed) * field(b, nth, bits, b_is_signed)
#define EXACT(nth) (int64_t)field(a, nth, bits, a_is_signed) * field(b, nth, bits, b_is_signed)
    if (!clamps) return (uint32_t)sum + EACH_FIELD(WRAPPED);
    sum += EACH_FIELD(EXACT);
    return sum > highest ? highest : sum < INT32_MIN ? INT32_MIN : sum;
}

#define DOT(prefix, fields)                                                                        \
    INLINE int32_t prefix##sdot##fields(uint32_t a, uint32_t b, int32_t sum, bool clamps) {        \
        return dot(a, true, b, true, sum, 32 / fields, clamps, INT32_MAX);                         \
    }                                                                                              \
    INLINE uint32_t prefix##udot##fields(uint32_t a, uint32_t b, uint32_t sum, bool clamps) {      \
        return dot(a, false, b, false, sum, 32 / fields, clamps, UINT32_MAX);                      \
    }
DOT(__ockl_, 2)
DOT(__ockl_, 4)
DOT(__ockl_, 8)
DOT(llvm_amdgcn_, 2)
DOT(llvm_amdgcn_, 4)
DOT(llvm_amdgcn_, 8)

#define MIXED_DOT(fields)                                                                          \
    INLINE int32_t llvm_amdgcn_sudot##fields(bool a_is_signed, uint32_t a, bool b_is_signed,       \
                                             uint32_t b, int32_t sum, bool clamps) {               \
        return dot(a, a_is_signed, b, b_is_signed, sum, 32 / fields, clamps, INT32_MAX);           \
    }
MIXED_DOT(4)
MIXED_DOT(8)

// Bytes and bits

// Selectors 0 to 7 pick a byte of high:low, and 8 to 11 spread the sign of one of its four halves.
// 12 gives zeros, and the rest ones.
static inline INLINE uint32_t pick(uint32_t high, uint32_t low, uint32_t selectors, int nth) {
    uint32_t selector = selectors >> 8 * nth & 0xff;
    uint32_t byte = (selector & 4 ? high : low) >> 8 * (selector & 3);
    uint32_t sign = -((selector & 2 ? high : low) >> (15 + 16 * (selector & 1)) & 1);
    uint32_t picked = selector < 8 ? byte : selector < 12 ? sign : -(uint32_t)(selector > 12);
    return (picked & 0xff) << 8 * nth;
}

INLINE uint32_t llvm_amdgcn_perm(uint32_t high, uint32_t low, uint32_t selectors) {
    return pick(high, low, selectors, 0) | pick(high, low, selectors, 1) |
           pick(high, low, selectors, 2) | pick(high, low, selectors, 3);
}

uint32_t llvm_amdgcn_alignbyte(uint32_t high, uint32_t low, uint32_t bytes) {
    return ((uint64_t)high << 32 | low) >> 8 * (bytes & 3);
}

uint32_t llvm_amdgcn_ubfe(uint32_t word, uint32_t offset, uint32_t width) {
    return word >> offset % 32 & ((1u << width % 32) - 1);
}

int32_t llvm_amdgcn_sbfe(int32_t word, uint32_t offset, uint32_t width) {
    uint32_t unused = -width % 32;
    return width % 32 ? (int32_t)((uint32_t)(word >> offset % 32) << unused) >> unused : 0;
}

uint32_t llvm_amdgcn_sad_u8(uint32_t a, uint32_t b, uint32_t sum) {
#define DISTANCE(nth) __builtin_abs(field(a, nth, 8, false) - field(b, nth, 8, false))
    return sum + EACH_FIELD(DISTANCE);
}

#define LEADING_ZEROS(bits)                                                                        \
    uint##bits##_t __ockl_clz_u##bits(uint##bits##_t x) {                                          \
        return x ? __builtin_clzll(x) - (64 - bits) : bits;                                        \
    }
LEADING_ZEROS(8)
LEADING_ZEROS(16)
LEADING_ZEROS(32)
LEADING_ZEROS(64)

static int64_t low24(uint32_t x) { return (int32_t)(x << 8) >> 8; }
int32_t __ockl_mul24_i32(int32_t x, int32_t y) { return low24(x) * low24(y); }
uint32_t __ockl_mul24_u32(uint32_t x, uint32_t y) { return (x & 0xffffff) * (y & 0xffffff); }
int32_t __ockl_mul_hi_i32(int32_t x, int32_t y) { return (int64_t)x * y >> 32; }
uint32_t __ockl_mul_hi_u32(uint32_t x, uint32_t y) { return (uint64_t)x * y >> 32; }
uint32_t __ockl_sadd_u32(uint32_t x, uint32_t y, uint32_t z) { return (x > y ? x - y : y - x) + z; }
