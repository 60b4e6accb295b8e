//! Pools, which allocate and free in a stream's order.
//!
//! A freed block is *pending* until its stream has passed the free, and only that stream may reuse
//! it meanwhile. It is then *idle*, and any stream may reuse it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aqlgraph::raw::{Memory, MemoryKind};
use hashbrown::HashMap;

use super::gauge::Gauge;
use super::peers::Access;
use super::table::{self, Block, Owner};
use crate::context::Context;
use crate::error::{Code, Result};
use crate::handle::{Handle, Table};
use crate::stream::{Fence, StreamId};
use crate::sync::{Locked, Mutex, Rank};

/// Blocks are never split or joined, so those of sizes that do not recur would pile up. Whatever
/// the threshold, a pool does not grow past this multiple of the most that has been in use.
const MOST_RESERVED_PER_USED: usize = 4;

/// How many streams that are still behind their frees one call looks at.
const BUSY_STREAMS_CHECKED: usize = 8;

static POOLS: Table<Arc<Pool>> = Table::new();

/// The pools that hold freed blocks beyond their thresholds. A wait for any stream trims them.
static OVER_THRESHOLD: Mutex<BTreeMap<Handle, Arc<Pool>>> =
    Mutex::new(Rank::Field, BTreeMap::new());
/// Relaxed, with no partner: it only says whether that lock is worth taking.
static IS_ANY_OVER_THRESHOLD: AtomicBool = AtomicBool::new(false);

/// A device's pools.
pub struct Pools {
    pub default: Arc<Pool>,
    /// The one that `hipMallocAsync` uses.
    pub current: Mutex<Arc<Pool>>,
}

pub struct Pool {
    pub handle: Handle,
    /// Its device.
    pub ordinal: usize,
    max_bytes: usize,
    state: Mutex<State>,
}

/// A freed block's size, and then the number of its free.
type Key = (usize, u64);

#[derive(Default)]
pub struct State {
    /// How much it keeps reserved across waits.
    pub threshold: usize,
    /// HIP's three policies only permit reuse. It makes use of the opportunistic one.
    pub forbids_reuse: [bool; 3],
    pub access: Access,
    pub used: Gauge,
    pub reserved: Gauge,
    idle: BTreeMap<Key, Arc<Memory>>,
    pending: HashMap<StreamId, Pending>,
    /// The keys of `pending`, the one that was looked at longest ago first.
    rotation: VecDeque<StreamId>,
    frees: u64,
}

/// One stream's pending blocks.
#[derive(Default)]
struct Pending {
    blocks: BTreeMap<Key, Arc<Memory>>,
    /// By the number of the free, which is the order in which the stream passes them.
    frees: BTreeMap<u64, (usize, Fence)>,
}

impl Pools {
    pub fn new(ordinal: usize) -> Self {
        let default = Pool::create(ordinal, usize::MAX);
        Self { current: Mutex::new(Rank::Field, Arc::clone(&default)), default }
    }
}

impl Pending {
    fn release_finished(&mut self, idle: &mut BTreeMap<Key, Arc<Memory>>) {
        while let Some(oldest) = self.frees.first_entry().filter(|it| it.get().1.is_done()) {
            let (number, (size, _)) = oldest.remove_entry();
            idle.extend(self.blocks.remove_entry(&(size, number)));
        }
    }
}

impl State {
    const OPPORTUNISTIC: usize = 1;

    /// Makes finished blocks idle: those of `first`, and then of the other streams in rotation,
    /// until `busy_streams` of those were found to be behind.
    fn collect(&mut self, first: Option<StreamId>, mut busy_streams: usize) {
        if let Some(pending) = first.and_then(|stream| self.pending.get_mut(&stream)) {
            pending.release_finished(&mut self.idle);
        }
        for _ in 0..self.rotation.len() {
            let Some(stream) = self.rotation.pop_front_if(|_| busy_streams > 0) else { break };
            let pending = self.pending.get_mut(&stream).expect("the rotation has its keys");
            pending.release_finished(&mut self.idle);
            if pending.blocks.is_empty() {
                self.pending.remove(&stream);
            } else {
                self.rotation.push_back(stream);
                busy_streams -= 1;
            }
        }
    }

    /// Gives idle blocks back to the system until no more than `bytes` are reserved.
    fn shrink_to(&mut self, bytes: usize) {
        while self.reserved.now > bytes
            && let Some(((size, _), _)) = self.idle.pop_first()
        {
            self.reserved.now -= size;
        }
    }

    /// The smallest block of `bytes`, or up to twice that, which `stream` may use now.
    fn reuse(&mut self, stream: StreamId, bytes: usize) -> Option<(usize, Arc<Memory>)> {
        let sizes = (bytes, 0)..=(bytes.saturating_mul(2), u64::MAX);
        let best = |blocks: &BTreeMap<Key, _>| blocks.range(sizes.clone()).next().map(|it| *it.0);
        let own = self.pending.get_mut(&stream);
        let key = [best(&self.idle), own.as_ref().and_then(|own| best(&own.blocks))];
        let key = key.into_iter().flatten().min()?;
        let memory = self.idle.remove(&key).or_else(|| {
            let own = own?;
            own.frees.remove(&key.1);
            own.blocks.remove(&key)
        });
        Some((key.0, memory?))
    }
}

