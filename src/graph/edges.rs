//! A graph's explicit edges, between node indices.

use std::collections::BTreeSet;

type Pair = (u32, u32);

/// Most graphs only ever gain edges, so a plain log serves until the first removal or query.
#[derive(Clone, Default)]
pub(super) struct Edges {
    /// May repeat an edge.
    log: Vec<Pair>,
    forward: BTreeSet<Pair>,
    backward: BTreeSet<Pair>,
}

impl Edges {
    pub fn len(&self) -> usize {
        self.log.len() + self.forward.len()
    }

    #[inline]
    pub fn add(&mut self, from: u32, to: u32) {
        self.log.push((from, to));
    }

    pub fn iter(&self) -> impl Iterator<Item = Pair> + Clone {
        self.forward.iter().chain(&self.log).copied()
    }

    fn index(&mut self) {
        self.backward.extend(self.log.iter().map(|&(from, to)| (to, from)));
        self.forward.extend(std::mem::take(&mut self.log));
    }

    pub fn contains(&mut self, from: u32, to: u32) -> bool {
        self.index();
        self.forward.contains(&(from, to))
    }

    /// The other ends of the edges out of `node` or, unless `forwards`, into it.
    pub fn neighbours(&mut self, node: u32, forwards: bool) -> impl Iterator<Item = u32> {
        self.index();
        let edges = if forwards { &self.forward } else { &self.backward };
        edges.range((node, 0)..=(node, u32::MAX)).map(|&(_, other)| other)
    }

    /// Returns whether the edge was there.
    pub fn remove(&mut self, from: u32, to: u32) -> bool {
        self.index();
        self.backward.remove(&(to, from));
        self.forward.remove(&(from, to))
    }

    pub fn remove_all_of(&mut self, node: u32) {
        self.index();
        let detach = |near: &mut BTreeSet<Pair>, far: &mut BTreeSet<Pair>| {
            for (_, other) in near.extract_if((node, 0)..=(node, u32::MAX), |_| true) {
                far.remove(&(other, node));
            }
        };
        detach(&mut self.forward, &mut self.backward);
        detach(&mut self.backward, &mut self.forward);
    }
}
