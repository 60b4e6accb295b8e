//! What programs ask about memory.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use aqlgraph::raw::{self, MemoryKind};

use crate::abi::memory_type;
use crate::call::call;
use crate::error::{Code, Result, require};
use crate::handle::Handle;
use crate::memory::advice::NO_DEVICE;
use crate::memory::array::Array;
use crate::memory::free_bytes;
use crate::memory::table::{self, Block};
use crate::pointer::{In, Out};
use crate::stream::Stream;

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
        // Programs size their caches by this, and would be killed for touching all the memory.
        let taken = for_graphs + context.runtime.taken_host_bytes;
        let on_cpu = || free_bytes(context).saturating_sub(taken);
        free.offer(raw::free_bytes(&context.device)?.unwrap_or_else(on_cpu));
        total.offer(context.properties().total_bytes);
        Ok(())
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
        let Some(block) = table::find(address) else {
            // The CPU device reaches all the host's memory.
            return require(context.runtime.is_cpu && address != 0 && bytes != 0);
        };
        require(block.kind == MemoryKind::Managed && [0, block.range.len()].contains(&bytes))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPtrGetInfo(address: usize, bytes: Out<usize>) -> Code {
    call(|_| bytes.write(table::find(address).ok_or(Code::InvalidValue)?.range.len()))
}

/// `hipPointer_attribute`.
mod attribute {
    pub const MEMORY_TYPE: u32 = 2;
    pub const DEVICE_POINTER: u32 = 3;
    pub const HOST_POINTER: u32 = 4;
    pub const SYNC_MEMOPS: u32 = 6;
    pub const BUFFER_ID: u32 = 7;
    pub const IS_MANAGED: u32 = 8;
    pub const DEVICE_ORDINAL: u32 = 9;
    pub const RANGE_START: u32 = 11;
    pub const RANGE_SIZE: u32 = 12;
    pub const MAPPED: u32 = 13;
    pub const ACCESS_FLAGS: u32 = 16;
    /// The context, tokens, handles and such, which AMD's library does not give either.
    pub const UNSUPPORTED: [u32; 6] = [1, 5, 10, 14, 15, 17];
}

/// Each value has the type that AMD's library writes, which is not always CUDA's.
fn write_attribute(value: Out<u32>, attribute: u32, address: usize) -> Result {
    require(address != 0 && !value.is_null())?;
    Code::NotSupported.unless(!attribute::UNSUPPORTED.contains(&attribute))?;
    let Some((block, address)) = table::resolve(address) else {
        match attribute {
            attribute::MEMORY_TYPE if Array::of(Handle(address)).is_ok() => {
                return value.write(memory_type::ARRAY);
            }
            attribute::ACCESS_FLAGS => return value.write(0),
            attribute::DEVICE_POINTER | attribute::HOST_POINTER | attribute::RANGE_START => {
                value.cast().offer(0usize)
            }
            attribute::SYNC_MEMOPS | attribute::IS_MANAGED | attribute::MAPPED => {
                value.cast().offer(false)
            }
            attribute::DEVICE_ORDINAL => value.cast().offer(NO_DEVICE),
            attribute::MEMORY_TYPE | attribute::BUFFER_ID | attribute::RANGE_SIZE => value.offer(0),
            _ => {}
        }
        return require(false);
    };
    let is_on_host = block.kind != MemoryKind::Device;
    match attribute {
        attribute::MEMORY_TYPE => {
            value.write(if is_on_host { memory_type::HOST } else { memory_type::DEVICE })
        }
        attribute::DEVICE_POINTER => value.cast().write(block.device_address(address)),
        attribute::HOST_POINTER => {
            value.cast().write(if is_on_host { address } else { 0 }).and(require(is_on_host))
        }
        // Relaxed, here and below: see `Block`.
        attribute::SYNC_MEMOPS => value.cast().write(block.is_synchronous.load(Ordering::Relaxed)),
        attribute::BUFFER_ID => value.write(block.id as u32),
        attribute::IS_MANAGED => value.cast().write(block.kind == MemoryKind::Managed),
        attribute::DEVICE_ORDINAL => value.write(block.context.ordinal as u32),
        attribute::RANGE_START => value.cast().write(block.range.start),
        attribute::RANGE_SIZE => value.put(|| {
            let why = "the size does not fit this attribute's 32 bits; use hipMemGetAddressRange";
            block.range.len().try_into().map_err(|_| Code::InvalidValue.because(why))
        }),
        attribute::MAPPED => value.cast().write(true),
        attribute::ACCESS_FLAGS => value.write(block.flags),
        _ => require(false),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipPointerGetAttribute(value: Out<u32>, attribute: u32, address: usize) -> Code {
    call(|_| write_attribute(value, attribute, address))
}

/// An attribute that the address lacks gets its default value, and is no error.
#[unsafe(no_mangle)]
extern "C" fn hipDrvPointerGetAttributes(
    count: u32,
    attributes: In<u32>,
    values: In<Out<u32>>,
    address: usize,
) -> Code {
    call(|_| {
        require(count > 0 && address != 0)?;
        for nth in 0..count as usize {
            drop(write_attribute(values.read_at(nth)?, attributes.read_at(nth)?, address));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipPointerSetAttribute(value: In<u32>, attribute: u32, address: usize) -> Code {
    call(|_| {
        let value = value.read()?;
        require(attribute == attribute::SYNC_MEMOPS && address != 0 && value <= 1)?;
        let (block, _) = table::resolve(address).ok_or(Code::InvalidDevicePointer)?;
        block.is_synchronous.store(value != 0, Ordering::Relaxed);
        Ok(())
    })
}
