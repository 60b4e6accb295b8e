// The GPU's intrinsics and its kernel library. llvm.amdgcn.a.b.i32 is llvm_amdgcn_a_b_i32 or,
// if the types agree, llvm_amdgcn_a_b.
#include "runtime.h"

#include <stdlib.h>
#include <time.h>

// Places

#define AXIS(name, axis)                                                                           \
    uint32_t llvm_amdgcn_workitem_id_##name(void) { return aql_place(ITEM + axis); }               \
    uint32_t llvm_amdgcn_workgroup_id_##name(void) { return aql_place(GROUP + axis); }
AXIS(x, 0)
AXIS(y, 1)
AXIS(z, 2)

size_t __ockl_get_local_id(uint32_t axis) { return axis < 3 ? aql_place(ITEM + axis) : 0; }
size_t __ockl_get_group_id(uint32_t axis) { return axis < 3 ? aql_place(GROUP + axis) : 0; }
size_t __ockl_get_num_groups(uint32_t axis) { return axis < 3 ? aql_place(GROUPS + axis) : 1; }
size_t __ockl_get_global_size(uint32_t axis) { return axis < 3 ? aql_place(ITEMS + axis) : 1; }
size_t __ockl_get_local_size(uint32_t axis) { return axis < 3 ? aql_place(EXTENT + axis) : 1; }
// Also __ockl_get_local_size, unless the source was compiled for workgroups of unequal size.
size_t __ockl_get_enqueued_local_size(uint32_t axis) {
    return axis < 3 ? aql_place(SIZE + axis) : 1;
}
size_t __ockl_get_global_id(uint32_t axis) {
    return axis < 3 ? aql_place(GROUP + axis) * aql_place(SIZE + axis) + aql_place(ITEM + axis) : 0;
}
size_t __ockl_get_local_linear_id(void) { return flat_item(); }
const void* llvm_amdgcn_dispatch_ptr(void) { return aql_packet(); }
const void* llvm_amdgcn_kernarg_segment_ptr(void) { return aql_arguments(); }
const void* llvm_amdgcn_implicitarg_ptr(void) { return aql_hidden_arguments(); }

// Workgroups

void llvm_amdgcn_s_barrier(void) { aql_barrier(); }

// The update is atomic so that it is not taken for an access that no other work-item makes.
#define REDUCE_OVER_GROUP(name, identity)                                                          \
    int __ockl_wgred_##name##_i32(int value) {                                                     \
        static _Thread_local int all;                                                              \
        aql_barrier();                                                                             \
        all = identity;                                                                            \
        aql_barrier();                                                                             \
        __atomic_fetch_##name(&all, value, __ATOMIC_RELAXED);                                      \
        aql_barrier();                                                                             \
        int result = all;                                                                          \
        aql_barrier();                                                                             \
        return result;                                                                             \
    }
REDUCE_OVER_GROUP(add, 0)
REDUCE_OVER_GROUP(and, -1)
REDUCE_OVER_GROUP(or, 0)

// Generic code over cooperative groups mentions these, and may never call them.
int __ockl_grid_is_valid(void) { return 0; }
int __ockl_multi_grid_is_valid(void) { return 0; }
#define NO_GRID_GROUPS(result, name)                                                               \
    result __ockl_##name(void) { aql_fail("groups that span blocks cannot work on the CPU"); }
NO_GRID_GROUPS(void, grid_sync)
NO_GRID_GROUPS(void, multi_grid_sync)
NO_GRID_GROUPS(uint32_t, multi_grid_size)
NO_GRID_GROUPS(uint32_t, multi_grid_thread_rank)
NO_GRID_GROUPS(uint32_t, multi_grid_num_grids)
NO_GRID_GROUPS(uint32_t, multi_grid_grid_rank)

// Waves

static inline INLINE uint64_t ballot(bool vote) { return aql_exchange(vote), aql_votes(); }
static inline INLINE uint64_t lanes_below(void) { return (1ull << lane()) - 1; }

// An inactive lane offers 0.
static inline INLINE uint64_t read_lane(uint64_t value, uint32_t from) {
    aql_exchange(value);
    from %= WAVE_LANES;
    return aql_active_lanes() >> from & 1 ? aql_offer_of(from) : 0;
}

static inline INLINE uint64_t read_first_lane(uint64_t value) {
    aql_exchange(value);
    return aql_offer_of(__builtin_ctzll(aql_active_lanes()));
}

