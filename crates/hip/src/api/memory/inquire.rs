//! What programs ask, and hint, about memory.

use std::sync::Arc;

use aqlgraph::raw::MemoryKind;

use crate::abi::memory_type;
use crate::call::call;
use crate::context::check_device;
use crate::error::{Code, Result, require};
use crate::handle::Handle;
use crate::memory::free_bytes;
use crate::memory::table::{self, Block};
use crate::pointer::Out;
use crate::stream::Stream;

/// `hipCpuDeviceId`.
const HOST: i32 = -1;
/// `hipInvalidDeviceId`.
const NO_DEVICE: i32 = -2;

/// `hipPointerAttribute_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct PointerAttributes {
    memory_type: u32,
    device: i32,
    device_address: usize,
    host_address: usize,
    is_managed: i32,
    flags: u32,
}

#[unsafe(no_mangle)]
extern "C" fn hipPointerGetAttributes(attributes: Out<PointerAttributes>, address: usize) -> Code {
    call(|_| {
        require(address != 0)?;
        let unknown = PointerAttributes { device: NO_DEVICE, ..PointerAttributes::default() };
        attributes.write(table::resolve(address).map_or(unknown, |(block, address)| {
            PointerAttributes {
                memory_type: match block.kind {
                    MemoryKind::Device => memory_type::DEVICE,
                    MemoryKind::Pinned => memory_type::HOST,
                    MemoryKind::Managed => memory_type::MANAGED,
                },
                device: block.context.ordinal as i32,
                device_address: block.device_address(address),
                host_address: if block.kind == MemoryKind::Device { 0 } else { address },
                is_managed: (block.kind == MemoryKind::Managed).into(),
                flags: block.flags,
            }
        }))
    })
}

fn on_host(address: usize) -> Result<Arc<Block>> {
    Ok(table::find(address)
        .filter(|block| block.kind != MemoryKind::Device)
        .ok_or(Code::InvalidValue)?)
}

#[unsafe(no_mangle)]
extern "C" fn hipHostGetDevicePointer(result: Out<usize>, address: usize, flags: u32) -> Code {
    call(|_| {
        require(flags == 0).and_then(|()| result.write(on_host(address)?.device_address(address)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostGetFlags(flags: Out<u32>, address: usize) -> Code {
    call(|_| flags.write(on_host(address)?.flags))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetAddressRange(start: Out<usize>, bytes: Out<usize>, address: usize) -> Code {
    call(|_| {
        let block = table::find(address).ok_or(Code::NotFound)?;
        start.offer(block.range.start);
        bytes.offer(block.range.len());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetInfo(free: Out<usize>, total: Out<usize>) -> Code {
    call(|context| {
        let for_graphs = context.graph_pool.lock().reserved.now;
        free.offer(free_bytes(context).saturating_sub(for_graphs));
        total.offer(context.properties().total_bytes);
        Ok(())
    })
}

/// Managed memory stays where both sides reach it, so a hint about it is only checked.
fn check_hint(address: usize, bytes: usize, device: i32) -> Result {
    let block = table::find(address).ok_or(Code::InvalidValue)?;
    require(bytes != 0 && bytes <= block.range.end - address)?;
    if device == HOST { Ok(()) } else { check_device(device).map(drop) }
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPrefetchAsync(
    address: usize,
    bytes: usize,
    device: i32,
    stream: Handle,
) -> Code {
    call(|context| Stream::of(context, stream).and_then(|_| check_hint(address, bytes, device)))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemAdvise(address: usize, bytes: usize, advice: u32, device: i32) -> Code {
    call(|_| {
        let names_a_device = matches!(advice, 3 | 5 | 6);
        require(matches!(advice, 1..=6 | 100 | 101))?;
        check_hint(address, bytes, if names_a_device { device } else { HOST })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamAttachMemAsync(
    stream: Handle,
    address: usize,
    bytes: usize,
    flags: u32,
) -> Code {
    const ATTACH_SINGLE: u32 = 4;
    call(|context| {
        let stream = Stream::of(context, stream)?;
        require(matches!(flags, 1 | 2) || flags == ATTACH_SINGLE && !stream.is_null())?;
        let block = table::find(address).ok_or(Code::InvalidValue)?;
        require(block.kind == MemoryKind::Managed && [0, block.range.len()].contains(&bytes))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPtrGetInfo(address: usize, bytes: Out<usize>) -> Code {
    call(|_| bytes.write(table::find(address).ok_or(Code::InvalidValue)?.range.len()))
}
