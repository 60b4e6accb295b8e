//! Random graphs as plain data, with what a serial run gives and which order they need.

use std::ops::Range;

use aqlgraph::bytemuck::{self, Pod};
use aqlgraph::{Buffer, Device, Graph, Grid, NodeId, Result, Shared, Workgroup};

use crate::common::Rng;

/// Nodes, one bit each.
pub type Set = u128;
pub const MAX_NODES: usize = Set::BITS as usize;

/// Each buffer's element size and length. The narrow ones are long enough for a fill to be split.
const BUFFERS: [(usize, usize); 5] = [(4, 96), (4, 96), (1, 700), (2, 300), (3, 120)];
/// Kernels write the first buffers, whose elements are `u32`.
const WORD_BUFFERS: usize = 2;

/// Every buffer's bytes.
pub type Memory = Vec<Vec<u8>>;

#[derive(Clone, Debug)]
struct Span {
    buffer: usize,
    elements: Range<usize>,
}

impl Span {
    /// Leaves a guard element at each end of the buffer.
    fn random(rng: &mut Rng, buffer: usize, len: usize) -> Self {
        let start = rng.range(1..BUFFERS[buffer].1 - len);
        Self { buffer, elements: start..start + len }
    }

    fn bytes(&self) -> Range<usize> {
        let size = BUFFERS[self.buffer].0;
        self.elements.start * size..self.elements.end * size
    }

    fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (&self.elements, &other.elements);
        self.buffer == other.buffer && a.start.max(b.start) < a.end.min(b.end)
    }
}

#[derive(Clone, Copy, Debug)]
enum Work {
    /// Over workgroups of this size.
    Mix(usize),
    /// Over this many workgroups.
    Scatter(usize),
    Fill,
    Copy,
    Empty,
}

#[derive(Clone, Debug)]
struct Node {
    work: Work,
    reads: Span,
    writes: Span,
    salt: u32,
    cost: Option<f64>,
}

impl Node {
    fn random(rng: &mut Rng, longest: usize) -> Self {
        loop {
            let work = match rng.below(12) {
                0..5 => Work::Mix(rng.range(1..9)),
                5..7 => Work::Scatter(rng.range(1..6)),
                7..9 => Work::Fill,
                9..11 => Work::Copy,
                _ => Work::Empty,
            };
            let (any, words) = (rng.below(BUFFERS.len()), rng.below(WORD_BUFFERS));
            let (short, other) = (rng.range(1..longest + 1), rng.below(longest + 1));
            let long = if rng.one_in(2) { rng.below(BUFFERS[any].1 - 1) } else { other };
            let (reads, writes) = match work {
                Work::Mix(_) => ((any, long), (words, short)),
                Work::Scatter(_) => ((rng.below(WORD_BUFFERS), other), (words, short)),
                Work::Fill => ((0, 0), (any, long)),
                Work::Copy if any < WORD_BUFFERS => ((any, other), (words, other)),
                Work::Copy => ((any, long / 2), (any, long / 2)),
                Work::Empty => ((0, 0), (0, 0)),
            };
            let [reads, writes] = [reads, writes].map(|(at, len)| Span::random(rng, at, len));
            if !reads.overlaps(&writes) {
                let cost = rng.one_in(4).then(|| *rng.pick(&[0.0, 1e-9, 0.5, 7.0, 300.0, 1e30]));
                return Self { work, reads, writes, salt: rng.next_u64() as u32, cost };
            }
        }
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.writes.overlaps(&other.writes)
            || self.writes.overlaps(&other.reads)
            || self.reads.overlaps(&other.writes)
    }
}

fn digest(salt: u32, bytes: &[u8]) -> u32 {
    bytes.iter().fold(salt, |sum, &byte| sum.wrapping_mul(0x0100_0193) ^ u32::from(byte))
}

/// Depends on the old value, so running a workgroup twice shows.
fn mixed(old: u32, digest: u32, item: usize) -> u32 {
    (old.rotate_left(5) ^ digest).wrapping_add(item as u32)
}

