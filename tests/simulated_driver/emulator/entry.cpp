// What the driver calls. One lock covers the whole emulator, so memory stays mapped throughout a turn.
#include <atomic>
#include <cstdio>
#include <mutex>
#include <thread>

#include "../kfd/emulator.h"
#include "../kfd/symbol.h"
#include "decode.h"
#include "dispatch.h"

namespace {

std::mutex mutex;
// The program's threads that want the lock. Relaxed, with no partner: it only makes the lock fair.
std::atomic<int> contenders;
std::minstd_rand random_numbers;

// A kernel that waits for the host must not starve it.
std::unique_lock<std::mutex> lock_for_processor() {
    while (contenders.load(std::memory_order_relaxed) > 0) std::this_thread::yield();
    return std::unique_lock(mutex);
}

std::unique_lock<std::mutex> lock_for_program() {
    contenders.fetch_add(1, std::memory_order_relaxed);
    std::unique_lock lock(mutex);
    contenders.fetch_sub(1, std::memory_order_relaxed);
    return lock;
}

kernel_progress resume(Dispatch& dispatch) {
    const auto kernel = [&] { return symbol_at(dispatch.packet.kernel_object); };
    try {
        const bool has_worked = dispatch.resume();
        return {dispatch.has_ended() ? KERNEL_ENDED : has_worked ? KERNEL_RUNNING : KERNEL_SLEEPING, 0};
    } catch (const Fault& fault) {
        // A trap is the kernel's own wish, and it has said why if it wanted to.
        if (fault.kind != Fault::TRAP) std::fprintf(stderr, "mock_kfd: %s: %s\n", kernel(), fault.message.c_str());
        if (fault.kind == Fault::PAGE) return {KERNEL_MEMORY_FAULT, fault.address};
        return {KERNEL_QUEUE_ERROR, fault.kind};
    } catch (const Unimplemented& limit) {
        std::fprintf(stderr, "mock_kfd: %s: the emulator does not implement %s\n", kernel(), limit.what.c_str());
        std::abort();
    }
}

const emulator calls = {
    .map =
        [](u64 start, u64 bytes, u32 flags) {
            const auto lock = lock_for_program();
            map_range(start, start + bytes, flags);
        },
    .unmap =
        [](u64 start, u64 bytes) {
            const auto lock = lock_for_program();
            unmap_range(start, start + bytes);
        },
    .acquire =
        [](u32 queue, hsa_fence_scope_t scope) {
            const auto lock = lock_for_processor();
            acquire(queue, scope);
        },
    .release =
        [](u32 queue, hsa_fence_scope_t scope) {
            const auto lock = lock_for_processor();
            release(queue, scope);
        },
    .start = [](u32 queue, const void* shared, const hsa_kernel_dispatch_packet_t* packet) -> void* {
        return new Dispatch(queue, reinterpret_cast<u64>(shared), *packet, random_numbers);
    },
    .resume =
        [](void* kernel) {
            const auto lock = lock_for_processor();
            return resume(*static_cast<Dispatch*>(kernel));
        },
    .discard = [](void* kernel) { delete static_cast<Dispatch*>(kernel); },
};

} // namespace

extern "C" __attribute__((visibility("default"))) const emulator* open_emulator(unsigned gfx, unsigned seed,
                                                                                void (*interrupt)(u32)) {
    gfx_version = gfx;
    random_numbers.seed(seed + 1);
    raise_interrupt = interrupt;
    return &calls;
}
