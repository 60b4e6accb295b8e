//! Finds where the lanes of a wave rely on each other, and numbers those *sites* for the fibers.
//!
//! Sites are numbered in the order in which a GPU would pass them, and the lanes at a wave's
//! earliest site go first. A loop with sites gets one more at its end, so that no lane starts
//! the next pass early, and so does the block where the ways around a site meet.

use std::collections::HashMap;

use super::effects::{Effects, is_exchange};
use super::ir::{Block, Body, Flow, Instruction, Loop, Names, ir};
use super::spins::Spins;

/// A GPU, too, copies more than this in a loop.
const MOST_COPIED_AT_ONCE: u64 = 512;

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

/// Whether `body` has sites other than calls.
pub fn waits(body: &Body, effects: &Effects) -> bool {
    if body.blocks.is_empty() {
        return false;
    }
    let survey = Spins::of(body, effects);
    body.blocks.iter().any(|block| (0..block.code.len()).any(|at| survey.orders_lanes(block, at)))
        || survey.flow.loops.iter().any(|cycle| survey.spins(cycle))
}

/// If `orders_memory`, lanes also keep in step around each store, and before a block's first load.
pub fn number_sites(body: &mut Body, effects: &Effects, orders_memory: bool, names: &mut Names) {
    if orders_memory {
        split_copies(body, names);
    }
    let survey = Spins::of(body, effects);
    let is_public =
        |address: Option<&str>| orders_memory && address.is_some_and(|it| !survey.is_variable(it));
    let is_site = |block: &Block, at: usize| {
        let instruction = &block.code[at];
        let is_first_load = || !block.code[..at].iter().any(|it| is_public(read(it)));
        survey.orders_lanes(block, at)
            || effects.of_call(instruction).needs_lockstep()
            || is_public(written(instruction))
            || is_public(read(instruction)) && is_first_load()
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
        spinning.contains(&block) || sites[block].iter().any(|&at| !is_exchange(&code[at]))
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
            } else if is_exchange(&instruction) {
                code.extend([at_site(site(Kind::Exchange)), instruction]);
            } else {
                code.extend(converge(site(Kind::Order)));
                match instruction.opcode() {
                    // Other lanes may read it without `volatile`.
                    _ if written(&instruction).is_some() => {
                        code.extend([instruction].into_iter().chain(converge(site(Kind::Order))))
                    }
                    "call" => code.extend([
                        ir!("call void @aql_descend()"),
                        instruction,
                        ir!("call void @aql_ascend()"),
                    ]),
                    _ => code.push(instruction),
                }
            }
        }
    }
    for (header, site) in spins {
        body.blocks[header].insert_after_phis([ir!("call void @aql_spin_until(i32 {site})")]);
    }
}

pub fn accesses_memory(body: &Body) -> bool {
    body.instructions().any(|it| written(it).or(read(it)).is_some())
}

/// The address that `instruction` writes.
fn written(instruction: &Instruction) -> Option<&str> {
    let target = instruction.calls_intrinsic("mem").then(|| instruction.arguments()[0].last());
    target
        .flatten()
        .map(String::as_str)
        .or(instruction.address().filter(|_| instruction.opcode() != "load"))
}

fn read(instruction: &Instruction) -> Option<&str> {
    let source = is_copy(instruction).then(|| instruction.arguments()[1].last());
    source
        .flatten()
        .map(String::as_str)
        .or(instruction.address().filter(|_| instruction.opcode() == "load"))
}

fn is_copy(instruction: &Instruction) -> bool {
    instruction.calls_intrinsic("memcpy") || instruction.calls_intrinsic("memmove")
}

/// Makes the copy of a struct go through a local variable, so that all lanes read before any writes.
fn split_copies(body: &mut Body, names: &mut Names) {
    let mut variables = Vec::new();
    for block in &mut body.blocks {
        for instruction in std::mem::take(&mut block.code) {
            let arguments = Vec::from_iter(instruction.arguments().iter().map(|it| it.join(" ")));
            let bytes =
                is_copy(&instruction).then(|| arguments[2].rsplit(' ').next()?.parse().ok());
            let (Some(bytes @ ..=MOST_COPIED_AT_ONCE), Some(callee)) =
                (bytes.flatten(), instruction.callee())
            else {
                block.code.push(instruction);
                continue;
            };
            let (copy, rest) = (names.local("copy"), arguments[2..].join(", "));
            variables.push(ir!("{copy} = alloca [{bytes} x i8]"));
            block.code.push(ir!("call void {callee}(ptr {copy}, {}, {rest})", arguments[1]));
            block.code.push(ir!("call void {callee}({}, ptr {copy}, {rest})", arguments[0]));
        }
    }
    body.blocks[0].insert_after_phis(variables);
}

fn at_site(site: u32) -> Instruction {
    ir!("call void @aql_at_site(i32 {site})")
}

fn converge(site: u32) -> [Instruction; 2] {
    [at_site(site), ir!("call void @aql_converge()")]
}
