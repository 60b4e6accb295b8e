//! Whether a node of an exec comes after the allocation of its memory, or after its free.

use hashbrown::{HashMap, HashSet};

use super::Params;
use super::exec::Entry;

/// By place, the places that each entry follows.
#[derive(Default)]
pub struct Ancestry(Vec<Vec<usize>>);

impl Ancestry {
    pub fn of(graph: &aqlgraph::Graph, entries: &[Entry]) -> Self {
        let (mut before, mut places) = (Vec::with_capacity(entries.len()), HashMap::new());
        while let Some(entry) = entries.get(before.len()) {
            let place = before.len();
            places.insert(entry.id, place);
            before.push(Vec::new());
            // Nested graphs neither allocate nor free, so their own edges do not matter.
            before.resize(place + 1 + entry.nested, vec![place]);
        }
        graph.edges().iter().for_each(|edge| before[places[&edge.to]].push(places[&edge.from]));
        Self(before)
    }

    /// Whether the memory at `address` is allocated, if a node before that at `place` decides it.
    pub fn liveness(&self, entries: &[Entry], place: usize, address: usize) -> Option<bool> {
        let (mut found, mut seen) = (self.0.get(place)?.clone(), HashSet::new());
        // Memory is allocated again only after it is freed, so the last to be added is the latest.
        let mut latest = None;
        while let Some(at) = found.pop() {
            match &*entries[at].params {
                params @ (Params::Allocate(_, memory) | Params::Free(memory))
                    if memory.address() == address =>
                {
                    latest = latest.max(Some((at, matches!(params, Params::Allocate(..)))));
                }
                _ => found.extend(self.0[at].iter().filter(|&&before| seen.insert(before))),
            }
        }
        latest.map(|(_, allocates)| allocates)
    }
}
