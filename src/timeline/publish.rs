//! Puts one segment into its queues: all of it or, for want of room, none.

use smallvec::SmallVec;

use super::backlog::{Progress, Stall};
use super::gpu::timestamps::{Timed, Timing};
use super::op::Kept;
use super::stream_state::{SignalLoan, StreamState};
use super::{Locked, State};
use crate::aql::{Body, Indirect, Packet, PacketType, Scope};
use crate::backend::Launch;
use crate::command_buffer::{Block, CommandBuffer, EXIT, Segment, with_signals};
use crate::queue::Batch;
use crate::signal::SignalRef;

/// Which of its stream's counters a segment's last packet drops.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Ticket,
    Step,
}

impl<'a> Locked<'a> {
    #[inline(always)]
    fn reserve(
        &mut self,
        queue: usize,
        count: usize,
        launch: Kept<Launch>,
    ) -> Progress<Batch<'a, Launch>> {
        let batch =
            self.timeline.queues.open(queue).reserve(count, launch.as_ptr()).ok_or(Stall::Room)?;
        self.state.packets_published += count as u64;
        self.deferred.ring_doorbell(queue);
        Ok(batch)
    }

    /// Only the lock's holder publishes, so room that is found stays.
    fn check_room(&self, home: usize, counts: impl Iterator<Item = usize>) -> Progress {
        let queues = &self.timeline.queues;
        let has_room =
            |(lane, count)| count == 0 || queues.open(queues.of_lane(home, lane)).has_room(count);
        if counts.enumerate().all(has_room) { Ok(()) } else { Err(Stall::Room) }
    }

    /// The counter for a packet that is about to be published, and the count that it will reach.
    #[inline(always)]
    fn count_ending(&mut self, index: u32, ending: Ending) -> (SignalRef, u64) {
        let stream = &mut self.state.streams[index as usize];
        let counter = match ending {
            Ending::Ticket => &mut stream.tickets,
            Ending::Step => &mut stream.steps,
        };
        counter.published += 1;
        (counter.signal, counter.published)
    }

    /// Publishes `packets` and then `last` to the stream's own queue.
    pub(super) fn publish_loose(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        packets: &[Packet],
        last: Packet,
        ending: Ending,
    ) -> Progress {
        if self.state.loss.is_some() {
            self.count_ending(index, ending);
            self.complete_by_hand(index);
            return Ok(());
        }
        let home = self.state.streams[index as usize].home;
        let mut batch = self.reserve(home, packets.len() + 1, launch)?;
        copy_packets(packets, |packet| batch.publish(packet));
        batch.publish(&last.with_completion(self.count_ending(index, ending).0.handle()));
        batch.announce();
        Ok(())
    }

    /// Publishes the packets of work outside any graph.
    pub(super) fn publish_direct(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        packets: &mut [Packet],
    ) -> Progress {
        let Some(mut timed) = self.begin_timing(&launch, packets.iter())? else {
            return self.publish_loose(index, launch, packets, Packet::CLOSING, Ending::Ticket);
        };
        for packet in packets.iter_mut() {
            let home = self.state.streams[index as usize].home;
            *packet = timed.add(*packet, home).next().expect("it comes first");
        }
        self.publish_loose(index, launch, packets, Packet::CLOSING, Ending::Step)?;
        self.state.streams[index as usize].timing = Timing::Due(timed);
        Ok(())
    }

    /// Publishes an indirect packet for each lane, to run the command buffer from `step` on.
    #[inline(always)]
    pub(super) fn publish_indirect(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        commands: &CommandBuffer,
        step: u32,
        ending: Ending,
    ) -> Progress {
        let lanes = match commands.lanes_wanted() {
            2.. if commands.may_narrow && self.others_fill_workers(index) => 1,
            lanes => lanes,
        };
        let (address, token) = (
            std::ptr::from_ref(commands).expose_provenance() as u64,
            self.state.packets_published + 1,
        );
        let leader = || Indirect { commands: address, lane: 0, lanes: lanes as u32, token, step };
        if lanes > 1 {
            self.publish_followers(index, launch, leader())?;
        }
        let mut batch = self.reserve(self.state.streams[index as usize].home, 2, launch)?;
        batch.publish(&Packet::new(Body::Indirect(leader()), Scope::Agent));
        batch
            .publish(&Packet::CLOSING.with_completion(self.count_ending(index, ending).0.handle()));
        Ok(())
    }

    /// Whether a launch on this stream would start now, among as many other running streams as
    /// there are workers. Spreading it would then add waits and gain nothing.
    #[inline(never)]
    fn others_fill_workers(&self, index: u32) -> bool {
        const MOST_SEARCHED: usize = 256;
        let (state, workers) = (&*self.state, self.timeline.capabilities.workers);
        let is_running = |stream: &&StreamState| {
            let next = stream.position_of(stream.tickets.signal.count() + 1);
            !stream.is_quiet()
                && next.is_some_and(|op| stream.ops[op].after.iter().all(|&at| state.is_done(at)))
        };
        state.stream_count > workers
            && state.streams[index as usize].is_quiet()
            && state
                .streams
                .iter()
                .take(MOST_SEARCHED)
                .filter(is_running)
                .nth(workers - 1)
                .is_some()
    }

    #[inline(never)]
    fn publish_followers(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        leader: Indirect,
    ) -> Progress {
        let home = self.state.streams[index as usize].home;
        self.check_room(home, (0..leader.lanes).map(|lane| if lane == 0 { 2 } else { 1 }))?;
        for lane in 1..leader.lanes {
            let packet = Packet::new(Body::Indirect(Indirect { lane, ..leader }), Scope::Agent);
            self.reserve(self.timeline.queues.of_lane(home, lane as usize), 1, launch)?
                .publish(&packet);
        }
        Ok(())
    }

    /// Copies all of a launch of one block, unless it needs more than that. Says whether it did.
    #[inline(never)]
    pub(super) fn publish_whole(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        commands: &CommandBuffer,
    ) -> bool {
        let block = &commands.blocks[0];
        // SAFETY: the exec's earlier launches have been published, so this one holds the command
        // buffer.
        let is_plain = unsafe { block.active() }.segments.len() == 1
            && !(launch.is_failed() || launch.is_traced())
            && self.state.loss.is_none()
            && self.await_setup(index, launch).is_ok();
        if is_plain {
            // SAFETY: as above, and the device reads only copies of the packets.
            unsafe { launch.apply_patches(commands) };
        }
        is_plain && self.publish_copy(index, launch, block, 0, Ending::Ticket).is_ok()
    }

    /// Copies the block's `nth` segment into the rings. Returns whether that was its last, which
    /// is the one that ends with `ending`, unless the launch is timed.
    pub(super) fn publish_copy(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        block: &Block,
        nth: u32,
        ending: Ending,
    ) -> Progress<bool> {
        // SAFETY: where packets are copied, the publisher holds the command buffer.
        let captured = unsafe { block.active() };
        let segment = &captured.segments[nth as usize];
        let is_last = nth as usize + 1 == captured.segments.len();
        let home = self.state.streams[index as usize].home;
        let (lanes, is_timed) = (0..segment.lanes.len(), self.is_timed(&launch));
        let count = |lane: usize| {
            let packets = captured.lane(segment, lane);
            let extra = if is_timed { Timed::extra_slots(packets) } else { 0 };
            packets.len() + extra + usize::from(lane == 0)
        };
        self.check_room(home, lanes.clone().map(count))?;
        let packets = lanes.clone().flat_map(|lane| captured.lane(segment, lane));
        let mut timed = self.begin_timing(&launch, packets)?;
        self.borrow_signals(index, segment)?;
        let (counter, reached) =
            self.count_ending(index, if is_last && !is_timed { ending } else { Ending::Step });

        // All before any is filled, since a reservation waits for the stores before it.
        let mut batches = SmallVec::<[_; 4]>::new();
        for lane in lanes.filter(|&lane| count(lane) > 0) {
            let queue = self.timeline.queues.of_lane(home, lane);
            batches.push((lane, queue, self.reserve(queue, count(lane), launch)?));
        }
        for (lane, queue, mut batch) in batches {
            let packets = captured.lane(segment, lane);
            let handles = &self.state.handles[..];
            match (&mut timed, segment.signals) {
                (Some(timed), _) => copy_packets(packets, |packet| {
                    with_signals(packet, handles, |packet| {
                        timed.add(*packet, queue).for_each(|packet| batch.publish(&packet));
                    });
                }),
                (None, 0) => copy_packets(
                    packets,
                    #[inline(always)]
                    |packet| batch.publish(packet),
                ),
                (None, _) => copy_packets(
                    packets,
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
            if lane == 0 {
                with_signals(&segment.closing, handles, |closing| {
                    batch.publish(&closing.with_completion(counter.handle()));
                });
            }
            batch.announce();
        }
        if let Some(timed) = timed {
            self.state.streams[index as usize].timing = Timing::Due(timed);
        }
        if segment.signals > 0 {
            let loan = SignalLoan { counter, count: reached, signals: segment.signals };
            self.state.streams[index as usize].signal_loans.push_back(loan);
        }
        Ok(is_last)
    }

    /// Adds the segment's signals to the stream's, and lists them in `handles`.
    fn borrow_signals(&mut self, index: u32, segment: &Segment) -> Progress {
        if segment.signals == 0 {
            return Ok(());
        }
        if !self.state.signals.has_free(segment.signals) {
            (0..self.state.streams.len()).for_each(|stream| self.state.recycle_signals(stream));
        }
        let State { streams, signals, handles, .. } = &mut *self.state;
        let taken = signals.take(segment.signals).map_err(Stall::Failed)?.ok_or(Stall::Room)?;
        taken.as_slice()[EXIT as usize - 1].store(segment.exits);
        handles.truncate(1);
        handles.extend(taken.as_slice().iter().map(|signal| signal.handle()));
        streams[index as usize].loaned_signals.extend(taken.as_slice());
        Ok(())
    }
}

/// Hands each of one queue's `packets` to `publish`. The first dispatch acquires at system scope,
/// since the host may have written its arguments and its buffers.
#[inline(always)]
fn copy_packets(packets: &[Packet], mut publish: impl FnMut(&Packet)) {
    let mut packets = packets.iter();
    for packet in packets.by_ref() {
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
