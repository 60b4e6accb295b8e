//! Finds where the lanes of a wave rely on each other, and numbers those *sites* for the fibers.
//!
//! Sites are numbered in the order in which a GPU would pass them, and the lanes at a wave's
//! earliest site go first. A loop with sites gets one more at its end, so that no lane starts
//! the next pass early, and so does the block where the ways around a site meet.

use std::collections::{HashMap, HashSet};

use super::effects::{BARRIER, CLOCK, EXCHANGE, Effects};
use super::ir::{Block, Body, Flow, Instruction, Loop, Names, ir};

/// The low bits of a site, as in `runtime/fibers.c`.
#[derive(Clone, Copy)]
enum Kind {
    Exchange,
    /// The lanes only keep in step.
    Order,
    /// The end of a loop that waits for something, where other waves get a turn.
    Poll,
    /// The same in a loop that takes a lock, which a lane that has left the loop may hold.
    Lock,
}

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

/// Whether `body` has sites other than calls.
pub fn waits(body: &Body, effects: &Effects) -> bool {
    if body.blocks.is_empty() {
        return false;
    }
    let survey = Survey::of(body, effects);
    body.blocks.iter().any(|block| (0..block.code.len()).any(|at| survey.orders_lanes(block, at)))
        || survey.flow.loops.iter().any(|cycle| survey.spins(cycle))
}

pub fn number_sites(body: &mut Body, effects: &Effects, names: &mut Names) {
    let survey = Survey::of(body, effects);
    let is_site = |block: &Block, at: usize| {
        survey.orders_lanes(block, at) || effects.of_call(&block.code[at]).needs_lockstep()
    };
    let sites_of = |block: &Block| (0..block.code.len()).filter(|&at| is_site(block, at)).collect();
    let mut sites: Vec<Vec<usize>> = body.blocks.iter().map(sites_of).collect();
    let flow = &survey.flow;
    let spinning: Vec<_> =
        flow.loops.iter().filter(|it| survey.spins(it)).map(|it| it.header).collect();
    let locking = flow.loops.iter().filter(|it| spinning.contains(&it.header) && survey.locks(it));
    let locking: HashMap<_, _> = locking.map(|it| (it.header, it.blocks.clone())).collect();
    // Lanes that skip an exchange have no use for its result, but may read what the others write.
    let holds_up = |block: usize| {
        let code = &body.blocks[block].code;
        spinning.contains(&block) || sites[block].iter().any(|&at| !code[at].calls(EXCHANGE))
    };
    for meeting in flow.meetings_after(holds_up) {
        sites[meeting].push(body.blocks[meeting].phi_count());
    }
    let has_site = |block: &usize| !sites[*block].is_empty() || spinning.contains(block);
    let waiting = flow.loops.iter().filter(|cycle| cycle.blocks.iter().any(has_site));
    // A last site that every pass goes through keeps the lanes together already.
    let ends_in_step = |cycle: &&Loop| {
        let last = flow.order.iter().rfind(|block| cycle.blocks.contains(block) && has_site(block));
        last.is_some_and(|&last| {
            !spinning.contains(&cycle.header) && flow.is_once_in_each_pass(last, cycle)
        })
    };
    let waiting: Vec<_> = waiting
        .filter(|cycle| !ends_in_step(cycle))
        .map(|cycle| (cycle.header, flow.latches(cycle)))
        .collect();

    // With one latch, that comes after all of its loop.
    let mut headers = HashMap::new();
    for (header, latches) in waiting {
        headers.insert(body.blocks.len(), header);
        body.split_edges(&latches, header, names);
    }
    let mut spins = Vec::new();
    for block in Flow::of(body).order {
        let mut site = |kind| names.number() << 2 | kind as u32;
        let code = &mut body.blocks[block].code;
        if let Some(header) = headers.get(&block) {
            let site = site(match spinning.contains(header) {
                true if locking.values().any(|blocks| blocks.contains(header)) => Kind::Lock,
                true => Kind::Poll,
                false => Kind::Order,
            });
            spins.extend(locking.contains_key(header).then_some((*header, site)));
            body.blocks[block].insert_before_terminator(converge(site));
            continue;
        }
        for (at, instruction) in std::mem::take(code).into_iter().enumerate() {
            if !sites[block].contains(&at) {
                code.push(instruction);
            } else if instruction.calls(EXCHANGE) {
                code.extend([at_site(site(Kind::Exchange)), instruction]);
            } else {
                code.extend(converge(site(Kind::Order)));
                match instruction.opcode() {
                    "call" => code.extend([
                        ir!("call void @aql_descend()"),
                        instruction,
                        ir!("call void @aql_ascend()"),
                    ]),
                    // Other lanes may read it without `volatile`.
                    "store" => {
                        code.extend([instruction].into_iter().chain(converge(site(Kind::Order))))
                    }
                    _ => code.push(instruction),
                }
            }
        }
    }
    for (header, site) in spins {
        body.blocks[header].insert_after_phis([ir!("call void @aql_spin_until(i32 {site})")]);
    }
}

fn at_site(site: u32) -> Instruction {
    ir!("call void @aql_at_site(i32 {site})")
}

fn converge(site: u32) -> [Instruction; 2] {
    [at_site(site), ir!("call void @aql_converge()")]
}

struct Survey<'a> {
    body: &'a Body,
    effects: &'a Effects,
    flow: Flow,
    definitions: HashMap<&'a str, &'a Instruction>,
}

impl<'a> Survey<'a> {
    fn of(body: &'a Body, effects: &'a Effects) -> Self {
        Self { body, effects, flow: Flow::of(body), definitions: body.definitions() }
    }

    fn is_private(&self, access: &Instruction) -> bool {
        let mut root = access.address().and_then(|address| self.definitions.get(address));
        while let Some(offset) = root.filter(|it| it.opcode() == "getelementptr") {
            root = self.definitions.get(offset.value(1));
        }
        root.is_some_and(|root| root.opcode() == "alloca")
    }

    /// Code for GPUs uses `volatile`, and fences without a barrier, to talk within a wave.
    fn orders_lanes(&self, block: &Block, at: usize) -> bool {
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
    fn locks(&self, cycle: &Loop) -> bool {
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
    fn spins(&self, cycle: &Loop) -> bool {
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
