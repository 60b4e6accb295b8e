//! Makes a typed function of a function's tokens.

use std::collections::{HashMap, HashSet};

use super::scalars::{self, Member, scalar};
use super::{Block, Cursor, Edge, Flags, Function, I1, I64, Kind, Loop, Type, Value};
use crate::cpu::effects::{BARRIER, Effects};
use crate::cpu::ir::lexer::{Tokens, bracketed, list, outermost};
use crate::cpu::ir::types::{alignment, split_type};
use crate::cpu::ir::{self, AFTER_VALUE, Flow, Instruction, Module, ir};
use crate::cpu::spins::Spins;

#[rustfmt::skip]
const ARITHMETIC: [&str; 20] = [
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor",
    "fneg", "fadd", "fsub", "fmul", "fdiv", "frem", "freeze",
];
#[rustfmt::skip]
const CASTS: [&str; 11] = [
    "trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp", "ptrtoint",
    "inttoptr",
];
const FAST_MATH: [&str; 8] = ["fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"];

/// `source` must have its loops in LLVM's simplified and closed form. The error completes
/// "it has ...".
pub fn lower(
    source: &ir::Function,
    module: &Module,
    effects: &Effects,
) -> Result<Function, String> {
    let (body, flow) = (&source.body, Flow::of(&source.body));
    let mut function = Function::default();
    let mut lowering = Lowering {
        cursor: Cursor { function: &mut function, block: 0, location: None },
        module,
        effects,
        names: HashMap::new(),
        definitions: body.definitions(),
    };
    // A block is cut at its barriers, so it has a first part and a last.
    let (mut firsts, mut lasts) = (HashMap::new(), vec![0; body.blocks.len()]);
    for &at in &flow.order {
        firsts.insert(body.blocks[at].label.as_str(), lowering.start_block());
        for param in source.params.iter().filter(|_| at == 0) {
            lowering.parameter(param).ok_or("a parameter of an unusual type")?;
        }
        for instruction in &body.blocks[at].code {
            let location = instruction.metadata.iter().find(|it| it[0] == "!dbg");
            lowering.cursor.location = location.map(|it| it[1].as_str().into());
            lowering.instruction(instruction).ok_or_else(|| format!("`{instruction}`"))?;
        }
        lasts[at] = lowering.cursor.block;
    }
    for (block, &last) in body.blocks.iter().zip(&lasts) {
        lowering.cursor.block = last;
        let edges = lowering.edges(block.terminator()).ok_or("an unusual branch")?;
        for (label, condition) in edges {
            let target = &body.blocks[flow.position(label)];
            let moves = lowering.moves(&block.label, target).ok_or("an unusual constant")?;
            let edge = Edge { to: firsts[label], condition, moves };
            lowering.cursor.function.blocks[last].edges.push(edge);
        }
    }
    let spins = Spins::of(body, effects);
    for cycle in &flow.loops {
        let last = cycle.blocks.iter().map(|&block| lasts[block]).max().expect("it has a header");
        let blocks = firsts[body.blocks[cycle.header].label.as_str()]..=last;
        let is_odd = |(from, edge): (usize, &Edge)| match edge.to == *blocks.start() {
            true => blocks.contains(&from) && from != last,
            false => blocks.contains(&edge.to) && !blocks.contains(&from),
        };
        if function.edges().any(is_odd) {
            return Err("a jump into a loop".to_owned());
        }
        function.loops.push(Loop { blocks, spins: spins.spins(cycle) });
    }
    function.merge_duplicates();
    function.remove_unused();
    Ok(function)
}

pub(super) struct Lowering<'a> {
    pub cursor: Cursor<'a>,
    pub module: &'a Module,
    pub effects: &'a Effects,
    /// The scalars of each of the source's values.
    names: HashMap<String, Vec<Value>>,
    definitions: HashMap<&'a str, &'a Instruction>,
}

pub(super) fn flags(instruction: &Instruction) -> Flags {
    let words = || instruction.tokens[1..].iter().map(String::as_str).take(FAST_MATH.len());
    Flags {
        no_signed_wrap: words().any(|word| word == "nsw"),
        no_unsigned_wrap: words().any(|word| word == "nuw"),
        fast_math: words().filter(|word| FAST_MATH.contains(word)).collect::<Vec<_>>().join(" "),
    }
}

/// The value at the end of an operand, past its type and attributes.
pub(super) fn value_of(operand: &[String]) -> &[String] {
    let rest = split_type(operand).1;
    let starts =
        ["getelementptr", "bitcast", "inttoptr", "ptrtoint", "splat", "add", "sub", "trunc"];
    let expression = outermost(rest).find(|(_, token)| starts.contains(token));
    let end = outermost(rest)
        .find(|(_, token)| AFTER_VALUE.contains(token))
        .map_or(rest.len(), |(at, _)| at);
    let last = outermost(&rest[..end]).last();
    &rest[expression.or(last).map_or(0, |(at, _)| at)..end]
}

