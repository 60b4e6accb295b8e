//! The kinds of node that can be added, changed in a graph, and changed in an exec.

use std::sync::Arc;

use aqlgraph::raw;

use super::conditional::Place;
use crate::abi::{
    CopyParams, Direction, DriverCopyParams, DriverFillParams, FillParams, HostParams,
    KernelParams, Tagged, node_type,
};
use crate::call::call;
use crate::code::Launch;
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::graph::exec::Exec;
use crate::graph::nested::duplicate_all;
use crate::graph::{Graph, Params, destroy, graph_of, with_node};
use crate::handle::Handle;
use crate::memory::{Memcpy, Memset, SymbolCopy};
use crate::pointer::{In, Out};

fn set(
    context: &'static Context,
    node: Handle,
    describe: impl FnOnce() -> Result<Params>,
) -> Result {
    let is_cooperative = with_node(node, |state, id| Ok(state.node(id).params.is_cooperative()))?;
    let mut params = describe()?;
    if is_cooperative {
        params.keep_cooperative(context)?;
    }
    replace(context, node, params)
}

pub(super) fn replace(context: &'static Context, node: Handle, params: Params) -> Result {
    params.check_change()?;
    let work = params.work(context)?.ok_or(Code::InvalidValue)?;
    with_node(node, |state, id| {
        require(state.node(id).params.is_same_kind(&params))?;
        work.set_in_graph(&mut state.inner, id)?;
        state.node_mut(id).params = Arc::new(params);
        state.node(id).refresh_lent();
        Ok(())
    })
}

