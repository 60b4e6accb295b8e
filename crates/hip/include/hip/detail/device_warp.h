// Votes and shuffles among the lanes of a warp.
#pragma once

#include <type_traits>

#include "../hip_common.h"

#if defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__)
static constexpr int warpSize = 32;
#else
static constexpr int warpSize = 64;
#endif

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-pragma"
#if __AQLGRAPH_IN_KERNEL && defined(__AMDGCN_WAVEFRONT_SIZE)
static_assert(warpSize == __AMDGCN_WAVEFRONT_SIZE,
              "HIP runs a GPU at its own warp size: remove -mwavefrontsize64");
#endif
#pragma clang diagnostic pop

__AQLGRAPH_DEVICE unsigned __lane_id() {
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}

__AQLGRAPH_DEVICE unsigned long long __lanemask_eq() { return 1ull << __lane_id(); }
__AQLGRAPH_DEVICE unsigned long long __lanemask_lt() { return __lanemask_eq() - 1; }
__AQLGRAPH_DEVICE unsigned long long __lanemask_gt() {
  return ~1ull << __lane_id() & ~0ull >> (64 - warpSize);
}

// `base` plus the bits of `mask` that stand for lower lanes, among lanes 0 to 31 or 32 to 63.
__AQLGRAPH_DEVICE unsigned __mbcnt_lo(unsigned mask, unsigned base) {
  return __builtin_amdgcn_mbcnt_lo(mask, base);
}
__AQLGRAPH_DEVICE unsigned __mbcnt_hi(unsigned mask, unsigned base) {
  return __builtin_amdgcn_mbcnt_hi(mask, base);
}

__AQLGRAPH_DEVICE unsigned long long __ballot(int predicate) {
  constexpr int notEqual = 33;  // LLVM's number for the comparison.
  return __builtin_amdgcn_uicmp(predicate, 0, notEqual);
}

__AQLGRAPH_DEVICE unsigned long long __ballot64(int predicate) { return __ballot(predicate); }
__AQLGRAPH_SPARE __AQLGRAPH_DEVICE unsigned long long __activemask() { return __ballot(1); }
__AQLGRAPH_DEVICE int __any(int predicate) { return __ballot(predicate) != 0; }
__AQLGRAPH_DEVICE int __all(int predicate) { return __ballot(!predicate) == 0; }

namespace __aqlgraph {

// Each lane's release pairs with the acquire of every other active lane.
__AQLGRAPH_DEVICE void syncLanes() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// The type that a shuffle returns: small integers and enums travel as int, as in arithmetic.
template <class T, bool = std::is_integral<T>::value ||
                          (std::is_enum<T>::value && std::is_convertible<T, int>::value)>
struct Shuffled {
  using type = T;
};
template <class T>
struct Shuffled<T, true> {
  using type = decltype(+T());
};
template <class T>
using shuffled = typename Shuffled<T>::type;

// Lanes exchange 32 bits at a time.
template <class T>
struct Words {
  static_assert(std::is_trivially_copyable<T>::value,
                "lanes can exchange only trivially copyable values");
  static constexpr unsigned count = (sizeof(T) + 3) / 4;
  int word[count] = {};
  __AQLGRAPH_DEVICE explicit Words(const T& value) { __builtin_memcpy(word, &value, sizeof(T)); }
};

template <class T>
__AQLGRAPH_DEVICE T readLane(T value, unsigned lane) {
  Words<T> words(value);
  words.word[0] = __builtin_amdgcn_ds_bpermute(int(lane * 4), words.word[0]);
  // On the CPU, lanes would meet at the end of even a loop of one pass.
#pragma unroll
  for (unsigned i = 1; words.count > 1 && i < words.count; ++i)
    words.word[i] = __builtin_amdgcn_ds_bpermute(int(lane * 4), words.word[i]);
  __builtin_memcpy((void*)&value, words.word, sizeof(T));
  return value;
}

// The active lanes whose value has the same bits as ours. Every lane makes every pass, so the
// warp never diverges.
template <class T>
__AQLGRAPH_DEVICE unsigned long long lanesLike(T value) {
  const Words<T> own(value);
  unsigned long long alike = 0;
  for (unsigned long long left = __ballot(1); left != 0;) {
    const Words<T> first(readLane(value, __builtin_ctzll(left)));
    bool same = true;
    for (unsigned i = 0; i < own.count; ++i) same &= own.word[i] == first.word[i];
    const unsigned long long group = __ballot(same);
    alike = same ? group : alike;
    left &= ~group;
  }
  return alike;
}

// The active lanes in `mask` if their values are all alike, and else none.
template <class T>
__AQLGRAPH_DEVICE unsigned long long lanesIfAllLike(unsigned long long mask, T value, int* all) {
  const unsigned long long members = __ballot(1) & mask;
  *all = (lanesLike(value) & mask) == members;
  return *all ? members : 0;
}

template <class Mask>
using ifMask =
    typename std::enable_if<std::is_integral<Mask>::value && sizeof(Mask) == 8, int>::type;

struct ShortMask {
  __device__ ShortMask(unsigned);
};

}  // namespace __aqlgraph

