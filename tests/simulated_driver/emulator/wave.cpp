#include "wave.h"

#include <algorithm>

namespace {

u64 unmodified(const Wave& wave, const Operand& operand, Type type, unsigned lane) {
    const unsigned reg = operand.reg;
    const bool is_wide = type.bits == 64;
    switch (operand.kind) {
    case Operand::NONE:
        return 0;
    case Operand::SCALAR:
        return wave.s[reg] | (is_wide ? u64(wave.s[reg + 1]) << 32 : 0);
    case Operand::VECTOR:
        return wave.v[reg][lane] | (is_wide ? u64(wave.v[reg + 1][lane]) << 32 : 0);
    case Operand::INTEGER:
        if (operand.is_literal && is_wide && type.is_float && operand.integer >> 32 == 0)
            return u64(operand.integer) << 32;
        return operand.integer;
    case Operand::FLOAT:
        if (is_wide) return to_bits(operand.real);
        return type.bits == 16 && type.is_float ? to_bits(f16(operand.real)) : to_bits(f32(operand.real));
    case Operand::MASK:
        return wave.mask(reg) >> lane & 1;
    case Operand::LANE_ID:
        return lane;
    }
    __builtin_unreachable();
}

u64 modified(u64 value, const Operand& operand, Type type) {
    if (operand.part_bits < 32) {
        value = value >> operand.part_shift & ones(operand.part_bits);
        if (operand.extends_sign) value = sign_extended(value, operand.part_bits);
    }
    value &= ones(type.bits - operand.is_absolute);
    return value ^ u64(operand.is_negated) << (type.bits - 1);
}

} // namespace

void Wave::set_mask(unsigned reg, u64 bits) {
    s[reg] = bits;
    if (lanes == 64) s[reg + 1] = bits >> 32;
}

u64 Wave::read(const Operand& operand, Type type, unsigned lane) const {
    return modified(unmodified(*this, operand, type, lane), operand, type);
}

void Wave::read_lanes(const Operand& operand, Type type, Values& values) const {
    const bool is_whole = operand.part_bits == 32 && !operand.is_absolute && !operand.is_negated;
    if (operand.kind == Operand::VECTOR && is_whole && type.bits == 32) {
        std::copy_n(v[operand.reg], lanes, values.begin());
    } else if (operand.kind == Operand::VECTOR && is_whole && type.bits == 64) {
        for (unsigned lane = 0; lane < lanes; lane++) values[lane] = v[operand.reg][lane] | u64(v[operand.reg + 1][lane]) << 32;
    } else if (operand.kind == Operand::MASK) {
        for (u64 lane = 0, bits = mask(operand.reg); lane < lanes; lane++) values[lane] = bits >> lane & 1;
    } else if (operand.kind == Operand::VECTOR || operand.kind == Operand::LANE_ID) {
        for (unsigned lane = 0; lane < lanes; lane++) values[lane] = read(operand, type, lane);
    } else {
        values.fill(read(operand, type));
    }
}

void Wave::write(const Operand& operand, Type type, u64 value, unsigned lane) {
    if (operand.kind == Operand::VECTOR) {
        v[operand.reg][lane] = value;
        if (type.bits == 64) v[operand.reg + 1][lane] = value >> 32;
    } else if (operand.kind == Operand::SCALAR) {
        s[operand.reg] = value;
        if (type.bits == 64) s[operand.reg + 1] = value >> 32;
    }
}