impl Lowering<'_> {
    pub fn members(&self, ty: &[String]) -> Option<Vec<Member>> {
        scalars::members(&self.module.types, ty)
    }

    /// The type and the scalars of a name, unless it is that of a type or a block.
    pub fn local(&self, name: &str) -> Option<(Tokens, Vec<Value>)> {
        let scalars = self.names.get(name)?.clone();
        let ty = match self.definitions.get(name) {
            Some(definition) => definition.result_type(&self.module.types)?,
            None => vec![self.cursor.function[scalars[0]].ty.to_string()],
        };
        Some((ty, scalars))
    }

    pub fn scalars(&mut self, ty: &[String], text: &[String]) -> Option<Vec<Value>> {
        match text {
            [name] if name.starts_with('%') => self.names.get(name).cloned(),
            [opcode, ..] if opcode == "getelementptr" => {
                let (operands, _) = outermost(text).last()?;
                Some(vec![self.address(&list(bracketed(&text[operands..])))?])
            }
            _ => scalars::constant(self.cursor.function, &self.module.types, ty, text),
        }
    }

    /// The scalars of an operand that has its type.
    pub fn operand(&mut self, operand: &[String]) -> Option<Vec<Value>> {
        self.scalars(split_type(operand).0, value_of(operand))
    }

    pub fn single(&mut self, operand: &[String]) -> Option<Value> {
        self.operand(operand)?.try_into().ok().map(|[value]: [Value; 1]| value)
    }

    fn parameter(&mut self, param: &Tokens) -> Option<()> {
        let (name, ty) = (param.last()?, split_type(param).0);
        let own =
            self.cursor.function.leaf(scalar(ty).unwrap_or(Type::Void), Kind::Fixed(name.clone()));
        self.cursor.function.params.push(own);
        let scalars = match scalar(ty) {
            Some(_) => vec![own],
            None => self.serial(&ir!("%whole = freeze {} {name}", ty.join(" ")))?,
        };
        self.names.insert(name.clone(), scalars);
        Some(())
    }

    fn start_block(&mut self) -> usize {
        self.cursor.block = self.cursor.function.blocks.len();
        self.cursor.function.blocks.push(Block::default());
        self.cursor.block
    }

    fn instruction(&mut self, instruction: &Instruction) -> Option<()> {
        let results = match instruction.opcode() {
            "br" | "switch" | "ret" | "unreachable" => return Some(()),
            _ if instruction.is_debug_record() => return Some(()),
            _ if instruction.calls(BARRIER) => {
                let (before, condition) = (self.cursor.block, self.cursor.function.integer(I1, 1));
                let to = self.start_block();
                let before = &mut self.cursor.function.blocks[before];
                before.edges.push(Edge { to, condition, moves: Vec::new() });
                before.ends_at_barrier = true;
                return Some(());
            }
            "phi" => {
                let members = self.members(instruction.operand_type())?;
                let function = &mut *self.cursor.function;
                let phis =
                    Vec::from_iter(members.iter().map(|it| function.add(it.ty, Kind::Phi, &[])));
                function.blocks[self.cursor.block].phis.extend(&phis);
                phis
            }
            "alloca" => vec![self.variable(instruction)?],
            "fence" => {
                // Lanes and waves share a thread, and keep to the program's order anyway.
                let text = (!instruction.has("syncscope")).then(|| instruction.tokens.join(" "));
                self.cursor.add(Type::Void, Kind::Fence(text), &[]);
                return Some(());
            }
            _ => self.by_elements(instruction).or_else(|| self.serial(instruction))?,
        };
        self.names.extend(instruction.result.clone().map(|name| (name, results)));
        Some(())
    }

    fn variable(&mut self, alloca: &Instruction) -> Option<Value> {
        let has_count = alloca.operands().get(1).is_some_and(|it| it[0] != "align");
        (self.cursor.block == 0 && !has_count).then_some(())?;
        let size = self.module.types.layout(alloca.operand_type())?.size;
        let kind = Kind::Variable { size, align: alignment(&alloca.tokens)? };
        Some(self.cursor.add(Type::Pointer, kind, &[]))
    }

    /// Applies `kind` to the first scalar of each input, then to the second, and so on.
    pub fn each(&mut self, ty: Option<Type>, kind: &Kind, inputs: &[Vec<Value>]) -> Vec<Value> {
        let count = inputs.iter().map(Vec::len).max().unwrap_or(0);
        let apply = |at: usize| {
            let inputs = Vec::from_iter(inputs.iter().map(|input| input[at % input.len()]));
            let own = self.cursor.function[inputs[usize::from(*kind == Kind::Select)]].ty;
            self.cursor.add(ty.unwrap_or(own), kind.clone(), &inputs)
        };
        (0..count).map(apply).collect()
    }

    /// The results of an instruction that can be done one scalar at a time.
    fn by_elements(&mut self, instruction: &Instruction) -> Option<Vec<Value>> {
        let (opcode, operands) = (instruction.opcode(), instruction.operands());
        let among = |names: &[&'static str]| names.iter().copied().find(|&name| name == opcode);
        let alike = |this: &mut Self| -> Option<Vec<Vec<Value>>> {
            let first = this.operand(operands[0])?;
            let rest = operands[1..].iter().map(|it| this.scalars(instruction.operand_type(), it));
            [Some(first)].into_iter().chain(rest).collect()
        };
        if let Some(opcode) = among(&ARITHMETIC) {
            let inputs = alike(self)?;
            return Some(self.each(
                None,
                &Kind::Arithmetic { opcode, flags: flags(instruction) },
                &inputs,
            ));
        }
        if let Some(opcode) = among(&["icmp", "fcmp"]) {
            let (ty, rest) = split_type(operands[0]);
            let predicate = operands[0][operands[0].len() - rest.len() - ty.len() - 1].clone();
            let inputs = alike(self)?;
            return Some(self.each(Some(I1), &Kind::Compare { opcode, predicate }, &inputs));
        }
        let result = || self.members(&instruction.result_type(&self.module.types)?);
        if let Some(opcode) = among(&CASTS) {
            let (ty, input) = (result()?[0].ty, self.operand(operands[0])?);
            return Some(self.each(Some(ty), &Kind::Cast(opcode), &[input]));
        }
        let index = |at: usize| operands[at].last()?.parse::<usize>().ok();
        match opcode {
            "bitcast" => {
                let members = result()?;
                let input = self.operand(operands[0])?;
                self.reinterpret(&input, members[0].ty)
            }
            "select" => {
                let inputs: Option<Vec<_>> = operands.iter().map(|it| self.operand(it)).collect();
                Some(self.each(None, &Kind::Select, &inputs?))
            }
            "getelementptr" => Some(vec![self.address(&operands)?]),
            "load" | "store" if !instruction.has("atomic") => self.access(instruction, &operands),
            "extractelement" => Some(vec![*self.operand(operands[0])?.get(index(1)?)?]),
            "insertelement" => {
                let mut elements = self.operand(operands[0])?;
                *elements.get_mut(index(2)?)? = self.single(operands[1])?;
                Some(elements)
            }
            "shufflevector" => {
                let both = [self.operand(operands[0])?, self.operand(operands[1])?].concat();
                let picks = self.operand(operands[2])?.into_iter();
                Some(
                    picks
                        .map(|it| both[self.cursor.function.constant(it).unwrap_or(0) as usize])
                        .collect(),
                )
            }
            "extractvalue" | "insertvalue" => {
                let first_index = if opcode == "extractvalue" { 1 } else { 2 };
                let path: Vec<_> =
                    (first_index..operands.len()).map(index).collect::<Option<_>>()?;
                let (members, mut whole) =
                    (self.members(instruction.operand_type())?, self.operand(operands[0])?);
                let start = members.partition_point(|member| member.path < path);
                let count = members.iter().filter(|member| member.path.starts_with(&path)).count();
                if opcode == "extractvalue" {
                    return Some(whole[start..start + count].to_vec());
                }
                whole.splice(start..start + count, self.operand(operands[1])?);
                Some(whole)
            }
            "call" => self.known_call(instruction),
            _ => None,
        }
    }

    /// The bits of `input` as scalars of `ty`.
    fn reinterpret(&mut self, input: &[Value], ty: Type) -> Option<Vec<Value>> {
        let (from, to) = (self.cursor.function[input[0]].ty.bits(), ty.bits());
        if from == to {
            return Some(input.iter().map(|&it| self.cursor.cast("bitcast", it, ty)).collect());
        }
        (from.max(to) % from.min(to) == 0).then_some(())?;
        let mut results = Vec::new();
        for parts in input.chunks(to.div_ceil(from) as usize) {
            let whole = self.cursor.concatenate(parts);
            let shifts = (0..from.max(to)).step_by(to as usize);
            results.extend(shifts.map(|shift| self.cursor.extract(whole, shift, ty)));
        }
        Some(results)
    }

    fn address(&mut self, operands: &[&[String]]) -> Option<Value> {
        let types = &self.module.types;
        let (mut ty, mut pointer) = (split_type(operands[0]).0, self.single(operands[1])?);
        let mut bytes = 0_i64;
        for (depth, operand) in operands[2..].iter().enumerate() {
            let (index, mut length) = (self.single(operand)?, None);
            let number = self.cursor.function.constant(index);
            if depth > 0 {
                let outer = types.resolved(ty)?;
                if outer[0] == "{" || outer[1] == "{" {
                    bytes += types.member_offset(outer, number? as usize)? as i64;
                    ty = types.member(outer, number? as usize)?;
                    continue;
                }
                // An array of no or one element at a struct's end stands for a longer one.
                length = types.member_count(outer).map(|it| it as i64).filter(|&it| it > 1);
                ty = types.member(outer, 0)?;
            }
            let scale = types.layout(ty)?.size as i64;
            if let Some(number) = number {
                bytes = bytes.wrapping_add(number.wrapping_mul(scale));
                continue;
            }
            let is_wider = self.cursor.function[index].ty.bits() > 64;
            let index = self.cursor.cast(if is_wider { "trunc" } else { "sext" }, index, I64);
            pointer =
                self.cursor.add(Type::Pointer, Kind::Offset { scale, length }, &[pointer, index]);
        }
        Some(self.cursor.displaced(pointer, bytes))
    }

    fn access(&mut self, access: &Instruction, operands: &[&[String]]) -> Option<Vec<Value>> {
        let members = self.members(access.operand_type())?;
        members.iter().all(|member| member.ty.is_native()).then_some(())?;
        let (pointer, is_volatile) = (self.single(operands[1])?, access.has("volatile"));
        let stored =
            if access.opcode() == "store" { Some(self.operand(operands[0])?) } else { None };
        let each = members.iter().enumerate().map(|(at, member)| {
            let address = self.cursor.displaced(pointer, member.offset as i64);
            match &stored {
                Some(values) => {
                    self.cursor.add(Type::Void, Kind::Store { is_volatile }, &[address, values[at]])
                }
                None => self.cursor.add(member.ty, Kind::Load { is_volatile }, &[address]),
            }
        });
        Some(each.collect())
    }

    /// The blocks that a terminator leads to, each once, and when.
    fn edges<'i>(&mut self, terminator: &'i Instruction) -> Option<Vec<(&'i str, Value)>> {
        let targets: Vec<_> = terminator.successors().collect();
        let mut edges: Vec<(&str, Value)> = Vec::new();
        let (otherwise, distinct) = (targets.first(), HashSet::<_>::from_iter(&targets).len());
        let Some(&(mut otherwise)) = otherwise else { return Some(edges) };
        if distinct > 1 && terminator.opcode() == "br" {
            edges.push((targets[0], self.single(terminator.operands()[0])?));
            otherwise = targets[1];
        } else if distinct > 1 {
            let selector = self.single(terminator.operands()[0])?;
            let (cases, _) = outermost(&terminator.tokens).find(|&(_, token)| token == "[")?;
            // A case is a type, a number, a comma, `label` and a name.
            let cases = bracketed(&terminator.tokens[cases..]).chunks(5);
            for case in cases.filter(|case| case[4] != otherwise) {
                let kind = Kind::Compare { opcode: "icmp", predicate: "eq".to_owned() };
                let number = self.single(&case[..2])?;
                let matches = self.cursor.add(I1, kind, &[selector, number]);
                match edges.iter_mut().find(|(label, _)| *label == case[4]) {
                    Some((_, earlier)) => *earlier = self.cursor.binary("or", *earlier, matches),
                    None => edges.push((&case[4], matches)),
                }
            }
        }
        let any = edges.iter().map(|edge| edge.1).reduce(|a, b| self.cursor.binary("or", a, b));
        let always = self.cursor.function.integer(I1, 1);
        edges.push((otherwise, any.map_or(always, |any| self.cursor.binary("xor", any, always))));
        Some(edges)
    }

    fn moves(&mut self, from: &str, to: &ir::Block) -> Option<Vec<(Value, Value)>> {
        let mut moves = Vec::new();
        for phi in to.code.iter().take_while(|instruction| instruction.is_phi()) {
            let (ty, pairs) = split_type(&phi.tokens[1..]);
            let mut pairs = list(pairs).into_iter().map(bracketed).map(list);
            let values = self.scalars(ty, pairs.find(|pair| pair[1] == [from])?[0])?;
            let pairs = self.names[phi.name()].iter().copied().zip(values);
            moves.extend(pairs.filter(|&(_, value)| !self.cursor.function.is_undefined(value)));
        }
        Some(moves)
    }
}
