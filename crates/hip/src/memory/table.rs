//! Every range of addresses that the device knows.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, RwLock, Weak};

use aqlgraph::raw::{Memory, MemoryKind, Region, Registration};

use super::graph_owned::GraphMemory;
use crate::context::Context;
use crate::handle::{read, write};

/// How many freed allocations `AQLGRAPH_CHECK` remembers.
const MOST_QUARANTINED: usize = 16_384;

static TABLE: RwLock<Blocks> = RwLock::new(Blocks {
    by_start: BTreeMap::new(),
    aliases: BTreeMap::new(),
    device_bytes: 0,
    quarantine: BTreeMap::new(),
    quarantined: VecDeque::new(),
});

struct Blocks {
    by_start: BTreeMap<usize, Arc<Block>>,
    /// Registered blocks that a GPU has at another address, by that address.
    aliases: BTreeMap<usize, Arc<Block>>,
    device_bytes: usize,
    /// Freed blocks by their starts, whose addresses are kept from being used again.
    quarantine: BTreeMap<usize, Arc<Block>>,
    /// Those starts, oldest first.
    quarantined: VecDeque<usize>,
}

pub struct Block {
    pub range: Range<usize>,
    pub kind: MemoryKind,
    /// Those that it was allocated or registered with.
    pub flags: u32,
    pub owner: Owner,
}

pub enum Owner {
    Program(Memory),
    /// From `hipMallocAsync`, with its true size.
    Pool(Arc<Memory>, usize),
    Registered(Registration),
    Graph(Weak<GraphMemory>),
    /// A module's variable, or an array's elements.
    Library,
}

impl Block {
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

    fn alias(&self) -> Option<usize> {
        Some(self.device_address(self.range.start)).filter(|&alias| alias != self.range.start)
    }

    /// Graph memory takes none until it is launched, and is counted by itself.
    fn device_bytes(&self) -> usize {
        let counts = self.kind == MemoryKind::Device && !matches!(self.owner, Owner::Graph(_));
        if counts { self.range.len() } else { 0 }
    }
}

/// Adds a block, unless it overlaps another. Says whether it did.
pub fn insert(block: Block) -> bool {
    let table = &mut *write(&TABLE);
    let before = table.by_start.range(..block.range.end).next_back();
    let is_free = before.is_none_or(|(_, other)| other.range.end <= block.range.start);
    if is_free {
        table.device_bytes += block.device_bytes();
        let block = Arc::new(block);
        table.aliases.extend(block.alias().map(|alias| (alias, Arc::clone(&block))));
        table.by_start.insert(block.range.start, block);
    }
    is_free
}

/// Takes out the block that begins at `address`, if it `is_right`.
pub fn remove(address: usize, is_right: impl FnOnce(&Block) -> bool) -> Option<Arc<Block>> {
    let table = &mut *write(&TABLE);
    table.by_start.get(&address).filter(|block| is_right(block))?;
    let block = table.by_start.remove(&address)?;
    table.device_bytes -= block.device_bytes();
    block.alias().and_then(|alias| table.aliases.remove(&alias));
    Some(block)
}

/// The block that has the byte at `address`.
pub fn find(address: usize) -> Option<Arc<Block>> {
    let table = read(&TABLE);
    let (_, block) = table.by_start.range(..=address).next_back()?;
    block.range.contains(&address).then(|| Arc::clone(block))
}

/// Like [`find`], but `address` may also be from `hipHostGetDevicePointer`. Adds the host's address
/// of the same byte.
pub fn resolve(address: usize) -> Option<(Arc<Block>, usize)> {
    find(address).map(|block| (block, address)).or_else(|| {
        let table = read(&TABLE);
        let (alias, block) = table.aliases.range(..=address).next_back()?;
        let offset = address - alias;
        (offset < block.range.len()).then(|| (Arc::clone(block), block.range.start + offset))
    })
}

pub fn device_bytes() -> usize {
    read(&TABLE).device_bytes
}

/// Lets go of a block that no work uses any more.
pub fn release(context: &Context, block: Arc<Block>) {
    let (true, Owner::Program(memory)) = (context.settings.checks_memory, &block.owner) else {
        return;
    };
    // Only where its addresses can be kept without its memory.
    if memory.release_pages() {
        let mut table = write(&TABLE);
        table.quarantined.push_back(block.range.start);
        table.quarantine.insert(block.range.start, block);
        let is_full = table.quarantined.len() > MOST_QUARANTINED;
        let oldest = table.quarantined.pop_front_if(|_| is_full);
        oldest.and_then(|start| table.quarantine.remove(&start));
    }
}

pub fn is_quarantined(address: usize) -> bool {
    let table = read(&TABLE);
    table.quarantine.range(..=address).next_back().is_some_and(|(_, it)| address < it.range.end)
}

pub fn remove_allocations() {
    let starts: Vec<usize> = read(&TABLE).by_start.keys().copied().collect();
    for start in starts {
        let removed =
            remove(start, |block| !matches!(block.owner, Owner::Graph(_) | Owner::Library));
        removed.inspect(|block| super::pool::note_freed(block));
    }
}

/// Keeps some of the library's own memory in the table.
pub struct Listed(Option<usize>);

impl Listed {
    pub fn new(range: Range<usize>, kind: MemoryKind, owner: Owner) -> Self {
        let start = range.start;
        let is_new = !range.is_empty() && insert(Block { range, kind, flags: 0, owner });
        Self(is_new.then_some(start))
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.and_then(|start| remove(start, |_| true));
    }
}
