//! Moves each stream's work from its backlog into the queues.
//!
//! A queue never holds a wait that only user code or later work can satisfy. Such work stays here,
//! holding no signal and no slot, and whoever releases it publishes it.

use super::op::{Op, ProgramRun, Stage};
use super::steps::Walk;
use super::stream_state::Ending;
use super::wait::stalls::Scarce;
use super::wait::watch::Wake;
use super::{DirectWork, Locked, State, StreamId, TimelinePoint};
use crate::command_buffer::{CommandBuffer, Step, StrandId};
use crate::error::Error;

/// Why an operation cannot be published yet.
pub(super) enum Stall {
    Ticket(TimelinePoint),
    /// The device has not finished what this stream has published.
    Busy(StreamId),
    /// This stream's step counter is short of this count.
    Step(StreamId, u64),
    Room(Scarce),
    /// It has arranged to be woken, as when the host is taking a step for it.
    Host,
    /// It never can be, so it fails.
    Failed(Error),
}

pub(super) type Progress<T = ()> = Result<T, Stall>;

impl Locked<'_> {
    /// Publishes the operation that was just added to a stream, or leaves it in the backlog.
    #[inline(never)]
    pub(super) fn enqueue(&mut self, index: StreamId) {
        let stream = &mut self.state.streams[index];
        stream.backlog += 1;
        if stream.backlog == 1 {
            self.advance(index);
            self.flush_backlog();
        }
        if self.state.streams[index].backlog > 0 {
            self.close(index);
        }
    }

    /// Has the stream's backlog looked at again, before the lock is released.
    pub(super) fn wake(&mut self, stream: StreamId) {
        self.state.stalls.wake(stream);
    }

    /// Wakes `waiter` when a counter of stream `of` is at `count`. Returns false if it is there
    /// already.
    pub(super) fn wake_at(
        &mut self,
        waiter: StreamId,
        of: StreamId,
        counter: Ending,
        count: u64,
    ) -> bool {
        let is_pending = self.arm(of, counter, count);
        if is_pending {
            self.state.streams[of].watches(counter).add(count, Wake::Stream(waiter));
        }
        is_pending
    }

    /// Wakes `waiter` when the cause of `stall` may have gone. Returns false if it has already.
    /// A stream may wait for any number of things, and may be woken before any has come.
    pub(super) fn wake_on(&mut self, waiter: StreamId, stall: Stall) -> bool {
        match stall {
            Stall::Ticket(point) => {
                self.wake_at(waiter, point.stream, Ending::Ticket, point.number)
            }
            Stall::Step(of, count) => self.wake_at(waiter, of, Ending::Step, count),
            Stall::Busy(of) => [Ending::Ticket, Ending::Step].into_iter().any(|counter| {
                let count = self.state.streams[of].counter(counter).published;
                self.wake_at(waiter, of, counter, count)
            }),
            Stall::Room(scarce) => {
                self.state.stalls.line_up(scarce, waiter);
                true
            }
            Stall::Host => true,
            Stall::Failed(error) => {
                let number = self.first_backlogged(waiter).last_ticket;
                self.fail_from(TimelinePoint { stream: waiter, number }, &error);
                false
            }
        }
    }

    /// Publishes all that can be of the streams that have been woken.
    #[inline]
    pub(super) fn flush_backlog(&mut self) {
        let State { stalls, values, .. } = &*self.state;
        if stalls.has_woken() || stalls.any_lacks_room() || values.has_released() {
            self.flush_woken();
        }
    }

    #[inline(never)]
    fn flush_woken(&mut self) {
        loop {
            if let Some(step) = self.state.values.take_released() {
                self.host_returned(step.stream(), step.strand);
            } else if let Some(stream) = self.state.stalls.take_woken() {
                self.advance(stream);
            } else if self.state.stalls.any_lacks_room() && self.state.streams.any_is_unarmed() {
                // In this order, so that room which comes at any moment is found or interrupts.
                self.arm_for_room();
                self.offer_room();
            } else {
                return;
            }
        }
    }

    /// Asks for an interrupt at each stream's next progress, since any may free slots or signals.
    fn arm_for_room(&mut self) {
        while let Some(id) = self.state.streams.take_unarmed() {
            for counter in [Ending::Ticket, Ending::Step] {
                let published = self.state.streams[id].counter(counter).published;
                while let next = self.state.streams[id].progress(counter) + 1
                    && next <= published
                    && !self.arm(id, counter, next)
                {}
            }
        }
    }

    /// Lets the streams that lack room try again, in turn. One that runs out again goes to the
    /// back of its line, and shows that there is none left for those behind it.
    pub(super) fn offer_room(&mut self) {
        for scarce in self.state.stalls.kinds_of_room() {
            while let Some(stream) = self.state.stalls.take_first_in_line(scarce) {
                self.advance(stream);
                if self.state.stalls.is_in_line(scarce, stream) {
                    break;
                }
            }
        }
    }

    /// Publishes what it can of a stream's backlog, and arranges to be woken for the rest.
    fn advance(&mut self, index: StreamId) {
        self.state.backlog_visits += 1;
        let before = self.state.streams[index].tickets.published;
        while self.state.streams[index].backlog > 0 {
            match self.advance_first(index) {
                Ok(for_host) => {
                    self.state.streams[index].backlog -= 1;
                    if for_host > 0 {
                        (0..for_host).for_each(|_| self.complete_on_host(index));
                        // No worker will go idle after it, and do this.
                        self.retire(index);
                    }
                }
                Err(stall) => {
                    if self.wake_on(index, stall) {
                        break;
                    }
                }
            }
        }
        // Work that waits for these tickets may now be queued behind them, with a barrier.
        let State { streams, stalls, .. } = &mut *self.state;
        let published = before + 1..=streams[index].tickets.published;
        streams[index].watches(Ending::Ticket).streams(published).for_each(|it| stalls.wake(it));
    }

    pub(super) fn first_backlogged(&mut self, index: StreamId) -> &mut Op {
        let stream = &mut self.state.streams[index];
        let position = stream.ops.len() - stream.backlog;
        &mut stream.ops[position]
    }

    /// Publishes the rest of the first backlogged operation. Returns how many of its tickets are
    /// left for the host to complete.
    fn advance_first(&mut self, index: StreamId) -> Progress<u64> {
        loop {
            let op = self.first_backlogged(index);
            let (launch, replay, stage) = (op.launch, op.replay, op.stage);
            if self.is_timed(&launch) {
                match stage {
                    Stage::Closing => return self.end_timed(index, launch).map(|()| 0),
                    _ => self.await_report(index, launch)?,
                }
            }
            let next = match (stage, replay) {
                (Stage::Entry(dealt_with), _) => self.enter(index, dealt_with)?,
                (Stage::Closing, _) => {
                    let stream = &self.state.streams[index];
                    // A closing packet would wait for a worker, and all may be in long kernels.
                    // Only a worker finishes traces, though, and a GPU has no such wait.
                    let needs_packet = launch.is_traced() || self.timeline.backend.is_hardware();
                    let left = launch.last_ticket().saturating_sub(stream.tickets.published);
                    if left > 0 && !needs_packet && stream.is_quiet() {
                        return Ok(left);
                    }
                    while self.state.streams[index].tickets.published < launch.last_ticket() {
                        self.publish_ticket(index, launch, &[])?;
                    }
                    return Ok(0);
                }
                (_, Some(ProgramRun { commands, .. })) => {
                    let walk =
                        Walk { stream: index, launch, commands: &commands, strand: StrandId::MAIN };
                    self.take_stage(walk, index, stage)?
                }
                (Stage::Step { step, .. }, None) => self.take_direct_step(index, launch, step)?,
                (_, None) => return Err(Stall::Host),
            };
            self.first_backlogged(index).stage = next;
        }
    }

    pub(super) fn when_quiet(&self, index: StreamId) -> Progress {
        if self.state.streams[index].is_quiet() { Ok(()) } else { Err(Stall::Busy(index)) }
    }

    pub(super) fn when_done(&self, point: TimelinePoint) -> Progress {
        if self.state.streams.is_done(point) { Ok(()) } else { Err(Stall::Ticket(point)) }
    }

    /// Deals with the next ticket that the operation follows or, after the last, lets it start.
    fn enter(&mut self, index: StreamId, dealt_with: u32) -> Progress<Stage> {
        let is_hardware = self.timeline.backend.is_hardware();
        let op = self.first_backlogged(index);
        let (launch, replay) = (op.launch, op.replay);
        let needs_no_host = match replay {
            Some(replay) => needs_no_host(&replay.commands, is_hardware),
            None => op.direct().is_none_or(|direct| !matches!(direct.work, DirectWork::Host(_))),
        };
        if let Some(&point) = op.after.get(dealt_with as usize) {
            match needs_no_host {
                true => self.publish_wait(index, launch, point, false)?,
                false => self.when_done(point)?,
            }
            return Ok(Stage::Entry(dealt_with + 1));
        }
        if !needs_no_host {
            self.when_quiet(index)?;
        }
        match self.state.faults.loss().cloned() {
            Some(error) => self
                .fail_from(TimelinePoint { stream: index, number: launch.last_ticket() }, &error),
            None => self.await_setup(index, launch)?,
        }
        if let Some(replay) =
            replay.filter(|replay| !(replay.commands.is_indirect && needs_no_host))
        {
            // Applies the patches, even if the launch has failed and will take no step.
            // SAFETY: the exec's earlier launches have completed or, if the device reads only
            // copies of their packets, have been published.
            unsafe { launch.replay(&replay.commands.main) };
        }
        Ok(Stage::at(0))
    }
}

/// Whether a launch can be queued whole behind work that is unfinished.
fn needs_no_host(commands: &CommandBuffer, is_hardware: bool) -> bool {
    let is_queued = |step: &Step| matches!(step, Step::Block(_) | Step::Record | Step::Wait(_));
    commands.is_one_block() || is_hardware && commands.main.steps.iter().all(is_queued)
}
