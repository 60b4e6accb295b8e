//! The consumer's side of one queue. Any thread may drain it, while it has the queue's guard.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64, Ordering};

use crossbeam_utils::CachePadded;

use super::processor::Cursor;
use super::split::Split;
use crate::aql::{BARRIER_WIDTH, BarrierValue, Condition};
use crate::signal::SignalRef;

/// Whether a barrier would pass now.
#[inline]
pub(super) fn passes(barrier: &BarrierValue) -> bool {
    // SAFETY: barriers name only signals that last as long as the device.
    let signal = unsafe { SignalRef::from_handle(barrier.signal) };
    barrier.condition.holds(signal.load() & barrier.mask, barrier.value)
}

#[derive(Default)]
pub(super) struct Consumer {
    pub queue: usize,
    status: CachePadded<Status>,
    pub split: Split,
    cursor: CachePadded<UnsafeCell<Cursor>>,
}

// SAFETY: only the thread that has the `QueueGuard` touches the cursor and what that points at.
unsafe impl Send for Consumer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Consumer {}

/// What a thread needs to see whether the queue is worth locking.
///
/// The barrier's fields are relaxed: dropping the guard publishes them, and a torn reading is only
/// a wrong hint about a queue that somebody else has just drained.
#[derive(Default)]
struct Status {
    is_locked: AtomicBool,
    condition: AtomicU32,
    value: AtomicI64,
    mask: AtomicI64,
    /// The queue is blocked until any of these, up to the first null, meets the condition.
    signals: [AtomicU64; BARRIER_WIDTH],
}

/// The sole right to consume a queue's packets.
pub(super) struct QueueGuard<'a>(&'a Consumer);

impl Consumer {
    pub fn new(queue: usize) -> Self {
        Self { queue, ..Self::default() }
    }

    /// Whether nobody has the queue's guard, and no barrier blocks it.
    #[inline]
    pub fn is_runnable(&self) -> bool {
        let status = &self.status;
        // Acquire: pairs with the guard's drop.
        !status.is_locked.load(Ordering::Acquire)
            && (status.signals[0].load(Ordering::Relaxed) == 0 || status.is_unblocked())
    }

    #[inline]
    pub fn try_lock(&self) -> Option<QueueGuard<'_>> {
        let is_locked = &self.status.is_locked;
        // Acquire: pairs with the guard's drop, and covers the cursor and the ring's read index.
        let is_ours =
            !is_locked.load(Ordering::Relaxed) && !is_locked.swap(true, Ordering::Acquire);
        is_ours.then(|| QueueGuard(self))
    }

    /// Notes that the queue cannot go on until `barrier` passes, on its own signal or on `others`.
    pub fn block(&self, barrier: &BarrierValue, others: impl Iterator<Item = u64>) {
        let status = &self.status;
        status.condition.store(barrier.condition as u32, Ordering::Relaxed);
        status.value.store(barrier.value, Ordering::Relaxed);
        status.mask.store(barrier.mask, Ordering::Relaxed);
        let signals = [barrier.signal].into_iter().chain(others).chain([0]);
        status.signals.iter().zip(signals).for_each(|(cell, s)| cell.store(s, Ordering::Relaxed));
    }
}

impl QueueGuard<'_> {
    /// Forgets the barrier that last blocked the queue, and says how far the queue had got.
    #[inline]
    pub fn resume(&mut self) -> (&Consumer, &mut Cursor) {
        self.0.status.signals[0].store(0, Ordering::Relaxed);
        // SAFETY: a queue has one guard at a time, and the result borrows that mutably.
        (self.0, unsafe { &mut *self.0.cursor.get() })
    }
}

impl Drop for QueueGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release: pairs with `try_lock` and `is_runnable`.
        self.0.status.is_locked.store(false, Ordering::Release);
    }
}

impl Status {
    #[inline(never)]
    fn is_unblocked(&self) -> bool {
        let condition = Condition::from_code(self.condition.load(Ordering::Relaxed));
        let (value, mask) = (self.value.load(Ordering::Relaxed), self.mask.load(Ordering::Relaxed));
        let signals = self.signals.iter().map(|signal| signal.load(Ordering::Relaxed));
        signals.take_while(|&signal| signal != 0).any(|signal| {
            passes(&BarrierValue { signal, value, mask, condition: condition.unwrap_or_default() })
        })
    }
}
