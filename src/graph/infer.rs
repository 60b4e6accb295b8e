//! Infers read-after-write, write-after-read and write-after-write edges from ranges and rectangles.
//!
//! Many writers followed by many readers would need an edge for every pair. So a set of nodes is
//! kept as a tree of *joins*, and a join that several nodes follow becomes a vertex of its own.

use std::ops::Range;

use hashbrown::HashMap;

use super::flatten::Flat;
use crate::memory::Rows;
use crate::plan::Dag;

/// A node, a join (numbered after the nodes), or nobody.
type Set = u32;
const NOBODY: Set = u32::MAX;

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Inferred {
    /// The vertices from the node count on are joins.
    pub edges: Vec<(u32, u32)>,
    pub joins: u32,
}

/// An access, on behalf of the node that stands for it in its region.
#[derive(Clone, Copy, Default)]
struct Touch {
    start: usize,
    end: usize,
    /// See [`Rows::pitch`].
    pitch: usize,
    owner: u32,
    writes: bool,
}

/// Ranges that conflict just where `touches` do, of which some are rectangles with this `pitch`.
///
/// Two that overlap do so in the first row of one. So if all rectangles have the one pitch, only
/// their rows near some touch's start are needed, however tall they are.
fn into_rows(touches: &[Touch], pitch: usize) -> Vec<Touch> {
    /// The first two rows that end after a byte are among this many from the start of its line.
    const NEAR: usize = 3;
    let is_regular = touches.iter().all(|touch| touch.pitch == 0 || touch.pitch == pitch);
    // Sorted, as the touches are.
    let mut lines: Vec<usize> = touches.iter().map(|touch| touch.start / pitch * pitch).collect();
    lines.dedup();
    let mut pieces = Vec::new();
    for touch in touches {
        let rows = Rows { span: touch.start..touch.end, pitch: touch.pitch };
        let piece =
            |row: Range<usize>| Touch { start: row.start, end: row.end, pitch: 0, ..*touch };
        if touch.pitch == 0 || !is_regular {
            pieces.extend(rows.all().map(piece));
            continue;
        }
        let own = &lines[lines.partition_point(|&line| line + pitch <= touch.start)..];
        let mut done = 0;
        for &line in own.iter().take_while(|&&line| line < touch.end) {
            for row in rows.after(line).take(NEAR) {
                if row.end > done {
                    done = row.end;
                    pieces.push(piece(row));
                }
            }
        }
    }
    pieces
}

impl Inferred {
    /// The edges within each of `flat`'s regions.
    pub fn within_regions(flat: &Flat) -> Self {
        let mut inference = Inference::new(flat.len());
        let conditionals =
            flat.nests.iter().filter(|(node, _)| flat.action(**node).kind.is_conditional());
        let mut regions: Vec<Range<u32>> =
            conditionals.flat_map(|(_, nest)| nest.bodies.clone()).collect();
        regions.sort_unstable_by_key(|region| region.start);
        regions.push(0..flat.len());
        for region in &regions {
            inference.add(flat, flat.members(region.clone()).map(|node| node..flat.end_of(node)));
        }
        let mut inferred = inference.finish();
        super::turns::chain(flat, &regions, &mut inferred);
        inferred
    }

    /// Two nodes that must run in this order, although `rank` puts the second first.
    pub fn against(&self, rank: &[u32]) -> Option<(u32, u32)> {
        let nodes = rank.len() as u32;
        let dag = Dag::from_edges((nodes + self.joins) as usize, self.edges.iter().copied());
        // For each vertex, the node of the highest rank that it stands for.
        let mut last: Vec<u32> = (0..dag.len() as u32).collect();
        let last_before = |vertex: u32, last: &[u32]| {
            let before = dag.of(vertex).iter().map(|&before| last[before as usize]);
            before.max_by_key(|&node| rank[node as usize])
        };
        // A join's inner joins have higher numbers.
        for join in (nodes..dag.len() as u32).rev() {
            last[join as usize] = last_before(join, &last).expect("a join has members");
        }
        let mut pairs = (0..nodes).filter_map(|to| Some((last_before(to, &last)?, to)));
        pairs.find(|&(from, to)| rank[from as usize] > rank[to as usize])
    }

