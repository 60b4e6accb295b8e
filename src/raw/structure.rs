//! Explicit edges and nested graphs.

use crate::action::{Action, NodeKind};
use crate::error::Result;
use crate::exec::{Exec, Prefer};
use crate::graph::Graph;
use crate::node_id::NodeId;

/// Whether an explicit edge leads from one node to the other.
pub fn has_edge(graph: &mut Graph, from: NodeId, to: NodeId) -> Result<bool> {
    graph.has_explicit_edge(from, to)
}

/// The nodes whose explicit edges lead to `node`.
pub fn dependencies(graph: &mut Graph, node: NodeId) -> Result<Vec<NodeId>> {
    graph.neighbours(node, false)
}

/// The nodes that the explicit edges of `node` lead to.
pub fn dependents(graph: &mut Graph, node: NodeId) -> Result<Vec<NodeId>> {
    graph.neighbours(node, true)
}

/// A clone whose own nodes have new ids, with the same indices, so that an exec which holds both
/// graphs can tell their nodes apart.
pub fn clone_apart(graph: &Graph) -> Graph {
    let mut clone = graph.clone();
    clone.renew_ids();
    clone
}

/// Makes a child node run a copy of `child` instead.
pub fn set_child(graph: &mut Graph, node: NodeId, child: &Graph) -> Result<()> {
    graph.replace_child(node, child)
}

/// Notes the nodes that a capture ends on, in the order of its stream's frontier. Updates pair them
/// in that order.
pub fn end_capture(graph: &mut Graph, frontier: impl IntoIterator<Item = NodeId>) {
    graph.end_capture(frontier);
}

/// Like [`Exec::update`] or, with a `child`, [`Exec::set_child`]. Nodes are paired by their edges,
/// as in CUDA, and in the order added only if that fails.
///
/// `accept` is asked before any difference of shape is reported. It gets `None` if nodes are paired
/// in order. Otherwise it gets, for each of the exec's nodes, the place of its partner in `graph`,
/// where both lists have a node's nested nodes right after it. If it says no, so does the result,
/// and nothing changes.
pub fn update(
    exec: &mut Exec,
    child: Option<NodeId>,
    graph: &Graph,
    accept: impl FnOnce(Option<&[usize]>) -> bool,
) -> Result<bool> {
    exec.update_from(child, graph, Prefer::Edges, accept)
}

/// Like [`Graph::if_else`], on the `u32` at `condition`.
///
/// # Safety
/// Whenever the node runs, that is memory of the device.
pub unsafe fn add_if(graph: &mut Graph, condition: usize, bodies: [&Graph; 2]) -> Result<NodeId> {
    graph.nest(Action::conditional_at(NodeKind::If, condition), &bodies)
}

/// Like [`Graph::switch`].
///
/// # Safety
/// As for [`add_if`].
pub unsafe fn add_switch(graph: &mut Graph, selector: usize, cases: &[&Graph]) -> Result<NodeId> {
    graph.nest(Action::conditional_at(NodeKind::Switch, selector), cases)
}

/// Like [`Graph::while_loop`].
///
/// # Safety
/// As for [`add_if`].
pub unsafe fn add_while(graph: &mut Graph, condition: usize, body: &Graph) -> Result<NodeId> {
    graph.nest(Action::conditional_at(NodeKind::While, condition), &[body])
}

/// The first of `ends` that is not one of `joins` and leads to none by explicit edges.
pub fn unjoined(
    graph: &Graph,
    ends: impl Iterator<Item = NodeId>,
    joins: impl Iterator<Item = NodeId>,
) -> Option<NodeId> {
    graph.unjoined(ends, joins)
}
