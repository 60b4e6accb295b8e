//! Reading a node's parameters back.

use crate::abi::{
    AllocParams, CopyParams, Dim3, DriverCopyParams, FillParams, HostParams, KernelParams,
};
use crate::call::call;
use crate::error::Code;
use crate::graph::{Params, params_of, with_node};
use crate::handle::Handle;
use crate::pointer::Out;
use crate::stream::values::BatchParams;

/// Each gives `$value` for a node that matches `$pattern`, and refuses any other.
macro_rules! getters {
    ($($name:ident -> $type:ty { $pattern:pat => $value:expr })+) => {$(
        #[unsafe(no_mangle)]
        #[allow(unreachable_patterns, reason = "one takes any node")]
        extern "C" fn $name(node: Handle, result: Out<$type>) -> Code {
            call(|_| match &*params_of(node)? {
                $pattern => result.write($value),
                _ => Err(Code::InvalidValue.into()),
            })
        }
    )+};
}

getters! {
    hipGraphNodeGetType -> u32 { params => params.node_type() }
    hipGraphMemcpyNodeGetParams -> CopyParams { Params::Copy(copy) => copy.params }
    hipDrvGraphMemcpyNodeGetParams -> DriverCopyParams { Params::Copy(copy) => copy.driver_params() }
    hipGraphMemsetNodeGetParams -> FillParams { Params::Fill(fill) => fill.params }
    hipGraphHostNodeGetParams -> HostParams {
        &Params::Host(function, data) => HostParams { function: Some(function), data }
    }
    hipGraphBatchMemOpNodeGetParams -> BatchParams<usize> { Params::Batch(batch) => batch.given() }
    hipGraphEventRecordNodeGetEvent -> Handle { Params::Record(event) => event.handle }
    hipGraphEventWaitNodeGetEvent -> Handle { Params::Wait(event) => event.handle }
    hipGraphMemAllocNodeGetParams -> AllocParams { &Params::Allocate(params, _) => params }
    hipGraphMemFreeNodeGetParams -> usize { Params::Free(memory) => memory.address() }
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphKernelNodeGetParams(node: Handle, result: Out<KernelParams<usize>>) -> Code {
    call(|_| {
        with_node(node, |state, id| {
            let params = std::sync::Arc::clone(&state.node(id).params);
            let Params::Kernel(launch) = &*params else { return Err(Code::InvalidValue.into()) };
            let dim3 = |sizes: [usize; 3]| Dim3(sizes.map(|size| size as u32));
            result.write(KernelParams {
                block: dim3(launch.grid.group_size()),
                extra: 0,
                function: launch.named,
                grid: dim3(launch.grid.group_count()),
                args: state.node_mut(id).argument_list_for(launch),
                shared_bytes: launch.grid.shared_bytes() as u32,
            })
        })
    })
}
