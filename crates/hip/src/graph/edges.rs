//! A graph's edges. Their counts are kept, so that asking for one never walks the graph.

use aqlgraph::{NodeId, raw};

use super::{Node, State};
use crate::error::{Result, require};

impl State {
    /// Accounts for an edge that the engine's graph has gained.
    pub(super) fn count_edge(&mut self, from: NodeId, to: NodeId) {
        self.edge_count += 1;
        self.node_mut(from).dependents += 1;
        let to = self.node_mut(to);
        to.dependencies += 1;
        if let (1, handle) = (to.dependencies, to.handle) {
            self.roots.remove(&handle);
        }
    }

    fn discount_edge(&mut self, from: NodeId, to: NodeId) {
        self.edge_count -= 1;
        self.node_mut(from).dependents -= 1;
        let to = self.node_mut(to);
        to.dependencies -= 1;
        if let (0, handle) = (to.dependencies, to.handle) {
            self.roots.insert(handle);
        }
    }

    /// Refuses edges that are named twice, or that do not exist exactly if they `should_exist`.
    fn check_edges(&mut self, edges: &[(NodeId, NodeId)], should_exist: bool) -> Result {
        for &(from, to) in edges {
            require(from != to && raw::has_edge(&mut self.inner, from, to)? == should_exist)?;
        }
        let mut sorted = edges.to_vec();
        sorted.sort_unstable();
        require(sorted.windows(2).all(|pair| pair[0] != pair[1]))
    }

    pub fn add_edges(&mut self, edges: &[(NodeId, NodeId)]) -> Result {
        self.check_edges(edges, false)?;
        for &(from, to) in edges {
            self.inner.add_edge(from, to)?;
            self.count_edge(from, to);
        }
        Ok(())
    }

    pub fn remove_edges(&mut self, edges: &[(NodeId, NodeId)]) -> Result {
        self.check_edges(edges, true)?;
        for &(from, to) in edges {
            self.allocations.check_may_lose_order()?;
            self.inner.remove_edge(from, to)?;
            self.discount_edge(from, to);
        }
        Ok(())
    }

    /// Returns the node, so that the caller can drop its user objects after the lock.
    pub fn remove_node(&mut self, id: NodeId) -> Result<Node> {
        self.allocations.check_may_lose_order()?;
        let before = raw::dependencies(&mut self.inner, id)?;
        let after = raw::dependents(&mut self.inner, id)?;
        self.inner.remove_node(id)?;
        before.into_iter().for_each(|from| self.discount_edge(from, id));
        after.into_iter().for_each(|to| self.discount_edge(id, to));
        let node = self.nodes[id.index()].take().expect("the id was checked");
        self.roots.remove(&node.handle);
        self.allocations.note_removal(&node.params);
        Ok(node)
    }
}
