//! Moves a kernel's own loops outside the loop over a run's work-items.
//!
//! Kernels are written so that neighbouring work-items touch neighbouring memory in each pass of
//! a loop. One work-item's passes, one after another, would miss the cache every time.

use std::collections::{BTreeSet, HashSet};

use super::Builder;
use super::fission::{Fission, Items};
use super::runs::{Run, highest, index_type, predicate};
use crate::cpu::ir::types::Types;
use crate::cpu::ir::{Body, Flow, Instruction, Loop, ir};

/// LLVM unrolls a loop with a constant bound up to this, and then vectorises across work-items.
const MOST_UNROLLED: i64 = 32;
/// A smaller constant stride would make the runs too short to pay.
const LEAST_STRIDE: i64 = 16;
/// Larger elements leave neighbours little of a cache line to share.
const MOST_DENSE_BYTES: u64 = 32;
/// Each costs an analysis of the whole piece.
const MOST_TRIED: usize = 8;

/// Cuts `piece` at the loops that are worth it and that all work-items of the run pass equally
/// often, if it has any.
pub fn interchange(
    piece: &Body,
    step: &str,
    run: &mut Run,
    builder: &mut Builder,
) -> Option<Fission> {
    let flow = Flow::of(piece);
    if builder.shares_variables || flow.loops.is_empty() {
        return None;
    }
    let mut piece = piece.clone();
    flow.loops.iter().for_each(|cycle| _ = share_stride(&mut piece, cycle, &flow, run));
    let (across, rising) = (HashSet::from([step.to_owned()]), run.firsts.keys().cloned().collect());
    let across = Motion::of(&piece, &flow, builder.types, across, rising);
    let is_worth_it = |cycle: &&Loop| {
        let code = || cycle.blocks.iter().flat_map(|&block| &piece.blocks[block].code);
        let counters = piece.blocks[cycle.header].code.iter().filter(|it| it.is_phi());
        let counters = HashSet::from_iter(counters.map(|phi| phi.name().to_owned()));
        let along = Motion::of(&piece, &flow, builder.types, counters.clone(), counters);
        let addresses = || code().filter_map(Instruction::address);
        // Each would go from a work-item's next element to the next work-item's row.
        let losses = addresses().filter(|it| along.is_dense(it) && across.jumps(it)).count();
        let gains = addresses()
            .filter(|it| across.is_dense(it) && (losses == 0 || along.changes(it)))
            .count();
        let only_computes =
            addresses().count() == 0 && code().all(|it| it.opcode() != "call" || it.is_pure());
        !is_short(&piece, cycle) && (only_computes || gains > losses)
    };

    let items = Items { seeds: &[step.to_owned()], index: step };
    let (mut cuts, mut best) = (BTreeSet::new(), None);
    for cycle in flow.loops.iter().filter(is_worth_it).take(MOST_TRIED) {
        cuts.insert(cycle.header);
        match Fission::of(&piece, &cuts, &items, builder) {
            Some(fission) => best = Some(fission),
            None => _ = cuts.remove(&cycle.header),
        }
    }
    let mut best = best?;
    builder.reserve(std::mem::take(&mut best.arrays), best.array_bytes)?;
    Some(best)
}

/// The comparison by which the header decides to go on, as its position in that block.
fn header_test(piece: &Body, cycle: &Loop) -> Option<usize> {
    let header = &piece.blocks[cycle.header];
    let branch = Some(header.terminator()).filter(|it| it.opcode() == "br")?;
    let exit = branch.successors().nth(1)?;
    cycle.blocks.iter().all(|&block| piece.blocks[block].label != exit).then_some(())?;
    header.code.iter().position(|it| it.opcode() == "icmp" && it.name() == branch.value(0))
}

fn is_short(piece: &Body, cycle: &Loop) -> bool {
    let code = &piece.blocks[cycle.header].code;
    let is_small = |value: &str| value.parse::<i64>().is_ok_and(|it| it.abs() <= MOST_UNROLLED);
    header_test(piece, cycle).map(|at| &code[at]).is_some_and(|test| {
        let counter = code.iter().find(|it| it.is_phi() && it.name() == test.value(0));
        is_small(test.value(1))
            && counter.is_some_and(|it| it.incoming().iter().any(|(it, _)| is_small(it)))
    })
}

