//! What fails with this? A failure or a cancellation fails all the work that is ordered after it,
//! and *poisons* the bytes that any of that work should have written.
//!
//! A fault is spread at once, under the lock, before any node is skipped for it. So the device
//! needs to check only one flag of the launch that it is running.

mod dependents;
mod outcome;
mod outputs;
mod poison;
mod ranges;

use std::sync::Arc;

use hashbrown::HashMap;

use self::dependents::{Dependents, OpRef};
pub(crate) use self::outcome::Outcome;
use self::outcome::{Fault, RootFailure};
pub(super) use self::outputs::Settled;
pub(crate) use self::poison::Intent;
use self::poison::Poison;
use super::program::Programs;
use super::stream_state::{Role, Streams};
use super::{StreamId, TimelinePoint};
use crate::command_buffer::Use;
use crate::error::{Error, Result};

#[derive(Default)]
pub(crate) struct Faults {
    poison: Poison,
    /// How many streams have a fault that no wait has reported.
    unreported: usize,
    /// Why the device runs nothing more.
    loss: Option<Error>,
}

/// One stream's part.
#[derive(Default)]
pub(crate) struct StreamFaults {
    outcome: Arc<Outcome>,
    /// New work is skipped while there is one.
    unreported: Option<Fault>,
    dependents: Dependents,
}

impl StreamFaults {
    /// Where the results of the tickets that are taken now will be.
    #[inline]
    pub fn outcome(&self) -> &Arc<Outcome> {
        &self.outcome
    }

    /// Starts afresh for another stream. The old outcome may hold the user's error.
    pub fn take_outcome(&mut self) -> Arc<Outcome> {
        std::mem::take(&mut self.outcome)
    }

    /// Whether ticket `number` has failed with a fault that is still to be reported.
    pub fn has_failed(&self, number: u64) -> bool {
        self.fault_at(number).is_some()
    }

    fn fault_at(&self, number: u64) -> Option<&Fault> {
        self.unreported.as_ref().filter(|fault| fault.first <= number)
    }
}

impl Faults {
    /// Whether no new work can fail for an earlier fault.
    #[inline]
    pub fn are_none(&self) -> bool {
        self.unreported == 0 && self.poison.is_empty()
    }

    #[inline]
    pub fn loss(&self) -> Option<&Error> {
        self.loss.as_ref()
    }

    pub fn set_loss(&mut self, error: Error) {
        self.loss = Some(error);
    }

    /// Fails the operation that has `point` and all that is ordered after it, unless it is over.
    /// Returns the streams on which something has failed.
    pub fn fail_from(
        &mut self,
        (streams, programs): (&mut Streams, &Programs),
        point: TimelinePoint,
        error: &Error,
    ) -> Vec<StreamId> {
        match streams.find(point).filter(|&root| !streams.op(root).launch.is_failed()) {
            Some(root) => {
                let reached = streams.with_dependents(root);
                self.fail((streams, programs), &reached, error, &RootFailure::new(error))
            }
            None => Vec::new(),
        }
    }

    /// Fails those of `reached` that have not failed yet. The root comes first, and each of the
    /// others after all that it follows.
    fn fail(
        &mut self,
        (streams, programs): (&mut Streams, &Programs),
        reached: &[OpRef],
        error: &Error,
        root_failure: &Arc<RootFailure>,
    ) -> Vec<StreamId> {
        let mut failing = reached.to_vec();
        failing.retain(|&op| !streams.op(op).launch.is_failed());
        let fault_of = |op| Fault { first: streams.first_to_fail(op), root: root_failure.clone() };
        // Backwards, so that each stream keeps its earliest.
        let faults: HashMap<StreamId, Fault> =
            failing.iter().rev().map(|&op| (op.stream, fault_of(op))).collect();
        let outcomes: Vec<_> = faults
            .iter()
            .map(|(&id, fault)| (&*streams[id].faults.outcome, fault.clone()))
            .collect();
        // A cancelled launch may complete at any moment, without the lock. Asking and completing
        // both modify the counter, so either this sees the end or the end comes after this.
        let root = failing[0].stream;
        let is_in_time = || {
            let done = streams[root].threshold(faults[&root].first);
            done.signal.is_short_of(done.count())
        };
        if !Outcome::fail_together(&outcomes, error, is_in_time) {
            return Vec::new();
        }
        // Dependents first, so that none can start on the results of a launch that skipped nodes.
        failing.iter().rev().for_each(|&op| streams.op(op).launch.mark_failed());
        for (&id, fault) in &faults {
            let stream = &mut streams[id];
            if stream.role == Role::Stream {
                self.unreported += usize::from(stream.faults.unreported.is_none());
                stream.faults.unreported = Some(fault.clone());
            }
        }
        self.poison.spread_outputs((streams, programs), &failing, reached, root_failure);
        faults.into_keys().collect()
    }

