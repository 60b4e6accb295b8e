//! The memory of allocation nodes. Its address is fixed when the node is made. A launch makes it
//! *live* and gives it *backing*; a free node or a call frees it, and its backing is then *idle*.

mod sharing;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use aqlgraph::raw::{Memory, MemoryKind};
use hashbrown::HashMap;

use super::gauge::Gauge;
use super::mapping::{GRANULE, Mapping};
use super::table::{self, Listed, Owner};
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::unique_id;
use crate::stream::{Fence, Stream};
use crate::sync::{Locked, Mutex, Rank};

/// Held by a launch from its check to its entry in the ledgers, so that nothing takes its backing
/// in between. A graph may allocate on several devices, so there is one for them all.
static LAUNCHING: Mutex<()> = Mutex::new(Rank::GraphLaunch, ());

/// A device's graph memory. A [`GraphMemory`] takes this lock as it goes, so none is dropped under it.
pub struct GraphPool(Mutex<Ledger>);

#[derive(Default)]
pub struct Ledger {
    pub used: Gauge,
    pub reserved: Gauge,
    /// By address.
    entries: HashMap<usize, Entry>,
    /// The addresses that have idle backing, by when it became so.
    idle: BTreeMap<u64, usize>,
}

#[derive(Default)]
struct Entry {
    memory: Weak<GraphMemory>,
    /// While it is live, it outlasts its graph.
    live: Option<Arc<GraphMemory>>,
    /// How many of its first bytes have backing.
    backed: usize,
    /// Its key in [`Ledger::idle`].
    idle_since: Option<u64>,
    /// The work that last freed it, or moved pages into it.
    last_use: Option<Fence>,
    moves_out: sharing::MovesOut,
}

pub struct GraphMemory {
    pub bytes: usize,
    pub context: &'static Context,
    _listed: Listed,
    storage: Storage,
}

enum Storage {
    /// It shares pages with other allocations.
    Shared(Mapping),
    /// It is on a GPU, or smaller than a granule.
    Own(Memory),
}

/// What a launch does to one allocation.
#[derive(Clone)]
pub enum Step {
    Allocate(Arc<GraphMemory>),
    Free(Arc<GraphMemory>),
}

/// The graph memory that begins at `address`.
pub fn find(address: usize) -> Option<Arc<GraphMemory>> {
    match &table::find(address).filter(|block| block.range.start == address)?.owner {
        Owner::Graph(memory) => memory.upgrade(),
        _ => None,
    }
}

impl Storage {
    fn address(&self) -> usize {
        match self {
            Self::Shared(mapping) => mapping.address(),
            Self::Own(memory) => memory.address(),
        }
    }
}

impl GraphMemory {
    pub fn new(context: &'static Context, bytes: usize) -> Result<Arc<Self>> {
        let storage = if context.runtime.is_cpu && bytes >= GRANULE {
            super::check_room(context, bytes)?;
            Storage::Shared(Mapping::new(bytes.next_multiple_of(GRANULE))?)
        } else {
            Storage::Own(super::obtain(context, MemoryKind::Device, bytes)?)
        };
        let range = storage.address()..storage.address() + bytes;
        let memory = Arc::new_cyclic(|this| {
            let owner = Owner::Graph(Weak::clone(this));
            let _listed = Listed::new(context, range, MemoryKind::Device, owner);
            Self { bytes, context, _listed, storage }
        });
        let entry = Entry { memory: Arc::downgrade(&memory), ..Entry::default() };
        memory.ledger().entries.insert(memory.address(), entry);
        super::peers::share_new(context, memory.address())?;
        Ok(memory)
    }

    pub fn address(&self) -> usize {
        self.storage.address()
    }

    /// The bytes of backing that it has while it is live.
    fn full_size(&self) -> usize {
        match self.storage {
            Storage::Shared(_) => self.bytes.next_multiple_of(GRANULE),
            Storage::Own(_) => self.bytes,
        }
    }

    fn ledger(&self) -> Locked<'static, Ledger> {
        self.context.graph_pool.lock()
    }

    pub fn is_live(&self) -> bool {
        self.ledger().entry(self).live.is_some()
    }

    /// Frees it. Work up to `fence` may still be using it.
    pub fn free(self: Arc<Self>, fence: Option<&Fence>) -> Result {
        require(self.ledger().free(&self, fence))?;
        fence.inspect(|fence| fence.keep_alive(self));
        Ok(())
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        let ledger = &mut *self.ledger();
        ledger.reserved.now -= std::mem::take(&mut ledger.entry(self).backed);
        ledger.relist(self);
        ledger.entries.remove(&self.address());
    }
}

impl Entry {
    fn is_unused(&self) -> bool {
        self.live.is_none() && self.last_use.as_ref().is_none_or(Fence::is_done)
    }
}

