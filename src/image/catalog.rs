use std::sync::Arc;

use hashbrown::HashMap;

use crate::node_id::NodeId;
use crate::plan::Dag;

/// What errors and profiles need to know of an image's nodes. It never changes.
pub(crate) struct Catalog {
    /// Unique to the exec, in the process.
    pub graph: u64,
    /// Each node's handle. The engine's own nodes have none.
    pub ids: Vec<Option<NodeId>>,
    /// The names that users gave. Other nodes go by their kernel's.
    pub labels: HashMap<u32, Arc<str>>,
    /// Explicit and inferred edges. Vertices past the last node only pass order on. The nodes of
    /// a conditional's body have edges only among themselves.
    pub edges: Dag,
}

impl Catalog {
    /// How a message refers to `node`, whose kernel or kind is called `default`.
    pub fn describe(&self, node: u32, default: &str) -> String {
        describe(self.labels.get(&node).map_or(default, |label| label), self.ids[node as usize])
    }
}

pub(crate) fn describe(name: &str, id: Option<NodeId>) -> String {
    id.map_or_else(|| format!("`{name}`"), |id| format!("`{name}` ({id})"))
}
