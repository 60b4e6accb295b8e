use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::node_id::NodeId;
use crate::plan::Dag;

/// What errors and profiles need to know of a command buffer's nodes. It never changes.
pub(crate) struct Catalog {
    /// Unique to the exec, in the process.
    pub graph: u64,
    pub name: Option<Arc<str>>,
    /// The device's workers, and whether the tuner chooses how many of them the lanes use.
    pub workers: usize,
    pub is_tuned: bool,
    /// Each node's handle. The engine's own nodes have none.
    pub ids: Vec<Option<NodeId>>,
    /// The names that users gave. Other nodes go by their kernel's.
    pub labels: HashMap<u32, Arc<str>>,
    /// Explicit and inferred edges. Vertices past the last node only pass order on. The nodes of
    /// a conditional's body have edges only among themselves.
    pub edges: Dag,
    /// The nodes inside each conditional, which is the node before them. Outer ones come first.
    pub bodies: Vec<Range<u32>>,
    /// The same nodes, with a range for each body that has any, in order of their starts.
    pub arms: Vec<Range<u32>>,
}

impl Catalog {
    /// Its edges, and those into and out of the conditionals' bodies.
    pub fn all_edges(&self) -> Dag {
        let edges = through_bodies(self.edges.len() as u32, self.edges.edges(), &self.bodies);
        Dag::from_edges(self.edges.len() + self.bodies.len(), edges.iter().copied())
    }

    /// How a message refers to `node`, whose kernel or kind is called `default`.
    pub fn describe(&self, node: u32, default: &str) -> String {
        describe(self.labels.get(&node).map_or(default, |label| label), self.ids[node as usize])
    }
}

/// Puts each conditional's bodies between it and a new vertex, from which its edges then leave.
/// The new vertices follow the `count` that there are, in the order of `bodies`.
pub(crate) fn through_bodies(
    count: u32,
    edges: impl Iterator<Item = (u32, u32)>,
    bodies: &[Range<u32>],
) -> Vec<(u32, u32)> {
    let mut exits: Vec<u32> = (0..count).collect();
    let mut enclosing = vec![None; count as usize];
    let mut linked = Vec::new();
    for (exit, body) in (count..).zip(bodies) {
        let conditional = body.start - 1;
        exits[conditional as usize] = exit;
        enclosing[body.start as usize..body.end as usize].fill(Some((conditional, exit)));
        linked.push((conditional, exit));
    }
    let (mut is_root, mut is_sink) = (vec![true; count as usize], vec![true; count as usize]);
    for (from, to) in edges {
        (is_sink[from as usize], is_root[to as usize]) = (false, false);
        linked.push((exits[from as usize], to));
    }
    for (node, enclosing) in enclosing.into_iter().enumerate() {
        if let Some((conditional, exit)) = enclosing {
            linked.extend(is_root[node].then_some((conditional, node as u32)));
            linked.extend(is_sink[node].then_some((exits[node], exit)));
        }
    }
    linked
}

pub(crate) fn describe(name: &str, id: Option<NodeId>) -> String {
    id.map_or_else(|| format!("`{name}`"), |id| format!("`{name}` ({id})"))
}
