// Kernels whose lanes or waves wait for each other.
#include "kernels.h"

using Mask = unsigned long long;
constexpr Mask ALL = ~0ull, EVEN = 0x5555555555555555;

KERNEL branches(Mask* inside, Mask* after) {
    int t = threadIdx.x;
    if (t % 2 == 0) {
        inside[t] = __ballot(1);
    } else {
        inside[t] = __ballot(1);
    }
    if (t % 64 < 4) inside[t] ^= __ballot(1) << 8;
    after[t] = __ballot(1);
}

CASE(lanes_part_at_a_branch_and_meet_after_it) {
    Mask *inside = zeros<Mask>(100), *after = zeros<Mask>(100);
    branches<<<1, 100>>>(inside, after);
    FINISH(branches, WAVES);
    for (int t = 0; t < 100; t++) {
        Mask present = t < 64 ? ALL : (1ull << 36) - 1;
        CHECK_EQ(inside[t], ((t % 2 ? ~EVEN : EVEN) & present) ^ (t % 64 < 4 ? 0xf00 : 0));
        CHECK_EQ(after[t], present);
    }
}

KERNEL passes(int* counts, int skip) {
    int t = threadIdx.x, count = 0;
    for (int pass = 0; pass <= t % 4; pass++) {
        count += __popcll(__ballot(1));
        if (t % 2 == skip) continue;
        count += 1000 * __popcll(__ballot(1));
    }
    counts[t] = count + 1000000 * __popcll(__ballot(1));
}

CASE(no_lane_starts_a_loops_next_pass_early) {
    int* counts = zeros<int>(64);
    passes<<<1, 64>>>(counts, 0);
    FINISH(passes, WAVES);
    const int expected[] = {64, 112 + 64000, 144, 160 + 96000};
    for (int t = 0; t < 64; t++) CHECK_EQ(counts[t], expected[t % 4] + 64000000);
}

__device__ __noinline__ int lanes_here() { return __popcll(__ballot(1)); }

__device__ __noinline__ int descend(int depth) {
    int below = depth > 0 ? descend(depth - 1) : 0;
    return below * 100 + lanes_here();
}

KERNEL calls(int* counts, int* depths) {
    int t = threadIdx.x, count = 0;
    if (t < 10) count = 100 * lanes_here();
    counts[t] = count + lanes_here();
    depths[t] = descend(t < 5 ? 2 : t < 20);
}

CASE(lanes_meet_in_calls_and_recursion) {
    int *counts = zeros<int>(64), *depths = zeros<int>(64);
    calls<<<1, 64>>>(counts, depths);
    FINISH(calls, FIBERS);
    for (int t = 0; t < 64; t++) {
        CHECK_EQ(counts[t], t < 10 ? 1064 : 64);
        CHECK_EQ(depths[t], t < 5 ? 52064 : t < 20 ? 2064 : 64);
    }
}

KERNEL builtins(int (*out)[8]) {
    int t = threadIdx.x, *own = out[t];
    own[0] = __builtin_amdgcn_readlane(t * 3, 5);
    own[1] = __builtin_amdgcn_ds_permute((63 - t) * 4, t + 1);
    own[2] = __builtin_amdgcn_ds_swizzle(t, 0x041f);
    own[3] = __builtin_amdgcn_mbcnt_hi(0xf, __builtin_amdgcn_mbcnt_lo(0xff, 0));
    own[4] = __popcll(__builtin_amdgcn_sicmp(t - 10, 0, 41));
    own[5] = __popcll(__builtin_amdgcn_uicmp(t - 10, 4, 35));
    if (t >= 7) {
        own[6] = __builtin_amdgcn_readfirstlane(t);
        own[7] = __builtin_amdgcn_ds_bpermute((t - 1) * 4, t);
    }
}

