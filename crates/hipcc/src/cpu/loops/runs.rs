//! Cuts a row of work-items into *runs*, within which guards such as `i < n` do not change.
//!
//! A *rising* value is one more for each work-item than for the one before. A run ends before a
//! comparison of such a value flips, and before one that is widened wraps round. Its loop then
//! needs no masks, and its addresses are plainly consecutive. A run of one work-item is always
//! right, so nothing is assumed about the values.

use std::collections::{HashMap, HashSet};

use super::{Builder, NOT_UNROLLED, interchange};
use crate::cpu::exports::MAX_ITEMS;
use crate::cpu::ir::{Block, Body, Flow, Instruction, ir};

/// Each comparison costs every run a few instructions, and may shorten it.
const MOST_GUARDS: usize = 24;

pub struct Run {
    /// What all the run's own names start with.
    name: String,
    x: String,
    /// Runs before the run's work-items.
    header: Vec<Instruction>,
    /// Each rising value's name, and the name of its value for the run's first work-item.
    pub firsts: HashMap<String, String>,
    /// The values that are not known in the header.
    inside: HashSet<String>,
    /// The step of the run's last work-item, as far as it is known yet.
    last: String,
    guards: usize,
}

/// Runs `piece` for each `x` below `width`.
pub fn for_each_run(mut piece: Body, x: &str, width: &str, builder: &mut Builder) -> Body {
    let name = builder.names.local("run");
    let [first, step, count] = ["first", "step", "count"].map(|part| format!("{name}.{part}"));
    let inside = piece.definitions().into_keys().chain([x]).map(String::from).collect();
    let firsts = [(x.to_owned(), first.clone())].into();
    let mut run = Run {
        name: name.clone(),
        x: x.to_owned(),
        header: Vec::new(),
        firsts,
        inside,
        last: String::new(),
        guards: 0,
    };
    let left = run.emit(&format!("sub nuw i32 {width}, {first}"));
    let last = run.emit(&format!("sub nuw i32 {left}, 1"));
    let whole_row = run.emit(&format!("zext i32 {last} to i64"));
    run.last.clone_from(&whole_row);

    for block in Flow::of(&piece).order {
        let code = std::mem::take(&mut piece.blocks[block].code);
        piece.blocks[block].code =
            code.into_iter().filter_map(|it| run.absorb(it, &step)).collect();
    }
    piece.blocks[0].insert_after_phis([
        ir!("{x}.step = trunc i64 {step} to i32"),
        ir!("{x} = add nuw nsw i32 {first}, {x}.step"),
    ]);
    let mut inner = match interchange::interchange(&piece, &step, &mut run, builder) {
        Some(fission) => {
            run.end_by("i64", &(MAX_ITEMS - 1).to_string());
            fission.assemble(&[], |piece| builder.for_each_step(piece, &step, &count))
        }
        None => builder.for_each_step(piece, &step, &count),
    };

    let [before, head, latch, after] =
        ["before", "head", "latch", "after"].map(|it| format!("{name}.{it}"));
    inner.continue_at(&latch);
    let phi = ir!("{first} = phi i32 [0, {before}], [{name}.next, {latch}]");
    let start = [
        ir!("{count} = add nuw nsw i64 {}, 1", run.last),
        ir!("br label {}", inner.blocks[0].label),
    ];
    let advance = [
        ir!("{count}.32 = trunc i64 {count} to i32"),
        ir!("{name}.next = add nuw nsw i32 {first}, {count}.32"),
        if run.last == whole_row {
            ir!("{name}.more = and i1 false, false")
        } else {
            ir!("{name}.more = icmp ult i32 {name}.next, {width}")
        },
        ir!("br i1 {name}.more, label {head}, label {after}, {}", builder.loop_hints(NOT_UNROLLED)),
    ];
    let mut blocks = vec![
        Block::new(&before, [ir!("br label {head}")]),
        Block::new(&head, [phi].into_iter().chain(run.header).chain(start)),
    ];
    blocks.append(&mut inner.blocks);
    blocks.extend([Block::new(&latch, advance), Block::new(&after, [ir!("ret void")])]);
    Body { blocks }
}

/// The type of the first operand, if it is one that indices have.
pub fn index_type(instruction: &Instruction) -> Option<&'static str> {
    ["i32", "i64"].into_iter().find(|&ty| instruction.operand_type() == [ty])
}

/// The highest value of an [`index_type`].
pub fn highest(ty: &str, is_signed: bool) -> i64 {
    match (is_signed, ty) {
        (false, _) => -1,
        (true, "i32") => i32::MAX.into(),
        (true, _) => i64::MAX,
    }
}

