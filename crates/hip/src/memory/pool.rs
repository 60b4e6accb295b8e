//! Allocating and freeing in a stream's order, from the device's one pool.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use aqlgraph::Ticket;
use aqlgraph::raw::{Memory, MemoryKind};

use super::gauge::Gauge;
use super::obtain;
use super::table::{self, Block, Owner};
use crate::context::Context;
use crate::error::Result;
use crate::handle::{Handle, lock};
use crate::stream::Stream;

/// Blocks are never split or joined, so those of sizes that do not recur would pile up. Whatever
/// the threshold, the pool does not grow past this multiple of the most that has been in use.
const MOST_RESERVED_PER_USED: usize = 4;

pub static POOL: Mutex<Pool> = Mutex::new(Pool {
    freed: BTreeMap::new(),
    frees: 0,
    threshold: 0,
    used: Gauge::ZERO,
    reserved: Gauge::ZERO,
});
/// Relaxed, with no partner: it only says whether the lock is worth taking.
pub static HAS_FREED: AtomicBool = AtomicBool::new(false);

pub struct Pool {
    /// By size, and then by age.
    pub freed: BTreeMap<(usize, u64), Freed>,
    pub frees: u64,
    /// How much it keeps reserved across synchronisations.
    pub threshold: usize,
    pub used: Gauge,
    pub reserved: Gauge,
}

pub struct Freed {
    pub memory: Arc<Memory>,
    /// Which may use it again at once. Others must wait for the ticket.
    pub stream: Handle,
    pub ticket: Ticket,
}

impl Pool {
    pub fn trim_to(&mut self, bytes: usize) {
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

pub fn trim_to(bytes: usize) {
    lock(&POOL).trim_to(bytes);
}

/// Accounts for a block that is freed without going back to the pool.
pub fn note_freed(block: &Block) {
    if let Owner::Pool(_, bytes) = block.owner {
        let pool = &mut *lock(&POOL);
        pool.used.now -= bytes;
        pool.reserved.now -= bytes;
    }
}

pub fn allocate(context: &Context, stream: &Stream, bytes: usize) -> Result<usize> {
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
            let memory = Arc::new(obtain(context, MemoryKind::Device, bytes)?);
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
