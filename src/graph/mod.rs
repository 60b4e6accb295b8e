//! The editable description of some work: nodes and edges. It knows no packet.

mod build;
pub(crate) mod dot;
mod edges;
mod edit;
pub(crate) mod flatten;
pub(crate) mod infer;
mod inspect;
mod listing;
mod names;
mod nodes;
pub(crate) mod setters;
mod turns;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::Arc;

use hashbrown::HashMap;

pub use inspect::{Edge, NodeInfo};

use crate::device::Device;
use crate::node_id::NodeId;

/// Nodes, and the order between them.
///
/// The results are those of running the nodes in the order that they were added: nodes whose
/// buffers overlap get *inferred* edges. [`Graph::add_edge`] adds order beyond that. A clone has
/// the same handles.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let (a, b) = (device.zeros(4)?, device.zeros(4)?);
/// let mut graph = Graph::new(&device);
/// graph.fill(&a, 7u32)?;
/// graph.copy(&b, &a)?; // Reads `a`, so it runs after the fill.
/// device.stream()?.run(&graph.instantiate()?)?;
/// assert_eq!(b.to_vec()?, [7; 4]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone)]
pub struct Graph {
    name: Option<Arc<str>>,
    nodes: nodes::Nodes,
    edges: edges::Edges,
    /// The graphs inside child and conditional nodes, by the node's index.
    bodies: HashMap<u32, Arc<[Graph]>>,
    /// The nodes and edges of those.
    nested: build::Size,
    /// Noted when it becomes a body, so that nesting need not walk every copy.
    as_body: build::Contents,
    /// The allocations of its scratch buffers.
    scratch: Vec<u64>,
    /// The nodes that the capture which made it ended on, in the order that pairs them in updates.
    capture_ends: Vec<NodeId>,
    listing: listing::ListingCache,
    device: Device,
}

impl Graph {
    /// An empty graph.
    pub fn new(device: &Device) -> Self {
        Self {
            name: None,
            nodes: nodes::Nodes::default(),
            edges: edges::Edges::default(),
            bodies: HashMap::new(),
            nested: build::Size::default(),
            as_body: build::Contents::default(),
            scratch: Vec::new(),
            capture_ends: Vec::new(),
            listing: listing::ListingCache::default(),
            device: device.clone(),
        }
    }

    /// The device that it is for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Names the graph itself, for the profiles of execs that are made from it.
    pub fn set_graph_name(&mut self, name: &str) {
        self.name = Some(name.into());
    }

    /// How many nodes it has. A child graph or a conditional counts as one.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether it has no nodes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("nodes", &self.len()).finish_non_exhaustive()
    }
}

/// A handle to a kernel, task or host node that remembers its signature, for changing its arguments.
///
/// ```
/// # use aqlgraph::{Device, Exec, Graph, Grid, KernelNode, Workgroup};
/// struct Decoder {
///     exec: Exec,
///     step: KernelNode<(u32, &'static mut [u32])>,
/// }
/// let device = Device::cpu()?;
/// let store = device.kernel("store", |_: &Workgroup, n: u32, out: &mut [u32]| out[0] = n)?;
/// let (mut graph, out) = (Graph::new(&device), device.zeros(1)?);
/// let step = graph.kernel(&store, Grid::single(), (0, out.whole()))?;
/// let mut decoder = Decoder { exec: graph.instantiate()?, step };
///
/// decoder.exec.set_arg::<0, _>(decoder.step, 42)?;
/// device.stream()?.run(&decoder.exec)?;
/// assert_eq!(out.to_vec()?, [42]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
pub struct KernelNode<S> {
    id: NodeId,
    signature: PhantomData<fn(S) -> S>,
}

impl<S> KernelNode<S> {
    pub(crate) fn new(id: NodeId) -> Self {
        Self { id, signature: PhantomData }
    }

    /// The handle without the signature.
    pub fn id(self) -> NodeId {
        self.id
    }
}

impl<S> From<KernelNode<S>> for NodeId {
    fn from(node: KernelNode<S>) -> Self {
        node.id
    }
}

impl<S> Clone for KernelNode<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for KernelNode<S> {}

impl<S> PartialEq for KernelNode<S> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<S> Eq for KernelNode<S> {}

impl<S> Hash for KernelNode<S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl<S> fmt::Debug for KernelNode<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}