    /// Visits each pair of nodes that an edge or a path of joins connects, until `visit` says no.
    pub fn all_pairs(&self, nodes: u32, mut visit: impl FnMut(u32, u32) -> bool) -> bool {
        let dag = Dag::from_edges((nodes + self.joins) as usize, self.edges.iter().copied());
        let (mut stack, mut seen_for) = (Vec::new(), vec![NOBODY; dag.len()]);
        for to in 0..nodes {
            stack.extend(dag.of(to));
            while let Some(from) = stack.pop() {
                if std::mem::replace(&mut seen_for[from as usize], to) == to {
                } else if from >= nodes {
                    stack.extend(dag.of(from));
                } else if !visit(from, to) {
                    return false;
                }
            }
        }
        true
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Span {
    /// All of it has the same history, and its halves are not in use.
    Uniform,
    Split,
    /// Split, and its sets are older than its halves'.
    Stale,
}

/// A node of a segment tree over the bytes.
#[derive(Clone, Copy)]
struct Cell {
    /// The last writers of its bytes, and the readers since.
    writers: Set,
    readers: Set,
    /// Readers of all of it that its halves have not been told of.
    untold: Set,
    span: Span,
}

impl Cell {
    const fn written_by(writers: Set) -> Self {
        Self { writers, readers: NOBODY, untold: NOBODY, span: Span::Uniform }
    }
}

struct Inference {
    nodes: u32,
    joins: Vec<[Set; 2]>,
    edges: Vec<(Set, u32)>,
    cells: Vec<Cell>,
    /// Where touches start and end. The tree's leaves lie between these.
    bounds: Vec<usize>,
}

/// A cell's place in the array, and the leaves under it. Recursion over these is logarithmic.
#[derive(Clone, Copy)]
struct At {
    cell: usize,
    start: usize,
    end: usize,
}

impl At {
    fn halves(self) -> [Self; 2] {
        let middle = self.start.midpoint(self.end);
        let right = self.cell + 2 * (middle - self.start);
        [
            Self { cell: self.cell + 1, end: middle, ..self },
            Self { cell: right, start: middle, ..self },
        ]
    }
}

impl Inference {
    fn new(nodes: u32) -> Self {
        Self { nodes, joins: Vec::new(), edges: Vec::new(), cells: Vec::new(), bounds: Vec::new() }
    }

    fn add(&mut self, flat: &Flat, spans: impl Iterator<Item = Range<u32>>) {
        // Allocations are numbered as they appear, so swapping two buffers gives the same result.
        let (mut numbers, mut latest) = (HashMap::<u64, u32>::new(), (0, 0));
        let (mut touches, mut allocations) = (Vec::new(), Vec::new());
        for span in spans {
            let owner = span.start;
            for access in
                span.flat_map(|node| flat.action(node).accesses()).filter(|a| !a.range.is_empty())
            {
                if latest.0 != access.allocation.id {
                    let next = numbers.len() as u32;
                    latest = (
                        access.allocation.id,
                        *numbers.entry(access.allocation.id).or_insert(next),
                    );
                }
                allocations.push(latest.1);
                touches.push(Touch {
                    start: access.range.start,
                    end: access.range.end,
                    pitch: access.pitch,
                    owner,
                    writes: access.writes,
                });
            }
        }
        if numbers.len() == 1 {
            return self.add_allocation(&mut touches);
        }
        let by_allocation = Dag::from_edges(numbers.len(), (0..).zip(allocations.iter().copied()));
        let mut own = Vec::new();
        for allocation in 0..numbers.len() as u32 {
            own.clear();
            own.extend(by_allocation.of(allocation).iter().map(|&touch| touches[touch as usize]));
            self.add_allocation(&mut own);
        }
    }

    /// Splits one allocation's touches into groups that overlap no other.
    fn add_allocation(&mut self, mut touches: &mut [Touch]) {
        if !touches.iter().any(|touch| touch.writes) {
            return;
        }
        touches.sort_unstable_by_key(|touch| (touch.start, touch.owner));
        while let Some(first) = touches.first() {
            let mut end = first.end;
            let overlapping =
                |touch: &&Touch| (touch.start < end).then(|| end = end.max(touch.end)).is_some();
            let count = touches.iter().take_while(overlapping).count();
            let group;
            (group, touches) = touches.split_at_mut(count);
            match group.iter().find(|touch| touch.pitch > 0) {
                _ if group.len() == 1 => {}
                Some(rectangle) => self.add_allocation(&mut into_rows(group, rectangle.pitch)),
                None => self.add_group(group),
            }
        }
    }

    fn add_group(&mut self, group: &mut [Touch]) {
        self.bounds.clear();
        for bounds in group.iter().map(|touch| [touch.start, touch.end]) {
            if !self.bounds.ends_with(&bounds) {
                self.bounds.extend(bounds);
            }
        }
        self.bounds.sort_unstable();
        self.bounds.dedup();
        let root = At { cell: 0, start: 0, end: self.bounds.len() - 1 };
        self.cells.clear();
        self.cells.resize(2 * root.end, Cell::written_by(NOBODY));

        group.sort_unstable_by_key(|touch| (touch.owner, touch.writes));
        for own in group.chunk_by(|a, b| a.owner == b.owner) {
            // All before any, so that a node does not come to follow itself.
            own.iter().for_each(|touch| self.follow(root, touch));
            own.iter().for_each(|touch| self.note(root, touch));
        }
    }

    fn join(&mut self, a: Set, b: Set) -> Set {
        if a == NOBODY || b == NOBODY || a == b {
            return a.min(b);
        }
        self.joins.push([a, b]);
        self.nodes + self.joins.len() as u32 - 1
    }

    fn covers(&self, touch: &Touch, at: At) -> bool {
        touch.start <= self.bounds[at.start] && self.bounds[at.end] <= touch.end
    }

    fn misses(&self, touch: &Touch, at: At) -> bool {
        touch.end <= self.bounds[at.start] || self.bounds[at.end] <= touch.start
    }

    fn depend(&mut self, set: Set, touch: &Touch) {
        if set != NOBODY && self.edges.last() != Some(&(set, touch.owner)) {
            self.edges.push((set, touch.owner));
        }
    }

    /// Adds edges from the earlier touches under `at` that conflict with this one.
    fn follow(&mut self, at: At, touch: &Touch) {
        if self.misses(touch, at) {
            return;
        }
        if self.cells[at.cell].span != Span::Uniform && !self.covers(touch, at) {
            if touch.writes {
                self.depend(self.cells[at.cell].untold, touch);
            }
            return at.halves().into_iter().for_each(|half| self.follow(half, touch));
        }
        let cell = self.refreshed(at);
        let follows_readers = touch.writes && cell.readers != NOBODY;
        if follows_readers {
            self.depend(cell.readers, touch);
        }
        // Readers of the same bytes have followed the writer already.
        if !(follows_readers && cell.span == Span::Uniform) {
            self.depend(cell.writers, touch);
        }
    }

    fn refreshed(&mut self, at: At) -> Cell {
        if let Cell { span: Span::Stale, untold, .. } = self.cells[at.cell] {
            let [left, right] = at.halves().map(|half| self.refreshed(half));
            let readers = self.join(left.readers, right.readers);
            let (writers, readers) =
                (self.join(left.writers, right.writers), self.join(readers, untold));
            self.cells[at.cell] = Cell { writers, readers, untold, span: Span::Split };
        }
        self.cells[at.cell]
    }

    fn add_readers(&mut self, index: usize, readers: Set) {
        let cell = self.cells[index];
        if cell.span != Span::Stale {
            self.cells[index].readers = self.join(cell.readers, readers);
        }
        if cell.span != Span::Uniform {
            self.cells[index].untold = self.join(cell.untold, readers);
        }
    }

    fn note(&mut self, at: At, touch: &Touch) {
        if self.misses(touch, at) {
        } else if !self.covers(touch, at) {
            let cell = self.cells[at.cell];
            for half in at.halves() {
                match cell.span {
                    Span::Uniform => self.cells[half.cell] = cell,
                    Span::Split | Span::Stale => self.add_readers(half.cell, cell.untold),
                }
                self.note(half, touch);
            }
            self.cells[at.cell] = Cell { untold: NOBODY, span: Span::Stale, ..cell };
        } else if touch.writes {
            self.cells[at.cell] = Cell::written_by(touch.owner);
        } else {
            self.add_readers(at.cell, touch.owner);
        }
    }

    /// Drops the joins that nothing follows, and dissolves those that only one vertex does.
    fn finish(self) -> Inferred {
        let Self { nodes, joins, edges: mut pending, .. } = self;
        if joins.is_empty() {
            return Inferred { edges: pending, joins: 0 };
        }
        let as_join = |set: Set| set.checked_sub(nodes).map(|join| join as usize);
        let mut followers = vec![0u32; joins.len()];
        pending.iter().filter_map(|edge| as_join(edge.0)).for_each(|join| followers[join] += 1);
        let (mut vertices, mut kept) = (vec![NOBODY; joins.len()], 0);
        for (join, members) in joins.iter().enumerate().rev() {
            if followers[join] > 0 {
                members
                    .iter()
                    .filter_map(|&set| as_join(set))
                    .for_each(|inner| followers[inner] += 1);
            }
            if followers[join] > 1 {
                vertices[join] = nodes + kept;
                pending.extend(members.map(|set| (set, nodes + kept)));
                kept += 1;
            }
        }
        let mut edges = Vec::with_capacity(pending.len());
        while let Some((set, to)) = pending.pop() {
            match as_join(set) {
                Some(join) if vertices[join] == NOBODY => {
                    pending.extend(joins[join].map(|set| (set, to)))
                }
                join => edges.push((join.map_or(set, |join| vertices[join]), to)),
            }
        }
        Inferred { edges, joins: kept }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_conflict_just_where_their_rectangles_do() {
        let rows = |touch: &Touch| Rows { span: touch.start..touch.end, pitch: touch.pitch };
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut touches = [0, 1, 2, 3].map(|owner| {
                let (start, pitch) = (rng.usize(..90), [7, 7, 0, 7 + seed as usize % 2][owner]);
                let len = rng.usize(1..12) * pitch + rng.usize(1..7);
                Touch { start, end: start + len, pitch, owner: owner as u32, writes: true }
            });
            touches.sort_by_key(|touch| touch.start);
            let pieces = into_rows(&touches, 7);
            let of = |touch: Touch| pieces.iter().filter(move |p| p.owner == touch.owner).map(rows);
            for (a, b) in touches.iter().flat_map(|&a| touches.map(|b| (a, b))) {
                let meet = of(a).any(|row| of(b).any(|other| row.overlaps(&other)));
                assert_eq!(meet, rows(&a).overlaps(&rows(&b)), "seed {seed}");
            }
        }
    }

    #[test]
    fn tall_blocks_take_only_a_few_rows() {
        let column = |start| Touch { start, end: start + 1_000_001, pitch: 4, ..Touch::default() };
        assert_eq!(into_rows(&[column(0), column(1)], 4).len(), 6);
    }
}
