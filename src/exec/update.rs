//! Updating an exec, or one child of it, from another graph of the same shape.

use std::ops::Range;
use std::sync::Arc;

use super::Exec;
use super::instance::{Change, Difference, Instance};
use crate::action::{Action, NodeKind};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::graph::Graph;
use crate::graph::flatten::Flat;
use crate::node_id::NodeId;

impl Exec {
    /// Takes everything that the nodes do from `graph`: all of it or, on error, nothing.
    ///
    /// The graph must have the same kinds of node in the same order, with the same explicit edges
    /// and the same use of scratch; otherwise the error names the first difference. Handles, names
    /// and cost hints stay those of the graph that was instantiated.
    pub fn update(&mut self, graph: &Graph) -> Result<()> {
        self.update_with(|instance, device| {
            let (nodes, edges) = (0..instance.flat.len(), 0..instance.flat.edges.len());
            instance.update(device, graph, nodes, edges, true)
        })
    }

    /// Like [`Exec::update`], for the nodes of one child graph.
    pub fn set_child(&mut self, node: impl Into<NodeId>, child: &Graph) -> Result<()> {
        let node = self.find(node.into())?;
        self.update_with(|instance, device| {
            let flat = &instance.flat;
            if flat.action(node).kind != NodeKind::Child {
                refuse!(InvalidArgument, "node {} is not a child graph", flat.describe(node));
            }
            let nest = flat.nests[&node].clone();
            instance.update(device, child, nest.bodies[0].clone(), nest.edges, false)
        })
    }
}

impl Instance {
    fn update(
        &mut self,
        device: &Device,
        graph: &Graph,
        nodes: Range<u32>,
        edges: Range<usize>,
        is_whole: bool,
    ) -> Result<()> {
        device.0.check_own(graph.device().0.id, "graph")?;
        let (old, new, first) = (&self.flat, Flat::of(graph), nodes.start);
        if is_whole {
            new.check_strays()?;
        }
        let differences = self.compare_nodes(nodes, &new)?;
        compare_edges(old, first, &old.edges[edges], &new)?;
        let renamed = self.rename_scratch(first, &new)?;
        // Only against an edge that leads backwards can new buffers make a cycle, which must be
        // refused now rather than at the next launch.
        let replans = differences.iter().any(|difference| difference.moves)
            && old.edges.iter().any(|(from, to)| from > to);

        let mut actions = (first..).zip(new.actions);
        let with_action = |difference: Difference| {
            let (node, action) =
                actions.find(|(node, _)| *node == difference.node).expect("they are in order");
            match old.action(node).is_enabled {
                true => (difference, action),
                false => (difference, Arc::new(Action { is_enabled: false, ..(*action).clone() })),
            }
        };
        let mut changes: Vec<Change> = differences.into_iter().map(with_action).collect();
        let before = renamed.map(|renamed| std::mem::replace(&mut self.scratch, renamed));
        self.change(device, &mut changes, replans)
            .inspect_err(|_| before.into_iter().for_each(|s| self.scratch = s))
    }

    /// The scratch as `new` knows it, if any is used.
    fn rename_scratch(&self, first: u32, new: &Flat) -> Result<Option<super::scratch::Scratch>> {
        let old = &self.flat;
        if old.scratch_users.is_empty() && new.scratch_users.is_empty() {
            return Ok(None);
        }
        // Nodes outside the child stay as they are, and so must the scratch that they use.
        let successor =
            |node: u32| node.checked_sub(first).and_then(|node| new.actions.get(node as usize));
        let added = new.scratch_users.iter().map(|node| first + node);
        let users: Vec<u32> = old.scratch_users.iter().copied().chain(added).collect();
        let pairs = users
            .iter()
            .map(|&node| (old.action(node), successor(node).map_or(old.action(node), |a| &**a)));
        match self.scratch.renamed(pairs) {
            Ok(renamed) => Ok(Some(renamed)),
            Err(place) => refuse!(
                ShapeMismatch,
                "node {} uses other scratch memory than in the exec",
                old.describe(users[place])
            ),
        }
    }

    /// Returns how those of `nodes` differ that do something else in `new`.
    fn compare_nodes(&self, nodes: Range<u32>, new: &Flat) -> Result<Vec<Difference>> {
        let (old, first, mut differences) =
            (&self.flat, nodes.start, Vec::with_capacity(nodes.len()));
        for (before, after) in nodes.clone().zip(0..new.len()) {
            let (was, is) = (old.action(before), new.action(after));
            let is_same = std::ptr::eq(was, is);
            if !is_same && was.kind != is.kind {
                let (was, is, node) = (was.kind.name(), is.kind.name(), new.describe(after));
                refuse!(
                    ShapeMismatch,
                    "node {node} is a {is} node, where the exec has the {was} node {}",
                    old.describe(before)
                );
            }
            if let Some(nest) = new.nests.get(&after) {
                let shifted = nest.bodies.iter().map(|body| first + body.start..first + body.end);
                if !old.nests[&before].bodies.iter().cloned().eq(shifted) {
                    refuse!(
                        ShapeMismatch,
                        "node {} holds a different number of nodes than in the exec",
                        new.describe(after)
                    );
                }
            }
            if !is_same && !is.does_the_same_as(was) {
                differences.push(self.difference(before, is));
            }
        }
        let (had, has) = (nodes.len() as u32, new.len());
        if has > had {
            refuse!(
                ShapeMismatch,
                "the graph has {has} nodes and the exec {had}: node {} is new",
                new.describe(had)
            );
        }
        if has < had {
            refuse!(
                ShapeMismatch,
                "the graph has {has} nodes and the exec {had}: node {} is missing",
                old.describe(first + has)
            );
        }
        Ok(differences)
    }
}

fn compare_edges(old: &Flat, first: u32, old_edges: &[(u32, u32)], new: &Flat) -> Result<()> {
    let shifted = || old_edges.iter().map(|&(from, to)| (from - first, to - first));
    if shifted().eq(new.edges.iter().copied()) {
        return Ok(());
    }
    let sorted = |mut edges: Vec<(u32, u32)>| {
        edges.sort_unstable();
        edges.dedup();
        edges
    };
    let (had, has) = (sorted(shifted().collect()), sorted(new.edges.clone()));
    let same = had.iter().zip(&has).take_while(|(a, b)| a == b).count();
    let (to, edge) = match (had.get(same), has.get(same)) {
        (None, None) => return Ok(()),
        (Some(&(from, to)), other) if other.is_none_or(|other| (from, to) < *other) => (
            to,
            format!("{} to {} is missing", old.describe(first + from), old.describe(first + to)),
        ),
        (_, added) => {
            let &(from, to) = added.expect("one side has an edge left");
            (to, format!("{} to {} is new", new.describe(from), new.describe(to)))
        }
    };
    let message = format!("the edge from {edge}");
    Err(Error::at_node(ErrorKind::ShapeMismatch, message, new.ids[to as usize], None))
}
