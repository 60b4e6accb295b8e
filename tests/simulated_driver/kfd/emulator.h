/* Between the driver and the emulator, which is a library of its own in C++. */
#pragma once

#include <hsa/hsa.h>
#include <stdint.h>

/* Where flat addresses reach a workgroup's shared memory, and a work-item's private memory. */
#define SHARED_APERTURE (1ull << 48)
#define PRIVATE_APERTURE (2ull << 48)

enum kernel_state {
    KERNEL_RUNNING,
    KERNEL_SLEEPING, /* it is waiting for somebody else */
    KERNEL_ENDED,
    KERNEL_QUEUE_ERROR,
    KERNEL_MEMORY_FAULT,
};

struct kernel_progress {
    enum kernel_state state;
    uint64_t detail; /* the error's code, or the fault's address */
};

/* The program's threads call the first two, and the others are called under the queues' lock. */
struct emulator {
    void (*map)(uint64_t start, uint64_t bytes, uint32_t allocation_flags);
    void (*unmap)(uint64_t start, uint64_t bytes);
    void (*acquire)(uint32_t queue, hsa_fence_scope_t scope);
    void (*release)(uint32_t queue, hsa_fence_scope_t scope);
    /* Returns a kernel, which runs only within calls of `resume`, and lasts until `discard`. */
    void *(*start)(uint32_t queue, const void *amd_queue, const hsa_kernel_dispatch_packet_t *packet);
    struct kernel_progress (*resume)(void *kernel);
    void (*discard)(void *kernel);
};

#ifdef __cplusplus
extern "C"
#endif
const struct emulator *open_emulator(unsigned gfx_version, unsigned seed,
                                     void (*interrupt)(uint32_t event_id_byte));
