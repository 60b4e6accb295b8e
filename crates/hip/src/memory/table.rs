//! Every range of addresses that any device knows.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use aqlgraph::raw::{Grain, Memory, MemoryKind, Region, Registration};

use super::advice::RangeAdvice;
use super::graph_owned::GraphMemory;
use super::pool::PoolBlock;
use super::virtual_memory::Mapped;
use super::{peers, usual_grain};
use crate::context::Context;
use crate::error::Result;
use crate::handle::unique_id;
use crate::sync::{Mutex, Rank, RwLock};

/// How many freed allocations `AQLGRAPH_CHECK` remembers.
const MOST_QUARANTINED: usize = 16_384;

static TABLE: RwLock<Blocks> = RwLock::new(
    Rank::Addresses,
    Blocks {
        by_start: BTreeMap::new(),
        aliases: BTreeMap::new(),

        quarantine: BTreeMap::new(),
        quarantined: VecDeque::new(),
    },
);

struct Blocks {
    by_start: BTreeMap<usize, Arc<Block>>,
    /// Registered blocks that a GPU has at another address, by that address.
    aliases: BTreeMap<usize, Arc<Block>>,

    /// Freed blocks by their starts, whose addresses are kept from being used again.
    quarantine: BTreeMap<usize, Arc<Block>>,
    /// Those starts, oldest first.
    quarantined: VecDeque<usize>,
}

pub struct Block {
    /// The device that it was allocated or registered on.
    pub context: &'static Context,
    pub range: Range<usize>,
    pub kind: MemoryKind,
    pub grain: Grain,
    /// Those that it was allocated or registered with.
    pub flags: u32,
    pub owner: Owner,
    /// No other block has had it.
    pub id: u64,
    /// Whether the program has asked that fills of it wait. Relaxed: it carries no other data.
    pub is_synchronous: AtomicBool,
    pub advice: Mutex<RangeAdvice>,
}

pub enum Owner {
    Program(Memory),
    Pool(PoolBlock),
    Registered(Registration),
    Graph(Weak<GraphMemory>),
    /// From `hipMemMap`.
    Mapped(Mapped),
    /// A module's variable, or an array's elements.
    Library,
}

impl Block {
    pub fn new(
        context: &'static Context,
        range: Range<usize>,
        kind: MemoryKind,
        owner: Owner,
    ) -> Self {
        let (is_synchronous, advice) = Default::default();
        Self {
            context,
            range,
            kind,
            grain: usual_grain(kind),
            flags: 0,
            owner,
            id: unique_id(),
            is_synchronous,
            advice,
        }
    }

    /// Whether it reaches as far as `end`. Mappings that adjoin serve as one.
    pub fn reaches(&self, end: usize) -> bool {
        let is_mapped = |block: &Self| matches!(block.owner, Owner::Mapped(_));
        let mut reached = self.range.end;
        while reached < end
            && is_mapped(self)
            && let Some(next) = find(reached).filter(|it| is_mapped(it))
        {
            reached = next.range.end;
        }
        reached >= end
    }

    /// Whether `hipFree` takes it.
    pub fn is_allocation(&self) -> bool {
        matches!(self.owner, Owner::Program(_) | Owner::Pool(_))
    }

    /// Where kernels find the byte that the host knows as `address`.
    pub fn device_address(&self, address: usize) -> usize {
        match &self.owner {
            Owner::Registered(pinned) => pinned.device_address() + (address - self.range.start),
            _ => address,
        }
    }

    pub fn region(&self, address: usize, pitch: [usize; 2]) -> Region {
        Region { address: self.device_address(address), pitch, kind: Some(self.kind) }
    }

    /// Accounts for its being freed without going back to a pool.
    pub fn leave_pool(&self) {
        if let Owner::Pool(block) = &self.owner {
            block.leave_pool();
        }
    }

    fn alias(&self) -> Option<usize> {
        Some(self.device_address(self.range.start)).filter(|&alias| alias != self.range.start)
    }

    /// Graph memory and mappings only name backing, which is counted by itself.
    fn device_bytes(&self) -> usize {
        let counts = self.kind == MemoryKind::Device
            && !matches!(self.owner, Owner::Graph(_) | Owner::Mapped(_));
        if counts { self.range.len() } else { 0 }
    }
}

impl Blocks {
    fn last_overlap(&self, range: &Range<usize>) -> Option<&Block> {
        let (_, block) = self.by_start.range(..range.end).next_back()?;
        (block.range.end > range.start).then_some(block)
    }

    fn insert(&mut self, block: Block) -> bool {
        let is_free = self.last_overlap(&block.range).is_none();
        if is_free {
            // Relaxed, here and below: see `Context`.
            block.context.allocated_bytes.fetch_add(block.device_bytes(), Ordering::Relaxed);
            let block = Arc::new(block);
            self.aliases.extend(block.alias().map(|alias| (alias, Arc::clone(&block))));
            self.by_start.insert(block.range.start, block);
        }
        is_free
    }

