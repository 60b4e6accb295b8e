//! Clones, child graphs and conditionals' bodies.

use std::sync::Arc;

use aqlgraph::limits::MAX_NESTING;
use aqlgraph::{NodeId, raw};

use super::{Graph, Params, State, destroy};
use crate::context::Context;
use crate::error::{Code, Result};
use crate::handle::Handle;
use crate::stream::values::Batch;

impl Graph {
    /// A copy with handles of its own, to be kept `depth` graphs deep.
    pub fn duplicate(&self, depth: usize) -> Result<Arc<Self>> {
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
        let state = State {
            original: Some(self.handle),
            retained,
            edge_count: source.edge_count,
            ..State::of(inner)
        };
        let copy = Self::register(self.context, depth, state);
        let copied = source.in_order().zip(ids).try_for_each(|(node, id)| {
            let graphs = duplicate_all(&node.graphs, depth + 1)?;
            let state = &mut *copy.lock();
            let new = state.adopt(Arc::downgrade(&copy), id, Arc::clone(&node.params), graphs);
            new.lineage = node.lineage;
            new.attributes.clone_from(&node.attributes);
            new.dependencies = node.dependencies;
            new.dependents = node.dependents;
            let root = (node.dependencies == 0).then_some(new.handle);
            state.roots.extend(root);
            Ok(())
        });
        copied.inspect_err(|_| destroy(copy.handle)).map(|()| copy)
    }

    /// Adds a node over copies of `graphs`, which `nest` puts into the engine's graph.
    pub fn add_nested(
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

    pub fn add_child(
        self: &Arc<Self>,
        after: &[Handle],
        child: Arc<Self>,
        params: Params,
    ) -> Result<Handle> {
        self.add_nested(after, &[child], params, |graph, child| graph.child(child[0]))
    }

    /// A chain of the batch's operations. The program never gets its handle.
    pub(super) fn of_batch(context: &'static Context, batch: &Batch) -> Result<Arc<Self>> {
        let graph = Self::create(context);
        destroy(graph.handle);
        batch
            .params()
            .try_fold(None, |last, params| graph.add(Option::as_slice(&last), params).map(Some))?;
        Ok(graph)
    }
}

pub fn duplicate_all(graphs: &[Arc<Graph>], depth: usize) -> Result<Box<[Arc<Graph>]>> {
    let mut copies = Vec::with_capacity(graphs.len());
    let copied =
        graphs.iter().try_for_each(|graph| graph.duplicate(depth).map(|copy| copies.push(copy)));
    copied.inspect_err(|_| copies.iter().for_each(|copy| destroy(copy.handle)))?;
    Ok(copies.into())
}

impl State {
    /// Brings in what the program has done to child graphs through their own handles.
    /// Recurses only as deep as graphs may nest.
    pub fn refresh_children(&mut self) -> Result {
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
