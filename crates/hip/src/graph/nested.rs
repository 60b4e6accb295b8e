//! Clones, child graphs and conditionals' bodies.

use std::sync::Arc;

use aqlgraph::limits::MAX_NESTING;
use aqlgraph::{NodeId, raw};

use super::{Graph, Params, State, destroy};
use crate::call::call;
use crate::error::{Code, Result, require};
use crate::handle::Handle;
use crate::memory::table;
use crate::pointer::{In, Out};
use crate::runtime::Runtime;

impl Graph {
    /// A copy with handles of its own, to be kept `depth` graphs deep.
    pub(super) fn duplicate(&self, depth: usize) -> Result<Arc<Self>> {
        if depth > MAX_NESTING {
            return Err(
                Code::InvalidValue.because(format_args!("graphs nest at most {MAX_NESTING} deep"))
            );
        }
        let source = self.lock();
        source.allocations.check_none("be cloned or nested")?;
        let retained = source.retained.clone();
        let inner = raw::clone_apart(&source.inner);
        let ids: Vec<_> = inner.nodes().map(|node| node.id()).collect();
        let state = State { original: Some(self.handle), retained, ..State::of(inner) };
        let copy = Self::register(depth, state);
        let copied = source.in_order().zip(ids).try_for_each(|(node, id)| {
            let graphs = duplicate_all(&node.graphs, depth + 1)?;
            let state = &mut *copy.lock();
            let new = state.adopt(Arc::downgrade(&copy), id, Arc::clone(&node.params), graphs);
            new.lineage = node.lineage;
            new.attributes.clone_from(&node.attributes);
            Ok(())
        });
        copied.inspect_err(|_| destroy(copy.handle)).map(|()| copy)
    }

    /// Adds a node over copies of `graphs`, which `nest` puts into the engine's graph.
    fn add_nested(
        self: &Arc<Self>,
        after: &[Handle],
        graphs: &[Arc<Self>],
        params: Params,
        nest: impl FnOnce(&mut aqlgraph::Graph, &[&aqlgraph::Graph]) -> aqlgraph::Result<NodeId>,
    ) -> Result<Handle> {
        let copies = duplicate_all(graphs, self.depth + 1)?;
        let bodies = copies.clone();
        self.add_with(after, copies, |state, _| {
            let mut bodies: Vec<_> = bodies.iter().map(|body| body.lock()).collect();
            bodies.iter_mut().try_for_each(|body| body.refresh_children())?;
            let bodies: Vec<_> = bodies.iter().map(|body| &body.inner).collect();
            Ok((nest(&mut state.inner, &bodies)?, params))
        })
    }

    pub(super) fn add_child(self: &Arc<Self>, after: &[Handle], child: Handle) -> Result<Handle> {
        self.add_nested(after, &[Self::of(child)?], Params::Child, |graph, child| {
            graph.child(child[0])
        })
    }
}

pub(super) fn duplicate_all(graphs: &[Arc<Graph>], depth: usize) -> Result<Box<[Arc<Graph>]>> {
    let mut copies = Vec::with_capacity(graphs.len());
    let copied =
        graphs.iter().try_for_each(|graph| graph.duplicate(depth).map(|copy| copies.push(copy)));
    copied.inspect_err(|_| copies.iter().for_each(|copy| destroy(copy.handle)))?;
    Ok(copies.into())
}

impl State {
    /// Brings in what the program has done to child graphs through their own handles.
    /// Recurses only as deep as graphs may nest.
    pub(super) fn refresh_children(&mut self) -> Result {
        let nodes = self.nodes.iter().flatten();
        for node in
            nodes.filter(|node| !node.graphs.is_empty() && matches!(*node.params, Params::Child))
        {
            let child = &mut *node.graphs[0].lock();
            child.allocations.check_none("be nested")?;
            child.refresh_children()?;
            raw::set_child(&mut self.inner, node.id, &child.inner)?;
        }
        Ok(())
    }
}

/// The arguments that begin every function which adds a node.
pub(super) struct Place(pub Out<Handle>, pub Handle, pub In<Handle>, pub usize);

impl Place {
    pub fn add(self, add: impl FnOnce(&Runtime, &Arc<Graph>, &[Handle]) -> Result<Handle>) -> Code {
        let Self(node, graph, after, count) = self;
        call(|runtime| {
            node.put(|| {
                let graph = Graph::of(graph)?;
                require(count <= graph.len())?;
                add(runtime, &graph, &after.read_all(count)?)
            })
        })
    }

    /// `nest` gets the address at which the device finds the condition.
    fn add_conditional(
        self,
        condition: usize,
        bodies: impl FnOnce() -> Result<Vec<Handle>>,
        nest: impl FnOnce(&mut aqlgraph::Graph, usize, &[&aqlgraph::Graph]) -> aqlgraph::Result<NodeId>,
    ) -> Code {
        self.add(|_, graph, after| {
            let is_whole = |(block, at): &(Arc<table::Block>, usize)| {
                at.is_multiple_of(4) && block.range.end - at >= 4
            };
            let Some((block, at)) = table::resolve(condition).filter(is_whole) else {
                let why = "a condition must be an `unsigned` in device, pinned or managed memory";
                return Err(Code::InvalidValue.because(why));
            };
            let bodies = bodies()?.into_iter().map(Graph::of).collect::<Result<Vec<_>>>()?;
            let (params, address) = (Params::Conditional(condition), block.device_address(at));
            graph.add_nested(after, &bodies, params, |graph, bodies| nest(graph, address, bodies))
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn aqlgraphAddIfNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    condition: usize,
    body: Handle,
    otherwise: Handle,
) -> Code {
    let bodies =
        || Ok([body].into_iter().chain(Some(otherwise).filter(|&g| g != Handle::NULL)).collect());
    Place(node, graph, after, count).add_conditional(condition, bodies, |graph, address, bodies| {
        let nothing = aqlgraph::Graph::new(graph.device());
        // SAFETY: the table has the condition, and HIP's contract is that it stays allocated.
        unsafe { raw::add_if(graph, address, [bodies[0], bodies.get(1).unwrap_or(&&nothing)]) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn aqlgraphAddWhileNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    condition: usize,
    body: Handle,
) -> Code {
    Place(node, graph, after, count).add_conditional(
        condition,
        || Ok(vec![body]),
        |graph, address, body| {
            // SAFETY: as for `aqlgraphAddIfNode`.
            unsafe { raw::add_while(graph, address, body[0]) }
        },
    )
}

#[unsafe(no_mangle)]
extern "C" fn aqlgraphAddSwitchNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    selector: usize,
    cases: In<Handle>,
    case_count: usize,
) -> Code {
    let cases = || cases.read_all(case_count).map(|cases| cases.into_vec());
    Place(node, graph, after, count).add_conditional(selector, cases, |graph, address, cases| {
        // SAFETY: as for `aqlgraphAddIfNode`.
        unsafe { raw::add_switch(graph, address, cases) }
    })
}