    fn remove(&mut self, start: usize) -> Option<Arc<Block>> {
        let block = self.by_start.remove(&start)?;
        block.context.allocated_bytes.fetch_sub(block.device_bytes(), Ordering::Relaxed);
        block.alias().and_then(|alias| self.aliases.remove(&alias));
        Some(block)
    }
}

/// Adds a registration, unless it overlaps another block. Says whether it did.
pub fn register(block: Block) -> bool {
    TABLE.write().insert(block)
}

/// Adds memory that the system has just given to the library. A registration of the same addresses
/// is therefore of memory that the program has freed, and goes.
fn insert_fresh(block: Block) -> bool {
    let mut stale = Vec::new();
    let table = &mut *TABLE.write();
    while let Some(other) = table.last_overlap(&block.range)
        && matches!(other.owner, Owner::Registered(_))
    {
        stale.extend(table.remove(other.range.start));
    }
    table.insert(block)
}

/// Adds a new allocation, and maps it for the peers that use its device's memory.
pub fn insert_new(block: Block) -> Result {
    let (context, start, kind) = (block.context, block.range.start, block.kind);
    assert!(insert_fresh(block), "the system gave out the same memory twice");
    let shared = if kind == MemoryKind::Device { peers::share_new(context, start) } else { Ok(()) };
    shared.inspect_err(|_| drop(remove(start, |_| true).inspect(|block| block.leave_pool())))
}

/// Those that `is_wanted`, which must take no lock.
pub fn select(is_wanted: impl Fn(&Block) -> bool) -> Vec<Arc<Block>> {
    TABLE.read().by_start.values().filter(|block| is_wanted(block)).cloned().collect()
}

/// The blocks that begin in `range`.
pub fn within(range: Range<usize>) -> Vec<Arc<Block>> {
    TABLE.read().by_start.range(range).map(|(_, block)| Arc::clone(block)).collect()
}

/// Takes out the block that begins at `address`, if it `is_right`.
pub fn remove(address: usize, is_right: impl FnOnce(&Block) -> bool) -> Option<Arc<Block>> {
    let table = &mut *TABLE.write();
    table.by_start.get(&address).filter(|block| is_right(block))?;
    table.remove(address)
}

/// The block that has the byte at `address`.
pub fn find(address: usize) -> Option<Arc<Block>> {
    let table = TABLE.read();
    let (_, block) = table.by_start.range(..=address).next_back()?;
    block.range.contains(&address).then(|| Arc::clone(block))
}

/// Like [`find`], but `address` may also be from `hipHostGetDevicePointer`. Adds the host's address
/// of the same byte.
pub fn resolve(address: usize) -> Option<(Arc<Block>, usize)> {
    find(address).map(|block| (block, address)).or_else(|| {
        let table = TABLE.read();
        let (alias, block) = table.aliases.range(..=address).next_back()?;
        let offset = address - alias;
        (offset < block.range.len()).then(|| (Arc::clone(block), block.range.start + offset))
    })
}

/// A block that the program has freed. It goes when this is dropped, once no work uses it.
pub struct Freed(pub Arc<Block>);

impl Drop for Freed {
    fn drop(&mut self) {
        quarantine(Arc::clone(&self.0));
    }
}

fn quarantine(block: Arc<Block>) {
    let (true, Owner::Program(memory)) = (block.context.settings.checks_memory, &block.owner)
    else {
        return;
    };
    // Only where its addresses can be kept without its memory.
    if memory.release_pages() {
        let mut table = TABLE.write();
        table.quarantined.push_back(block.range.start);
        table.quarantine.insert(block.range.start, block);
        let is_full = table.quarantined.len() > MOST_QUARANTINED;
        let oldest = table.quarantined.pop_front_if(|_| is_full);
        oldest.and_then(|start| table.quarantine.remove(&start));
    }
}

pub fn is_quarantined(address: usize) -> bool {
    let table = TABLE.read();
    table.quarantine.range(..=address).next_back().is_some_and(|(_, it)| address < it.range.end)
}

pub(super) fn remove_allocations(context: &Context) -> Vec<Arc<Block>> {
    let is_programs = |block: &Block| {
        block.context == context
            && (block.is_allocation() || matches!(block.owner, Owner::Registered(_)))
    };
    let removed =
        select(is_programs).into_iter().filter_map(|it| remove(it.range.start, is_programs));
    removed.inspect(|block| block.leave_pool()).collect()
}

/// Keeps some of the library's own memory in the table.
pub struct Listed(Option<usize>);

impl Listed {
    pub fn new(
        context: &'static Context,
        range: Range<usize>,
        kind: MemoryKind,
        owner: Owner,
    ) -> Self {
        let start = range.start;
        // A module may have two names for one variable.
        let is_new = !range.is_empty() && insert_fresh(Block::new(context, range, kind, owner));
        Self(is_new.then_some(start))
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.and_then(|start| remove(start, |_| true));
    }
}
