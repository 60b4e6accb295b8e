//! Fills on streams.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use aqlgraph::raw::{self, MemoryKind};

use super::copy::When;
use crate::abi::{FillParams, PitchedPtr, Size3};
use crate::call::call;
use crate::error::Code;
use crate::graph::Params;
use crate::handle::Handle;
use crate::memory::Memset;
use crate::memory::table::{self, Block};
use crate::stream::{Stream, capture};

const NOW: When = When::Now(Handle::NULL);

fn fill(params: FillParams, depth: usize, rows_per_slice: usize, when: When) -> Code {
    call(|context| {
        let (When::Now(stream) | When::Later(stream)) = when;
        let stream = Stream::of(context, stream)?;
        if let When::Now(_) = when {
            capture::refuse(&stream)?;
        }
        if [params.width, params.height, depth].contains(&0) {
            return Ok(());
        }
        let fill = Memset::slices(params, depth, rows_per_slice)?;
        // Like AMD's runtime, it returns early only from the start of device memory.
        let is_unhurried = |block: Arc<Block>| {
            block.kind == MemoryKind::Device && block.range.start == params.target
// Relaxed: see `Block`.
&& !block.is_synchronous.load(Ordering::Relaxed)
        };
        let waits =
            matches!(when, When::Now(_)) && !table::find(params.target).is_some_and(is_unhurried);
        if waits {
            raw::check_may_wait()?;
        }
        stream.enqueue(Params::Fill(fill))?;
        if waits { stream.fence()?.wait() } else { Ok(()) }
    })
}

pub fn linear(target: usize, value: u32, element_bytes: u32, width: usize, when: When) -> Code {
    fill(FillParams { target, element_bytes, height: 1, pitch: 0, value, width }, 1, 1, when)
}

pub fn rows(
    target: usize,
    pitch: usize,
    value: u32,
    [width, height]: [usize; 2],
    when: When,
) -> Code {
    fill(FillParams { target, element_bytes: 1, height, pitch, value, width }, 1, height, when)
}

pub fn boxed(pointer: PitchedPtr, value: u32, extent: Size3, when: When) -> Code {
    let (PitchedPtr { address: target, pitch, .. }, [width, height, depth]) = (pointer, extent.0);
    fill(
        FillParams { target, element_bytes: 1, height, pitch, value, width },
        depth,
        pointer.height,
        when,
    )
}

#[unsafe(no_mangle)]
extern "C" fn hipMemset(target: usize, value: u32, count: usize) -> Code {
    linear(target, value, 1, count, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemsetAsync(target: usize, value: u32, count: usize, stream: Handle) -> Code {
    linear(target, value, 1, count, When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD8(target: usize, value: u8, count: usize) -> Code {
    linear(target, value.into(), 1, count, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD8Async(target: usize, value: u8, count: usize, stream: Handle) -> Code {
    linear(target, value.into(), 1, count, When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD16(target: usize, value: u16, count: usize) -> Code {
    linear(target, value.into(), 2, count, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD16Async(target: usize, value: u16, count: usize, stream: Handle) -> Code {
    linear(target, value.into(), 2, count, When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD32(target: usize, value: u32, count: usize) -> Code {
    linear(target, value, 4, count, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD32Async(target: usize, value: u32, count: usize, stream: Handle) -> Code {
    linear(target, value, 4, count, When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemset2D(
    target: usize,
    pitch: usize,
    value: u32,
    width: usize,
    height: usize,
) -> Code {
    rows(target, pitch, value, [width, height], NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemset2DAsync(
    target: usize,
    pitch: usize,
    value: u32,
    width: usize,
    height: usize,
    stream: Handle,
) -> Code {
    rows(target, pitch, value, [width, height], When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemset3D(pointer: PitchedPtr, value: u32, extent: Size3) -> Code {
    boxed(pointer, value, extent, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemset3DAsync(
    pointer: PitchedPtr,
    value: u32,
    extent: Size3,
    stream: Handle,
) -> Code {
    boxed(pointer, value, extent, When::Later(stream))
}

/// Its width counts elements.
fn element_rows(
    target: usize,
    pitch: usize,
    (value, element_bytes): (u32, u32),
    [width, height]: [usize; 2],
    when: When,
) -> Code {
    fill(FillParams { target, element_bytes, height, pitch, value, width }, 1, height, when)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD2D8(
    target: usize,
    pitch: usize,
    value: u8,
    width: usize,
    height: usize,
) -> Code {
    element_rows(target, pitch, (value.into(), 1), [width, height], NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD2D8Async(
    target: usize,
    pitch: usize,
    value: u8,
    width: usize,
    height: usize,
    stream: Handle,
) -> Code {
    element_rows(target, pitch, (value.into(), 1), [width, height], When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD2D16(
    target: usize,
    pitch: usize,
    value: u16,
    width: usize,
    height: usize,
) -> Code {
    element_rows(target, pitch, (value.into(), 2), [width, height], NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD2D16Async(
    target: usize,
    pitch: usize,
    value: u16,
    width: usize,
    height: usize,
    stream: Handle,
) -> Code {
    element_rows(target, pitch, (value.into(), 2), [width, height], When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD2D32(
    target: usize,
    pitch: usize,
    value: u32,
    width: usize,
    height: usize,
) -> Code {
    element_rows(target, pitch, (value, 4), [width, height], NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD2D32Async(
    target: usize,
    pitch: usize,
    value: u32,
    width: usize,
    height: usize,
    stream: Handle,
) -> Code {
    element_rows(target, pitch, (value, 4), [width, height], When::Later(stream))
}
