//! The kinds of node that can be added, changed in a graph, and changed in an exec.

use super::conditional::Place;
use crate::abi::{
    self, CopyParams, Direction, DriverCopyParams, DriverFillParams, FillParams, HostParams,
    KernelParams, Tagged, node_type,
};
use crate::call::call;
use crate::code::Launch;
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::graph::edit::{set_child, set_params};
use crate::graph::exec::Exec;
use crate::graph::{Graph, Params};
use crate::handle::Handle;
use crate::memory::{Memcpy, Memset, SymbolCopy};
use crate::pointer::{In, Out};
use crate::stream::values::{Batch, BatchParams};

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
            call(|context| set_params(node, || describe(context)))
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
    hipGraphAddBatchMemOpNode, hipGraphBatchMemOpNodeSetParams, hipGraphExecBatchMemOpNodeSetParams:
        |_, params: In<BatchParams>| Batch::new(params.read()?).map(Params::Batch);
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

/// HIP 7 gives the driver's functions the struct of the runtime's.
fn driver_fill(params: In<DriverFillParams>) -> Result<Params> {
    let params = if abi::is_hip_7() { params.cast().read()? } else { params.read()?.into() };
    Memset::for_node(params).map(Params::Fill)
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

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeSetParams(node: Handle, params: Out<Tagged<()>>) -> Code {
    call(|context| match params.read()?.tag[0] {
        node_type::GRAPH => set_child(node, Graph::of(params.member().read()?)?, Params::Child),
        _ => set_params(node, || tagged(context, params)),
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
