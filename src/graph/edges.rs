//! A graph's explicit edges, between node indices, in the order in which they were added.

use std::collections::{BTreeMap, BTreeSet};

type Pair = (u32, u32);

/// Stands in the log for an edge that was removed, or that repeated an earlier one.
const GONE: Pair = (u32::MAX, u32::MAX);

/// Most graphs only ever gain edges, so the log is indexed only by a removal or a query.
#[derive(Clone, Default)]
pub(super) struct Edges {
    /// May repeat an edge, in the part that is not indexed.
    log: Vec<Pair>,
    gone: usize,
    indexed: usize,
    /// With each edge's position in the log.
    forward: BTreeMap<Pair, usize>,
    backward: BTreeSet<Pair>,
}

impl Edges {
    pub fn len(&self) -> usize {
        self.log.len() - self.gone
    }

    #[inline]
    pub fn add(&mut self, from: u32, to: u32) {
        self.log.push((from, to));
    }

    pub fn iter(&self) -> impl Iterator<Item = Pair> + Clone {
        self.since(0)
    }

    /// Where the next edge will go. Positions last until an edge is removed.
    pub fn end(&self) -> usize {
        self.log.len()
    }

    pub fn since(&self, position: usize) -> impl Iterator<Item = Pair> + Clone {
        self.log[position..].iter().copied().filter(|&edge| edge != GONE)
    }

    fn index(&mut self) {
        for (position, edge) in (self.indexed..).zip(&mut self.log[self.indexed..]) {
            if self.backward.insert((edge.1, edge.0)) {
                self.forward.insert(*edge, position);
            } else {
                *edge = GONE;
                self.gone += 1;
            }
        }
        self.indexed = self.log.len();
    }

    pub fn contains(&mut self, from: u32, to: u32) -> bool {
        self.index();
        self.forward.contains_key(&(from, to))
    }

    /// The other ends of the edges out of `node` or, unless `forwards`, into it.
    pub fn neighbours(&mut self, node: u32, forwards: bool) -> Vec<u32> {
        self.index();
        let range = (node, 0)..=(node, u32::MAX);
        match forwards {
            true => self.forward.range(range).map(|(edge, _)| edge.1).collect(),
            false => self.backward.range(range).map(|edge| edge.1).collect(),
        }
    }

    /// Returns whether the edge was there.
    pub fn remove(&mut self, from: u32, to: u32) -> bool {
        self.index();
        let Some(position) = self.forward.remove(&(from, to)) else { return false };
        self.backward.remove(&(to, from));
        self.log[position] = GONE;
        self.gone += 1;
        if self.gone > self.log.len() / 2 {
            *self = Self { log: self.iter().collect(), ..Self::default() };
        }
        true
    }

    pub fn remove_all_of(&mut self, node: u32) {
        self.neighbours(node, true).into_iter().for_each(|to| _ = self.remove(node, to));
        self.neighbours(node, false).into_iter().for_each(|from| _ = self.remove(from, node));
    }
}
