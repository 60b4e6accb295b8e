// From machine code to something that can be run.
#pragma once

#include <functional>

#include "wave.h"

// What an instruction does. The wave's `pc` is already that of the next one.
using Action = std::function<void(Wave&)>;

struct Instruction {
    // The longest that any has.
    static constexpr unsigned MOST_BYTES = 12;

    u8 code[MOST_BYTES];
    unsigned bytes = 0;
    std::string text;
    Action action;
};

// Decodes the instruction the first time, and again if other code has been loaded there.
const Instruction& instruction_at(u64 pc);

// disassembler.cpp: fills in `bytes` and `text` from `code`.
void disassemble(Instruction& instruction);

// These give no action for an instruction that is not of their kind.
Action decode_cache_control(std::string_view text);
Action decode_control(const Syntax& syntax);
Action decode_cross_lane(const Syntax& syntax, const u8* code);
Action decode_access(const Syntax& syntax);

Action decode_scalar(const Syntax& syntax);
Action decode_vector(const Syntax& syntax);
Action decode_dual(const Syntax& first, const Syntax& second);

// cross_lane.cpp: for each lane of a DPP instruction, whose first source it reads, or -1.
std::array<int, 64> dpp_sources(const Syntax& syntax);

// Where `s_sendmsg` raises its interrupts.
inline void (*raise_interrupt)(u32 event_id_byte);
