//! What a failure or a cancellation does to the work that is ordered after it.
//!
//! A fault is spread at once, under the lock, before any node is skipped for it. So the device
//! needs to check only one flag of the launch that it is running.

use std::sync::Arc;

use hashbrown::HashMap;

use super::dependents::Place;
use super::outcome::{Fault, Incident, Outcome};
use crate::aql::{Packet, PacketType};
use crate::backend::Launch;
use crate::command_buffer::{Code, Failure, Tag, describe};
use crate::error::{Error, ErrorKind, Result};
use crate::timeline::stream_state::Role;
use crate::timeline::{Locked, Point, State, Timeline};

impl Timeline {
    #[cold]
    pub(in crate::timeline) fn fail_node(
        &self,
        launch: &Launch,
        packet: &Packet,
        failure: Failure,
    ) {
        // SAFETY: the launch has not completed, so its image and its kernels are alive.
        let (image, code) = unsafe {
            (launch.image(), packet.is(PacketType::KernelDispatch).then(|| &*Code::of(packet)))
        };
        let name = code.map_or("packet", |code| &code.name);
        let (subject, id) = match image.zip(code.and(Tag::of(packet).node)) {
            Some((image, node)) => (
                format!("node {}", image.catalog.describe(node, name)),
                image.catalog.ids[node as usize],
            ),
            None => (describe(name, None), None),
        };
        let error = Error::at_node(
            ErrorKind::NodeFailed,
            format!("{subject} {}", failure.message),
            id,
            failure.cause,
        );
        let point = Point { track: launch.stream(), number: launch.last_ticket() };
        self.locked(|locked| {
            locked.fail_from(point, &error);
            locked.pump();
            // This may be the last handle to the user's error.
            locked.chores.discard(error);
        });
    }

    pub(in crate::timeline) fn cancel(&self, point: Point) -> Result<()> {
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
    pub(in crate::timeline) fn mark_reported(&self, track: u32, outcome: &Outcome) {
        self.locked(|locked| {
            outcome.note_report();
            locked.state.poison.note_reports();
            let track = &mut locked.state.tracks[track as usize];
            if std::ptr::eq(&*track.outcome, outcome) {
                // The caller still has the old one, so nothing of the user's is dropped here.
                track.outcome = Arc::default();
                locked.state.faults -= usize::from(track.fault.take().is_some());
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
    pub(in crate::timeline) fn fail_from(&mut self, point: Point, error: &Error) {
        let state = &*self.state;
        let is_sound = |place: &Place| !state.op(*place).launch.is_failed();
        if let Some(root) = state.place_of(point).filter(is_sound) {
            let mut failing = state.with_followers(root);
            failing.retain(is_sound);
            self.fail(&failing, error, &Incident::new(error));
        }
    }

    /// Fails these operations: a root, and then its followers, each after all that it follows.
    fn fail(&mut self, failing: &[Place], error: &Error, incident: &Arc<Incident>) {
        let state = &mut *self.state;
        let first_of = |place: Place| state.tracks[place.track].first_to_fail(state.op(place));
        // Backwards, so that each track keeps its earliest.
        let faults: HashMap<usize, Fault> = (failing.iter().rev())
            .map(|&at| (at.track, Fault { first: first_of(at), incident: Arc::clone(incident) }))
            .collect();
        let outcomes: Vec<_> =
            faults.iter().map(|(&t, fault)| (&*state.tracks[t].outcome, fault.clone())).collect();
        // A cancelled launch may complete at any moment, without the lock. Asking and completing
        // both modify the counter, so either this sees the end or the end comes after this.
        let root = failing[0];
        let is_in_time = || state.tracks[root.track].tickets.signal.is_short_of(first_of(root));
        if !Outcome::fail_together(&outcomes, error, is_in_time) {
            return;
        }
        // Followers first, so that none can start on the results of a launch that skipped nodes.
        failing.iter().rev().for_each(|&place| state.op(place).launch.mark_failed());
        for (track, fault) in faults {
            let track = &mut state.tracks[track];
            if track.role == Role::Stream && track.fault.replace(fault).is_none() {
                state.faults += 1;
            }
        }
        state.poison_outputs(failing, incident);
    }

    /// Fails the track's newest operation if it follows an unreported fault, or touches what one
    /// should have written. Otherwise what it writes is no longer poisoned.
    #[cold]
    pub(in crate::timeline) fn admit_among_faults(&mut self, index: u32) {
        let state = &mut *self.state;
        let latest = state.tracks[index as usize].latest();
        let newest = state.place_of(latest).expect("it was just added");
        if let Some(fault) = state.tracks[index as usize].fault.clone() {
            state.op(newest).launch.mark_failed();
            return state.settle_outputs(newest, Some(&fault.incident));
        }
        let fault_at = |point: Point| state.tracks[point.track as usize].fault_at(point.number);
        let followed = state.op(newest).prerequisites().find_map(fault_at);
        // A dropped stream's fault is left only in the poison.
        let incident = followed.map(|f| &f.incident).or_else(|| state.unreported_under(newest));
        match incident.cloned() {
            Some(incident) => self.fail(&[newest], &incident.error, &incident),
            None => state.settle_outputs(newest, None),
        }
    }
}
