//! What a thread does between finding nothing to do and going to sleep: it spins, and then yields.

use crate::clock;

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