impl Pool {
    pub fn create(ordinal: usize, max_bytes: usize) -> Arc<Self> {
        let mut state = State::default();
        state.access.set(ordinal, Access::READ_WRITE);
        let state = Mutex::new(Rank::Pool, state);
        POOLS.insert_with(|handle| Arc::new(Self { handle, ordinal, max_bytes, state }))
    }

    pub fn of(handle: Handle) -> Result<Arc<Self>> {
        Ok(POOLS.get(handle).ok_or(Code::InvalidValue)?)
    }

    pub fn context(&self) -> Result<&'static Context> {
        Context::of(self.ordinal as i32)
    }

    pub fn lock(&self) -> Locked<'_, State> {
        self.state.lock()
    }

    /// Notes whether waits have anything to trim here. The caller has just changed `state`.
    pub fn review(self: &Arc<Self>, state: &State) {
        let mut pools = OVER_THRESHOLD.lock();
        if state.reserved.now > state.threshold.max(state.used.now) {
            pools.entry(self.handle).or_insert_with(|| Arc::clone(self));
        } else {
            pools.remove(&self.handle);
        }
        IS_ANY_OVER_THRESHOLD.store(!pools.is_empty(), Ordering::Relaxed);
    }

    pub fn trim_to(&self, bytes: usize) {
        let mut state = self.lock();
        state.collect(None, usize::MAX);
        state.shrink_to(bytes);
    }

    pub fn allocate(self: &Arc<Self>, stream: StreamId, bytes: usize) -> Result<usize> {
        let (context, mut state) = (self.context()?, self.lock());
        if !state.forbids_reuse[State::OPPORTUNISTIC] {
            state.collect(None, BUSY_STREAMS_CHECKED);
        }
        let (size, memory) = match state.reuse(stream, bytes) {
            Some(reused) => reused,
            None => {
                let most_used = state.used.most.max(state.used.now.saturating_add(bytes));
                let limit = most_used.saturating_mul(MOST_RESERVED_PER_USED).min(self.max_bytes);
                let kept = limit.saturating_sub(bytes).min(state.threshold);
                state.collect(Some(stream), 0);
                state.shrink_to(kept);
                // Obtaining memory may trim every pool.
                drop(state);
                let memory = Arc::new(super::obtain(context, MemoryKind::Device, bytes)?);
                state = self.lock();
                if state.reserved.now + bytes > self.max_bytes {
                    let why = format_args!("the pool may hold only {} bytes", self.max_bytes);
                    return Err(Code::OutOfMemory.because(why));
                }
                state.reserved.raise(bytes);
                (bytes, memory)
            }
        };
        state.used.raise(size);
        drop(state);
        let start = memory.address();
        let owner = Owner::Pool(PoolBlock { pool: Arc::clone(self), memory, size });
        table::insert_new(Block::new(context, start..start + bytes, MemoryKind::Device, owner))?;
        Ok(start)
    }

    /// Its allocations stay good until they are freed.
    pub fn destroy(self: &Arc<Self>) -> Result {
        let pools = &self.context()?.pools;
        crate::error::require(self.handle != pools.default.handle)?;
        POOLS.remove(self.handle);
        let mut current = pools.current.lock();
        if current.handle == self.handle {
            *current = Arc::clone(&pools.default);
        }
        drop(current);
        self.trim_to(0);
        let mut state = self.lock();
        state.threshold = 0;
        self.review(&state);
        Ok(())
    }
}

/// An allocation from a pool.
pub struct PoolBlock {
    pub pool: Arc<Pool>,
    memory: Arc<Memory>,
    /// At least what was asked for.
    size: usize,
}

impl PoolBlock {
    /// Returns it to its pool, where work up to `fence` may still be using it.
    pub fn free_after(&self, fence: Fence) {
        let state = &mut *self.pool.lock();
        state.used.now -= self.size;
        state.frees += 1;
        let pending = state.pending.entry(fence.stream).or_insert_with(|| {
            state.rotation.push_back(fence.stream);
            Pending::default()
        });
        pending.blocks.insert((self.size, state.frees), Arc::clone(&self.memory));
        pending.frees.insert(state.frees, (self.size, fence));
        self.pool.review(state);
    }

    /// Accounts for its going straight back to the system.
    pub fn leave_pool(&self) {
        let state = &mut *self.pool.lock();
        state.used.now -= self.size;
        state.reserved.now -= self.size;
    }
}

/// Trims the pools to their thresholds, after a wait for `stream` or for something wider.
#[inline]
pub fn trim_after_wait(stream: Option<StreamId>) {
    if IS_ANY_OVER_THRESHOLD.load(Ordering::Relaxed) {
        let pools: Vec<_> = OVER_THRESHOLD.lock().values().cloned().collect();
        for pool in pools {
            let state = &mut *pool.lock();
            state.collect(stream, BUSY_STREAMS_CHECKED);
            state.shrink_to(state.threshold);
            pool.review(state);
        }
    }
}

/// Makes every pool give back all that it can.
pub(super) fn trim_all() {
    trim_after_wait(None);
    POOLS.select(|_| true).iter().for_each(|pool| pool.trim_to(0));
}

pub(super) fn destroy_all(context: &Context) {
    context.pools.default.trim_to(0);
    for pool in POOLS.select(|pool| pool.ordinal == context.ordinal) {
        // Only the default pool refuses.
        drop(pool.destroy());
    }
}