/// Rewrites `for (i = rising; i < n; i += stride)` to count an offset that the whole run shares,
/// and ends the run where the number of passes changes.
fn share_stride(piece: &mut Body, cycle: &Loop, flow: &Flow, run: &mut Run) -> Option<()> {
    let header = &piece.blocks[cycle.header];
    let test_at = header_test(piece, cycle)?;
    let test = header.code[test_at].clone();
    let (ty, less) = (index_type(&test)?, predicate(&test));
    let (counter, bound) = (test.value(0), test.value(1));
    let phi_at = header.code.iter().position(|it| it.is_phi() && it.name() == counter)?;
    let [latch] = flow.latches(cycle)[..] else { return None };
    let mut incoming = header.code[phi_at].incoming();
    incoming.sort_by_key(|(_, from)| *from == piece.blocks[latch].label);
    let [(start, entry), (next, back)] = &incoming[..] else { return None };
    let increment = piece.instructions().find(|it| it.name() == next && it.opcode() == "add")?;
    let stride = increment.value(usize::from(increment.value(0) == counter));
    let first = run.firsts.get(start)?.clone();
    let fits = matches!(less, "slt" | "ult")
        && increment.locals().any(|local| local == counter)
        && run.is_fixed(bound)
        && run.is_fixed(stride)
        && !stride.parse::<i64>().is_ok_and(|stride| stride < LEAST_STRIDE);
    fits.then_some(())?;

    let (bound, stride) = (run.frozen(ty, bound), run.frozen(ty, stride));
    let is_signed = less == "slt";
    run.end_before_wrapping(ty, &first, is_signed);
    let room = run.emit(&format!("sub {ty} {}, {bound}", highest(ty, is_signed)));
    let cannot_wrap = run.emit(&format!("icmp ule {ty} {stride}, {room}"));
    let rises = run.emit(&format!("icmp sgt {ty} {stride}, 0"));
    let is_regular = run.emit(&format!("and i1 {cannot_wrap}, {rises}"));
    // Otherwise a divisor of 1 leaves one work-item in the run.
    let divisor = run.emit(&format!("select i1 {is_regular}, {ty} {stride}, {ty} 1"));
    let distance = run.emit(&format!("sub {ty} {bound}, {first}"));
    let distance = run.emit(&format!("sub {ty} {distance}, 1"));
    let alike = run.emit(&format!("urem {ty} {distance}, {divisor}"));
    let enters = run.emit(&format!("icmp {less} {ty} {first}, {bound}"));
    let last = run.emit(&format!("select i1 {enters}, {ty} {alike}, {ty} -1"));
    run.end_by(ty, &last);

    let offset = format!("{stride}.offset");
    piece.blocks[latch]
        .insert_before_terminator([ir!("{offset}.next = add {ty} {offset}, {stride}")]);
    let header = &mut piece.blocks[cycle.header];
    header.code[phi_at] = ir!("{offset} = phi {ty} [0, {entry}], [{offset}.next, {back}]");
    header.code[test_at] = ir!("{} = icmp {less} {ty} {offset}.first, {bound}", test.name());
    header.insert_after_phis([
        ir!("{offset}.first = add {ty} {first}, {offset}"),
        ir!("{counter} = add {ty} {start}, {offset}"),
    ]);
    Some(())
}

/// How values change from one work-item to the next, or from one pass of a loop to the next.
struct Motion {
    changing: HashSet<String>,
    /// Those that move on by one, or by one small element.
    dense: HashSet<String>,
}

impl Motion {
    fn of(
        piece: &Body,
        flow: &Flow,
        types: &Types,
        mut changing: HashSet<String>,
        mut dense: HashSet<String>,
    ) -> Self {
        piece.spread(&mut changing);
        for instruction in flow.order.iter().flat_map(|&block| &piece.blocks[block].code) {
            let inputs: Vec<_> =
                instruction.locals().filter(|&local| changing.contains(local)).collect();
            let [input] = inputs[..] else { continue };
            let keeps_pace = match instruction.opcode() {
                "add" | "sub" | "sext" | "zext" | "trunc" => true,
                "getelementptr" => {
                    scale(instruction, input, types).is_some_and(|it| it <= MOST_DENSE_BYTES)
                }
                _ => false,
            };
            if keeps_pace && dense.contains(input) {
                dense.insert(instruction.name().to_owned());
            }
        }
        Self { changing, dense }
    }

    fn changes(&self, value: &str) -> bool {
        self.changing.contains(value)
    }

    fn is_dense(&self, value: &str) -> bool {
        self.dense.contains(value)
    }

    fn jumps(&self, value: &str) -> bool {
        self.changes(value) && !self.is_dense(value)
    }
}

/// The bytes by which `address` moves when its operand `input` grows by one.
fn scale(address: &Instruction, input: &str, types: &Types) -> Option<u64> {
    let position = (1..address.operands().len()).find(|&at| address.value(at) == input)?;
    let member = |ty, at: usize| types.member(ty, address.value(at).parse().unwrap_or(0));
    let element = (3..=position).try_fold(address.operand_type(), member)?;
    if position == 1 { Some(1) } else { Some(types.layout(element)?.size) }
}
