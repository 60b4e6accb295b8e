// Cooperative groups: the grid, a block, tiles of a warp, and the active lanes.
#pragma once

#include "hip_runtime.h"

#ifdef __HIP__
#include "detail/device_grid.h"

namespace cooperative_groups {

// The grid, a whole block, or some lanes of the calling thread's warp.
class thread_group {
 public:
  __AQLGRAPH_DEVICE unsigned size() const {
    return lanes_ ? __popcll(lanes_) : unsigned(isGrid_ ? blockCount() : 1) * blockSize();
  }
  __AQLGRAPH_DEVICE unsigned num_threads() const { return size(); }
  __AQLGRAPH_DEVICE unsigned thread_rank() const {
    if (lanes_) return __popcll(lanes_ & __lanemask_lt());
    return unsigned(isGrid_ ? rankOfBlock() : 0) * blockSize() + rankInBlock();
  }
  __AQLGRAPH_DEVICE bool is_valid() const { return !isGrid_ || __aqlgraph::isCooperative(); }
  __AQLGRAPH_DEVICE void sync() const {
    lanes_ ? __aqlgraph::syncLanes() : isGrid_ ? __aqlgraph::syncGrid() : __syncthreads();
  }

 protected:
  static constexpr unsigned long long wholeBlock = 0;

  __AQLGRAPH_DEVICE explicit thread_group(unsigned long long lanes, bool isGrid = false)
      : lanes_(lanes), isGrid_(isGrid) {}

  static __AQLGRAPH_DEVICE unsigned long long blockCount() {
    return 1ull * gridDim.x * gridDim.y * gridDim.z;
  }
  static __AQLGRAPH_DEVICE unsigned long long rankOfBlock() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static __AQLGRAPH_DEVICE unsigned blockSize() { return blockDim.x * blockDim.y * blockDim.z; }
  static __AQLGRAPH_DEVICE unsigned rankInBlock() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }

  unsigned long long lanes_;
  bool isGrid_;

  friend class coalesced_group;
};

class thread_block : public thread_group {
 public:
  static __AQLGRAPH_DEVICE unsigned size() { return blockSize(); }
  static __AQLGRAPH_DEVICE unsigned num_threads() { return blockSize(); }
  static __AQLGRAPH_DEVICE unsigned thread_rank() { return rankInBlock(); }
  static __AQLGRAPH_DEVICE dim3 thread_index() { return threadIdx; }
  static __AQLGRAPH_DEVICE dim3 group_index() { return blockIdx; }
  static __AQLGRAPH_DEVICE dim3 group_dim() { return blockDim; }
  static __AQLGRAPH_DEVICE dim3 dim_threads() { return blockDim; }
  static __AQLGRAPH_DEVICE void sync() { __syncthreads(); }

 private:
  __AQLGRAPH_DEVICE thread_block() : thread_group(wholeBlock) {}
  friend __device__ thread_block this_thread_block();
};

__AQLGRAPH_DEVICE thread_block this_thread_block() { return thread_block(); }

// Any lanes of one warp. Ranks, and the bits of masks, count the members only.
class coalesced_group : public thread_group {
 public:
  // Which tile of its parent this group is, and how many there are.
  __AQLGRAPH_DEVICE unsigned meta_group_rank() const { return tile_; }
  __AQLGRAPH_DEVICE unsigned meta_group_size() const { return tiles_; }

  template <class T>
  __AQLGRAPH_DEVICE T shfl(T value, unsigned rank) const {
    return __aqlgraph::readLane(value, laneOf(rank % size()));
  }

  template <class T>
  __AQLGRAPH_DEVICE T shfl_up(T value, unsigned distance) const {
    const unsigned rank = thread_rank();
    return shfl(value, distance <= rank ? rank - distance : rank);
  }

  template <class T>
  __AQLGRAPH_DEVICE T shfl_down(T value, unsigned distance) const {
    const unsigned rank = thread_rank();
    return shfl(value, distance < size() - rank ? rank + distance : rank);
  }

