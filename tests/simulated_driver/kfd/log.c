/* The packet log: one line for each packet, as it is consumed. */
#include "mock_kfd.h"

#include <inttypes.h>

#include <hsa/amd_hsa_signal.h>

FILE *packet_log;

void log_packet(unsigned gpu, uint32_t queue, uint64_t index, const union packet *packet, enum kind kind)
{
    static const char *const kinds[] = {"dispatch",   "blit",          "barrier_and",
                                        "barrier_or", "barrier_value", "pm4"};
    static const char *const scopes[] = {"none", "agent", "system", "invalid"};
    const hsa_kernel_dispatch_packet_t *d = &packet->dispatch;
    FILE *out = packet_log;

    fprintf(out, "q=%u i=%" PRIu64 " type=%s barrier=%d acquire=%s release=%s signal=%#" PRIx64,
            queue, index, kinds[kind], header_barrier(packet->header),
            scopes[packet->header >> HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE & 3],
            scopes[packet->header >> HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE & 3],
            d->completion_signal.handle);
    const amd_signal_t *signal = PTR(d->completion_signal.handle);
    fprintf(out, " interrupt=%d", signal && signal->event_mailbox_ptr);
    if (kind == DISPATCH || kind == BLIT) {
        /* The kernel descriptor holds the size of the kernel arguments at byte 8. */
        uint32_t size = d->kernarg_address ? ((uint32_t *)PTR(d->kernel_object))[2] : 0;
        fprintf(out, " grid=%u,%u,%u wg=%u,%u,%u lds=%u scratch=%u", d->grid_size_x, d->grid_size_y,
                d->grid_size_z, d->workgroup_size_x, d->workgroup_size_y, d->workgroup_size_z,
                d->group_segment_size, d->private_segment_size);
        fprintf(out, " dims=%u", d->setup);
        fprintf(out, " kernel=%#" PRIx64 " kernarg=%#" PRIxPTR " args=", d->kernel_object,
                (uintptr_t)d->kernarg_address);
        for (uint32_t i = 0; i < size; i++)
            fprintf(out, "%02x", ((uint8_t *)d->kernarg_address)[i]);
    } else if (kind == BARRIER_AND || kind == BARRIER_OR) {
        for (int i = 0; i < 5; i++)
            fprintf(out, "%s%#" PRIx64, i ? "," : " deps=", packet->barrier.dep_signal[i].handle);
    } else if (kind == BARRIER_VALUE) {
        fprintf(out, " deps=%#" PRIx64 " cond=%u value=%" PRId64 " mask=%#" PRIx64,
                packet->value.signal.handle, packet->value.cond, packet->value.value,
                (uint64_t)packet->value.mask);
    }
    if (gpu)
        fprintf(out, " gpu=%u", gpu);
    fputc('\n', out);
}
