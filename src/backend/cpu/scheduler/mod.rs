//! Which thread runs packets, how it finds them, and how it sleeps.
//!
//! # Why no wake-up is lost
//!
//! There is one *slot* for each worker, and threads run packets from those. Runnable work could be
//! stranded beside a free slot in two ways: a thread makes work runnable, or a thread stops looking
//! for it. After either, that thread executes a sequentially consistent fence, looks at both the
//! queues and the slots, and wakes a worker if one is needed. When two such threads race, the one
//! with the later fence sees what the other did. A thread that goes on running packets may put the
//! fence off, as `run` does for its own queue, but executes it before it sleeps or returns. A
//! worker sleeps on its slot's state as a futex, so it cannot sleep through a change.
//!
//! `tests/loom.rs` checks this.

pub(super) mod affinity;
mod search;
pub(super) mod slots;
pub(super) mod stand_in;

use std::sync::atomic::Ordering;

use super::Cpu;
use super::consumer::QueueGuard;
use super::thread_state;
use crate::backend::{Client, FloatState};
use crate::clock;

/// A thread's worker slot. Dropping it frees the slot, and wakes a worker for any work left behind.
struct SlotGuard<'a> {
    cpu: &'a Cpu,
    index: usize,
}

impl Drop for SlotGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.cpu.slots.release(self.index);
        self.cpu.notify();
    }
}

/// A queue, and a slot to run it from, that a thread took ahead of publishing to it.
#[must_use]
pub(crate) struct HeldQueue<'a> {
    /// Dropped first, so that freeing the slot sees the queue's work.
    queue: QueueGuard<'a>,
    slot: SlotGuard<'a>,
}

impl Cpu {
    /// Wakes workers for whatever is runnable and unattended.
    #[inline]
    pub(super) fn notify(&self) {
        self.slots.notify(|| self.count_work(), |slot| self.before_waking(slot));
    }

    /// For a thread that goes on running packets, and so will `notify` before it stops.
    #[inline]
    pub(super) fn notify_unfenced(&self) {
        self.slots.notify_unfenced(|| self.count_work(), |slot| self.before_waking(slot));
    }

    fn before_waking(&self, slot: usize) {
        self.wake_ups.fetch_add(1, Ordering::Relaxed);
        self.last_wake_up.store(clock::ticks(), Ordering::Relaxed);
        self.workers[slot].get().inspect(|worker| worker.avoid_this_core());
    }

    /// When a launch's first pass, which is about to begin, began to cost time. After a pause, waking
    /// a worker for it may take longer than the pass itself.
    pub(super) fn start_of_launch(&self) -> u64 {
        const RECENT_NANOS: u64 = 100_000;
        let (woken, now) = (self.last_wake_up.swap(0, Ordering::Relaxed), clock::ticks());
        if woken <= now && clock::to_nanos(now - woken) < RECENT_NANOS { woken } else { now }
    }

    /// Whether another stream could get a thread only if one that is running gave way.
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        !self.slots.any_free()
    }

    /// A slot for a helping thread, which must then `notify`.
    #[inline(never)]
    fn acquire_slot(&self) -> Option<SlotGuard<'_>> {
        let overflow = || self.may_overflow.then(|| self.slots.acquire_overflow());
        self.slots.acquire().or_else(overflow).map(|index| SlotGuard { cpu: self, index })
    }

    /// Compiled kernels were written for a GPU, where the waiting thread's stack is of no account.
    #[inline]
    fn may_help(&self) -> bool {
        !self.has_modules.load(Ordering::Relaxed) || thread_state::has_room_for_kernels()
    }

    #[inline]
    fn floats_for_helper(&self) -> Option<FloatState> {
        let flushes = self.flushes_denormals;
        let is_needed =
            !FloatState::is_current(flushes) || self.has_modules.load(Ordering::Relaxed);
        is_needed.then(|| FloatState::enter(flushes))
    }

    #[inline]
    pub(super) fn hold_queue(&self, queue: usize) -> Option<HeldQueue<'_>> {
        self.may_help().then_some(())?;
        let slot = match self.slots.acquire_free() {
            Some(index) => SlotGuard { cpu: self, index },
            None => self.acquire_slot().inspect(|_| self.notify())?,
        };
        Some(HeldQueue { queue: self.consumers[queue].try_lock()?, slot })
    }

    /// A worker thread's life.
    pub(super) fn run_worker(&self, client: &dyn Client, index: usize) {
        // A thread starts with the state of the one that made it.
        let _floats = FloatState::enter(self.flushes_denormals);
        let affinity = self.workers[index].wait();
        while affinity.while_parked(|| self.slots.park(index)) {
            self.serve(client, SlotGuard { cpu: self, index });
        }
    }
}
