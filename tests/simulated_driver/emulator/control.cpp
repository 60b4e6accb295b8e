// Branches, barriers, traps, clocks and messages.
#include <cstdio>
#include <ctime>
#include <utility>

#include "decode.h"
#include "memory.h"

namespace {

// The shader's clock runs at the topology's 1700 MHz, and the real-time one at 100 MHz.
u64 clock_at(unsigned megahertz) {
    timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000000ull * megahertz + u64(now.tv_nsec) * megahertz / 1000;
}

u64 shader_cycles() { return clock_at(1700); }
u64 real_time() { return clock_at(100); }

Action decode_branch(const Syntax& syntax) {
    static const std::map<std::string, bool (*)(const Wave&)> conditions = {
        {"s_branch", [](const Wave&) { return true; }},
        {"s_cbranch_scc0", [](const Wave& wave) { return !wave.scc; }},
        {"s_cbranch_scc1", [](const Wave& wave) { return wave.scc; }},
        {"s_cbranch_vccz", [](const Wave& wave) { return wave.mask(VCC) == 0; }},
        {"s_cbranch_vccnz", [](const Wave& wave) { return wave.mask(VCC) != 0; }},
        {"s_cbranch_execz", [](const Wave& wave) { return wave.exec() == 0; }},
        {"s_cbranch_execnz", [](const Wave& wave) { return wave.exec() != 0; }},
    };
    if (!conditions.contains(syntax.mnemonic)) return {};
    return [is_taken = conditions.at(syntax.mnemonic), distance = 4 * i16(syntax.operands[0].integer)](Wave& wave) {
        if (is_taken(wave)) wave.pc += distance;
    };
}

// Only the clock's registers hold anything.
Action decode_hardware_register(const Syntax& syntax) {
    const bool is_clock = contains(syntax.text, "SHADER_CYCLES");
    unsigned first = 0, count = 32;
    std::sscanf(syntax.text.c_str(), "%*[^(](%*[^,], %u, %u)", &first, &count);
    first += contains(syntax.text, "_HI") ? 32 : 0;
    return [=, target = syntax.operands[0]](Wave& wave) {
        wave.write(target, B32, is_clock ? shader_cycles() >> first & ones(count) : 0);
    };
}

Action entering(Wave::State state) {
    return [=](Wave& wave) { wave.state = state; };
}

} // namespace

Action decode_control(const Syntax& syntax) {
    const std::string& name = syntax.mnemonic;
    const Operand first = syntax.operands.empty() ? Operand() : syntax.operands[0];
    if (name == "s_endpgm") return entering(Wave::ENDED);
    if (name == "s_barrier" || name == "s_barrier_wait") return entering(Wave::AT_BARRIER);
    if (name == "s_sleep") return entering(Wave::SLEEPING);
    if (name == "s_trap") return [](Wave&) { throw Fault{Fault::TRAP, "a trap"}; };
    if (name == "s_code_end" || name == "v_illegal")
        return [](Wave&) { throw Fault{Fault::ILLEGAL_INSTRUCTION, "an illegal instruction"}; };
    if (name == "s_getpc_b64") return [=](Wave& wave) { wave.write(first, B64, wave.pc); };
    if (name == "s_setpc_b64") return [=](Wave& wave) { wave.pc = wave.read(first, B64); };
    if (name == "s_swappc_b64") {
        return [=, callee = syntax.operands[1]](Wave& wave) {
            const u64 back = std::exchange(wave.pc, wave.read(callee, B64));
            wave.write(first, B64, back);
        };
    }
    if (name == "s_memtime") return [=](Wave& wave) { wave.write(first, B64, shader_cycles()); };
    if (name == "s_memrealtime" || contains(syntax.text, "MSG_RTN_GET_REALTIME"))
        return [=](Wave& wave) { wave.write(first, {32 * first.words}, real_time()); };
    if (name == "s_getreg_b32") return decode_hardware_register(syntax);
    if (contains(syntax.text, "MSG_INTERRUPT")) {
        return [](Wave& wave) {
            write_back_fine_grained();
            raise_interrupt(u8(wave.s[M0]));
        };
    }
    return decode_branch(syntax);
}
