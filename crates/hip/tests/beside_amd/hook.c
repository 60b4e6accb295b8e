/* A hook for the simulated driver that prints the dispatches of launches.hip. */
#include <stdint.h>
#include <stdio.h>

#include "mark.h"

struct dispatch {
    uint16_t header, setup, workgroup[3], reserved;
    uint32_t grid[3], private_bytes, group_bytes;
    const uint32_t *descriptor;
    const uint32_t *kernarg;
};

/* The end of the arguments, from version 5 on, if the kernel uses any of it. */
struct hidden {
    uint32_t block_count[3];
    uint16_t group_size[3], remainder[3];
    uint64_t unlisted[2], global_offset[3];
    uint16_t grid_dims;
    uint64_t buffers[3], heap, queues[2];
    uint32_t dynamic_lds_size;
    uint8_t rest[132];
};
_Static_assert(sizeof(struct hidden) == 256, "");

#define PRINT_AXES(name, axes) \
    printf(" " name "=%lu,%lu,%lu", (unsigned long)axes[0], (unsigned long)axes[1], (unsigned long)axes[2])

static void print_hidden(const struct hidden *hidden, uint32_t mark)
{
    PRINT_AXES("block_count", hidden->block_count);
    PRINT_AXES("group_size", hidden->group_size);
    PRINT_AXES("remainder", hidden->remainder);
    PRINT_AXES("global_offset", hidden->global_offset);
    printf(" grid_dims=%u", hidden->grid_dims);
    if (mark & HAS_LDS_SIZE)
        printf(" dynamic_lds_size=%u", hidden->dynamic_lds_size);
    if (mark & HAS_HEAP)
        printf(" has_heap=%d", hidden->heap != 0);
}

void mock_kfd_dispatch(uint32_t queue, const struct dispatch *packet)
{
    (void)queue;
    uint32_t size = packet->descriptor[2];
    if (size == 0 || (packet->kernarg[0] & ~(HAS_LDS_SIZE | HAS_HEAP)) != MARK)
        return;
    printf("  barrier=%d dimensions=%u", packet->header >> 8 & 1, packet->setup);
    PRINT_AXES("grid", packet->grid);
    PRINT_AXES("workgroup", packet->workgroup);
    printf(" private=%u group=%u misalignment=%u arguments=", packet->private_bytes,
           packet->group_bytes, (unsigned)((uintptr_t)packet->kernarg % 16));
    uint32_t explicit_words = (size > sizeof(struct hidden) ? size - sizeof(struct hidden) : size) / 4;
    for (uint32_t word = 0; word < explicit_words; word++)
        printf("%x,", packet->kernarg[word]);
    if (size > sizeof(struct hidden))
        print_hidden((const struct hidden *)(packet->kernarg + explicit_words), packet->kernarg[0]);
    putchar('\n');
}
