//! Lowers calls, and whatever else has no vector form.

use std::rc::Rc;

use super::lower::{Lowering, flags};
use super::scalars::Member;
use super::{Atomic, Effect, I32, I64, Kind, Serial, Touch, Type, Value};
use crate::cpu::effects::{ABOUT_DISPATCH, BALLOT, CLOCK, SHUFFLE, WAVE_BARRIER};
use crate::cpu::ir::lexer::{Tokens, tokens};
use crate::cpu::ir::types::split_type;
use crate::cpu::ir::{Instruction, ir};
use crate::cpu::place::{ITEM, LANE, PLACE};

/// A longer copy or fill stays a call.
const MOST_EXPANDED_BYTES: i64 = 512;
/// They are overloaded on their result's type alone.
#[rustfmt::skip]
const BY_ELEMENTS: [&str; 33] = [
    "smin", "smax", "umin", "umax", "abs", "ctlz", "cttz", "ctpop", "fshl", "fshr", "bswap",
    "bitreverse", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat", "fabs", "fma", "fmuladd",
    "minnum", "maxnum", "minimum", "maximum", "sqrt", "floor", "ceil", "trunc", "rint", "nearbyint",
    "round", "roundeven", "copysign", "canonicalize",
];
const HINTS: [&str; 4] = ["lifetime.", "assume", "experimental.noalias", "invariant."];

impl Lowering<'_> {
    /// The results of a call that the passes understand.
    pub fn known_call(&mut self, call: &Instruction) -> Option<Vec<Value>> {
        if HINTS.iter().any(|hint| call.calls_intrinsic(hint)) {
            return Some(Vec::new());
        }
        let (callee, arguments) = (call.callee()?, call.arguments());
        let mut inputs: Vec<_> =
            arguments.iter().map(|it| self.operand(it)).collect::<Option<_>>()?;
        let (cursor, flat) = (&mut self.cursor, inputs.concat());
        let result = match callee {
            PLACE => match cursor.function.constant(flat[0])? as usize {
                index if index < ITEM + 3 => cursor.function.leaf(I32, Kind::Item(index - ITEM)),
                index => cursor.function.leaf(I32, Kind::Place(index)),
            },
            LANE => cursor.function.leaf(I32, Kind::Lane),
            SHUFFLE => cursor.add(I32, Kind::Shuffle, &flat),
            BALLOT => cursor.add(I64, Kind::Ballot, &flat),
            WAVE_BARRIER => cursor.add(Type::Void, Kind::Fence(None), &[]),
            _ if call.calls_intrinsic("expect") || call.calls_intrinsic("threadlocal") => flat[0],
            _ if call.calls_intrinsic("mem") => return self.expand(call, &flat),
            _ => {
                let stem = callee.strip_prefix("@llvm.")?.rsplit_once('.')?.0;
                BY_ELEMENTS.contains(&stem).then_some(())?;
                if matches!(stem, "abs" | "ctlz" | "cttz") {
                    // Their flag may make the result poison, also in an inactive lane.
                    inputs[1] = vec![cursor.function.integer(Type::Integer(1), 0)];
                }
                let kind = Kind::Intrinsic { stem: stem.to_owned(), flags: flags(call) };
                return Some(self.each(None, &kind, &inputs));
            }
        };
        Some(vec![result])
    }

    /// Turns a short `memcpy`, `memmove` or `memset` into loads and stores.
    fn expand(&mut self, call: &Instruction, inputs: &[Value]) -> Option<Vec<Value>> {
        let (cursor, &[to, from, bytes, is_volatile]) = (&mut self.cursor, inputs) else {
            return None;
        };
        let bytes =
            cursor.function.constant(bytes).filter(|it| (0..=MOST_EXPANDED_BYTES).contains(it))?;
        let is_volatile = cursor.function.constant(is_volatile)? != 0;
        let filler = call.calls_intrinsic("memset").then(|| cursor.function.constant(from));
        (filler != Some(None)).then_some(())?;
        let (mut pieces, mut offset) = (Vec::new(), 0);
        while offset < bytes {
            let size = 1 << (bytes - offset).min(4).ilog2();
            let ty = Type::Integer(8 * size as u32);
            let value = match filler.flatten() {
                Some(byte) => cursor.function.integer(ty, (byte & 0xff) * 0x0101_0101),
                None => {
                    let address = cursor.displaced(from, offset);
                    cursor.add(ty, Kind::Load { is_volatile }, &[address])
                }
            };
            pieces.push((offset, value));
            offset += size;
        }
        for (offset, value) in pieces {
            let address = cursor.displaced(to, offset);
            cursor.add(Type::Void, Kind::Store { is_volatile }, &[address, value]);
        }
        Some(Vec::new())
    }

    /// Keeps `instruction` as it is, with code around it that joins and parts its scalars.
    pub fn serial(&mut self, instruction: &Instruction) -> Option<Vec<Value>> {
        let (mut inputs, mut code) = (Vec::new(), Vec::new());
        let mut copy = Instruction { metadata: Vec::new(), ..instruction.clone() };
        for local in instruction.locals() {
            let Some((ty, scalars)) = self.local(local) else { continue };
            let name = join(&ty, &self.members(&ty)?, inputs.len(), &mut code);
            copy.rename(local, &name);
            inputs.extend(scalars);
        }
        let (effect, touches) = self.behaviour(instruction, &mut inputs)?;
        let ty = instruction.result.as_ref().map(|_| instruction.result_type(&self.module.types));
        let ty = ty.unwrap_or(Some(tokens("void")))?;
        copy.result = copy.result.map(|_| "%aql.result".to_owned());
        code.push(copy);
        let members = self.members(&ty)?.into_iter().enumerate();
        let outputs = members.map(|(at, it)| (it.ty, part(&ty, &it, at, &mut code))).collect();

        let needs_place =
            self.effects.of_call(instruction).needs_place() && effect != Effect::Reads;
        if instruction.calls(CLOCK) {
            // It must not be read ahead of the work that it times.
            self.cursor.add(Type::Void, Kind::Fence(None), &[]);
        }
        let serial = Rc::new(Serial { code, outputs, effect, touches, needs_place });
        let whole = self.cursor.add(Type::Void, Kind::Serial(serial.clone()), &inputs);
        let outputs = serial.outputs.iter().enumerate();
        Some(outputs.map(|(at, (ty, _))| self.cursor.add(*ty, Kind::Part(at), &[whole])).collect())
    }

    /// Adds the pointers that it touches to `inputs`. For a call to a function of the module, there
    /// is one touch for each argument.
    fn behaviour(
        &mut self,
        instruction: &Instruction,
        inputs: &mut Vec<Value>,
    ) -> Option<(Effect, Vec<Touch>)> {
        let (opcode, operands) = (instruction.opcode(), instruction.operands());
        let mut touch =
            |address: Value, bytes: Option<u64>, writes: bool, atomic: Option<Atomic>| {
                inputs.push(address);
                Touch { input: inputs.len() - 1, bytes, writes, atomic }
            };
        if instruction.address().is_some() {
            let (address, value, atomic) = match opcode {
                "atomicrmw" => (0, 1, Some(Atomic::Update)),
                "cmpxchg" => (0, 1, Some(Atomic::CompareExchange)),
                _ => (1, 0, instruction.has("atomic").then_some(Atomic::Access)),
            };
            let bytes = self.module.types.layout(split_type(operands[value]).0)?.size;
            let touch =
                touch(self.single(operands[address])?, Some(bytes), opcode != "load", atomic);
            let effect = match opcode {
                "load" => Effect::Reads,
                "store" => Effect::Writes,
                _ => Effect::Counts,
            };
            return Some((effect, vec![touch]));
        }
        let Some(callee) = instruction.callee() else {
            return instruction.is_pure().then_some((Effect::Reads, Vec::new()));
        };
        let (declared, mut arguments) = (self.module.functions.get(callee), Vec::new());
        for argument in instruction.arguments() {
            arguments.push(*self.operand(argument)?.first()?);
        }
        let function = &*self.cursor.function;
        let pointers = arguments.iter().copied().filter(|&it| function[it].ty == Type::Pointer);
        Some(match declared {
            _ if callee == CLOCK || ABOUT_DISPATCH.contains(&callee) => (Effect::Reads, Vec::new()),
            Some(it) if !it.is_defined() && callee.starts_with("@aql_") => {
                let stops = it.attributes.iter().any(|attribute| attribute == "noreturn");
                (if stops { Effect::Writes } else { Effect::Counts }, Vec::new())
            }
            // An intrinsic, or the C library's mathematics.
            Some(it) if !it.is_defined() => {
                let copies = instruction.calls_intrinsic("mem");
                let bytes = copies.then(|| function.constant(arguments[2])).flatten();
                let each = pointers.enumerate().map(|(at, pointer)| {
                    touch(pointer, bytes.map(|it| it as u64), at == 0 || !copies, None)
                });
                let touches: Vec<_> = each.collect();
                (if touches.is_empty() { Effect::Reads } else { Effect::Writes }, touches)
            }
            _ => {
                let touches = arguments.iter().map(|&it| touch(it, None, false, None)).collect();
                (Effect::Calls(declared.map(|_| callee.to_owned())), touches)
            }
        })
    }
}

