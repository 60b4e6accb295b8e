//! Takes an operation that may start through its steps: blocks, branches, host functions, events.

use smallvec::SmallVec;

use super::backlog::{Progress, Stall};
use super::deferred::DeferredAction;
use super::op::{Kept, Stage};
use super::publish::Ending;
use super::wait::host_pool::Job;
use super::{DirectWork, Locked, TimelinePoint};
use crate::aql::Packet;
use crate::backend::Launch;
use crate::clock;
use crate::command_buffer::{CommandBuffer, Step};
use crate::error::{Error, ErrorKind};

impl Locked<'_> {
    pub(super) fn take_step(
        &mut self,
        index: u32,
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
        // Where conditions are probed, the queue's own order serves all steps but the host's.
        let (current, probes) =
            (commands.steps.get(step as usize), !self.timeline.capabilities.host_visible);
        let is_for_host = matches!(current, Some(Step::Host(_) | Step::Record | Step::Wait(_)));
        if segment == 0 && (is_for_host || !probes) {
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
            Step::Branch { condition, .. } if probes && segment == 0 => {
                // SAFETY: this launch holds the command buffer.
                self.send_probe(index, launch, unsafe { commands.condition_address(condition) })?;
                return Ok(Stage::Step { step, segment: 1 });
            }
            Step::Branch { ref arms, otherwise, .. } if probes => {
                self.when_quiet(index)?;
                let arm = arms.get(self.probed_value(index) as usize);
                return Ok(Stage::at(arm.copied().unwrap_or(otherwise)));
            }
            Step::Branch { condition, ref arms, otherwise } => {
                // SAFETY: this launch holds the command buffer, and the stream is quiet.
                return Ok(Stage::at(unsafe { commands.decide(condition, arms, otherwise) }));
            }
            Step::Jump(target) => {
                // Even a loop with nothing in it must let go of the lock between passes.
                if target < step && !probes {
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
                let published = self.state.streams[index as usize].tickets.published;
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
        index: u32,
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
            Some(DirectWork::Flag(flag, least)) if flag.get() >= *least => {}
            Some(DirectWork::Flag(flag, _)) if flag.is_abandoned() => {
                let error = Error::new(
                    ErrorKind::Cancelled,
                    "a flag was dropped while a stream waited for it",
                );
                self.fail_from(
                    TimelinePoint { stream: index, number: launch.last_ticket() },
                    &error,
                );
            }
            Some(DirectWork::Flag(..)) => return Err(Stall::Host),
        }
        Ok(Stage::Closing)
    }

    fn start_host(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        packet: &Packet,
        step: u32,
    ) -> Stage {
        let queue = self.state.streams[index as usize].home;
        self.deferred.push(DeferredAction::Start(Job::Dispatch {
            launch,
            packet: packet.to_words(),
            queue,
        }));
        Stage::OnHost(step)
    }

    /// Goes on after the host function that `stream` was waiting for.
    pub(super) fn host_returned(&mut self, index: u32) {
        let op = self.first_backlogged(index);
        if let Stage::OnHost(step) = op.stage {
            op.stage = Stage::at(step + 1);
        }
        self.pump();
    }
}

impl Stage {
    pub fn at(step: u32) -> Self {
        Self::Step { step, segment: 0 }
    }
}
