//! Leaves a GPU's work [open](super::gpu::runs), and closes it when somebody needs its ticket.

use std::sync::Arc;

use super::backlog::Progress;
use super::op::Kept;
use super::stream_state::Ending;
use super::{Fence, Locked, StreamId, TimelinePoint};
use crate::aql::Packet;
use crate::backend::Launch;
use crate::signal::{SignalLease, SignalRef, Threshold};

/// A run holds what its work uses, so it is closed at this length, or at a quarter of a full stream.
const LONGEST_RUN: usize = 256;

impl Locked<'_> {
    /// Whether the ticket of the operation that is being submitted may go uncounted.
    #[inline]
    pub(super) fn may_skip(&self, id: StreamId) -> bool {
        let (state, stream) = (&*self.state, &self.state.streams[id]);
        let longest = LONGEST_RUN.min(self.timeline.settings.max_batch_size / 4);
        stream.may_skip
            && stream.runs.open_len() + 1 < longest as u64
            && stream.owed.is_empty()
            && state.faults.loss().is_none()
            && !state.values.any_is_for_word()
    }

    /// Publishes the stream's next ticket uncounted, after the caller has published its packets and
    /// found a slot to spare. A `record` shows when it is done.
    pub(super) fn skip_ticket(&mut self, id: StreamId, record: Option<Arc<SignalLease>>) -> u64 {
        let number = self.state.streams.count_ending(id, Ending::Ticket).published;
        let stream = &mut self.state.streams[id];
        let open_streams = &mut self.state.queue_notes[stream.primary_queue].open_streams;
        *open_streams -= usize::from(stream.runs.is_open());
        stream.runs.skip(number, record);
        *open_streams += usize::from(stream.runs.is_open());
        number
    }

    /// Publishes `packets` as the whole of the stream's next ticket, and leaves it open if it may.
    pub(super) fn publish_ticket(
        &mut self,
        id: StreamId,
        launch: Kept<Launch>,
        packets: &[Packet],
    ) -> Progress {
        if !self.may_skip(id) {
            return self.publish_loose(id, launch, packets, Packet::CLOSING, Ending::Ticket);
        }
        self.check_own_room(id, packets.len() + 1)?;
        self.publish_unsignalled(id, launch, packets)?;
        self.skip_ticket(id, None);
        Ok(())
    }

    /// Counts a packet that is about to be copied into a ring. Returns the signal that it is to drop,
    /// and the number of its ticket or step.
    #[inline]
    pub(super) fn count_ending(&mut self, id: StreamId, ending: Ending) -> (SignalRef, u64) {
        let streams = &mut self.state.streams;
        if matches!(ending, Ending::Ticket) && !streams[id].owed.is_empty() {
            let signal = streams.count_ending(id, Ending::Step).signal;
            return (signal, self.owe_ticket(id, None));
        }
        let counter = streams.count_ending(id, ending);
        if matches!(ending, Ending::Ticket) {
            self.end_run(id);
        }
        (counter.signal, counter.published)
    }

    /// Ends the stream's open run, if it has one, with the ticket that has just been counted.
    #[inline]
    pub(super) fn end_run(&mut self, id: StreamId) {
        let stream = &mut self.state.streams[id];
        if stream.runs.is_open() {
            stream.runs.end();
            self.state.queue_notes[stream.primary_queue].open_streams -= 1;
        }
    }

    /// Makes sure that all that the stream has published will be counted.
    #[inline]
    pub(super) fn close(&mut self, id: StreamId) {
        if self.state.streams[id].runs.is_open() {
            self.publish_closing(id);
        }
    }

    #[inline(never)]
    fn publish_closing(&mut self, id: StreamId) {
        let stream = &mut self.state.streams[id];
        let (queue, counter) = (stream.primary_queue, stream.tickets.signal);
        stream.runs.close();
        self.state.queue_notes[queue].open_streams -= 1;
        self.state.streams.note_progress(id);
        if self.state.faults.loss().is_none() {
            let Ok(mut batch) = self.reserve(queue, 1, std::ptr::null()) else {
                unreachable!("a slot was kept free")
            };
            batch.publish(&Packet::CLOSING.with_completion(counter.handle()));
            batch.announce();
        }
    }

    pub(super) fn close_all(&mut self) {
        if self.state.queue_notes.iter().any(|notes| notes.open_streams > 0) {
            for nth in 0..self.state.streams.in_flight().len() {
                self.close(self.state.streams.in_flight()[nth]);
            }
        }
    }

    /// What will show that `point` is done.
    pub(super) fn threshold(&mut self, point: TimelinePoint) -> Threshold {
        if self.state.streams[point.stream].runs.is_open_at(point.number) {
            self.close(point.stream);
        }
        self.state.streams[point.stream].threshold(point.number)
    }

    /// The ticket of all that has been submitted to a stream.
    #[inline]
    pub(super) fn fence_of(&mut self, id: StreamId) -> Fence {
        self.close(id);
        self.state.streams[id].latest_fence()
    }
}
