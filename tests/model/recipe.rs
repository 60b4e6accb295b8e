//! Random graphs as plain data, and what running one serially does to memory.

use std::ops::Range;

use aqlgraph::{Buffer, KernelNode, NodeId};

use crate::common::Rng;

/// The buffers of a world. Higher numbers are the scratch of the graphs around a node.
pub const BUFFERS: usize = 6;
/// Elements in each buffer: enough for a fill to take three packets.
pub const LEN: usize = 96;
pub const EVENTS: usize = 2;
const MAX_DEPTH: usize = 3;

pub type Memory = Vec<Vec<u32>>;
pub type Mix = (u32, &'static [u32], &'static mut [u32]);

#[derive(Clone, Debug)]
pub struct Span {
    pub buffer: usize,
    pub range: Range<usize>,
}

impl Span {
    pub fn random(rng: &mut Rng, buffers: usize) -> Self {
        let len = if rng.one_in(4) { rng.range(1..LEN + 1) } else { rng.range(1..12) };
        Self::placed(rng.below(buffers), len, rng)
    }

    fn placed(buffer: usize, len: usize, rng: &mut Rng) -> Self {
        let start = rng.below(LEN - len + 1);
        Self { buffer, range: start..start + len }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.buffer == other.buffer
            && self.range.start < other.range.end
            && other.range.start < self.range.end
    }

    pub fn of(&self, buffers: &[Buffer<u32>]) -> Buffer<u32> {
        buffers[self.buffer].slice(self.range.clone()).unwrap()
    }

    pub fn within<'a>(&self, memory: &'a mut Memory) -> &'a mut [u32] {
        &mut memory[self.buffer][self.range.clone()]
    }
}

/// Neither commutes nor repeats, so a lost, doubled or reordered call shows.
pub fn mix(salt: u32, source: &[u32], target: &mut [u32], first: usize) {
    for (index, value) in (first..).zip(target) {
        let mixed = value.wrapping_mul(31).wrapping_add(source[index % source.len()] ^ salt);
        *value = mixed.rotate_left(5);
    }
}

/// A selector, or a count of passes.
pub fn decide(source: &[u32]) -> u32 {
    source[0] % 4
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Kernel,
    Scatter,
    Task,
    Host,
    Fill,
    Copy,
}

/// A node that changes memory.
#[derive(Clone, Debug)]
pub struct Leaf {
    pub kind: Kind,
    pub salt: u32,
    pub source: Span,
    pub target: Span,
    pub group_size: usize,
    pub is_enabled: bool,
    pub id: Option<NodeId>,
    pub typed: Option<KernelNode<Mix>>,
}

impl Leaf {
    pub fn random(rng: &mut Rng, buffers: usize) -> Self {
        use Kind::*;
        let kind = *rng.pick(&[Kernel, Kernel, Kernel, Kernel, Kernel, Scatter, Task, Fill, Copy]);
        let mut leaf = Self {
            kind: if rng.one_in(10) { Host } else { kind },
            salt: 0,
            source: Span::random(rng, buffers),
            target: Span::random(rng, buffers),
            group_size: 1,
            is_enabled: true,
            id: None,
            typed: None,
        };
        leaf.rebind(rng);
        leaf
    }

    /// Draws new arguments. A span in scratch stays in that scratch, as updates require.
    pub fn rebind(&mut self, rng: &mut Rng) {
        (self.salt, self.group_size) = (rng.next_u64() as u32, rng.range(1..40));
        loop {
            for span in [&mut self.source, &mut self.target] {
                let new = Span::random(rng, BUFFERS);
                *span =
                    if span.buffer < BUFFERS { new } else { Span { range: new.range, ..*span } };
            }
            if self.kind == Kind::Copy {
                self.source = Span::placed(self.source.buffer, self.target.range.len(), rng);
            }
            if !self.source.overlaps(&self.target) {
                return;
            }
        }
    }

