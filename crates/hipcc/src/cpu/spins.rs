//! Finds the loops that wait for another work-item, and the accesses that are meant for other lanes.

use std::collections::{HashMap, HashSet};

use super::effects::{BARRIER, CLOCK, Effects};
use super::ir::{Block, Body, Flow, Instruction, Loop};

/// Reads something that may change without this work-item's doing.
pub fn is_poll(instruction: &Instruction) -> bool {
    match instruction.opcode() {
        "load" => !instruction.is_plain("load"),
        "atomicrmw" | "cmpxchg" => true,
        _ => instruction.calls(CLOCK),
    }
}

/// An update of the kind that takes a lock.
pub fn is_swap(instruction: &Instruction) -> bool {
    match instruction.opcode() {
        "atomicrmw" => instruction.has("xchg") || instruction.has("or"),
        opcode => opcode == "cmpxchg",
    }
}

pub struct Spins<'a> {
    body: &'a Body,
    effects: &'a Effects,
    pub flow: Flow,
    definitions: HashMap<&'a str, &'a Instruction>,
}

impl<'a> Spins<'a> {
    pub fn of(body: &'a Body, effects: &'a Effects) -> Self {
        Self { body, effects, flow: Flow::of(body), definitions: body.definitions() }
    }

    fn is_private(&self, access: &Instruction) -> bool {
        access.address().is_some_and(|address| self.is_variable(address))
    }

    /// Whether `address` is plainly within a local variable.
    pub fn is_variable(&self, address: &str) -> bool {
        let mut root = self.definitions.get(address);
        while let Some(offset) = root.filter(|it| it.opcode() == "getelementptr") {
            root = self.definitions.get(offset.value(1));
        }
        root.is_some_and(|root| root.opcode() == "alloca")
    }

    /// Code for GPUs uses `volatile`, and fences without a barrier, to talk within a wave.
    pub fn orders_lanes(&self, block: &Block, at: usize) -> bool {
        let instruction = &block.code[at];
        match instruction.opcode() {
            "load" | "store" => instruction.has("volatile") && !self.is_private(instruction),
            "fence" => {
                let is_other = |it: &&Instruction| {
                    it.opcode() != "fence"
                        && !it.is_pure()
                        && !it.is_debug_record()
                        && !it.calls_intrinsic("lifetime.")
                };
                let before = block.code[..at].iter().rfind(is_other);
                let after = block.code[at..].iter().find(is_other);
                !before.into_iter().chain(after).any(|neighbour| neighbour.calls(BARRIER))
            }
            _ => false,
        }
    }

    /// Whether a compare-and-swap expects what its loop last saw there. It then fails only when
    /// another has made progress.
    fn retries(&self, swap: &Instruction, inside: &HashSet<&str>) -> bool {
        let (mut pending, mut seen) = (vec![swap.value(1)], HashSet::new());
        while let Some(value) = pending.pop() {
            if !inside.contains(value) || !seen.insert(value) {
                continue;
            }
            let Some(source) = self.definitions.get(value) else { continue };
            match source.opcode() {
                "cmpxchg" | "load" if source.address() == swap.address() => return true,
                "phi" | "select" | "extractvalue" | "bitcast" => pending.extend(source.locals()),
                _ => {}
            }
        }
        false
    }

    /// Whether each pass of the loop tries to take the same lock. One that probes a table does not.
    pub fn locks(&self, cycle: &Loop) -> bool {
        let code = |block: &usize| &self.body.blocks[*block].code;
        let all = || cycle.blocks.iter().flat_map(code);
        let inside: HashSet<_> = all().map(Instruction::name).collect();
        let mut changing = all().filter(|it| it.is_phi()).map(|it| it.name().to_owned()).collect();
        self.body.spread(&mut changing);
        let is_fixed = |value: &str| !(inside.contains(value) && changing.contains(value));
        let is_own = |block: &&usize| {
            self.flow.innermost_loop(**block).is_some_and(|inner| inner.header == cycle.header)
        };
        cycle.blocks.iter().filter(is_own).flat_map(code).any(|it| match it.address() {
            Some(address) => is_swap(it) && is_fixed(address) && !self.retries(it, &inside),
            None => self.effects.of_call(it).swaps() && it.locals().all(is_fixed),
        })
    }

    /// Whether the loop's course depends on what it polls, so that it may never end by itself.
    pub fn spins(&self, cycle: &Loop) -> bool {
        let blocks = || cycle.blocks.iter().map(|&block| &self.body.blocks[block]);
        let code = || blocks().flat_map(|block| &block.code);
        let inside: HashSet<_> = code().map(Instruction::name).collect();
        let polls = |instruction: &Instruction| match instruction.opcode() {
            "cmpxchg" => !self.retries(instruction, &inside),
            "load" if self.is_private(instruction) => false,
            _ => is_poll(instruction) || self.effects.of_call(instruction).polls(),
        };
        let has_poll = code().any(polls);
        let has_fence = blocks().any(|it| (0..it.code.len()).any(|at| self.orders_lanes(it, at)));

        let steers = |&&block: &&usize| {
            self.flow.innermost_loop(block).is_some_and(|inner| inner.header == cycle.header)
                || self.flow.successors(block).any(|next| !cycle.blocks.contains(&next))
        };
        let branches =
            cycle.blocks.iter().filter(steers).map(|&it| self.body.blocks[it].terminator());
        let (mut pending, mut seen) = (Vec::from_iter(branches), HashSet::new());
        while let Some(instruction) = pending.pop().filter(|_| has_poll || has_fence) {
            let may_carry = if self.is_private(instruction) { has_poll } else { has_fence };
            if polls(instruction) || (instruction.opcode() == "load" && may_carry) {
                return true;
            }
            let inputs = instruction.locals().filter(|it| inside.contains(it) && seen.insert(*it));
            pending.extend(inputs.map(|input| self.definitions[input]));
        }
        false
    }
}
