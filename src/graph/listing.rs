//! Every edge of every node, explicit or inferred, for those who ask.
//!
//! Instantiation infers edges in bulk, through joins. A listing needs each pair, and is extended as
//! nodes are added, so that asking after each addition costs only what is new.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use hashbrown::HashMap;

use super::nodes::Node;
use super::{Edge, Graph};
use crate::kernel::Access;
use crate::node_id::NodeId;
use crate::sync::{get_mut, lock};

/// Holds a graph's listing, once one has been asked for. A clone starts without.
#[derive(Default)]
pub(super) struct ListingCache {
    current: OnceLock<Box<Listing>>,
    /// It lacks only what has been added since.
    behind: Mutex<Option<Box<Listing>>>,
}

impl Clone for ListingCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl ListingCache {
    /// Says that nodes or edges are about to be added.
    #[inline]
    pub fn fall_behind(&mut self) {
        if let Some(listing) = self.current.take() {
            *get_mut(&mut self.behind) = Some(listing);
        }
    }

    /// For any other change.
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn get(&self, graph: &Graph) -> &Listing {
        self.current.get_or_init(|| {
            let mut listing = lock(&self.behind).take().unwrap_or_default();
            listing.catch_up(graph);
            listing
        })
    }
}

#[derive(Default)]
pub(super) struct Listing {
    /// By node index, each sorted by the edges' other ends.
    incoming: Vec<Vec<Edge>>,
    outgoing: Vec<Vec<Edge>>,
    all: OnceLock<Vec<Edge>>,
    /// How far it has got in the graph's nodes, and in its explicit edges.
    last_node: Option<NodeId>,
    edges_seen: usize,
    /// By allocation.
    histories: HashMap<u64, History>,
}

impl Listing {
    pub fn incoming(&self, node: NodeId) -> &[Edge] {
        &self.incoming[node.index()]
    }

    pub fn outgoing(&self, node: NodeId) -> &[Edge] {
        &self.outgoing[node.index()]
    }

    pub fn all(&self) -> &[Edge] {
        self.all.get_or_init(|| {
            let mut all = self.outgoing.concat();
            all.sort_by_key(|edge| edge.from);
            all
        })
    }

    fn catch_up(&mut self, graph: &Graph) {
        let id = |index| graph.nodes.at(index).id;
        let explicit = |(from, to)| Edge { from: id(from), to: id(to), is_inferred: false };
        let mut added: Vec<Edge> = graph.edges.since(self.edges_seen).map(explicit).collect();
        self.edges_seen = graph.edges.end();
        for node in graph.nodes.after(self.last_node) {
            let mut accesses = Vec::new();
            collect_accesses(graph, node, &mut accesses);
            self.infer(node.id, &mut accesses, &mut added);
            self.last_node = Some(node.id);
        }
        self.all.take();
        self.incoming.resize(graph.nodes.index_bound(), Vec::new());
        self.outgoing.resize(graph.nodes.index_bound(), Vec::new());
        merge(&mut self.incoming, &mut added, |edge| (edge.to, edge.from));
        merge(&mut self.outgoing, &mut added, |edge| (edge.from, edge.to));
    }

    fn infer(&mut self, to: NodeId, accesses: &mut [&Access], edges: &mut Vec<Edge>) {
        // Reads first, so that a write of the same bytes replaces them.
        accesses.sort_by_key(|access| access.writes);
        let mut earlier = Vec::new();
        for access in accesses {
            let history = self.histories.entry(access.allocation.id).or_default();
            access.rows().all().for_each(|row| match access.writes {
                true => history.write(to, row, &mut earlier),
                false => history.read(to, row, &mut earlier),
            });
        }
        earlier.dedup();
        earlier.retain(|&from| from != to);
        edges.extend(earlier.into_iter().map(|from| Edge { from, to, is_inferred: true }));
    }
}

/// A node's accesses, and those of all that is nested in it. Recurses only as deep as that.
fn collect_accesses<'a>(graph: &'a Graph, node: &'a Node, into: &mut Vec<&'a Access>) {
    into.extend(node.action.accesses());
    for body in graph.bodies.get(&(node.id.index() as u32)).into_iter().flat_map(|all| &**all) {
        body.nodes.iter().for_each(|inner| collect_accesses(body, inner, into));
    }
}