fn mix<T: Pod>(wg: &Workgroup, salt: u32, effort: u32, source: &[T], target: &mut [u32]) {
    let digest = digest(salt, bytemuck::cast_slice(source));
    // The data changes at each launch, and so does the cost.
    (0..(digest >> 8) % 8 / 6 * effort).for_each(|n| _ = std::hint::black_box(n));
    target.iter_mut().zip(wg.items()).for_each(|(word, item)| *word = mixed(*word, digest, item));
}

fn scatter(wg: &Workgroup, salt: u32, source: &[u32], target: Shared<'_, u32>) {
    let digest = digest(salt ^ wg.index() as u32, bytemuck::cast_slice(source));
    target.fetch_add(digest as usize % target.len(), digest);
}

/// A graph, as the steps that make it.
#[derive(Clone, Debug)]
pub struct Recipe {
    nodes: Vec<Node>,
    edges: Vec<(usize, usize)>,
    /// Idle turns that some workgroups take, to give the tuner uneven costs.
    pub effort: u32,
    /// For each node, all that must have finished before it starts.
    pub before: Vec<Set>,
}

/// Adds an edge to a transitive relation, and keeps it transitive.
pub fn add_order(before: &mut [Set], from: usize, to: usize) {
    let earlier = before[from] | 1 << from;
    for (node, set) in before.iter_mut().enumerate() {
        if node == to || *set >> to & 1 == 1 {
            *set |= earlier;
        }
    }
}

impl Recipe {
    pub fn random(seed: u64, len: usize) -> Self {
        let rng = &mut Rng::new(seed);
        // Short slices seldom overlap, which makes a wide graph.
        let longest = *rng.pick(&[2, 6, 30]);
        let nodes: Vec<Node> = (0..len).map(|_| Node::random(rng, longest)).collect();
        let mut before = vec![0; len];
        for (to, node) in nodes.iter().enumerate() {
            for from in (0..to).filter(|&from| nodes[from].conflicts_with(node)) {
                before[to] |= before[from] | 1 << from;
            }
        }
        let mut edges = Vec::new();
        for _ in 0..rng.below(len + 1) {
            let (from, to) = (rng.below(len), rng.below(len));
            if from != to && before[from] >> to & 1 == 0 {
                add_order(&mut before, from, to);
                edges.push((from, to));
            }
        }
        Self { nodes, edges, effort: 0, before }
    }

    /// The nodes that have anything to do.
    pub fn working(&self) -> Set {
        let nodes = self.nodes.iter().enumerate();
        nodes.filter(|(_, node)| !node.writes.elements.is_empty()).map(|(n, _)| 1 << n).sum()
    }

    pub fn first_memory() -> Memory {
        let mut rng = Rng::new(0);
        BUFFERS.map(|(size, len)| (0..size * len).map(|_| rng.next_u64() as u8).collect()).into()
    }

    /// Runs the nodes in the order added, without the engine.
    pub fn run_serially(&self, memory: &mut Memory) {
        for Node { work, reads, writes, salt, .. } in &self.nodes {
            let source = memory[reads.buffer][reads.bytes()].to_vec();
            let target = &mut memory[writes.buffer][writes.bytes()];
            let mut change = |item: usize, change: &dyn Fn(u32) -> u32| {
                let word = &mut target.as_chunks_mut().0[item];
                *word = change(u32::from_ne_bytes(*word)).to_ne_bytes();
            };
            let len = writes.elements.len();
            match *work {
                Work::Mix(_) => {
                    let digest = digest(*salt, &source);
                    (0..len).for_each(|item| change(item, &|old| mixed(old, digest, item)));
                }
                Work::Scatter(groups) => (0..groups as u32).for_each(|group| {
                    let digest = digest(salt ^ group, &source);
                    change(digest as usize % len, &|old| old.wrapping_add(digest));
                }),
                Work::Fill => target
                    .chunks_mut(BUFFERS[writes.buffer].0)
                    .for_each(|to| to.copy_from_slice(&salt.to_ne_bytes()[..to.len()])),
                Work::Copy => target.copy_from_slice(&source),
                Work::Empty => {}
            }
        }
    }

