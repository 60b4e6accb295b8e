// Instructions that move values between a wave's lanes.
#include "decode.h"

namespace {

int dpp_source(const Syntax& syntax, int lane) {
    const int row = lane & ~15, column = lane & 15;
    for (const auto& [control, value] : syntax.modifiers) {
        const int by = std::atoi(value.c_str());
        if (control == "quad_perm") return (lane & ~3) + syntax.element("quad_perm", lane & 3);
        if (control == "dpp8") return (lane & ~7) + syntax.element("dpp8", lane & 7);
        if (control == "row_shr") return column >= by ? lane - by : -1;
        if (control == "row_shl") return column + by < 16 ? lane + by : -1;
        if (control == "row_ror") return row + ((column - by) & 15);
        if (control == "row_xmask") return lane ^ by;
        if (control == "row_share" || control == "row_newbcast") return row + by;
        if (control == "row_bcast") return by == 15 ? row - 1 : lane >= 32 ? 31 : -1;
        if (control == "row_mirror") return lane ^ 15;
        if (control == "row_half_mirror") return lane ^ 7;
        if (control == "wave_shr") return lane - 1;
        if (control == "wave_shl") return lane < 63 ? lane + 1 : -1;
        if (control == "wave_rol") return (lane + 1) & 63;
        if (control == "wave_ror") return (lane - 1) & 63;
    }
    throw Unimplemented{"this kind of DPP"};
}

enum Inactive { READS_ZERO, IS_READ };

// Each active lane gets `data` of the lane that `source_of(wave, lane)` names.
template <class SourceOf> Action gather(Operand target, Operand data, Inactive inactive, SourceOf source_of) {
    return [=](Wave& wave) {
        Values values;
        wave.read_lanes(data, B32, values);
        for (unsigned lane : wave.active()) {
            const unsigned source = source_of(wave, lane) % wave.lanes;
            wave.write(target, B32, inactive == IS_READ || wave.exec() >> source & 1 ? values[source] : 0, lane);
        }
    };
}

Action scatter(Operand target, Operand address, Operand data, i64 offset) {
    return [=](Wave& wave) {
        Values values = {};
        for (unsigned lane : wave.active())
            values[(wave.read(address, B32, lane) + offset) / 4 % wave.lanes] = wave.read(data, B32, lane);
        for (unsigned lane : wave.active()) wave.write(target, B32, values[lane], lane);
    };
}

// The pattern is a permutation of each four lanes, or three masks for each 32: and, or and xor.
unsigned swizzled(unsigned lane, u16 pattern) {
    if (pattern >> 15) return (lane & ~3) + (pattern >> 2 * (lane & 3) & 3);
    return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
}

} // namespace

std::array<int, 64> dpp_sources(const Syntax& syntax) {
    std::array<int, 64> sources;
    for (int lane = 0; lane < 64; lane++) sources[lane] = dpp_source(syntax, lane);
    return sources;
}

Action decode_cross_lane(const Syntax& syntax, const u8* code) {
    const std::string& name = syntax.mnemonic;
    const std::vector<Operand>& operands = syntax.operands;
    if (name == "v_readfirstlane_b32") {
        return [=](Wave& wave) {
            wave.write(operands[0], B32, wave.read(operands[1], B32, wave.exec() ? *wave.active() : 0));
        };
    }
    if (name == "v_readlane_b32") {
        return [=](Wave& wave) {
            wave.write(operands[0], B32, wave.read(operands[1], B32, wave.read(operands[2], B32) % wave.lanes));
        };
    }
    if (name == "v_writelane_b32") {
        return [=](Wave& wave) {
            wave.write(operands[0], B32, wave.read(operands[1], B32), wave.read(operands[2], B32) % wave.lanes);
        };
    }
    if (name == "ds_permute_b32") return scatter(operands[0], operands[1], operands[2], syntax.number("offset"));
    if (name == "ds_bpermute_b32") {
        const i64 offset = syntax.number("offset");
        return gather(operands[0], operands[2], READS_ZERO,
                      [=](Wave& wave, unsigned lane) { return (wave.read(operands[1], B32, lane) + offset) / 4; });
    }
    if (name == "ds_swizzle_b32") {
        // LLVM prints the pattern by name, so it is taken from the encoding.
        const u16 pattern = code[0] | code[1] << 8;
        if (pattern >= 0xc000) throw Unimplemented{"this kind of swizzle"};
        return gather(operands[0], operands[1], READS_ZERO, [=](Wave&, unsigned lane) { return swizzled(lane, pattern); });
    }
    if (name == "v_permlane16_b32" || name == "v_permlanex16_b32") {
        const unsigned other_row = contains(name, "x16") ? 16 : 0;
        return gather(operands[0], operands[1], IS_READ, [=](Wave& wave, unsigned lane) {
            const u64 columns = wave.read(operands[2], B32) | wave.read(operands[3], B32) << 32;
            return ((lane & ~15) ^ other_row) + (columns >> 4 * (lane & 15) & 15);
        });
    }
    if (name == "v_permlane64_b32")
        return gather(operands[0], operands[1], IS_READ, [](Wave&, unsigned lane) { return lane ^ 32; });
    return {};
}
