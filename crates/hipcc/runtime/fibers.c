// Runs each work-item as a fiber, for kernels that wait in ways that vector code cannot express.
//
// All fibers of a thread take turns on one stack, and a waiting fiber's frames are copied aside.
// As on a GPU, a local variable has the same address in every work-item. A stack and guard page
// for each would exhaust the process's memory mappings on 32 cores.
//
// Lanes wait at numbered *sites* (src/cpu/lockstep.rs). Those at a wave's earliest site go on
// together, which is how a wave reconverges after a branch.
#include "runtime.h"

#include <stdlib.h>
#include <string.h>

// The low bits of a site. src/cpu/lockstep.rs repeats them.
enum { EXCHANGE, ORDER, POLL, LOCK, KIND_MASK = 3 };
// Frames are copied in whole chunks of this many bytes.
enum { CHUNK = 64 };
// Sites that are in no function.
#define AT_BARRIER (UINT64_MAX - 1)
#define FINISHED UINT64_MAX
// The high half of a site counts down with each call, so that callees finish first.
#define ONE_CALL (1ull << 32)
#define OUTERMOST (1ull << 62)

typedef struct {
    uint64_t site, offer;
    // Its frames, within guard.heap. None until it first waits.
    size_t saved_at, capacity;
    uint32_t saved_bytes;
    // The site that ends the last loop in which it tried for a lock.
    uint32_t spun_at;
    uint16_t item[3];
} Fiber;

typedef struct {
    uint64_t ready, waiting, at_barrier;
} Wave;

static _Thread_local struct {
    Body* body;
    Fiber* running;
    char* stack_top;
    void *scheduler_sp, *fiber_sp;
    size_t heap_used, heap_size;
    uint64_t active, votes, offers[WAVE_LANES];
} fibers;

#ifdef __AVX512F__
#define AVX512_REGISTERS                                                                           \
    "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",      \
        "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5",  \
        "k6", "k7",
#else
#define AVX512_REGISTERS
#endif

// Inline and without call or ret, so that the processor's return predictions stay right. It
// pushes, so no function may have a red zone.
static inline INLINE void switch_stack(void** save, void* to) {
    __asm__ volatile("push %%rbp; push %%rbx; lea 1f(%%rip), %%rax; push %%rax\n"
                     "mov %%rsp, (%0); mov %1, %%rsp; pop %%rax; jmp *%%rax\n"
                     "1: pop %%rbx; pop %%rbp"
                     : "+D"(save), "+S"(to)
                     :
                     : "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
                       "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
                       AVX512_REGISTERS "cc", "memory");
}

static inline INLINE void yield(void) { switch_stack(&fibers.fiber_sp, fibers.scheduler_sp); }

static void fiber_main(void) {
    fibers.body(&here, here.arguments);
    fibers.running->site = FINISHED;
    yield();
}

static OUTLINE void make_room(Fiber* fiber, size_t bytes) {
    fiber->saved_at = fibers.heap_used;
    fiber->capacity += bytes;
    fibers.heap_used += fiber->capacity;
    if (fibers.heap_used > fibers.heap_size) {
        fibers.heap_size = 2 * fibers.heap_used + 65536;
        void* heap = realloc(guard.heap, fibers.heap_size);
        if (!heap) aql_fail("there is no memory for the local variables of the block's threads");
        guard.heap = heap;
    }
}

// Most frames are a few words, for which a call to memcpy costs more than the copy.
static inline INLINE void copy_frames(char* to, const char* from, size_t bytes) {
    if (bytes > 16 * CHUNK) {
        memcpy(to, from, bytes);
        return;
    }
#pragma clang loop unroll(disable)
    for (size_t at = 0; at < bytes; at += CHUNK) {
        memcpy(to + at, from + at, CHUNK);
        __asm__("");
    }
}

static inline INLINE size_t in_chunks(size_t bytes) { return (bytes + CHUNK - 1) / CHUNK * CHUNK; }

static inline INLINE void resume(Fiber* fiber) {
    char *top = fibers.stack_top, *sp = top - fiber->saved_bytes;
    size_t bytes = in_chunks(fiber->saved_bytes);
    if (bytes) {
        copy_frames(top - bytes, (char*)guard.heap + fiber->saved_at, bytes);
    } else {
        void (*frame[2])(void) = {fiber_main, NULL};
        memcpy(sp -= sizeof frame, frame, sizeof frame);
    }
    for (int axis = 0; axis < 3; axis++) here.at[ITEM + axis] = fiber->item[axis];
    fibers.running = fiber;
    switch_stack(&fibers.scheduler_sp, sp);
    if (fiber->site == FINISHED) return;
    fiber->saved_bytes = top - (char*)fibers.fiber_sp;
    bytes = in_chunks(fiber->saved_bytes);
    if (bytes > fiber->capacity) make_room(fiber, bytes);
    copy_frames((char*)guard.heap + fiber->saved_at, top - bytes, bytes);
}

#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (uint64_t rest = (mask), lane; rest && (lane = __builtin_ctzll(rest), 1); rest &= rest - 1)

// The lanes of `among` that are at the earliest site.
static inline INLINE uint64_t earliest(const Fiber* lanes, uint64_t among) {
    uint64_t site = FINISHED, found = 0;
    FOR_EACH_LANE(lane, among) {
        if (lanes[lane].site < site) site = lanes[lane].site, found = 0;
        found |= (uint64_t)(lanes[lane].site == site) << lane;
    }
    return found;
}