/// Adds each edge to the list of the first of its `ends`. An explicit edge hides an inferred one.
fn merge(lists: &mut [Vec<Edge>], added: &mut [Edge], ends: fn(&Edge) -> (NodeId, NodeId)) {
    let key = |edge: &Edge| (ends(edge), edge.is_inferred);
    added.sort_unstable_by_key(key);
    for run in added.chunk_by(|a, b| ends(a).0 == ends(b).0) {
        let list = &mut lists[ends(&run[0]).0.index()];
        let mut tail = list.split_off(list.partition_point(|edge| ends(edge) < ends(&run[0])));
        tail.extend(run);
        tail.sort_by_key(key);
        tail.dedup_by_key(|edge| ends(edge));
        list.append(&mut tail);
    }
}

/// Who last wrote each byte of one allocation, and who has read it since.
#[derive(Default)]
struct History {
    /// Disjoint ranges by their start, each with its end.
    writers: BTreeMap<usize, (usize, NodeId)>,
    /// By size class, start and end. Within a class, a range that overlaps another starts at most
    /// that class's size before it.
    readers: BTreeMap<(u32, usize, usize), Vec<NodeId>>,
}

impl History {
    /// The written ranges that overlap `range`, the last first.
    fn written_in(&self, range: &Range<usize>) -> impl Iterator<Item = (Range<usize>, NodeId)> {
        let before_end = self.writers.range(..range.end).rev();
        let written = before_end.map(|(&start, &(end, writer))| (start..end, writer));
        written.take_while(|(bytes, _)| bytes.end > range.start)
    }

    fn note_readers(&mut self, range: Range<usize>, readers: &[NodeId]) {
        if !range.is_empty() {
            let key = (range.len().ilog2(), range.start, range.end);
            self.readers.entry(key).or_default().extend(readers);
        }
    }

    fn read(&mut self, reader: NodeId, range: Range<usize>, earlier: &mut Vec<NodeId>) {
        earlier.extend(self.written_in(&range).map(|(_, writer)| writer));
        self.note_readers(range, &[reader]);
    }

    fn write(&mut self, writer: NodeId, range: Range<usize>, earlier: &mut Vec<NodeId>) {
        let read = self.take_readers(&range, earlier);
        for (bytes, last) in self.written_in(&range).collect::<Vec<_>>() {
            // Whoever has read these bytes follows their last writer already.
            let (start, end) = (bytes.start.max(range.start), bytes.end.min(range.end));
            let covering = read[..read.partition_point(|read| read.start <= start)].last();
            if covering.is_none_or(|read| read.end < end) {
                earlier.push(last);
            }
            self.writers.remove(&bytes.start);
            let rests = [bytes.start..start, end..bytes.end].into_iter();
            self.writers.extend(rests.filter(|r| !r.is_empty()).map(|r| (r.start, (r.end, last))));
        }
        self.writers.insert(range.start, (range.end, writer));
    }

    /// Moves the readers of `range` to `into`. Returns the bytes that they read, as sorted ranges
    /// that do not touch.
    fn take_readers(&mut self, range: &Range<usize>, into: &mut Vec<NodeId>) -> Vec<Range<usize>> {
        let (mut taken, mut next_class) = (Vec::new(), 0);
        while let Some((&(class, ..), _)) = self.readers.range((next_class, 0, 0)..).next() {
            let longest = usize::MAX >> (usize::BITS - 1 - class);
            let near = (class, range.start.saturating_sub(longest), 0)..(class, range.end, 0);
            taken.extend(self.readers.extract_if(near, |&(_, _, end), _| end > range.start));
            next_class = class + 1;
        }
        taken.sort_unstable_by_key(|&((_, start, _), _)| start);
        let mut read: Vec<Range<usize>> = Vec::new();
        for ((_, start, end), readers) in taken {
            self.note_readers(start..range.start, &readers);
            self.note_readers(range.end..end, &readers);
            into.extend(readers);
            match read.last_mut().filter(|last| last.end >= start) {
                Some(last) => last.end = last.end.max(end),
                None => read.push(start..end),
            }
        }
        read
    }
}
