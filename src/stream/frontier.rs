//! What each stream of a capture will follow.
//!
//! A stream's *frontier* is the nodes that its next node gets edges from. Recording an event takes
//! a snapshot of it, and waiting for one adds that snapshot to it. Frontiers are kept as unions of
//! earlier ones, so both cost the same whatever their size.

use std::hash::Hash;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

/// A snapshot of a frontier. It has a meaning only in the [`Frontiers`] that gave it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frontier(Option<usize>);

enum Set<N> {
    Nodes(SmallVec<[N; 1]>),
    Union(Frontier, Frontier),
}

/// The frontiers of one capture, whose streams are named by `S` and whose nodes by `N`.
pub struct Frontiers<S, N> {
    sets: Vec<Set<N>>,
    /// Each with its stream's place in the order of joining the capture.
    streams: HashMap<S, (usize, Frontier)>,
    joined: usize,
    /// The last frontiers of the streams that have left.
    left: Vec<Frontier>,
}

impl<S, N> Default for Frontiers<S, N> {
    fn default() -> Self {
        Self { sets: Vec::new(), streams: HashMap::new(), joined: 0, left: Vec::new() }
    }
}

impl<S: Copy + Eq + Hash, N: Copy + Eq + Hash> Frontiers<S, N> {
    /// Whether `stream` takes part. It does from its first `set`, `extend` or `join`.
    pub fn contains(&self, stream: S) -> bool {
        self.streams.contains_key(&stream)
    }

    /// The streams that take part, in no order.
    pub fn streams(&self) -> impl Iterator<Item = S> {
        self.streams.keys().copied()
    }

    /// Whether more than one stream has taken part.
    pub fn is_forked(&self) -> bool {
        self.joined > 1
    }

    /// A snapshot of the stream's frontier.
    pub fn of(&self, stream: S) -> Frontier {
        self.streams.get(&stream).map_or_else(Frontier::default, |&(_, frontier)| frontier)
    }

    fn put(&mut self, stream: S, frontier: Frontier) {
        let joins = || (self.joined += 1, (self.joined, frontier)).1;
        self.streams.entry(stream).or_insert_with(joins).1 = frontier;
    }

    fn add(&mut self, set: Set<N>) -> Frontier {
        self.sets.push(set);
        Frontier(Some(self.sets.len() - 1))
    }

    /// Makes `nodes` the stream's frontier.
    pub fn set(&mut self, stream: S, nodes: &[N]) {
        let frontier = self.add(Set::Nodes(nodes.into()));
        self.put(stream, frontier);
    }

    /// Adds `nodes` to the stream's frontier.
    pub fn extend(&mut self, stream: S, nodes: &[N]) {
        let added = self.add(Set::Nodes(nodes.into()));
        self.join(stream, added);
    }

    /// Adds a snapshot to the stream's frontier.
    pub fn join(&mut self, stream: S, other: Frontier) {
        let union = match self.of(stream) {
            Frontier(None) => other,
            own => self.add(Set::Union(own, other)),
        };
        self.put(stream, union);
    }

    /// Takes `stream` out of the capture. Its frontier stays among the [`ends`](Self::ends).
    pub fn leave(&mut self, stream: S) {
        self.left.extend(self.streams.remove(&stream).map(|(_, frontier)| frontier));
    }

    /// The stream's frontier: each node once, in the order that they came.
    pub fn nodes(&mut self, stream: S) -> Vec<N> {
        let Frontier(Some(root)) = self.of(stream) else { return Vec::new() };
        if let Set::Nodes(only) = &self.sets[root]
            && only.len() <= 1
        {
            return only.to_vec();
        }
        let (nodes, visited) = self.flatten(vec![Frontier(Some(root))]);
        // Many unions of few nodes would cost each stream that forks from them as much again.
        if visited > 4 * nodes.len() {
            self.sets[root] = Set::Nodes(nodes[..].into());
        }
        nodes
    }

    /// The nodes of all frontiers, each once.
    pub fn ends(&self) -> Vec<N> {
        let mut streams: Vec<_> = self.streams.values().collect();
        streams.sort_unstable_by_key(|(place, _)| place);
        let all = streams.into_iter().map(|(_, frontier)| frontier).chain(&self.left);
        self.flatten(all.rev().copied().collect()).0
    }

    /// The nodes of `pending`, from its last to its first, and how many sets it took to find them.
    fn flatten(&self, mut pending: Vec<Frontier>) -> (Vec<N>, usize) {
        let (mut nodes, mut seen, mut visited) = (Vec::new(), HashSet::new(), HashSet::new());
        while let Some(Frontier(set)) = pending.pop() {
            match set.filter(|&set| visited.insert(set)).map(|set| &self.sets[set]) {
                Some(Set::Nodes(own)) => {
                    nodes.extend(own.iter().filter(|&&node| seen.insert(node)))
                }
                Some(&Set::Union(first, second)) => pending.extend([second, first]),
                None => {}
            }
        }
        (nodes, visited.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frontiers_match_plain_lists() {
        let (mut rng, mut frontiers) = (fastrand::Rng::with_seed(1), Frontiers::default());
        let mut lists: [Vec<u32>; 4] = Default::default();
        let mut snapshots = vec![(Frontier::default(), Vec::new())];
        for node in 0..5000 {
            let stream = rng.usize(..lists.len());
            match rng.u8(..12) {
                0 => {
                    frontiers.set(stream, &[node]);
                    lists[stream] = vec![node];
                }
                1..=4 => snapshots.push((frontiers.of(stream), lists[stream].clone())),
                5..=9 => {
                    let (snapshot, list) = &snapshots[rng.usize(..snapshots.len())];
                    frontiers.join(stream, *snapshot);
                    let own = lists[stream].clone();
                    lists[stream].extend(list.iter().filter(|node| !own.contains(node)));
                }
                _ => assert_eq!(frontiers.nodes(stream), lists[stream]),
            }
        }
        frontiers.leave(0);
        let all: HashSet<u32> = lists.iter().flatten().copied().collect();
        assert_eq!(HashSet::<u32>::from_iter(frontiers.ends()), all);
    }
}
