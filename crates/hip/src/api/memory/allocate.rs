//! Allocating and freeing at once, rather than in a stream's order.

use aqlgraph::raw::{Grain, MemoryKind, Registration};

use crate::abi::{PitchedPtr, Size3};
use crate::call::call;
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::memory::table::{self, Block, Freed, Owner};
use crate::memory::{
    ALIGNMENT, graph_owned, keep_for_work, mapping, obtain_with, wait_before_free,
};
use crate::pointer::Out;
use crate::stream::capture;

const HOST_FLAGS: u32 = 0xF000_0007;
const HOST_UNCACHED: u32 = 0x1000_0000;
const NON_COHERENT: u32 = 0x8000_0000;
const COHERENCE_FLAGS: u32 = 0xC000_0000;
const REGISTER_FLAGS: u32 = 0xF;
const REGISTER_COARSE_GRAINED: u32 = 8;

const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;

const FINE_GRAINED: u32 = 1;
const SIGNAL: u32 = 2;
const UNCACHED: u32 = 3;
const CONTIGUOUS: u32 = 4;

type Placement = (MemoryKind, Grain);

const ON_DEVICE: Placement = (MemoryKind::Device, Grain::Coarse);

fn allocate(
    context: &'static Context,
    (kind, grain): Placement,
    bytes: usize,
    flags: u32,
) -> Result<usize> {
    capture::check_unsafe_call()?;
    if bytes == 0 {
        return Ok(0);
    }
    // Advice is about whole pages, and programs read files into pinned memory with `O_DIRECT`.
    let align = if kind == MemoryKind::Device { ALIGNMENT } else { mapping::PAGE };
    let memory = obtain_with(context, kind, grain, bytes, align)?;
    let start = memory.address();
    table::insert_new(Block {
        flags,
        grain,
        ..Block::new(context, start..start + bytes, kind, Owner::Program(memory))
    })?;
    Ok(start)
}

/// On failure the result is null, as programs expect.
fn allocate_into(address: Out<usize>, placement: Placement, bytes: usize, flags: u32) -> Code {
    address.offer(0);
    call(|context| address.put(|| allocate(context, placement, bytes, flags)))
}

