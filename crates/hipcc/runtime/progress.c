// Waits for what is outside the workgroup. The engine sees that this can run meanwhile.
//
// A kernel that calls any of these primitives is described as one that may wait
// (src/cpu/descriptor.rs), and its entry then starts with aql_note_batch.
#include "runtime.h"

// Most waits are over before the engine hears of them.
enum { POLLS_PER_REPORT = 32 };

static _Thread_local struct {
    const WaitingBatch* batch;
    uint32_t polls;
} progress;

INLINE void aql_note_batch(const WaitingBatch* batch) { progress.batch = batch; }

OUTLINE const char* aql_wait(bool is_for_grid) {
    return progress.batch->wait(progress.batch->waiter, is_for_grid);
}

INLINE void aql_polled(void) {
    if (++progress.polls % POLLS_PER_REPORT) return;
    const char* failure = aql_wait(false);
    if (failure) aql_fail(failure);
}

INLINE bool aql_is_cooperative(void) { return progress.batch->is_cooperative; }

int __ockl_grid_is_valid(void) { return aql_is_cooperative(); }

void __ockl_grid_sync(void) {
    aql_barrier();
    if (flat_item() == 0) {
        const char* failure = aql_is_cooperative()
                                  ? aql_wait(true)
                                  : "only a cooperative launch can synchronise its grid";
        if (failure) aql_fail(failure);
    }
    aql_barrier();
}

// Generic code over cooperative groups mentions these, and may never call them.
int __ockl_multi_grid_is_valid(void) { return 0; }
#define NO_MULTI_GRID(result, name)                                                                \
    result __ockl_multi_grid_##name(void) { aql_fail("no group can span devices"); }
NO_MULTI_GRID(void, sync)
NO_MULTI_GRID(uint32_t, size)
NO_MULTI_GRID(uint32_t, thread_rank)
NO_MULTI_GRID(uint32_t, num_grids)
NO_MULTI_GRID(uint32_t, grid_rank)
