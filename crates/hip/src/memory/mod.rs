//! Memory, and how HIP's calls get and release it.

pub mod advice;
pub mod array;
pub mod copy;
pub mod fill;
pub mod gauge;
pub mod graph_owned;
pub mod mapping;
pub mod peers;
pub mod pool;
pub mod table;
pub mod virtual_memory;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use aqlgraph::raw::{Grain, Memory, MemoryKind};

pub use self::copy::{Memcpy, SymbolCopy};
pub use self::fill::Memset;
use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::runtime::Runtime;

/// Of every allocation, and of the rows of a pitched one.
pub const ALIGNMENT: usize = 256;

/// Memory that is in no table yet.
pub fn obtain(context: &Context, kind: MemoryKind, bytes: usize) -> Result<Memory> {
    obtain_with(context, kind, usual_grain(kind), bytes, ALIGNMENT)
}

pub fn usual_grain(kind: MemoryKind) -> Grain {
    if kind == MemoryKind::Device { Grain::Coarse } else { Grain::Fine }
}

pub fn obtain_with(
    context: &Context,
    kind: MemoryKind,
    grain: Grain,
    bytes: usize,
    align: usize,
) -> Result<Memory> {
    let attempt = || {
        if kind == MemoryKind::Device {
            check_room(context, bytes)?;
        }
        Ok(Memory::with_grain(&context.device, kind, grain, bytes, align)?)
    };
    attempt().or_else(|_: Error| {
        pool::trim_all();
        attempt()
    })
}

/// An operating system may promise more than it has.
fn check_room(context: &Context, bytes: usize) -> Result {
    if bytes > free_bytes(context) {
        return Err(Code::OutOfMemory.because(format_args!("cannot allocate {bytes} bytes")));
    }
    Ok(())
}

/// The device's memory, less what this process has of it. All CPU devices draw on the same.
pub fn free_bytes(context: &Context) -> usize {
    let sharers = context.runtime.open_contexts().filter(|it| it.shares_engine_with(context));
    // Relaxed: see `Context`.
    let allocated = sharers.map(|it| it.allocated_bytes.load(Ordering::Relaxed)).sum();
    context.properties().total_bytes.saturating_sub(allocated)
}

/// Waits until no work that HIP makes a free wait for can be using memory of this `kind`: that of
/// the device that owns it or, for the host's memory, that of all devices.
pub fn wait_before_free(owner: &Context, kind: MemoryKind) -> Result {
    let contexts = owner.runtime.open_contexts();
    contexts
        .filter(|&it| it == owner || kind != MemoryKind::Device)
        .try_for_each(|it| it.streams.synchronize())
}

/// Keeps `kept` until the work that any device has been given is over, without waiting for that.
pub fn keep_for_work(runtime: &Runtime, kept: impl Send + Sync + 'static) {
    let kept = Arc::new(kept);
    runtime.open_contexts().for_each(|context| context.streams.keep_alive(&kept));
}

/// Frees all that the program has allocated on a device. No work is in flight there.
pub fn free_all(context: &Context) {
    let blocks = table::remove_allocations(context);
    keep_for_work(context.runtime, blocks);
    array::destroy_all(context);
    context.graph_pool.free_all();
    pool::destroy_all(context);
}
