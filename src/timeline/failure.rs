//! Where failures come in: a node that fails, a cancellation, and the loss of the device.

use super::fault::Outcome;
use super::{Locked, State, StreamId, Timeline, TimelinePoint};
use crate::aql::{Packet, PacketType};
use crate::backend::Launch;
use crate::command_buffer::{Code, Failure, Tag, describe};
use crate::error::{Error, ErrorKind, Result};

impl Timeline {
    #[cold]
    pub(super) fn fail_node(&self, launch: &Launch, packet: &Packet, failure: Failure) {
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
        let message = format!("{subject} {}", failure.message);
        let error = Error::at_node(ErrorKind::NodeFailed, message, id, failure.cause);
        self.locked(|locked| {
            locked.fail_from(TimelinePoint::end_of(launch), &error);
            // This may be the last handle to the user's error.
            locked.deferred.discard(error);
        });
    }

    pub(super) fn cancel(&self, point: TimelinePoint) -> Result<()> {
        self.check_process()?;
        let error = Error::new(ErrorKind::Cancelled, "the launch was cancelled");
        self.locked(|locked| {
            if !locked.state.streams.is_done(point) {
                locked.fail_from(locked.launch_of(point), &error);
            }
        });
        Ok(())
    }

    /// Lets the stream run new work again, now that a wait has returned this outcome's fault.
    #[cold]
    pub(super) fn note_report(&self, stream: StreamId, outcome: &Outcome) {
        self.locked(|locked| {
            let State { faults, streams, .. } = &mut *locked.state;
            faults.note_report(&mut streams[stream].faults, outcome);
            // A stream and its record streams go on together.
            let owner = streams[stream].records_for.unwrap_or(stream);
            for id in streams[owner].record_streams.clone().into_iter().chain([owner]) {
                let old =
                    (id != stream).then(|| faults.resume_if_reported(&mut streams[id].faults));
                old.flatten().into_iter().for_each(|outcome| locked.deferred.discard(outcome));
            }
        });
    }
}

impl Locked<'_> {
    /// Fails the operation that has `point` and all that is ordered after it, unless it is over.
    pub(super) fn fail_from(&mut self, point: TimelinePoint, error: &Error) {
        let State { faults, streams, programs, stalls, values, .. } = &mut *self.state;
        for stream in faults.fail_from((streams, programs), point, error) {
            values.release_failed(stream);
            stalls.wake(stream);
        }
    }

    /// Fails all unfinished work, on a device that runs nothing more.
    ///
    /// The host then completes the packets that the device would have. So everything still ends in
    /// its usual order, after the host functions and the host accesses that it follows.
    pub(super) fn lose(&mut self, error: Error, halt: &dyn Fn()) {
        if self.state.faults.loss().is_some() {
            return;
        }
        halt();
        let ops = self.state.streams.iter().flat_map(|stream| &stream.ops);
        for point in ops.map(|op| TimelinePoint::end_of(&op.launch)).collect::<Vec<_>>() {
            if !self.state.streams.is_done(point) {
                self.fail_from(point, &error);
            }
        }
        self.state.faults.set_loss(error);
        for stream in self.state.streams.ids() {
            self.complete_by_hand(stream);
            self.process_completions(stream);
            self.wake(stream);
        }
    }

    /// Completes all that has been published on a stream, and interrupts the host for it.
    pub(super) fn complete_by_hand(&mut self, id: StreamId) {
        self.close(id);
        let stream = &self.state.streams[id];
        let last = stream.tickets.published - stream.owed.len() as u64;
        stream.runs.complete_by_hand(stream.tickets.signal, last);
        stream.steps.signal.store((stream.steps.published as i64).wrapping_neg());
        self.deferred.alarm(id, stream.threshold(last));
    }
}