CASE(the_wave_builtins_work) {
    auto out = reinterpret_cast<int(*)[8]>(zeros<int>(64 * 8));
    builtins<<<1, 64>>>(out);
    FINISH(builtins, WAVES);
    for (int t = 0; t < 64; t++) {
        int below = std::min(t, 8) + std::min(std::max(t - 32, 0), 4);
        const int expected[] = {15, 64 - t, t ^ 1,         below,
                                11, 60,     t < 7 ? 0 : 7, t <= 7 ? 0 : t - 1};
        for (int at = 0; at < 8; at++) CHECK_EQ(out[t][at], expected[at]);
    }
}

KERNEL sum_in_lockstep(int* sums) {
    __shared__ int values[128];
    int t = threadIdx.x;
    values[t] = t + blockIdx.x;
    __syncthreads();
    volatile int* shared = values;
    if (t < 64) shared[t] += shared[t + 64];
    if (t < 32) {
        for (int half = 32; half > 4; half /= 2) shared[t] += shared[t + half];
    }
    if (t < 4) shared[t] += shared[t + 4];
    if (t < 2) shared[t] += shared[t + 2];
    if (t == 0) sums[blockIdx.x] = shared[0] + shared[1];
}

KERNEL swap_past_a_fence(int* out) {
    __shared__ int values[64];
    values[threadIdx.x] = threadIdx.x;
    __threadfence_block();
    out[threadIdx.x] = values[63 - threadIdx.x];
}

CASE(volatile_accesses_and_fences_keep_a_wave_in_step) {
    int* out = zeros<int>(64);
    sum_in_lockstep<<<5, 128>>>(out);
    FINISH(sum_in_lockstep, WAVES);
    for (int block = 0; block < 5; block++) CHECK_EQ(out[block], 8128 + 128 * block);
    swap_past_a_fence<<<1, 64>>>(out);
    FINISH(swap_past_a_fence, WAVES);
    for (int t = 0; t < 64; t++) CHECK_EQ(out[t], 63 - t);
}

__device__ __noinline__ int peek(int* turn) { return atomicAdd(turn, 0); }

// The last wave goes first.
template <typename IsTurn> __device__ void take_turns(int* turn, int* order, IsTurn is_turn) {
    int wave = threadIdx.x / 64;
    if (threadIdx.x % 64 != 0) return;
    while (!is_turn(3 - wave)) {
    }
    order[3 - wave] = wave;
    atomicAdd(turn, 1);
}

KERNEL spin_on_volatile(int* turn, int* order) {
    take_turns(turn, order, [=](int own) { return *(volatile int*)turn == own; });
}
KERNEL spin_on_cas(int* turn, int* order) {
    take_turns(turn, order, [=](int own) { return atomicCAS(turn, own, own) == own; });
}
KERNEL spin_in_callee(int* turn, int* order) {
    take_turns(turn, order, [=](int own) { return peek(turn) == own; });
}
KERNEL spin_past_fences(int* turn, int* order) {
    take_turns(turn, order, [=](int own) { return __threadfence(), *turn == own; });
}

CASE(a_wave_may_spin_for_a_later_one) {
    for (auto kernel : {spin_on_volatile, spin_on_cas, spin_in_callee, spin_past_fences}) {
        int* order = zeros<int>(4);
        kernel<<<1, 256>>>(zeros<int>(1), order);
        CHECK_HIP(hipDeviceSynchronize());
        for (int at = 0; at < 4; at++) CHECK_EQ(order[at], 3 - at);
    }
}

KERNEL count_under_lock(int* lock, volatile int* count) {
    for (bool is_done = false; !is_done;) {
        if (atomicCAS(lock, 0, 1) == 0) {
            *count = *count + 1;
            __threadfence();
            atomicExch(lock, 0);
            is_done = true;
        }
    }
}

KERNEL watch_then_lock(int* lock, volatile int* count) {
    while (atomicExch(lock, 1) != 0) {
        while (*(volatile int*)lock != 0) {
        }
    }
    *count = *count + 1;
    atomicExch(lock, 0);
}

__device__ __noinline__ bool try_lock(int* lock) { return atomicCAS(lock, 0, 1) == 0; }