fn refuse() -> Code {
    call(|_| require(false))
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc(address: Out<usize>, bytes: usize) -> Code {
    allocate_into(address, ON_DEVICE, bytes, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipExtMallocWithFlags(address: Out<usize>, bytes: usize, flags: u32) -> Code {
    match flags {
        0 | CONTIGUOUS => allocate_into(address, ON_DEVICE, bytes, flags),
        FINE_GRAINED => allocate_into(address, (MemoryKind::Device, Grain::Fine), bytes, flags),
        UNCACHED => allocate_into(address, (MemoryKind::Device, Grain::Uncached), bytes, flags),
        SIGNAL if bytes == size_of::<u64>() => {
            allocate_into(address, (MemoryKind::Pinned, Grain::Fine), bytes, flags)
        }
        _ => refuse(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipHostMalloc(address: Out<usize>, bytes: usize, flags: u32) -> Code {
    if flags & !HOST_FLAGS != 0 || flags & COHERENCE_FLAGS == COHERENCE_FLAGS {
        return refuse();
    }
    let grain = match flags & (HOST_UNCACHED | NON_COHERENT) {
        NON_COHERENT => Grain::Coarse,
        _ => Grain::Fine,
    };
    allocate_into(address, (MemoryKind::Pinned, grain), bytes, flags)
}

#[unsafe(no_mangle)]
extern "C" fn hipHostAlloc(address: Out<usize>, bytes: usize, flags: u32) -> Code {
    hipHostMalloc(address, bytes, flags)
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocHost(address: Out<usize>, bytes: usize) -> Code {
    hipHostMalloc(address, bytes, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocManaged(address: Out<usize>, bytes: usize, flags: u32) -> Code {
    if bytes == 0 || !matches!(flags, ATTACH_GLOBAL | ATTACH_HOST) {
        return refuse();
    }
    allocate_into(address, (MemoryKind::Managed, Grain::Fine), bytes, flags)
}

fn allocate_pitched(
    context: &'static Context,
    [width, height, depth]: [usize; 3],
) -> Result<PitchedPtr> {
    let pitch = width.checked_next_multiple_of(ALIGNMENT).ok_or(Code::OutOfMemory)?;
    let bytes = [height, depth].into_iter().try_fold(pitch, usize::checked_mul);
    let address = allocate(context, ON_DEVICE, bytes.ok_or(Code::OutOfMemory)?, 0)?;
    Ok(PitchedPtr { address, pitch, width, height })
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocPitch(
    address: Out<usize>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
) -> Code {
    call(|context| {
        require(!address.is_null() && !pitch.is_null())?;
        let pitched = allocate_pitched(context, [width, height, 1])?;
        address.offer(pitched.address);
        pitch.write(pitched.pitch)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc3D(pitched: Out<PitchedPtr>, extent: Size3) -> Code {
    call(|context| pitched.put(|| allocate_pitched(context, extent.0)))
}

/// Takes out the block at `address`, once no work can be using it. Says whether there was one.
fn remove_when_idle(address: usize, is_right: fn(&Block) -> bool) -> Result<bool> {
    capture::check_unsafe_call()?;
    let found =
        table::find(address).filter(|block| block.range.start == address && is_right(block));
    let Some(Block { context, kind, .. }) = found.as_deref() else { return Ok(false) };
    wait_before_free(context, *kind)?;
    let Some(block) = table::remove(address, is_right) else { return Ok(false) };
    block.leave_pool();
    let freed = Freed(block);
    if context.runtime.device_count() > 1 {
        // A peer may still be copying it.
        keep_for_work(context.runtime, freed);
    }
    Ok(true)
}

#[unsafe(no_mangle)]
extern "C" fn hipFree(address: usize) -> Code {
    call(|_| {
        if let Some(memory) = graph_owned::find(address) {
            capture::check_unsafe_call()?;
            return memory.context.streams.synchronize().and_then(|()| memory.free(None));
        }
        require(remove_when_idle(address, Block::is_allocation)? || address == 0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostFree(address: usize) -> Code {
    let is_on_host = |block: &Block| {
        block.kind != MemoryKind::Device && matches!(block.owner, Owner::Program(_))
    };
    call(|_| require(remove_when_idle(address, is_on_host)? || address == 0))
}

#[unsafe(no_mangle)]
extern "C" fn hipFreeHost(address: usize) -> Code {
    hipHostFree(address)
}

#[unsafe(no_mangle)]
extern "C" fn hipHostRegister(address: usize, bytes: usize, flags: u32) -> Code {
    call(|context| {
        capture::check_unsafe_call()?;
        require(address != 0 && bytes != 0 && flags & !REGISTER_FLAGS == 0)?;
        let range = address..address.checked_add(bytes).ok_or(Code::InvalidValue)?;
        if let Some(block) = table::find(address) {
            // AMD's runtime lets a program register the same memory again.
            let is_same = matches!(block.owner, Owner::Registered(_)) && block.range == range;
            return Code::HostMemoryAlreadyRegistered.unless(is_same);
        }
        if !mapping::is_mapped(&range) {
            let why = format_args!("the process has no memory at some of {range:#x?}");
            return Err(Code::InvalidValue.because(why));
        }
        let grain = if flags & REGISTER_COARSE_GRAINED == 0 { Grain::Fine } else { Grain::Coarse };
        // SAFETY: the program keeps its memory until it unregisters it.
        let owner = Owner::Registered(unsafe {
            Registration::with_grain(&context.device, range.clone(), grain)
        }?);
        let block = Block { flags, grain, ..Block::new(context, range, MemoryKind::Pinned, owner) };
        Code::HostMemoryAlreadyRegistered.unless(table::register(block))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostUnregister(address: usize) -> Code {
    call(|_| {
        require(address != 0)?;
        let is_registered = |block: &Block| matches!(block.owner, Owner::Registered(_));
        Code::HostMemoryNotRegistered.unless(remove_when_idle(address, is_registered)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemAllocHost(address: Out<usize>, bytes: usize) -> Code {
    hipMallocHost(address, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemAllocPitch(
    address: Out<usize>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element_bytes: u32,
) -> Code {
    if width == 0 || height == 0 || !matches!(element_bytes, 4 | 8 | 16) {
        return refuse();
    }
    hipMallocPitch(address, pitch, width, height)
}
