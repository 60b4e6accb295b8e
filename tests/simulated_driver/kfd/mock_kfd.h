/* What the parts of the simulated driver share. ../README.md describes the whole. */
#ifndef MOCK_KFD_H
#define MOCK_KFD_H

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <linux/kfd_ioctl.h>

#include "emulator.h"

#define VRAM_BYTES (16ull << 30)
#define NS_PER_SECOND 1000000000ull

enum {
    FIRST_GPU_ID = 0x1234,
    MAX_GPUS = 8,
    NS_PER_GPU_TICK = 10,
    DOORBELL_BYTES = 8192, /* /dev/kfd maps the doorbells, then one MMIO page */
    PAGE_BYTES = 4096,
};

#define LOAD(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define STORE(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)
#define PTR(address) ((void *)(uintptr_t)(address))
#define NEXT(fn) ((__typeof__(&fn))dlsym(RTLD_NEXT, #fn))

/* Every packet type keeps its completion signal in the last 8 bytes. */
union packet {
    uint16_t header;
    hsa_kernel_dispatch_packet_t dispatch;
    hsa_barrier_and_packet_t barrier; /* barrier-OR has the same layout */
    hsa_amd_barrier_value_packet_t value;
};

enum kind { DISPATCH, BLIT, BARRIER_AND, BARRIER_OR, BARRIER_VALUE, PM4 };

enum event_change { EVENT_SET, EVENT_RESET, EVENT_DESTROY };

/* The library is preloaded, so these must not take the place of the program's own names. */
#pragma GCC visibility push(hidden)

/* support.c */
__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);
uint64_t now_ns(clockid_t clock);
uint64_t gpu_ticks(void);
uint64_t env_number(const char *name, uint64_t fallback);

/* topology.c */
unsigned gpu_count(void);
unsigned gfx_version(void);
bool has_small_bar(void);

/* Those below that serve an ioctl return 0 or an errno. */

/* memory.c */
extern int memory_fd;
int alloc_memory(struct kfd_ioctl_alloc_memory_of_gpu_args *args);
int free_memory(const struct kfd_ioctl_free_memory_of_gpu_args *args);
int map_memory(struct kfd_ioctl_map_memory_to_gpu_args *args);
int unmap_memory(struct kfd_ioctl_unmap_memory_from_gpu_args *args);
int describe_range(const struct kfd_ioctl_svm_args *args);
void start_memory(void);
void reach_device_memory(void);
int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *args);

/* events.c */
int create_event(struct kfd_ioctl_create_event_args *args);
int change_event(uint32_t id, enum event_change change);
void raise_kernel_interrupt(uint32_t event_id_byte);
void raise_memory_fault(uint32_t gpu_id, uint64_t address);
int wait_events(struct kfd_ioctl_wait_events_args *args);

/* packets.c */
unsigned header_type(uint16_t header);
bool header_barrier(uint16_t header);
enum kind classify(const union packet *packet);
bool dependencies_met(const union packet *packet, enum kind kind, unsigned *seen);
bool is_blit_fill(const hsa_kernel_dispatch_packet_t *packet);
void run_blit(const hsa_kernel_dispatch_packet_t *packet);

/* log.c */
extern FILE *packet_log;
void log_packet(unsigned gpu, uint32_t queue, uint64_t index, const union packet *packet, enum kind kind);

/* emulation.c */
extern const struct emulator *emulator; /* NULL unless MOCK_KFD_EMULATOR is 1 */
void start_emulator(void);
void acquire_for(uint32_t queue, const union packet *packet, enum kind kind);
void release_for(uint32_t queue, const union packet *packet, enum kind kind);

/* processor.c */
void start_processor(uint64_t *mapped_doorbells);
int create_queue(struct kfd_ioctl_create_queue_args *args);
int change_queue(uint32_t id, bool suspend, bool destroy);

/* device.c */
int open_device(const int *backing_fd);

#pragma GCC visibility pop

#endif
