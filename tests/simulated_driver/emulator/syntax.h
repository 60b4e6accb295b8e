// An instruction as LLVM prints it, taken apart.
#pragma once

#include <map>
#include <vector>

#include "basics.h"

// Scalar registers that have names. The numbers are the emulator's own.
enum : unsigned { VCC = 106, TTMP = 108, M0 = 124, EXEC = 126, FLAT_SCRATCH = 128, SGPRS = 130 };

// Accumulation registers are kept as further vector registers.
enum : unsigned { FIRST_AGPR = 256, VGPRS = 512 };

struct Operand {
    enum Kind {
        NONE, // Reads as 0, and takes no result.
        SCALAR,
        VECTOR,
        INTEGER,
        FLOAT,
        MASK,    // Scalar registers with a bit for each lane.
        LANE_ID, // Each lane's own number.
    };

    static Operand constant(i64 value) { return {.kind = INTEGER, .integer = value}; }

    Operand as_mask() const { return kind == SCALAR ? Operand{.kind = MASK, .reg = reg} : *this; }

    Operand half(bool is_high) const {
        Operand half = *this;
        half.part_bits = 16;
        half.part_shift = is_high ? 16 : 0;
        return half;
    }

    Kind kind = NONE;
    unsigned reg = 0;
    unsigned words = 1;
    i64 integer = 0;
    f64 real = 0;
    // The integer follows the instruction, so as a double it is the high word.
    bool is_literal = false;
    bool is_negated = false;
    bool is_absolute = false;
    // A byte or a half of the register, if `part_bits` is less than 32.
    unsigned part_bits = 32;
    unsigned part_shift = 0;
    bool extends_sign = false;
};

struct Syntax {
    explicit Syntax(std::string_view text);

    bool has(const char* modifier) const { return modifiers.contains(modifier); }
    std::string word(const char* modifier) const;
    // The 16 of `offset:16`, or else 0.
    i64 number(const char* modifier) const;
    // An element of a list such as `op_sel:[0,1,0]`.
    unsigned element(const char* modifier, unsigned index, unsigned fallback = 0) const;

    std::string text;
    // Without the suffix that names its encoding.
    std::string mnemonic;
    bool is_dpp = false;
    std::vector<Operand> operands;
    std::map<std::string, std::string> modifiers;
};
