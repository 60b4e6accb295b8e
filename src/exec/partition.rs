//! Turns a flattened graph into strands of steps.
//!
//! Each region is cut into [pieces](super::pieces). Those that are ordered with all the others, at
//! its start and at its end, are steps of the region's own strand. The rest are one fork, with a
//! strand for each.

use std::ops::Range;

use super::events::EventNodes;
use super::order::Sorter;
use super::pieces::{Pieces, Role};
use crate::action::{Action, NodeKind};
use crate::command_buffer::{
    Block, Links, PacketLocation, Partition, Shape, Step, StrandId, StrandOutline,
};
use crate::error::Result;
use crate::graph::flatten::Flat;
use crate::limits::MAX_UNORDERED_RECORDS;
use crate::plan::Dag;

/// A node that costs nothing still has a packet, so it must not count as virtual.
const LEAST_COST: f32 = 1e-12;

struct Partitioner<'a> {
    flat: &'a Flat,
    dag: &'a Dag,
    slots: &'a dyn Fn(u32) -> usize,
    sorter: Sorter<'a>,
    partition: Partition,
    events: EventNodes,
    /// Each vertex's position in its sorted region, if that has to be cut.
    positions: Vec<u32>,
}

/// `slots` says how many packets a node may own.
pub(super) fn partition(
    flat: &Flat,
    dag: &Dag,
    slots: &dyn Fn(u32) -> usize,
) -> Result<(Partition, EventNodes)> {
    let mut partitioner = Partitioner {
        flat,
        dag,
        slots,
        sorter: Sorter::new(flat, dag),
        partition: Partition {
            strands: vec![StrandOutline::default()],
            blocks: Vec::new(),
            locations: vec![PacketLocation::Nowhere; dag.len()],
        },
        events: EventNodes::default(),
        positions: Vec::new(),
    };
    partitioner.region(StrandId::MAIN, 0..flat.len())?;
    if partitioner.next_step(StrandId::MAIN) == 0 {
        partitioner.push_block(StrandId::MAIN, Vec::new(), Vec::new());
    }
    partitioner.partition.locations.truncate(flat.actions.len());
    Ok((partitioner.partition, partitioner.events))
}

/// Takes pieces off one end of a graph for as long as there is no choice of which comes next, and
/// returns them in that order. `inwards` has the edges that point away from that end.
///
/// A piece that `is_instant` holds nothing up, so it is taken as soon as it can be.
fn peel(
    inwards: &Dag,
    outwards: &Dag,
    is_taken: &mut [bool],
    is_instant: impl Fn(u32) -> bool,
) -> Vec<u32> {
    let left = |pieces: &[u32]| pieces.iter().filter(|&&piece| !is_taken[piece as usize]).count();
    let pieces = 0..inwards.len() as u32;
    let mut inputs: Vec<usize> = pieces.clone().map(|piece| left(inwards.of(piece))).collect();
    let ready = pieces.filter(|&piece| inputs[piece as usize] == 0 && !is_taken[piece as usize]);
    let (mut instant, mut others): (Vec<u32>, Vec<u32>) = ready.partition(|&p| is_instant(p));
    instant.reverse();
    let mut peeled = Vec::new();
    while let Some(piece) = instant.pop().or_else(|| (others.len() == 1).then(|| others.remove(0)))
    {
        is_taken[piece as usize] = true;
        peeled.push(piece);
        for &next in outwards.of(piece).iter().filter(|&&next| !is_taken[next as usize]) {
            inputs[next as usize] -= 1;
            if inputs[next as usize] == 0 {
                if is_instant(next) { &mut instant } else { &mut others }.push(next);
            }
        }
    }
    peeled
}

