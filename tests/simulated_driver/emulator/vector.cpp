// Vector arithmetic: an operation on each active lane, with the modifiers of its encoding.
#include <cmath>
#include <optional>

#include "decode.h"
#include "operations.h"

namespace {

f64 to_real(u64 bits, Type type) {
    return type.bits == 64 ? from_bits<f64>(bits) : type.bits == 32 ? from_bits<f32>(bits) : f64(from_bits<f16>(bits));
}

u64 from_real(f64 real, Type type) {
    return type.bits == 64 ? to_bits(real) : type.bits == 32 ? to_bits(f32(real)) : to_bits(f16(real));
}

// Data-parallel primitives: the first source comes from another lane.
struct Dpp {
    explicit Dpp(const Syntax& syntax)
        : sources(dpp_sources(syntax)), reads_inactive(syntax.number("fi")),
          zero_fills(syntax.has("bound_ctrl") || syntax.has("dpp8")) {
        for (unsigned lane = 0; lane < 64; lane++) {
            const u64 is_enabled = syntax.number("row_mask") >> lane / 16 & syntax.number("bank_mask") >> lane / 4 % 4;
            enabled |= (syntax.has("dpp8") | (is_enabled & 1)) << lane;
        }
    }

    // Moves the values, and returns the lanes that go on.
    u64 apply(const Wave& wave, Values& values) const {
        const Values before = values;
        u64 lanes = wave.exec() & enabled;
        for (unsigned lane : SetBits{lanes}) {
            const int source = sources[lane];
            const bool is_valid = source >= 0 && (reads_inactive || wave.exec() >> source & 1);
            values[lane] = is_valid ? before[source] : 0;
            if (!is_valid && !zero_fills) lanes &= ~(1ull << lane);
        }
        return lanes;
    }

    std::array<int, 64> sources;
    bool reads_inactive, zero_fills;
    u64 enabled = 0;
};

struct Results {
    Values values;
    u64 lanes;
};

// One result of an instruction. Where there are two, both are computed before either is written.
struct Assignment {
    // What becomes of the rest of a register when a part of it is written.
    enum Rest { ZEROED, KEPT, SIGN_EXTENDED };

    void compute(const Wave& wave, Results& results) const {
        Values in[Operation::MOST_SOURCES];
        for (unsigned at = 0; at < op->arity; at++) {
            const bool is_half = half_sources >> at & 1;
            wave.read_lanes(sources[at], is_half ? Type{16, true} : op->sources[at], in[at]);
            for (unsigned lane : SetBits{is_half ? wave.exec() : 0})
                in[at][lane] = to_bits(f32(from_bits<f16>(in[at][lane])));
        }
        results.lanes = dpp ? dpp->apply(wave, in[0]) : wave.exec();
        const auto source = [&](unsigned at) { return in[at < op->arity ? at : 0].data(); };
        const u64 *a = source(0), *b = source(1), *c = source(2), *d = source(3);
        for (unsigned lane : SetBits{results.lanes}) results.values[lane] = op->apply(a[lane], b[lane], c[lane], d[lane]);
        if (scale == 1 && !clamps_to_one) return;
        for (unsigned lane : SetBits{results.lanes}) {
            const f64 real = scale * to_real(results.values[lane], op->result);
            results.values[lane] = from_real(clamps_to_one ? std::fmin(std::fmax(real, 0), 1) : real, op->result);
        }
    }

    void write(Wave& wave, const Results& results) const {
        if (target.kind == Operand::MASK) {
            u64 mask = 0;
            for (unsigned lane : SetBits{results.lanes}) mask |= results.values[lane] << lane;
            wave.set_mask(target.reg, mask);
        } else if (target.kind == Operand::VECTOR) {
            for (unsigned lane : SetBits{results.lanes}) {
                u32& low = wave.v[target.reg][lane];
                low = target.part_bits == 32 ? results.values[lane] : merged(low, results.values[lane]);
                if (op->result.bits == 64) wave.v[target.reg + 1][lane] = results.values[lane] >> 32;
            }
        }
    }

    u32 merged(u32 old, u64 value) const {
        const u32 part = ones(target.part_bits) << target.part_shift;
        if (rest == SIGN_EXTENDED) return sign_extended(value, target.part_bits) << target.part_shift;
        return (value << target.part_shift & part) | (rest == KEPT ? old & ~part : 0);
    }

    void operator()(Wave& wave) const {
        Results results;
        compute(wave, results);
        write(wave, results);
    }

