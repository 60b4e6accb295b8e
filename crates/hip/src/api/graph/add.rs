//! Adding the nodes that `set` does not describe.

use super::conditional::Place;
use super::set::tagged;
use crate::abi::{AllocParams, Tagged, node_type};
use crate::error::{Code, require};
use crate::graph::{Graph, Params};
use crate::handle::Handle;
use crate::pointer::{In, Out};

#[unsafe(no_mangle)]
extern "C" fn hipGraphAddEmptyNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
) -> Code {
    Place(node, graph, after, count).add(|_, graph, after| graph.add(after, Params::Empty))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphAddChildGraphNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    child: Handle,
) -> Code {
    Place(node, graph, after, count)
        .add(|_, graph, after| graph.add_child(after, Graph::of(child)?, Params::Child))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphAddMemAllocNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    params: Out<AllocParams>,
) -> Code {
    Place(node, graph, after, count).add(|_, graph, after| {
        let given = params.read()?;
        let added = graph.add_allocation(after, given);
        params.offer(AllocParams { address: added.as_ref().map_or(0, |added| added.1), ..given });
        Ok(added?.0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphAddMemFreeNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    address: usize,
) -> Code {
    Place(node, graph, after, count).add(|_, graph, nodes| {
        require(after.is_null() || count > 0)?;
        graph.add(nodes, Params::free(address)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvGraphAddMemFreeNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    address: usize,
) -> Code {
    hipGraphAddMemFreeNode(node, graph, after, count, address)
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphAddNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    params: Out<Tagged<()>>,
) -> Code {
    if params.read().is_ok_and(|params| params.tag[0] == node_type::ALLOC) {
        return hipGraphAddMemAllocNode(node, graph, after, count, params.member());
    }
    Place(node, graph, after, count).add(|context, graph, after| match params.read()?.tag[0] {
        node_type::GRAPH => {
            graph.add_child(after, Graph::of(params.member().read()?)?, Params::Child)
        }
        node_type::FREE => graph.add(after, Params::free(params.member().read()?)?),
        node_type::EMPTY => graph.add(after, Params::Empty),
        _ => graph.add(after, tagged(context, params)?),
    })
}
