//! What a failure or a cancellation does to the work that is ordered after it.
//!
//! A fault is spread at once, under the lock, before the failing launch can complete. So the device
//! needs to check only one flag of the launch that it is running.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use super::op::Op;
use super::track::Role;
use super::{Locked, Point, Timeline};
use crate::aql::{Packet, PacketType};
use crate::backend::Launch;
use crate::error::{Error, ErrorKind, Result};
use crate::image::{Code, Failure, Tag, describe};
use crate::sync::lock;

/// A ticket that failed. Later ones fail with it.
#[derive(Clone)]
pub(super) struct Fault {
    first: u64,
    error: Error,
}

/// How a stream's tickets went, from one reported fault to the next.
#[derive(Default)]
pub(crate) struct Outcome {
    has_fault: AtomicBool,
    fault: Mutex<Option<Fault>>,
}

impl Outcome {
    /// The result of a finished ticket.
    #[inline]
    pub(super) fn of(&self, number: u64) -> Result<()> {
        // Relaxed: the ticket's completion came after the store.
        if self.has_fault.load(Ordering::Relaxed) { self.fault_of(number) } else { Ok(()) }
    }

    #[cold]
    fn fault_of(&self, number: u64) -> Result<()> {
        let fault = lock(&self.fault);
        fault
            .as_ref()
            .filter(|fault| fault.first <= number)
            .map_or(Ok(()), |f| Err(f.error.clone()))
    }
}

impl Timeline {
    #[cold]
    pub(super) fn fail_node(&self, launch: &Launch, packet: &Packet, failure: Failure) {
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
        });
    }

    pub(super) fn cancel(&self, point: Point) -> Result<()> {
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
    pub(super) fn mark_reported(&self, track: u32, outcome: &Outcome) {
        self.locked(|locked| {
            let track = &mut locked.state.tracks[track as usize];
            if std::ptr::eq(&*track.outcome, outcome) {
                // The caller still has the old one, so nothing of the user's is dropped here.
                track.outcome = Arc::default();
                locked.state.faults -= usize::from(track.fault.take().is_some());
            }
        });
    }
}

impl super::State {
    #[inline]
    pub(super) fn is_faultless(&self) -> bool {
        self.faults == 0 && self.poison.is_empty()
    }
}

impl Locked<'_> {
    /// Fails the operation that has `point`, and all that is ordered after it.
    pub(super) fn fail_from(&mut self, point: Point, error: &Error) {
        let plain = error.plain();
        let (mut roots, mut failed) = (vec![point], Vec::new());
        while let Some(root) = roots.pop() {
            let track = &mut self.state.tracks[root.track as usize];
            let Some(position) = track.position_of(root.number) else { continue };
            if track.ops[position].launch.is_failed() {
                continue;
            }
            // Events that the launch has already recorded stand.
            let done = track.tickets.signal.count();
            let first =
                track.ops[position].first_ticket.max(done + 1).min(track.ops[position].last_ticket);
            for (position, op) in
                track.ops.iter().enumerate().skip(position).filter(|(_, op)| !op.launch.is_failed())
            {
                op.launch.mark_failed();
                failed.push((root.track as usize, position));
            }
            let later = lock(&track.outcome.fault).replace(Fault { first, error: error.clone() });
            // Relaxed: see `Outcome::of`.
            track.outcome.has_fault.store(true, Ordering::Relaxed);
            self.chores.discard(later);
            if track.role == Role::Stream
                && track.fault.replace(Fault { first, error: plain.clone() }).is_none()
            {
                self.state.faults += 1;
            }
            let follows =
                |op: &&Op| op.prerequisites().any(|p| p.track == root.track && p.number >= first);
            for other in &self.state.tracks {
                let follower = other.ops.iter().filter(|op| !op.launch.is_failed()).find(follows);
                roots.extend(
                    follower.map(|op| Point { track: other.index, number: op.last_ticket }),
                );
            }
        }
        self.poison_outputs(&failed, &plain);
    }

    /// Poisons what these operations, by track and position, should have written.
    fn poison_outputs(&mut self, failed: &[(usize, usize)], error: &Error) {
        let super::State { tracks, programs, poison, .. } = &mut *self.state;
        let ops = || failed.iter().map(|&(track, position)| &tracks[track].ops[position]);
        let mut first_runs = HashMap::new();
        for replay in ops().filter_map(|op| op.replay) {
            let first = first_runs.entry(replay.program).or_insert(replay.run);
            *first = replay.run.min(*first);
        }
        for op in ops() {
            op.direct()
                .and_then(|direct| direct.footprint.as_deref())
                .inspect(|node| poison.spread(*node, error));
            // A later launch's patches hold the versions that the launch before it had.
            if let (Some(replay), Some(cargo)) = (op.replay, &op.cargo)
                && replay.run > first_runs[&replay.program]
            {
                cargo.patches.iter().for_each(|patch| poison.spread(&*patch.footprint, error));
            }
        }
        for program in first_runs.keys().filter_map(|&id| programs.get(id as usize)) {
            program.footprints.iter().for_each(|node| poison.spread(&**node, error));
        }
    }

    /// Fails the track's newest operation if it follows an unreported fault. If it does not, what
    /// it writes is no longer poisoned.
    #[cold]
    pub(super) fn admit_among_faults(&mut self, index: u32) {
        let super::State { tracks, programs, poison, .. } = &mut *self.state;
        let track = &tracks[index as usize];
        let op = track.ops.back().expect("it was just added");
        let fault_of = |point: Point| {
            tracks[point.track as usize].fault.as_ref().filter(|f| f.first <= point.number)
        };
        let own_error = track.fault.as_ref().map(|fault| &fault.error);
        let followed = op.prerequisites().find_map(fault_of);
        if let (None, Some(fault)) = (own_error, followed) {
            let (point, error) = (track.latest(), fault.error.clone());
            return self.fail_from(point, &error);
        }
        if own_error.is_some() {
            op.launch.mark_failed();
        }
        let settle = |poison: &mut super::poison::Poison, node: &dyn crate::image::Footprint| {
            match own_error {
                Some(error) => poison.spread(node, error),
                None => poison.clear(node),
            }
        };
        op.direct()
            .and_then(|direct| direct.footprint.as_deref())
            .inspect(|node| settle(poison, *node));
        if let Some(replay) = op.replay {
            let program = &mut programs[replay.program as usize];
            let writes =
                |resource| program.claims.get(&resource).is_some_and(|claim| claim.writes());
            if program.settled_poison != Some((poison.version(), own_error.is_some()))
                && (own_error.is_some() || poison.resources().any(writes))
            {
                program.footprints.iter().for_each(|node| settle(poison, &**node));
            }
            program.settled_poison = Some((poison.version(), own_error.is_some()));
        }
    }
}
