/* What a packet is, when it may start, and ROCr's own kernels. */
#include "mock_kfd.h"

#include <hsa/amd_hsa_kernel_code.h>
#include <hsa/amd_hsa_signal.h>

unsigned header_type(uint16_t header) { return header & 0xff; }
bool header_barrier(uint16_t header) { return header >> HSA_PACKET_HEADER_BARRIER & 1; }

static int64_t signal_value(hsa_signal_t signal)
{
    return LOAD(&((amd_signal_t *)PTR(signal.handle))->value);
}

/* ROCr's own kernels start a page and put their code right after an amd_kernel_code_t. */
static bool is_blit(const hsa_kernel_dispatch_packet_t *packet)
{
    const amd_kernel_code_t *code = PTR(packet->kernel_object);
    return packet->kernel_object % PAGE_BYTES == 0 && code->amd_kernel_code_version_major == 0 &&
           code->kernel_code_entry_byte_offset == sizeof *code;
}

/* ROCr's three kernels differ in their register counts. */
bool is_blit_fill(const hsa_kernel_dispatch_packet_t *packet)
{
    const amd_kernel_code_t *code = PTR(packet->kernel_object);
    return (code->compute_pgm_rsrc1 & 63) == 1;
}

void run_blit(const hsa_kernel_dispatch_packet_t *packet)
{
    const amd_kernel_code_t *code = PTR(packet->kernel_object);
    const uint64_t *arg = packet->kernarg_address;
    unsigned sgpr_blocks = code->compute_pgm_rsrc1 >> 6 & 15;

    if (is_blit_fill(packet)) { /* fill: start, -, end, value */
        for (uint32_t *word = PTR(arg[0]); word < (uint32_t *)PTR(arg[2]); word++)
            *word = (uint32_t)arg[3];
    } else { /* copy: source, destination, ..., source end */
        uint64_t source_end = arg[sgpr_blocks == 3 ? 8 : 4];
        memmove(PTR(arg[1]), PTR(arg[0]), source_end - arg[0]);
    }
}

/* Aborts on a malformed packet, where hardware would raise a queue error. */
enum kind classify(const union packet *packet)
{
    const hsa_kernel_dispatch_packet_t *d = &packet->dispatch;
    switch (header_type(packet->header)) {
    case HSA_PACKET_TYPE_KERNEL_DISPATCH:
        if (!d->kernel_object || d->kernel_object % 64 || (uintptr_t)d->kernarg_address % 16)
            die("dispatch with a null or misaligned kernel object, or misaligned kernarg");
        if (!(d->setup & 3) || !d->workgroup_size_x || !d->workgroup_size_y || !d->workgroup_size_z)
            die("dispatch with no dimensions or an empty workgroup");
        return is_blit(d) ? BLIT : DISPATCH;
    case HSA_PACKET_TYPE_BARRIER_AND:
        return BARRIER_AND;
    case HSA_PACKET_TYPE_BARRIER_OR:
        return BARRIER_OR;
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
        if (packet->value.header.AmdFormat == HSA_AMD_PACKET_TYPE_BARRIER_VALUE)
            return BARRIER_VALUE;
        if (packet->value.header.AmdFormat == 1)
            return PM4;
        break;
    }
    die("unsupported packet: header %#x, format %#x", packet->header, d->setup);
}

static bool value_condition_met(const hsa_amd_barrier_value_packet_t *packet)
{
    if (!packet->signal.handle)
        return true;
    int64_t value = signal_value(packet->signal) & packet->mask;
    switch (packet->cond) {
    case HSA_SIGNAL_CONDITION_EQ:
        return value == packet->value;
    case HSA_SIGNAL_CONDITION_NE:
        return value != packet->value;
    case HSA_SIGNAL_CONDITION_LT:
        return value < packet->value;
    case HSA_SIGNAL_CONDITION_GTE:
        return value >= packet->value;
    }
    die("barrier-value packet with condition %u", packet->cond);
}

/* Bit i of `*seen` remembers that dependency i of this packet has been observed at 0. */
bool dependencies_met(const union packet *packet, enum kind kind, unsigned *seen)
{
    if (kind == BARRIER_VALUE)
        return value_condition_met(&packet->value);
    if (kind != BARRIER_AND && kind != BARRIER_OR)
        return true;
    for (unsigned i = 0; i < 5; i++) {
        hsa_signal_t dependency = packet->barrier.dep_signal[i];
        if (dependency.handle ? signal_value(dependency) == 0 : kind == BARRIER_AND)
            *seen |= 1u << i;
    }
    return kind == BARRIER_AND ? *seen == 0x1f : *seen != 0;
}
