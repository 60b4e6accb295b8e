// Scalar arithmetic, and what each instruction leaves in the condition code, SCC.
#include "decode.h"
#include "operations.h"

namespace {

using Operands = std::vector<Operand>;

// Turns a form with a 16-bit constant, such as `addk_i32`, into the plain one.
void widen_constant(std::string& name, Operands& operands) {
    if (!starts_with_any(name, {"movk_", "cmovk_", "addk_", "mulk_", "cmpk_"})) return;
    operands[1] = Operand::constant(name.ends_with("u32") ? u16(operands[1].integer) : i16(operands[1].integer));
    name.erase(name.find("k_"), 1);
    if (contains(name, "mov"))
        name = without(name, "i32") + "b32";
    else if (!name.starts_with("cmp"))
        operands.insert(operands.begin(), operands[0]);
}

// SCC is the carry or, for signed numbers, the overflow.
Action decode_addition(const std::string& name, const Operands& operands) {
    const int sign = name.starts_with("sub") ? -1 : 1;
    const unsigned shift = name.starts_with("lshl") ? name[4] - '0' : 0;
    const bool takes_carry = contains_any(name, {"addc", "subb", "_ci"}), is_signed = name.ends_with("i32");
    return [=](Wave& wave) {
        const auto source = [&](int index) {
            const u64 bits = wave.read(operands[index], B32);
            return is_signed ? sign_extended(bits, 32) : i64(bits);
        };
        const i64 exact = (source(1) << shift) + sign * (source(2) + (takes_carry && wave.scc));
        wave.scc = exact != (is_signed ? i64(i32(exact)) : i64(u32(exact)));
        wave.write(operands[0], B32, exact);
    };
}

// `saveexec` gives the old mask, and `wrexec` the new one.
Action decode_exec_update(const std::string& name, const Operands& operands) {
    const Operation& combine = operation(without(without(name, "_saveexec"), "_wrexec"));
    return [=, &combine, gives_old = contains(name, "_saveexec")](Wave& wave) {
        const u64 old = wave.exec();
        wave.set_mask(EXEC, combine.apply(wave.read(operands[1], combine.result), old, 0, 0));
        wave.write(operands[0], combine.result, gives_old ? old : wave.exec());
        wave.scc = wave.exec() != 0;
    };
}

Action decode_move(const std::string& name, const Operands& operands) {
    const Type type = name.ends_with("64") ? B64 : B32;
    if (name.starts_with("cselect"))
        return [=](Wave& wave) { wave.write(operands[0], type, wave.read(operands[wave.scc ? 1 : 2], type)); };
    if (name.starts_with("cmov"))
        return [=](Wave& wave) { wave.write(operands[0], type, wave.read(operands[wave.scc], type)); };
    return [=, indexed = name.starts_with("movrels") ? 1 : 0](Wave& wave) {
        Operand both[] = {operands[0], operands[1]};
        both[indexed].reg = (both[indexed].reg + wave.s[M0]) % VCC;
        wave.write(both[0], type, wave.read(both[1], type));
    };
}

Action decode_arithmetic(const std::string& name, Operands operands) {
    enum { KEPT, NOT_ZERO, CHOSE_FIRST } scc = KEPT;
    if (starts_with_any(name, {"cmp", "bitcmp", "and", "or", "xor", "xnor", "nand", "nor", "not", "lsh", "ashr", "bfe",
                               "bcnt", "abs"}))
        scc = NOT_ZERO;
    else if (starts_with_any(name, {"min", "max"}) && !contains(name, "_f"))
        scc = CHOSE_FIRST;
    const Operation& compute = operation(name.starts_with("bfe") ? "s_" + name : name);
    if (contains(name, "cmp")) operands.insert(operands.begin(), Operand());
    // A source that is not written out is the target.
    operands.resize(4, operands[0]);
    return [=, &compute](Wave& wave) {
        u64 in[3] = {};
        for (unsigned at = 0; at < compute.arity; at++) in[at] = wave.read(operands[at + 1], compute.sources[at]);
        const u64 result = compute.apply(in[0], in[1], in[2], 0);
        wave.write(operands[0], compute.result, result);
        if (scc != KEPT) wave.scc = scc == NOT_ZERO ? result != 0 : result != in[1];
    };
}

} // namespace

Action decode_scalar(const Syntax& syntax) {
    // gfx12 has vector instructions, `v_s_`, that work on scalar registers.
    std::string name = without(without(syntax.mnemonic.substr(syntax.mnemonic.find("s_") + 2), "_co"), "_nc");
    Operands operands = syntax.operands;
    widen_constant(name, operands);
    if (name.starts_with("set_gpr_idx_o")) {
        const bool of_source = contains(syntax.text, "SRC0"), of_target = contains(syntax.text, "DST");
        return [=](Wave& wave) {
            wave.source_index = of_source ? u8(wave.read(operands[0], B32)) : 0;
            wave.target_index = of_target ? u8(wave.read(operands[0], B32)) : 0;
        };
    }
    if (contains_any(name, {"add", "sub"}) && (name.ends_with("i32") || name.ends_with("u32")))
        return decode_addition(name, operands);
    if (contains(name, "exec")) return decode_exec_update(name, operands);
    if (starts_with_any(name, {"cselect", "cmov", "movrel"})) return decode_move(name, operands);
    return decode_arithmetic(name, operands);
}
