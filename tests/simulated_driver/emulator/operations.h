// What the arithmetic instructions compute. One table serves scalar, vector and atomic instructions
// of every GPU, since their mnemonics agree once the prefix is gone.
#pragma once

#include "wave.h"

struct Operation {
    static constexpr unsigned MOST_SOURCES = 4;

    Type result;
    Type sources[MOST_SOURCES];
    unsigned arity;
    u64 (*apply)(u64, u64, u64, u64);
};

// Such as `add_f32`. Two suffixes are the emulator's own: `_clamp` is an integer operation that
// saturates, and `_carry` is the second result of an instruction that has two.
const Operation& operation(const std::string& name);
