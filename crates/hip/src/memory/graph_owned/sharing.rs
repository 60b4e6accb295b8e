//! Graphs that do not run together share backing: a launch moves idle pages to its own addresses.
//!
//! A *donor* gives pages from the end of its backing, and a *recipient* adds them to the end of
//! its own. A donor is finished, or earlier in the same stream, so sharing adds no order between
//! streams. An address without pages takes new ones when it is touched, so a move that is left out
//! costs memory and nothing else.

use std::sync::{Arc, Weak};

use aqlgraph::raw::Work;
use hashbrown::HashSet;

use super::{GraphMemory, Ledger, Step, Storage};
use crate::error::Result;
use crate::stream::{Stream, StreamId};

/// Up to this much idle backing stays where it is, so small graphs that alternate move nothing.
const IDLE_BYTES_LEFT_ALONE: usize = 16 << 20;

/// How many idle allocations that cannot give anything one search passes over.
const MISSES_ALLOWED: usize = 64;

/// The moves out of an allocation that may still be waiting in streams.
///
/// If the allocation is launched again on another stream than theirs, they could run beside that
/// launch. They are then cancelled, since to wait for them would add order between streams.
#[derive(Default)]
pub(super) struct MovesOut {
    streams: Vec<StreamId>,
    /// A move runs only if this has not changed since it was planned.
    cancellations: u64,
}

impl MovesOut {
    /// Whatever uses the allocation from now on follows the launch, and so the moves before it.
    pub fn note_launch(&mut self) {
        self.streams.clear();
    }
}

struct Move {
    donor: Weak<GraphMemory>,
    recipient: Weak<GraphMemory>,
    from: usize,
    to: usize,
    bytes: usize,
    cancellations: u64,
}

impl Move {
    fn ends(&self) -> Option<[Arc<GraphMemory>; 2]> {
        Some([self.donor.upgrade()?, self.recipient.upgrade()?])
    }

    fn run(&self) {
        let Some([donor, recipient]) = self.ends() else { return };
        // Held during the move, so that a launch which cancels it finds it either over or not begun.
        let mut ledger = donor.ledger();
        if let (Storage::Shared(source), Storage::Shared(target)) =
            (&donor.storage, &recipient.storage)
            && ledger.entry(&donor).moves_out.cancellations == self.cancellations
        {
            source.move_pages(self.from, target, self.to, self.bytes);
        }
    }
}

impl Ledger {
    fn transfer(&mut self, donor: &GraphMemory, recipient: &GraphMemory, bytes: usize) {
        self.entry(donor).backed -= bytes;
        self.entry(recipient).backed += bytes;
        self.relist(donor);
        self.relist(recipient);
    }
}

/// Backs what `steps` allocate with idle pages, as far as there are any, before the next work of
/// `stream`. That already follows the last use of each allocation.
pub(super) fn take_idle_backing(steps: &[Step], stream: &Stream) -> Result {
    let (mut recipients, mut own_idle_bytes) = (Vec::new(), 0);
    let mut own = HashSet::new();
    for step in steps {
        let Step::Allocate(memory) = step else { continue };
        if matches!(memory.storage, Storage::Shared(_)) && own.insert(memory.address()) {
            let mut ledger = memory.ledger();
            let entry = ledger.entry(memory);
            if entry.moves_out.streams.iter().any(|&other| other != stream.id) {
                entry.moves_out.cancellations += 1;
            }
            own_idle_bytes += if entry.live.is_none() { entry.backed } else { 0 };
            recipients.extend((entry.backed < memory.full_size()).then_some(memory));
        }
    }

    let mut search = Search { stream: stream.id, own, next: 0, misses: 0, queued: Vec::new() };
    for &recipient in &recipients {
        let ledger = recipient.ledger();
        let idle_bytes = ledger.reserved.now - ledger.used.now;
        drop(ledger);
        if idle_bytes > own_idle_bytes + IDLE_BYTES_LEFT_ALONE {
            search.fill(recipient);
        }
    }
    if search.queued.is_empty() { Ok(()) } else { submit(search.queued.into(), stream) }
}

/// One pass over the idle allocations, oldest first.
struct Search {
    stream: StreamId,
    /// The addresses of the launch itself, which give nothing.
    own: HashSet<usize>,
    /// The key in [`Ledger::idle`] to go on from.
    next: u64,
    misses: usize,
    /// The moves that must wait for earlier work of the stream.
    queued: Vec<Move>,
}

impl Search {
    fn next_candidate(&mut self, ledger: &Ledger) -> Option<Arc<GraphMemory>> {
        let mut idle = ledger.idle.range(self.next..).filter(|it| !self.own.contains(it.1));
        let (since, memory) =
            idle.find_map(|(&since, at)| Some((since, ledger.entries[at].memory.upgrade()?)))?;
        self.next = since;
        Some(memory)
    }

    fn fill(&mut self, recipient: &Arc<GraphMemory>) {
        while self.misses < MISSES_ALLOWED {
            let Some(donor) = self.next_candidate(&recipient.ledger()) else { return };
            let mut ledger = recipient.ledger();
            let entry = ledger.entry(recipient);
            let (to, is_recipient_unused) = (entry.backed, entry.is_unused());
            if to == recipient.full_size() {
                return;
            }
            let entry = ledger.entry(&donor);
            let is_earlier = entry.last_use.as_ref().is_some_and(|it| it.stream == self.stream);
            let is_donor_unused = entry.is_unused();
            if !(matches!(donor.storage, Storage::Shared(_)) && (is_donor_unused || is_earlier)) {
                self.next += 1;
                self.misses += 1;
                continue;
            }
            let bytes = entry.backed.min(recipient.full_size() - to);
            let planned = Move {
                donor: Arc::downgrade(&donor),
                recipient: Arc::downgrade(recipient),
                from: entry.backed - bytes,
                to,
                bytes,
                cancellations: entry.moves_out.cancellations,
            };
            let runs_now = is_donor_unused && is_recipient_unused;
            if !runs_now && !entry.moves_out.streams.contains(&self.stream) {
                entry.moves_out.streams.push(self.stream);
            }
            ledger.transfer(&donor, recipient, bytes);
            drop(ledger);
            if runs_now { planned.run() } else { self.queued.push(planned) }
        }
    }
}

fn submit(moves: Arc<[Move]>, stream: &Stream) -> Result {
    let in_work = Arc::clone(&moves);
    let run = move || in_work.iter().for_each(Move::run);
    let submitted = stream.submit(|inner| {
        Work::host(&stream.context.device, "move graph memory", run)?.submit(inner)?;
        inner.ticket()
    });
    for planned in moves.iter().rev() {
        let Some([donor, recipient]) = planned.ends() else { continue };
        let mut ledger = donor.ledger();
        match &submitted {
            Ok(ticket) => ledger.entry(&recipient).last_use = Some(stream.fence_of(ticket.clone())),
            Err(_) => ledger.transfer(&recipient, &donor, planned.bytes),
        }
    }
    submitted.map(drop)
}
