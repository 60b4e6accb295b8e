//! Numbers a graph's nodes and all that is nested in them, in the order that decides their results.
//!
//! A child graph's nodes join their parent's, between an entry and an exit. A conditional's bodies
//! follow it as *regions* of their own: no edge leaves a region.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::Graph;
use crate::action::{Action, NodeKind};
use crate::command_buffer::describe;
use crate::error::{Result, refuse};
use crate::node_id::NodeId;

/// What lies inside a child or a conditional node.
#[derive(Clone)]
pub(crate) struct Nest {
    /// Each body's nodes. A child's exit comes after its one body.
    pub bodies: Vec<Range<u32>>,
    /// One past the last node inside.
    pub end: u32,
    /// The edges among the nodes of the bodies.
    pub edges: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Flat {
    pub name: Option<Arc<str>>,
    pub actions: Vec<Arc<Action>>,
    pub ids: Vec<Option<NodeId>>,
    pub costs: Vec<f32>,
    pub labels: HashMap<u32, Arc<str>>,
    pub edges: Vec<(u32, u32)>,
    pub nests: HashMap<u32, Nest>,
    /// The number of each of the outermost graph's nodes, by its index there.
    pub by_index: Vec<u32>,
    /// The nodes that use scratch.
    pub scratch_users: Vec<u32>,
    /// Those among them that use scratch of no graph around them.
    pub strays: Vec<u32>,
    /// The order of the nodes that each captured graph ended on.
    pub sink_ranks: HashMap<u32, usize>,
}

impl Flat {
    pub fn of(graph: &Graph) -> Self {
        let super::build::Size { nodes, edges } = super::build::Size::of(&[graph]);
        let mut flat = Self {
            name: graph.name.clone(),
            actions: Vec::with_capacity(nodes),
            ids: Vec::with_capacity(nodes),
            costs: Vec::with_capacity(nodes),
            edges: Vec::with_capacity(edges),
            ..Self::default()
        };
        flat.by_index = flat.append(graph, &mut HashSet::new());
        flat
    }

    /// What comparing shapes needs of this graph, with each node at the number in `numbers`.
    pub fn renumbered(&self, numbers: &[u32]) -> Self {
        let number = |node: u32| numbers[node as usize];
        let (mut actions, mut ids) = (self.actions.clone(), self.ids.clone());
        for (node, &new) in numbers.iter().enumerate() {
            actions[new as usize] = Arc::clone(&self.actions[node]);
            ids[new as usize] = self.ids[node];
        }
        let nest = |(&node, nest): (&u32, &Nest)| {
            let moved = |inner: u32| inner - node + number(node);
            let bodies = nest.bodies.iter().map(|body| moved(body.start)..moved(body.end));
            (number(node), Nest { bodies: bodies.collect(), end: moved(nest.end), edges: 0..0 })
        };
        Self {
            actions,
            ids,
            labels: self.labels.iter().map(|(&node, name)| (number(node), name.clone())).collect(),
            edges: self.edges.iter().map(|&(from, to)| (number(from), number(to))).collect(),
            nests: self.nests.iter().map(nest).collect(),
            scratch_users: self.scratch_users.iter().map(|&node| number(node)).collect(),
            ..Self::default()
        }
    }

    pub fn len(&self) -> u32 {
        self.actions.len() as u32
    }

    #[inline]
    pub fn action(&self, node: u32) -> &Action {
        &self.actions[node as usize]
    }

    pub fn describe(&self, node: u32) -> String {
        let name = self.labels.get(&node).map_or(self.action(node).name(), |label| label);
        describe(name, self.ids[node as usize])
    }

    pub fn check_strays(&self) -> Result<()> {
        if let Some(&node) = self.strays.first() {
            refuse!(
                ForeignHandle,
                "node {} uses scratch memory of another graph",
                self.describe(node)
            );
        }
        Ok(())
    }

    /// One past the last node that `node` stands for in its region.
    #[inline]
    pub fn end_of(&self, node: u32) -> u32 {
        if self.action(node).kind.is_conditional() { self.nests[&node].end } else { node + 1 }
    }

    /// The nodes inside each conditional, which is the node before them. Outer ones come first.
    pub fn conditional_bodies(&self) -> Vec<Range<u32>> {
        let conditionals =
            self.nests.iter().filter(|(node, _)| self.action(**node).kind.is_conditional());
        let mut bodies: Vec<_> = conditionals.map(|(node, nest)| node + 1..nest.end).collect();
        bodies.sort_unstable_by_key(|body| body.start);
        bodies
    }

