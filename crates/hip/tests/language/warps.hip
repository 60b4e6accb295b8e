// Shuffles and votes. The expected values are those of the CPU's warps of 64.
#include "language.h"

CASE(warps_have_64_lanes) {
    CHECK_THREADS(130, int, warpSize, 64);
    CHECK_THREADS(130, unsigned, __lane_id(), i % 64);
    CHECK_THREADS(130, u64, __activemask(), i < 128 ? ~0ull : 3);
    CHECK_THREADS(64, u64, __lanemask_lt(), (1ull << i) - 1);
    CHECK_THREADS(64, u64, __lanemask_gt(), ~((2ull << i) - 1));
    CHECK_THREADS(64, unsigned, __mbcnt_hi(0xf, __mbcnt_lo(0x55555555, 100)),
                  100 + (i < 32 ? (i + 1) / 2 : 16 + std::min(i - 32, 4u)));
}

CASE(shuffles_stay_within_their_segment) {
    for (const unsigned width : {1, 4, 32, 64}) {
        for (const unsigned n : {0, 1, 3, 17, 63}) {
            CHECK_THREADS(128, unsigned, __shfl(i, n, width), i / width * width + n % width);
            CHECK_THREADS(128, unsigned, __shfl_up(i, n, width), i % width >= n ? i - n : i);
            CHECK_THREADS(128, unsigned, __shfl_down(i, n, width),
                          i % width + n < width ? i + n : i);
            CHECK_THREADS(128, unsigned, __shfl_xor(i, n, width),
                          (i ^ n) / width <= i / width ? i ^ n : i);
        }
    }
    CHECK_THREADS(64, unsigned, __shfl(i, int(i) - 1), (i + 63) % 64);
}

CASE(shuffles_carry_any_type) {
    CHECK_THREADS(64, double, __shfl_xor(i / 3.0, 1), (i ^ 1) / 3.0);
    CHECK_THREADS(64, u64, __shfl_down(~0ull / (i + 1), 1), ~0ull / std::min(i + 2, 64u));
    CHECK_THREADS(64, int, __shfl(short(-i), 5), -5);
    CHECK_THREADS(64, float, __shfl(make_float3(0, 0, i), 9).z, 9);
    CHECK_THREADS(64, unsigned, __shfl(threadIdx.x, 2), 2);
}

CASE(votes_count_the_active_lanes) {
    CHECK_THREADS(96, u64, __ballot(i % 4 == 1), i < 64 ? 0x2222222222222222 : 0x22222222);
    CHECK_THREADS(96, int, __any(i == 70), i >= 64);
    CHECK_THREADS(96, int, __all(i != 5), i >= 64);
    CHECK_THREADS(64, u64, i < 8 ? __ballot(1) : __ballot(1) >> 8, i < 8 ? 0xff : ~0ull >> 8);
    CHECK_THREADS(64, u64, __match_any(i % 4 * 0x1p40), 0x1111111111111111ull << i % 4);
}

__device__ u64 match_all_in_halves(unsigned lane) {
    int all = -1;
    const u64 members = __match_all_sync(0xffffffffull << (lane & 32), lane < 40 ? 7 : lane, &all);
    return members + all;
}

CASE(sync_forms_keep_to_their_mask) {
    constexpr u64 low = 0xffff;
    CHECK_THREADS(64, u64, __ballot_sync(low << (i & 48), i % 2), 0xaaaaull << (i & 48));
    CHECK_THREADS(64, int, __any_sync(low << (i & 48), i == 20), i / 16 == 1);
    CHECK_THREADS(64, int, __all_sync(low << (i & 48), i != 20), i / 16 != 1);
    CHECK_THREADS(64, u64, match_all_in_halves(i), i < 32 ? 1ull << 32 : 0);
    CHECK_THREADS(64, int, i < 16 ? __shfl_sync(low, i, 3) : 0, i < 16 ? 3 : 0);
    CHECK_THREADS(64, int, __shfl_up_sync(~0ull, i, 2), i < 2 ? i : i - 2);
    CHECK_THREADS(64, int, __shfl_down_sync(~0ull, i, 2, 8), i % 8 < 6 ? i + 2 : i);
    CHECK_THREADS(64, int, __shfl_xor_sync(~0ull, i, 33), i ^ 33);
}

__device__ unsigned exchange_through_memory(unsigned thread) {
    __shared__ unsigned slots[128];
    slots[thread] = thread;
    __syncwarp();
    const unsigned other = slots[thread ^ 63];
    __syncwarp(~0ull);
    slots[thread] = 0;
    return other;
}

CASE(syncwarp_orders_a_warps_memory) {
    CHECK_THREADS(128, unsigned, exchange_through_memory(i), i ^ 63);
}

template <class T> __device__ T from_first_lane(T value) { return __shfl(value, 0); }

template <class T> __device__ T ticket_of_warp(unsigned* tickets) {
    T ticket;
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wuninitialized"
    if (__lane_id() == 0) ticket = atomicAdd(tickets, 1);
    return from_first_lane(ticket);
#pragma clang diagnostic pop
}

CASE(only_the_lane_that_a_shuffle_reads_needs_a_value) {
    unsigned* tickets = shared_with_host<unsigned>();
    CHECK_THREADS(32, unsigned, ticket_of_warp<unsigned>(tickets), 0);
    CHECK_THREADS(32, double, ticket_of_warp<double>(tickets), 1);
    CHECK_THREADS(32, bool, ticket_of_warp<bool>(tickets), true);
    CHECK_EQ(*tickets, 3);
}
