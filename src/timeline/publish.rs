//! Puts one segment into its queues: all of it or, for want of room, none.

use super::Locked;
use super::backlog::{Progress, Stall};
use super::op::Kept;
use super::track::SignalLoan;
use crate::aql::{Body, Indirect, Packet, Scope};
use crate::backend::Launch;
use crate::image::{Block, EXIT, Image, Segment, with_signals};
use crate::queue::Batch;
use crate::signal::SignalRef;

/// Which of its track's counters a segment's last packet drops.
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
        self.chores.ring_doorbell(queue);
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
        let track = &mut self.state.tracks[index as usize];
        let counter = match ending {
            Ending::Ticket => &mut track.tickets,
            Ending::Step => &mut track.steps,
        };
        counter.published += 1;
        (counter.signal, counter.published)
    }

    /// Publishes `packets` and then `last` to the track's own queue.
    #[inline(always)]
    pub(super) fn publish_alone(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        packets: &[[u64; 8]],
        last: Packet,
        ending: Ending,
    ) -> Progress {
        let mut batch =
            self.reserve(self.state.tracks[index as usize].home, packets.len() + 1, launch)?;
        for words in packets {
            batch.publish(&Packet::from_words(*words));
        }
        batch.publish(&last.with_completion(self.count_ending(index, ending).0.handle()));
        Ok(())
    }

    /// Publishes an indirect packet for each lane, to run the image from `step` on.
    #[inline(always)]
    pub(super) fn publish_indirect(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        image: &Image,
        step: u32,
        ending: Ending,
    ) -> Progress {
        let lanes = image.lanes_wanted();
        let (address, token) = (
            std::ptr::from_ref(image).expose_provenance() as u64,
            self.state.packets_published + 1,
        );
        let leader = || Indirect { image: address, lane: 0, lanes: lanes as u32, token, step };
        if lanes > 1 {
            self.publish_followers(index, launch, leader())?;
        }
        let packet = Packet::new(Body::Indirect(leader()), Scope::Agent);
        self.publish_alone(index, launch, &[packet.to_words()], Packet::CLOSING, ending)
    }

    #[inline(never)]
    fn publish_followers(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        leader: Indirect,
    ) -> Progress {
        let home = self.state.tracks[index as usize].home;
        self.check_room(home, (0..leader.lanes).map(|lane| if lane == 0 { 2 } else { 1 }))?;
        for lane in 1..leader.lanes {
            let packet = Packet::new(Body::Indirect(Indirect { lane, ..leader }), Scope::Agent);
            self.reserve(self.timeline.queues.of_lane(home, lane as usize), 1, launch)?
                .publish(&packet);
        }
        Ok(())
    }

    /// Copies the block's `nth` segment into the rings. Returns whether that was its last, which
    /// is the one that ends with `ending`.
    pub(super) fn publish_copy(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        block: &Block,
        nth: u32,
        ending: Ending,
    ) -> Progress<bool> {
        // SAFETY: where packets are copied, the publisher holds the image.
        let captured = unsafe { block.active() };
        let segment = &captured.segments[nth as usize];
        let is_last = nth as usize + 1 == captured.segments.len();
        let home = self.state.tracks[index as usize].home;
        let count = |lane: usize| segment.lanes[lane].len() + usize::from(lane == 0);
        self.check_room(home, (0..segment.lanes.len()).map(count))?;
        let first_signal = self.borrow_signals(index, segment)?;
        let (counter, reached) =
            self.count_ending(index, if is_last { ending } else { Ending::Step });

        for lane in (0..segment.lanes.len()).filter(|&lane| count(lane) > 0) {
            let mut batch =
                self.reserve(self.timeline.queues.of_lane(home, lane), count(lane), launch)?;
            let signals = &self.state.tracks[index as usize].loaned_signals;
            let resolve = |packet| with_signals(packet, |nth| signals[first_signal + nth].handle());
            match segment.signals {
                0 => captured.lane(segment, lane).iter().for_each(|packet| batch.publish(packet)),
                _ => captured
                    .lane(segment, lane)
                    .iter()
                    .for_each(|packet| batch.publish(&resolve(packet))),
            }
            if lane == 0 {
                batch.publish(&resolve(&segment.closing).with_completion(counter.handle()));
            }
        }
        if segment.signals > 0 {
            let loan = SignalLoan { counter, count: reached, signals: segment.signals };
            self.state.tracks[index as usize].signal_loans.push_back(loan);
        }
        Ok(is_last)
    }

    /// Adds the segment's signals to the track's, and returns where they start.
    fn borrow_signals(&mut self, index: u32, segment: &Segment) -> Progress<usize> {
        if segment.signals == 0 {
            return Ok(0);
        }
        if !self.state.signals.has_free(segment.signals) {
            (0..self.state.tracks.len()).for_each(|track| self.state.recycle_signals(track));
        }
        let loaned = &mut self.state.tracks[index as usize].loaned_signals;
        let first = loaned.len();
        loaned.extend(self.state.signals.take(segment.signals).ok_or(Stall::Room)?);
        loaned[first + EXIT as usize - 1].store(segment.exits);
        Ok(first)
    }
}
