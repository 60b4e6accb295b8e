//! Copies on streams.

use aqlgraph::raw;

use crate::abi::{CopyParams, CopySide, Direction, DriverCopyParams, Size3};
use crate::call::call;
use crate::context::{Context, check_device};
use crate::error::{Code, Result, require};
use crate::graph::Params;
use crate::handle::Handle;
use crate::memory::{Memcpy, SymbolCopy};
use crate::pointer::{In, Out};
use crate::stream::{Stream, capture};

/// The stream of a copy, and whether the call waits for it.
#[derive(Clone, Copy)]
pub enum When {
    Now(Handle),
    Later(Handle),
}

pub const NOW: When = When::Now(Handle::NULL);

/// `describe` is not called for a copy of no bytes, whose other arguments HIP ignores.
pub fn copy(
    when: When,
    is_void: bool,
    describe: impl FnOnce(&'static Context) -> Result<Memcpy>,
) -> Code {
    call(|context| {
        let (When::Now(stream) | When::Later(stream)) = when;
        let stream = Stream::of(context, stream)?;
        if let When::Now(_) = when {
            capture::refuse(&stream)?;
        }
        let copy = if is_void { None } else { Some(describe(stream.context)?) };
        let Some(copy) = copy.filter(|copy| !copy.is_void()) else { return Ok(()) };
        let offered = capture::offer(&stream, Params::copy(copy))?;
        let Some(params @ Params::Copy(copy)) = &offered else { return Ok(()) };
        crate::check::of_call(context, params)?;
        copy.peers_of(stream.context).try_for_each(|peer| stream.follow_peer(peer))?;
        let staged;
        // The program may reuse pageable memory as soon as the call returns.
        let unhurried = match (when, copy.regions.map(|region| region.kind.is_none())) {
            (When::Now(_), _) | (_, [true, _]) => None,
            // A copy within the host reads its source in the stream's order.
            (_, [false, true]) if copy.regions[0].is_on_host() => None,
            (_, [false, true]) => {
                staged = copy.staged(stream.context)?.map(Params::copy);
                staged.as_ref()
            }
            (_, [false, false]) => Some(params),
        };
        let Some(unhurried) = unhurried else {
            raw::check_may_wait()?;
            stream.run(params)?;
            return stream.fence()?.wait();
        };
        stream.run(unhurried)?;
        if copy.is_at_home_on(stream.context) {
            return Ok(());
        }
        // AMD's library moves such a copy to the null stream of its memory's device.
        copy.peers_of(stream.context).try_for_each(|peer| stream.lead_peer(peer))
    })
}

pub fn linear(
    target: usize,
    source: usize,
    bytes: usize,
    direction: Direction,
    when: When,
) -> Code {
    copy(when, bytes == 0, |_| Memcpy::linear(target, source, bytes, direction))
}

pub fn rows(
    sides: [(usize, usize); 2],
    size: [usize; 2],
    direction: Direction,
    when: When,
) -> Code {
    copy(when, size.contains(&0), |_| Memcpy::rows(sides, size, direction))
}

pub fn boxed(params: In<CopyParams>, when: When) -> Code {
    copy(when, false, |_| Memcpy::boxed(params.read()?))
}

pub fn with_symbol(symbol: SymbolCopy, other: usize, is_source: bool, when: When) -> Code {
    copy(when, symbol.bytes == 0 && symbol.symbol != 0, |context| {
        Memcpy::symbol(context, symbol, other, is_source)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy(target: usize, source: usize, bytes: usize, direction: Direction) -> Code {
    linear(target, source, bytes, direction, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyWithStream(
    target: usize,
    source: usize,
    bytes: usize,
    direction: Direction,
    stream: Handle,
) -> Code {
    linear(target, source, bytes, direction, When::Now(stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemcpyAsync(
    target: usize,
    source: usize,
    bytes: usize,
    direction: Direction,
    stream: Handle,
) -> Code {
    linear(target, source, bytes, direction, When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyHtoD(target: usize, source: usize, bytes: usize) -> Code {
    hipMemcpy(target, source, bytes, Direction::HOST_TO_DEVICE)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyHtoDAsync(
    target: usize,
    source: usize,
    bytes: usize,
    stream: Handle,
) -> Code {
    hipMemcpyAsync(target, source, bytes, Direction::HOST_TO_DEVICE, stream)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyDtoH(target: usize, source: usize, bytes: usize) -> Code {
    hipMemcpy(target, source, bytes, Direction::DEVICE_TO_HOST)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyDtoHAsync(
    target: usize,
    source: usize,
    bytes: usize,
    stream: Handle,
) -> Code {
    hipMemcpyAsync(target, source, bytes, Direction::DEVICE_TO_HOST, stream)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyDtoD(target: usize, source: usize, bytes: usize) -> Code {
    hipMemcpy(target, source, bytes, Direction::DEVICE_TO_DEVICE)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyDtoDAsync(
    target: usize,
    source: usize,
    bytes: usize,
    stream: Handle,
) -> Code {
    hipMemcpyAsync(target, source, bytes, Direction::DEVICE_TO_DEVICE, stream)
}

fn between_devices(sides: [(usize, i32); 2], bytes: usize, when: When) -> Code {
    copy(when, bytes == 0, |_| {
        sides.iter().try_for_each(|side| check_device(side.1).map(drop))?;
        Memcpy::linear(sides[0].0, sides[1].0, bytes, Direction::DEVICE_TO_DEVICE)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyPeer(
    target: usize,
    to: i32,
    source: usize,
    from: i32,
    bytes: usize,
) -> Code {
    between_devices([(target, to), (source, from)], bytes, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyPeerAsync(
    target: usize,
    to: i32,
    source: usize,
    from: i32,
    bytes: usize,
    stream: Handle,
) -> Code {
    between_devices([(target, to), (source, from)], bytes, When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2D(
    target: usize,
    target_pitch: usize,
    source: usize,
    source_pitch: usize,
    width: usize,
    height: usize,
    direction: Direction,
) -> Code {
    rows([(target, target_pitch), (source, source_pitch)], [width, height], direction, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemcpy2DAsync(
    target: usize,
    target_pitch: usize,
    source: usize,
    source_pitch: usize,
    width: usize,
    height: usize,
    direction: Direction,
    stream: Handle,
) -> Code {
    let sides = [(target, target_pitch), (source, source_pitch)];
    rows(sides, [width, height], direction, When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy3D(params: In<CopyParams>) -> Code {
    boxed(params, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemcpy3DAsync(params: In<CopyParams>, stream: Handle) -> Code {
    boxed(params, When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvMemcpy3D(params: In<DriverCopyParams>) -> Code {
    copy(NOW, false, |_| Memcpy::from_driver(params.read()?))
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvMemcpy3DAsync(params: In<DriverCopyParams>, stream: Handle) -> Code {
    copy(When::Later(stream), false, |_| Memcpy::from_driver(params.read()?))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyToSymbol(
    symbol: usize,
    source: usize,
    bytes: usize,
    offset: usize,
    direction: Direction,
) -> Code {
    with_symbol(SymbolCopy { symbol, bytes, offset, direction }, source, false, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemcpyToSymbolAsync(
    symbol: usize,
    source: usize,
    bytes: usize,
    offset: usize,
    direction: Direction,
    stream: Handle,
) -> Code {
    with_symbol(SymbolCopy { symbol, bytes, offset, direction }, source, false, When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyFromSymbol(
    target: usize,
    symbol: usize,
    bytes: usize,
    offset: usize,
    direction: Direction,
) -> Code {
    with_symbol(SymbolCopy { symbol, bytes, offset, direction }, target, true, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemcpyFromSymbolAsync(
    target: usize,
    symbol: usize,
    bytes: usize,
    offset: usize,
    direction: Direction,
    stream: Handle,
) -> Code {
    with_symbol(SymbolCopy { symbol, bytes, offset, direction }, target, true, When::Later(stream))
}

/// `hipMemcpy3DPeerParms`: a source and a target, each with its device.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PeerCopyParams {
    source: CopySide,
    source_device: i32,
    target: CopySide,
    target_device: i32,
    extent: Size3,
}

fn boxed_between_devices(params: In<PeerCopyParams>, when: When) -> Code {
    copy(when, false, |_| {
        let PeerCopyParams { source, source_device, target, target_device, extent } =
            params.read()?;
        check_device(source_device).and(check_device(target_device))?;
        Memcpy::boxed(CopyParams { source, target, extent, direction: Direction::DEVICE_TO_DEVICE })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy3DPeer(params: In<PeerCopyParams>) -> Code {
    boxed_between_devices(params, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemcpy3DPeerAsync(params: In<PeerCopyParams>, stream: Handle) -> Code {
    boxed_between_devices(params, When::Later(stream))
}

/// Its attributes only allow more freedom than a stream's copies take.
#[unsafe(no_mangle)]
extern "C" fn hipMemcpyBatchAsync(
    targets: In<usize>,
    sources: In<usize>,
    sizes: In<usize>,
    count: usize,
    _attributes: usize,
    _attribute_starts: usize,
    _attribute_count: usize,
    failed: Out<usize>,
    stream: Handle,
) -> Code {
    failed.offer(usize::MAX);
    if count == 0 || targets.is_null() || sources.is_null() || sizes.is_null() {
        return call(|_| require(false));
    }
    let mut codes = (0..count).map(|nth| {
        let [target, source, bytes] =
            [targets, sources, sizes].map(|it| it.read_at(nth).unwrap_or(0));
        (nth, hipMemcpyAsync(target, source, bytes, Direction::INFERRED, stream))
    });
    let Some((nth, code)) = codes.find(|&(_, code)| code != Code::SUCCESS) else {
        return Code::SUCCESS;
    };
    failed.offer(nth);
    code
}
