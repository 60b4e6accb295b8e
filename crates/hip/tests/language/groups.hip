// Cooperative groups. The expected values are those of the CPU's warps of 64.
#include <hip/hip_cooperative_groups.h>

#include "language.h"

namespace cg = cooperative_groups;

template <unsigned width> __device__ cg::thread_block_tile<width> tile() {
    return cg::tiled_partition<width>(cg::this_thread_block());
}

// The sum of the members' thread indices, for any kind of group.
__device__ unsigned sum_of_indices(cg::thread_group group) {
    __shared__ unsigned slots[128];
    unsigned* const own = slots + threadIdx.x - group.thread_rank();
    unsigned sum = threadIdx.x;
    for (unsigned half = group.size() / 2; half > 0; half /= 2) {
        own[group.thread_rank()] = sum;
        group.sync();
        sum += own[group.thread_rank() ^ half];
        cg::sync(group);
    }
    return sum;
}

CASE(blocks_and_grids_rank_their_threads) {
    u64* ranks = shared_with_host<u64>(6 * 24);
    run({3, 2}, {2, 3, 4}, [=] __device__ {
        const cg::thread_block block = cg::this_thread_block();
        const unsigned at = (block.group_index().y * 3 + block.group_index().x) * block.size() +
                            threadIdx.z * 6 + block.thread_index().y * 2 + threadIdx.x;
        ranks[at] = cg::this_grid().size() * 1000000 + cg::this_grid().thread_rank() * 1000 +
                    block.thread_rank();
    });
    for (u64 i = 0; i < 6 * 24; ++i) CHECK_EQ(ranks[i], 144000000 + i * 1000 + i % 24);
}

CASE(any_group_can_be_synchronised) {
    CHECK_THREADS(128, unsigned, sum_of_indices(cg::this_thread_block()), 127 * 64);
    CHECK_THREADS(128, unsigned, sum_of_indices(tile<8>()), i / 8 * 64 + 28);
    CHECK_THREADS(128, unsigned, sum_of_indices(cg::tiled_partition(tile<warpSize>(), 4)),
                  i / 4 * 16 + 6);
}

CASE(tiles_shuffle_and_vote_among_themselves) {
    CHECK_THREADS(128, unsigned, tile<16>().thread_rank(), i % 16);
    CHECK_THREADS(128, unsigned, tile<16>().meta_group_rank() * 100 + tile<16>().meta_group_size(),
                  i / 16 * 100 + 8);
    CHECK_THREADS(128, unsigned, cg::tiled_partition<4>(tile<16>()).meta_group_rank(), i % 16 / 4);
    CHECK_THREADS(128, unsigned, cg::tiled_partition<16>(tile<16>()).meta_group_size(), 1);
    CHECK_THREADS(128, unsigned, tile<16>().shfl(i, 19), i / 16 * 16 + 3);
    CHECK_THREADS(128, unsigned, tile<warpSize>().shfl_up(i, 5), i % 64 < 5 ? i : i - 5);
    CHECK_THREADS(128, unsigned, tile<32>().shfl_down(i, 5), i % 32 < 27 ? i + 5 : i);
    CHECK_THREADS(128, unsigned, tile<4>().shfl_xor(i, 3), i ^ 3);
    CHECK_THREADS(128, u64, tile<8>().ballot(i % 8 <= i / 16), (2 << i / 16) - 1);
    CHECK_THREADS(128, int, tile<8>().any(i == 77), i / 8 == 9);
    CHECK_THREADS(128, int, tile<8>().all(i != 77), i / 8 != 9);
    CHECK_THREADS(128, u64, tile<8>().match_any(i % 2), 0x55 << i % 2);
}

// Only every third thread takes part, so the group has gaps.
#define CHECK_THIRDS(actual, expected)                                                             \
    CHECK_THREADS(64, u64, i % 3 ? 0 : cg::coalesced_threads().actual, i % 3 ? 0 : (expected))

CASE(coalesced_threads_are_the_active_ones) {
    CHECK_THIRDS(size(), 22);
    CHECK_THIRDS(thread_rank(), i / 3);
    CHECK_THIRDS(shfl(i, 4), 12);
    CHECK_THIRDS(shfl_down(i, 2), i + 6 < 64 ? i + 6 : i);
    CHECK_THIRDS(shfl_up(i, 1), i > 0 ? i - 3 : i);
    CHECK_THIRDS(ballot(i % 2), 0x2aaaaa);
    CHECK_THREADS(64, unsigned, i % 3 ? 0 : cg::tiled_partition(cg::coalesced_threads(), 8).size(),
                  i % 3    ? 0
                  : i < 48 ? 8
                           : 6);
    CHECK_THREADS(64, unsigned,
                  i % 3 ? 0 : cg::tiled_partition(cg::coalesced_threads(), 8).shfl(i, 0),
                  i % 3 ? 0 : i / 24 * 24);
}

CASE(a_tile_of_a_bad_size_fails_the_launch) {
    unsigned* width = shared_copy<unsigned>({24});
    call<<<1, 1>>>(
        [=] __device__ { *width = cg::tiled_partition(cg::this_thread_block(), *width).size(); });
    CHECK_ERROR(hipDeviceSynchronize(), hipErrorAssert);
}

template <unsigned width> __device__ unsigned count_by_shuffles() {
    const auto group = tile<width>();
    unsigned count = 1;
    for (unsigned step = width / 2; step > 0; step /= 2) count += group.shfl_down(count, step);
    return group.shfl(count, 0);
}

CASE(a_tile_reads_zero_past_the_end_of_its_block) {
    CHECK_THREADS(21, unsigned, count_by_shuffles<16>(), i < 16 ? 16 : 5);
    CHECK_THREADS(21, unsigned, tile<16>().shfl_xor(i, 1), i < 20 ? i ^ 1 : 0);
}
