//! The `_spt` functions, for programs whose default stream is each thread's own.

use super::code::launch::{hipLaunchCooperativeKernel, hipLaunchKernel};
use super::graph::exec::hipGraphLaunch;
use super::memory::array_copy::{self, End, hipMemcpy2DFromArrayAsync, hipMemcpy2DToArrayAsync};
use super::memory::copy::{
    self, When, hipMemcpy2DAsync, hipMemcpy3DAsync, hipMemcpyAsync, hipMemcpyFromSymbolAsync,
    hipMemcpyToSymbolAsync, with_symbol,
};
use super::memory::fill::{self, hipMemset2DAsync, hipMemset3DAsync, hipMemsetAsync};
use super::stream::callbacks::{Callback, hipLaunchHostFunc, hipStreamAddCallback};
use super::stream::capture::{
    hipStreamBeginCapture, hipStreamEndCapture, hipStreamGetCaptureInfo,
    hipStreamGetCaptureInfo_v2, hipStreamIsCapturing,
};
use super::stream::event::{hipEventRecord, hipStreamWaitEvent};
use super::stream::lifetime::{
    hipStreamGetFlags, hipStreamGetPriority, hipStreamQuery, hipStreamSynchronize,
};
use crate::abi::{CopyParams, Dim3, Direction, HostFn, PitchedPtr, Size3};
use crate::error::Code;
use crate::handle::Handle;
use crate::memory::SymbolCopy;
use crate::pointer::{In, Out};
use crate::stream::PER_THREAD;

fn own_if_null(stream: Handle) -> Handle {
    if stream == Handle::NULL { PER_THREAD } else { stream }
}

/// Forwards each function, with `STREAM` in the place of its stream.
macro_rules! forward {
    ($($name:ident = $base:ident([$($before:ident: $b:ty),*] STREAM [$($after:ident: $a:ty),*]);)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($before: $b,)* stream: Handle, $($after: $a),*) -> Code {
            $base($($before,)* own_if_null(stream), $($after),*)
        }
    )+};
}

forward! {
    hipEventRecord_spt = hipEventRecord([event: Handle] STREAM []);
    hipGraphLaunch_spt = hipGraphLaunch([exec: Handle] STREAM []);
    hipLaunchHostFunc_spt = hipLaunchHostFunc([] STREAM [function: Option<HostFn>, data: usize]);
    hipLaunchCooperativeKernel_spt = hipLaunchCooperativeKernel(
        [function: usize, grid: Dim3, block: Dim3, args: In<In<u8>>, shared: u32] STREAM []);
    hipLaunchKernel_spt = hipLaunchKernel(
        [function: usize, grid: Dim3, block: Dim3, args: In<In<u8>>, shared: usize] STREAM []);
    hipMemcpyAsync_spt = hipMemcpyAsync(
        [target: usize, source: usize, bytes: usize, direction: Direction] STREAM []);
    hipMemcpy2DAsync_spt = hipMemcpy2DAsync(
        [target: usize, target_pitch: usize, source: usize, source_pitch: usize, width: usize,
         height: usize, direction: Direction] STREAM []);
    hipMemcpy2DToArrayAsync_spt = hipMemcpy2DToArrayAsync(
        [array: Handle, x: usize, y: usize, source: usize, pitch: usize, width: usize,
         height: usize, direction: Direction] STREAM []);
    hipMemcpy2DFromArrayAsync_spt = hipMemcpy2DFromArrayAsync(
        [target: usize, pitch: usize, array: Handle, x: usize, y: usize, width: usize,
         height: usize, direction: Direction] STREAM []);
    hipMemcpy3DAsync_spt = hipMemcpy3DAsync([params: In<CopyParams>] STREAM []);
    hipMemcpyFromSymbolAsync_spt = hipMemcpyFromSymbolAsync(
        [target: usize, symbol: usize, bytes: usize, offset: usize, direction: Direction] STREAM []);
    hipMemcpyToSymbolAsync_spt = hipMemcpyToSymbolAsync(
        [symbol: usize, source: usize, bytes: usize, offset: usize, direction: Direction] STREAM []);
    hipMemsetAsync_spt = hipMemsetAsync([target: usize, value: u32, count: usize] STREAM []);
    hipMemset2DAsync_spt = hipMemset2DAsync(
        [target: usize, pitch: usize, value: u32, width: usize, height: usize] STREAM []);
    hipMemset3DAsync_spt = hipMemset3DAsync([pointer: PitchedPtr, value: u32, extent: Size3] STREAM []);
    hipStreamAddCallback_spt = hipStreamAddCallback(
        [] STREAM [callback: Option<Callback>, data: usize, flags: u32]);
    hipStreamBeginCapture_spt = hipStreamBeginCapture([] STREAM [mode: u32]);
    hipStreamEndCapture_spt = hipStreamEndCapture([] STREAM [graph: Out<Handle>]);
    hipStreamGetCaptureInfo_spt = hipStreamGetCaptureInfo([] STREAM [status: Out<u32>, id: Out<u64>]);
    hipStreamGetCaptureInfo_v2_spt = hipStreamGetCaptureInfo_v2(
        [] STREAM [status: Out<u32>, id: Out<u64>, graph: Out<Handle>,
                   frontier: Out<*const Handle>, count: Out<usize>]);
    hipStreamGetFlags_spt = hipStreamGetFlags([] STREAM [flags: Out<u32>]);
    hipStreamGetPriority_spt = hipStreamGetPriority([] STREAM [priority: Out<i32>]);
    hipStreamIsCapturing_spt = hipStreamIsCapturing([] STREAM [status: Out<u32>]);
    hipStreamQuery_spt = hipStreamQuery([] STREAM []);
    hipStreamSynchronize_spt = hipStreamSynchronize([] STREAM []);
    hipStreamWaitEvent_spt = hipStreamWaitEvent([] STREAM [event: Handle, flags: u32]);
}

