//! Puts one segment into its queues: all of it or, for want of room, none.

use smallvec::SmallVec;

use super::backlog::{Progress, Stall};
use super::gpu::timestamps::{Timed, Timing};
use super::op::Kept;
use super::stream_state::{Ending, SegmentSignals, StreamState};
use super::wait::stalls::Scarce;
use super::{Locked, State, StreamId};
use crate::aql::{Body, Indirect, Packet, PacketType, Scope};
use crate::backend::Launch;
use crate::command_buffer::{Code, CommandBuffer, EXIT, Segment, Strand, Variant, with_signals};
use crate::queue::Batch;

impl<'a> Locked<'a> {
    #[inline(always)]
    pub(super) fn reserve(
        &mut self,
        queue: usize,
        count: usize,
        launch: *const Launch,
    ) -> Progress<Batch<'a, Launch>> {
        let batch = self
            .timeline
            .queues
            .open(queue)
            .reserve(count, launch)
            .ok_or(Stall::Room(Scarce::Slots(queue)))?;
        self.state.packets_published += count as u64;
        self.deferred.ring_doorbell(queue);
        Ok(batch)
    }

    /// Only the lock's holder publishes, so room that is found stays.
    fn check_room(&self, primary: usize, counts: impl Iterator<Item = usize>) -> Progress {
        let queues = &self.timeline.queues;
        let needs = counts.enumerate().map(|(lane, count)| (queues.of_lane(primary, lane), count));
        let kept = |queue: usize| self.state.queue_notes[queue].open_streams;
        let mut lacking =
            needs.filter(|&(queue, n)| n > 0 && !queues.open(queue).has_room(n + kept(queue)));
        lacking.next().map_or(Ok(()), |(queue, _)| Err(Stall::Room(Scarce::Slots(queue))))
    }

    pub(super) fn check_own_room(&self, index: StreamId, count: usize) -> Progress {
        self.check_room(self.state.streams[index].primary_queue, [count].into_iter())
    }

    /// Whether the first dispatch among `packets`, which go to `queue` now, must acquire at system
    /// scope. A closing barrier has done so for all that the host writes in place.
    #[inline]
    fn take_acquire(&mut self, queue: usize, packets: &[Packet]) -> bool {
        let Some(hardware) = self.timeline.backend.hardware() else { return true };
        let (writes, acquired) =
            (hardware.host_writes(), &mut self.state.queue_notes[queue].acquired);
        let must =
            *acquired != writes && packets.iter().any(|it| it.is(PacketType::KernelDispatch));
        if must {
            *acquired = writes;
        }
        must
    }

    /// Publishes packets that drop no counter to the stream's own queue, on a device that is not lost.
    pub(super) fn publish_unsignalled(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        packets: &[Packet],
    ) -> Progress {
        if !packets.is_empty() {
            self.check_own_room(index, packets.len())?;
            let primary = self.state.streams[index].primary_queue;
            let mut batch = self.reserve(primary, packets.len(), launch.as_ptr())?;
            copy_packets(packets, self.take_acquire(primary, packets), |it| batch.publish(it));
            batch.announce();
        }
        Ok(())
    }

    /// Publishes `packets` and then `last` to the stream's own queue.
    pub(super) fn publish_loose(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        packets: &[Packet],
        last: Packet,
        ending: Ending,
    ) -> Progress {
        if self.state.faults.loss().is_some() {
            self.count_ending(index, ending);
            self.complete_by_hand(index);
            return Ok(());
        }
        // SAFETY: the launch keeps its kernels.
        let may_wait = !self.timeline.backend.is_hardware() && unsafe { Code::any_waits(packets) };
        self.find_way(index, 1, may_wait)?;
        let primary = self.state.streams[index].primary_queue;
        self.check_own_room(index, packets.len() + 1)?;
        let mut batch = self.reserve(primary, packets.len() + 1, launch.as_ptr())?;
        copy_packets(packets, self.take_acquire(primary, packets), |it| batch.publish(it));
        batch.publish(&last.with_completion(self.count_ending(index, ending).0.handle()));
        batch.announce();
        Ok(())
    }

    /// Publishes the packets of work outside any graph.
    pub(super) fn publish_direct(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        packets: &mut [Packet],
    ) -> Progress {
        let Some(mut timed) = self.begin_timing(index, &launch, packets.iter())? else {
            return self.publish_ticket(index, launch, packets);
        };
        for packet in packets.iter_mut() {
            let primary = self.state.streams[index].primary_queue;
            *packet = timed.add(*packet, primary).next().expect("it comes first");
        }
        self.publish_loose(index, launch, packets, Packet::CLOSING, Ending::Step)?;
        self.state.streams[index].timing = Timing::Due(timed);
        Ok(())
    }

    /// Publishes an indirect packet for each lane, to run `strand` from `step` on.
    #[inline(always)]
    pub(super) fn publish_indirect(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        commands: &CommandBuffer,
        strand: &Strand,
        step: u32,
        ending: Ending,
    ) -> Progress {
        let lanes = match strand.lanes_wanted() {
            2.. if commands.may_narrow() && self.others_fill_workers(index) => 1,
            lanes => lanes,
        };
        self.find_way(index, lanes, commands.may_wait())?;
        let (address, token) = (
            std::ptr::from_ref(strand).expose_provenance() as u64,
            self.state.packets_published + 1,
        );
        let first = || Indirect { commands: address, lane: 0, lanes: lanes as u32, token, step };
        if lanes > 1 {
            self.publish_secondary_lanes(index, launch, first())?;
        }
        let mut batch =
            self.reserve(self.state.streams[index].primary_queue, 2, launch.as_ptr())?;
        batch.publish(&Packet::new(Body::Indirect(first()), Scope::Agent));
        batch.publish(
            &Packet::CLOSING
                .with_completion(self.state.streams.count_ending(index, ending).signal.handle()),
        );
        Ok(())
    }

    /// Whether a launch on this stream would start now, among as many other running streams as
    /// there are workers. Spreading it would then add waits and gain nothing.
    #[inline(never)]
    fn others_fill_workers(&self, index: StreamId) -> bool {
        const MOST_SEARCHED: usize = 256;
        let (state, workers) = (&*self.state, self.timeline.target.workers);
        let is_running = |stream: &&StreamState| {
            let next = stream.position_of(stream.completed() + 1);
            !stream.is_quiet()
                && next.is_some_and(|op| {
                    stream.ops[op].after.iter().all(|&at| state.streams.is_done(at))
                })
        };
        state.streams.open() > workers
            && state.streams[index].is_quiet()
            && state
                .streams
                .iter()
                .take(MOST_SEARCHED)
                .filter(is_running)
                .nth(workers - 1)
                .is_some()
    }

    #[inline(never)]
    fn publish_secondary_lanes(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        first: Indirect,
    ) -> Progress {
        let primary = self.state.streams[index].primary_queue;
        self.check_room(primary, (0..first.lanes).map(|lane| if lane == 0 { 2 } else { 1 }))?;
        for lane in 1..first.lanes {
            let packet = Packet::new(Body::Indirect(Indirect { lane, ..first }), Scope::Agent);
            self.reserve(self.timeline.queues.of_lane(primary, lane as usize), 1, launch.as_ptr())?
                .publish(&packet);
        }
        Ok(())
    }

    /// Copies all of a launch of one block, unless it needs more than that. Says whether it did.
    #[inline(never)]
    pub(super) fn publish_whole(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        commands: &CommandBuffer,
    ) -> bool {
        // SAFETY: the exec's earlier launches have been published, and the device reads only copies.
        let replay = unsafe { launch.replay(&commands.main) };
        let variant = replay.variant(0);
        variant.segments.len() == 1
            && !(launch.is_failed() || launch.is_traced())
            && self.state.faults.loss().is_none()
            && self.await_setup(index, launch).is_ok()
            && self.publish_copy(index, launch, variant, 0, Ending::Ticket).is_ok()
    }

    /// Copies the block's `nth` segment into the rings. Returns whether that was its last, which
    /// is the one that ends with `ending`, unless the launch is timed.
    pub(super) fn publish_copy(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        variant: &Variant,
        nth: u32,
        ending: Ending,
    ) -> Progress<bool> {
        let segment = &variant.segments[nth as usize];
        let is_last = nth as usize + 1 == variant.segments.len();
        // SAFETY: the launch has packets left to publish, so it has not completed.
        let may_wait = unsafe { launch.commands() }.is_some_and(CommandBuffer::may_wait);
        self.find_way(index, segment.lanes.len(), may_wait)?;
        let primary = self.state.streams[index].primary_queue;
        let (lanes, is_timed) = (0..segment.lanes.len(), self.is_timed(&launch));
        let ending = if is_last && !is_timed { ending } else { Ending::Step };
        let stays_open = matches!(ending, Ending::Ticket) && self.may_skip(index);
        // An open launch still joins its lanes.
        let has_end = !stays_open || segment.exits > 0;
        let count = |lane: usize| {
            let packets = variant.lane(segment, lane);
            let extra = if is_timed { Timed::extra_slots(packets) } else { 0 };
            packets.len() + extra + usize::from(lane == 0 && has_end)
        };
        let with_spare = |lane| count(lane) + usize::from(lane == 0 && stays_open);
        self.check_room(primary, lanes.clone().map(with_spare))?;
        let packets = lanes.clone().flat_map(|lane| variant.lane(segment, lane));
        let mut timed = self.begin_timing(index, &launch, packets)?;
        self.take_signals(index, segment)?;
        let (counter, number) = match stays_open {
            true => (None, self.skip_ticket(index, None)),
            false => {
                let (counter, number) = self.count_ending(index, ending);
                (Some(counter), number)
            }
        };

        // All before any is filled, since a reservation waits for the stores before it.
        let mut batches = SmallVec::<[_; 4]>::new();
        for lane in lanes.filter(|&lane| count(lane) > 0) {
            let queue = self.timeline.queues.of_lane(primary, lane);
            batches.push((lane, queue, self.reserve(queue, count(lane), launch.as_ptr())?));
        }
        for (lane, queue, mut batch) in batches {
            let packets = variant.lane(segment, lane);
            let acquires = self.take_acquire(queue, packets);
            let handles = &self.state.handles[..];
            match (&mut timed, segment.signals) {
                (Some(timed), _) => copy_packets(packets, acquires, |packet| {
                    with_signals(packet, handles, |packet| {
                        timed.add(*packet, queue).for_each(|packet| batch.publish(&packet));
                    });
                }),
                (None, 0) => copy_packets(
                    packets,
                    acquires,
                    #[inline(always)]
                    |packet| batch.publish(packet),
                ),
                (None, _) => copy_packets(
                    packets,
                    acquires,
                    #[inline(always)]
                    |packet| {
                        with_signals(
                            packet,
                            handles,
                            #[inline(always)]
                            |packet| batch.publish(packet),
                        );
                    },
                ),
            }
            if lane == 0 && has_end {
                with_signals(&segment.closing, handles, |closing| match counter {
                    Some(counter) => batch.publish(&closing.with_completion(counter.handle())),
                    None => batch.publish(&closing.with_fences(Scope::None)),
                });
            }
            batch.announce();
        }
        if let Some(timed) = timed {
            self.state.streams[index].timing = Timing::Due(timed);
        }
        if segment.signals > 0 {
            let taken = SegmentSignals { ending, number, signals: segment.signals };
            self.state.streams[index].segments.push_back(taken);
        }
        Ok(is_last)
    }

    /// Adds the segment's signals to the stream's, and lists them in `handles`.
    fn take_signals(&mut self, index: StreamId, segment: &Segment) -> Progress {
        if segment.signals == 0 {
            return Ok(());
        }
        if !self.state.signals.has_free(segment.signals) {
            for nth in 0..self.state.streams.in_flight().len() {
                self.state.recycle_signals(self.state.streams.in_flight()[nth]);
            }
        }
        let State { streams, signals, handles, .. } = &mut *self.state;
        let taken = signals
            .take(segment.signals)
            .map_err(Stall::Failed)?
            .ok_or(Stall::Room(Scarce::Signals))?;
        taken.as_slice()[EXIT as usize - 1].store(segment.exits);
        handles.truncate(1);
        handles.extend(taken.as_slice().iter().map(|signal| signal.handle()));
        streams[index].pool_signals.extend(taken.as_slice());
        Ok(())
    }
}

/// Hands each of one queue's `packets` to `publish`. With `acquires`, the first dispatch does so at
/// system scope.
#[inline(always)]
fn copy_packets(packets: &[Packet], acquires: bool, mut publish: impl FnMut(&Packet)) {
    let mut packets = packets.iter();
    while acquires && let Some(packet) = packets.next() {
        if packet.is(PacketType::KernelDispatch) {
            publish(&packet.with_acquire(Scope::System));
            break;
        }
        publish(packet);
    }
    for packet in packets {
        publish(packet);
    }
}
