// Runs a batch of workgroups, and tells work-items where they are.
#include "runtime.h"

#include <stdio.h>
#include <stdlib.h>

// The running work-item. A kernel with its own loops sets it only for callees that ask.
static _Thread_local Place here;

static _Thread_local struct {
    void* escape[5];
    // Freed after the batch, however it ends.
    void* heap;
    // Only the `assert` of AMD's headers writes to stderr, and it then traps.
    bool has_complained;
    bool is_on_fibers;
    char message[1024];
} guard;

// The instruction sets that this code needs, as the descriptor lists them.
const char aql_cpu_features[] = ""
#ifdef __SSE4_2__
                                " sse4.2"
#endif
#ifdef __AVX__
                                " avx"
#endif
#ifdef __AVX2__
                                " avx2"
#endif
#ifdef __FMA__
                                " fma"
#endif
#ifdef __F16C__
                                " f16c"
#endif
#ifdef __BMI2__
                                " bmi2"
#endif
#ifdef __AVX512F__
                                " avx512f"
#endif
#ifdef __AVX512VL__
                                " avx512vl"
#endif
#ifdef __AVX512BW__
                                " avx512bw"
#endif
    ;

static inline INLINE uint32_t least(uint32_t a, uint32_t b) { return a < b ? a : b; }

static inline INLINE void measure_axis(Place* place, int axis) {
    uint32_t size = place->packet->group_size[axis], items = place->packet->grid_items[axis];
    place->at[SIZE + axis] = size;
    place->at[ITEMS + axis] = items;
    place->at[GROUPS + axis] = items <= size ? 1 : (items - 1) / size + 1;
}

static inline INLINE uint32_t items_left(const Place* place, int axis) {
    return place->at[ITEMS + axis] - place->at[GROUP + axis] * place->at[SIZE + axis];
}

// The place of the batch's first workgroup, without its extent.
static inline INLINE void start(Place* place, const Batch* batch) {
    *place = (Place){.packet = batch->packet, .arguments = batch->arguments};
    measure_axis(place, 0);
    measure_axis(place, 1);
    measure_axis(place, 2);
    if (batch->first > 0) {
        uint32_t row = batch->first / place->at[GROUPS];
        place->at[GROUP] = batch->first % place->at[GROUPS];
        place->at[GROUP + 1] = row % place->at[GROUPS + 1];
        place->at[GROUP + 2] = row / place->at[GROUPS + 1];
    }
}

static inline INLINE void measure_group(Place* place) {
    place->at[EXTENT] = least(place->at[SIZE], items_left(place, 0));
    place->at[EXTENT + 1] = least(place->at[SIZE + 1], items_left(place, 1));
    place->at[EXTENT + 2] = least(place->at[SIZE + 2], items_left(place, 2));
}

// Along the axes of `idle`, only the first work-item runs. See src/cpu/analysis/hazards.rs.
static inline INLINE void skip_idle(Place* place, uint32_t idle) {
    for (int axis = 0; axis < 3; axis++)
        if (idle >> axis & 1) place->at[EXTENT + axis] = 1;
    if (idle & 1) place->at[ROW] = 1;
}

static inline INLINE void advance(Place* place, uint32_t groups) {
    if ((place->at[GROUP] += groups) == place->at[GROUPS]) {
        place->at[GROUP] = 0;
        if (++place->at[GROUP + 1] == place->at[GROUPS + 1]) {
            place->at[GROUP + 1] = 0;
            ++place->at[GROUP + 2];
        }
    }
}

// For a kernel with its own loops. Neighbours along x run as one wide workgroup if their size is
// the low half of `setting`, or that is UINT32_MAX. The high half has the idle axes.
OUTLINE void aql_run_groups(const Batch* batch, Body* body, uint64_t setting) {
    uint32_t joinable = setting, idle = setting >> 32;
    Place place;
    start(&place, batch);
    bool joins = !(idle & 1) && (joinable == UINT32_MAX || joinable == place.at[SIZE]);
    // This keeps a row under 2^30 work-items.
    uint32_t most = joins ? 1 << 20 : 1;
    for (uint32_t left = batch->end - batch->first; left > 0;) {
        uint32_t groups = least(least(left, most), place.at[GROUPS] - place.at[GROUP]);
        measure_group(&place);
        place.at[ROW] = least(groups * place.at[SIZE], items_left(&place, 0));
        skip_idle(&place, idle);
        body(&place, batch->arguments);
        advance(&place, groups);
        left -= groups;
    }
}

