//! Changing what a node of a graph does.

use std::sync::Arc;

use aqlgraph::raw;

use super::nested::duplicate_all;
use super::{Graph, Params, destroy, graph_of, with_node};
use crate::error::{Code, Result, require};
use crate::handle::Handle;

/// Makes a child graph's node, or a batch's, run a copy of `child`.
pub fn set_child(node: Handle, child: Arc<Graph>, params: Params) -> Result {
    let mut graphs = duplicate_all(&[child], graph_of(node)?.depth + 1)?;
    let replaced = with_node(node, |state, id| {
        require(state.node(id).params.is_same_kind(&params))?;
        raw::set_child(&mut state.inner, id, &graphs[0].lock().inner)?;
        let node = state.node_mut(id);
        node.params = Arc::new(params);
        std::mem::swap(&mut node.graphs, &mut graphs);
        Ok(())
    });
    destroy(graphs[0].handle);
    replaced
}

/// Makes a node do what `describe` says.
pub fn set_params(node: Handle, describe: impl FnOnce() -> Result<Params>) -> Result {
    let is_cooperative = with_node(node, |state, id| Ok(state.node(id).params.is_cooperative()))?;
    let mut params = describe()?;
    if is_cooperative {
        params.keep_cooperative()?;
    }
    replace_params(node, params)
}

pub fn set_cooperative(node: Handle, is_cooperative: bool) -> Result {
    let params = with_node(node, |state, id| Ok(Arc::clone(&state.node(id).params)))?;
    let Params::Kernel(mut launch) = Params::clone(&params) else { return require(false) };
    launch.set_cooperative(is_cooperative)?;
    replace_params(node, Params::Kernel(launch))
}

fn replace_params(node: Handle, params: Params) -> Result {
    let context = graph_of(node)?.context;
    if let Params::Batch(batch) = &params {
        return set_child(node, Graph::of_batch(context, batch)?, params);
    }
    params.check_change()?;
    let work = params.work(context)?.ok_or(Code::InvalidValue)?;
    with_node(node, |state, id| {
        require(state.node(id).params.is_same_kind(&params))?;
        work.set_in_graph(&mut state.inner, id)?;
        state.node_mut(id).params = Arc::new(params);
        state.node(id).refresh_argument_list();
        Ok(())
    })
}
