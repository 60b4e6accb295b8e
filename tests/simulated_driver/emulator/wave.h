// A wavefront's registers, and what operands mean in them.
#pragma once

#include <array>
#include <span>

#include "syntax.h"

class Port;

// How an instruction takes an operand.
struct Type {
    unsigned bits;
    bool is_float = false;
};

constexpr Type B32{32}, B64{64};

// A value for each lane.
using Values = std::array<u64, 64>;

struct Wave {
    enum State { RUNNING, SLEEPING, AT_BARRIER, ENDED };

    u64 mask(unsigned reg) const { return lanes == 64 ? s[reg] | u64(s[reg + 1]) << 32 : s[reg]; }
    void set_mask(unsigned reg, u64 bits);
    u64 exec() const { return mask(EXEC); }
    SetBits active() const { return {exec()}; }

    u64 read(const Operand& operand, Type type, unsigned lane = 0) const;
    void read_lanes(const Operand& operand, Type type, Values& values) const;
    // Writes whole registers, whatever part the operand names.
    void write(const Operand& operand, Type type, u64 value, unsigned lane = 0);

    State state;
    unsigned lanes;
    // Of the next instruction.
    u64 pc;
    bool scc;
    u32 s[SGPRS];
    // What `s_set_gpr_idx_on` adds to the numbers of a move's registers.
    unsigned source_index, target_index;

    Port* global;
    std::span<u8> shared;
    // Each lane's private segment, one after another.
    std::vector<u8> scratch;

    u32 v[VGPRS][64];
};
