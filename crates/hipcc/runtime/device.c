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

// Scheduling hints

void llvm_amdgcn_s_sleep(uint32_t cycles) { (void)cycles, __builtin_ia32_pause(); }
void llvm_amdgcn_s_setprio(uint16_t priority) { (void)priority; }
void llvm_amdgcn_sched_barrier(uint32_t mask) { (void)mask; }
void llvm_amdgcn_iglp_opt(uint32_t strategy) { (void)strategy; }
void llvm_amdgcn_sched_group_barrier(uint32_t mask, uint32_t size, uint32_t id) {
    (void)mask, (void)size, (void)id;
}

// All memory is of one kind here, so code that chooses an instruction by these takes global memory's.
bool llvm_amdgcn_is_shared(const void* address) { return (void)address, false; }
bool llvm_amdgcn_is_private(const void* address) { return (void)address, false; }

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
