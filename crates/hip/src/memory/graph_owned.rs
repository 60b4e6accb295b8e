//! The memory of allocation nodes. Its address is fixed when the node is made; a launch makes it
//! live, and a free node or a call frees it. Every launch uses the same backing.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, RwLock, Weak};

use aqlgraph::Ticket;
use aqlgraph::raw::{Memory, MemoryKind};

use super::gauge::Gauge;
use super::obtain;
use super::table::{self, Listed, Owner};
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::{lock, read};
use crate::stream::release_after;

/// A [`GraphMemory`] takes this lock as it goes, so none is dropped under it.
pub static LEDGER: Mutex<Ledger> =
    Mutex::new(Ledger { backed: BTreeMap::new(), used: Gauge::ZERO, reserved: Gauge::ZERO });

/// Shared by launches, from their check to their entry in the ledger, so that no trim comes between.
pub static LAUNCHING: RwLock<()> = RwLock::new(());

pub struct Ledger {
    /// By address, those that have been launched and not trimmed since.
    pub backed: BTreeMap<usize, Backed>,
    pub used: Gauge,
    pub reserved: Gauge,
}

pub struct Backed {
    pub memory: Weak<GraphMemory>,
    /// While it is live, it outlasts its graph.
    pub live: Option<Arc<GraphMemory>>,
    /// The work that last used it or freed it.
    pub last_use: Option<Ticket>,
}

pub struct GraphMemory {
    pub bytes: usize,
    _listed: Listed,
    pub memory: Memory,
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

impl GraphMemory {
    pub fn new(context: &Context, bytes: usize) -> Result<Arc<Self>> {
        let memory = obtain(context, MemoryKind::Device, bytes)?;
        let range = memory.address()..memory.address() + bytes;
        Ok(Arc::new_cyclic(|this| {
            let _listed = Listed::new(range, MemoryKind::Device, Owner::Graph(Weak::clone(this)));
            Self { bytes, _listed, memory }
        }))
    }

    pub fn address(&self) -> usize {
        self.memory.address()
    }

    pub fn is_live(&self) -> bool {
        lock(&LEDGER).is_live(self)
    }

    /// Frees it, when no work is in flight.
    pub fn free(self: Arc<Self>) -> Result {
        require(lock(&LEDGER).free(&self, None))
    }

    pub fn free_after(self: Arc<Self>, ticket: Ticket) -> Result {
        require(lock(&LEDGER).free(&self, Some(&ticket)))?;
        release_after(&ticket, || drop(self));
        Ok(())
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        let ledger = &mut *lock(&LEDGER);
        ledger.reserved.now -= ledger.backed.remove(&self.address()).map_or(0, |_| self.bytes);
    }
}

impl Ledger {
    fn is_live(&self, memory: &GraphMemory) -> bool {
        self.backed.get(&memory.address()).is_some_and(|backed| backed.live.is_some())
    }

    /// Says whether it was live. The caller's reference keeps it from being dropped here.
    fn free(&mut self, memory: &Arc<GraphMemory>, after: Option<&Ticket>) -> bool {
        let Some(backed) = self.backed.get_mut(&memory.address()) else { return false };
        let was_live = backed.live.take().is_some();
        if was_live {
            self.used.now -= memory.bytes;
            backed.last_use = after.cloned();
        }
        was_live
    }

    fn allocate(&mut self, memory: &Arc<GraphMemory>) {
        let backed = self.backed.entry(memory.address()).or_insert_with(|| {
            self.reserved.raise(memory.bytes);
            Backed { memory: Arc::downgrade(memory), live: None, last_use: None }
        });
        if backed.live.replace(Arc::clone(memory)).is_none() {
            self.used.raise(memory.bytes);
        }
    }
}

/// Checks that a launch may take these steps. Returns the work that must finish first: that which
/// freed the same addresses, perhaps on another stream.
fn prepare(steps: &[Step], frees_leftovers: bool) -> Result<Vec<Ticket>> {
    let ledger = lock(&LEDGER);
    let (mut is_live, mut earlier) = (BTreeMap::new(), Vec::new());
    for step in steps {
        let (Step::Allocate(memory) | Step::Free(memory)) = step;
        let (address, allocates) = (memory.address(), matches!(step, Step::Allocate(_)));
        let was_live = is_live.insert(address, allocates).unwrap_or_else(|| {
            let last_use = ledger.backed.get(&address).and_then(|backed| backed.last_use.as_ref());
            earlier.extend(last_use.filter(|ticket| !ticket.is_done()).cloned());
            ledger.is_live(memory) && !(allocates && frees_leftovers)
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

/// Takes these steps through `launch`, which gets the work that it must follow.
pub fn take_steps(
    steps: &[Step],
    frees_leftovers: bool,
    launch: impl FnOnce(&[Ticket]) -> Result<Ticket>,
) -> Result<Ticket> {
    let _no_trim = read(&LAUNCHING);
    let ticket = launch(&prepare(steps, frees_leftovers)?)?;
    let ledger = &mut *lock(&LEDGER);
    for step in steps {
        match step {
            Step::Allocate(memory) => ledger.allocate(memory),
            Step::Free(memory) => drop(ledger.free(memory, Some(&ticket))),
        }
    }
    Ok(ticket)
}

pub fn all_backed() -> Vec<Arc<GraphMemory>> {
    lock(&LEDGER).backed.values().filter_map(|backed| backed.memory.upgrade()).collect()
}

pub fn free_all() {
    all_backed().into_iter().for_each(|memory| drop(memory.free()));
}

pub fn reserved_bytes() -> usize {
    lock(&LEDGER).reserved.now
}
