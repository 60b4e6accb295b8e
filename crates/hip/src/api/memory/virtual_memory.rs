//! Reserving addresses, and mapping memory to them.

use std::ops::Range;

use crate::abi::{Grant, Location, PINNED};
use crate::call::call;
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::Handle;
use crate::memory::mapping::{HUGE_PAGE, PAGE};
use crate::memory::peers::Access;
use crate::memory::table::{self, Block, Owner};
use crate::memory::virtual_memory::{self, Mapped, Physical, PhysicalProps};
use crate::pointer::{In, Out};

const FILE_DESCRIPTOR: u32 = 1;

fn on_cpu(body: impl FnOnce(&'static Context) -> Result) -> Code {
    call(|context| match context.runtime.is_cpu {
        true => body(context),
        false => Err(Code::NotSupported.because("only the CPU device has virtual memory")),
    })
}

/// Refuses any range but one of whole pages.
fn pages(address: usize, bytes: usize) -> Result<Range<usize>> {
    require(address != 0 && bytes != 0 && (address | bytes).is_multiple_of(PAGE))?;
    Ok(address..address.checked_add(bytes).ok_or(Code::InvalidValue)?)
}

fn device_of(properties: PhysicalProps) -> Result<&'static Context> {
    require(properties.allocation_type == PINNED)?;
    Context::at(properties.location)
}

fn with_mapping<R>(address: usize, body: impl FnOnce(&Mapped) -> R) -> Result<R> {
    match table::find(address).as_deref() {
        Some(Block { owner: Owner::Mapped(mapped), .. }) => Ok(body(mapped)),
        _ => Err(Code::InvalidValue.into()),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetAllocationGranularity(
    bytes: Out<usize>,
    properties: In<PhysicalProps>,
    option: u32,
) -> Code {
    on_cpu(|_| {
        device_of(properties.read()?)?;
        // The minimum, and then the recommended one.
        bytes.write(*[PAGE, HUGE_PAGE].get(option as usize).ok_or(Code::InvalidValue)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemAddressReserve(
    address: Out<usize>,
    bytes: usize,
    align: usize,
    hint: usize,
    flags: u64,
) -> Code {
    on_cpu(|_| {
        address.put(|| {
            require(flags == 0)?;
            // The code that AMD's library gives.
            Code::OutOfMemory
                .unless(bytes != 0 && bytes.is_multiple_of(PAGE) && align.count_ones() <= 1)?;
            virtual_memory::reserve(hint, bytes, align.max(PAGE))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemAddressFree(address: usize, bytes: usize) -> Code {
    on_cpu(|context| virtual_memory::free_reservation(context, pages(address, bytes)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemCreate(
    handle: Out<Handle>,
    bytes: usize,
    properties: In<PhysicalProps>,
    flags: u64,
) -> Code {
    on_cpu(|_| {
        handle.put(|| {
            let properties = properties.read()?;
            require(flags == 0 && bytes != 0 && bytes.is_multiple_of(PAGE))?;
            let context = device_of(properties)?;
            Code::NotSupported.unless(properties.handle_type <= FILE_DESCRIPTOR)?;
            Physical::create(context, bytes, properties)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemRelease(handle: Handle) -> Code {
    on_cpu(|_| Physical::of(handle)?.release())
}

#[unsafe(no_mangle)]
extern "C" fn hipMemRetainAllocationHandle(handle: Out<Handle>, address: usize) -> Code {
    on_cpu(|_| handle.put(|| with_mapping(address, |mapped| mapped.physical.retain())))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetAllocationPropertiesFromHandle(
    properties: Out<PhysicalProps>,
    handle: Handle,
) -> Code {
    on_cpu(|_| properties.write(Physical::of(handle)?.properties))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemMap(
    address: usize,
    bytes: usize,
    offset: usize,
    handle: Handle,
    flags: u64,
) -> Code {
    on_cpu(|_| {
        require(offset == 0 && flags == 0)?;
        virtual_memory::map(pages(address, bytes)?, Physical::of(handle)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemUnmap(address: usize, bytes: usize) -> Code {
    on_cpu(|context| virtual_memory::unmap(context, pages(address, bytes)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemSetAccess(
    address: usize,
    bytes: usize,
    grants: In<Grant>,
    count: usize,
) -> Code {
    on_cpu(|_| {
        require(count > 0)?;
        let grants = grants.read_all(count)?;
        for grant in &grants {
            Context::at(grant.location).and(require(Access::is_valid(grant.flags)))?;
        }
        for block in virtual_memory::mappings(pages(address, bytes)?)? {
            with_mapping(block.range.start, |mapped| {
                let mut access = mapped.access.lock();
                grants.iter().for_each(|grant| access.set(grant.location.id as usize, grant.flags));
            })?;
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetAccess(flags: Out<u64>, location: In<Location>, address: usize) -> Code {
    on_cpu(|_| {
        let device = Context::at(location.read()?)?.ordinal;
        flags.write(with_mapping(address, |mapped| mapped.access.lock().get(device))?.into())
    })
}
