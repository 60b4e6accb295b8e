//! The sizes of a kernel's stack and heap.

use std::sync::atomic::Ordering;

use aqlgraph::raw;

use crate::call::call;
use crate::error::{Code, Error, require};
use crate::pointer::Out;

const STACK: i32 = 0;
const HEAP: i32 = 2;

/// On the CPU a thread always has this much stack, so its limit is only remembered.
const MOST_CPU_STACK_BYTES: usize = 512 << 10;

fn unknown(limit: i32) -> Error {
    if limit > HEAP { Code::InvalidValue } else { Code::UnsupportedLimit }.into()
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetLimit(bytes: Out<usize>, limit: i32) -> Code {
    call(|context| {
        bytes.put(|| match (limit, raw::stack_bytes(&context.device)) {
            (STACK, Some(bytes)) => Ok(bytes as usize),
            // Relaxed, here and below: see `Context`.
            (STACK, None) => Ok(context.cpu_stack_bytes.load(Ordering::Relaxed)),
            (HEAP, _) => Ok(context.properties().total_bytes),
            _ => Err(unknown(limit)),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetLimit(limit: i32, bytes: usize) -> Code {
    call(|context| match limit {
        STACK if context.runtime.is_cpu => require(bytes <= MOST_CPU_STACK_BYTES)
            .map(|()| context.cpu_stack_bytes.store(bytes, Ordering::Relaxed)),
        STACK => Ok(raw::set_stack_bytes(&context.device, bytes)?),
        // The heap grows for as long as the device has memory.
        HEAP => require(bytes <= context.properties().total_bytes),
        _ => Err(unknown(limit)),
    })
}
