//! Inline assembly that is one load or store. rocPRIM and hipCUB write these for every GPU, to get
//! past its caches, so each becomes an atomic access.

use crate::cpu::ir::lexer::unescaped;
use crate::cpu::ir::types::{integer_bits, split_type};
use crate::cpu::ir::{Instruction, Module, Names, ir};

/// What may follow the operands without changing the address.
const HINTS: [&str; 7] = ["off", "glc", "slc", "dlc", "nt", "sc0", "sc1"];

/// Any other assembly stays, to be refused.
pub fn translate(module: &mut Module) {
    let mut names = Names::default();
    for block in module.functions.values_mut().flat_map(|function| &mut function.body.blocks) {
        for mut instruction in std::mem::take(&mut block.code) {
            if let Some([first, last]) = translated(&instruction, &mut names) {
                block.code.push(first);
                instruction.tokens = last.tokens;
                instruction.metadata.retain(|attachment| attachment[0] == "!dbg");
            }
            block.code.push(instruction);
        }
    }
}

/// The second takes the place of `call`.
fn translated(call: &Instruction, names: &mut Names) -> Option<[Instruction; 2]> {
    call.callee().filter(|_| call.has("asm"))?;
    let text = call.tokens.iter().find(|token| token.starts_with('"'))?;
    let text = String::from_utf8(unescaped(text.trim_matches('"'))).ok()?;
    let access = Access::parse(&text)?;
    let arguments = call.arguments();
    let address = arguments.first().filter(|it| it[0] == "ptr")?.join(" ");
    let (bits, it) = (access.bits, names.local("accessed"));
    let place = |order| format!("{address} {order}, align {}", bits / 8);
    if access.is_store {
        let value = arguments.get(1).filter(|_| call.result.is_none())?;
        let from = integer_bits(&split_type(value).0[0]).filter(|&from| from >= bits)?;
        let cast = if from == bits { "bitcast" } else { "trunc" };
        return Some([
            ir!("{it} = {cast} {} to i{bits}", value.join(" ")),
            ir!("store atomic i{bits} {it}, {}", place("release")),
        ]);
    }
    let to = integer_bits(&call.operand_type()[0]).filter(|&to| to >= bits)?;
    let cast = match access.is_signed {
        _ if to == bits => "bitcast",
        true => "sext",
        false => "zext",
    };
    Some([
        ir!("{it} = load atomic i{bits}, {}", place("acquire")),
        ir!("{cast} i{bits} {it} to i{to}"),
    ])
}

#[derive(Debug, PartialEq)]
struct Access {
    is_store: bool,
    is_signed: bool,
    bits: u64,
}

impl Access {
    /// Waits for the access may follow it.
    fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let mut words = lines.next()?.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let (kind, width) = words.next()?.rsplit_once('_')?;
        let is_plain = words.by_ref().take(2).eq(["$0", "$1"])
            && words.all(|word| HINTS.contains(&word))
            && lines.all(|line| line.starts_with("s_waitcnt"));
        let is_store = match kind {
            "flat_load" | "global_load" | "ds_read" => false,
            "flat_store" | "global_store" | "ds_write" => true,
            _ => return None,
        };
        let bits = match width {
            "byte" | "ubyte" | "sbyte" => 8,
            "short" | "ushort" | "sshort" => 16,
            "dword" | "b32" => 32,
            "dwordx2" | "b64" => 64,
            "dwordx4" | "b128" => 128,
            _ => return None,
        };
        is_plain.then_some(Self { is_store, is_signed: matches!(width, "sbyte" | "sshort"), bits })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_access_and_its_waits_are_read() {
        let load = Access { is_store: false, is_signed: true, bits: 16 };
        assert_eq!(Access::parse("flat_load_sshort $0, $1 glc\n\ts_waitcnt($2)"), Some(load));
        for other in [
            "global_load_dword $0, $1, off offset:4",
            "flat_load_dword $1, $0",
            "flat_load_dword $0, $1\nv_not_b32 $0, $0",
            "flat_load_dwordx3 $0, $1",
            "v_mov_b32 $0, $1",
        ] {
            assert_eq!(Access::parse(other), None, "{other}");
        }
    }
}