    /// The nodes of each body of a conditional that has any, in order of their starts.
    pub fn conditional_arms(&self) -> Vec<Range<u32>> {
        let conditionals =
            self.nests.iter().filter(|(node, _)| self.action(**node).kind.is_conditional());
        let arms = conditionals.flat_map(|(_, nest)| nest.bodies.iter().cloned());
        let mut arms: Vec<_> = arms.filter(|arm| !arm.is_empty()).collect();
        arms.sort_unstable_by_key(|arm| arm.start);
        arms
    }

    /// The region's own nodes, without those in its conditionals.
    pub fn members(&self, region: Range<u32>) -> impl Iterator<Item = u32> {
        let within = move |node: u32| Some(node).filter(|node| *node < region.end);
        let next = move |&node: &u32| {
            within(if self.nests.is_empty() { node + 1 } else { self.end_of(node) })
        };
        std::iter::successors(within(region.start), next)
    }

    #[inline]
    fn push(&mut self, action: Arc<Action>, id: Option<NodeId>, cost: f32) -> u32 {
        self.actions.push(action);
        self.ids.push(id);
        self.costs.push(cost);
        self.len() - 1
    }

    /// Returns the number of each node, by its index. Recurses only as deep as graphs may nest.
    fn append(&mut self, graph: &Graph, visible_scratch: &mut HashSet<u64>) -> Vec<u32> {
        let own_scratch: Vec<u64> =
            graph.scratch.iter().copied().filter(|&id| visible_scratch.insert(id)).collect();
        let mut numbers = vec![u32::MAX; graph.nodes.index_bound()];
        let mut exits = HashMap::new();
        for node in graph.nodes.iter() {
            let number = self.push(Arc::clone(&node.action), Some(node.id), node.cost);
            numbers[node.id.index()] = number;
            if let Some(label) = &node.label {
                self.labels.insert(number, Arc::clone(label));
            }
            let mut scratch =
                node.action.accesses().iter().filter(|a| a.allocation.is_scratch()).peekable();
            if scratch.peek().is_some() {
                self.scratch_users.push(number);
                self.strays.extend(
                    scratch.any(|a| !visible_scratch.contains(&a.allocation.id)).then_some(number),
                );
            }
            if node.action.kind == NodeKind::Child || node.action.kind.is_conditional() {
                let exit = self.append_nest(
                    number,
                    &graph.bodies[&(node.id.index() as u32)],
                    visible_scratch,
                );
                exits.insert(number, exit);
            }
        }
        let exit = |number: u32| {
            if exits.is_empty() { number } else { *exits.get(&number).unwrap_or(&number) }
        };
        self.edges.extend(
            graph
                .edges
                .iter()
                .map(|(from, to)| (exit(numbers[from as usize]), numbers[to as usize])),
        );
        let ends = graph.capture_ends.iter().filter(|&&end| graph.nodes.get(end).is_ok());
        self.sink_ranks.extend(ends.map(|end| numbers[end.index()]).zip(0..));
        for id in &own_scratch {
            visible_scratch.remove(id);
        }
        numbers
    }

    /// Returns the node that edges out of `entry` leave from.
    fn append_nest(
        &mut self,
        entry: u32,
        graphs: &[Graph],
        visible_scratch: &mut HashSet<u64>,
    ) -> u32 {
        let first_edge = self.edges.len();
        let (mut bodies, mut inner) = (Vec::new(), Vec::new());
        for graph in graphs {
            let start = self.len();
            inner = self.append(graph, visible_scratch);
            bodies.push(start..self.len());
        }
        let edges = first_edge..self.edges.len();
        let mut exit = entry;
        if self.action(entry).kind == NodeKind::Child {
            exit = self.push(Arc::new(Action::marker(NodeKind::Empty)), None, 0.0);
            self.edges.push((entry, exit));
            for node in inner.into_iter().filter(|&node| node != u32::MAX) {
                let is_child = self.action(node).kind == NodeKind::Child;
                let last = if is_child { self.nests[&node].end - 1 } else { node };
                self.edges.extend([(entry, node), (last, exit)]);
            }
        }
        self.nests.insert(entry, Nest { bodies, end: self.len(), edges });
        exit
    }
}
