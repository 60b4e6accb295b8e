//! Every range of addresses that any device knows.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use aqlgraph::raw::{Memory, MemoryKind, Region, Registration};

use super::graph_owned::GraphMemory;
use super::pool::PoolBlock;
use crate::context::Context;
use crate::sync::{Rank, RwLock};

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
    /// Those that it was allocated or registered with.
    pub flags: u32,
    pub owner: Owner,
}

pub enum Owner {
    Program(Memory),
    Pool(PoolBlock),
    Registered(Registration),
    Graph(Weak<GraphMemory>),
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
        Self { context, range, kind, flags: 0, owner }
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

    /// Graph memory takes none until it is launched, and is counted by itself.
    fn device_bytes(&self) -> usize {
        let counts = self.kind == MemoryKind::Device && !matches!(self.owner, Owner::Graph(_));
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
///
/// Returns false only for a second name of a module's variable.
pub fn insert_new(block: Block) -> bool {
    let mut stale = Vec::new();
    let table = &mut *TABLE.write();
    while let Some(other) = table.last_overlap(&block.range)
        && matches!(other.owner, Owner::Registered(_))
    {
        stale.extend(table.remove(other.range.start));
    }
    table.insert(block)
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
    let starts: Vec<usize> = TABLE.read().by_start.keys().copied().collect();
    let removed = starts.into_iter().filter_map(|start| remove(start, is_programs));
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
        let is_new = !range.is_empty() && insert_new(Block::new(context, range, kind, owner));
        Self(is_new.then_some(start))
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.and_then(|start| remove(start, |_| true));
    }
}
