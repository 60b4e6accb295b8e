//! Updating an exec, or one child of it, from another graph of the same shape.

use std::ops::Range;
use std::sync::Arc;

use super::Exec;
use super::instance::{Change, Difference, Instance};
use super::pairing::{self, Part};
use crate::action::{Action, NodeKind};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::graph::Graph;
use crate::graph::flatten::Flat;
use crate::graph::infer::Inferred;
use crate::node_id::NodeId;

/// Which way of pairing nodes wins, if a graph has the exec's shape under both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prefer {
    OrderAdded,
    Edges,
}

impl Exec {
    /// Takes everything that the nodes do from `graph`: all of it or, on error, nothing.
    ///
    /// The graph must have the same kinds of node, the same explicit edges and the same use of
    /// scratch; otherwise the error names the first difference. Nodes are paired in the order that
    /// they were added or by their edges, so a capture may interleave its streams in another way.
    /// Handles, names and cost hints stay those of the graph that was instantiated.
    ///
    /// The next launch checks the order between nodes. A few updates instead plan again at once, and
    /// report a cycle themselves:
    ///
    /// - this or `set_child` with new buffers, in a graph that has an edge to an earlier node;
    /// - any that gives bytes to an empty fill or copy, moves a copy between host and device, or
    ///   changes an event.
    ///
    /// ```
    /// # use aqlgraph::{Device, ErrorKind, Graph};
    /// let device = Device::cpu()?;
    /// let out = device.zeros(2)?;
    /// let build = |value: u32| {
    ///     let mut graph = Graph::new(&device);
    ///     graph.fill(&out, value).map(|_| graph)
    /// };
    /// let mut exec = build(1)?.instantiate()?;
    /// exec.update(&build(2)?)?;
    ///
    /// let mut longer = build(3)?;
    /// longer.empty()?;
    /// assert_eq!(exec.update(&longer).unwrap_err().kind(), ErrorKind::ShapeMismatch);
    ///
    /// device.stream()?.run(&exec)?;
    /// assert_eq!(out.to_vec()?, [2, 2]);
    /// # Ok::<(), aqlgraph::Error>(())
    /// ```
    pub fn update(&mut self, graph: &Graph) -> Result<()> {
        self.update_from(None, graph, Prefer::of(graph), |_| true).map(drop)
    }

    /// Like [`Exec::update`], for the nodes of one child graph.
    pub fn set_child(&mut self, node: impl Into<NodeId>, child: &Graph) -> Result<()> {
        self.update_from(Some(node.into()), child, Prefer::of(child), |_| true).map(drop)
    }

    /// Updates all nodes, or those of `child`, if `accept` agrees to their pairing. See
    /// [`raw::update`](crate::raw::update).
    pub(crate) fn update_from(
        &mut self,
        child: Option<NodeId>,
        graph: &Graph,
        prefer: Prefer,
        accept: impl FnOnce(Option<&[usize]>) -> bool,
    ) -> Result<bool> {
        let child = child.map(|child| self.find(child)).transpose()?;
        self.update_with(|instance, device| {
            device.0.check_own(graph.device().0.id, "graph")?;
            let (old, new) = (&instance.flat, Flat::of(graph));
            let part = match child {
                None => new.check_strays().map(|()| Part::whole(old))?,
                Some(node) if old.action(node).kind == NodeKind::Child => {
                    let nest = &old.nests[&node];
                    Part { nodes: nest.bodies[0].clone(), edges: nest.edges.clone() }
                }
                Some(node) => {
                    refuse!(InvalidArgument, "node {} is not a child graph", old.describe(node))
                }
            };
            let Paired { new, places, differences } = instance.pair(&part, new, prefer);
            if !accept(places.as_deref()) {
                return Ok(false);
            }
            instance.update(device, &part, new, differences?).map(|()| true)
        })
    }
}

impl Prefer {
    /// The order of a capture's nodes is an accident of how its streams' calls were interleaved.
    fn of(graph: &Graph) -> Self {
        if graph.was_captured() { Self::Edges } else { Self::OrderAdded }
    }
}

/// A graph whose nodes are numbered as their partners in the exec are.
struct Paired {
    new: Flat,
    /// Where each node was before that, among those that have handles, if any has moved.
    places: Option<Vec<usize>>,
    /// An error if the shapes differ.
    differences: Result<Vec<Difference>>,
}

impl Instance {
    fn pair(&self, part: &Part, new: Flat, prefer: Prefer) -> Paired {
        let in_order = self.compare(part, &new);
        let may_stay = in_order.is_ok();
        let by_edges = (!may_stay || prefer == Prefer::Edges)
            .then(|| self.pair_by_edges(part, &new))
            .flatten()
            .filter(|paired| !may_stay || paired.differences.is_ok());
        by_edges.unwrap_or(Paired { new, places: None, differences: in_order })
    }

    /// None if that would move no node, or the edges differ.
    fn pair_by_edges(&self, part: &Part, new: &Flat) -> Option<Paired> {
        let partners = pairing::by_edges(&self.flat, part, new)?;
        let renumbered = new.renumbered(&partners);
        compare_edges(&self.flat, part, &renumbered).ok()?;
        // The exec's own order decides its results, so it must agree wherever buffers are shared.
        let differences = match Inferred::within_regions(new).against(&partners) {
            None => self.compare_nodes(part.nodes.clone(), &renumbered),
            Some((first, second)) => {
                let (first, node, second) =
                    (new.describe(first), new.ids[second as usize], new.describe(second));
                let message = format!(
                    "nodes {first} and {second} share a buffer, and the exec has them in the other \
                     order"
                );
                Err(Error::at_node(ErrorKind::ShapeMismatch, message, node, None))
            }
        };
        let with_handles = partners.iter().zip(&new.ids).filter(|(_, id)| id.is_some());
        let mut places: Vec<(u32, usize)> = with_handles.map(|(&to, _)| to).zip(0..).collect();
        places.sort_unstable();
        let places = Some(places.into_iter().map(|(_, place)| place).collect());
        Some(Paired { new: renumbered, places, differences })
    }

    fn update(
        &mut self,
        device: &Device,
        part: &Part,
        new: Flat,
        differences: Vec<Difference>,
    ) -> Result<()> {
        let old = &self.flat;
        let renaming = self.scratch.renaming(old, part.nodes.clone(), &new)?;
        // Only against an edge that leads backwards can new buffers make a cycle, which must be
        // refused now rather than at the next launch.
        let replans =
            self.has_backward_edge && differences.iter().any(|difference| difference.moves);

        let mut actions = (part.nodes.start..).zip(new.actions);
        let with_action = |difference: Difference| {
            let (node, action) =
                actions.find(|(node, _)| *node == difference.node).expect("they are in order");
            match old.action(node).is_enabled {
                true => (difference, action),
                false => (difference, Arc::new(Action { is_enabled: false, ..(*action).clone() })),
            }
        };
        let mut changes: Vec<Change> = differences.into_iter().map(with_action).collect();
        self.scratch.rename(renaming.iter().copied());
        self.change(device, &mut changes, replans)
            .inspect_err(|_| self.scratch.rename(renaming.iter().map(|&(old, new)| (new, old))))
    }

    fn compare(&self, part: &Part, new: &Flat) -> Result<Vec<Difference>> {
        let differences = self.compare_nodes(part.nodes.clone(), new)?;
        compare_edges(&self.flat, part, new).map(|()| differences)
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

fn compare_edges(old: &Flat, part: &Part, new: &Flat) -> Result<()> {
    let (first, shifted) = (part.nodes.start, || part.edges_in(old));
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
