//! Host functions in stream order.

use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aqlgraph::raw::Work;

use crate::abi::{HostFn, HostParams};
use crate::call::call;
use crate::error::{Code, require};
use crate::graph::Params;
use crate::handle::Handle;
use crate::stream::{Stream, capture};

/// `hipStreamCallback_t`.
pub type Callback = unsafe extern "C" fn(Handle, Code, *mut c_void);

/// A callback that is called once: in its turn or, if a failure skips that, when it is let go.
struct Due {
    callback: Callback,
    stream: Handle,
    data: usize,
    is_due: AtomicBool,
}

impl Due {
    fn take(&self) -> bool {
        // Relaxed: the last `Arc` to go is ordered after every other's use.
        self.is_due.swap(false, Ordering::Relaxed)
    }

    fn call(&self, status: Code) {
        if self.take() {
            // SAFETY: the program gave this function for this data.
            unsafe { (self.callback)(self.stream, status, with_exposed_provenance_mut(self.data)) }
        }
    }
}

impl Drop for Due {
    fn drop(&mut self) {
        self.call(Code::LaunchFailure);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn hipLaunchHostFunc(stream: Handle, function: Option<HostFn>, data: usize) -> Code {
    call(|context| {
        let params = Params::host(HostParams { function, data })?;
        Stream::of(context, stream)?.enqueue(params).map(drop)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamAddCallback(
    handle: Handle,
    callback: Option<Callback>,
    data: usize,
    flags: u32,
) -> Code {
    call(|context| {
        require(flags == 0)?;
        let callback = callback.ok_or(Code::InvalidValue)?;
        let stream = Stream::of(context, handle)?;
        capture::refuse(&stream)?;
        let due = Arc::new(Due { callback, stream: handle, data, is_due: AtomicBool::new(true) });
        let in_work = Arc::clone(&due);
        let work =
            Work::host(&stream.context.device, "callback", move || in_work.call(Code::SUCCESS));
        let submitted = stream.submit(|stream| work?.submit(stream));
        submitted.inspect_err(|_| _ = due.take())
    })
}
