// Integer intrinsics and conversions, against the host's own arithmetic.
#include <bitset>
#include <cfenv>
#include <limits>

#include "language.h"

// The operands are the halves of `n`, signed (x, y) and not (a, b), and a third number `c`.
#define OPERANDS(n)                                                                                \
    [[maybe_unused]] const u64 other = n * 0x9e3779b97f4a7c15;                                     \
    [[maybe_unused]] const unsigned a = n, b = n >> 32, c = other >> 40;                           \
    [[maybe_unused]] const int x = a, y = b

#define CHECK_INTEGER(actual, expected)                                                            \
    do {                                                                                           \
        const u64* got = mapped<u64>(inputs, [] __device__(u64 n) {                                \
            OPERANDS(n);                                                                           \
            return u64(actual);                                                                    \
        });                                                                                        \
        for (const u64 n : inputs) {                                                               \
            OPERANDS(n);                                                                           \
            check::expect_equal(*got++, u64(expected), #actual, __FILE__, __LINE__);               \
        }                                                                                          \
    } while (0)

template <size_t width> std::string digits(u64 n) { return std::bitset<width>(n).to_string(); }

template <size_t width> u64 reversed(u64 n) {
    const std::string text = digits<width>(n);
    return std::bitset<width>(std::string(text.rbegin(), text.rend())).to_ullong();
}

inline int low_24_signed(int x) { return (x & 0x7fffff) - (x & 0x800000); }

inline unsigned picked_bytes(u64 n, unsigned selector) {
    unsigned char from[8], to[4];
    std::memcpy(from, &n, 8);
    for (int i = 0; i < 4; ++i, selector /= 16) to[i] = from[selector % 8];
    return to[0] | to[1] << 8 | to[2] << 16 | unsigned(to[3]) << 24;
}

inline int nth_set_bit(u64 bits, int base, int n) {
    std::vector<int> found;
    for (int at = 0; at < 64; ++at) {
        if (bits >> at & 1 && (n > 0 ? at >= base : n < 0 ? at <= base : at == base))
            found.push_back(at);
    }
    const int count = found.size(), index = n < 0 ? count + n : std::max(n - 1, 0);
    return index >= 0 && index < count ? found[index] : -1;
}

// `sum` plus the dot product of two words that each hold several T.
template <class T> long long dot(unsigned a, unsigned b, long long sum) {
    for (unsigned at = 0; at < 32; at += 8 * sizeof(T)) sum += 1ll * T(a >> at) * T(b >> at);
    return sum;
}

CASE(bit_intrinsics_match_the_host) {
    const std::vector<u64> inputs = awkward_integers();
    CHECK_INTEGER(__popc(a), std::bitset<32>(a).count());
    CHECK_INTEGER(__popcll(n), std::bitset<64>(n).count());
    CHECK_INTEGER(__clz(a), (digits<32>(a) + "1").find('1'));
    CHECK_INTEGER(__clzll(n), (digits<64>(n) + "1").find('1'));
    CHECK_INTEGER(__ffs(a), a ? 32 - digits<32>(a).rfind('1') : 0);
    CHECK_INTEGER(__ffsll(n), n ? 64 - digits<64>(n).rfind('1') : 0);
    CHECK_INTEGER(int(__lastbit_u32_u64(n)), nth_set_bit(n, 0, 1));
    CHECK_INTEGER(__fns64(n, c % 64, c % 7 - 3), nth_set_bit(n, c % 64, c % 7 - 3));
    CHECK_INTEGER(__fns32(a, c % 32, c % 7 - 3), nth_set_bit(a, c % 32, c % 7 - 3));
    CHECK_INTEGER(__brev(a), reversed<32>(a));
    CHECK_INTEGER(__brevll(n), reversed<64>(n));
    CHECK_INTEGER(__byte_perm(a, b, c), picked_bytes(n, c));
    CHECK_INTEGER(__funnelshift_l(a, b, c), n << c % 32 >> 32);
    CHECK_INTEGER(__funnelshift_r(a, b, c), unsigned(n >> c % 32));
    CHECK_INTEGER(__funnelshift_lc(a, b, 40), a);
    CHECK_INTEGER(__funnelshift_rc(a, b, 40), b);
    CHECK_INTEGER(__bitextract_u32(a, 4, 8), a / 16 % 256);
    CHECK_INTEGER(__bitextract_u64(n, 28, 33), n << 3 >> 31);
    CHECK_INTEGER(__bitinsert_u32(a, b, 4, 8), (a & ~0xff0) | b % 256 * 16);
    CHECK_INTEGER(__bitinsert_u64(n, c, 56, 12), n << 8 >> 8 | u64(c) << 56);
}

CASE(integer_arithmetic_does_not_overflow) {
    const std::vector<u64> inputs = awkward_integers();
    CHECK_INTEGER(__hadd(x, y), int(std::floor((1.0 * x + y) / 2)));
    CHECK_INTEGER(__rhadd(x, y), int(std::ceil((1.0 * x + y) / 2)));
    CHECK_INTEGER(__uhadd(a, b), std::floor((1.0 * a + b) / 2));
    CHECK_INTEGER(__urhadd(a, b), std::ceil((1.0 * a + b) / 2));
    CHECK_INTEGER(__mulhi(x, y), int(std::floor(1.0L * x * y / 0x1p32)));
    CHECK_INTEGER(__umulhi(a, b), 1.0L * a * b / 0x1p32);
    CHECK_INTEGER(__umul64hi(n, other), __uint128_t(n) * other >> 64);
    CHECK_INTEGER(__mul64hi(n, other),
                  (__uint128_t(n) * other >> 64) - (n >> 63) * other - (other >> 63) * n);
    CHECK_INTEGER(__mul24(x, y), int(1ll * low_24_signed(x) * low_24_signed(y)));
    CHECK_INTEGER(__umul24(a, b), a % (1 << 24) * (b % (1 << 24)));
    CHECK_INTEGER(__sad(x, y, c), unsigned(std::llabs(1ll * x - y) + c));
    CHECK_INTEGER(__usad(a, b, c), unsigned(std::llabs(1ll * a - b) + c));
}

CASE(dot_products_wrap_or_saturate) {
    const std::vector<u64> inputs = awkward_integers();
    CHECK_INTEGER(amd_mixed_dot(short2(a, a >> 16), short2(b, b >> 16), x, true),
                  std::clamp<long long>(dot<short>(a, b, x), INT_MIN, INT_MAX));
    CHECK_INTEGER(amd_mixed_dot(ushort2(a, a >> 16), ushort2(b, b >> 16), a, true),
                  std::min<long long>(dot<ushort>(a, b, a), UINT_MAX));
    CHECK_INTEGER(amd_mixed_dot(char4(a, a >> 8, a >> 16, a >> 24), char4(b), x, false),
                  int(dot<signed char>(a, b % 256 * 0x01010101, x)));
    CHECK_INTEGER(amd_mixed_dot(uchar4(a), uchar4(b), c, false),
                  c + ullong(4) * uchar(a) * uchar(b));
    CHECK_THREADS(1, int, amd_mixed_dot(0x700000f2, 0x20000033, 100, false), 100 + 14 - 3 + 6);
    CHECK_THREADS(1, int, amd_mixed_dot(0x700000f2u, 0x20000033u, 100u, false), 100 + 14 + 45 + 6);
}

CASE(bits_are_reinterpreted) {
    const std::vector<u64> inputs = awkward_integers();
    CHECK_INTEGER(__float_as_int(float(x)), bits_of<int>(float(x)));
    CHECK_INTEGER(__float_as_uint(__uint_as_float(a)), a);
    CHECK_INTEGER(__int_as_float(0x4b000000 + c % 1000), 0x1p23 + c % 1000);
    CHECK_INTEGER(__double_as_longlong(__hiloint2double(y, x)), n);
    CHECK_INTEGER(__double2hiint(__longlong_as_double(n)), y);
    CHECK_INTEGER(__double2loint(x / 3.0), int(bits_of<u64>(x / 3.0)));
}

constexpr int directions[4] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};

