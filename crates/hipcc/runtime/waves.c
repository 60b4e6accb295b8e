// The GPU's intrinsics that work across the lanes of a wave.
//
// Each is arithmetic around `aql_ballot` and `aql_shuffle`, which all its lanes reach together. The
// arguments that choose a pattern are constants, so inlining leaves only the chosen one.
#include "runtime.h"

void llvm_amdgcn_wave_barrier(void) { aql_wave_barrier(); }
void llvm_amdgcn_s_waitcnt(uint32_t counts) { (void)counts, aql_wave_barrier(); }

// Counting lanes

static inline INLINE uint64_t lanes_below(void) { return (1ull << lane()) - 1; }

uint32_t llvm_amdgcn_wavefrontsize(void) { return WAVE_LANES; }
uint32_t __ockl_lane_u32(void) { return lane(); }
uint32_t __ockl_activelane_u32(void) {
    return __builtin_popcountll(aql_ballot(true) & lanes_below());
}

// `mask` is usually all ones, and then these add up to the lane.
uint32_t llvm_amdgcn_mbcnt_lo(uint32_t mask, uint32_t base) {
    return base +
           (mask == UINT32_MAX ? least(lane(), 32) : __builtin_popcount(mask & lanes_below()));
}
uint32_t llvm_amdgcn_mbcnt_hi(uint32_t mask, uint32_t base) {
    uint32_t all = lane() - least(lane(), 32);
    return base + (mask == UINT32_MAX ? all : __builtin_popcount(mask & lanes_below() >> 32));
}

// Votes

uint64_t llvm_amdgcn_ballot(bool vote) { return aql_ballot(vote); }
uint32_t llvm_amdgcn_ballot_i32(bool vote) { return aql_ballot(vote); }
bool llvm_amdgcn_inverse_ballot(uint64_t lanes) { return lanes >> lane() & 1; }
bool __ockl_wfany_i32(int vote) { return aql_ballot(vote) != 0; }
bool __ockl_wfall_i32(int vote) { return aql_ballot(!vote) == 0; }

// LLVM numbers the integer predicates from 32: eq, ne, ugt, uge, ult, ule, then the signed four.
#define INTEGER_BALLOT(bits)                                                                       \
    INLINE uint64_t llvm_amdgcn_icmp_i64_i##bits(uint##bits##_t a, uint##bits##_t b,               \
                                                 uint32_t predicate) {                             \
        bool is_less = predicate < 38 ? a < b : (int##bits##_t)a < (int##bits##_t)b;               \
        return aql_ballot(predicate < 34 ? (a == b) == (predicate == 32)                           \
                          : a == b       ? predicate & 1                                           \
                                         : is_less == !(predicate & 2));                                 \
    }
INTEGER_BALLOT(32)
INTEGER_BALLOT(64)

// A floating-point predicate has a bit for each of equal, greater, less and unordered.
#define REAL_BALLOT(suffix, type)                                                                  \
    INLINE uint64_t llvm_amdgcn_fcmp_i64_##suffix(type a, type b, uint32_t predicate) {            \
        return aql_ballot(predicate & (a == b ? 1 : a > b ? 2 : a < b ? 4 : 8));                   \
    }
REAL_BALLOT(f32, float)
REAL_BALLOT(f64, double)

// Reading and writing one lane

static inline INLINE uint32_t first_lane(void) { return __builtin_ctzll(aql_ballot(true)); }

static inline INLINE uint64_t read_wide(uint64_t value, uint32_t from) {
    uint64_t low = aql_shuffle(value, from), high = aql_shuffle(value >> 32, from);
    return high << 32 | low;
}

uint32_t llvm_amdgcn_readlane(uint32_t value, uint32_t from) { return aql_shuffle(value, from); }
uint64_t llvm_amdgcn_readlane_i64(uint64_t value, uint32_t from) { return read_wide(value, from); }
uint32_t llvm_amdgcn_readfirstlane(uint32_t value) { return aql_shuffle(value, first_lane()); }
uint64_t llvm_amdgcn_readfirstlane_i64(uint64_t value) { return read_wide(value, first_lane()); }

uint32_t llvm_amdgcn_writelane(uint32_t value, uint32_t to, uint32_t old) {
    return lane() == to % WAVE_LANES ? value : old;
}

// Permutes, which name a lane by the address of its word

uint32_t llvm_amdgcn_ds_bpermute(uint32_t byte, uint32_t value) {
    return aql_shuffle(value, byte / 4);
}