/// The caller of each method has a reference to `memory`, which keeps it from being dropped here.
impl Ledger {
    fn entry(&mut self, memory: &GraphMemory) -> &mut Entry {
        self.entries.get_mut(&memory.address()).expect("it has an entry for as long as it lives")
    }

    /// Brings `idle` up to date with a change to the memory's entry.
    fn relist(&mut self, memory: &GraphMemory) {
        let entry = self.entry(memory);
        let is_idle = entry.live.is_none() && entry.backed > 0;
        match (entry.idle_since, is_idle) {
            (None, true) => {
                let since = *entry.idle_since.insert(unique_id());
                self.idle.insert(since, memory.address());
            }
            (Some(since), false) => {
                entry.idle_since = None;
                self.idle.remove(&since);
            }
            _ => {}
        }
    }

    /// Says whether it was live.
    fn free(&mut self, memory: &Arc<GraphMemory>, after: Option<&Fence>) -> bool {
        let entry = self.entry(memory);
        let was_live = entry.live.take().is_some();
        if was_live {
            entry.last_use = after.cloned();
            self.used.now -= memory.bytes;
            self.relist(memory);
        }
        was_live
    }

    fn allocate(&mut self, memory: &Arc<GraphMemory>) {
        let entry = self.entry(memory);
        entry.moves_out.note_launch();
        let grown = memory.full_size() - std::mem::replace(&mut entry.backed, memory.full_size());
        if entry.live.replace(Arc::clone(memory)).is_none() {
            self.used.raise(memory.bytes);
        }
        self.reserved.raise(grown);
        self.relist(memory);
    }
}

impl Default for GraphPool {
    fn default() -> Self {
        Self(Mutex::new(Rank::GraphMemory, Ledger::default()))
    }
}

impl GraphPool {
    pub fn lock(&self) -> Locked<'_, Ledger> {
        self.0.lock()
    }

    /// Gives back the idle backing that no work is using.
    pub fn trim(&self) {
        let _no_launch = LAUNCHING.lock();
        let idle: Vec<_> = {
            let ledger = self.lock();
            ledger.idle.values().filter_map(|at| ledger.entries[at].memory.upgrade()).collect()
        };
        for memory in &idle {
            let ledger = &mut *self.lock();
            let is_released = ledger.entry(memory).is_unused()
                && match &memory.storage {
                    Storage::Shared(mapping) => {
                        mapping.discard();
                        true
                    }
                    Storage::Own(memory) => memory.release_pages(),
                };
            if is_released {
                ledger.reserved.now -= std::mem::take(&mut ledger.entry(memory).backed);
                ledger.relist(memory);
            }
        }
    }

    /// No work is in flight.
    pub(super) fn free_all(&self) {
        let live: Vec<_> = self.lock().entries.values().filter_map(|it| it.live.clone()).collect();
        live.into_iter().for_each(|memory| drop(memory.free(None)));
    }
}

/// Checks that a launch may take these steps. Returns the work that must finish first: that which
/// freed the same addresses, perhaps on another stream.
fn check_steps(steps: &[Step], frees_leftovers: bool) -> Result<Vec<Fence>> {
    let (mut is_live, mut earlier) = (HashMap::new(), Vec::new());
    for step in steps {
        let (Step::Allocate(memory) | Step::Free(memory)) = step;
        let (address, allocates) = (memory.address(), matches!(step, Step::Allocate(_)));
        let was_live = is_live.insert(address, allocates).unwrap_or_else(|| {
            let mut ledger = memory.ledger();
            let entry = ledger.entry(memory);
            earlier.extend(entry.last_use.clone().filter(|fence| !fence.is_done()));
            entry.live.is_some() && !(allocates && frees_leftovers)
        });
        if was_live == allocates {
            let why =
                if allocates { "was not freed since the last launch" } else { "is not allocated" };
            return Err(Code::InvalidValue
                .because(format_args!("the graph's memory at {address:#x} {why}")));
        }
    }
    Ok(earlier)
}

/// Takes these steps on `stream`, through `launch`.
pub fn take_steps(
    steps: &[Step],
    frees_leftovers: bool,
    stream: &Stream,
    launch: impl FnOnce() -> Result<Fence>,
) -> Result<Fence> {
    let _alone = LAUNCHING.lock();
    let mut earlier = check_steps(steps, frees_leftovers)?;
    earlier.retain(|fence| fence.stream != stream.id);
    earlier.iter().try_for_each(|fence| stream.wait_for(fence))?;
    sharing::take_idle_backing(steps, stream)?;
    let fence = launch()?;
    for step in steps {
        match step {
            Step::Allocate(memory) => memory.ledger().allocate(memory),
            Step::Free(memory) => drop(memory.ledger().free(memory, Some(&fence))),
        }
    }
    Ok(fence)
}
