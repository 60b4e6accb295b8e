// What the files of the support code share. They are compiled as one unit.
//
// Functions named aql_* are primitives. They are linked after the kernels have been inlined and
// analysed, so the passes see each call (src/cpu/effects.rs). The rest is inlined before.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INLINE __attribute__((always_inline))
#define OUTLINE __attribute__((noinline))

enum { WAVE_LANES = 64, MAX_ITEMS = 1024 };

// The start of an AQL kernel dispatch packet.
typedef struct {
    uint16_t header, setup, group_size[3], reserved;
    uint32_t grid_items[3];
} Packet;

// Indices into Place::at, each the first of three axes. src/cpu/place.rs repeats them.
enum {
    ITEM = 0,    // within the workgroup
    GROUP = 3,   // within the grid
    SIZE = 6,    // of a whole workgroup
    EXTENT = 9,  // of this workgroup, which may be cut short by the end of the grid
    GROUPS = 12, // of the grid
    ITEMS = 15,  // of the grid
    ROW = 18,    // one number: the work-items to run along x, which may span workgroups
};

// Where in its dispatch a workgroup or work-item is.
typedef struct {
    uint32_t at[ROW + 1];
    const Packet* packet;
    const void* arguments;
} Place;

// Workgroups to run, as the engine asks for them.
typedef struct {
    const Packet* packet;
    const void* arguments;
    uint32_t first, end;
    void* (*stack)(size_t bytes);
} Batch;

// What a kernel that may wait for other workgroups, streams or the host gets in place of a Batch.
typedef struct {
    Batch batch;
    const char* (*wait)(void* waiter, bool is_for_grid);
    void* waiter;
    bool is_cooperative;
} WaitingBatch;

// A kernel, for a work-item or, if it has its own loops, a workgroup.
typedef void Body(const Place* place, const void* arguments);

uint32_t aql_place(uint32_t index);
uint32_t aql_lane(void);
_Noreturn void aql_fail(const char* what);

// Waits for all work-items of the workgroup that have not returned.
void aql_barrier(void);

// Only for a kernel that may wait. Each pass of a loop that polls calls this, so that what it waits
// for gets a thread. It fails if another workgroup has.
void aql_polled(void);

// The active lanes of a wave do each of these together. A shuffle gives the `value` of the lane
// `from`, modulo the wave's lanes, or 0 if that is not active.
uint32_t aql_shuffle(uint32_t value, uint32_t from);
uint64_t aql_ballot(bool vote);
void aql_wave_barrier(void);

static inline INLINE uint32_t flat_item(void) {
    uint32_t row = aql_place(ITEM + 2) * aql_place(EXTENT + 1) + aql_place(ITEM + 1);
    return row * aql_place(EXTENT) + aql_place(ITEM);
}

static inline INLINE uint32_t lane(void) { return aql_lane(); }