// The lanes whose `to` has this lane's value in `bit`.
static inline INLINE uint64_t agreeing(uint32_t to, uint32_t bit) {
    return aql_ballot(to & bit) ^ (lane() & bit ? 0 : UINT64_MAX);
}

// Of lanes that write to the same one, the highest wins.
uint32_t llvm_amdgcn_ds_permute(uint32_t byte, uint32_t value) {
    uint32_t to = byte / 4;
    uint64_t senders = aql_ballot(true) & agreeing(to, 1) & agreeing(to, 2) & agreeing(to, 4) &
                       agreeing(to, 8) & agreeing(to, 16) & agreeing(to, 32);
    uint32_t received = aql_shuffle(value, 63 - __builtin_clzll(senders | 1));
    return senders ? received : 0;
}

// Swizzles and DPP, which name lanes by a pattern

static inline INLINE uint32_t within_quad(uint32_t own, uint32_t pattern) {
    return (own & ~3u) | (pattern >> 2 * (own & 3) & 3);
}

// A swizzle keeps to each half of the wave.
static inline INLINE uint32_t swizzled(uint32_t own, uint32_t pattern) {
    uint32_t kept = pattern & 31, middle = pattern >> 5 & 31;
    // The order of an FFT
    if (pattern >= 0xe000)
        return __builtin_bitreverse32(own) >> 27 >> __builtin_popcount(kept) | (own & kept);
    // A rotation
    if (pattern >= 0xc000)
        return (own & kept) | ((own + (pattern & 0x400 ? -middle : middle)) & ~kept);
    if (pattern >= 0x8000) return within_quad(own, pattern);
    return ((own & kept) | middle) ^ pattern >> 10;
}

INLINE uint32_t llvm_amdgcn_ds_swizzle(uint32_t value, uint32_t pattern) {
    return aql_shuffle(value, (lane() & 32) | (swizzled(lane(), pattern) & 31));
}

// The lane that `own` reads under a DPP control, or a number past the wave. A row has 16 lanes.
static inline INLINE uint32_t dpp_source(uint32_t own, uint32_t control) {
    uint32_t row = own & ~15u, at = own & 15, by = control & 15, none = WAVE_LANES;
    if (control <= 0xff) return within_quad(own, control);
    switch (control & ~15u) {
    case 0x100: return at + by < 16 ? own + by : none; // row_shl
    case 0x110: return at >= by ? own - by : none;     // row_shr
    case 0x120: return row | ((at - by) & 15);         // row_ror
    case 0x150: return row | by;                       // row_share
    case 0x160: return own ^ by;                       // row_xmask
    }
    switch (control) {
    case 0x130: return own + 1;                // wave_shl
    case 0x134: return (own + 1) % WAVE_LANES; // wave_rol
    case 0x138: return own - 1;                // wave_shr
    case 0x13c: return (own - 1) % WAVE_LANES; // wave_ror
    case 0x140: return own ^ 15;               // row_mirror
    case 0x141: return own ^ 7;                // row_half_mirror
    case 0x142: return row - 1;                // row_bcast:15
    case 0x143: return own >= 32 ? 31 : none;  // row_bcast:31
    }
    aql_fail("no GPU has this DPP control");
}

// A lane outside `rows` or `banks` keeps `old`. So does one without an active source, unless
// `reads_zero`.
static inline INLINE uint32_t dpp(uint32_t old, uint32_t value, uint32_t control, uint32_t rows,
                                  uint32_t banks, bool reads_zero) {
    uint32_t own = lane(), from = dpp_source(own, control);
    bool has_source = from < WAVE_LANES;
    if (!reads_zero) has_source &= aql_ballot(true) >> from % WAVE_LANES;
    uint32_t read = aql_shuffle(value, from);
    bool is_in_rows = (rows == 15) | (rows >> own / 16 & 1);
    bool is_in_banks = (banks == 15) | (banks >> own / 4 % 4 & 1);
    return is_in_rows & is_in_banks & (has_source | reads_zero) ? (has_source ? read : 0) : old;
}

#define DPP_PATTERN uint32_t control, uint32_t rows, uint32_t banks, bool reads_zero

INLINE uint32_t llvm_amdgcn_update_dpp(uint32_t old, uint32_t value, DPP_PATTERN) {
    return dpp(old, value, control, rows, banks, reads_zero);
}

INLINE uint64_t llvm_amdgcn_update_dpp_i64(uint64_t old, uint64_t value, DPP_PATTERN) {
    uint64_t low = dpp(old, value, control, rows, banks, reads_zero);
    uint64_t high = dpp(old >> 32, value >> 32, control, rows, banks, reads_zero);
    return high << 32 | low;
}
