//! Memory, and how HIP's calls get and release it.

pub mod array;
pub mod copy;
pub mod fill;
pub mod gauge;
pub mod graph_owned;
pub mod pool;
pub mod table;

use aqlgraph::raw::{Memory, MemoryKind};

pub use self::copy::{Memcpy, SymbolCopy};
pub use self::fill::Memset;
use crate::context::Context;
use crate::error::{Code, Result};

/// Of every allocation, and of the rows of a pitched one.
pub const ALIGNMENT: usize = 256;

/// Memory that is in no table yet.
pub fn obtain(context: &Context, kind: MemoryKind, bytes: usize) -> Result<Memory> {
    obtain_beside_pool(context, kind, bytes).or_else(|_| {
        pool::trim_to(0);
        obtain_beside_pool(context, kind, bytes)
    })
}

/// Without making the pool give back what it keeps idle.
fn obtain_beside_pool(context: &Context, kind: MemoryKind, bytes: usize) -> Result<Memory> {
    // An operating system may promise more than it has.
    if kind == MemoryKind::Device && bytes > free_bytes(context) {
        return Err(Code::OutOfMemory.because(format_args!("cannot allocate {bytes} bytes")));
    }
    Ok(Memory::new(&context.device, kind, bytes, ALIGNMENT)?)
}

/// The device's memory, less what this process has of it.
pub fn free_bytes(context: &Context) -> usize {
    context.properties().total_bytes.saturating_sub(table::device_bytes())
}

/// Frees all that the program has allocated. No work is in flight.
pub fn free_all() {
    table::remove_allocations();
    array::destroy_all();
    graph_owned::free_all();
    pool::trim_to(0);
}
