//! Blocking until a ticket is done.

pub(super) mod callbacks;
pub(super) mod host_pool;
pub(super) mod watch;

use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use self::watch::Wake;
use super::hazard::host_access;
use super::{Fence, StreamSlot, Timeline, TimelinePoint};
use crate::backend::{HeldQueue, UserCode, WaitTarget};
use crate::backoff::{Backoff, SPIN_NANOS};
use crate::error::{Result, refuse};

/// How long a thread that may not help keeps looking before it sleeps.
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

/// Returns whether `target` was reached by the deadline.
fn poll(target: WaitTarget<'_>, deadline: Option<Instant>) -> bool {
    while !target.is_reached() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        thread::sleep(POLL_PERIOD);
    }
    target.is_reached()
}

impl Timeline {
    /// Returns when `target` is reached, having helped as far as it could.
    #[inline(always)]
    pub(super) fn reach(&self, target: &WaitTarget<'_>, hold: Option<HeldQueue<'_>>) {
        if hold.is_some() || !target.is_reached() {
            self.backend.help(self, target, hold);
            if !target.is_reached() {
                self.sleep(*target, None);
            }
        }
    }

    /// Waits without running anything. Returns whether `target` was reached by the deadline.
    pub(super) fn linger(&self, target: WaitTarget<'_>, deadline: Option<Instant>) -> bool {
        // Yielding may give a whole time slice away, which a deadline cannot afford.
        let nanos = if deadline.is_some() { SPIN_NANOS } else { YIELD_NANOS };
        let is_late = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        match Backoff::poll(nanos, || target.is_reached() || is_late()) {
            true => target.is_reached(),
            false => self.sleep(target, deadline),
        }
    }

    #[cold]
    fn sleep(&self, target: WaitTarget<'_>, deadline: Option<Instant>) -> bool {
        thread_local!(static THIS_THREAD: Thread = thread::current());
        // The destructor of a pthread key may wait, when its thread can no longer be parked.
        let Ok(wake) = THIS_THREAD.try_with(|this| Wake::Thread(this.clone())) else {
            return poll(target, deadline);
        };
        let point = TimelinePoint { stream: target.stream, number: target.number };
        let watch = self.locked(|locked| locked.watch(point, wake));
        while !target.is_reached() {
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

    pub(super) fn wait(&self, mark: &Fence, timeout: Option<Duration>) -> Result<()> {
        self.check_process()?;
        check_may_wait(mark.loans, "waiting")?;
        match timeout {
            None => self.reach(&mark.target(), None),
            Some(timeout) if self.linger(mark.target(), Instant::now().checked_add(timeout)) => {}
            Some(timeout) => refuse!(TimedOut, "the work did not finish within {timeout:?}"),
        }
        self.conclude(mark)
    }

    /// Releases what a finished ticket held, and reports how it went.
    #[inline(always)]
    pub(super) fn conclude(&self, mark: &Fence) -> Result<()> {
        let stream = mark.point.stream;
        if self.is_laden() {
            self.retire_now(stream);
        }
        let result = mark.result();
        if result.is_err() {
            self.mark_reported(stream, &mark.outcome);
        }
        result
    }

    #[inline(never)]
    fn retire_now(&self, stream: u32) {
        self.locked(|locked| locked.retire(stream));
    }

    /// The ticket of all that has been submitted to a stream.
    pub fn latest(&self, slot: StreamSlot) -> Result<Fence> {
        self.check_process()?;
        Ok(self.locked(|locked| locked.state.streams[slot.stream as usize].latest_fence()))
    }

    pub fn synchronize(&self, slot: StreamSlot) -> Result<()> {
        self.check_process()?;
        let (mark, callbacks) = self.locked(|locked| {
            let stream = &locked.state.streams[slot.stream as usize];
            (stream.latest_fence(), stream.callbacks.pending())
        });
        check_may_wait(mark.loans, "`synchronize`")?;
        self.reach(&mark.target(), None);
        let readied = self.locked(|locked| {
            locked.notice(slot.stream);
            locked.state.streams[slot.stream as usize].callbacks.readied()
        });
        if (1..callbacks).contains(&self.settings.block_sync) {
            self.await_callbacks(slot.stream, |callbacks| callbacks.returned() >= readied);
        }
        self.conclude(&mark)
    }
}
