//! Pairs a graph's nodes with an exec's by their edges, whatever order they were added in.
//!
//! The rule is CUDA's. The *sinks*, which no edge leaves, are paired in order. So are the
//! dependencies of any two paired nodes, in the order in which their edges were added.

use std::ops::Range;

use crate::action::NodeKind;
use crate::graph::flatten::{Flat, Nest};
use crate::plan::Dag;

/// The nodes of a graph, or of a child in it, with the edges among them.
#[derive(Clone)]
pub(super) struct Part {
    pub nodes: Range<u32>,
    pub edges: Range<usize>,
}

impl Part {
    pub fn whole(flat: &Flat) -> Self {
        Self { nodes: 0..flat.len(), edges: 0..flat.edges.len() }
    }

    /// Its edges, with nodes counted from its first.
    pub fn edges_in(&self, flat: &Flat) -> impl Iterator<Item = (u32, u32)> + Clone {
        let first = self.nodes.start;
        flat.edges[self.edges.clone()].iter().map(move |&(from, to)| (from - first, to - first))
    }
}

/// For each node of `new`, its partner in `part` of `old`, counted from that part's first. None if
/// the rule would pair them in the order added, or cannot pair them all.
pub(super) fn by_edges(old: &Flat, part: &Part, new: &Flat) -> Option<Vec<u32>> {
    let first = part.nodes.start;
    let is_alike = part.edges_in(old).eq(new.edges.iter().copied())
        && new
            .sink_ranks
            .iter()
            .all(|(node, rank)| old.sink_ranks.get(&(first + node)) == Some(rank));
    if is_alike || part.nodes.len() != new.actions.len() {
        return None;
    }
    let (olds, news) = (Walk::order(old, part), Walk::order(new, &Part::whole(new)));
    // Nodes on a cycle may be out of the sinks' reach.
    if olds == news || olds.len().min(news.len()) < part.nodes.len() {
        return None;
    }
    let mut partners = vec![0; news.len()];
    news.into_iter().zip(olds).for_each(|(new, old)| partners[new as usize] = old);
    Some(partners)
}

/// Goes back from the sinks. Two graphs that the rule can pair are walked in the same order.
struct Walk<'a> {
    flat: &'a Flat,
    first: u32,
    dag: Dag,
    is_sink: Vec<bool>,
    is_visited: Vec<bool>,
    order: Vec<u32>,
}

impl<'a> Walk<'a> {
    /// The part's nodes, counted from its first.
    fn order(flat: &'a Flat, part: &Part) -> Vec<u32> {
        let count = part.nodes.len();
        let mut walk = Self {
            flat,
            first: part.nodes.start,
            dag: Dag::from_edges(count, part.edges_in(flat)),
            is_sink: vec![true; count],
            is_visited: vec![false; count],
            order: Vec::with_capacity(count),
        };
        walk.graph(0..count as u32);
        walk.order
    }

    fn nest(&self, node: u32) -> Option<&'a Nest> {
        self.flat.nests.get(&(self.first + node))
    }

    /// A node's dependencies in the graph whose nodes begin at `start`.
    fn dependencies(&self, node: u32, start: u32) -> impl DoubleEndedIterator<Item = u32> {
        // An edge out of a child leaves from its exit, whose first edge is from the child itself.
        let is_exit = |vertex: u32| self.flat.ids[(self.first + vertex) as usize].is_none();
        let own = self.dag.of(node).iter().copied().filter(move |&before| before >= start);
        own.map(move |before| if is_exit(before) { self.dag.of(before)[0] } else { before })
    }

    /// Recurses only as deep as graphs may nest.
    fn graph(&mut self, nodes: Range<u32>) {
        let next =
            |&node: &u32| Some(self.nest(node).map_or(node + 1, |nest| nest.end - self.first));
        let own = std::iter::successors(Some(nodes.start), next);
        let mut stack: Vec<u32> = own.take_while(|&node| node < nodes.end).collect();
        let inner: Vec<u32> =
            stack.iter().flat_map(|&node| self.dependencies(node, nodes.start)).collect();
        inner.into_iter().for_each(|node| self.is_sink[node as usize] = false);
        stack.retain(|&node| self.is_sink[node as usize]);
        stack.sort_by_key(|node| self.flat.sink_ranks.get(&(self.first + node)));
        stack.reverse();

        while let Some(node) = stack.pop() {
            if std::mem::replace(&mut self.is_visited[node as usize], true) {
                continue;
            }
            self.order.push(node);
            stack.extend(self.dependencies(node, nodes.start).rev());
            let Some(nest) = self.nest(node) else { continue };
            for body in &nest.bodies {
                self.graph(body.start - self.first..body.end - self.first);
            }
            if self.flat.action(self.first + node).kind == NodeKind::Child {
                self.order.push(nest.end - 1 - self.first);
            }
        }
    }
}