uint32_t llvm_amdgcn_wavefrontsize(void) { return WAVE_LANES; }
void llvm_amdgcn_wave_barrier(void) { aql_exchange(0); }
uint64_t llvm_amdgcn_ballot(bool vote) { return ballot(vote); }
uint32_t llvm_amdgcn_ballot_i32(bool vote) { return ballot(vote); }
bool __ockl_wfany_i32(int vote) { return ballot(vote) != 0; }
bool __ockl_wfall_i32(int vote) { return ballot(!vote) == 0; }
uint32_t __ockl_lane_u32(void) { return lane(); }
uint32_t __ockl_activelane_u32(void) { return __builtin_popcountll(ballot(true) & lanes_below()); }
uint32_t llvm_amdgcn_readfirstlane(uint32_t value) { return read_first_lane(value); }
uint64_t llvm_amdgcn_readfirstlane_i64(uint64_t value) { return read_first_lane(value); }
uint32_t llvm_amdgcn_readlane(uint32_t value, uint32_t from) { return read_lane(value, from); }
uint32_t llvm_amdgcn_ds_bpermute(uint32_t byte, uint32_t value) {
    return read_lane(value, byte / 4);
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

// Of lanes that write to the same one, the highest wins.
uint32_t llvm_amdgcn_ds_permute(uint32_t byte, uint32_t value) {
    aql_exchange((uint64_t)(byte / 4 % WAVE_LANES) << 32 | value);
    uint32_t received = 0;
    for (uint32_t from = 0; from < WAVE_LANES; from++)
        if (aql_active_lanes() >> from & 1 && aql_offer_of(from) >> 32 == lane())
            received = aql_offer_of(from);
    return received;
}

uint32_t llvm_amdgcn_ds_swizzle(uint32_t value, uint32_t pattern) {
    uint32_t own = lane();
    if (pattern >= 0xc000)
        aql_fail("the rotating and FFT patterns of ds_swizzle cannot work on the CPU");
    if (pattern & 0x8000) return read_lane(value, (own & ~3u) | (pattern >> 2 * (own & 3) & 3));
    uint32_t within = ((own & pattern) | pattern >> 5) ^ pattern >> 10;
    return read_lane(value, (own & 32) | (within & 31));
}

// LLVM numbers the integer predicates from 32: eq, ne, ugt, uge, ult, ule, then the signed four.
#define INTEGER_BALLOT(bits)                                                                       \
    uint64_t llvm_amdgcn_icmp_i64_i##bits(uint##bits##_t a, uint##bits##_t b,                      \
                                          uint32_t predicate) {                                    \
        bool is_less = predicate < 38 ? a < b : (int##bits##_t)a < (int##bits##_t)b;               \
        if (predicate < 34) return ballot((a == b) == (predicate == 32));                          \
        return ballot(a == b ? predicate & 1 : is_less == !(predicate & 2));                       \
    }
INTEGER_BALLOT(32)
INTEGER_BALLOT(64)

// A floating-point predicate has a bit for each of equal, greater, less and unordered.
#define REAL_BALLOT(suffix, type)                                                                  \
    uint64_t llvm_amdgcn_fcmp_i64_##suffix(type a, type b, uint32_t predicate) {                   \
        return ballot(predicate & (a == b ? 1 : a > b ? 2 : a < b ? 4 : 8));                       \
    }
REAL_BALLOT(f32, float)
REAL_BALLOT(f64, double)

// Scheduling hints

void llvm_amdgcn_s_sleep(uint32_t cycles) { (void)cycles, __builtin_ia32_pause(); }
void llvm_amdgcn_s_setprio(uint16_t priority) { (void)priority; }
void llvm_amdgcn_s_waitcnt(uint32_t counts) { (void)counts, aql_exchange(0); }
void llvm_amdgcn_sched_barrier(uint32_t mask) { (void)mask; }

// Atomics that are intrinsics in some versions of clang

#define ATOMIC_UPDATE(type, name, next)                                                            \
    type llvm_amdgcn_##name(type* at, type operand, uint32_t order, uint32_t scope,                \
                            bool is_volatile) {                                                    \
        (void)order, (void)scope, (void)is_volatile;                                               \
        type old, new;                                                                             \
        __atomic_load(at, &old, __ATOMIC_RELAXED);                                                 \
        do new = (next);                                                                           \
        while (                                                                                    \
            !__atomic_compare_exchange(at, &old, &new, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)); \
        return old;                                                                                \
    }
ATOMIC_UPDATE(uint32_t, atomic_inc_i32, old >= operand ? 0 : old + 1)
ATOMIC_UPDATE(uint64_t, atomic_inc_i64, old >= operand ? 0 : old + 1)
ATOMIC_UPDATE(uint32_t, atomic_dec_i32, old == 0 || old > operand ? operand : old - 1)
ATOMIC_UPDATE(uint64_t, atomic_dec_i64, old == 0 || old > operand ? operand : old - 1)
ATOMIC_UPDATE(float, ds_fadd, old + operand)
ATOMIC_UPDATE(float, ds_fmin, __builtin_fminf(old, operand))
ATOMIC_UPDATE(float, ds_fmax, __builtin_fmaxf(old, operand))

void __ockl_atomic_add_noret_f32(float* at, float value) {
    llvm_amdgcn_ds_fadd(at, value, 0, 0, 0);
}

// Clocks

OUTLINE uint64_t aql_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

uint64_t llvm_readcyclecounter(void) { return aql_clock(); }
uint64_t llvm_readsteadycounter(void) { return aql_clock(); }
uint64_t llvm_amdgcn_s_memtime(void) { return aql_clock(); }
uint64_t llvm_amdgcn_s_memrealtime(void) { return aql_clock(); }
uint64_t __ockl_steadyctr_u64(void) { return aql_clock(); }
uint64_t __ockl_cyclectr_u64(void) { return aql_clock(); }

// Failures

_Noreturn void llvm_trap(void) { aql_trap(); }
_Noreturn void llvm_ubsantrap(uint8_t check) {
    (void)check, aql_fail("a sanitizer's check failed");
}
void llvm_debugtrap(void) { aql_fail("it reached a breakpoint"); }

_Noreturn void __aqlgraph_assert_fail(const char* condition, const char* file, unsigned line,
                                      const char* function) {
    aql_fail_assertion(condition, file, line, function);
}

// The heap is the process's, which needs no setting up.

OUTLINE uint64_t aql_allocate(uint64_t bytes) { return bytes ? (uintptr_t)malloc(bytes) : 0; }
OUTLINE void aql_release(uint64_t address) { free((void*)address); }
uint64_t __ockl_dm_alloc(uint64_t bytes) { return aql_allocate(bytes); }
void __ockl_dm_dealloc(uint64_t address) { aql_release(address); }
