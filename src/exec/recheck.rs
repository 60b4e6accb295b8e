//! After updates have moved some accesses: does the plan still order every conflict?
//!
//! A few moves are looked up in an index, at a cost that follows the change. Many are checked by
//! inferring the edges again.

use std::collections::BTreeSet;

use super::lower::Lowered;
use super::precedence::Precedence;
use crate::action::Action;
use crate::command_buffer::CommandBuffer;
use crate::error::Result;
use crate::graph::flatten::Flat;
use crate::graph::infer::Inferred;

/// How many inference results are remembered as served.
const REMEMBERED: usize = 8;

/// Sorted so that the accesses which may overlap a range are a few runs: within a size class,
/// they start at most that size before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    allocation: u64,
    writes: bool,
    size_class: u32,
    start: usize,
    end: usize,
    node: u32,
    param: u8,
}

fn entries(node: u32, action: &Action) -> impl Iterator<Item = Entry> {
    action.accesses().iter().filter(|access| !access.range.is_empty()).map(move |access| Entry {
        allocation: access.allocation.id,
        writes: access.writes,
        size_class: access.range.len().ilog2() + 1,
        start: access.range.start,
        end: access.range.end,
        node,
        param: access.param,
    })
}

#[derive(Default)]
pub(super) struct Recheck {
    precedence: Option<Precedence>,
    index: Option<BTreeSet<Entry>>,
    served: Vec<Inferred>,
}

fn are_few(nodes: usize, flat: &Flat) -> bool {
    nodes <= 4 + flat.actions.len() / 16
}

impl Recheck {
    /// Warns that this many nodes are about to change.
    pub fn expect(&mut self, changes: usize, flat: &Flat) {
        if !are_few(changes, flat) {
            self.index = None;
        }
    }

    pub fn note_move(&mut self, node: u32, old: &Action, new: &Action) {
        if let Some(index) = &mut self.index {
            for entry in entries(node, old) {
                index.remove(&entry);
            }
            index.extend(entries(node, new));
        }
    }

    /// The edges to plan again with, unless `lowered` serves `flat` although `moved` have moved.
    pub fn unserved(
        &mut self,
        flat: &Flat,
        lowered: &Lowered,
        moved: &[u32],
    ) -> Result<Option<Inferred>> {
        let commands = &*lowered.commands;
        let precedence = match &mut self.precedence {
            Some(precedence) => precedence,
            none => none.insert(Precedence::new(flat, commands)?),
        };
        if precedence.is_total {
            return Ok(None);
        }
        // The index has only buffers.
        if are_few(moved.len(), flat) && !moved.iter().any(|&node| flat.action(node).takes_turns())
        {
            let all =
                || (0..flat.len()).flat_map(|node| entries(node, flat.action(node))).collect();
            let index = self.index.get_or_insert_with(all);
            precedence.reach.refill(2);
            let mut touched = moved.iter().flat_map(|&node| entries(node, flat.action(node)));
            if touched.all(|entry| is_ordered(&entry, index, precedence, commands)) {
                return Ok(None);
            }
        } else {
            self.index = None;
        }

        let inferred = Inferred::within_regions(flat);
        if lowered
            .orders
            .iter()
            .map(|order| &**order)
            .chain(&self.served)
            .any(|order| *order == inferred)
        {
            return Ok(None);
        }
        precedence.reach.refill(64);
        if !inferred
            .all_pairs(flat.len(), |from, to| precedence.holds(commands, from, to) == Some(true))
        {
            return Ok(Some(inferred));
        }
        if self.served.len() == REMEMBERED {
            self.served.remove(0);
        }
        self.served.push(inferred);
        Ok(None)
    }
}

/// Whether `entry` is known to be in order with every access that it conflicts with. Near misses
/// spend the budget too, since there may be any number of them.
fn is_ordered(
    entry: &Entry,
    index: &BTreeSet<Entry>,
    precedence: &mut Precedence,
    commands: &CommandBuffer,
) -> bool {
    let allocation = entry.allocation;
    let mut from = Entry { allocation, writes: !entry.writes, ..Entry::default() };
    while let Some(&Entry { writes, size_class, .. }) =
        index.range(from..).next().filter(|e| e.allocation == allocation)
    {
        let run = |start| Entry { allocation, writes, size_class, start, ..Entry::default() };
        let longest = usize::MAX >> (usize::BITS - size_class);
        for other in index.range(run(entry.start.saturating_sub(longest))..run(entry.end)) {
            if precedence.reach.spend().is_none() {
                return false;
            }
            let conflicts = other.end > entry.start && other.node != entry.node;
            let (first, second) = (other.node.min(entry.node), other.node.max(entry.node));
            if conflicts && precedence.holds(commands, first, second) != Some(true) {
                return false;
            }
        }
        from = Entry { size_class: size_class + 1, ..run(0) };
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::instance::Instance;
    use crate::{Device, Graph, Grid, Lanes, Workgroup};

    #[test]
    fn near_misses_spend_the_budget() -> Result<()> {
        const READERS: u32 = 1000;
        let device = Device::cpu()?;
        let (mut graph, buffer) = (Graph::new(&device), device.zeros::<u8>(128)?);
        let read = device.kernel("read", |_: &Workgroup, _: &[u8]| {})?;
        for _ in 0..READERS {
            graph.kernel(&read, Grid::single(), (&buffer.slice(..64)?,))?;
        }
        graph.fill(&buffer.slice(64..65)?, 1)?;
        let instance = Instance::new(&device, Flat::of(&graph), Lanes::AtMost(1))?;
        let (flat, commands) = (&instance.flat, &*instance.lowered.commands);
        let index = (0..flat.len()).flat_map(|node| entries(node, flat.action(node))).collect();
        let fill = entries(READERS, flat.action(READERS)).next().unwrap();

        let mut precedence = Precedence::new(flat, commands)?;
        precedence.reach.refill(2);
        let scans = (0..100).take_while(|_| is_ordered(&fill, &index, &mut precedence, commands));
        assert_eq!(scans.count(), 2);
        Ok(())
    }
}