/// The predicate of an `icmp`.
pub fn predicate(comparison: &Instruction) -> &str {
    &comparison.tokens[if comparison.tokens[1] == "samesign" { 2 } else { 1 }]
}

impl Run {
    /// Computes `operation` in the header, and names the result.
    pub fn emit(&mut self, operation: &str) -> String {
        let name = format!("{}.{}", self.name, self.header.len());
        self.header.push(ir!("{name} = {operation}"));
        name
    }

    /// Whether the header knows `value`, which [`Instruction::value`] returned.
    pub fn is_fixed(&self, value: &str) -> bool {
        value != ")" && !self.inside.contains(value)
    }

    /// The header computes values that no work-item may have wanted, which may be poison.
    pub fn frozen(&mut self, ty: &str, value: &str) -> String {
        self.emit(&format!("freeze {ty} {value}"))
    }

    /// Ends the run no later than at `step`, which is unsigned.
    pub fn end_by(&mut self, ty: &str, step: &str) {
        let step = if ty == "i64" {
            step.to_owned()
        } else {
            self.emit(&format!("zext {ty} {step} to i64"))
        };
        let is_sooner = self.emit(&format!("icmp ult i64 {step}, {}", self.last));
        self.last = self.emit(&format!("select i1 {is_sooner}, i64 {step}, i64 {}", self.last));
    }

    pub fn end_before_wrapping(&mut self, ty: &str, first: &str, is_signed: bool) {
        let room = self.emit(&format!("sub {ty} {}, {first}", highest(ty, is_signed)));
        self.end_by(ty, &room);
    }

    /// Moves what it can of `instruction` to the header, and returns the rest.
    fn absorb(&mut self, instruction: Instruction, step: &str) -> Option<Instruction> {
        if instruction.is_harmless() && instruction.locals().all(|local| self.is_fixed(local)) {
            self.inside.remove(instruction.name());
            self.header.push(instruction);
            return None;
        }
        let Some(ty) = instruction.result.as_ref().and(index_type(&instruction)) else {
            return Some(instruction);
        };
        let (name, opcode) = (instruction.name().to_owned(), instruction.opcode());
        let operands = [instruction.value(0), instruction.value(1)];
        let Some(side) = operands.iter().position(|&it| self.firsts.contains_key(it)) else {
            return Some(instruction);
        };
        let (first, other) = (self.firsts[operands[side]].clone(), operands[1 - side]);
        let target = instruction.tokens.last().map(String::as_str);
        match opcode {
            "add" | "sub" if self.is_fixed(other) && (opcode == "add" || side == 0) => {
                let other = self.frozen(ty, other);
                let first = self.emit(&format!("{opcode} {ty} {first}, {other}"));
                self.firsts.insert(name, first);
            }
            "trunc" if target == Some("i32") => {
                let first = self.emit(&format!("trunc i64 {first} to i32"));
                self.firsts.insert(name, first);
            }
            "zext" | "sext" if target == Some("i64") => {
                // `x` itself is small.
                if operands[0] != self.x {
                    self.end_before_wrapping(ty, &first, opcode == "sext");
                }
                let first = self.emit(&format!("{opcode} i32 {first} to i64"));
                let widened = ir!("{name} = add nsw i64 {first}, {step}");
                self.firsts.insert(name, first);
                return Some(widened);
            }
            "icmp" if self.is_fixed(other) && self.guards < MOST_GUARDS => {
                let bound = self.frozen(ty, other);
                self.guard(&name, predicate(&instruction), ty, [&first, &bound], side);
                return None;
            }
            _ => {}
        }
        Some(instruction)
    }

    /// Decides a comparison for the whole run. The rising value is its operand `side`.
    fn guard(
        &mut self,
        name: &str,
        predicate: &str,
        ty: &str,
        [first, bound]: [&str; 2],
        side: usize,
    ) {
        let distance = self.emit(&format!("sub {ty} {bound}, {first}"));
        let is_equality = matches!(predicate, "eq" | "ne");
        // `i < n` and `i >= n` flip as `i` reaches `n`, and the other two as it passes.
        let flips_on_reaching = matches!(&predicate[1..], "lt" | "ge") == (side == 0);
        if is_equality || flips_on_reaching {
            let just_before = self.emit(&format!("sub {ty} {distance}, 1"));
            self.end_by(ty, &just_before);
        }
        if is_equality || !flips_on_reaching {
            self.end_by(ty, &distance);
        }
        if !is_equality {
            self.end_before_wrapping(ty, first, predicate.starts_with('s'));
        }
        let (left, right) = if side == 0 { (first, bound) } else { (bound, first) };
        self.header.push(ir!("{name} = icmp {predicate} {ty} {left}, {right}"));
        self.inside.remove(name);
        self.guards += 1;
    }
}
