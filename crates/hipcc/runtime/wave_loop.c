// Runs the waves of each workgroup in turn, for kernels that src/cpu/waves has vectorised.
#include "runtime.h"

#include <stdlib.h>
#include <string.h>

enum { STRIP = 8, ARRAY_LENGTH = WAVE_LANES + STRIP, VECTOR_BYTES = 32 };

// Why a wave stopped. src/cpu/waves/control.rs repeats them.
enum { WAVE_FINISHED, WAVE_AT_BARRIER, WAVE_SPINNING };

// src/cpu/waves/frame.rs repeats the layout. The wave's frame follows it.
typedef struct {
    uint64_t resume; // Where it goes on, or 0 at the start
    uint64_t step;   // The lanes in a strip
    uint64_t lanes;
    char* variables;
    uint32_t items[3][ARRAY_LENGTH];
} WaveState;

typedef struct {
    uint64_t frame_bytes, scratch_bytes, variable_bytes;
    // The axis along which the code expects ids to rise within a strip.
    uint64_t axis;
    // It also expects a workgroup's size along that axis to be a multiple of a strip.
    uint64_t needs_whole_strips;
    // A wave may stop before it has finished, so each needs its own variables.
    uint64_t suspends;
} WaveNeeds;

typedef uint32_t WaveBody(const Place*, const void* arguments, WaveState*, char* scratch);

// Whether each strip lies in one row, and starts at a multiple of its length.
static inline INLINE bool has_whole_strips(const WaveNeeds* needs) {
    const uint32_t* extent = &here.at[EXTENT];
    uint32_t axis = needs->axis, below = 1, above = 1;
    for (uint32_t other = 0; other < 3; other++) {
        if (other < axis) below *= extent[other];
        if (other > axis) above *= extent[other];
    }
    bool is_round = (extent[axis] | here.at[SIZE + axis]) % STRIP == 0;
    return below == 1 && (is_round || (above == 1 && !needs->needs_whole_strips));
}

// Shares the workgroup's work-items among waves that lie `pitch` apart, and counts those.
static OUTLINE uint32_t form_waves(char* waves, size_t pitch, char* variables,
                                   const WaveNeeds* needs) {
    const uint32_t* extent = &here.at[EXTENT];
    uint32_t items = extent[0] * extent[1] * extent[2], count = 0, at[3] = {0, 0, 0};
    uint32_t step = has_whole_strips(needs) ? STRIP : 1, axis = step == 1 ? 0 : needs->axis;
    for (uint32_t first = 0; first < items; first += WAVE_LANES, count++) {
        WaveState* wave = (WaveState*)(waves + count * pitch);
        uint32_t lanes = least(items - first, WAVE_LANES);
        wave->step = step;
        wave->lanes = UINT64_MAX >> (WAVE_LANES - lanes);
        wave->variables = variables + (needs->suspends ? count * needs->variable_bytes : 0);
        for (uint32_t lane = 0; lane < lanes; lane += step) {
            for (uint32_t each = 0; each < 3; each++)
                for (uint32_t k = 0; k < STRIP; k++)
                    wave->items[each][lane + k] = at[each] + (each == axis ? k : 0);
            at[axis] += step;
            for (uint32_t each = axis; each < 2 && at[each] >= extent[each]; each++)
                at[each] = 0, at[each + 1]++;
        }
    }
    return count;
}

static inline INLINE void run_waves(WaveBody* body, char* waves, size_t pitch, uint32_t count,
                                    char* scratch) {
    for (uint32_t at = 0; at < count; at++) ((WaveState*)(waves + at * pitch))->resume = 0;
    // A barrier waits only for the waves that have not finished.
    for (uint32_t ready = (1u << count) - 1, at_barrier = 0; ready;) {
        uint32_t spinning = 0;
        for (; ready; ready &= ready - 1) {
            uint32_t at = __builtin_ctz(ready);
            uint32_t status =
                body(&here, here.arguments, (WaveState*)(waves + at * pitch), scratch);
            at_barrier |= (uint32_t)(status == WAVE_AT_BARRIER) << at;
            spinning |= (uint32_t)(status == WAVE_SPINNING) << at;
        }
        ready = spinning ? spinning : at_barrier;
        at_barrier &= ~ready;
    }
}

// Only under aql_run_guarded. `setting` is the address of the kernel's needs.
OUTLINE void aql_run_waves(const Batch* batch, Body* body, uint64_t setting) {
    const WaveNeeds* needs = (const WaveNeeds*)setting;
    start(&here, batch);
    size_t most = (here.at[SIZE] * here.at[SIZE + 1] * here.at[SIZE + 2] - 1) / WAVE_LANES + 1;
    size_t pitch = sizeof(WaveState) + needs->frame_bytes;
    size_t bytes =
        most * pitch + needs->scratch_bytes + (needs->suspends ? most : 1) * needs->variable_bytes;
    if (!(guard.heap = malloc(bytes + VECTOR_BYTES)))
        aql_fail("there is no memory for the local variables of the block's threads");
    char* waves = (char*)guard.heap + -(uintptr_t)guard.heap % VECTOR_BYTES;
    char *scratch = waves + most * pitch, *variables = scratch + needs->scratch_bytes;

    uint32_t count = 0, formed[3] = {0};
    for (uint32_t left = batch->end - batch->first; left > 0; left--, advance(&here, 1)) {
        measure_group(&here);
        const uint32_t* extent = &here.at[EXTENT];
        if (formed[0] != extent[0] || formed[1] != extent[1] || formed[2] != extent[2]) {
            memcpy(formed, extent, sizeof formed);
            count = form_waves(waves, pitch, variables, needs);
        }
        run_waves((WaveBody*)(void*)body, waves, pitch, count, scratch);
    }
}

// Fills the table that a shuffle reads.
OUTLINE void aql_publish(uint32_t* restrict table, const uint32_t* restrict values,
                         uint64_t lanes) {
    memcpy(table, values, WAVE_LANES * sizeof *table);
    for (uint64_t idle = ~lanes; idle; idle &= idle - 1) table[__builtin_ctzll(idle)] = 0;
}

// A strip's addresses. A vector follows for each of the `count` elements that a lane moves.
typedef struct {
    char* addresses[STRIP];
    char vectors[];
} Transfer;

static inline INLINE void transfer(Transfer* strip, uint32_t lanes, uint32_t bytes, uint32_t count,
                                   bool stores) {
    for (; lanes; lanes &= lanes - 1) {
        uint32_t lane = __builtin_ctz(lanes);
        for (uint32_t at = 0; at < count; at++) {
            char *far = strip->addresses[lane] + at * bytes,
                 *own = strip->vectors + (at * STRIP + lane) * bytes;
            char *to = stores ? far : own, *from = stores ? own : far;
            if (bytes == 4)
                memcpy(to, from, 4);
            else if (bytes == 8)
                memcpy(to, from, 8);
            else if (bytes == 2)
                memcpy(to, from, 2);
            else
                *to = *from;
        }
    }
}

OUTLINE void aql_gather(Transfer* strip, uint32_t lanes, uint32_t bytes, uint32_t count) {
    transfer(strip, lanes, bytes, count, false);
}

OUTLINE void aql_scatter(Transfer* strip, uint32_t lanes, uint32_t bytes, uint32_t count) {
    transfer(strip, lanes, bytes, count, true);
}
