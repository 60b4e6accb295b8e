//! Changing a graph's structure.

use std::sync::Arc;

use super::Graph;
use crate::action::Action;
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::node_id::NodeId;

impl Graph {
    /// Removes a node and its explicit edges. Order that went only through it is lost.
    pub fn remove_node(&mut self, node: impl Into<NodeId>) -> Result<()> {
        let id = self.nodes.get(node.into())?.id;
        self.detach_bodies(id);
        self.edges.remove_all_of(id.index() as u32);
        self.listing.clear();
        self.nodes.remove(id);
        Ok(())
    }

    /// Removes an explicit edge. Inferred edges cannot be removed.
    pub fn remove_edge(&mut self, from: impl Into<NodeId>, to: impl Into<NodeId>) -> Result<()> {
        let (from, to) = (self.nodes.get(from.into())?, self.nodes.get(to.into())?);
        if !self.edges.remove(from.id.index() as u32, to.id.index() as u32) {
            let (from, to) = (from.describe(), to.describe());
            refuse!(
                InvalidArgument,
                "no explicit edge leads from {from} to {to}, and inferred ones cannot be removed"
            );
        }
        self.listing.clear();
        Ok(())
    }

    /// Gives the results that adding `node` just before `other` would have given.
    pub fn move_before(&mut self, node: impl Into<NodeId>, other: impl Into<NodeId>) -> Result<()> {
        let (node, other) = (self.nodes.get(node.into())?.id, self.nodes.get(other.into())?.id);
        self.nodes.move_before(node, other);
        self.listing.clear();
        Ok(())
    }

    /// Names a node for errors, listings and profiles. Otherwise it goes by its kernel's name.
    pub fn set_name(&mut self, node: impl Into<NodeId>, name: &str) -> Result<()> {
        self.nodes.change(node.into(), |node| node.label = Some(Box::new(name.into())))
    }

    /// Tells the planner how long a node takes, relative to the others. The default is 1.
    pub fn set_cost(&mut self, node: impl Into<NodeId>, cost: f64) -> Result<()> {
        let node = self.nodes.get(node.into())?;
        if !(0.0..=1e30).contains(&cost) {
            refuse!(
                InvalidArgument,
                "the cost of {} must be from 0 to 1e30, not {cost}",
                node.describe()
            );
        }
        self.nodes.change(node.id, |node| node.cost = cost as f32)
    }

    /// Notes the nodes that a capture's last stream would have followed next, in their order there.
    pub(crate) fn end_capture(&mut self, frontier: impl IntoIterator<Item = NodeId>) {
        self.capture_ends = frontier.into_iter().collect();
    }

    pub(crate) fn was_captured(&self) -> bool {
        !self.capture_ends.is_empty()
    }

    pub(crate) fn renew_ids(&mut self) {
        self.capture_ends.retain(|&end| self.nodes.get(end).is_ok());
        self.nodes.renew_ids();
        self.capture_ends.iter_mut().for_each(|end| *end = self.nodes.at(end.index() as u32).id);
        self.listing.clear();
    }

    /// Replaces a node's action by `change` of it.
    pub(crate) fn edit(
        &mut self,
        id: NodeId,
        change: impl FnOnce(&Action, &Device) -> Result<Action>,
    ) -> Result<()> {
        self.device.0.check_process()?;
        let node = self.nodes.get(id)?;
        let action = change(&node.action, &self.device)
            .map_err(|e| e.about(format_args!("node {}", node.describe())))?;
        if !action.uses_the_same_as(&node.action) {
            self.listing.clear();
        }
        self.nodes.change(id, |node| node.action = Arc::new(action))
    }
}
