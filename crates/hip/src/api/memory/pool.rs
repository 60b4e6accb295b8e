//! Allocating and freeing in a stream's order, and the pools' attributes.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::call::call;
use crate::context::check_device;
use crate::error::{Code, Result, require};
use crate::graph::Params;
use crate::handle::{Handle, lock};
use crate::memory::graph_owned;
use crate::memory::pool::{Freed, HAS_FREED, POOL, Pool, allocate};
use crate::memory::table::{self, Block, Owner};
use crate::pointer::{In, Out};
use crate::stream::{Stream, capture, release_after};

const DEFAULT_POOL: Handle = Handle(1);

const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_NOW: u32 = 5;
const RESERVED_MOST: u32 = 6;
const USED_NOW: u32 = 7;
const USED_MOST: u32 = 8;

#[unsafe(no_mangle)]
extern "C" fn hipMallocAsync(address: Out<usize>, bytes: usize, stream: Handle) -> Code {
    hipMallocFromPoolAsync(address, bytes, DEFAULT_POOL, stream)
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocFromPoolAsync(
    address: Out<usize>,
    bytes: usize,
    pool: Handle,
    stream: Handle,
) -> Code {
    call(|context| {
        address.put(|| {
            require(pool == DEFAULT_POOL)?;
            let stream = Stream::of(context, stream)?;
            let mut start = 0;
            let is_captured = bytes == 0
                || capture::add(&stream, |graph, after| {
                    graph
                        .add_allocation(context, after, bytes)
                        .map(|(node, at)| (start = at, node).1)
                })?;
            if is_captured { Ok(start) } else { allocate(context, &stream, bytes) }
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipFreeAsync(address: usize, stream: Handle) -> Code {
    call(|context| {
        let stream = Stream::of(context, stream)?;
        let as_node = |graph: &Arc<crate::graph::Graph>, after: &[Handle]| {
            graph.add(context, after, Params::free(address)?)
        };
        if address == 0 || capture::add(&stream, as_node)? {
            return Ok(());
        }
        let ticket = stream.ticket(context)?;
        if let Some(memory) = graph_owned::find(address) {
            return memory.free_after(ticket);
        }
        let is_allocated =
            |block: &Block| matches!(block.owner, Owner::Program(_) | Owner::Pool(..));
        let block = table::remove(address, is_allocated).ok_or(Code::InvalidValue)?;
        let Owner::Pool(memory, bytes) = &block.owner else {
            release_after(&ticket, move || table::release(context, block));
            return Ok(());
        };
        let pool = &mut *lock(&POOL);
        pool.used.now -= bytes;
        let memory = Arc::clone(memory);
        pool.frees += 1;
        pool.freed.insert((*bytes, pool.frees), Freed { memory, stream: stream.handle, ticket });
        HAS_FREED.store(true, Ordering::Relaxed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) -> Code {
    call(|_| pool.put(|| check_device(device).map(|()| DEFAULT_POOL)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetMemPool(pool: Out<Handle>, device: i32) -> Code {
    hipDeviceGetDefaultMemPool(pool, device)
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetMemPool(device: i32, pool: Handle) -> Code {
    call(|_| require(device == 0 && pool == DEFAULT_POOL))
}

fn with_pool(handle: Handle, body: impl FnOnce(&mut Pool) -> Result) -> Code {
    call(|_| require(handle == DEFAULT_POOL).and_then(|()| body(&mut lock(&POOL))))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolTrimTo(pool: Handle, bytes: usize) -> Code {
    with_pool(pool, |pool| {
        pool.trim_to(bytes);
        Ok(())
    })
}

fn refuse_attribute(attribute: u32) -> crate::error::Error {
    let is_reuse_policy = (1..RELEASE_THRESHOLD).contains(&attribute);
    if is_reuse_policy { Code::NotSupported.into() } else { Code::InvalidValue.into() }
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolGetAttribute(pool: Handle, attribute: u32, value: Out<usize>) -> Code {
    with_pool(pool, |pool| {
        value.write(match attribute {
            RELEASE_THRESHOLD => pool.threshold,
            RESERVED_NOW => pool.reserved.now,
            RESERVED_MOST => pool.reserved.most,
            USED_NOW => pool.used.now,
            USED_MOST => pool.used.most,
            _ => return Err(refuse_attribute(attribute)),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolSetAttribute(pool: Handle, attribute: u32, value: In<usize>) -> Code {
    with_pool(pool, |pool| match attribute {
        RELEASE_THRESHOLD => value.read().map(|bytes| pool.threshold = bytes),
        RESERVED_MOST => pool.reserved.set_most(value.read()?),
        USED_MOST => pool.used.set_most(value.read()?),
        _ => Err(refuse_attribute(attribute)),
    })
}
