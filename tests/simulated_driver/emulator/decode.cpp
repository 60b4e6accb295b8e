#include "decode.h"

#include <unordered_map>

#include "memory.h"

namespace {

// Every access completes at once, and waves have no priorities, hazards or denormal modes.
bool does_nothing(std::string_view text) {
    return starts_with_any(text, {"s_wait", "s_nop", "v_nop", "s_delay_alu", "s_clause", "s_set_inst_prefetch",
                                  "s_inst_prefetch", "s_prefetch", "s_setprio", "s_setreg", "s_denorm_mode",
                                  "s_barrier_signal", "s_icache_inv", "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"});
}

Action decode(std::string_view text, const u8* code) {
    if (does_nothing(text)) return [](Wave&) {};
    if (Action action = decode_cache_control(text)) return action;
    if (const size_t split = text.find(" :: "); split != text.npos)
        return decode_dual(Syntax(text.substr(0, split)), Syntax(text.substr(split + 4)));
    const Syntax syntax(text);
    if (Action action = decode_control(syntax)) return action;
    if (Action action = decode_cross_lane(syntax, code)) return action;
    if (Action action = decode_access(syntax)) return action;
    return text.starts_with("s_") ? decode_scalar(syntax) : decode_vector(syntax);
}

} // namespace

const Instruction& instruction_at(u64 pc) {
    static std::unordered_map<u64, Instruction> decoded;
    const std::span<const u8> code = code_at(pc);
    Instruction& known = decoded[pc];
    if (known.action && known.bytes <= code.size() && std::memcmp(known.code, code.data(), known.bytes) == 0)
        return known;
    Instruction fresh{};
    std::memcpy(fresh.code, code.data(), std::min<size_t>(code.size(), Instruction::MOST_BYTES));
    disassemble(fresh);
    try {
        fresh.action = decode(fresh.text, fresh.code);
    } catch (Unimplemented& limit) {
        limit.what += " in `" + fresh.text + "`";
        throw;
    }
    return known = std::move(fresh);
}