    /// Takes note of a stream's newest operation, which is not published yet. It fails if it
    /// follows an unreported fault or reads poison. Otherwise what it writes is no longer poisoned.
    #[inline]
    pub fn admit(&mut self, (streams, programs): (&mut Streams, &mut Programs), id: StreamId) {
        let newest = streams.newest(id);
        if streams.op(newest).prerequisites().next().is_some() {
            streams.note_prerequisites(newest);
        }
        if !self.are_none() {
            self.admit_among_faults((streams, programs), newest);
        }
    }

    #[cold]
    fn admit_among_faults(
        &mut self,
        (streams, programs): (&mut Streams, &mut Programs),
        at: OpRef,
    ) {
        let op = streams.op(at);
        if let Some(fault) = &streams[at.stream].faults.unreported {
            op.launch.mark_failed();
            return self.poison.admit_skipped(op, programs, &fault.root);
        }
        let fault_at = |point: TimelinePoint| streams[point.stream].faults.fault_at(point.number);
        let root = match op.prerequisites().find_map(fault_at) {
            Some(followed) => Arc::clone(&followed.root),
            // The fault of a dropped stream, or one that was reported, is left only in the poison.
            None => match self.poison.admit(op, programs) {
                Ok(()) => return,
                Err(root) => root,
            },
        };
        self.fail((streams, programs), &[at], &root.for_later_work(), &root);
    }

    /// Lets a stream run new work again, now that a wait has returned the fault in `outcome`.
    pub fn note_report(&mut self, stream: &mut StreamFaults, outcome: &Outcome) {
        outcome.note_report();
        if std::ptr::eq(&*stream.outcome, outcome) {
            // The caller still has the old one, so nothing of the user's is dropped here.
            stream.outcome = Arc::default();
            self.stop_skipping(stream);
        }
    }

    /// Like `note_report`, if a wait on another stream has returned this one's fault. Returns the old
    /// outcome, which may hold the user's error.
    pub fn resume_if_reported(&mut self, stream: &mut StreamFaults) -> Option<Arc<Outcome>> {
        stream.unreported.as_ref().filter(|fault| fault.root.is_reported())?;
        self.stop_skipping(stream);
        Some(stream.take_outcome())
    }

    /// Forgets the stream's unreported fault, which the poison still stands for.
    pub fn stop_skipping(&mut self, stream: &mut StreamFaults) {
        self.unreported -= usize::from(stream.unreported.take().is_some());
    }

    #[inline]
    pub fn has_poisoned(&self, allocation: u64) -> bool {
        self.poison.is_in(allocation)
    }

    /// Notes a host access that has taken its turn, and may have to wait for it.
    pub fn queue_access(&mut self, number: u64, used: &Use, intent: Intent) {
        self.poison.queue_access(number, used, intent);
    }

    /// The fault in what a host access sees, now that the work before it is over.
    pub fn start_access(&mut self, number: u64) -> Result<()> {
        self.poison.start_access(number)
    }

    pub fn forget(&mut self, allocation: u64) {
        self.poison.forget(allocation);
    }
}
