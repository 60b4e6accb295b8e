//! A HIP graph is an engine graph, with each node's handle and parameters kept beside it.

pub mod allocations;
pub mod ancestry;
pub mod argument_list;
pub mod attributes;
mod edges;
pub mod edit;
pub mod exec;
pub mod nested;
pub mod params;
mod relay;
pub mod user_object;

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use aqlgraph::{NodeId, raw};
use smallvec::SmallVec;

pub use self::params::Params;
use self::user_object::Retained;
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Table};
use crate::sync::{Locked, Mutex, Rank};

static GRAPHS: Table<Arc<Graph>> = Table::new();
static NODES: Table<(Weak<Graph>, NodeId)> = Table::new();

pub struct Graph {
    pub handle: Handle,
    /// The device that runs it, but for the nodes that were made for another.
    pub context: &'static Context,
    /// How many graphs it is inside. Only one that is inside none is the program's to destroy.
    pub depth: usize,
    state: Mutex<State>,
}

pub struct State {
    pub inner: aqlgraph::Graph,
    /// By [`NodeId::index`].
    pub nodes: Vec<Option<Node>>,
    /// The nodes that follow none. Handles are in the order that the nodes were added.
    pub roots: BTreeSet<Handle>,
    pub edge_count: usize,
    /// The graph that it is a clone of.
    pub original: Option<Handle>,
    pub retained: Retained,
    pub allocations: allocations::Allocations,
}

pub struct Node {
    id: NodeId,
    pub handle: Handle,
    /// The same in all copies of it.
    pub lineage: Handle,
    pub params: Arc<Params>,
    /// How many edges lead to it, and how many leave it.
    pub dependencies: usize,
    pub dependents: usize,
    /// A child's graph, or a conditional's bodies.
    pub graphs: Box<[Arc<Graph>]>,
    attributes: Option<Box<attributes::Attributes>>,
    argument_list: Option<Box<argument_list::ArgumentList>>,
}

impl Drop for Node {
    fn drop(&mut self) {
        NODES.remove(self.handle);
        self.graphs.iter().for_each(|graph| destroy(graph.handle));
    }
}

pub fn destroy_all(context: &Context) {
    exec::EXECS.remove_all(|exec| exec.context == context);
    GRAPHS.remove_all(|graph| graph.context == context);
}

pub fn destroy(graph: Handle) {
    GRAPHS.remove(graph);
}

/// Whether it is the handle of a node that has not been destroyed.
pub fn is_node(handle: Handle) -> bool {
    NODES.get(handle).is_some()
}

impl State {
    fn of(inner: aqlgraph::Graph) -> Self {
        let (nodes, roots, original, retained, allocations) = Default::default();
        Self { inner, nodes, roots, edge_count: 0, original, retained, allocations }
    }

    pub fn node_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes[id.index()].as_mut().expect("the id was checked")
    }

    pub fn node(&self, id: NodeId) -> &Node {
        self.nodes[id.index()].as_ref().expect("the id was checked")
    }

    /// In the order that they were added.
    pub fn in_order(&self) -> impl Iterator<Item = &Node> {
        self.inner.nodes().map(|node| self.node(node.id()))
    }

    pub fn id_of(&self, handle: Handle) -> Result<NodeId> {
        let (_, id) = NODES.get(handle).ok_or(Code::InvalidValue)?;
        let node = self.nodes.get(id.index()).and_then(Option::as_ref);
        require(node.is_some_and(|node| node.handle == handle)).map(|()| id)
    }

    /// Refuses nodes of other graphs, and any that is named twice.
    fn ids_of(&self, handles: &[Handle]) -> Result<SmallVec<[NodeId; 4]>> {
        let ids: SmallVec<_> =
            handles.iter().map(|&node| self.id_of(node)).collect::<Result<_>>()?;
        let mut sorted = ids.clone();
        sorted.sort_unstable();
        require(sorted.windows(2).all(|pair| pair[0] != pair[1])).map(|()| ids)
    }

    /// Gives the engine's node `id` a handle.
    fn adopt(
        &mut self,
        owner: Weak<Graph>,
        id: NodeId,
        params: Arc<Params>,
        graphs: Box<[Arc<Graph>]>,
    ) -> &mut Node {
        let handle = NODES.insert((owner, id));
        if self.nodes.len() <= id.index() {
            self.nodes.resize_with(id.index() + 1, || None);
        }
        self.nodes[id.index()].insert(Node {
            id,
            handle,
            lineage: handle,
            dependencies: 0,
            dependents: 0,
            params,
            graphs,
            attributes: None,
            argument_list: None,
        })
    }
}

