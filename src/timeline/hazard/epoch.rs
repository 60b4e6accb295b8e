//! Which came first, a host access or some work, even across devices.
//!
//! Host accesses are numbered from 1 as they begin. The *epoch* of some work is the number of the
//! last one that had begun when it was submitted. So work may have to wait for access `n` only if
//! its epoch is at least `n`.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

/// Relaxed, with no partner: work that an access can hold back is submitted under the lock that the
/// access began under.
static EPOCH: AtomicU64 = AtomicU64::new(0);

thread_local!(static OUTERMOST: Cell<u64> = const { Cell::new(0) });

#[inline]
pub fn now() -> u64 {
    EPOCH.load(Ordering::Relaxed)
}

/// The number for a host access that begins.
pub fn next() -> u64 {
    EPOCH.fetch_add(1, Ordering::Relaxed) + 1
}

/// The number of the oldest host access that this thread is inside.
#[inline]
pub fn outermost_access() -> Option<u64> {
    Some(OUTERMOST.get()).filter(|&number| number > 0)
}

/// While this lives, the thread is inside a host access.
pub struct InsideAccess {
    outer: u64,
}

impl InsideAccess {
    pub fn enter(number: u64) -> Self {
        Self { outer: OUTERMOST.replace(outermost_access().unwrap_or(number)) }
    }
}

impl Drop for InsideAccess {
    fn drop(&mut self) {
        OUTERMOST.set(self.outer);
    }
}
