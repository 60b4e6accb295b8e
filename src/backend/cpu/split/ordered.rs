//! A dispatch whose workgroups may wait for each other.
//!
//! As on a GPU they start in order, and a thread takes one at a time. So every earlier workgroup is
//! running or finished, and waiting for one is safe. If the grid is *resident*, a workgroup may wait
//! for a later one too: the device then starts as many threads as that takes.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::{Split, run_groups, unpack};
use crate::aql::Packet;
use crate::backend::Launch;
use crate::backend::cpu::Cpu;
use crate::backend::cpu::processor::Processor;
use crate::clock;
use crate::command_buffer::Pace;

/// For each worker: the most that any occupancy query promises, which is for workgroups of one wave.
const RESIDENT_GROUPS: usize = 32;

#[derive(Default)]
pub(super) struct Ordered {
    /// As [`Split::untaken`]. With one word for both, a late thread could cut this as it would that.
    untaken: AtomicU64,
    /// Relaxed, and published with `untaken`. To other dispatches' threads it is only a hint.
    is_resident: AtomicBool,
    /// How often workgroups have come to the grid's barrier.
    arrivals: AtomicU64,
}

impl Ordered {
    #[inline]
    pub fn has_groups(&self) -> bool {
        // Relaxed: a hint, which `take` confirms.
        !unpack(self.untaken.load(Ordering::Relaxed)).is_empty()
    }

    pub fn take(&self) -> Option<Range<u32>> {
        let cut = |untaken| (!unpack(untaken).is_empty()).then(|| untaken + (1 << 32));
        // Acquire: pairs with the store in `split_in_order`, and covers the packet.
        let untaken = self.untaken.fetch_update(Ordering::Acquire, Ordering::Relaxed, cut).ok()?;
        let first = unpack(untaken).start;
        Some(first..first + 1)
    }
}

impl Split {
    /// Whether running workgroups may be waiting for one that no thread has taken.
    pub fn lacks_threads(&self) -> bool {
        self.ordered.has_groups() && self.ordered.is_resident.load(Ordering::Relaxed)
    }
}

impl Processor<'_> {
    pub(super) fn split_in_order(&mut self, packet: &Packet, groups: u32, pace: &Pace) {
        let (split, began) = (&self.consumer.split, clock::ticks());
        let ordered = &split.ordered;
        // SAFETY: the last split dispatch has finished, so nobody is reading it.
        let packet = unsafe {
            *split.packet.get() = *packet;
            &*split.packet.get()
        };
        split.unfinished.store(groups.into());
        let nanos = pace.get().map_or(f32::MAX, |nanos| nanos * groups as f32);
        let wakes = self.cursor.splits.is_worth_waking(nanos, began);
        split.helpers_wanted.store(if wakes { groups - 1 } else { 0 }, Ordering::Relaxed);
        let is_resident = groups as usize <= RESIDENT_GROUPS * self.cpu.slots.len();
        ordered.is_resident.store(is_resident, Ordering::Relaxed);
        ordered.arrivals.store(0, Ordering::Relaxed);
        // Release: pairs with `Ordered::take`.
        ordered.untaken.store(1 << 32 | u64::from(groups), Ordering::Release);
        self.cpu.notify();

        let mut finished = 0;
        for group in std::iter::once(0..1).chain(std::iter::from_fn(|| ordered.take())) {
            finished += 1;
            // SAFETY: the dispatch has not completed, and this thread alone took the workgroup.
            unsafe { run_groups(self.client, self.launch, packet, group) };
        }
        self.cursor.splits.last_ticks = clock::ticks();
        pace.set(clock::nanos_since(began), finished);
        split.finish(self.slot, finished, self.launch.is_traced().then_some(began));
    }
}

/// The other workgroups of a running workgroup's dispatch.
pub(in crate::backend::cpu) struct Siblings<'a> {
    split: &'a Split,
    launch: &'a Launch,
}

impl<'a> Siblings<'a> {
    /// `packet` is the very one that a running workgroup was given. A grid of one has no siblings.
    pub fn of(cpu: &'a Cpu, packet: &Packet) -> Option<Self> {
        cpu.queues.opened().find_map(|(queue, ring)| {
            let split = &cpu.consumers[queue].split;
            std::ptr::eq(split.packet.get(), packet).then_some(())?;
            // SAFETY: launches last as long as the device.
            Some(Self { split, launch: unsafe { &*ring.next_owner()? } })
        })
    }

    pub fn have_failed(&self) -> bool {
        self.launch.is_failed()
    }

    pub fn are_resident(&self) -> bool {
        self.split.ordered.is_resident.load(Ordering::Relaxed)
    }

    /// Makes those that have not started worth waking workers for. The caller must then notify.
    pub fn hurry(&self) {
        let left = unpack(self.split.ordered.untaken.load(Ordering::Relaxed)).len();
        self.split.helpers_wanted.store(left as u32, Ordering::Relaxed);
    }

    /// Comes to the barrier of a grid of `groups`. Returns the count at which that opens.
    pub fn arrive(&self, groups: u32) -> u64 {
        // Release: pairs with `have_arrived`.
        let before = self.split.ordered.arrivals.fetch_add(1, Ordering::Release);
        (before + 1).next_multiple_of(groups.into())
    }

    pub fn have_arrived(&self, count: u64) -> bool {
        // Acquire: pairs with every `arrive` so far.
        self.split.ordered.arrivals.load(Ordering::Acquire) >= count
    }
}
