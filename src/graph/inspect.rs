//! Listing a graph's nodes and edges.

use std::fmt;

use hashbrown::{HashMap, HashSet};

use super::nodes::Node;
use super::{Graph, KernelNode};
use crate::action::{NodeKind, Subject};
use crate::error::Result;
use crate::grid::Grid;
use crate::kernel::{Kernel, Signature};
use crate::node_id::NodeId;

/// What a graph knows of one node.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let mut graph = Graph::new(&device);
/// let node = graph.fill(&device.zeros(4)?, 1u8)?;
/// graph.set_name(node, "ones")?;
/// assert_eq!(graph.nodes().map(|node| node.name()).collect::<Vec<_>>(), ["ones"]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct NodeInfo<'a> {
    graph: &'a Graph,
    node: &'a Node,
}

impl<'a> NodeInfo<'a> {
    /// Its handle.
    pub fn id(&self) -> NodeId {
        self.node.id
    }

    /// Its kind.
    pub fn kind(&self) -> NodeKind {
        self.node.action.kind
    }

    /// The name that it was given, else its kernel's, else its kind's.
    pub fn name(&self) -> &'a str {
        self.node.name()
    }

    /// Its cost hint.
    pub fn cost(&self) -> f64 {
        self.node.cost.into()
    }

    /// A kernel node's grid.
    pub fn grid(&self) -> Option<Grid> {
        match self.node.action.subject {
            Subject::Function(_, extent) if self.kind() == NodeKind::Kernel => Some(extent.grid()),
            _ => None,
        }
    }

    /// The graphs inside a child or conditional node. An `if` has its body and then its `else`.
    pub fn bodies(&self) -> &'a [Graph] {
        self.graph.bodies.get(&(self.id().index() as u32)).map_or(&[], |bodies| bodies)
    }

    /// The edges that lead to it.
    ///
    /// After additions or new values, this costs only what is new. After a removal, a move or new
    /// buffers, the first call lists the whole graph again, so make such changes together.
    pub fn edges_in(&self) -> &'a [Edge] {
        self.graph.listing.get(self.graph).incoming(self.id())
    }

    /// The edges that leave it.
    pub fn edges_out(&self) -> &'a [Edge] {
        self.graph.listing.get(self.graph).outgoing(self.id())
    }
}

impl From<NodeInfo<'_>> for NodeId {
    fn from(node: NodeInfo<'_>) -> Self {
        node.id()
    }
}

impl fmt::Debug for NodeInfo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.kind(), self.node.describe())
    }
}

/// One node's having to finish before another starts.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let (mut graph, buffer) = (Graph::new(&device), device.zeros(4)?);
/// let (first, second) = (graph.fill(&buffer, 1u8)?, graph.fill(&buffer, 2)?);
/// let edge = graph.edges()[0];
/// assert_eq!((edge.from, edge.to, edge.is_inferred), (first, second, true));
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Edge {
    /// The earlier node.
    pub from: NodeId,
    /// The later node.
    pub to: NodeId,
    /// Whether only the nodes' buffers make this edge.
    pub is_inferred: bool,
}

/// An iterator that knows its length, so that counting it costs nothing.
struct Counted<I> {
    items: I,
    left: usize,
}

impl<I: Iterator> Iterator for Counted<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.items.next().inspect(|_| self.left -= 1)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }

    fn count(self) -> usize {
        self.left
    }
}

impl Graph {
    /// The nodes, in the order that decides their results.
    pub fn nodes(&self) -> impl Iterator<Item = NodeInfo<'_>> {
        let items = self.nodes.iter().map(|node| NodeInfo { graph: self, node });
        Counted { items, left: self.len() }
    }

    /// One node.
    pub fn node(&self, node: impl Into<NodeId>) -> Result<NodeInfo<'_>> {
        self.nodes.get(node.into()).map(|node| NodeInfo { graph: self, node })
    }

    /// The first node of this name.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.nodes.find(name).map(|node| node.id)
    }

    /// The typed handle of a node that calls a kernel with the same signature as `_kernel`, such
    /// as one that was captured.
    pub fn kernel_node<S: Signature>(
        &self,
        node: impl Into<NodeId>,
        _kernel: &Kernel<S>,
    ) -> Result<KernelNode<S>> {
        self.typed_node(node.into(), &[NodeKind::Kernel])
    }

    /// The typed handle of a task or host node whose closure has the signature `S`, such as one
    /// that was captured: `function_node::<(u32, &mut [f32])>(id)`.
    pub fn function_node<S: Signature>(&self, node: impl Into<NodeId>) -> Result<KernelNode<S>> {
        self.typed_node(node.into(), &[NodeKind::Host, NodeKind::Task])
    }

    fn typed_node<S: Signature>(&self, node: NodeId, kinds: &[NodeKind]) -> Result<KernelNode<S>> {
        let node = self.nodes.get(node)?;
        (node.action.function::<S>())
            .and_then(|_| node.action.expect_kind(kinds))
            .map_err(|error| error.about(format_args!("node {}", node.describe())))?;
        Ok(KernelNode::new(node.id))
    }

    /// The explicit edges, and those inferred from each range's last writer and its readers since.
    pub fn edges(&self) -> &[Edge] {
        self.listing.get(self).all()
    }

    fn explicit_edges(&self) -> impl Iterator<Item = (NodeId, NodeId)> {
        self.edges.iter().map(|(from, to)| (self.nodes.at(from).id, self.nodes.at(to).id))
    }

    /// The first of `ends` that is not one of `joins` and leads to none by explicit edges.
    pub(crate) fn unjoined(
        &self,
        ends: impl Iterator<Item = NodeId>,
        joins: impl Iterator<Item = NodeId>,
    ) -> Option<NodeId> {
        let mut before = HashMap::<NodeId, Vec<NodeId>>::new();
        self.explicit_edges().for_each(|(from, to)| before.entry(to).or_default().push(from));
        let (mut joined, mut stack) = (HashSet::new(), Vec::from_iter(joins));
        while let Some(node) = stack.pop() {
            joined.insert(node);
            stack.extend(before.remove(&node).into_iter().flatten());
        }
        ends.filter(|node| !joined.contains(node)).min()
    }

    pub(crate) fn has_explicit_edge(&mut self, from: NodeId, to: NodeId) -> Result<bool> {
        self.nodes.get(from).and(self.nodes.get(to))?;
        Ok(self.edges.contains(from.index() as u32, to.index() as u32))
    }

    pub(crate) fn neighbours(&mut self, node: NodeId, forwards: bool) -> Result<Vec<NodeId>> {
        self.nodes.get(node)?;
        let indices = self.edges.neighbours(node.index() as u32, forwards);
        Ok(indices.into_iter().map(|index| self.nodes.at(index).id).collect())
    }
}