impl<'a> Partitioner<'a> {
    /// The action of a vertex that is a step of its own.
    fn lone(&self, vertex: u32) -> Option<&'a Action> {
        self.flat.actions.get(vertex as usize).map(|action| &**action).filter(|a| a.stands_alone())
    }

    fn slots_of(&self, vertex: u32) -> u8 {
        if vertex < self.flat.len() { (self.slots)(vertex) as u8 } else { 0 }
    }

    fn steps(&mut self, strand: StrandId) -> &mut Vec<Step> {
        &mut self.partition.strands[strand.index()].steps
    }

    fn next_step(&mut self, strand: StrandId) -> u32 {
        self.steps(strand).len() as u32
    }

    /// Recurses, through `conditional`, only as deep as graphs may nest.
    fn region(&mut self, strand: StrandId, region: Range<u32>) -> Result<()> {
        let sorted = self.sorter.sort(self.flat.members(region))?;
        if sorted.iter().all(|&vertex| self.lone(vertex).is_none()) {
            return self.piece(strand, sorted);
        }
        let mut pieces = self.cut(&sorted);
        let (successors, mut is_taken) = (pieces.dag.reversed(), vec![false; pieces.dag.len()]);
        let is_record = |piece: u32| self.is_record(&pieces.vertices[piece as usize]);
        let first = peel(&pieces.dag, &successors, &mut is_taken, is_record);
        let last = peel(&successors, &pieces.dag, &mut is_taken, |_| false);
        let forked: Vec<u32> = (0..).zip(is_taken).filter(|at| !at.1).map(|at| at.0).collect();

        for piece in first {
            self.piece(strand, std::mem::take(&mut pieces.vertices[piece as usize]))?;
        }
        if !forked.is_empty() {
            self.fork(strand, &forked, &mut pieces, &successors)?;
        }
        for piece in last.into_iter().rev() {
            self.piece(strand, std::mem::take(&mut pieces.vertices[piece as usize]))?;
        }
        Ok(())
    }

    fn cut(&mut self, sorted: &[u32]) -> Pieces {
        self.positions.resize(self.dag.len(), 0);
        let mut dag = Dag::with_capacity(sorted.len());
        for (position, &vertex) in (0..).zip(sorted) {
            self.positions[vertex as usize] = position;
            dag.push(self.dag.of(vertex).iter().map(|&before| self.positions[before as usize]));
        }
        let role = |&vertex: &u32| match self.lone(vertex) {
            Some(_) => Role::Lone,
            None if self.slots_of(vertex) > 0 => Role::Packets,
            None => Role::Virtual,
        };
        let mut pieces = Pieces::of(&dag, &sorted.iter().map(role).collect::<Vec<_>>());
        pieces.vertices.iter_mut().flatten().for_each(|vertex| *vertex = sorted[*vertex as usize]);
        pieces
    }

    fn is_record(&self, piece: &[u32]) -> bool {
        self.lone(piece[0]).is_some_and(|action| action.kind == NodeKind::RecordEvent)
    }

    /// Adds a fork of the pieces `forked`, which are sorted.
    fn fork(
        &mut self,
        parent: StrandId,
        forked: &[u32],
        pieces: &mut Pieces,
        successors: &Dag,
    ) -> Result<()> {
        let (first, step) = (self.partition.strands.len() as u32, self.next_step(parent));
        self.steps(parent).push(Step::Fork(first..first + forked.len() as u32));
        let position = |piece: &u32| forked.binary_search(piece).ok();
        for &piece in forked {
            let strand = |position: usize| StrandId(first + position as u32);
            let links = Links {
                parent: (parent, step),
                inputs: pieces.dag.of(piece).iter().filter_map(position).count() as u32,
                successors: successors.of(piece).iter().filter_map(position).map(strand).collect(),
            };
            self.partition.strands.push(StrandOutline { links, ..StrandOutline::default() });
        }
        // A stream's tickets complete in order, so only records on one path may share a stream.
        // Each path of records is a chain, which a piece takes over from one that it follows.
        let (mut chains, mut chains_begun) = (vec![None; forked.len()], 0);
        for (at, &piece) in forked.iter().enumerate() {
            let mut inputs = pieces.dag.of(piece).iter().filter_map(position);
            chains[at] = inputs.find_map(|input| chains[input].take());
            let strand = StrandId(first + at as u32);
            let vertices = std::mem::take(&mut pieces.vertices[piece as usize]);
            if self.is_record(&vertices) {
                let chain = *chains[at].get_or_insert_with(|| {
                    chains_begun += 1;
                    (chains_begun - 1) % MAX_UNORDERED_RECORDS
                });
                let step = Step::ForkedRecord(self.events.add_forked_record(vertices[0], chain));
                self.steps(strand).push(step);
            } else {
                self.piece(strand, vertices)?;
            }
        }
        Ok(())
    }

    fn piece(&mut self, strand: StrandId, vertices: Vec<u32>) -> Result<()> {
        let Some(action) = vertices.first().and_then(|&first| self.lone(first)) else {
            let slots: Vec<u8> = vertices.iter().map(|&vertex| self.slots_of(vertex)).collect();
            if slots.iter().any(|&slots| slots > 0) {
                self.push_block(strand, vertices, slots);
            }
            return Ok(());
        };
        let step = match action.kind {
            NodeKind::RecordEvent => {
                self.events.add_record(vertices[0]);
                Step::Record
            }
            NodeKind::WaitEvent => Step::Wait(self.events.add_wait(vertices[0])),
            kind if kind.is_conditional() => return self.conditional(strand, vertices[0], kind),
            _ => Step::Host(self.loose(strand, vertices[0])),
        };
        self.steps(strand).push(step);
        Ok(())
    }

    fn push_block(&mut self, strand: StrandId, nodes: Vec<u32>, slots: Vec<u8>) {
        let Partition { strands, blocks, locations } = &mut self.partition;
        let (this, mut dag) = (blocks.len() as u32, Dag::with_capacity(nodes.len()));
        for (vertex, &node) in (0..).zip(&nodes) {
            let inside = |&before: &u32| match locations[before as usize] {
                PacketLocation::Block { block, vertex } if block == this => Some(vertex),
                _ => None,
            };
            dag.push(self.dag.of(node).iter().filter_map(inside));
            locations[node as usize] = PacketLocation::Block { block: this, vertex };
        }
        let cost = |(&node, &slots): (&u32, &u8)| {
            if slots > 0 { self.flat.costs[node as usize].max(LEAST_COST) } else { 0.0 }
        };
        let costs = nodes.iter().zip(&slots).map(cost).collect();
        let outline = &mut strands[strand.index()];
        let index = outline.blocks.len() as u32;
        outline.steps.push(Step::Block(index));
        outline.blocks.push(this);
        blocks.push(Block::new(Shape { dag, nodes, slots, costs }, strand, index));
    }

    fn loose(&mut self, strand: StrandId, node: u32) -> u32 {
        let nodes = &mut self.partition.strands[strand.index()].loose_nodes;
        let index = nodes.len() as u32;
        nodes.push(node);
        self.partition.locations[node as usize] = PacketLocation::Loose { strand, index };
        index
    }

    fn conditional(&mut self, strand: StrandId, node: u32, kind: NodeKind) -> Result<()> {
        let (condition, branch) = (self.loose(strand, node), self.next_step(strand));
        self.steps(strand).push(Step::Jump(branch));
        let (mut starts, mut jumps) = (Vec::new(), Vec::new());
        for body in &self.flat.nests[&node].bodies {
            starts.push(self.next_step(strand));
            self.region(strand, body.clone())?;
            jumps.push(self.next_step(strand));
            self.steps(strand).push(Step::Jump(branch));
        }
        let (end, steps) = (self.next_step(strand), self.steps(strand));
        if kind != NodeKind::While {
            jumps.into_iter().for_each(|jump| steps[jump as usize] = Step::Jump(end));
        }
        let (arms, otherwise) = match kind {
            NodeKind::While => (vec![end], starts[0]),
            NodeKind::If => (vec![starts[1]], starts[0]),
            _ => (starts, end),
        };
        steps[branch as usize] = Step::Branch { condition, arms: arms.into(), otherwise };
        Ok(())
    }
}
