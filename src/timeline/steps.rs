//! Takes an operation that may start through its steps: blocks, branches, host functions, events.

use smallvec::SmallVec;

use super::backlog::Progress;
use super::op::{HostStep, Kept, Stage};
use super::stream_state::Ending;
use super::{DirectWork, Locked, StreamId};
use crate::aql::Packet;
use crate::backend::Launch;
use crate::clock;
use crate::command_buffer::{CommandBuffer, Step};

impl Locked<'_> {
    pub(super) fn take_step(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        commands: &CommandBuffer,
        step: u32,
        segment: u32,
    ) -> Progress<Stage> {
        if !commands.is_indirect && launch.is_failed() {
            return Ok(Stage::Closing);
        }
        if commands.is_one_block() {
            let is_last = match commands.is_indirect {
                true => self
                    .publish_indirect(index, launch, commands, 0, Ending::Ticket)
                    .map(|()| true)?,
                false => {
                    self.publish_copy(index, launch, &commands.blocks[0], segment, Ending::Ticket)?
                }
            };
            return Ok(if is_last {
                Stage::Closing
            } else {
                Stage::Step { step, segment: segment + 1 }
            });
        }
        // Where conditions are read back, the queue's own order serves all steps but the host's.
        let (current, reads_back) =
            (commands.steps.get(step as usize), self.timeline.backend.is_hardware());
        let is_for_host = matches!(current, Some(Step::Host(_) | Step::Record | Step::Wait(_)));
        if segment == 0 && (is_for_host || !reads_back) {
            self.when_quiet(index)?;
        }
        let Some(current) = current.filter(|_| !launch.is_failed()) else {
            return Ok(Stage::Closing);
        };
        match *current {
            Step::Block(_) | Step::Branch { .. } | Step::Jump(_) if commands.is_indirect => {
                self.publish_indirect(index, launch, commands, step, Ending::Step)?;
                return Ok(Stage::OnDevice);
            }
            Step::Block(block) => {
                if !self.publish_copy(
                    index,
                    launch,
                    &commands.blocks[block as usize],
                    segment,
                    Ending::Step,
                )? {
                    return Ok(Stage::Step { step, segment: segment + 1 });
                }
            }
            Step::Branch { condition, .. } if reads_back && segment == 0 => {
                // SAFETY: this launch holds the command buffer.
                self.read_back(index, launch, unsafe { commands.condition_address(condition) })?;
                return Ok(Stage::Step { step, segment: 1 });
            }
            Step::Branch { ref arms, otherwise, .. } if reads_back => {
                self.when_quiet(index)?;
                let arm = arms.get(self.value_read_back(index) as usize);
                return Ok(Stage::at(arm.copied().unwrap_or(otherwise)));
            }
            Step::Branch { condition, ref arms, otherwise } => {
                // SAFETY: this launch holds the command buffer, and the stream is quiet.
                return Ok(Stage::at(unsafe { commands.decide(condition, arms, otherwise) }));
            }
            Step::Jump(target) => {
                // Even a loop with nothing in it must let go of the lock between passes.
                if target < step && !reads_back {
                    self.publish_loose(index, launch, &[], Packet::NO_OP, Ending::Step)?;
                }
                return Ok(Stage::at(target));
            }
            Step::Host(loose) => {
                // SAFETY: this launch holds the command buffer.
                let packet = unsafe { commands.loose(loose) };
                return Ok(self.start_host(index, launch, packet, step));
            }
            Step::Record => {
                let published = self.state.streams[index].tickets.published;
                let op = self.first_backlogged(index);
                let retained = op.retained.as_ref().expect("the launch has stamps");
                let stamp = &retained.stamps[(published + 1 - op.first_ticket) as usize];
                stamp.set(clock::ticks_in_order());
                self.publish_loose(index, launch, &[], Packet::CLOSING, Ending::Ticket)?;
            }
            Step::Wait(nth) => {
                let retained =
                    self.first_backlogged(index).retained.as_ref().expect("the launch has waits");
                let point = retained.waits[nth as usize];
                self.when_done(point)?;
            }
        }
        Ok(Stage::at(step + 1))
    }

    pub(super) fn take_direct_step(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        step: u32,
    ) -> Progress<Stage> {
        let direct = self.first_backlogged(index).direct();
        match direct.filter(|_| step == 0 && !launch.is_failed()).map(|direct| &direct.work) {
            None => {}
            Some(DirectWork::Packets(packets)) => {
                let mut packets: SmallVec<[Packet; 3]> =
                    packets.iter().copied().map(Packet::from_words).collect();
                self.publish_direct(index, launch, &mut packets)?;
            }
            Some(&DirectWork::Host(words)) => {
                return Ok(self.start_host(index, launch, &Packet::from_words(words), step));
            }
        }
        Ok(Stage::Closing)
    }

    fn start_host(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        packet: &Packet,
        step: u32,
    ) -> Stage {
        let queue = self.state.streams[index].primary_queue;
        self.start_on_host(HostStep { launch, packet: packet.to_words(), queue, branch: 0 });
        Stage::OnHost(step)
    }

    /// Goes on after the step that the host was taking for a stream.
    pub(super) fn host_returned(&mut self, index: StreamId, _branch: u32) {
        let op = self.first_backlogged(index);
        if let Stage::OnHost(step) = op.stage {
            op.stage = Stage::at(step + 1);
        }
        self.wake(index);
    }
}

impl Stage {
    pub fn at(step: u32) -> Self {
        Self::Step { step, segment: 0 }
    }
}
