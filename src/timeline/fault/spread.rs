//! What a failure or a cancellation does to the work that is ordered after it.
//!
//! A fault is spread at once, under the lock, before any node is skipped for it. So the device
//! needs to check only one flag of the launch that it is running.

use std::sync::Arc;

use hashbrown::HashMap;

use super::dependents::Place;
use super::outcome::{Fault, Outcome, RootFailure};
use crate::aql::{Packet, PacketType};
use crate::backend::Launch;
use crate::command_buffer::{Code, Failure, Tag, describe};
use crate::error::{Error, ErrorKind, Result};
use crate::timeline::stream_state::Role;
use crate::timeline::{Locked, State, Timeline, TimelinePoint};

impl Timeline {
    #[cold]
    pub(in crate::timeline) fn fail_node(
        &self,
        launch: &Launch,
        packet: &Packet,
        failure: Failure,
    ) {
        // SAFETY: the launch has not completed, so its command buffer and its kernels are alive.
        let (commands, code) = unsafe {
            (launch.commands(), packet.is(PacketType::KernelDispatch).then(|| &*Code::of(packet)))
        };
        let name = code.map_or("packet", |code| &code.name);
        let (subject, id) = match commands.zip(code.and(Tag::of(packet).node)) {
            Some((commands, node)) => (
                format!("node {}", commands.catalog.describe(node, name)),
                commands.catalog.ids[node as usize],
            ),
            None => (describe(name, None), None),
        };
        let error = Error::at_node(
            ErrorKind::NodeFailed,
            format!("{subject} {}", failure.message),
            id,
            failure.cause,
        );
        let point = TimelinePoint { stream: launch.stream(), number: launch.last_ticket() };
        self.locked(|locked| {
            locked.fail_from(point, &error);
            locked.pump();
            // This may be the last handle to the user's error.
            locked.deferred.discard(error);
        });
    }

    pub(in crate::timeline) fn cancel(&self, point: TimelinePoint) -> Result<()> {
        self.check_process()?;
        let error = Error::new(ErrorKind::Cancelled, "the launch was cancelled");
        self.locked(|locked| {
            if !locked.state.is_done(point) {
                locked.fail_from(point, &error);
                locked.pump();
            }
        });
        Ok(())
    }

    /// Lets the stream run new work again, now that a wait has returned this outcome's fault.
    #[cold]
    pub(in crate::timeline) fn mark_reported(&self, stream: u32, outcome: &Outcome) {
        self.locked(|locked| {
            outcome.note_report();
            locked.state.poison.note_reports();
            let stream = &mut locked.state.streams[stream as usize];
            if std::ptr::eq(&*stream.outcome, outcome) {
                // The caller still has the old one, so nothing of the user's is dropped here.
                stream.outcome = Arc::default();
                locked.state.faults -= usize::from(stream.fault.take().is_some());
            }
        });
    }
}

impl State {
    #[inline]
    pub(in crate::timeline) fn is_faultless(&self) -> bool {
        self.faults == 0 && self.poison.is_empty()
    }
}

impl Locked<'_> {
    /// Fails the operation that has `point` and all that is ordered after it, unless it is over.
    pub(in crate::timeline) fn fail_from(&mut self, point: TimelinePoint, error: &Error) {
        let state = &*self.state;
        let is_sound = |place: &Place| !state.op(*place).launch.is_failed();
        if let Some(root) = state.place_of(point).filter(is_sound) {
            let mut failing = state.with_followers(root);
            failing.retain(is_sound);
            self.fail(&failing, error, &RootFailure::new(error));
        }
    }

    /// Fails these operations: a root, and then its followers, each after all that it follows.
    fn fail(&mut self, failing: &[Place], error: &Error, root_failure: &Arc<RootFailure>) {
        let state = &mut *self.state;
        let first_of = |place: Place| state.streams[place.stream].first_to_fail(state.op(place));
        // Backwards, so that each stream keeps its earliest.
        let faults: HashMap<usize, Fault> = (failing.iter().rev())
            .map(|&at| {
                (at.stream, Fault { first: first_of(at), root_failure: Arc::clone(root_failure) })
            })
            .collect();
        let outcomes: Vec<_> =
            faults.iter().map(|(&t, fault)| (&*state.streams[t].outcome, fault.clone())).collect();
        // A cancelled launch may complete at any moment, without the lock. Asking and completing
        // both modify the counter, so either this sees the end or the end comes after this.
        let root = failing[0];
        let is_in_time = || state.streams[root.stream].tickets.signal.is_short_of(first_of(root));
        if !Outcome::fail_together(&outcomes, error, is_in_time) {
            return;
        }
        // Followers first, so that none can start on the results of a launch that skipped nodes.
        failing.iter().rev().for_each(|&place| state.op(place).launch.mark_failed());
        for (stream, fault) in faults {
            let stream = &mut state.streams[stream];
            if stream.role == Role::Stream && stream.fault.replace(fault).is_none() {
                state.faults += 1;
            }
        }
        state.poison_outputs(failing, root_failure);
    }

    /// Fails the stream's newest operation if it follows an unreported fault, or touches what one
    /// should have written. Otherwise what it writes is no longer poisoned.
    #[cold]
    pub(in crate::timeline) fn admit_among_faults(&mut self, index: u32) {
        let state = &mut *self.state;
        let latest = state.streams[index as usize].latest();
        let newest = state.place_of(latest).expect("it was just added");
        if let Some(fault) = state.streams[index as usize].fault.clone() {
            state.op(newest).launch.mark_failed();
            return state.settle_outputs(newest, Some(&fault.root_failure));
        }
        let fault_at =
            |point: TimelinePoint| state.streams[point.stream as usize].fault_at(point.number);
        let followed = state.op(newest).prerequisites().find_map(fault_at);
        // A dropped stream's fault is left only in the poison.
        let root_failure =
            followed.map(|f| &f.root_failure).or_else(|| state.unreported_under(newest));
        match root_failure.cloned() {
            Some(root_failure) => self.fail(&[newest], &root_failure.error, &root_failure),
            None => state.settle_outputs(newest, None),
        }
    }
}
