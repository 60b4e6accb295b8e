//! Blocking until a ticket is done.

pub(super) mod callbacks;
pub(super) mod host_pool;
pub(super) mod watch;

use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use self::watch::Wake;
use super::hazard::host_access;
use super::{Mark, Point, StreamSlot, Timeline};
use crate::backend::{Goal, Hold, UserCode};
use crate::clock;
use crate::error::{Result, refuse};

/// How long a thread that may not help keeps looking before it sleeps.
const SPIN_NANOS: u64 = 2_000;
const YIELD_NANOS: u64 = 50_000;
const POLL_PERIOD: Duration = Duration::from_micros(100);

/// Refuses a wait that could never end. `loans` had begun when the awaited work was submitted.
#[inline(always)]
pub(crate) fn check_may_wait(loans: u64, what: &str) -> Result<()> {
    #[cold]
    fn refusal(what: &str) -> Result<()> {
        if UserCode::is_running() {
            refuse!(
                WouldDeadlock,
                "{what} would block inside a kernel, a host function or a callback"
            );
        }
        refuse!(
            WouldDeadlock,
            "{what} would wait for work that is newer than the enclosing `with` or `with_mut`"
        )
    }
    let is_refused =
        UserCode::is_running() || host_access::outermost_loan().is_some_and(|loan| loans >= loan);
    if is_refused { refusal(what) } else { Ok(()) }
}

/// Returns whether `goal` was reached by the deadline.
fn poll(goal: Goal<'_>, deadline: Option<Instant>) -> bool {
    while !goal.is_reached() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        thread::sleep(POLL_PERIOD);
    }
    goal.is_reached()
}

impl Timeline {
    /// Returns when `goal` is reached, having helped as far as it could.
    #[inline(always)]
    pub(super) fn reach(&self, goal: &Goal<'_>, hold: Option<Hold>) {
        if hold.is_some() || !goal.is_reached() {
            self.backend.help(self, goal, hold);
            if !goal.is_reached() {
                self.sleep(*goal, None);
            }
        }
    }

    /// Waits without running anything. Returns whether `goal` was reached by the deadline.
    pub(super) fn linger(&self, goal: Goal<'_>, deadline: Option<Instant>) -> bool {
        let began = clock::ticks();
        while !goal.is_reached() {
            match clock::nanos_since(began) {
                _ if deadline.is_some_and(|deadline| Instant::now() >= deadline) => return false,
                ..SPIN_NANOS => std::hint::spin_loop(),
                // Yielding may give a whole time slice away, which a deadline cannot afford.
                ..YIELD_NANOS if deadline.is_none() => thread::yield_now(),
                _ => return self.sleep(goal, deadline),
            }
        }
        true
    }

    #[cold]
    fn sleep(&self, goal: Goal<'_>, deadline: Option<Instant>) -> bool {
        thread_local!(static THIS_THREAD: Thread = thread::current());
        // The destructor of a pthread key may wait, when its thread can no longer be parked.
        let Ok(wake) = THIS_THREAD.try_with(|this| Wake::Thread(this.clone())) else {
            return poll(goal, deadline);
        };
        let point = Point { track: goal.stream, number: goal.number };
        let watch = self.locked(|locked| locked.watch(point, wake));
        while !goal.is_reached() {
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Duration::ZERO) => {
                    self.locked(|locked| locked.unwatch(point, watch));
                    return false;
                }
                Some(left) => thread::park_timeout(left),
            }
        }
        true
    }

    pub(super) fn wait(&self, mark: &Mark, timeout: Option<Duration>) -> Result<()> {
        self.check_process()?;
        check_may_wait(mark.loans, "waiting")?;
        match timeout {
            None => self.reach(&mark.goal(), None),
            Some(timeout) if self.linger(mark.goal(), Instant::now().checked_add(timeout)) => {}
            Some(timeout) => refuse!(TimedOut, "the work did not finish within {timeout:?}"),
        }
        self.conclude(mark)
    }

    /// Releases what a finished ticket held, and reports how it went.
    #[inline(always)]
    pub(super) fn conclude(&self, mark: &Mark) -> Result<()> {
        let track = mark.point.track;
        if self.is_laden() {
            self.retire_now(track);
        }
        let result = mark.result();
        if result.is_err() {
            self.mark_reported(track, &mark.outcome);
        }
        result
    }

    #[inline(never)]
    fn retire_now(&self, track: u32) {
        self.locked(|locked| locked.retire(track));
    }

    /// The ticket of all that has been submitted to a stream.
    pub fn latest(&self, slot: StreamSlot) -> Result<Mark> {
        self.check_process()?;
        Ok(self.locked(|locked| locked.state.tracks[slot.track as usize].latest_mark()))
    }

    pub fn synchronize(&self, slot: StreamSlot) -> Result<()> {
        self.check_process()?;
        let (mark, callbacks) = self.locked(|locked| {
            let track = &locked.state.tracks[slot.track as usize];
            (track.latest_mark(), track.callbacks.pending())
        });
        check_may_wait(mark.loans, "`synchronize`")?;
        self.reach(&mark.goal(), None);
        let readied = self.locked(|locked| {
            locked.notice(slot.track);
            locked.state.tracks[slot.track as usize].callbacks.readied()
        });
        if (1..callbacks).contains(&self.settings.block_sync) {
            self.await_callbacks(slot.track, |callbacks| callbacks.returned() >= readied);
        }
        self.conclude(&mark)
    }
}