    pub fn apply(&self, memory: &mut Memory) {
        let source = self.source.within(memory).to_vec();
        let target = self.target.within(memory);
        match self.kind {
            _ if !self.is_enabled => {}
            Kind::Kernel | Kind::Task | Kind::Host => mix(self.salt, &source, target, 0),
            Kind::Scatter => source.iter().for_each(|&value| {
                let slot = &mut target[value as usize % target.len()];
                *slot = slot.wrapping_add(self.salt);
            }),
            Kind::Fill => target.fill(self.salt),
            Kind::Copy => target.copy_from_slice(&source),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    Child,
    If,
    Switch,
    While,
}

#[derive(Clone, Debug)]
pub enum Node {
    Leaf(Leaf),
    Nest { nesting: Nesting, decider: Span, bodies: Vec<Recipe>, id: Option<NodeId> },
    Record(usize),
    Wait(usize),
    Empty,
}

#[derive(Clone, Debug)]
pub struct Recipe {
    pub nodes: Vec<Node>,
    pub scratch_count: usize,
    /// Of the graph that was last built from it.
    pub scratch: Vec<Buffer<u32>>,
    /// Decides explicit edges, forks and joins, which change no result.
    pub shape_seed: u64,
}

impl Recipe {
    pub fn random(rng: &mut Rng) -> Self {
        Self::nested(rng, BUFFERS, 0, true)
    }

    fn nested(rng: &mut Rng, outer_buffers: usize, depth: usize, has_events: bool) -> Self {
        let scratch_count = if rng.one_in(3) { rng.range(1..4) } else { 0 };
        let buffers = outer_buffers + scratch_count;
        // Some are larger than the smallest ring.
        let len = if depth == 0 && rng.one_in(12) { rng.range(60..140) } else { rng.below(9) };
        let is_flat = depth == MAX_DEPTH || len > 10 || rng.one_in(3);
        let node = |_| match if is_flat { usize::MAX } else { rng.below(12) } {
            choice @ 0..4 => {
                let (nesting, count) = [
                    (Nesting::Child, 1),
                    (Nesting::If, 2),
                    (Nesting::Switch, rng.below(4)),
                    (Nesting::While, 1),
                ][choice];
                let has_events = has_events && nesting == Nesting::Child;
                let body = |_| Self::nested(rng, buffers, depth + 1, has_events);
                let bodies = (0..count).map(body).collect();
                Node::Nest { nesting, decider: Span::random(rng, buffers), bodies, id: None }
            }
            4 if has_events && rng.one_in(2) => Node::Record(rng.below(EVENTS)),
            4 if has_events => Node::Wait(rng.below(EVENTS)),
            5 => Node::Empty,
            _ => Node::Leaf(Leaf::random(rng, buffers)),
        };
        let nodes = (0..len).map(node).collect();
        Self { nodes, scratch_count, scratch: Vec::new(), shape_seed: rng.next_u64() }
    }

    pub fn apply(&self, memory: &mut Memory) {
        let outer = memory.len();
        memory.resize(outer + self.scratch_count, vec![0; LEN]);
        for node in &self.nodes {
            match node {
                Node::Leaf(leaf) => leaf.apply(memory),
                Node::Nest { nesting, decider, bodies, .. } => {
                    let value = decide(decider.within(memory)) as usize;
                    let (body, passes) = match nesting {
                        Nesting::Child => (0, 1),
                        Nesting::If => (usize::from(value == 0), 1),
                        Nesting::Switch => (value, usize::from(value < bodies.len())),
                        Nesting::While => (0, value),
                    };
                    (0..passes).for_each(|_| bodies[body].apply(memory));
                }
                Node::Record(_) | Node::Wait(_) | Node::Empty => {}
            }
        }
        memory.truncate(outer);
    }

    /// Visits every leaf, however deep, with the buffers that it can see.
    pub fn for_each_leaf(
        &mut self,
        outer: &[Buffer<u32>],
        visit: &mut dyn FnMut(&mut Leaf, &[Buffer<u32>]),
    ) {
        let buffers = [outer, &self.scratch].concat();
        for node in &mut self.nodes {
            match node {
                Node::Leaf(leaf) => visit(leaf, &buffers),
                Node::Nest { bodies, .. } => {
                    bodies.iter_mut().for_each(|body| body.for_each_leaf(&buffers, visit));
                }
                _ => {}
            }
        }
    }

    /// The buffers that its enabled nodes declare as written.
    pub fn written(&mut self) -> Vec<usize> {
        let mut written = Vec::new();
        self.for_each_leaf(&[], &mut |leaf, _| {
            written.extend(leaf.is_enabled.then_some(leaf.target.buffer));
        });
        written
    }
}
