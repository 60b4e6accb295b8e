//! Adding nodes and edges.

use std::sync::Arc;

use bytemuck::Pod;

use super::{Graph, KernelNode};
use crate::action::{Action, NodeKind};
use crate::error::{Result, refuse};
use crate::grid::Grid;
use crate::kernel::{Kernel, Signature, TaskFn, TaskResult};
use crate::limits::{MAX_EDGES, MAX_NESTING, MAX_NODES};
use crate::memory::Buffer;
use crate::node_id::NodeId;
use crate::timeline::{Event, Flag};

/// What a graph amounts to once it is flattened.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub nodes: usize,
    pub edges: usize,
}

impl Size {
    pub fn of(graphs: &[impl std::borrow::Borrow<Graph>]) -> Self {
        graphs.iter().map(|graph| graph.borrow()).fold(Self::default(), |sum, graph| Self {
            nodes: sum.nodes + graph.len() + graph.nested.nodes,
            edges: sum.edges + graph.edges.len() + graph.nested.edges,
        })
    }
}

/// What decides whether a graph may be nested, at any depth of it.
#[derive(Clone, Copy, Default)]
pub(super) struct Contents {
    /// The levels of graphs below it.
    depth: usize,
    has_events: bool,
}

impl Graph {
    /// Checks that the graph can grow by this much, and notes that it is about to change.
    #[inline]
    fn make_room(&mut self, nodes: usize, edges: usize) -> Result<()> {
        self.device.0.check_process()?;
        let size = Size::of(&[&*self]);
        if size.nodes + nodes > MAX_NODES {
            refuse!(
                LimitExceeded,
                "a graph has at most {MAX_NODES} nodes, counting those nested in it"
            );
        }
        if size.edges + edges > MAX_EDGES {
            refuse!(
                LimitExceeded,
                "a graph has at most {MAX_EDGES} edges, counting those nested in it"
            );
        }
        self.listing.fall_behind();
        Ok(())
    }

    #[inline]
    fn add(&mut self, action: Action) -> Result<NodeId> {
        self.add_shared(Arc::new(action))
    }

    #[inline]
    pub(crate) fn add_shared(&mut self, action: Arc<Action>) -> Result<NodeId> {
        self.make_room(1, 0)?;
        Ok(self.nodes.push(action))
    }

    /// Adds a node that calls `kernel` once for each workgroup of `grid`.
    pub fn kernel<S: Signature>(
        &mut self,
        kernel: &Kernel<S>,
        grid: Grid,
        args: S::Args<'_>,
    ) -> Result<KernelNode<S>> {
        self.add(Action::kernel(&self.device, kernel, grid, args)?).map(KernelNode::new)
    }

    /// Adds a node that calls `task` once, on the device's workers. It takes a kernel's
    /// [parameters](crate::Param) over whole buffers, may keep state, and may return an error.
    /// Execs and clones share the closure, and never call it at the same time.
    ///
    /// ```
    /// # use aqlgraph::{Device, Graph};
    /// # let device = Device::cpu()?;
    /// let (mut graph, out, mut calls) = (Graph::new(&device), device.zeros(1)?, 0);
    /// graph.task("count", move |out: &mut [u32]| (calls += 1, out[0] = calls).1, (out.whole(),))?;
    /// let (exec, stream) = (graph.instantiate()?, device.stream()?);
    /// stream.run(&exec)?;
    /// stream.run(&exec)?;
    /// assert_eq!(out.to_vec()?, [2]);
    /// # Ok::<(), aqlgraph::Error>(())
    /// ```
    pub fn task<S: Signature, R: TaskResult>(
        &mut self,
        name: &str,
        task: impl TaskFn<S, R>,
        args: S::Args<'_>,
    ) -> Result<KernelNode<S>> {
        self.add(Action::closure(&self.device, NodeKind::Task, name, task, args)?)
            .map(KernelNode::new)
    }