    const Operation* op = nullptr;
    Operand target;
    std::vector<Operand> sources;
    Rest rest = ZEROED;
    // A bit for each source that is a half, where the operation takes a float.
    unsigned half_sources = 0;
    std::optional<Dpp> dpp;
    f64 scale = 1;
    bool clamps_to_one = false;
};

Action both(const Assignment& first, const Assignment& second) {
    return [=](Wave& wave) {
        Results results[2];
        first.compute(wave, results[0]);
        second.compute(wave, results[1]);
        first.write(wave, results[0]);
        second.write(wave, results[1]);
    };
}

// Sub-dword addressing: `selector` is such as `BYTE_1`, `WORD_0` or `DWORD`.
void select_part(Operand& operand, const std::string& selector) {
    if (selector.empty() || selector == "DWORD") return;
    operand.part_bits = selector.starts_with("BYTE") ? 8 : 16;
    operand.part_shift = operand.part_bits * (selector.back() - '0');
}

// The sources that the operation takes and the text does not list.
void add_implied_sources(const Syntax& syntax, const std::string& name, Assignment& it) {
    std::vector<Operand>& sources = it.sources;
    if (name.starts_with("cndmask")) {
        sources.resize(3, {.kind = Operand::SCALAR, .reg = VCC});
        sources[2] = sources[2].as_mask();
    } else if (contains(name, "_co_") && !name.starts_with("mad")) {
        sources.resize(3);
        sources[2] = sources[2].as_mask();
    } else if (name.starts_with("mbcnt")) {
        sources.push_back({.kind = Operand::LANE_ID});
    } else if (name.starts_with("bitop3")) {
        sources.push_back(Operand::constant(syntax.number("bitop3")));
    } else if (contains(name, "_iu")) {
        sources.push_back(Operand::constant(syntax.element("neg_lo", 0) | syntax.element("neg_lo", 1) << 1));
    } else if (sources.size() < it.op->arity) {
        sources.push_back(it.target); // It accumulates.
    }
}

// `name`, from the operands at `first_source` and after, into the first operand.
Assignment assignment(const Syntax& syntax, const std::string& name, unsigned first_source = 1) {
    Assignment it;
    it.op = &operation(name);
    it.clamps_to_one = syntax.has("clamp") && it.op->result.is_float;
    if (syntax.has("clamp") && !it.clamps_to_one) it.op = &operation(name + "_clamp");
    it.scale = syntax.has("mul") ? syntax.number("mul") : syntax.has("div") ? 0.5 : 1;
    if (syntax.is_dpp) it.dpp.emplace(syntax);
    it.target = syntax.operands[0];
    it.sources.assign(syntax.operands.begin() + first_source, syntax.operands.end());
    add_implied_sources(syntax, name, it);
    select_part(it.sources[0], syntax.word("src0_sel"));
    if (syntax.has("src1_sel")) select_part(it.sources[1], syntax.word("src1_sel"));
    return it;
}

// With `op_sel`, which takes the high half of a source or of the target.
Assignment plain_assignment(const Syntax& syntax, const std::string& name, unsigned first_source = 1) {
    Assignment it = assignment(syntax, name, first_source);
    const unsigned count = std::min<unsigned>(it.op->arity, name.starts_with("cndmask") ? 2 : 3);
    for (unsigned at = 0; at < count; at++)
        if (syntax.element("op_sel", at)) it.sources[at] = it.sources[at].half(true);
    if (syntax.has("dst_sel")) {
        select_part(it.target, syntax.word("dst_sel"));
        const std::string unused = syntax.word("dst_unused");
        it.rest = unused == "UNUSED_PRESERVE" ? it.KEPT : unused == "UNUSED_SEXT" ? it.SIGN_EXTENDED : it.ZEROED;
    } else if (it.op->result.bits == 16) {
        it.target = it.target.half(it.target.part_shift != 0 || syntax.element("op_sel", count));
        // gfx9 zeroes the other half in the instructions that it has from gfx8.
        const bool is_from_gfx8 = (it.op->arity < 3 && name != "add_i16" && name != "sub_i16") ||
                                  contains_any(name, {"legacy", "madak", "madmk"});
        it.rest = gfx_version < 100000 && is_from_gfx8 ? it.ZEROED : it.KEPT;
    }
    return it;
}

// One half of an instruction on pairs. A pair of 32-bit numbers takes two registers.
Assignment packed_half(const Syntax& syntax, const std::string& name, bool is_high) {
    Assignment it = assignment(syntax, name);
    const auto half_of = [&](Operand operand, bool high) {
        if (it.op->result.bits == 16) return operand.half(high);
        const bool is_register = operand.kind == Operand::SCALAR || operand.kind == Operand::VECTOR;
        operand.reg += high;
        return is_register || !high ? operand : Operand();
    };
    for (unsigned at = 0; at < it.sources.size(); at++) {
        const bool by_high_selector = is_high && name != "mov_b32";
        it.sources[at] = half_of(it.sources[at], by_high_selector ? syntax.element("op_sel_hi", at, 1)
                                                                  : syntax.element("op_sel", at));
        it.sources[at].is_negated = syntax.element(is_high ? "neg_hi" : "neg_lo", at);
    }
    if (name == "mov_b32") it.sources[0] = it.sources[is_high];
    it.target = half_of(it.target, is_high);
    it.rest = it.KEPT;
    return it;
}

// Here `op_sel_hi` says which sources are halves.
Assignment mixed_precision(const Syntax& syntax, const std::string& name) {
    Assignment it = assignment(syntax, name);
    for (unsigned at = 0; at < 3; at++) {
        if (!syntax.element("op_sel_hi", at)) continue;
        it.half_sources |= 1 << at;
        it.sources[at] = it.sources[at].half(syntax.element("op_sel", at));
    }
    if (it.op->result.bits == 16) it.target = it.target.half(contains(name, "mixhi"));
    it.rest = it.KEPT;
    return it;
}

// `cmpx` also writes the mask of active lanes, and from gfx10 on only that.
Action decode_comparison(const Syntax& syntax, const std::string& name) {
    const bool sets_exec = name.starts_with("cmpx"), has_target = syntax.operands.size() == 3;
    Assignment it = plain_assignment(syntax, sets_exec ? without(name, "x") : name, has_target);
    Assignment to_exec = it;
    it.target = has_target ? it.target.as_mask() : Operand();
    to_exec.target = {.kind = Operand::MASK, .reg = EXEC};
    return !sets_exec ? it : has_target ? both(it, to_exec) : to_exec;
}

Action decode_with_carry(const Syntax& syntax, const std::string& name) {
    Assignment carry = assignment(syntax, name + "_carry", 2);
    carry.target = syntax.operands[1].as_mask();
    const Assignment value = plain_assignment(syntax, name, 2);
    return carry.target.kind == Operand::NONE ? value : both(value, carry);
}

// A move whose registers are chosen as it runs.
Action decode_move(const Syntax& syntax, const std::string& name) {
    const bool m0_moves_source = contains(name, "movrels"), m0_moves_target = contains_any(name, {"reld", "relsd"});
    return [=, move = plain_assignment(syntax, "mov_b32")](Wave& wave) {
        const unsigned source_index = m0_moves_source ? wave.s[M0] : wave.source_index;
        const unsigned target_index = m0_moves_target ? wave.s[M0] : wave.target_index;
        if (source_index == 0 && target_index == 0) return move(wave);
        Assignment indexed = move;
        indexed.sources[0].reg = (move.sources[0].reg + source_index) % VGPRS;
        indexed.target.reg = (move.target.reg + target_index) % VGPRS;
        indexed(wave);
    };
}

Action decode_swap(const Syntax& syntax, const std::string& name) {
    const Assignment there = plain_assignment(syntax, "mov" + without(name, "swap"));
    Assignment back = there;
    std::swap(back.target, back.sources[0]);
    return both(there, back);
}

} // namespace

Action decode_vector(const Syntax& syntax) {
    const std::string name = syntax.mnemonic.substr(2);
    if (name.starts_with("s_")) return decode_scalar(syntax);
    if (name.starts_with("cmp")) return decode_comparison(syntax, name);
    if (name.starts_with("pk_"))
        return both(packed_half(syntax, name.substr(3), false), packed_half(syntax, name.substr(3), true));
    if (name.starts_with("fma_mix")) return mixed_precision(syntax, name);
    if (contains_any(name, {"_co_", "div_scale", "mad_u64", "mad_i64"})) return decode_with_carry(syntax, name);
    if (name == "mov_b32" || name.starts_with("movrel")) return decode_move(syntax, name);
    if (name.starts_with("swap")) return decode_swap(syntax, name);
    return plain_assignment(syntax, name);
}

Action decode_dual(const Syntax& first, const Syntax& second) {
    return both(assignment(first, without(first.mnemonic, "v_dual_")),
                assignment(second, without(second.mnemonic, "v_dual_")));
}
