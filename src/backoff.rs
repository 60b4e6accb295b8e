//! What a thread does between finding nothing to do and going to sleep: it spins, and then yields.

use std::sync::{Mutex, MutexGuard};

use crate::clock;
use crate::sync::lock;

/// Spinning covers a hand-over between two running threads. After it, a thread yields.
pub(crate) const SPIN_NANOS: u64 = 4_000;

/// One stretch of waiting. Its owner decides how long that may last before it sleeps.
#[derive(Default)]
pub(crate) struct Backoff {
    /// When the first pause began.
    since: Option<u64>,
}

impl Backoff {
    pub fn has_paused(&self) -> bool {
        self.since.is_some()
    }

    /// Pauses a moment, and returns the nanoseconds since the first pause.
    pub fn pause(&mut self) -> u64 {
        let nanos = clock::nanos_since(*self.since.get_or_insert_with(clock::ticks));
        relax(nanos);
        nanos
    }

    /// Pauses until `is_done`, for at most `nanos`. Returns whether it was.
    ///
    /// With [`SPIN_NANOS`] or less it never yields, which could give a whole time slice away.
    pub fn poll(nanos: u64, is_done: impl Fn() -> bool) -> bool {
        let began = clock::ticks();
        while !is_done() {
            match clock::nanos_since(began) {
                waited if waited >= nanos => return false,
                waited => relax(waited),
            }
        }
        true
    }
}

fn relax(waited_nanos: u64) {
    if waited_nanos < SPIN_NANOS {
        std::hint::spin_loop();
    } else {
        std::thread::yield_now();
    }
}

/// Like [`lock`], but sleeps only if the holder seems to have lost its core. Being woken takes far
/// longer than any usual hold, which a real-time thread cannot afford.
#[inline(always)]
pub(crate) fn spin_lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    #[cold]
    fn contended<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        const PATIENCE_NANOS: u64 = 100_000;
        const MOST_PAUSES: u32 = 32;
        let (began, mut pauses) = (clock::ticks(), 1);
        while clock::nanos_since(began) < PATIENCE_NANOS && !mutex.is_poisoned() {
            (0..pauses).for_each(|_| std::hint::spin_loop());
            if let Ok(guard) = mutex.try_lock() {
                return guard;
            }
            pauses = MOST_PAUSES.min(2 * pauses);
        }
        lock(mutex)
    }
    mutex.try_lock().unwrap_or_else(|refusal| {
        drop(refusal);
        contended(mutex)
    })
}
