#include "syntax.h"

#include <cstdio>
#include <cstdlib>

#include "../kfd/emulator.h"

namespace {

// Splits at the spaces that are outside parentheses.
std::vector<std::string> words_of(std::string_view text) {
    std::vector<std::string> words(1);
    int depth = 0;
    for (char letter : text) {
        depth += (letter == '(') - (letter == ')');
        if (letter != ' ' || depth > 0)
            words.back() += letter;
        else if (!words.back().empty())
            words.emplace_back();
    }
    return words;
}

bool unwrap(std::string& text, std::string_view before, std::string_view after) {
    if (!text.starts_with(before) || !text.ends_with(after)) return false;
    text = text.substr(before.size(), text.size() - before.size() - after.size());
    return true;
}

// Such as `s4`, `v[2:3]` or `ttmp9`.
bool parse_register(std::string text, Operand& operand) {
    const struct {
        const char* prefix;
        Operand::Kind kind;
        unsigned first;
    } files[] = {
        {"s", Operand::SCALAR, 0},
        {"ttmp", Operand::SCALAR, TTMP},
        {"v", Operand::VECTOR, 0},
        {"a", Operand::VECTOR, FIRST_AGPR},
    };
    for (const auto& file : files) {
        if (!unwrap(text, file.prefix, "")) continue;
        unsigned first, last;
        if (std::sscanf(text.c_str(), "%u", &first) == 1)
            last = first;
        else if (std::sscanf(text.c_str(), "[%u:%u]", &first, &last) != 2)
            return false;
        operand.kind = file.kind;
        operand.reg = file.first + first;
        operand.words = last - first + 1;
        return true;
    }
    return false;
}

Operand parse_operand(std::string text) {
    static const std::map<std::string, unsigned> named = {
        {"vcc", VCC},
        {"vcc_lo", VCC},
        {"vcc_hi", VCC + 1},
        {"exec", EXEC},
        {"exec_lo", EXEC},
        {"exec_hi", EXEC + 1},
        {"m0", M0},
        {"flat_scratch", FLAT_SCRATCH},
        {"flat_scratch_lo", FLAT_SCRATCH},
        {"flat_scratch_hi", FLAT_SCRATCH + 1},
    };
    Operand operand;
    operand.extends_sign = unwrap(text, "sext(", ")");
    operand.is_negated = unwrap(text, "neg(", ")") || (!std::isdigit(text[1]) && unwrap(text, "-", ""));
    operand.is_absolute = unwrap(text, "|", "|");
    unwrap(text, "lit(", ")");
    if (unwrap(text, "", ".l")) operand = operand.half(false);
    if (unwrap(text, "", ".h")) operand = operand.half(true);

    if (named.contains(text)) {
        operand.kind = Operand::SCALAR;
        operand.reg = named.at(text);
    } else if (text == "src_shared_base" || text == "src_private_base") {
        operand = Operand::constant(text == "src_shared_base" ? SHARED_APERTURE : PRIVATE_APERTURE);
    } else if (std::isdigit(text[0]) || text[0] == '-') {
        operand.kind = contains(text, ".") ? Operand::FLOAT : Operand::INTEGER;
        operand.real = std::atof(text.c_str());
        operand.integer = std::strtoull(text.c_str(), nullptr, 0);
        operand.is_literal = contains(text, "0x");
    } else if (!parse_register(text, operand)) {
        // An instruction that takes a symbol such as `hwreg(...)` reads it from the text.
        if (text != "off" && text != "null" && !contains(text, "(")) throw Unimplemented{"the operand " + text};
    }
    return operand;
}

} // namespace

Syntax::Syntax(std::string_view line) : text(line) {
    const std::vector<std::string> words = words_of(line);
    mnemonic = words[0];
    is_dpp = contains(mnemonic, "_dpp");
    for (const char* encoding : {"_e32", "_e64", "_sdwa", "_dpp"}) mnemonic = without(mnemonic, encoding);

    // A comma follows each operand but the last.
    bool is_operand = true;
    for (size_t at = 1; at < words.size(); at++) {
        std::string word = words[at];
        if (is_operand) {
            is_operand = unwrap(word, "", ",");
            operands.push_back(parse_operand(word));
        } else {
            const size_t colon = word.find(':');
            modifiers[word.substr(0, colon)] = colon == word.npos ? "" : word.substr(colon + 1);
        }
    }
}

std::string Syntax::word(const char* modifier) const { return has(modifier) ? modifiers.at(modifier) : ""; }

i64 Syntax::number(const char* modifier) const { return std::strtoll(word(modifier).c_str(), nullptr, 0); }

unsigned Syntax::element(const char* modifier, unsigned index, unsigned fallback) const {
    const std::string list = word(modifier);
    const size_t at = 1 + 2 * index;
    return at < list.size() ? list[at] - '0' : fallback;
}
