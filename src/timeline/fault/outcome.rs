//! How tickets went. A ticket's result is settled before it completes, and never changes after.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::sync::lock;

/// One failure or cancellation, shared by all the streams and ranges that it spreads to.
pub(super) struct RootFailure {
    /// Holds nothing of the user's, so it may be dropped under the lock.
    error: Error,
    is_reported: AtomicBool,
}

impl RootFailure {
    pub fn new(error: &Error) -> Arc<Self> {
        Arc::new(Self { error: error.plain(), is_reported: AtomicBool::new(false) })
    }

    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The error of new work that this fails.
    pub fn for_later_work(&self) -> Error {
        const WHY: &str = "this follows work that failed, or reads what that should have written \
                           (rewrite it, or call `Buffer::clear_poison`)";
        if self.is_reported() { self.error.clone().about(WHY) } else { self.error.clone() }
    }

    /// Whether a wait on any stream has returned it.
    pub fn is_reported(&self) -> bool {
        // Relaxed: written and read under the timeline's lock.
        self.is_reported.load(Ordering::Relaxed)
    }
}

/// A ticket that failed. Later ones fail with it.
#[derive(Clone)]
pub(super) struct Fault {
    pub(super) first: u64,
    pub(super) root: Arc<RootFailure>,
}

/// How a stream's tickets went, from one reported fault to the next.
#[derive(Default)]
pub(crate) struct Outcome {
    may_have_fault: AtomicBool,
    /// Each with the user's own error. A fault that is added begins before those already here.
    faults: Mutex<Vec<(Fault, Error)>>,
}

impl Outcome {
    /// The result of a finished ticket.
    #[inline]
    pub fn of(&self, number: u64) -> Result<()> {
        // Relaxed: the ticket's completion carries the store, as `fail_together` requires.
        if self.may_have_fault.load(Ordering::Relaxed) { self.fault_of(number) } else { Ok(()) }
    }

    #[cold]
    fn fault_of(&self, number: u64) -> Result<()> {
        let faults = lock(&self.faults);
        let earliest = faults.last().filter(|(fault, _)| fault.first <= number);
        earliest.map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    /// Gives each outcome its fault if `is_in_time`, and returns that. Readers are held off
    /// meanwhile, so none sees a success that is then taken back.
    ///
    /// `is_in_time` says yes only if its caller's writes happen before all those tickets complete.
    pub(super) fn fail_together(
        faults: &[(&Self, Fault)],
        error: &Error,
        is_in_time: impl FnOnce() -> bool,
    ) -> bool {
        let mut held: Vec<_> = faults.iter().map(|(outcome, _)| lock(&outcome.faults)).collect();
        for (outcome, _) in faults {
            // Relaxed: see `of`.
            outcome.may_have_fault.store(true, Ordering::Relaxed);
        }
        let is_in_time = is_in_time();
        for ((outcome, fault), held) in faults.iter().zip(&mut held) {
            held.extend(is_in_time.then(|| (fault.clone(), error.clone())));
            // Relaxed: see `of`.
            outcome.may_have_fault.store(!held.is_empty(), Ordering::Relaxed);
        }
        is_in_time
    }

    /// Counts all its faults as reported: the earliest stands for those behind it.
    pub(super) fn note_report(&self) {
        for (fault, _) in lock(&self.faults).iter() {
            // Relaxed: see `RootFailure::is_reported`.
            fault.root.is_reported.store(true, Ordering::Relaxed);
        }
    }
}
