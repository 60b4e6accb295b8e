//! The longest chain of dependent records in one launch, by their measured durations.

use crate::trace::Record;

/// The longest chain that ends in some record.
#[derive(Clone, Copy, Default)]
struct Chain {
    length: u64,
    last: Option<usize>,
}

impl Chain {
    fn longer(self, other: Self) -> Self {
        if (other.length, other.last) > (self.length, self.last) { other } else { self }
    }
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// The launch that the other fields describe.
    launch: u64,
    records: u32,
    has_run: bool,
    /// The pass in which `chain` was found.
    pass: u64,
    chain: Chain,
}

/// Keeps its tables between launches, so that each costs what it ran, whatever the graph's size.
#[derive(Default)]
pub struct Finder {
    nodes: Vec<Node>,
    launch: u64,
    pass: u64,
    /// For each record, the one before it in its chain.
    links: Vec<Option<usize>>,
}

impl Finder {
    /// The critical path, as places in `records`, which are one launch's in order of start.
    ///
    /// A loop's records fall into passes: a new one begins when a node runs again, and depends on
    /// the one before.
    pub fn find(&mut self, predecessors: &[Vec<u32>], records: &[Record]) -> Vec<usize> {
        self.launch += 1;
        self.pass += 1;
        self.links.clear();
        self.nodes.resize(self.nodes.len().max(predecessors.len()), Node::default());
        let known =
            |record: &Record| Some(record.node as usize).filter(|&node| node < predecessors.len());
        for node in records.iter().filter_map(known) {
            self.node(node).records += 1;
        }

        let (mut longest, mut longest_looped, mut earlier_passes) =
            <(Chain, Chain, Chain)>::default();
        for (place, record) in records.iter().enumerate() {
            let Some(node) = known(record) else {
                self.links.push(None);
                continue;
            };
            let Node { records: runs, has_run, pass, chain: own, .. } = self.nodes[node];
            if has_run && pass == self.pass {
                self.pass += 1;
                earlier_passes = longest_looped;
            }
            let mut before = self.longest_before(node, predecessors);
            if runs > 1 {
                // Another loop may be running beside this one.
                let is_over =
                    earlier_passes.last.is_some_and(|last| records[last].end <= record.start);
                before = before.longer(if is_over { earlier_passes } else { own });
            }
            let chain = Chain {
                length: before.length.saturating_add(record.duration()),
                last: Some(place),
            };
            self.links.push(before.last);
            self.nodes[node] = Node { has_run: true, pass: self.pass, chain, ..self.nodes[node] };
            longest = longest.longer(chain);
            if runs > 1 {
                longest_looped = longest_looped.longer(chain);
            }
        }
        let mut path: Vec<usize> =
            std::iter::successors(longest.last, |&place| self.links[place]).collect();
        path.reverse();
        path
    }

    fn node(&mut self, node: usize) -> &mut Node {
        let node = &mut self.nodes[node];
        if node.launch != self.launch {
            *node = Node { launch: self.launch, ..Node::default() };
        }
        node
    }

    /// Order holds through nodes that left no record: empty, disabled and skipped ones.
    fn longest_before(&mut self, node: usize, predecessors: &[Vec<u32>]) -> Chain {
        let pass = self.pass;
        let mut callers = Vec::new();
        let (mut node, mut next, mut longest) = (node, 0, Chain::default());
        loop {
            if let Some(&before) = predecessors[node].get(next) {
                next += 1;
                let state = self.node(before as usize);
                if state.has_run || state.pass == pass {
                    longest = longest.longer(state.chain);
                } else {
                    state.pass = pass;
                    callers.push((node, next, longest));
                    (node, next, longest) = (before as usize, 0, Chain::default());
                }
            } else if let Some((caller, resume, so_far)) = callers.pop() {
                self.nodes[node].chain = longest;
                (node, next, longest) = (caller, resume, longest.longer(so_far));
            } else {
                return longest;
            }
        }
    }
}
