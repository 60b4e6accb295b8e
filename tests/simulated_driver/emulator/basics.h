// Numbers as bits, text, and the two ways in which a kernel can be stopped.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using u128 = unsigned __int128;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using f16 = _Float16;
using f32 = float;
using f64 = double;

template <class T> T from_bits(u64 bits) {
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T> u64 to_bits(T value) {
    u64 bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    return bits;
}

constexpr u64 ones(unsigned count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }

constexpr i64 sign_extended(u64 value, unsigned bits) {
    return i64(value << (64 - bits)) >> (64 - bits);
}

// The positions of a mask's ones, for a loop.
struct SetBits {
    u64 mask;

    SetBits begin() const { return *this; }
    SetBits end() const { return {0}; }
    unsigned operator*() const { return std::countr_zero(mask); }
    void operator++() { mask &= mask - 1; }
    bool operator==(const SetBits&) const = default;
};

using Words = std::initializer_list<std::string_view>;

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != text.npos;
}

inline bool contains_any(std::string_view text, Words parts) {
    for (std::string_view part : parts)
        if (contains(text, part)) return true;
    return false;
}

inline bool starts_with_any(std::string_view text, Words starts) {
    for (std::string_view start : starts)
        if (text.starts_with(start)) return true;
    return false;
}

inline std::string without(std::string text, std::string_view part) {
    return contains(text, part) ? text.erase(text.find(part), part.size()) : text;
}

// The kernel's mistake, or its packet's. It is reported to ROCr, as a GPU would report it.
struct Fault {
    // But for the first, these are the hardware's codes for the errors of a queue.
    enum Kind : u32 {
        PAGE = 0,
        SEGMENT = 0x20000000,
        ILLEGAL_INSTRUCTION = 0x40000000,
        TRAP = 0x80000000,
    };

    Kind kind;
    std::string message;
    u64 address = 0;
};

// The emulator's own limit. It ends the process, so that no test can take it for a fault.
struct Unimplemented {
    std::string what;
};

// The GPU's `gfx_target_version`, such as 90010 for gfx90a.
inline unsigned gfx_version;