// The processor's conversion in its current rounding mode. Integers saturate.
template <class To> __attribute__((noinline)) To convert(const volatile long double& from) {
    if constexpr (std::is_integral_v<To>) {
        using Limits = std::numeric_limits<To>;
        const long double whole = std::nearbyint(from);
        const long double least = Limits::min(), greatest = (long double)Limits::max();
        return whole != whole ? 0 : To(std::clamp(whole, least, greatest));
    } else {
        return To(from);
    }
}

template <class To, class From>
void check_rounded(const char* name, const std::vector<From>& inputs, const Rounded<To>* got) {
    for (const From input : inputs) {
        const volatile long double exact = input;
        for (int mode = 0; mode < 4; ++mode) {
            std::fesetround(directions[mode]);
            const volatile To expected = convert<To>(exact);
            std::fesetround(FE_TONEAREST);
            if (identical(got->in[mode], expected) &&
                (got->in[mode] == expected || expected != expected))
                continue;
            check::fail(__FILE__, __LINE__,
                        name + (" in mode " + check::show(mode)) + " of " + check::show(input) +
                            " is " + check::show(got->in[mode]));
        }
        ++got;
    }
}

#define CHECK_ROUNDED(name, From, To)                                                              \
    do {                                                                                           \
        const std::vector<From> inputs = awkward<From>();                                          \
        check_rounded(#name, inputs, ALL_ROUNDINGS(name, To, inputs));                             \
    } while (0)

CASE(conversions_round_as_they_say) {
    CHECK_ROUNDED(__float2int, float, int);
    CHECK_ROUNDED(__float2uint, float, unsigned);
    CHECK_ROUNDED(__float2ll, float, long long);
    CHECK_ROUNDED(__float2ull, float, u64);
    CHECK_ROUNDED(__double2int, double, int);
    CHECK_ROUNDED(__double2uint, double, unsigned);
    CHECK_ROUNDED(__double2ll, double, long long);
    CHECK_ROUNDED(__double2ull, double, u64);
    CHECK_ROUNDED(__int2float, int, float);
    CHECK_ROUNDED(__uint2float, unsigned, float);
    CHECK_ROUNDED(__ll2float, long long, float);
    CHECK_ROUNDED(__ull2float, u64, float);
    CHECK_ROUNDED(__double2float, double, float);
    CHECK_ROUNDED(__ll2double, long long, double);
    CHECK_ROUNDED(__ull2double, u64, double);
}