impl Graph {
    fn register(context: &'static Context, depth: usize, state: State) -> Arc<Self> {
        let state = Mutex::new(Rank::Graph, state);
        GRAPHS.insert_with(|handle| Arc::new(Self { handle, context, depth, state }))
    }

    pub fn create(context: &'static Context) -> Arc<Self> {
        Self::register(context, 0, State::of(aqlgraph::Graph::new(&context.device)))
    }

    pub fn of(handle: Handle) -> Result<Arc<Self>> {
        Ok(GRAPHS.get(handle).ok_or(Code::InvalidValue)?)
    }

    pub fn lock(&self) -> Locked<'_, State> {
        self.state.lock()
    }

    pub fn len(&self) -> usize {
        self.lock().inner.len()
    }

    pub fn check_nodes(&self, nodes: &[Handle]) -> Result {
        let state = self.lock();
        nodes.iter().try_for_each(|&node| state.id_of(node).map(drop))
    }

    /// Whether each of `ends` is one of `joins`, or leads to one. Removed nodes do not count.
    pub fn all_lead_to<'a>(
        &self,
        ends: impl Iterator<Item = &'a Handle>,
        joins: impl Iterator<Item = &'a Handle>,
    ) -> bool {
        let state = self.lock();
        let id = |&node: &Handle| state.id_of(node).ok();
        raw::unjoined(&state.inner, ends.filter_map(id), joins.filter_map(id)).is_none()
    }

    /// Notes the nodes that a capture ends on, whose order decides how updates pair nodes.
    pub fn end_capture(&self, frontier: &[Handle]) {
        let state = &mut *self.lock();
        let ids: Vec<_> = frontier.iter().filter_map(|&node| state.id_of(node).ok()).collect();
        raw::end_capture(&mut state.inner, ids);
    }

    pub fn add(self: &Arc<Self>, after: &[Handle], params: Params) -> Result<Handle> {
        if let Params::Batch(batch) = &params {
            return self.add_child(after, Self::of_batch(self.context, batch)?, params);
        }
        let work = params.work(self.context)?;
        self.add_with(after, Box::default(), |state, _| {
            let id = match work {
                Some(work) => work.add_to(&mut state.inner)?,
                None => state.add_marker(&params)?,
            };
            Ok((id, params))
        })
    }

    /// Adds the node that `add` makes in the engine's graph, after the nodes that it is given.
    fn add_with(
        self: &Arc<Self>,
        after: &[Handle],
        graphs: Box<[Arc<Self>]>,
        add: impl FnOnce(&mut State, &[NodeId]) -> Result<(NodeId, Params)>,
    ) -> Result<Handle> {
        let state = &mut *self.lock();
        let added = state.ids_of(after).and_then(|after| {
            let (id, params) = add(state, &after)?;
            let linked = after.iter().try_for_each(|&before| state.inner.add_edge(before, id));
            linked.inspect_err(|_| drop(state.inner.remove_node(id)))?;
            Ok((id, params, after))
        });
        let (id, params, after) =
            added.inspect_err(|_| graphs.iter().for_each(|g| destroy(g.handle)))?;
        let handle = state.adopt(Arc::downgrade(self), id, Arc::new(params), graphs).handle;
        state.roots.extend(after.is_empty().then_some(handle));
        after.into_iter().for_each(|before| state.count_edge(before, id));
        Ok(handle)
    }
}

/// Runs `body` on a node's graph, which has the node.
pub fn with_node<R>(
    handle: Handle,
    body: impl FnOnce(&mut State, NodeId) -> Result<R>,
) -> Result<R> {
    let graph = graph_of(handle)?;
    let state = &mut *graph.lock();
    let id = state.id_of(handle)?;
    body(state, id)
}

pub fn graph_of(node: Handle) -> Result<Arc<Graph>> {
    Ok(NODES.get(node).and_then(|(graph, _)| graph.upgrade()).ok_or(Code::InvalidValue)?)
}

pub fn params_of(node: Handle) -> Result<Arc<Params>> {
    with_node(node, |state, id| Ok(Arc::clone(&state.node(id).params)))
}
