// Global memory as a kernel sees it: only what the driver has mapped, and through two levels of
// cache. ../README.md states the model.
#pragma once

#include <hsa/hsa.h>

#include "cache.h"

// The topology's compute units.
constexpr unsigned UNITS = 8;

// `flags` are those of the driver's allocations. The ranges are whole pages.
void map_range(u64 start, u64 end, u32 flags);
void unmap_range(u64 start, u64 end);

// From `pc` to the end of its mapping.
std::span<const u8> code_at(u64 pc);

// A packet's fences.
void acquire(u32 queue, hsa_fence_scope_t scope);
void release(u32 queue, hsa_fence_scope_t scope);

// Shows the host what running kernels have stored in fine-grained memory.
void write_back_fine_grained();

enum class Reach { CACHED, COHERENT };

// An atomic's change to a value of 4 or 8 bytes.
struct Update {
    // Returns the old value. It is atomic for the host's threads too.
    u64 apply_at(u8* address) const;

    unsigned bytes;
    u64 (*combine)(u64 old, u64 b, u64 c, u64);
    u64 b, c;
};

// A workgroup's way into global memory.
class Port {
  public:
    // The ring's slot may be reused while the kernel runs, so it reads a copy of its `packet`.
    Port(u32 queue, unsigned unit, const hsa_kernel_dispatch_packet_t& packet);

    void load(u64 address, std::span<u8> bytes, Reach reach);
    void store(u64 address, std::span<const u8> bytes, Reach reach);
    u64 atomic(u64 address, const Update& update);
    // A kernel's own acquire.
    void invalidate();

  private:
    Cache& l1;
    const hsa_kernel_dispatch_packet_t& packet;
};
