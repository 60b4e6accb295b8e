//! Allocating and freeing in a stream's order, and the pools that do it.

use std::sync::Arc;

use crate::abi::{AllocParams, Grant, Location, PINNED, PoolProps};
use crate::call::call;
use crate::context::{Context, check_device};
use crate::error::{Code, Result, require};
use crate::graph::{Graph, Params};
use crate::handle::Handle;
use crate::memory::graph_owned;
use crate::memory::peers::{self, Access};
use crate::memory::pool::Pool;
use crate::memory::table::{self, Block, Freed, Owner};
use crate::pointer::{In, Out};
use crate::stream::{Stream, capture};

const FIRST_REUSE_POLICY: u32 = 1;
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_NOW: u32 = 5;
const RESERVED_MOST: u32 = 6;
const USED_NOW: u32 = 7;
const USED_MOST: u32 = 8;

fn stream_of(context: &'static Context, stream: Handle) -> Result<Arc<Stream>> {
    Stream::of(context, stream)
        .map_err(|why| why.recoded(Code::ContextIsDestroyed, Code::InvalidHandle))
}

/// From `pool`, or else from the current pool of the stream's device.
fn allocate(address: Out<usize>, bytes: usize, pool: Option<Handle>, stream: Handle) -> Code {
    call(|context| {
        address.put(|| {
            let pool = pool.map(Pool::of).transpose()?;
            let stream = stream_of(context, stream)?;
            let pool = pool.unwrap_or_else(|| Arc::clone(&stream.context.pools.current.lock()));
            let (owner, mut start) = (pool.context()?, 0);
            let as_node = |graph: &Arc<Graph>, after: &[Handle]| {
                let (node, address) =
                    graph.add_allocation(after, AllocParams::on(owner.ordinal, bytes))?;
                start = address;
                Ok(node)
            };
            if bytes == 0 || capture::add(&stream, as_node)? {
                Ok(start)
            } else {
                pool.allocate(stream.id, bytes)
            }
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocAsync(address: Out<usize>, bytes: usize, stream: Handle) -> Code {
    allocate(address, bytes, None, stream)
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocFromPoolAsync(
    address: Out<usize>,
    bytes: usize,
    pool: Handle,
    stream: Handle,
) -> Code {
    allocate(address, bytes, Some(pool), stream)
}

#[unsafe(no_mangle)]
extern "C" fn hipFreeAsync(address: usize, stream: Handle) -> Code {
    call(|context| {
        let stream = stream_of(context, stream)?;
        let as_node =
            |graph: &Arc<Graph>, after: &[Handle]| graph.add(after, Params::free(address)?);
        if address == 0 || capture::add(&stream, as_node)? {
            return Ok(());
        }
        let fence = stream.fence()?;
        if let Some(memory) = graph_owned::find(address) {
            return memory.free(Some(&fence));
        }
        let block = table::remove(address, Block::is_allocation).ok_or(Code::InvalidValue)?;
        match &block.owner {
            Owner::Pool(block) => block.free_after(fence),
            _ => fence.keep_alive(Freed(block)),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) -> Code {
    call(|_| pool.put(|| Ok(Context::of(device)?.pools.default.handle)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetMemPool(pool: Out<Handle>, device: i32) -> Code {
    call(|_| {
        check_device(device).map_err(|why| why.as_code(Code::InvalidValue))?;
        pool.put(|| Ok(Context::of(device)?.pools.current.lock().handle))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetMemPool(device: i32, pool: Handle) -> Code {
    call(|_| {
        let ordinal = check_device(device).map_err(|why| why.as_code(Code::InvalidValue))?;
        let pool = Pool::of(pool)?;
        Code::InvalidDevice.unless(pool.ordinal == ordinal)?;
        *Context::of(device)?.pools.current.lock() = pool;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolTrimTo(pool: Handle, bytes: usize) -> Code {
    call(|_| Pool::of(pool).map(|pool| pool.trim_to(bytes)))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolGetAttribute(pool: Handle, attribute: u32, value: Out<usize>) -> Code {
    call(|_| {
        let pool = Pool::of(pool)?;
        let state = pool.lock();
        value.write(match attribute {
            FIRST_REUSE_POLICY..RELEASE_THRESHOLD => {
                let forbids = state.forbids_reuse[(attribute - FIRST_REUSE_POLICY) as usize];
                return value.cast().write(i32::from(!forbids));
            }
            RELEASE_THRESHOLD => state.threshold,
            RESERVED_NOW => state.reserved.now,
            RESERVED_MOST => state.reserved.most,
            USED_NOW => state.used.now,
            USED_MOST => state.used.most,
            _ => return require(false),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolSetAttribute(pool: Handle, attribute: u32, value: In<usize>) -> Code {
    call(|_| {
        let pool = Pool::of(pool)?;
        let mut state = pool.lock();
        match attribute {
            FIRST_REUSE_POLICY..RELEASE_THRESHOLD => {
                let allows: i32 = value.cast().read()?;
                state.forbids_reuse[(attribute - FIRST_REUSE_POLICY) as usize] = allows == 0;
            }
            RELEASE_THRESHOLD => state.threshold = value.read()?,
            RESERVED_MOST => state.reserved.set_most(value.read()?)?,
            USED_MOST => state.used.set_most(value.read()?)?,
            _ => return require(false),
        }
        pool.review(&state);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolCreate(pool: Out<Handle>, properties: In<PoolProps>) -> Code {
    call(|_| {
        pool.put(|| {
            let PoolProps { allocation_type, location, max_bytes, .. } = properties.read()?;
            require(allocation_type == PINNED)?;
            let max_bytes = if max_bytes == 0 { usize::MAX } else { max_bytes };
            Ok(Pool::create(Context::at(location)?.ordinal, max_bytes).handle)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolDestroy(pool: Handle) -> Code {
    call(|_| Pool::of(pool)?.destroy())
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolSetAccess(pool: Handle, grants: In<Grant>, count: usize) -> Code {
    call(|context| {
        let pool = Pool::of(pool)?;
        require(!grants.is_null())?;
        Code::InvalidDevice.unless(count <= context.runtime.device_count())?;
        let (owner, grants) = (pool.context()?, grants.read_all(count)?);
        for grant in &grants {
            require(grant.location.kind == Location::DEVICE && Access::is_valid(grant.flags))?;
            let device = Context::of(grant.location.id)?;
            // A pool's own device cannot lose access.
            let is_possible =
                if device == owner { grant.flags != 0 } else { peers::can_reach(device, owner) };
            Code::InvalidDevice.unless(is_possible)?;
            if device != owner {
                peers::share_all(owner)?;
            }
        }
        let mut state = pool.lock();
        grants.iter().for_each(|grant| state.access.set(grant.location.id as usize, grant.flags));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolGetAccess(flags: Out<u32>, pool: Handle, location: In<Location>) -> Code {
    call(|_| {
        let (pool, device) = (Pool::of(pool)?, Context::at(location.read()?)?);
        flags.write(pool.lock().access.get(device.ordinal))
    })
}