// Lanes that have left the loop at `site` may hold the lock that the others spin on. The loop that
// they last tried in may also be one around it, or that of a second lock.
static uint64_t past_spin_loop(const Fiber* lanes, uint64_t among, uint32_t site) {
    uint64_t past = 0;
    FOR_EACH_LANE(lane, among) {
        bool needs_no_peers = (lanes[lane].site & KIND_MASK) != EXCHANGE;
        past |= (uint64_t)(lanes[lane].spun_at >= site && needs_no_peers) << lane;
    }
    return earliest(lanes, past);
}

// Runs a wave until it polls, or all its lanes have finished or reached a barrier.
static OUTLINE void run_wave(Wave* wave, Fiber* lanes) {
    for (;;) {
        FOR_EACH_LANE(lane, wave->ready) {
            resume(&lanes[lane]);
            wave->waiting |= (uint64_t)(lanes[lane].site < AT_BARRIER) << lane;
            wave->at_barrier |= (uint64_t)(lanes[lane].site == AT_BARRIER) << lane;
        }
        wave->ready = earliest(lanes, wave->waiting);
        if (!wave->ready) return;
        wave->waiting &= ~wave->ready;
        uint64_t site = lanes[__builtin_ctzll(wave->ready)].site;
        if ((site & KIND_MASK) == POLL) return;
        if ((site & KIND_MASK) == LOCK) {
            wave->ready |= past_spin_loop(lanes, wave->waiting, site);
            wave->waiting &= ~wave->ready;
            return;
        }
        if ((site & KIND_MASK) == EXCHANGE) {
            fibers.active = wave->ready;
            fibers.votes = 0;
            FOR_EACH_LANE(lane, wave->ready) {
                fibers.offers[lane] = lanes[lane].offer;
                fibers.votes |= (uint64_t)(lanes[lane].offer != 0) << lane;
            }
        }
    }
}

static void run_group(Fiber* all) {
    Wave waves[MAX_ITEMS / WAVE_LANES] = {0};
    uint32_t items = 0;
    for (uint32_t z = 0; z < here.at[EXTENT + 2]; z++)
        for (uint32_t y = 0; y < here.at[EXTENT + 1]; y++)
            for (uint32_t x = 0; x < here.at[EXTENT]; x++, items++) {
                Fiber* fiber = &all[items];
                *fiber = (Fiber){.site = OUTERMOST, .item = {x, y, z}};
                waves[items / WAVE_LANES].ready |= 1ull << items % WAVE_LANES;
            }
    fibers.heap_used = 0;
    uint32_t count = (items + WAVE_LANES - 1) / WAVE_LANES;
    for (uint64_t ready = 1; ready;) {
        ready = 0;
        for (uint32_t wave = 0; wave < count; wave++) {
            run_wave(&waves[wave], &all[wave * WAVE_LANES]);
            ready |= waves[wave].ready;
        }
        if (ready) {
            aql_polled();
            continue;
        }
        for (uint32_t wave = 0; wave < count; wave++) {
            ready |= waves[wave].ready = waves[wave].at_barrier;
            waves[wave].at_barrier = 0;
        }
    }
}

// Only under aql_run_guarded.
OUTLINE void aql_run_fibers(const Batch* batch, Body* body, uint64_t stack_bytes) {
    start(&here, batch);
    char* top = batch->stack(stack_bytes);
    if (!top) aql_fail("there is no memory for its stack");
    // The scheduler's table lies above the frames, since the caller's stack may be small.
    Fiber* all = (Fiber*)top - MAX_ITEMS;
    fibers.stack_top = (char*)all;
    fibers.body = body;
    fibers.heap_size = 0;
    guard.is_on_fibers = true;
    for (uint32_t left = batch->end - batch->first; left > 0; left--, advance(&here, 1)) {
        measure_group(&here);
        run_group(all);
    }
}

INLINE void aql_barrier(void) {
    uint64_t site = fibers.running->site;
    fibers.running->site = AT_BARRIER;
    yield();
    fibers.running->site = site;
}

// A function that is on fibers in one kernel may run without them in another.
#define ON_FIBERS(statement)                                                                       \
    do {                                                                                           \
        if (guard.is_on_fibers) statement;                                                         \
    } while (0)

// Says at which site the next wait is.
INLINE void aql_at_site(uint32_t site) {
    ON_FIBERS(fibers.running->site = (fibers.running->site & -ONE_CALL) | site);
}

INLINE void aql_converge(void) { ON_FIBERS(yield()); }
INLINE void aql_spin_until(uint32_t site) { fibers.running->spun_at = site; }
INLINE void aql_descend(void) { ON_FIBERS(fibers.running->site -= ONE_CALL); }
INLINE void aql_ascend(void) { ON_FIBERS(fibers.running->site += ONE_CALL); }

// Offers a value to the lanes of the wave that are at the same site, and waits for theirs.
static inline INLINE void exchange(uint32_t value) {
    fibers.running->offer = value;
    yield();
}

INLINE void aql_wave_barrier(void) { exchange(0); }
INLINE uint64_t aql_ballot(bool vote) { return exchange(vote), fibers.votes; }

INLINE uint32_t aql_shuffle(uint32_t value, uint32_t from) {
    exchange(value);
    from %= WAVE_LANES;
    return fibers.active >> from & 1 ? fibers.offers[from] : 0;
}
