//! Instantiating, launching and updating execs.

use std::ffi::c_char;

use crate::call::call;
use crate::error::{Code, Result, require};
use crate::graph::Graph;
use crate::graph::exec::{AUTO_FREE_ON_LAUNCH, EXECS, Exec};
use crate::handle::Handle;
use crate::pointer::Out;
use crate::stream::{Stream, capture};

const UPLOAD: u64 = 2;
const DEVICE_LAUNCH: u64 = 4;
const USE_NODE_PRIORITY: u64 = 8;

/// `hipGraphInstantiateParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct InstantiateParams {
    error_node: Handle,
    flags: u64,
    result: u32,
    upload_stream: Handle,
}

fn instantiate(exec: Out<Handle>, graph: Handle, flags: u64, known_flags: u64) -> Result {
    require(flags & !(known_flags | AUTO_FREE_ON_LAUNCH | USE_NODE_PRIORITY) == 0)?;
    require(flags.count_ones() <= 1)?;
    exec.put(|| Exec::instantiate(&*Graph::of(graph)?, flags))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphInstantiate(
    exec: Out<Handle>,
    graph: Handle,
    error_node: Out<Handle>,
    log: Out<c_char>,
    log_bytes: usize,
) -> Code {
    call(|_| {
        instantiate(exec, graph, 0, 0).inspect_err(|error| {
            error_node.offer(Handle::NULL);
            log.offer_text(log_bytes, error.cause.as_deref().unwrap_or_default());
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphInstantiateWithFlags(exec: Out<Handle>, graph: Handle, flags: u64) -> Code {
    call(|_| instantiate(exec, graph, flags, 0))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphInstantiateWithParams(
    exec: Out<Handle>,
    graph: Handle,
    params: Out<InstantiateParams>,
) -> Code {
    call(|context| {
        let given = params.read()?;
        let stream = if given.flags & UPLOAD == 0 { Handle::NULL } else { given.upload_stream };
        let outcome = Stream::of(context, stream)
            .map_err(|why| why.recoded(Code::ContextIsDestroyed, Code::InvalidValue))
            .and_then(|_| instantiate(exec, graph, given.flags, UPLOAD | DEVICE_LAUNCH));
        let result = outcome.is_err().into();
        params.offer(InstantiateParams { error_node: Handle::NULL, result, ..given });
        outcome
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphExecGetFlags(exec: Handle, flags: Out<u64>) -> Code {
    call(|_| flags.write(Exec::of(exec)?.flags))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphExecDestroy(exec: Handle) -> Code {
    call(|_| require(EXECS.remove(exec).is_some()))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGraphLaunch(exec: Handle, stream: Handle) -> Code {
    call(|context| {
        let (exec, stream) = (Exec::of(exec)?, Stream::of(context, stream)?);
        capture::refuse(&stream)?;
        exec.launch(&stream)
    })
}

/// Instantiation has put all that a launch needs in place.
#[unsafe(no_mangle)]
extern "C" fn hipGraphUpload(exec: Handle, stream: Handle) -> Code {
    call(|context| Exec::of(exec).and(Stream::of(context, stream)).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphExecUpdate(
    exec: Handle,
    graph: Handle,
    error_node: Out<Handle>,
    result: Out<u32>,
) -> Code {
    call(|_| {
        require(!error_node.is_null() && !result.is_null())?;
        let refusal = Exec::of(exec)?.update(&*Graph::of(graph)?).err();
        error_node.offer(refusal.as_ref().map_or(Handle::NULL, |refusal| refusal.node));
        result.offer(refusal.as_ref().map_or(0, |refusal| refusal.result));
        refusal.map_or(Ok(()), |refusal| Err(refusal.error))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphExecChildGraphNodeSetParams(
    exec: Handle,
    node: Handle,
    child: Handle,
) -> Code {
    call(|_| Exec::of(exec)?.set_child(node, child))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeSetEnabled(exec: Handle, node: Handle, is_enabled: u32) -> Code {
    call(|_| Exec::of(exec)?.enable(node, Some(is_enabled != 0)).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeGetEnabled(exec: Handle, node: Handle, is_enabled: Out<u32>) -> Code {
    call(|_| is_enabled.write(Exec::of(exec)?.enable(node, None)?.into()))
}