  __AQLGRAPH_DEVICE int any(int predicate) const { return (__ballot(predicate) & lanes_) != 0; }
  __AQLGRAPH_DEVICE int all(int predicate) const { return !any(!predicate); }
  __AQLGRAPH_DEVICE unsigned long long ballot(int predicate) const {
    return ranksOf(__ballot(predicate));
  }

  template <class T>
  __AQLGRAPH_DEVICE unsigned long long match_any(T value) const {
    return ranksOf(__aqlgraph::lanesLike(value));
  }

  template <class T>
  __AQLGRAPH_DEVICE unsigned long long match_all(T value, int& all) const {
    return ranksOf(__aqlgraph::lanesIfAllLike(lanes_, value, &all));
  }

 protected:
  __AQLGRAPH_DEVICE coalesced_group() : thread_group(__ballot(1)) {}

  // The caller's tile among those of `width` consecutive ranks. The last may be smaller.
  __AQLGRAPH_DEVICE coalesced_group(const thread_group& parent, unsigned width)
      : thread_group(parent.lanes_) {
    if (width == 0 || width > warpSize || (width & (width - 1)) != 0) {
#ifdef __AQLGRAPH_CPU__
      __assert_fail("a tile's size is a power of two, and at most warpSize", __FILE__, __LINE__,
                    "tiled_partition");
#else
      // A message would need printf, and so PCIe atomics, for every kernel that makes a tile.
      __builtin_trap();
#endif
    }
    tile_ = parent.thread_rank() / width;
    tiles_ = (parent.size() + width - 1) / width;
    const unsigned left = parent.size() - tile_ * width, members = left < width ? left : width;
    if (lanes_ == wholeBlock) {
      lanes_ = ~0ull >> (64 - members) << (__lane_id() & -width);
    } else {
      lanes_ &=
          ~0ull << laneOf(tile_ * width) & ~0ull >> (63 - laneOf(tile_ * width + members - 1));
    }
  }

 private:
  __AQLGRAPH_DEVICE unsigned firstLane() const { return __builtin_ctzll(lanes_); }
  __AQLGRAPH_DEVICE bool hasGaps() const { return (lanes_ + (lanes_ & -lanes_)) & lanes_; }

  __AQLGRAPH_DEVICE unsigned laneOf(unsigned rank) const {
    if (!hasGaps()) return firstLane() + rank;
    unsigned long long left = lanes_;
    while (rank--) left &= left - 1;
    return __builtin_ctzll(left);
  }

  __AQLGRAPH_DEVICE unsigned long long ranksOf(unsigned long long lanes) const {
    if (!hasGaps()) return (lanes & lanes_) >> firstLane();
    unsigned long long ranks = 0, rank = 1;
    for (unsigned long long left = lanes_; left != 0; left &= left - 1, rank <<= 1)
      ranks |= lanes & left & -left ? rank : 0;
    return ranks;
  }

  unsigned tile_ = 0, tiles_ = 1;

  friend __device__ coalesced_group coalesced_threads();
  friend __device__ coalesced_group tiled_partition(const thread_group& parent, unsigned width);
};

using tiled_group = coalesced_group;

// The lanes of this warp that reach this call together.
__AQLGRAPH_DEVICE coalesced_group coalesced_threads() { return coalesced_group(); }

__AQLGRAPH_DEVICE coalesced_group tiled_partition(const thread_group& parent, unsigned width) {
  return coalesced_group(parent, width);
}

template <unsigned width, class Parent = void>
class thread_block_tile : public coalesced_group {
  static_assert(width > 0 && width <= warpSize && (width & (width - 1)) == 0,
                "a tile's size must be a power of two, and at most warpSize");

 public:
  __AQLGRAPH_DEVICE explicit thread_block_tile(const thread_group& parent)
      : coalesced_group(parent, width) {}

  template <class Other>
  __AQLGRAPH_DEVICE thread_block_tile(const thread_block_tile<width, Other>& tile)
      : coalesced_group(tile) {}