/// Names the value whose scalars are the inputs from `first` on.
fn join(ty: &Tokens, members: &[Member], first: usize, code: &mut Vec<Instruction>) -> String {
    let (ty, mut whole, mut vector) = (ty.join(" "), "poison".to_owned(), "poison".to_owned());
    for (at, member) in members.iter().enumerate() {
        let (mut piece_type, mut piece) = (member.ty.to_string(), Serial::input(first + at));
        let name = format!("%aql.joined.{}", first + at);
        if let Some((vector_type, index)) = &member.element {
            let before = if *index == 0 { "poison" } else { &vector };
            code.push(ir!(
                "{name}.v = insertelement {vector_type} {before}, {piece_type} {piece}, i32 {index}"
            ));
            vector = format!("{name}.v");
            (piece_type, piece) = (vector_type.clone(), vector.clone());
        }
        if member.path.is_empty() {
            whole = piece;
        } else {
            code.push(ir!(
                "{name} = insertvalue {ty} {whole}, {piece_type} {piece}, {}",
                path(member)
            ));
            whole = name;
        }
    }
    whole
}

/// Names one scalar of the result.
fn part(ty: &Tokens, member: &Member, at: usize, code: &mut Vec<Instruction>) -> String {
    let mut name = "%aql.result".to_owned();
    if !member.path.is_empty() {
        code.push(ir!("{name}.{at} = extractvalue {} {name}, {}", ty.join(" "), path(member)));
        name = format!("{name}.{at}");
    }
    if let Some((vector, index)) = &member.element {
        code.push(ir!("%aql.element.{at} = extractelement {vector} {name}, i32 {index}"));
        name = format!("%aql.element.{at}");
    }
    name
}

fn path(member: &Member) -> String {
    member.path.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
}
