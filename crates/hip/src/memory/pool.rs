//! Allocating and freeing in a stream's order, from the device's one pool.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use aqlgraph::Ticket;
use aqlgraph::raw::{Memory, MemoryKind};

use super::gauge::Gauge;
use super::table::{self, Block, Owner};
use super::{graph_owned, obtain};
use crate::call::call;
use crate::error::{Code, Result, require};
use crate::graph::Params;
use crate::handle::{Handle, lock};
use crate::pointer::{In, Out};
use crate::runtime::{Runtime, check_device};
use crate::stream::{Stream, capture, release_after};

const DEFAULT_POOL: Handle = Handle(1);

/// Blocks are never split or joined, so those of sizes that do not recur would pile up. Whatever
/// the threshold, the pool does not grow past this multiple of the most that has been in use.
const MOST_RESERVED_PER_USED: usize = 4;

const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_NOW: u32 = 5;
const RESERVED_MOST: u32 = 6;
const USED_NOW: u32 = 7;
const USED_MOST: u32 = 8;

static POOL: Mutex<Pool> = Mutex::new(Pool {
    freed: BTreeMap::new(),
    frees: 0,
    threshold: 0,
    used: Gauge::ZERO,
    reserved: Gauge::ZERO,
});
/// Relaxed, with no partner: it only says whether the lock is worth taking.
static HAS_FREED: AtomicBool = AtomicBool::new(false);

struct Pool {
    /// By size, and then by age.
    freed: BTreeMap<(usize, u64), Freed>,
    frees: u64,
    /// How much it keeps reserved across synchronisations.
    threshold: usize,
    used: Gauge,
    reserved: Gauge,
}

struct Freed {
    memory: Arc<Memory>,
    /// Which may use it again at once. Others must wait for the ticket.
    stream: Handle,
    ticket: Ticket,
}

impl Pool {
    fn trim_to(&mut self, bytes: usize) {
        if self.reserved.now <= bytes {
            return;
        }
        self.freed.retain(|(size, _), freed| {
            let goes = self.reserved.now > bytes && freed.ticket.is_done();
            self.reserved.now -= if goes { *size } else { 0 };
            !goes
        });
        HAS_FREED.store(!self.freed.is_empty(), Ordering::Relaxed);
    }
}

#[inline]
pub fn trim_if_due() {
    if HAS_FREED.load(Ordering::Relaxed) {
        let pool = &mut *lock(&POOL);
        pool.trim_to(pool.threshold);
    }
}

pub(super) fn trim_to(bytes: usize) {
    lock(&POOL).trim_to(bytes);
}

/// Accounts for a block that is freed without going back to the pool.
pub(super) fn note_freed(block: &Block) {
    if let Owner::Pool(_, bytes) = block.owner {
        let pool = &mut *lock(&POOL);
        pool.used.now -= bytes;
        pool.reserved.now -= bytes;
    }
}

fn allocate(runtime: &Runtime, stream: &Stream, bytes: usize) -> Result<usize> {
    let mut pool = lock(&POOL);
    let sizes = (bytes, 0)..=(bytes.saturating_mul(2), u64::MAX);
    let is_usable = |freed: &Freed| freed.stream == stream.handle || freed.ticket.is_done();
    let reused = pool.freed.extract_if(sizes, |_, freed| is_usable(freed)).next();
    let (memory, size) = match reused {
        Some(((size, _), freed)) => (freed.memory, size),
        None => {
            let most_used = pool.used.most.max(pool.used.now.saturating_add(bytes));
            let limit = most_used.saturating_mul(MOST_RESERVED_PER_USED) - bytes;
            let kept = limit.min(pool.threshold);
            pool.trim_to(kept);
            drop(pool);
            let memory = Arc::new(obtain(runtime, MemoryKind::Device, bytes)?);
            pool = lock(&POOL);
            pool.reserved.raise(bytes);
            (memory, bytes)
        }
    };
    pool.used.raise(size);
    let (start, owner) = (memory.address(), Owner::Pool(memory, size));
    table::insert(Block { range: start..start + bytes, kind: MemoryKind::Device, flags: 0, owner });
    Ok(start)
}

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
    call(|runtime| {
        address.put(|| {
            require(pool == DEFAULT_POOL)?;
            let stream = Stream::of(runtime, stream)?;
            let mut start = 0;
            let is_captured = bytes == 0
                || capture::add(&stream, |graph, after| {
                    graph
                        .add_allocation(runtime, after, bytes)
                        .map(|(node, at)| (start = at, node).1)
                })?;
            if is_captured { Ok(start) } else { allocate(runtime, &stream, bytes) }
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipFreeAsync(address: usize, stream: Handle) -> Code {
    call(|runtime| {
        let stream = Stream::of(runtime, stream)?;
        let as_node = |graph: &Arc<crate::graph::Graph>, after: &[Handle]| {
            graph.add(runtime, after, Params::free(address)?)
        };
        if address == 0 || capture::add(&stream, as_node)? {
            return Ok(());
        }
        let ticket = stream.ticket(runtime)?;
        if let Some(memory) = graph_owned::find(address) {
            return memory.free_after(ticket);
        }
        let is_allocated =
            |block: &Block| matches!(block.owner, Owner::Program(_) | Owner::Pool(..));
        let block = table::remove(address, is_allocated).ok_or(Code::InvalidValue)?;
        let Owner::Pool(memory, bytes) = &block.owner else {
            release_after(&ticket, move || table::release(runtime, block));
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