  static __AQLGRAPH_DEVICE constexpr unsigned size() { return width; }
  static __AQLGRAPH_DEVICE constexpr unsigned num_threads() { return width; }

  // A block may end within its last tile. The missing ranks then read as zero, as inactive lanes
  // do, so a sum by shuffles counts no member twice.
  template <class T>
  __AQLGRAPH_DEVICE T shfl(T value, unsigned rank) const {
    T read = coalesced_group::shfl(value, rank % width);
    if (rank % width >= coalesced_group::size()) __builtin_memset((void*)&read, 0, sizeof(T));
    return read;
  }

  template <class T>
  __AQLGRAPH_DEVICE T shfl_down(T value, unsigned distance) const {
    const unsigned rank = thread_rank();
    return shfl(value, distance < width - rank ? rank + distance : rank);
  }

  template <class T>
  __AQLGRAPH_DEVICE T shfl_xor(T value, unsigned flip) const {
    return shfl(value, flip < width ? thread_rank() ^ flip : thread_rank());
  }
};

template <unsigned width, class Parent>
__AQLGRAPH_DEVICE thread_block_tile<width, Parent> tiled_partition(const Parent& parent) {
  // The cast keeps a tile of the same width from being copied instead of partitioned.
  return thread_block_tile<width, Parent>(static_cast<const thread_group&>(parent));
}

__AQLGRAPH_DEVICE thread_block_tile<1> this_thread() {
  return tiled_partition<1>(this_thread_block());
}

// Only a cooperative launch makes it valid, which it must be to be synchronised.
class grid_group : public thread_group {
 public:
  static __AQLGRAPH_DEVICE unsigned long long num_blocks() { return blockCount(); }
  static __AQLGRAPH_DEVICE unsigned long long block_rank() { return rankOfBlock(); }
  static __AQLGRAPH_DEVICE unsigned long long size() { return blockCount() * blockSize(); }
  static __AQLGRAPH_DEVICE unsigned long long num_threads() { return size(); }
  static __AQLGRAPH_DEVICE unsigned long long thread_rank() {
    return rankOfBlock() * blockSize() + rankInBlock();
  }
  static __AQLGRAPH_DEVICE dim3 group_dim() { return gridDim; }
  static __AQLGRAPH_DEVICE bool is_valid() { return __aqlgraph::isCooperative(); }
  static __AQLGRAPH_DEVICE void sync() { __aqlgraph::syncGrid(); }

 private:
  __AQLGRAPH_DEVICE grid_group() : thread_group(wholeBlock, true) {}
  friend __device__ grid_group this_grid();
};

__AQLGRAPH_DEVICE grid_group this_grid() { return grid_group(); }

// No launch spans devices, so it is never valid, and synchronising it fails the launch. Programs
// that ask hipDeviceAttributeCooperativeMultiDeviceLaunch first still compile.
class multi_grid_group : public grid_group {
 public:
  static __AQLGRAPH_DEVICE unsigned num_grids() { return 1; }
  static __AQLGRAPH_DEVICE unsigned grid_rank() { return 0; }
  static __AQLGRAPH_DEVICE bool is_valid() { return false; }
  static __AQLGRAPH_DEVICE void sync() { __builtin_trap(); }

 private:
  __AQLGRAPH_DEVICE multi_grid_group() : grid_group(this_grid()) {}
  friend __device__ multi_grid_group this_multi_grid();
};

__AQLGRAPH_DEVICE multi_grid_group this_multi_grid() { return multi_grid_group(); }

template <class Group>
__AQLGRAPH_DEVICE auto group_size(const Group& group) -> decltype(group.size()) {
  return group.size();
}

template <class Group>
__AQLGRAPH_DEVICE auto thread_rank(const Group& group) -> decltype(group.thread_rank()) {
  return group.thread_rank();
}

template <class Group>
__AQLGRAPH_DEVICE bool is_valid(const Group& group) {
  return group.is_valid();
}

template <class Group>
__AQLGRAPH_DEVICE void sync(const Group& group) {
  group.sync();
}

}  // namespace cooperative_groups
#endif
