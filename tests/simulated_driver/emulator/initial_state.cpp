// A wave's registers as it starts, by "Initial Kernel Execution State" in LLVM's AMDGPU guide.
#include "dispatch.h"

namespace {

// What nobody has written, so that a kernel that reads it goes wrong.
constexpr u32 POISON = 0xdeadbeef;

struct KernelDescriptor {
    u32 group_bytes, private_bytes, kernarg_bytes, reserved;
    i64 entry_offset;
    u32 more_reserved[5];
    u32 rsrc3;
    // rsrc1
    u32 vgpr_blocks : 6, : 26;
    // rsrc2
    u32 takes_wave_offset : 1, user_sgprs : 5, : 1, takes_group_ids : 3, takes_group_info : 1, last_item_axis : 2, : 19;
    u16 takes_private_buffer : 1, takes_packet : 1, takes_queue : 1, takes_kernarg : 1, takes_dispatch_id : 1,
        takes_flat_scratch : 1, takes_private_size : 1, : 3, has_32_lanes : 1, : 5;
    u16 preloaded_words : 7, first_preloaded_word : 9;
    u32 last_reserved;
};

static_assert(sizeof(KernelDescriptor) == 64);

const KernelDescriptor& descriptor_of(const hsa_kernel_dispatch_packet_t& packet) {
    return *reinterpret_cast<const KernelDescriptor*>(code_at(packet.kernel_object).data());
}

void set_scalars(Wave& wave, const hsa_kernel_dispatch_packet_t& packet, u64 queue_address, std::array<u32, 3> group) {
    const KernelDescriptor& kernel = descriptor_of(packet);
    const u64 kernarg = reinterpret_cast<u64>(packet.kernarg_address);
    unsigned next = 0;
    const auto give = [&](bool is_taken, unsigned words, u128 value) {
        for (; is_taken && words > 0; words--, value >>= 32) wave.s[next++] = value;
    };
    // Each lane's private segment starts at 0, so all that locates scratch memory is 0.
    give(kernel.takes_private_buffer, 4, 0);
    give(kernel.takes_packet, 2, reinterpret_cast<u64>(&packet));
    give(kernel.takes_queue, 2, queue_address);
    give(kernel.takes_kernarg, 2, kernarg);
    give(kernel.takes_dispatch_id, 2, 0);
    give(kernel.takes_flat_scratch, 2, 0);
    give(kernel.takes_private_size, 1, packet.private_segment_size);
    const std::span preloaded(reinterpret_cast<u8*>(&wave.s[next]), 4 * kernel.preloaded_words);
    wave.global->load(kernarg + 4 * kernel.first_preloaded_word, preloaded, Reach::CACHED);

    next = kernel.user_sgprs;
    for (unsigned axis : {0, 1, 2}) give(kernel.takes_group_ids >> axis & 1, 1, group[axis]);
    give(kernel.takes_group_info, 1, 0);
    give(kernel.takes_wave_offset, 1, 0);
    if (gfx_version >= 120000) {
        wave.s[TTMP + 9] = group[0];
        wave.s[TTMP + 7] = group[1] | group[2] << 16;
    }
}

} // namespace

unsigned lanes_of(const hsa_kernel_dispatch_packet_t& packet) { return descriptor_of(packet).has_32_lanes ? 32 : 64; }

void start_wave(Wave& wave, const hsa_kernel_dispatch_packet_t& packet, u64 queue_address, std::array<u32, 3> group_id,
                std::array<u32, 3> size, u32 first_item) {
    const KernelDescriptor& kernel = descriptor_of(packet);
    wave.state = Wave::RUNNING;
    wave.lanes = lanes_of(packet);
    wave.pc = packet.kernel_object + kernel.entry_offset;
    wave.scc = false;
    wave.source_index = wave.target_index = 0;
    wave.scratch.assign(size_t(packet.private_segment_size) * wave.lanes, u8(POISON));
    std::ranges::fill(wave.s, POISON);
    for (unsigned reg = 0; reg < (kernel.vgpr_blocks + 1u) * 8; reg++) std::ranges::fill(wave.v[reg], POISON);

    set_scalars(wave, packet, queue_address, group_id);
    wave.s[EXEC + 1] = 0;
    wave.set_mask(EXEC, ones(std::min(wave.lanes, size[0] * size[1] * size[2] - first_item)));
    const bool packs_ids = (gfx_version >= 90010 && gfx_version < 100000 && gfx_version != 90012) || gfx_version >= 110000;
    for (unsigned lane : wave.active()) {
        const u32 item = first_item + lane;
        const u32 id[] = {item % size[0], item / size[0] % size[1], item / size[0] / size[1]};
        wave.v[0][lane] = 0;
        for (unsigned axis = 0; axis <= std::min<unsigned>(kernel.last_item_axis, 2); axis++) {
            if (packs_ids)
                wave.v[0][lane] |= id[axis] << 10 * axis;
            else
                wave.v[axis][lane] = id[axis];
        }
    }
}