    pub fn build(&self, device: &Device) -> Result<Built> {
        let memory = Self::first_memory();
        let mut built = Built {
            graph: Graph::new(device),
            ids: Vec::new(),
            words: [upload(device, &memory[0])?, upload(device, &memory[1])?],
            bytes: upload(device, &memory[2])?,
            pairs: upload(device, &memory[3])?,
            triples: upload(device, &memory[4])?,
        };
        for node in &self.nodes {
            let typed = if let Work::Fill = node.work { &node.writes } else { &node.reads };
            let id = match typed.buffer {
                2 => built.add(node, self.effort, |built, _| &built.bytes),
                3 => built.add(node, self.effort, |built, _| &built.pairs),
                4 => built.add(node, self.effort, |built, _| &built.triples),
                _ => built.add(node, self.effort, |built, buffer| &built.words[buffer]),
            }?;
            node.cost.map(|cost| built.graph.set_cost(id, cost)).transpose()?;
            built.ids.push(id);
        }
        for &(from, to) in &self.edges {
            built.graph.add_edge(built.ids[from], built.ids[to])?;
        }
        Ok(built)
    }
}

fn upload<T: Pod>(device: &Device, bytes: &[u8]) -> Result<Buffer<T>> {
    device.adopt(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
}

/// A recipe's graph and buffers on one device.
pub struct Built {
    pub graph: Graph,
    pub ids: Vec<NodeId>,
    words: [Buffer<u32>; WORD_BUFFERS],
    bytes: Buffer<u8>,
    pairs: Buffer<u16>,
    triples: Buffer<[u8; 3]>,
}

impl Built {
    fn add<T: Pod>(
        &mut self,
        node: &Node,
        effort: u32,
        buffer: fn(&Self, usize) -> &Buffer<T>,
    ) -> Result<NodeId> {
        let typed = |span: &Span| buffer(self, span.buffer).slice(span.elements.clone());
        let words = |span: &Span| self.words[span.buffer].slice(span.elements.clone());
        let Node { reads, writes, salt, .. } = node;
        let device = self.graph.device().clone();
        match node.work {
            Work::Mix(size) => {
                let (source, target) = (typed(reads)?, words(writes)?);
                let (kernel, grid) =
                    (device.kernel("mix", mix::<T>)?, Grid::items(target.len(), size));
                let args = (*salt, effort, &source, target.chunks(size));
                self.graph.kernel(&kernel, grid, args).map(NodeId::from)
            }
            Work::Scatter(groups) => {
                let (source, target) = (words(reads)?, words(writes)?);
                let (kernel, grid) = (device.kernel("scatter", scatter)?, Grid::groups(groups, 1));
                self.graph.kernel(&kernel, grid, (*salt, &source, &target)).map(NodeId::from)
            }
            Work::Fill => {
                let value = bytemuck::pod_read_unaligned(&salt.to_ne_bytes()[..size_of::<T>()]);
                let target = typed(writes)?;
                self.graph.fill(&target, value)
            }
            Work::Copy => {
                let (source, target) = (typed(reads)?, typed(writes)?);
                self.graph.copy(&target, &source)
            }
            Work::Empty => self.graph.empty(),
        }
    }

    pub fn memory(&self) -> Result<Memory> {
        fn bytes<T: Pod>(buffer: &Buffer<T>) -> Result<Vec<u8>> {
            buffer.with(|elements| bytemuck::cast_slice(elements).to_vec())
        }
        let [first, second] = &self.words;
        [bytes(first), bytes(second), bytes(&self.bytes), bytes(&self.pairs), bytes(&self.triples)]
            .into_iter()
            .collect()
    }

    /// A node's number in the recipe.
    pub fn number(&self, id: NodeId) -> usize {
        self.ids.iter().position(|&known| known == id).expect("the node is of this graph")
    }
}