const NOW: When = When::Now(PER_THREAD);

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy_spt(
    target: usize,
    source: usize,
    bytes: usize,
    direction: Direction,
) -> Code {
    copy::linear(target, source, bytes, direction, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2D_spt(
    target: usize,
    target_pitch: usize,
    source: usize,
    source_pitch: usize,
    width: usize,
    height: usize,
    direction: Direction,
) -> Code {
    copy::rows([(target, target_pitch), (source, source_pitch)], [width, height], direction, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy3D_spt(params: In<CopyParams>) -> Code {
    copy::boxed(params, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyToSymbol_spt(
    symbol: usize,
    source: usize,
    bytes: usize,
    offset: usize,
    direction: Direction,
) -> Code {
    with_symbol(SymbolCopy { symbol, bytes, offset, direction }, source, false, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyFromSymbol_spt(
    target: usize,
    symbol: usize,
    bytes: usize,
    offset: usize,
    direction: Direction,
) -> Code {
    with_symbol(SymbolCopy { symbol, bytes, offset, direction }, target, true, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemset_spt(target: usize, value: u32, count: usize) -> Code {
    fill::linear(target, value, 1, count, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemset2D_spt(
    target: usize,
    pitch: usize,
    value: u32,
    width: usize,
    height: usize,
) -> Code {
    fill::rows(target, pitch, value, [width, height], NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemset3D_spt(pointer: PitchedPtr, value: u32, extent: Size3) -> Code {
    fill::boxed(pointer, value, extent, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2DToArray_spt(
    array: Handle,
    x: usize,
    y: usize,
    source: usize,
    pitch: usize,
    width: usize,
    height: usize,
    direction: Direction,
) -> Code {
    array_copy::rows(
        End::Array(array, x, y),
        End::Memory(source, pitch),
        [width, height],
        direction,
        NOW,
    )
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2DFromArray_spt(
    target: usize,
    pitch: usize,
    array: Handle,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    direction: Direction,
) -> Code {
    array_copy::rows(
        End::Memory(target, pitch),
        End::Array(array, x, y),
        [width, height],
        direction,
        NOW,
    )
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyFromArray_spt(
    target: usize,
    array: Handle,
    x: usize,
    y: usize,
    bytes: usize,
    direction: Direction,
) -> Code {
    array_copy::linear(End::Memory(target, 0), End::Array(array, x, y), bytes, direction, NOW)
}