    /// Like [`Graph::task`], but on a host thread, where `function` may sleep or do I/O without
    /// holding up a worker or a queue. Nodes that it has no path to run meanwhile.
    pub fn host<S: Signature, R: TaskResult>(
        &mut self,
        name: &str,
        function: impl TaskFn<S, R>,
        args: S::Args<'_>,
    ) -> Result<KernelNode<S>> {
        self.add(Action::closure(&self.device, NodeKind::Host, name, function, args)?)
            .map(KernelNode::new)
    }

    /// Adds a node that sets every element of `target` to `value`.
    pub fn fill<T: Pod>(&mut self, target: &Buffer<T>, value: T) -> Result<NodeId> {
        self.add(Action::fill(&self.device, target, value)?)
    }

    /// Adds a node that copies `source` to `target`, which must be as long and not overlap it.
    pub fn copy<T: Pod>(&mut self, target: &Buffer<T>, source: &Buffer<T>) -> Result<NodeId> {
        self.add(Action::copy(&self.device, target, source)?)
    }

    /// Adds a node that only passes order on. It costs nothing at launch.
    pub fn empty(&mut self) -> Result<NodeId> {
        self.add(Action::marker(NodeKind::Empty))
    }

    /// Adds a node that records `event` at each launch.
    pub fn record_event(&mut self, event: &Event) -> Result<NodeId> {
        self.add(Action::event(&self.device, NodeKind::RecordEvent, event)?)
    }

    /// Adds a node that waits for a record of `event`: one that is ordered before it in this
    /// graph, else the latest that was submitted before the launch, else none.
    pub fn wait_event(&mut self, event: &Event) -> Result<NodeId> {
        self.add(Action::event(&self.device, NodeKind::WaitEvent, event)?)
    }

    /// Adds a node that waits until `flag` is at least `least`. It holds no thread meanwhile.
    pub fn wait_flag(&mut self, flag: &Flag, least: u64) -> Result<NodeId> {
        self.add(Action::wait_flag(&self.device, flag, least)?)
    }

    /// Adds a host node that sets `flag` to `value`.
    pub fn set_flag(&mut self, flag: &Flag, value: u64) -> Result<NodeId> {
        self.add(Action::set_flag(&self.device, flag, value)?)
    }

