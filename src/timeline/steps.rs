//! Takes an operation that may start through its steps: blocks, branches, host functions, events.

use std::sync::Arc;

use smallvec::SmallVec;

use super::backlog::{Progress, Stall};
use super::op::{HostStep, Kept, Stage};
use super::stream_state::Ending;
use super::{DirectWork, Locked, Retained, StreamId};
use crate::aql::Packet;
use crate::backend::Launch;
use crate::clock;
use crate::command_buffer::{CommandBuffer, Replay, Step, StrandId};

/// One strand of the launch that is first in a stream's backlog.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a> {
    pub stream: StreamId,
    pub launch: Kept<Launch>,
    pub commands: &'a CommandBuffer,
    pub strand: StrandId,
}

impl<'a> Walk<'a> {
    pub fn step(&self, step: u32) -> Option<&'a Step> {
        self.commands.strand(self.strand).steps.get(step as usize)
    }

    /// # Safety
    /// The launch has started, the device is running no indirect packet of the strand, and the
    /// caller has no other guard of it.
    unsafe fn replay(&self) -> Replay<'a> {
        // SAFETY: the lock's holder then has the right to the strand.
        unsafe { self.launch.replay(self.commands.strand(self.strand)) }
    }
}

impl Locked<'_> {
    /// Takes a strand past `stage`, which is one of a launch that has started. It publishes `on` the
    /// launch's own stream, or on a side stream.
    pub(super) fn take_stage(
        &mut self,
        walk: Walk<'_>,
        on: StreamId,
        stage: Stage,
    ) -> Progress<Stage> {
        match stage {
            Stage::Step { segment, .. } if walk.commands.is_one_block() => {
                self.take_only_step(walk, segment)
            }
            Stage::Step { step, segment } => self.take_step(walk, on, step, segment),
            Stage::OnDevice => {
                self.when_quiet(on)?;
                // SAFETY: the stream is quiet.
                Ok(Stage::at(unsafe { walk.replay() }.take_stop()))
            }
            Stage::Forked(_) if walk.strand == StrandId::MAIN => {
                self.advance_fork(walk).map(|()| stage.next())
            }
            // The end of the host's step, or of the inner fork, wakes it.
            _ => Err(Stall::Host),
        }
    }

    /// Queues a launch of one block behind the stream's earlier work. Its last packet ends it.
    fn take_only_step(&mut self, walk: Walk<'_>, segment: u32) -> Progress<Stage> {
        let Walk { stream, launch, commands, .. } = walk;
        let is_last = if commands.is_indirect {
            self.publish_indirect(stream, launch, commands, &commands.main, 0, Ending::Ticket)?;
            true
        } else {
            // SAFETY: the device has only copies of packets.
            let replay = unsafe { walk.replay() };
            launch.is_failed()
                || self.publish_copy(stream, launch, replay.variant(0), segment, Ending::Ticket)?
        };
        Ok(if is_last { Stage::Closing } else { Stage::Step { step: 0, segment: segment + 1 } })
    }

    fn take_step(
        &mut self,
        walk: Walk<'_>,
        on: StreamId,
        step: u32,
        segment: u32,
    ) -> Progress<Stage> {
        if walk.launch.is_failed() {
            self.when_quiet(on)?;
            if walk.strand == StrandId::MAIN {
                self.end_forked_records(walk.stream);
            }
            return Ok(Stage::Closing);
        }
        // On hardware, the queue's own order serves all steps but the host's.
        let (current, is_hardware) = (walk.step(step), self.timeline.backend.is_hardware());
        // A forked strand has no queue at an event node.
        let queues_events = is_hardware && walk.strand == StrandId::MAIN;
        let is_queued = |step: &Step| {
            step.is_for_device() || queues_events && matches!(step, Step::Record | Step::Wait(_))
        };
        if segment == 0 && !(is_hardware && current.is_none_or(is_queued)) {
            self.when_quiet(on)?;
        }
        let Some(current) = current else { return Ok(Stage::Closing) };
        let Walk { stream, launch, commands, .. } = walk;
        // SAFETY: an indirect packet is followed by `Stage::OnDevice`, which waits for it.
        let replay = unsafe { walk.replay() };
        match *current {
            _ if commands.is_indirect && current.is_for_device() => {
                self.publish_indirect(
                    on,
                    launch,
                    commands,
                    replay.into_strand(),
                    step,
                    Ending::Step,
                )?;
                return Ok(Stage::OnDevice);
            }
            Step::Block(block) => {
                if !self.publish_copy(on, launch, replay.variant(block), segment, Ending::Step)? {
                    return Ok(Stage::Step { step, segment: segment + 1 });
                }
            }
            Step::Branch { condition, .. } if is_hardware && segment == 0 => {
                self.read_back(on, launch, replay.condition_address(condition))?;
                return Ok(Stage::Step { step, segment: 1 });
            }
            Step::Branch { ref arms, otherwise, .. } if is_hardware => {
                self.when_quiet(on)?;
                let arm = arms.get(self.value_read_back(on) as usize);
                return Ok(Stage::at(arm.copied().unwrap_or(otherwise)));
            }
            Step::Branch { condition, ref arms, otherwise } => {
                // SAFETY: the device is not hardware, and the stream is quiet.
                return Ok(Stage::at(unsafe { replay.decide(condition, arms, otherwise) }));
            }
            Step::Jump(target) => {
                // Even a loop with nothing in it must let go of the lock between passes.
                if target < step && !is_hardware {
                    self.publish_loose(on, launch, &[], Packet::NO_OP, Ending::Step)?;
                }
                return Ok(Stage::at(target));
            }
            Step::Host(loose) => {
                self.start_host(stream, launch, replay.loose(loose), walk.strand);
                return Ok(Stage::OnHost(step));
            }
            Step::Record => {
                let next = self.state.streams[stream].tickets.published + 1;
                let nth = next - self.first_backlogged(stream).first_ticket;
                let stamp = Arc::clone(&self.retained_by(stream).stamps[nth as usize]);
                if queues_events {
                    self.publish_record(stream, launch, &stamp, false)?;
                } else {
                    stamp.set(clock::ticks_in_order());
                    match is_hardware {
                        true => self.publish_loose(
                            stream,
                            launch,
                            &[],
                            Packet::CLOSING,
                            Ending::Ticket,
                        )?,
                        false => self.complete_on_host(stream),
                    }
                }
            }
            Step::ForkedRecord(nth) => {
                let record = Arc::clone(&self.retained_by(stream).forked_records[nth as usize]);
                self.complete_record(&record);
            }
            Step::Wait(nth) => {
                let point = self.retained_by(stream).waits[nth as usize];
                match queues_events {
                    true => self.publish_wait(stream, launch, point, true)?,
                    false => self.when_done(point)?,
                }
            }
            Step::Fork(ref strands) => {
                self.begin_fork(walk, strands.clone());
                return Ok(Stage::Forked(step));
            }
        }
        Ok(Stage::at(step + 1))
    }

    fn retained_by(&mut self, stream: StreamId) -> &Retained {
        self.first_backlogged(stream).retained.as_ref().expect("the launch has bound its events")
    }

    /// Completes those that a failed launch has not reached.
    fn end_forked_records(&mut self, stream: StreamId) {
        let retained = self.first_backlogged(stream).retained.as_ref();
        for record in retained.map_or_else(Vec::new, |it| it.forked_records.clone()) {
            self.complete_record(&record);
        }
    }

    pub(super) fn take_direct_step(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        step: u32,
    ) -> Progress<Stage> {
        let direct = self.first_backlogged(index).direct();
        let engine_copy = direct.and_then(|direct| direct.engine_copy.as_deref().copied());
        match direct.filter(|_| step == 0 && !launch.is_failed()).map(|direct| &direct.work) {
            None => {}
            Some(DirectWork::Packets(packets)) => {
                let mut packets: SmallVec<[Packet; 3]> =
                    packets.iter().copied().map(Packet::from_words).collect();
                if !engine_copy
                    .map_or(Ok(false), |it| self.publish_engine_copy(index, launch, it))?
                {
                    self.publish_direct(index, launch, &mut packets)?;
                }
            }
            Some(DirectWork::Record) => {
                let stamp = Arc::clone(&self.retained_by(index).stamps[0]);
                if self.timeline.backend.is_hardware() {
                    self.publish_record(index, launch, &stamp, true)?;
                } else {
                    let packet = self.timeline.backend.timestamp_packet(stamp.address());
                    self.publish_ticket(index, launch, &[packet])?;
                }
            }
            Some(&DirectWork::Host(words)) => {
                self.start_host(index, launch, &Packet::from_words(words), StrandId::MAIN);
                return Ok(Stage::OnHost(step));
            }
        }
        Ok(Stage::Closing)
    }

    fn start_host(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        packet: &Packet,
        strand: StrandId,
    ) {
        let queue = self.state.streams[index].primary_queue;
        self.start_on_host(HostStep { launch, packet: packet.to_words(), queue, strand });
    }

    /// Goes on after the step that the host was taking for one strand of a stream's operation.
    pub(super) fn host_returned(&mut self, index: StreamId, strand: StrandId) {
        if strand == StrandId::MAIN {
            let op = self.first_backlogged(index);
            op.stage = op.stage.next();
        } else {
            self.strand_returned(index, strand);
        }
        self.wake(index);
    }
}

impl Stage {
    pub fn at(step: u32) -> Self {
        Self::Step { step, segment: 0 }
    }

    /// What follows a step that was left to the host or to a fork.
    pub fn next(self) -> Self {
        match self {
            Self::OnHost(step) | Self::Forked(step) => Self::at(step + 1),
            _ => unreachable!("it was left to neither"),
        }
    }
}
