//! Waits that a queue makes by itself: for another stream's ticket, and for a copy engine.
//!
//! Each is for work that is wholly published, so it needs nothing more of the host.

use std::sync::Arc;

use super::backlog::{Progress, Stall};
use super::op::Kept;
use super::stream_state::Ending;
use super::{Locked, Stamp, StreamId, TimelinePoint};
use crate::aql::{BarrierValue, Body, Packet, Scope};
use crate::backend::{EngineCopy, Launch};
use crate::signal::SignalLease;

/// A barrier that passes once `signal` is 0.
fn barrier_on(signal: u64) -> Packet {
    Packet::new(Body::BarrierAnd([signal, 0, 0, 0, 0]), Scope::None)
}

impl Locked<'_> {
    fn lease(&self, count: usize) -> Progress<SignalLease> {
        self.timeline.target.signals.lease(count).map_err(Stall::Failed)
    }

    /// Keeps signals until the stream's first backlogged operation is retired.
    fn keep_signals(&mut self, id: StreamId, signals: Arc<SignalLease>) {
        let timeline = self.timeline;
        let retained = self.first_backlogged(id).retained.get_or_insert_with(|| {
            timeline.count_retaining(1);
            Box::default()
        });
        retained.signals.push(signals);
    }

    /// Holds the stream's later packets back until `point` is done. It stalls if only the host can.
    /// With `is_counted`, the stream is not quiet until then either.
    pub(super) fn publish_wait(
        &mut self,
        id: StreamId,
        launch: Kept<Launch>,
        point: TimelinePoint,
        is_counted: bool,
    ) -> Progress {
        if self.state.streams.is_done(point) {
            return Ok(());
        }
        let other = &self.state.streams[point.stream];
        if point.number > other.tickets.published
            || !other.owed.is_empty()
            || self.state.detours.is_holding(point.stream)
            || self.state.faults.loss().is_some()
        {
            return Err(Stall::Ticket(point));
        }
        // Work is never done before what it follows is seen to be, so this comes first.
        let done = self.threshold(point);
        let (other, queue) =
            (&self.state.streams[point.stream], self.state.streams[id].primary_queue);
        let hardware = self.timeline.backend.hardware();
        let barrier = if hardware.is_some() && other.primary_queue == queue {
            None
        } else if done.lease.is_none() && hardware.is_none_or(|it| it.has_barrier_value()) {
            let barrier = BarrierValue::counted(done.signal.handle(), done.count());
            Some(Packet::new(Body::BarrierValue(barrier), Scope::None))
        } else {
            let record = done.lease.or_else(|| self.signal_of_record(point));
            let signal = record.map_or_else(|| self.publish_marker(id, launch, point), Ok)?;
            let barrier = barrier_on(signal[0].handle());
            self.keep_signals(id, signal);
            Some(barrier)
        };
        match barrier {
            _ if is_counted || hardware.is_none() => {
                self.publish_loose(id, launch, &[], barrier.unwrap_or(Packet::NO_OP), Ending::Step)
            }
            Some(barrier) => self.publish_unsignalled(id, launch, &[barrier]),
            None => Ok(()),
        }
    }

    /// The signal of the packet that notes the time of `point`, if that is a record that is counted.
    fn signal_of_record(&self, point: TimelinePoint) -> Option<Arc<SignalLease>> {
        let stream = &self.state.streams[point.stream];
        let op = &stream.ops[stream.position_of(point.number)?];
        let stamp = op.retained.as_ref()?.stamps.get((point.number - op.first_ticket) as usize)?;
        stamp.pending_signal().cloned()
    }

    /// Puts a barrier after `point` that drops a signal to 0, since a barrier-AND packet cannot wait
    /// for a counter. If later work is in the way, `waiter` is better served by the host.
    fn publish_marker(
        &mut self,
        waiter: StreamId,
        launch: Kept<Launch>,
        point: TimelinePoint,
    ) -> Progress<Arc<SignalLease>> {
        let stream = &self.state.streams[point.stream];
        let [done, latest] =
            [point.number, stream.tickets.published].map(|it| stream.threshold(it));
        let is_latest =
            latest.lease.is_none() && !stream.runs.is_open() && done.value == latest.value;
        if !is_latest || stream.backlog > 0 && !stream.steps.has_caught_up() {
            return Err(Stall::Ticket(point));
        }
        self.check_own_room(waiter, 1)?;
        self.check_own_room(point.stream, 1)?;
        let marker = self.lease(1)?;
        marker[0].store(1);
        self.publish_unsignalled(
            point.stream,
            launch,
            &[Packet::NO_OP.with_completion(marker[0].handle())],
        )?;
        Ok(Arc::new(marker))
    }

    /// Publishes a record as the stream's next ticket. The GPU notes the time in the stamp's signal.
    pub(super) fn publish_record(
        &mut self,
        id: StreamId,
        launch: Kept<Launch>,
        stamp: &Stamp,
        is_alone: bool,
    ) -> Progress {
        if self.state.faults.loss().is_some() {
            return self.publish_loose(id, launch, &[], Packet::CLOSING, Ending::Ticket);
        }
        self.check_own_room(id, 2)?;
        let signals = &self.timeline.target.signals;
        let lease = || match self.state.records_are_watched {
            true => signals.lease_interrupting(),
            false => signals.lease(1).ok(),
        };
        if is_alone
            && self.may_skip(id)
            && let Some(lease) = lease()
        {
            let record = stamp.give_signal(lease);
            self.publish_unsignalled(
                id,
                launch,
                &[Packet::CLOSING.with_completion(record[0].handle())],
            )?;
            self.skip_ticket(id, Some(Arc::clone(record)));
            return Ok(());
        }
        // In this order, so that whatever waits for the stamp's signal follows the ticket too.
        let signal = stamp.give_signal(self.lease(1)?)[0].handle();
        self.publish_loose(id, launch, &[], Packet::CLOSING, Ending::Ticket)?;
        self.publish_unsignalled(
            id,
            launch,
            &[self.timeline.backend.timestamp_packet(signal as usize)],
        )
    }

    /// Has a copy engine make `copy` as the stream's next ticket. Says whether one will.
    pub(super) fn publish_engine_copy(
        &mut self,
        id: StreamId,
        launch: Kept<Launch>,
        copy: EngineCopy,
    ) -> Progress<bool> {
        let is_usable = !launch.is_traced() && self.state.faults.loss().is_none();
        let Some(hardware) = self.timeline.backend.hardware().filter(|_| is_usable) else {
            return Ok(false);
        };
        self.check_own_room(id, 3)?;
        let signals = Arc::new(self.lease(2)?);
        signals.iter().for_each(|signal| signal.store(1));
        // SAFETY: the operation keeps both ranges, and its barriers order the copy as they would a kernel.
        if !unsafe { hardware.start_copy(copy, &signals) } {
            signals.iter().for_each(|signal| signal.store(0));
            return Ok(false);
        }
        // A copy engine goes past the GPU's caches.
        let release =
            Packet::CLOSING.with_acquire(Scope::None).with_completion(signals[0].handle());
        let acquire = barrier_on(signals[1].handle()).with_acquire(Scope::System);
        self.keep_signals(id, signals);
        self.publish_ticket(id, launch, &[release, acquire]).map(|()| true)
    }
}
