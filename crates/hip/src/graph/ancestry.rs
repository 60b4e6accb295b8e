//! Whether a node of an exec comes after the allocation of its memory, or after its free.
//!
//! The nodes are covered by *chains*, which are paths. One node leads to another if that has an
//! ancestor as far along the first one's chain, and the furthest such ancestor is remembered. So a
//! check of all nodes visits each at most once for each chain that allocates or frees.

use hashbrown::HashMap;

use super::Params;
use super::exec::Entry;

/// How many answers it remembers for each node.
const ANSWERS_PER_NODE: usize = 16;

/// Nodes go by their indices among the exec's entries.
#[derive(Default)]
pub struct Ancestry {
    parents: Vec<Vec<usize>>,
    /// Each node's rank in a topological order, from 1.
    ranks: Vec<usize>,
    /// Each node's chain, known by the rank of its first node.
    chains: Vec<usize>,
    /// By address, the nodes that allocate (true) or free it, in topological order.
    markers: HashMap<usize, Vec<(usize, bool)>>,
    /// By chain and node, the highest rank on that chain among the node's ancestors, or 0.
    furthest: HashMap<(usize, usize), usize>,
}

impl Ancestry {
    pub fn of(graph: &aqlgraph::Graph, entries: &[Entry]) -> Self {
        let (mut parents, mut indices) = (Vec::with_capacity(entries.len()), HashMap::new());
        while let Some(entry) = entries.get(parents.len()) {
            let index = parents.len();
            indices.insert(entry.id, index);
            parents.push(Vec::new());
            // Nested graphs neither allocate nor free, so their own edges do not matter.
            parents.resize(index + 1 + entry.nested, vec![index]);
        }
        graph.edges().iter().for_each(|edge| parents[indices[&edge.to]].push(indices[&edge.from]));

        let (ranks, chains) = (vec![0; entries.len()], vec![0; entries.len()]);
        let mut ancestry = Self { parents, ranks, chains, ..Self::default() };
        let mut is_continued = vec![false; entries.len()];
        for (rank, node) in (1..).zip(topological_order(&ancestry.parents)) {
            // The oldest chain goes on through a join, so a main stream stays one chain.
            let open = ancestry.parents[node].iter().filter(|&&parent| !is_continued[parent]);
            let parent = open.copied().min_by_key(|&parent| ancestry.chains[parent]);
            parent.inspect(|&parent| is_continued[parent] = true);
            ancestry.chains[node] = parent.map_or(rank, |parent| ancestry.chains[parent]);
            ancestry.ranks[node] = rank;
        }
        ancestry.find_markers(entries);
        ancestry
    }

    /// Notes which addresses the nodes allocate and free, which an update may change.
    pub fn find_markers(&mut self, entries: &[Entry]) {
        self.markers.clear();
        for (node, entry) in entries.iter().enumerate().take(self.ranks.len()) {
            if let params @ (Params::Allocate(_, memory) | Params::Free(memory)) = &*entry.params {
                let marker = (node, matches!(params, Params::Allocate(..)));
                self.markers.entry(memory.address()).or_default().push(marker);
            }
        }
        self.markers.values_mut().for_each(|markers| markers.sort_by_key(|it| self.ranks[it.0]));
    }

    /// Whether the memory at `address` is allocated, if an ancestor of `node` decides that.
    pub fn liveness(&mut self, node: usize, address: usize) -> Option<bool> {
        // Each use of an address follows the free of the one before, so the ancestors come first.
        let (mut ancestors, mut others) = (0, self.markers.get(&address)?.len());
        while ancestors < others {
            let middle = ancestors.midpoint(others);
            if self.leads_to(self.markers[&address][middle].0, node) {
                ancestors = middle + 1;
            } else {
                others = middle;
            }
        }
        Some(self.markers[&address][ancestors.checked_sub(1)?].1)
    }

    fn leads_to(&mut self, from: usize, to: usize) -> bool {
        let (chain, rank) = (self.chains[from], self.ranks[from]);
        if self.furthest.len() > ANSWERS_PER_NODE * self.ranks.len() {
            self.furthest.clear();
        }
        let known = |this: &Self, node: usize| match this.ranks[node] {
            own if this.chains[node] == chain => Some(own),
            own if own < chain => Some(0),
            _ => this.furthest.get(&(chain, node)).copied(),
        };
        let mut stack = vec![to];
        while let Some(&node) = stack.last().filter(|_| rank < self.ranks[to]) {
            if known(self, node).is_some() {
                stack.pop();
                continue;
            }
            let answers = self.parents[node].iter().map(|&parent| known(self, parent));
            match answers.clone().try_fold(0, |most, answer| Some(most.max(answer?))) {
                Some(most) => drop(self.furthest.insert((chain, node), most)),
                None => {
                    stack.extend(self.parents[node].iter().filter(|&&it| known(self, it).is_none()))
                }
            }
        }
        rank < self.ranks[to] && known(self, to) >= Some(rank)
    }
}

/// Leaves out the nodes on or after a cycle, which the engine refuses.
fn topological_order(parents: &[Vec<usize>]) -> Vec<usize> {
    let mut children = vec![Vec::new(); parents.len()];
    for (node, parents) in parents.iter().enumerate() {
        parents.iter().for_each(|&parent| children[parent].push(node));
    }
    let mut waits: Vec<usize> = parents.iter().map(Vec::len).collect();
    let mut order: Vec<usize> = (0..parents.len()).filter(|&node| waits[node] == 0).collect();
    for done in 0.. {
        let Some(&node) = order.get(done) else { break };
        for &child in &children[node] {
            waits[child] -= 1;
            order.extend((waits[child] == 0).then_some(child));
        }
    }
    order
}
