// Loads, stores and atomics, in the global, shared and private address spaces.
#include <algorithm>
#include <optional>

#include "../kfd/emulator.h"
#include "decode.h"
#include "memory.h"
#include "operations.h"

namespace {

// By the mnemonic's prefix.
enum Encoding { DS, SCRATCH, BUFFER, GLOBAL, FLAT };

// Shared and private memory are the emulator's own, so they have a `local` address.
struct Location {
    u8* local;
    u64 global;
};

u8* within(std::span<u8> segment, u32 at, unsigned bytes, const char* name) {
    if (u64(at) + bytes > segment.size()) {
        throw Fault{Fault::SEGMENT, "byte " + std::to_string(u64(at) + bytes - 1) + " is beyond the packet's " + name +
                                        " segment of " + std::to_string(segment.size())};
    }
    return &segment[at];
}

// A buffer with no stride, as Tensile's kernels use. Past its end loads give 0 and stores are lost.
Location in_buffer(const u32* descriptor, u32 at, u32 wave_offset, unsigned bytes) {
    static u32 outside[4];
    const u32 size = descriptor[2];
    if (descriptor[1] >> 16) throw Unimplemented{"a buffer with a stride"};
    if (u64(at) + bytes <= size) return {nullptr, (descriptor[0] | u64(descriptor[1]) << 32) + at + wave_offset};
    if (at < size) throw Unimplemented{"an access across a buffer's end"};
    std::ranges::fill(outside, 0);
    return {reinterpret_cast<u8*>(outside), 0};
}

struct Address {
    Location locate(Wave& wave, unsigned lane) const {
        const auto in_shared = [&](u32 at) { return Location{within(wave.shared, at, bytes, "group"), 0}; };
        const auto in_private = [&](u32 at) {
            const size_t size = wave.scratch.size() / wave.lanes;
            return Location{within(std::span(wave.scratch).subspan(lane * size, size), at, bytes, "private"), 0};
        };
        const bool is_wide = encoding >= GLOBAL && base.kind == Operand::NONE;
        const u64 at = wave.read(per_lane, is_wide ? B64 : B32, lane) + offset;
        switch (encoding) {
        case DS:
            return in_shared(at);
        case SCRATCH:
            return in_private(at + wave.read(base, B32));
        case BUFFER:
            if (wave.read(descriptor, B64) != 0) return in_buffer(&wave.s[descriptor.reg], at, wave.read(base, B32), bytes);
            // A wave's offset counts the bytes of all its lanes.
            return in_private(at + wave.read(base, B32) / wave.lanes);
        case GLOBAL:
            return {nullptr, at + wave.read(base, B64)};
        case FLAT:
            if (at >> 32 == SHARED_APERTURE >> 32) return in_shared(at);
            if (at >> 32 == PRIVATE_APERTURE >> 32) return in_private(at);
            return {nullptr, at};
        }
        __builtin_unreachable();
    }

    Encoding encoding;
    Operand per_lane, base, descriptor;
    i64 offset;
    unsigned bytes;
};

// The bits that take an access past the caches of its own compute unit, by each GPU's names.
Reach reach_of(const Syntax& syntax) {
    const bool is_coherent = syntax.has("glc") || syntax.has("sc0") || syntax.has("sc1") || syntax.has("scope");
    return is_coherent ? Reach::COHERENT : Reach::CACHED;
}

// How a byte or a half in memory relates to its register.
struct Narrow {
    explicit Narrow(const std::string& name)
        : is_signed(contains_any(name, {"sbyte", "sshort", "_i8", "_i16"})), is_half(contains(name, "d16")),
          shift(contains(name, "_hi") ? 16 : 0) {
        const std::string type = without(name, "d16");
        if (contains_any(type, {"byte", "_b8", "_u8", "_i8"})) bytes = 1;
        if (contains_any(type, {"short", "16"}) && !contains(type, "x16")) bytes = 2;
    }

    u32 loaded(u32 value, u32 old) const {
        if (is_signed) value = sign_extended(value, 8 * bytes);
        return is_half ? u32(u16(value)) << shift | (old & ~(0xffffu << shift)) : value;
    }

