//! Finds the first node of a name without a walk, unless edits have left its namesakes in doubt.

use hashbrown::HashMap;

#[derive(Clone, Default)]
pub(super) struct Names(HashMap<String, Namesakes>);

#[derive(Clone, Default)]
struct Namesakes {
    count: usize,
    /// The index of the first, if that is known.
    first: Option<usize>,
}

impl Names {
    /// `None` if no node has the name, and `Some(None)` if it takes a walk to tell which is first.
    pub fn first(&self, name: &str) -> Option<Option<usize>> {
        self.0.get(name).map(|namesakes| namesakes.first)
    }

    /// Adds a node that comes after all others.
    pub fn push(&mut self, name: &str, index: usize) {
        self.0.entry_ref(name).or_insert(Namesakes { count: 0, first: Some(index) }).count += 1;
    }

    /// Adds a node that may be anywhere.
    pub fn insert(&mut self, name: &str, index: usize) {
        let namesakes = self.0.entry_ref(name).or_default();
        namesakes.first = (namesakes.count == 0).then_some(index);
        namesakes.count += 1;
    }

    pub fn remove(&mut self, name: &str, index: usize) {
        let namesakes = self.0.get_mut(name).expect("every node is counted");
        namesakes.count -= 1;
        namesakes.first.take_if(|first| *first == index);
        if namesakes.count == 0 {
            self.0.remove(name);
        }
    }
}