__AQLGRAPH_SPARE __AQLGRAPH_DEVICE void __syncwarp() { __aqlgraph::syncLanes(); }

// `width` is a power of two that splits the warp into segments, each shuffled by itself.
template <class T>
__AQLGRAPH_DEVICE __aqlgraph::shuffled<T> __shfl(T value, int lane, int width = warpSize) {
  return __aqlgraph::readLane(value, (__lane_id() & -width) | (lane & (width - 1)));
}

template <class T>
__AQLGRAPH_DEVICE __aqlgraph::shuffled<T> __shfl_up(T value, unsigned distance,
                                                    int width = warpSize) {
  const unsigned self = __lane_id(), below = self & (width - 1);
  return __aqlgraph::readLane(value, distance <= below ? self - distance : self);
}

template <class T>
__AQLGRAPH_DEVICE __aqlgraph::shuffled<T> __shfl_down(T value, unsigned distance,
                                                      int width = warpSize) {
  const unsigned self = __lane_id(), above = ~self & (width - 1);
  return __aqlgraph::readLane(value, distance <= above ? self + distance : self);
}

template <class T>
__AQLGRAPH_DEVICE __aqlgraph::shuffled<T> __shfl_xor(T value, int flip, int width = warpSize) {
  const unsigned self = __lane_id(), other = self ^ flip, last = self | (width - 1);
  return __aqlgraph::readLane(value, other <= last ? other : self);
}

template <class T>
__AQLGRAPH_DEVICE unsigned long long __match_any(T value) {
  return __aqlgraph::lanesLike(value);
}

template <class T>
__AQLGRAPH_DEVICE unsigned long long __match_all(T value, int* all) {
  return __aqlgraph::lanesIfAllLike(~0ull, value, all);
}

// In the forms below, the lanes in `mask` must all reach the same call.

template <class Mask, __aqlgraph::ifMask<Mask> = 0>
__AQLGRAPH_DEVICE void __syncwarp(Mask) {
  __aqlgraph::syncLanes();
}

template <class Mask, __aqlgraph::ifMask<Mask> = 0>
__AQLGRAPH_DEVICE unsigned long long __ballot_sync(Mask mask, int predicate) {
  return __ballot(predicate) & mask;
}

template <class Mask, __aqlgraph::ifMask<Mask> = 0>
__AQLGRAPH_DEVICE int __any_sync(Mask mask, int predicate) {
  return (__ballot(predicate) & mask) != 0;
}

template <class Mask, __aqlgraph::ifMask<Mask> = 0>
__AQLGRAPH_DEVICE int __all_sync(Mask mask, int predicate) {
  return (__ballot(!predicate) & mask) == 0;
}

template <class Mask, class T, __aqlgraph::ifMask<Mask> = 0>
__AQLGRAPH_DEVICE unsigned long long __match_any_sync(Mask mask, T value) {
  return __aqlgraph::lanesLike(value) & mask;
}

template <class Mask, class T, __aqlgraph::ifMask<Mask> = 0>
__AQLGRAPH_DEVICE unsigned long long __match_all_sync(Mask mask, T value, int* all) {
  return __aqlgraph::lanesIfAllLike(mask, value, all);
}

#define __AQLGRAPH_SYNC_FORM(shuffle, Offset)                                            \
  template <class Mask, class T, __aqlgraph::ifMask<Mask> = 0>                           \
  __AQLGRAPH_DEVICE __aqlgraph::shuffled<T> shuffle##_sync(Mask, T value, Offset offset, \
                                                           int width = warpSize) {       \
    return shuffle(value, offset, width);                                                \
  }
__AQLGRAPH_SYNC_FORM(__shfl, int)
__AQLGRAPH_SYNC_FORM(__shfl_up, unsigned)
__AQLGRAPH_SYNC_FORM(__shfl_down, unsigned)
__AQLGRAPH_SYNC_FORM(__shfl_xor, int)
#undef __AQLGRAPH_SYNC_FORM

// These match worst in every argument, so a program's own forms with 32-bit masks are preferred.
#define __AQLGRAPH_REFUSE_SHORT_MASK(name)                                                        \
  __attribute__((                                                                                 \
      unavailable("a warp has up to 64 lanes, so a mask must be a 64-bit integer such as ~0ull"))) \
  __device__ int name(__aqlgraph::ShortMask, ...);
__AQLGRAPH_REFUSE_SHORT_MASK(__syncwarp)
__AQLGRAPH_REFUSE_SHORT_MASK(__ballot_sync)
__AQLGRAPH_REFUSE_SHORT_MASK(__any_sync)
__AQLGRAPH_REFUSE_SHORT_MASK(__all_sync)
__AQLGRAPH_REFUSE_SHORT_MASK(__match_any_sync)
__AQLGRAPH_REFUSE_SHORT_MASK(__match_all_sync)
__AQLGRAPH_REFUSE_SHORT_MASK(__shfl_sync)
__AQLGRAPH_REFUSE_SHORT_MASK(__shfl_up_sync)
__AQLGRAPH_REFUSE_SHORT_MASK(__shfl_down_sync)
__AQLGRAPH_REFUSE_SHORT_MASK(__shfl_xor_sync)
#undef __AQLGRAPH_REFUSE_SHORT_MASK
