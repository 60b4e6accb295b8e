//! Host access to a buffer. A *loan* takes a ticket like any other work, and the host completes it.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;

use crate::backend::WaitTarget;
use crate::command_buffer::Use;
use crate::error::Result;
use crate::signal::SignalRef;
use crate::timeline::op::After;
use crate::timeline::stream_state::Role;
use crate::timeline::{Locked, Timeline, TimelinePoint, wait};

/// A copy up to this size costs less than a ticket, so it is made under the lock.
const BRIEF_BYTES: usize = 4096;

/// Counts loans on all devices, which puts them and all work in one order.
static LOANS: AtomicU64 = AtomicU64::new(0);

thread_local!(static OUTERMOST: Cell<u64> = const { Cell::new(0) });

#[inline]
pub(in crate::timeline) fn loans_begun() -> u64 {
    // Relaxed: work that a loan can hold back is submitted under the lock that the loan began
    // under.
    LOANS.load(Ordering::Relaxed)
}

/// The number of the oldest loan that this thread is inside.
#[inline]
pub(in crate::timeline) fn outermost_loan() -> Option<u64> {
    Some(OUTERMOST.get()).filter(|&loan| loan > 0)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    /// Sees the contents, so a fault in them is reported.
    Inspect,
    /// Replaces the contents, and any fault with them.
    Overwrite,
}

/// Ends the loan, even if the borrower panics.
struct Loan<'a> {
    timeline: &'a Timeline,
    stream: u32,
    is_outermost: bool,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        if self.is_outermost {
            OUTERMOST.set(0);
        }
        if !self.timeline.is_inherited() {
            self.timeline.locked(|locked| {
                let tickets = &mut locked.state.streams[self.stream as usize].tickets;
                tickets.published += 1;
                let is_awaited =
                    tickets.signal.subtract(1) || !self.timeline.capabilities.host_code;
                locked.free_stream(self.stream);
                if is_awaited {
                    locked.on_progress(self.stream);
                }
            });
        }
    }
}

impl Timeline {
    /// Runs `copy`, which is the engine's own code, in order with conflicting work.
    #[inline]
    pub fn copy_in_order(&self, used: &Use, intent: Intent, mut copy: impl FnMut()) -> Result<()> {
        self.check_process()?;
        wait::check_may_wait(0, "host access to a buffer")?;
        let is_copied = used.range.len() <= BRIEF_BYTES
            && outermost_loan().is_none()
            && self.locked(|locked| {
                let is_free = locked.state.poison.is_empty() && locked.state.is_uncontested(used);
                is_free.then(&mut copy).is_some()
            });
        if is_copied { Ok(()) } else { self.lend(used, intent, copy) }
    }

    /// Runs `borrower` after conflicting work, and before any that is submitted from now on.
    pub fn lend<R>(&self, used: &Use, intent: Intent, borrower: impl FnOnce() -> R) -> Result<R> {
        self.check_process()?;
        wait::check_may_wait(0, "host access to a buffer")?;
        let (stream, number, earlier, at_once) = self.locked(|locked| {
            locked.begin_loan(used, intent).map(|(stream, number, earlier)| {
                let at_once = earlier.is_empty().then(|| locked.state.poison.end_wait(number));
                (stream, number, earlier, at_once)
            })
        })?;
        let _loan = Loan { timeline: self, stream, is_outermost: outermost_loan().is_none() };
        OUTERMOST.set(outermost_loan().unwrap_or(number));
        at_once.unwrap_or_else(|| self.await_earlier(number, &earlier))?;
        Ok(borrower())
    }

    fn await_earlier(&self, loan: u64, earlier: &Earlier) -> Result<()> {
        for (point, tickets) in earlier {
            self.reach(&WaitTarget { stream: point.stream, number: point.number, tickets }, None);
        }
        self.locked(|locked| {
            if self.is_laden() {
                earlier.iter().for_each(|(point, _)| locked.retire(point.stream));
            }
            locked.state.poison.end_wait(loan)
        })
    }
}

/// Unfinished tickets, each with its stream's counter.
type Earlier = SmallVec<[(TimelinePoint, SignalRef); 2]>;

impl Locked<'_> {
    /// Returns the loan's stream, its number among loans, and what it must wait for.
    fn begin_loan(&mut self, used: &Use, intent: Intent) -> Result<(u32, u64, Earlier)> {
        let (mut after, mut earlier) = (After::new(), Earlier::new());
        self.state.conflicts(used.resource, used.writes, &mut after);
        for point in after {
            let stream = &self.state.streams[point.stream as usize];
            if !stream.is_done(point.number) {
                let loans = match (stream.role, stream.position_of(point.number)) {
                    (Role::Loan(loans), _) => loans,
                    (_, position) => stream.ops[position.expect("it is not done")].loans,
                };
                wait::check_may_wait(loans, "host access to this buffer")?;
                earlier.push((point, stream.tickets.signal));
            }
        }
        // Relaxed: see `loans_begun`.
        let number = LOANS.fetch_add(1, Ordering::Relaxed) + 1;
        let stream = self.open_stream(Role::Loan(number))?;
        stream.submitted += 1;
        let point = stream.latest();
        self.state.note_use(used, point);
        self.state.poison.begin_loan(number, used, intent);
        Ok((point.stream, number, earlier))
    }
}
