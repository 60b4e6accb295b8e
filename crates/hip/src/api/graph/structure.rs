//! Graphs as wholes, and their edges.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aqlgraph::{Edge, NodeId, raw};

use crate::call::call;
use crate::error::{Code, Result, require};
use crate::graph::{Graph, Node, Params, State, destroy, graph_of, with_node};
use crate::handle::Handle;
use crate::pointer::{In, Out};
use crate::stream::capture;

#[unsafe(no_mangle)]
extern "C" fn hipGraphCreate(graph: Out<Handle>, flags: u32) -> Code {
    call(|context| {
        require(flags == 0).and_then(|()| graph.put(|| Ok(Graph::create(context).handle)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphDestroy(graph: Handle) -> Code {
    call(|_| {
        require(graph != Handle::NULL)?;
        Code::IllegalState.unless(Graph::of(graph).is_ok() && !capture::is_building(graph))?;
        // A child graph loses its handle, and goes on as a part of its node.
        destroy(graph);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphClone(clone: Out<Handle>, graph: Handle) -> Code {
    call(|_| clone.put(|| Ok(Graph::of(graph)?.duplicate(0)?.handle)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeFindInClone(found: Out<Handle>, node: Handle, clone: Handle) -> Code {
    call(|_| {
        let original = graph_of(node)?.handle;
        let (id, lineage) = with_node(node, |state, id| Ok((id, state.node(id).lineage)))?;
        let clone = Graph::of(clone)?;
        let state = clone.lock();
        require(state.original.is_some() && original != clone.handle)?;
        // A copy has the same index.
        let copy = state.nodes.get(id.index()).and_then(Option::as_ref);
        found.write(copy.filter(|copy| copy.lineage == lineage).ok_or(Code::InvalidValue)?.handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphDestroyNode(node: Handle) -> Code {
    call(|_| with_node(node, State::remove_node).map(drop))
}

fn change_edges(
    graph: Handle,
    [from, to]: [In<Handle>; 2],
    count: usize,
    change: fn(&mut State, &[(NodeId, NodeId)]) -> Result,
) -> Code {
    call(|_| {
        let graph = Graph::of(graph)?;
        let state = &mut *graph.lock();
        let edge = |nth| Ok((state.id_of(from.read_at(nth)?)?, state.id_of(to.read_at(nth)?)?));
        let edges = (0..count).map(edge).collect::<Result<Vec<_>>>()?;
        change(state, &edges)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphAddDependencies(
    graph: Handle,
    from: In<Handle>,
    to: In<Handle>,
    count: usize,
) -> Code {
    change_edges(graph, [from, to], count, State::add_edges)
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphRemoveDependencies(
    graph: Handle,
    from: In<Handle>,
    to: In<Handle>,
    count: usize,
) -> Code {
    change_edges(graph, [from, to], count, State::remove_edges)
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Code {
    call(|_| {
        let graph = Graph::of(graph)?;
        let state = graph.lock();
        nodes.write_list(count, state.inner.len(), || Ok(state.in_order().map(|node| node.handle)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Code {
    call(|_| {
        let graph = Graph::of(graph)?;
        let state = graph.lock();
        nodes.write_list(count, state.roots.len(), || Ok(state.roots.iter().copied()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphGetEdges(
    graph: Handle,
    from: Out<Handle>,
    to: Out<Handle>,
    count: Out<usize>,
) -> Code {
    call(|_| {
        require(from.is_null() == to.is_null())?;
        let graph = Graph::of(graph)?;
        let state = graph.lock();
        let (room, state) = (count.read()?, &*state);
        let ends = |end: fn(&Edge) -> NodeId| {
            Ok(state.inner.edges().iter().map(move |edge| state.node(end(edge)).handle))
        };
        from.write_list(count, state.edge_count, || ends(|edge| edge.from))?;
        count.offer(room);
        to.write_list(count, state.edge_count, || ends(|edge| edge.to))
    })
}

type Neighbours = fn(&mut aqlgraph::Graph, NodeId) -> aqlgraph::Result<Vec<NodeId>>;

fn list_neighbours(
    node: Handle,
    (len, list): (fn(&Node) -> usize, Neighbours),
    nodes: Out<Handle>,
    count: Out<usize>,
) -> Code {
    call(|_| {
        with_node(node, |state, id| {
            nodes.write_list(count, len(state.node(id)), || {
                Ok(list(&mut state.inner, id)?.into_iter().map(|id| state.node(id).handle))
            })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeGetDependencies(
    node: Handle,
    nodes: Out<Handle>,
    count: Out<usize>,
) -> Code {
    list_neighbours(node, (|node| node.dependencies, raw::dependencies), nodes, count)
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeGetDependentNodes(
    node: Handle,
    nodes: Out<Handle>,
    count: Out<usize>,
) -> Code {
    list_neighbours(node, (|node| node.dependents, raw::dependents), nodes, count)
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphChildGraphNodeGetGraph(node: Handle, graph: Out<Handle>) -> Code {
    call(|_| {
        with_node(node, |state, id| {
            require(matches!(*state.node(id).params, Params::Child))?;
            graph.write(state.node(id).graphs[0].handle)
        })
    })
}

/// It writes the engine's drawing, whatever the flags.
#[unsafe(no_mangle)]
extern "C" fn hipGraphDebugDotPrint(graph: Handle, path: In<c_char>) -> Code {
    call(|_| {
        let (graph, path) =
            (Graph::of(graph)?, Path::new(OsStr::from_bytes(path.text()?.to_bytes())));
        let state = &mut *graph.lock();
        state.refresh_children()?;
        let unwritten =
            |why| Code::OperatingSystem.because(format_args!("{}: {why}", path.display()));
        std::fs::write(path, state.inner.to_dot()).map_err(unwritten)
    })
}