/// For each way to describe a node: the functions that add it, set it, and set it in an exec.
macro_rules! node_functions {
    ($($add:ident, $set:ident, $set_in_exec:ident:
        |$context:pat_param, $($arg:ident: $type:ty),+| $describe:expr;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $add(
            node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, $($arg: $type),+
        ) -> Code {
            Place(node, graph, after, count).add(|context, graph, after| {
                let describe = |$context| $describe;
                graph.add(after, describe(context)?)
            })
        }

        #[unsafe(no_mangle)]
        extern "C" fn $set(node: Handle, $($arg: $type),+) -> Code {
            let describe = |$context| $describe;
            call(|context| set(context, node, || describe(context)))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $set_in_exec(exec: Handle, node: Handle, $($arg: $type),+) -> Code {
            let describe = |$context| $describe;
            call(|context| Exec::of(exec)?.set(node, || describe(context)))
        }
    )+};
}

node_functions! {
    hipGraphAddKernelNode, hipGraphKernelNodeSetParams, hipGraphExecKernelNodeSetParams:
        |context, params: In<KernelParams>| kernel(context, params.read()?);
    hipGraphAddMemcpyNode, hipGraphMemcpyNodeSetParams, hipGraphExecMemcpyNodeSetParams:
        |_, params: In<CopyParams>| Memcpy::boxed(params.read()?).map(Params::copy);
    hipDrvGraphAddMemcpyNode, hipDrvGraphMemcpyNodeSetParams, hipDrvGraphExecMemcpyNodeSetParams:
        |_, params: In<DriverCopyParams>| Memcpy::from_driver(params.read()?).map(Params::copy);
    hipGraphAddMemcpyNode1D, hipGraphMemcpyNodeSetParams1D, hipGraphExecMemcpyNodeSetParams1D:
        |_, target: usize, source: usize, bytes: usize, direction: Direction|
            one_row(Memcpy::linear(target, source, bytes, direction));
    hipGraphAddMemcpyNodeToSymbol, hipGraphMemcpyNodeSetParamsToSymbol,
    hipGraphExecMemcpyNodeSetParamsToSymbol:
        |context, symbol: usize, source: usize, bytes: usize, offset: usize, direction: Direction|
            one_row(Memcpy::symbol(context, SymbolCopy { symbol, bytes, offset, direction }, source, false));
    hipGraphAddMemcpyNodeFromSymbol, hipGraphMemcpyNodeSetParamsFromSymbol,
    hipGraphExecMemcpyNodeSetParamsFromSymbol:
        |context, target: usize, symbol: usize, bytes: usize, offset: usize, direction: Direction|
            one_row(Memcpy::symbol(context, SymbolCopy { symbol, bytes, offset, direction }, target, true));
    hipGraphAddMemsetNode, hipGraphMemsetNodeSetParams, hipGraphExecMemsetNodeSetParams:
        |_, params: In<FillParams>| Memset::for_node(params.read()?).map(Params::Fill);
    hipGraphAddHostNode, hipGraphHostNodeSetParams, hipGraphExecHostNodeSetParams:
        |_, params: In<HostParams>| Params::host(params.read()?);
    hipGraphAddEventRecordNode, hipGraphEventRecordNodeSetEvent, hipGraphExecEventRecordNodeSetEvent:
        |_, event: Handle| Params::record(event);
    hipGraphAddEventWaitNode, hipGraphEventWaitNodeSetEvent, hipGraphExecEventWaitNodeSetEvent:
        |_, event: Handle| Params::wait(event);
}

fn kernel(context: &'static Context, params: KernelParams) -> Result<Params> {
    require(params.function != 0)?;
    Launch::new(context, params).map(Params::Kernel)
}

fn one_row(copy: Result<Memcpy>) -> Result<Params> {
    copy?.for_node().map(Params::copy)
}

fn driver_fill(params: In<DriverFillParams>) -> Result<Params> {
    Memset::for_node(params.read()?.into()).map(Params::Fill)
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvGraphAddMemsetNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    params: In<DriverFillParams>,
) -> Code {
    Place(node, graph, after, count).add(|_, graph, after| graph.add(after, driver_fill(params)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvGraphExecMemsetNodeSetParams(
    exec: Handle,
    node: Handle,
    params: In<DriverFillParams>,
) -> Code {
    call(|_| Exec::of(exec)?.set(node, || driver_fill(params)))
}

/// What a `hipGraphNodeParams` describes, if it is of one of the kinds above.
pub(super) fn tagged(context: &'static Context, params: Out<Tagged<()>>) -> Result<Params> {
    match params.read()?.tag[0] {
        node_type::KERNEL => kernel(context, params.member().read()?),
        // Its parameters come after four words of flags.
        node_type::COPY => {
            Memcpy::boxed(params.member::<Tagged<_>>().read()?.params).map(Params::copy)
        }
        node_type::FILL => Memset::for_node(params.member().read()?).map(Params::Fill),
        node_type::HOST => Params::host(params.member().read()?),
        node_type::RECORD => Params::record(params.member().read()?),
        node_type::WAIT => Params::wait(params.member().read()?),
        node_type::SIGNAL_SEMAPHORE | node_type::WAIT_SEMAPHORE => Err(Code::NotSupported.into()),
        _ => Err(Code::InvalidValue.into()),
    }
}

fn set_child(node: Handle, child: Handle) -> Result {
    let mut graphs = duplicate_all(&[Graph::of(child)?], graph_of(node)?.depth + 1)?;
    let replaced = with_node(node, |state, id| {
        raw::set_child(&mut state.inner, id, &graphs[0].lock().inner)?;
        std::mem::swap(&mut state.node_mut(id).graphs, &mut graphs);
        Ok(())
    });
    destroy(graphs[0].handle);
    replaced
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeSetParams(node: Handle, params: Out<Tagged<()>>) -> Code {
    call(|context| match params.read()?.tag[0] {
        node_type::GRAPH => set_child(node, params.member().read()?),
        _ => set(context, node, || tagged(context, params)),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphExecNodeSetParams(
    exec: Handle,
    node: Handle,
    params: Out<Tagged<()>>,
) -> Code {
    call(|context| match params.read()?.tag[0] {
        node_type::GRAPH => Exec::of(exec)?.set_child(node, params.member().read()?),
        _ => Exec::of(exec)?.set(node, || tagged(context, params)),
    })
}