    bool is_signed, is_half;
    unsigned shift;
    // 0 for whole registers.
    unsigned bytes = 0;
};

// `second_offset` makes it two loads of half the size each.
Action load(Operand target, Address address, Narrow narrow, Reach reach, std::optional<i64> second_offset) {
    address.bytes = narrow.bytes ? narrow.bytes : 4 * target.words / (second_offset ? 2 : 1);
    Address second = address;
    second.offset = second_offset.value_or(0);
    return [=](Wave& wave) {
        for (unsigned lane : wave.active()) {
            u32 words[4] = {};
            if (const Location from = address.locate(wave, lane); from.local)
                std::memcpy(words, from.local, address.bytes);
            else
                wave.global->load(from.global, {reinterpret_cast<u8*>(words), address.bytes}, reach);
            if (second_offset) std::memcpy(words + target.words / 2, second.locate(wave, lane).local, second.bytes);
            words[0] = narrow.loaded(words[0], wave.v[target.reg][lane]);
            for (unsigned at = 0; at < target.words; at++) wave.v[target.reg + at][lane] = words[at];
        }
    };
}

Action store(Operand data, Address address, Narrow narrow, Reach reach) {
    address.bytes = narrow.bytes ? narrow.bytes : 4 * data.words;
    return [=](Wave& wave) {
        for (unsigned lane : wave.active()) {
            u32 words[4];
            for (unsigned at = 0; at < data.words; at++) words[at] = wave.v[data.reg + at][lane] >> narrow.shift;
            if (const Location to = address.locate(wave, lane); to.local)
                std::memcpy(to.local, words, address.bytes);
            else
                wave.global->store(to.global, {reinterpret_cast<u8*>(words), address.bytes}, reach);
        }
    };
}

// The operation of an atomic, whose name on gfx9 and gfx10 has no type.
const Operation& atomic_operation(std::string name) {
    static const std::map<std::string, std::string> typed = {
        {"add", "add_u"},  {"sub", "sub_u"},  {"smin", "min_i"}, {"umin", "min_u"},  {"smax", "max_i"},
        {"umax", "max_u"}, {"inc", "inc_u"},  {"dec", "dec_u"},  {"and", "and_b"},   {"or", "or_b"},
        {"xor", "xor_b"},  {"fmin", "min_f"}, {"fmax", "max_f"}, {"swap", "swap_b"}, {"cmpswap", "cmpswap_b"},
    };
    const std::string width = name.ends_with("64") || name.ends_with("_x2") ? "64" : "32";
    name = without(without(name, "_x2"), "_rtn");
    if (name.starts_with("cmpst")) name = "cmpswap";
    if (contains(name, "xchg")) name = "swap";
    return operation(typed.contains(name) ? typed.at(name) + width : name);
}

Action atomic(const Operation& combine, Operand target, Address address, Operand data, Operand expected) {
    const Type type = {combine.result.bits};
    address.bytes = type.bits / 8;
    return [=, &combine](Wave& wave) {
        for (unsigned lane : wave.active()) {
            const u64 b = wave.read(data, type, lane), c = wave.read(expected, type, lane);
            const Update update = {address.bytes, combine.apply, b, c};
            const Location at = address.locate(wave, lane);
            wave.write(target, type, at.local ? update.apply_at(at.local) : wave.global->atomic(at.global, update), lane);
        }
    };
}

// The operands are the target if there is one, the address, and up to two of data.
Action decode_shared(const Syntax& syntax) {
    const std::string name = syntax.mnemonic.substr(3);
    const bool loads = starts_with_any(name, {"read", "load"});
    std::vector<Operand> operands = syntax.operands;
    if (!loads && !contains(name, "_rtn")) operands.insert(operands.begin(), Operand());
    operands.resize(4);
    if (contains_any(name, {"gws", "append", "consume", "addtid", "_tr"})) throw Unimplemented{"the instruction"};

    Address address = {DS, operands[1], {}, {}, syntax.number("offset"), 0};
    std::optional<i64> second_offset;
    if (contains_any(name, {"read2", "write2", "2addr"})) {
        const int stride = (name.ends_with("b64") ? 8 : 4) * (contains_any(name, {"st64", "stride64"}) ? 64 : 1);
        address.offset = syntax.number("offset0") * stride;
        second_offset = syntax.number("offset1") * stride;
    }
    const Narrow narrow(name);
    if (loads) return load(operands[0], address, narrow, Reach::CACHED, second_offset);
    if (!starts_with_any(name, {"write", "store_"})) {
        // Before gfx11 the expected value comes first.
        if (name.starts_with("cmpst_")) std::swap(operands[2], operands[3]);
        return atomic(atomic_operation(name), operands[0], address, operands[2], operands[3]);
    }
    const Action first = store(operands[2], address, narrow, Reach::CACHED);
    if (!second_offset) return first;
    address.offset = *second_offset;
    return [first, second = store(operands[3], address, narrow, Reach::CACHED)](Wave& wave) {
        first(wave);
        second(wave);
    };
}

// The operands are the target if there is one, the address, any data, and a scalar base unless `FLAT`.
Action decode_flat(const Syntax& syntax, Encoding encoding) {
    const std::string& name = syntax.mnemonic;
    std::vector<Operand> operands = syntax.operands;
    if (encoding == FLAT) operands.emplace_back();
    if (contains(name, "_lds")) throw Unimplemented{"the instruction"};
    const bool loads = contains(name, "_load_");
    if (!loads && operands.size() == 3) operands.insert(operands.begin(), Operand());
    const Address address = {encoding, operands[1], operands.back(), {}, syntax.number("offset"), 0};
    if (loads) return load(operands[0], address, Narrow(name), reach_of(syntax), {});
    if (contains(name, "_store_")) return store(operands[2], address, Narrow(name), reach_of(syntax));
    const Operation& combine = atomic_operation(name.substr(name.find("atomic_") + std::strlen("atomic_")));
    Operand expected = combine.arity == 3 ? operands[2] : Operand();
    expected.reg += combine.result.bits / 32;
    return atomic(combine, operands[0], address, operands[2], expected);
}

// The operands are the data, the lane's offset, the descriptor and the wave's offset.
Action decode_buffer(const Syntax& syntax) {
    const std::string& name = syntax.mnemonic;
    if (!contains_any(name, {"_load_", "_store_"})) throw Unimplemented{"the instruction"};
    const std::vector<Operand>& operands = syntax.operands;
    const Address address = {BUFFER, operands[1], operands[3], operands[2], syntax.number("offset"), 0};
    return contains(name, "_load_") ? load(operands[0], address, Narrow(name), reach_of(syntax), {})
                                    : store(operands[0], address, Narrow(name), reach_of(syntax));
}

Action decode_scalar_load(const Syntax& syntax) {
    const Operand target = syntax.operands[0], base = syntax.operands[1], index = syntax.operands[2];
    const Narrow narrow(syntax.mnemonic);
    const unsigned bytes = narrow.bytes ? narrow.bytes : 4 * target.words;
    const i64 offset = syntax.number("offset") + index.integer;
    return [=, reach = reach_of(syntax)](Wave& wave) {
        const u64 address = wave.read(base, B64) + offset + (index.kind == Operand::SCALAR ? wave.read(index, B32) : 0);
        u32 words[16] = {};
        wave.global->load(address & -u64(std::min(bytes, 4u)), {reinterpret_cast<u8*>(words), bytes}, reach);
        words[0] = narrow.loaded(words[0], 0);
        std::copy_n(words, target.words, &wave.s[target.reg]);
    };
}

} // namespace

Action decode_access(const Syntax& syntax) {
    const std::string& name = syntax.mnemonic;
    if (name.starts_with("ds_")) return decode_shared(syntax);
    if (name.starts_with("scratch_")) return decode_flat(syntax, SCRATCH);
    if (name.starts_with("global_")) return decode_flat(syntax, GLOBAL);
    if (name.starts_with("flat_")) return decode_flat(syntax, FLAT);
    if (name.starts_with("buffer_")) return decode_buffer(syntax);
    if (name.starts_with("s_load_")) return decode_scalar_load(syntax);
    return {};
}

Action decode_cache_control(std::string_view text) {
    if (starts_with_any(text, {"buffer_wbl2", "global_wb", "s_dcache_wb"})) return [](Wave&) { write_back_fine_grained(); };
    if (starts_with_any(text, {"buffer_wbinvl1", "buffer_gl", "buffer_inv", "global_inv", "s_dcache_inv", "s_gl1_inv"}))
        return [](Wave& wave) { wave.global->invalidate(); };
    return {};
}
