//! Noticing that the system keeps taking cores from threads in the middle of split dispatches.
//!
//! Such a thread holds up its whole launch for a time slice, which costs a short dispatch far more
//! than a second thread gains. So short dispatches are then not shared for a while.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::clock;

/// A batch may have been preempted if it overran by this much, and by this factor.
const STALL_NANOS: u64 = 700_000;
const STALL_FACTOR: u64 = 4;
/// A stall counts as a time slice at most, so that it takes several to stop sharing.
const SLICE_NANOS: u64 = 4_000_000;
/// Stalls may take up one part in this many of the time, and this much more.
const TOLERATED_PART: u64 = 8;
const TOLERATED_NANOS: u64 = 6_000_000;
/// How long sharing stops. That doubles if the stalls are back when it begins again.
const FIRST_BREAK_NANOS: u64 = 50_000_000;
const LONGEST_BREAK_NANOS: u64 = 1_600_000_000;
/// A dispatch that is longer than a few time slices gains from sharing all the same.
pub(super) const SHORT_NANOS: f32 = 10_000_000.0;

#[derive(Default)]
pub(in crate::backend::cpu) struct Preemption {
    /// When sharing begins again, in the clock's nanoseconds. Relaxed, with no partner: a hint.
    resumes: AtomicU64,
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    /// Time lost to stalls beyond what is tolerated, as of the last one.
    debt: u64,
    last_stall: u64,
    last_break: u64,
    resumes: u64,
}

impl Account {
    fn add_stall(&mut self, now: u64, nanos: u64) {
        let since = now.saturating_sub(std::mem::replace(&mut self.last_stall, now));
        self.debt = self.debt.saturating_sub(since / TOLERATED_PART) + nanos.min(SLICE_NANOS);
        if self.debt > TOLERATED_NANOS && now >= self.resumes {
            let is_relapse = now < self.resumes + self.last_break.max(2 * FIRST_BREAK_NANOS);
            let doubled = if is_relapse { 2 * self.last_break } else { 0 };
            self.last_break = doubled.clamp(FIRST_BREAK_NANOS, LONGEST_BREAK_NANOS);
            self.resumes = now + self.last_break;
        }
        self.debt = self.debt.min(TOLERATED_NANOS);
    }
}

impl Preemption {
    #[inline]
    pub fn stops_sharing(&self) -> bool {
        let resumes = self.resumes.load(Ordering::Relaxed);
        resumes > 0 && clock::to_nanos(clock::ticks()) < resumes
    }

    /// Takes the time of a batch that the calling thread ran, and the time that was expected.
    #[inline]
    pub fn note_batch(&self, nanos: u64, expected: u64) {
        if nanos > STALL_NANOS + expected && nanos / STALL_FACTOR > expected {
            self.note_overrun(nanos - expected);
        }
    }

    #[cold]
    fn note_overrun(&self, nanos: u64) {
        if was_preempted()
            && let Ok(mut account) = self.account.try_lock()
        {
            account.add_stall(clock::to_nanos(clock::ticks()), nanos);
            self.resumes.store(account.resumes, Ordering::Relaxed);
        }
    }
}

/// Whether the thread has lost its core since it last asked. If not, its workgroups were just slow.
#[cfg(target_os = "linux")]
fn was_preempted() -> bool {
    thread_local!(static SEEN: std::cell::Cell<libc::c_long> = const { std::cell::Cell::new(0) });
    // SAFETY: the struct is plain numbers, and the call only fills it.
    let count = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_nivcsw
    };
    SEEN.replace(count) != count
}

#[cfg(not(target_os = "linux"))]
fn was_preempted() -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLI: u64 = 1_000_000;

    /// The share of ten seconds that has no sharing, where a stall of 3 ms would come every `period`.
    fn share_alone(period: u64) -> f64 {
        let (mut account, mut alone) = (Account::default(), 0);
        for now in (1..=10_000).map(|millis| millis * MILLI) {
            if now < account.resumes {
                alone += 1;
            } else if now % period == 0 {
                account.add_stall(now, 3 * MILLI);
            }
        }
        f64::from(alone) / 10_000.0
    }

    #[test]
    fn sharing_stops_beside_a_busy_process_and_not_for_rare_stalls() {
        assert!(share_alone(7 * MILLI) > 0.97);
        assert_eq!(share_alone(50 * MILLI), 0.0);
    }
}