    /// A buffer that exists only while this graph runs, for its nodes and those nested in it. Buffers
    /// that cannot be live together share memory, even those of different execs.
    ///
    /// This also adds the fill node, named `zero scratch`, that clears it at each launch. Without
    /// that node it starts with whatever an earlier use left.
    pub fn scratch<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.device.scratch(len)?;
        let zero = self.add(Action::fill_bytes(&self.device, &buffer, &[0])?)?;
        self.scratch.push(buffer.allocation.id);
        self.set_name(zero, "zero scratch")?;
        Ok(buffer)
    }

    /// Adds a node that runs a copy of `child`, whose handles also work in this graph's execs.
    pub fn child(&mut self, child: &Graph) -> Result<NodeId> {
        self.nest(Action::marker(NodeKind::Child), &[child])
    }

    /// Adds a node that runs a copy of `body` if the one element of `condition` is not 0.
    pub fn if_then(&mut self, condition: &Buffer<u32>, body: &Graph) -> Result<NodeId> {
        self.if_else(condition, body, &Graph::new(&self.device))
    }

    /// Like [`Graph::if_then`], but runs `otherwise` if the condition is 0.
    pub fn if_else(
        &mut self,
        condition: &Buffer<u32>,
        body: &Graph,
        otherwise: &Graph,
    ) -> Result<NodeId> {
        self.nest(Action::conditional(&self.device, NodeKind::If, condition)?, &[body, otherwise])
    }

    /// Adds a node that runs the case which `selector` numbers, or none if there is no such case.
    pub fn switch(&mut self, selector: &Buffer<u32>, cases: &[&Graph]) -> Result<NodeId> {
        self.nest(Action::conditional(&self.device, NodeKind::Switch, selector)?, cases)
    }

    /// Adds a node that runs a copy of `body` for as long as `condition` is not 0, which it checks
    /// before each pass. [`Ticket::cancel`](crate::Ticket::cancel) stops a loop that never ends.
    ///
    /// ```
    /// # use aqlgraph::{Device, Graph};
    /// # let device = Device::cpu()?;
    /// let (left, mut body, mut graph) = (device.zeros(1)?, Graph::new(&device), Graph::new(&device));
    /// body.task("count down", |left: &mut [u32]| left[0] -= 1, (left.whole(),))?;
    /// graph.fill(&left, 1000)?;
    /// graph.while_loop(&left, &body)?;
    /// device.stream()?.run(&graph.instantiate()?)?;
    /// assert_eq!(left.to_vec()?, [0]);
    /// # Ok::<(), aqlgraph::Error>(())
    /// ```
    pub fn while_loop(&mut self, condition: &Buffer<u32>, body: &Graph) -> Result<NodeId> {
        self.nest(Action::conditional(&self.device, NodeKind::While, condition)?, &[body])
    }

    pub(crate) fn nest(&mut self, action: Action, bodies: &[&Graph]) -> Result<NodeId> {
        let size = Size::of(bodies);
        self.make_room(size.nodes + 1, size.edges)?;
        let copies = self.copy_bodies(&action, bodies)?;
        let id = self.nodes.push(Arc::new(action));
        self.attach_bodies(id, copies);
        Ok(id)
    }

    pub(crate) fn replace_child(&mut self, node: NodeId, child: &Graph) -> Result<()> {
        let action = Arc::clone(&self.nodes.get(node)?.action);
        action.expect_kind(&[NodeKind::Child])?;
        let (old, new) = (Size::of(&self.bodies[&(node.index() as u32)]), Size::of(&[child]));
        self.make_room(new.nodes.saturating_sub(old.nodes), new.edges.saturating_sub(old.edges))?;
        let copies = self.copy_bodies(&action, &[child])?;
        self.listing.clear();
        self.detach_bodies(node);
        self.attach_bodies(node, copies);
        Ok(())
    }

    fn attach_bodies(&mut self, node: NodeId, bodies: Vec<Graph>) {
        let size = Size::of(&bodies);
        self.bodies.insert(node.index() as u32, bodies.into());
        self.nested.nodes += size.nodes;
        self.nested.edges += size.edges;
    }

    pub(super) fn detach_bodies(&mut self, node: NodeId) {
        if let Some(bodies) = self.bodies.remove(&(node.index() as u32)) {
            let size = Size::of(&bodies);
            self.nested.nodes -= size.nodes;
            self.nested.edges -= size.edges;
        }
    }

    fn copy_bodies(&self, action: &Action, bodies: &[&Graph]) -> Result<Vec<Graph>> {
        let mut copies = Vec::with_capacity(bodies.len());
        for &body in bodies {
            self.device.0.check_own(body.device.0.id, "nested graph")?;
            let contents = body.contents();
            if contents.depth >= MAX_NESTING {
                refuse!(LimitExceeded, "graphs nest at most {MAX_NESTING} deep");
            }
            if action.kind.is_conditional() && contents.has_events {
                refuse!(
                    InvalidArgument,
                    "{}: a conditional's body cannot record or wait for events",
                    action.name()
                );
            }
            copies.push(Self { as_body: contents, ..body.clone() });
        }
        Ok(copies)
    }

    fn contents(&self) -> Contents {
        let bodies = || self.bodies.values().flat_map(|bodies| bodies.iter());
        Contents {
            depth: bodies().map(|body| body.as_body.depth + 1).max().unwrap_or(0),
            has_events: bodies().any(|body| body.as_body.has_events)
                || self.nodes.iter().any(|node| node.action.as_event().is_some()),
        }
    }

    /// Makes `to` start only after `from` has finished. Adding an edge again changes nothing.
    ///
    /// An edge may lead to an earlier node, but never changes a result: one that contradicts an
    /// inferred edge is a cycle, which instantiation reports.
    pub fn add_edge(&mut self, from: impl Into<NodeId>, to: impl Into<NodeId>) -> Result<()> {
        let (from, to) = (from.into(), to.into());
        self.nodes.get(from)?;
        let node = self.nodes.get(to)?;
        if from == to {
            refuse!(Cycle, "an edge from {} to itself would be a cycle", node.describe());
        }
        self.make_room(0, 1)?;
        self.edges.add(from.index() as u32, to.index() as u32);
        Ok(())
    }
}
