//! A graph's nodes: a slab, threaded on a list in the order that decides their results.

use std::sync::{Arc, OnceLock};

use slab::Slab;

use super::names::Names;
use crate::action::Action;
use crate::command_buffer::describe;
use crate::error::{Result, refuse};
use crate::node_id::NodeId;

const END: u32 = u32::MAX;

#[derive(Clone)]
pub(super) struct Node {
    pub id: NodeId,
    pub action: Arc<Action>,
    /// Boxed twice, to take one word in the many nodes that have none.
    pub label: Option<Box<Arc<str>>>,
    pub cost: f32,
    previous: u32,
    next: u32,
}

impl Node {
    pub fn name(&self) -> &str {
        self.label.as_deref().map_or(self.action.name(), |label| label)
    }

    pub fn describe(&self) -> String {
        describe(self.name(), Some(self.id))
    }
}

#[derive(Clone)]
pub(super) struct Nodes {
    slab: Slab<Node>,
    first: u32,
    last: u32,
    /// Above every index that has been in use.
    bound: usize,
    /// Made by the first search by name, and kept up from then on.
    names: OnceLock<Names>,
}

impl Default for Nodes {
    fn default() -> Self {
        Self { slab: Slab::new(), first: END, last: END, bound: 0, names: OnceLock::new() }
    }
}

impl Nodes {
    pub fn len(&self) -> usize {
        self.slab.len()
    }

    pub fn index_bound(&self) -> usize {
        self.bound
    }

    #[inline]
    pub fn get(&self, id: NodeId) -> Result<&Node> {
        match self.slab.get(id.index()) {
            Some(node) if node.id == id => Ok(node),
            _ => refuse!(ForeignHandle, "node {id} belongs to another graph, or was removed"),
        }
    }

    #[inline]
    pub fn change<R>(&mut self, id: NodeId, body: impl FnOnce(&mut Node) -> R) -> Result<R> {
        self.get(id)?;
        let node = &mut self.slab[id.index()];
        let Some(names) = self.names.get_mut() else { return Ok(body(node)) };
        let old = node.name().to_owned();
        let result = body(node);
        if node.name() != old {
            names.remove(&old, id.index());
            names.insert(node.name(), id.index());
        }
        Ok(result)
    }

    /// The first node of this name.
    pub fn find(&self, name: &str) -> Option<&Node> {
        let names = self.names.get_or_init(|| {
            let mut names = Names::default();
            self.iter().for_each(|node| names.push(node.name(), node.id.index()));
            names
        });
        match names.first(name)? {
            Some(index) => Some(&self.slab[index]),
            None => self.iter().find(|node| node.name() == name),
        }
    }

    pub fn at(&self, index: u32) -> &Node {
        &self.slab[index as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.after(None)
    }

    /// The nodes that follow `id`, which has been checked, or else all.
    pub fn after(&self, id: Option<NodeId>) -> impl Iterator<Item = &Node> {
        let at = |index: u32| self.slab.get(index as usize);
        let first = id.map_or(self.first, |id| self.slab[id.index()].next);
        std::iter::successors(at(first), move |node| at(node.next))
    }

    #[inline]
    pub fn push(&mut self, action: Arc<Action>) -> NodeId {
        let id = NodeId::fresh(self.slab.vacant_key());
        let index =
            self.slab.insert(Node { id, action, label: None, cost: 1.0, previous: END, next: END });
        self.bound = self.bound.max(index + 1);
        self.link(self.last, index as u32);
        self.last = index as u32;
        if let Some(names) = self.names.get_mut() {
            names.push(self.slab[index].name(), index);
        }
        id
    }

    /// `id` has been checked, as have both handles below.
    pub fn remove(&mut self, id: NodeId) {
        let node = self.slab.remove(id.index());
        self.link(node.previous, node.next);
        if let Some(names) = self.names.get_mut() {
            names.remove(node.name(), id.index());
        }
    }

    pub fn renew_ids(&mut self) {
        self.slab.iter_mut().for_each(|(index, node)| node.id = NodeId::fresh(index));
    }

    pub fn move_before(&mut self, id: NodeId, other: NodeId) {
        if id != other {
            if let Some(names) = self.names.get_mut() {
                let name = self.slab[id.index()].name();
                names.remove(name, id.index());
                names.insert(name, id.index());
            }
            let Node { previous, next, .. } = self.slab[id.index()];
            self.link(previous, next);
            self.link(self.slab[other.index()].previous, id.index() as u32);
            self.link(id.index() as u32, other.index() as u32);
        }
    }

    #[inline]
    fn link(&mut self, before: u32, after: u32) {
        *self.slab.get_mut(before as usize).map_or(&mut self.first, |node| &mut node.next) = after;
        *self.slab.get_mut(after as usize).map_or(&mut self.last, |node| &mut node.previous) =
            before;
    }
}
