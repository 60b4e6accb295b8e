//! Gives a GPU's meaning to code that C++ leaves undefined, and that programs for GPUs rely on.

use super::ir::lexer::Tokens;
use super::ir::types::{integer_bits, split_type};
use super::ir::{Instruction, Module, Names, ir};

/// From this alignment on, the host has instructions that fault without it.
const ENFORCED_ALIGN: u64 = 16;

pub fn define(module: &mut Module) {
    let mut names = Names::default();
    for function in module.functions.values_mut() {
        function.params.iter_mut().for_each(forget_alignment);
        for block in &mut function.body.blocks {
            for mut instruction in std::mem::take(&mut block.code) {
                match instruction.opcode() {
                    "shl" | "lshr" | "ashr" => {
                        block.code.extend(wrap_count(&mut instruction, &mut names));
                    }
                    "udiv" | "urem" | "sdiv" | "srem" => {
                        block.code.extend(guard_division(&mut instruction, &mut names));
                    }
                    "fptosi" | "fptoui" => {
                        block.code.extend(saturate(&mut instruction, &mut names));
                    }
                    "load" | "store" | "call" if !instruction.has("atomic") => {
                        forget_alignment(&mut instruction.tokens);
                    }
                    _ => {}
                }
                block.code.push(instruction);
            }
        }
    }
}

/// A GPU reads a `float4` at any address.
fn forget_alignment(tokens: &mut Tokens) {
    for at in 2..tokens.len() {
        let is_enforced = tokens[at].parse().is_ok_and(|align: u64| align >= ENFORCED_ALIGN);
        // That of a copy is part of the calling convention.
        if tokens[at - 1] == "align" && is_enforced && !tokens.iter().any(|it| it == "byval") {
            "1".clone_into(&mut tokens[at]);
        }
    }
}

/// A GPU uses the low bits of a shift's count. The host's vector shifts use all of them.
fn wrap_count(shift: &mut Instruction, names: &mut Names) -> Option<Instruction> {
    let bits = integer_bits(&shift.operand_type()[0]).filter(|bits| matches!(bits, 32 | 64))?;
    let count = shift.tokens.last_mut().filter(|count| count.starts_with('%'))?;
    let whole = std::mem::replace(count, names.local("count"));
    Some(ir!("{count} = and i{bits} {whole}, {}", bits - 1))
}

/// A GPU divides by zero, and the lowest number by -1, without a trap. Returns what must precede
/// the instruction. The new divisor follows from the old one alone, so it is as uniform as that was,
/// and where inlining makes that a constant, all this folds away.
fn guard_division(division: &mut Instruction, names: &mut Names) -> Vec<Instruction> {
    if division.is_harmless() {
        return Vec::new();
    }
    let (opcode, operands) = (division.opcode(), division.operands());
    let (ty, dividend) = split_type(operands[0]);
    let (one, test) = match ty {
        [_, lanes, _, element, _] => {
            let ones = vec![format!("{element} 1"); lanes.parse().expect("a vector has a length")];
            (format!("<{}>", ones.join(", ")), format!("<{lanes} x i1>"))
        }
        _ => ("1".to_owned(), "i1".to_owned()),
    };
    let [ty, mut dividend, divisor] = [ty, dividend, operands[1]].map(|tokens| tokens.join(" "));
    let it = names.local("divisor");
    let mut code = match opcode {
        "udiv" | "urem" => vec![ir!("{it}.traps = icmp eq {ty} {divisor}, zeroinitializer")],
        _ => vec![
            ir!("{it}.next = add {ty} {divisor}, {one}"),
            ir!("{it}.traps = icmp ule {ty} {it}.next, {one}"),
        ],
    };
    code.push(ir!("{it} = select {test} {it}.traps, {ty} {one}, {ty} {divisor}"));
    if opcode == "sdiv" {
        code.extend([
            ir!("{it}.negates = icmp eq {ty} {it}.next, zeroinitializer"),
            ir!("{it}.negated = sub {ty} zeroinitializer, {dividend}"),
            ir!("{it}.dividend = select {test} {it}.negates, {ty} {it}.negated, {ty} {dividend}"),
        ]);
        dividend = format!("{it}.dividend");
    }
    division.tokens = ir!("{opcode} {ty} {dividend}, {it}").tokens;
    code
}

/// On a GPU, a number beyond a 32-bit integer's range becomes the nearest one, and NaN becomes 0.
/// Returns what must precede the instruction. LLVM's intrinsic for this does not vectorise.
fn saturate(conversion: &mut Instruction, names: &mut Names) -> Vec<Instruction> {
    let [opcode, ty, value, _, result] = &conversion.tokens[..] else { return Vec::new() };
    if result != "i32" || !["float", "double"].contains(&ty.as_str()) {
        return Vec::new();
    }
    let (lowest, highest): (i64, i64) = match opcode.as_str() {
        "fptosi" => (i32::MIN.into(), i32::MAX.into()),
        _ => (0, u32::MAX.into()),
    };
    let it = names.local("converted");
    let code = vec![
        ir!("{it} = {opcode} {ty} {value} to i32"),
        ir!("{it}.is_low = fcmp olt {ty} {value}, {lowest}.0"),
        ir!("{it}.is_high = fcmp oge {ty} {value}, {}.0", highest + 1),
        ir!("{it}.is_nan = fcmp uno {ty} {value}, 0.0"),
        ir!("{it}.raised = select i1 {it}.is_low, i32 {lowest}, i32 {it}"),
        ir!("{it}.bounded = select i1 {it}.is_high, i32 {}, i32 {it}.raised", highest as i32),
    ];
    conversion.tokens = ir!("select i1 {it}.is_nan, i32 0, i32 {it}.bounded").tokens;
    code
}
