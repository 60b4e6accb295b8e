//! Blocking a thread until a ticket is done.

use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::wait::check_may_wait;
use super::wait::watch::Wake;
use super::{Fence, StreamId, StreamSlot, Timeline, TimelinePoint};
use crate::backend::{HeldQueue, WaitTarget};
use crate::backoff::{Backoff, SPIN_NANOS};
use crate::error::{Result, refuse};

/// How long a thread that may not help keeps looking before it sleeps.
const YIELD_NANOS: u64 = 50_000;
const POLL_PERIOD: Duration = Duration::from_micros(100);

/// Returns whether `target` was reached by the deadline.
fn poll(target: WaitTarget<'_>, deadline: Option<Instant>) -> bool {
    while !target.is_reached() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        thread::sleep(POLL_PERIOD);
    }
    target.is_reached()
}

impl Timeline {
    /// Returns when `target` is reached, having run as much of its work as it could.
    #[inline(always)]
    pub(super) fn help_until(&self, target: &WaitTarget<'_>, hold: Option<HeldQueue<'_>>) {
        if hold.is_some() || !target.is_reached() {
            self.backend.help(self, target, hold);
            if !target.is_reached() {
                self.sleep(*target, None);
            }
        }
    }

    /// Waits without running anything. Returns whether `target` was reached by the deadline.
    pub(super) fn spin_then_sleep(
        &self,
        target: WaitTarget<'_>,
        deadline: Option<Instant>,
    ) -> bool {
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
        let point = TimelinePoint { stream: target.stream.into(), number: target.number };
        let watch = self.watch(point, wake);
        while !target.is_reached() {
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Duration::ZERO) => {
                    self.unwatch(point.stream, watch);
                    return false;
                }
                Some(left) => thread::park_timeout(left),
            }
        }
        true
    }

    pub(super) fn wait(&self, fence: &Fence, timeout: Option<Duration>) -> Result<()> {
        self.check_process()?;
        check_may_wait(fence.epoch(), "waiting")?;
        match timeout {
            None => self.help_until(&fence.target(), None),
            Some(timeout) => {
                if !self.spin_then_sleep(fence.target(), Instant::now().checked_add(timeout)) {
                    refuse!(TimedOut, "the work did not finish within {timeout:?}");
                }
            }
        }
        self.finish_wait(fence)
    }

    /// Releases what a finished ticket held, and reports how it went.
    #[inline(always)]
    pub(super) fn finish_wait(&self, fence: &Fence) -> Result<()> {
        if self.retains_any() {
            self.retire_now(fence.point().stream);
        }
        let result = fence.result();
        if result.is_err() {
            self.note_report(fence.point().stream, fence.outcome());
        }
        result
    }

    #[inline(never)]
    fn retire_now(&self, stream: StreamId) {
        self.locked(|locked| locked.retire(stream));
    }

    /// The ticket of all that has been submitted to a stream.
    pub fn latest(&self, slot: StreamSlot) -> Result<Fence> {
        self.check_process()?;
        Ok(self.locked(|locked| locked.fence_of(slot.stream)))
    }

    pub fn synchronize(&self, slot: StreamSlot) -> Result<()> {
        self.check_process()?;
        let (fence, callbacks) = self.locked(|locked| {
            (locked.fence_of(slot.stream), locked.state.streams[slot.stream].callbacks.pending())
        });
        check_may_wait(fence.epoch(), "`synchronize`")?;
        self.help_until(&fence.target(), None);
        let readied = self.locked(|locked| {
            locked.process_completions(slot.stream);
            locked.state.streams[slot.stream].callbacks.readied()
        });
        if (1..callbacks).contains(&self.settings.block_sync) {
            self.await_callbacks(slot.stream, |callbacks| callbacks.returned() >= readied);
        }
        self.finish_wait(&fence)
    }
}