// For a kernel whose work-items never wait for each other. The low half of `setting` says whether it
// asks where it is, and the high half has the idle axes.
OUTLINE void aql_run_items(const Batch* batch, Body* body, uint64_t setting) {
    uint32_t needs_place = setting, idle = setting >> 32;
    const uint32_t* grid = batch->packet->grid_items;
    const uint16_t* size = batch->packet->group_size;
    if (!needs_place && grid[0] <= size[0] && grid[1] <= size[1] && grid[2] <= size[2]) {
        for (uint32_t left = idle ? 1 : grid[0] * grid[1] * grid[2]; left > 0; left--)
            body(NULL, batch->arguments);
        return;
    }
    start(&here, batch);
    for (uint32_t left = batch->end - batch->first; left > 0; left--, advance(&here, 1)) {
        measure_group(&here);
        skip_idle(&here, idle);
        for (here.at[ITEM + 2] = 0; here.at[ITEM + 2] < here.at[EXTENT + 2]; here.at[ITEM + 2]++)
            for (here.at[ITEM + 1] = 0; here.at[ITEM + 1] < here.at[EXTENT + 1];
                 here.at[ITEM + 1]++)
                for (here.at[ITEM] = 0; here.at[ITEM] < here.at[EXTENT]; here.at[ITEM]++)
                    body(&here, batch->arguments);
    }
}

// Runs a batch that may fail, and returns why it did.
OUTLINE const char* aql_run_guarded(const Batch* batch, Body* body, uint64_t setting,
                                    void run(const Batch*, Body*, uint64_t)) {
    guard.message[0] = 0;
    guard.has_complained = false;
    if (!__builtin_setjmp(guard.escape)) run(batch, body, setting);
    free(guard.heap);
    guard.heap = NULL;
    guard.is_on_fibers = false;
    return guard.message[0] ? guard.message : NULL;
}

OUTLINE __attribute__((cold)) void aql_fail(const char* what) {
    const uint32_t* at = here.at;
    snprintf(guard.message, sizeof guard.message, "in block (%u, %u, %u), thread (%u, %u, %u): %s",
             at[GROUP], at[GROUP + 1], at[GROUP + 2], at[ITEM], at[ITEM + 1], at[ITEM + 2], what);
    __builtin_longjmp(guard.escape, 1);
}

OUTLINE __attribute__((cold)) _Noreturn void aql_trap(void) {
    aql_fail(guard.has_complained ? "an assertion failed" : "it trapped or aborted");
}

OUTLINE __attribute__((cold)) _Noreturn void
aql_fail_assertion(const char* condition, const char* file, unsigned line, const char* function) {
    char what[900];
    snprintf(what, sizeof what, "%s:%u: %s: Device-side assertion `%s' failed.", file, line,
             function, condition);
    fprintf(stderr, "%s\n", what);
    aql_fail(what);
}

// Precedes a call from a kernel's own loops to a function that asks where it is. `x` may lie in a
// later workgroup.
OUTLINE void aql_enter_item(const Place* place, uint32_t x, uint32_t y, uint32_t z) {
    here = *place;
    if (x >= here.at[SIZE]) {
        here.at[GROUP] += x / here.at[SIZE];
        x %= here.at[SIZE];
        measure_group(&here);
    }
    here.at[ITEM] = x;
    here.at[ITEM + 1] = y;
    here.at[ITEM + 2] = z;
}

INLINE void aql_copy(void* to, const void* from, size_t bytes) {
    __builtin_memcpy(to, from, bytes);
}

INLINE uint32_t aql_place(uint32_t index) { return here.at[index]; }
INLINE uint32_t aql_lane(void) { return flat_item() % WAVE_LANES; }
INLINE const void* aql_packet(void) { return here.packet; }
INLINE const void* aql_arguments(void) { return here.arguments; }

// The hidden arguments of code object version 5. Those past the grid's shape are zero.
const void* aql_hidden_arguments(void) {
    static _Thread_local struct {
        uint32_t whole_groups[3];
        uint16_t size[3], remainder[3];
        uint64_t reserved[2], offset[3];
        uint16_t dimensions, rest[95];
    } hidden;
    _Static_assert(sizeof hidden == 256, "clang tells LLVM that it may read this much");
    for (int axis = 0; axis < 3; axis++) {
        uint32_t items = here.at[ITEMS + axis], size = here.at[SIZE + axis];
        hidden.whole_groups[axis] = items / size;
        hidden.size[axis] = size;
        hidden.remainder[axis] = items % size;
    }
    hidden.dimensions = here.packet->setup & 3;
    return &hidden;
}
