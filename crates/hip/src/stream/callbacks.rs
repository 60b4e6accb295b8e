//! Host functions in stream order.

use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;

use aqlgraph::raw::Work;

use super::{Stream, capture};
use crate::abi::{HostFn, HostParams};
use crate::call::call;
use crate::error::{Code, require};
use crate::graph::Params;
use crate::handle::Handle;

/// `hipStreamCallback_t`.
pub type Callback = unsafe extern "C" fn(Handle, Code, *mut c_void);

#[unsafe(no_mangle)]
pub extern "C" fn hipLaunchHostFunc(stream: Handle, function: Option<HostFn>, data: usize) -> Code {
    call(|runtime| {
        let params = Params::host(HostParams { function, data })?;
        Stream::of(runtime, stream)?.enqueue(runtime, params).map(drop)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamAddCallback(
    handle: Handle,
    callback: Option<Callback>,
    data: usize,
    flags: u32,
) -> Code {
    call(|runtime| {
        require(flags == 0)?;
        let callback = callback.ok_or(Code::InvalidValue)?;
        let stream = Stream::of(runtime, handle)?;
        capture::refuse(&stream)?;
        let work = Work::host(&runtime.device, "callback", move || {
            // SAFETY: the program gave this function for this data.
            unsafe { callback(handle, Code::SUCCESS, with_exposed_provenance_mut(data)) }
        })?;
        stream.submit(runtime, |stream| work.submit(stream))
    })
}
