//! The consumer's side of one queue. Any thread may serve it, one at a time.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64, Ordering};

use crossbeam_utils::CachePadded;

use super::processor::Cursor;
use super::split::Share;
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
    door: CachePadded<Door>,
    pub share: Share,
    cursor: CachePadded<UnsafeCell<Cursor>>,
}

// SAFETY: only the thread that holds the door touches the cursor and what that points at.
unsafe impl Send for Consumer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Consumer {}

/// What a thread needs to see whether the queue is worth taking.
///
/// The barrier's fields are relaxed: `release` publishes them, and a torn reading is only a wrong
/// hint about a queue that somebody else has just served.
#[derive(Default)]
struct Door {
    is_held: AtomicBool,
    condition: AtomicU32,
    value: AtomicI64,
    mask: AtomicI64,
    /// The queue is blocked until any of these, up to the first null, meets the condition.
    signals: [AtomicU64; BARRIER_WIDTH],
}

impl Consumer {
    /// Whether nobody holds the queue, and no barrier blocks it.
    #[inline]
    pub fn is_open(&self) -> bool {
        let door = &self.door;
        // Acquire: pairs with `release`.
        !door.is_held.load(Ordering::Acquire)
            && (door.signals[0].load(Ordering::Relaxed) == 0 || door.is_unblocked())
    }

    #[inline]
    pub fn try_hold(&self) -> bool {
        let is_held = &self.door.is_held;
        // Acquire: pairs with `release`, and covers the cursor and the ring's read index.
        !is_held.load(Ordering::Relaxed) && !is_held.swap(true, Ordering::Acquire)
    }

    /// # Safety
    /// The caller holds the queue, and has no other reference to the cursor.
    #[inline]
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn cursor(&self) -> &mut Cursor {
        self.door.signals[0].store(0, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { &mut *self.cursor.get() }
    }

    /// Notes that the queue cannot go on until `barrier` passes, on its own signal or on `others`.
    pub fn block(&self, barrier: &BarrierValue, others: impl Iterator<Item = u64>) {
        let door = &self.door;
        door.condition.store(barrier.condition as u32, Ordering::Relaxed);
        door.value.store(barrier.value, Ordering::Relaxed);
        door.mask.store(barrier.mask, Ordering::Relaxed);
        let signals = [barrier.signal].into_iter().chain(others).chain([0]);
        door.signals.iter().zip(signals).for_each(|(cell, s)| cell.store(s, Ordering::Relaxed));
    }

    #[inline]
    pub fn release(&self) {
        // Release: pairs with `try_hold` and `is_open`.
        self.door.is_held.store(false, Ordering::Release);
    }
}

impl Door {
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