KERNEL loop_under_lock(int* lock, volatile int* count) {
    while (!try_lock(lock)) {
    }
    for (int old = *count; *count == old;) *count = old + 1;
    atomicExch(lock, 0);
}

CASE(lanes_of_a_wave_share_a_lock) {
    for (auto kernel : {count_under_lock, watch_then_lock, loop_under_lock}) {
        int* count = zeros<int>(1);
        kernel<<<4, 130>>>(zeros<int>(1), count);
        CHECK_HIP(hipDeviceSynchronize());
        CHECK_EQ(*count, 520);
    }
}

KERNEL count_down(int* out) {
    __shared__ volatile int counts[64];
    int t = threadIdx.x;
    counts[t] = 8 * t + 1;
    while (counts[t] > 1) counts[t] = counts[t] - 1;
    out[t] = counts[63 - t];
}

KERNEL probe_then_read(int* table, int* out) {
    __shared__ volatile int slots[64];
    int t = threadIdx.x, slot = 0;
    slots[t] = -1;
    while (atomicCAS(&table[slot], 0, t + 1) != 0) slot++;
    slots[t] = slot;
    out[t] = slots[63 - t];
}

CASE(lanes_that_leave_a_loop_early_wait_for_the_rest) {
    int* out = zeros<int>(64);
    count_down<<<1, 64>>>(out);
    FINISH(count_down, WAVES);
    for (int t = 0; t < 64; t++) CHECK_EQ(out[t], 1);
    // With few free slots, a lane that ran ahead would get far.
    int* table = filled<int>(512, [](int slot) { return -(slot % 8); });
    probe_then_read<<<1, 64>>>(table, out);
    FINISH(probe_then_read, WAVES);
    for (int t = 0; t < 64; t++) CHECK(out[t] >= 0 && table[out[t]] == 64 - t);
}

KERNEL one_lane_waits(int* flag, int* values, int* out) {
    int t = threadIdx.x;
    if (t == 64) {
        for (int at = 0; at < 64; at++) values[at] = at + 1;
        __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
        return;
    }
    if (t == 0) {
        while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) {
        }
    }
    out[t] = values[t];
}

CASE(lanes_that_skip_a_wait_are_held_up_by_it) {
    int* out = zeros<int>(64);
    one_lane_waits<<<1, 65>>>(zeros<int>(1), zeros<int>(64), out);
    FINISH(one_lane_waits, WAVES);
    for (int t = 0; t < 64; t++) CHECK_EQ(out[t], t + 1);
}

KERNEL delay(long long* starts, long long* ends) {
    long long start = starts[threadIdx.x] = wall_clock64();
    for (int pass = 0; wall_clock64() - start < 1000000 || pass < 2;) pass++;
    ends[threadIdx.x] = wall_clock64();
}

CASE(threads_of_a_block_wait_out_a_delay_together) {
    long long *starts = zeros<long long>(64), *ends = zeros<long long>(64);
    delay<<<1, 64>>>(starts, ends);
    FINISH(delay, WAVES);
    CHECK(ends[0] - starts[0] >= 1000000);
    CHECK(starts[63] <= ends[0]);
}

template <int count> __device__ int own_sum(int step) {
    int own[count];
    for (int k = 0; k < count; k++) own[k * step % count] = threadIdx.x + k;
    __syncthreads();
    return own[0] + own[(count - 1) * step % count];
}

KERNEL large_locals(int* out, int step) { out[threadIdx.x] = own_sum<2000>(step); }
KERNEL huge_locals(int* out, int step) { out[threadIdx.x] = own_sum<1000000>(step); }

CASE(stacks_fit_the_kernels_variables) {
    int* out = zeros<int>(256);
    large_locals<<<2, 256>>>(out, 7);
    FINISH(large_locals, WAVES);
    for (int t = 0; t < 256; t++) CHECK_EQ(out[t], 2 * t + 1999);
    huge_locals<<<1, 2>>>(out, 7);
    FINISH(huge_locals, FIBERS);
    CHECK_EQ(out[1], 1000001);
}
