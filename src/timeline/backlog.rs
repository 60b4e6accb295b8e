//! Moves each stream's work from its backlog into the queues.
//!
//! A queue never holds a wait that only user code or later work can satisfy. Such work stays here,
//! holding no signal and no slot, and whoever releases it publishes it.

use super::gpu::timestamps::Timing;
use super::op::{Op, Stage};
use super::publish::Ending;
use super::stream_state::Counter;
use super::{DirectWork, Locked, TimelinePoint};
use crate::aql::{BarrierValue, Body, Packet, Scope};
use crate::error::Error;

/// Why an operation cannot be published yet.
pub(super) enum Stall {
    Ticket(TimelinePoint),
    /// The device has not finished the stream's earlier work.
    Busy,
    /// Ring slots or pool signals have run out.
    Room,
    /// A host function or a flag, which pumps when it is ready.
    Host,
    /// That stream has yet to run the device's setup.
    Setup(u32, Counter),
    /// It never can be, so it fails.
    Failed(Error),
}

pub(super) type Progress<T = ()> = Result<T, Stall>;

/// How a stream stands once it has published what it can.
#[derive(PartialEq, Eq)]
enum Backlog {
    Empty,
    /// Whatever it waits for will pump.
    Waiting,
    /// Any stream's progress may help, and nothing is armed for that yet.
    LacksRoom,
}

impl Locked<'_> {
    /// Publishes the operation that was just added to `stream`, or leaves it in the backlog.
    #[inline(never)]
    pub(super) fn enqueue(&mut self, index: u32) {
        let stream = &mut self.state.streams[index as usize];
        stream.backlog += 1;
        if stream.backlog > 1 {
            return;
        }
        let mut armed_at = None;
        loop {
            match self.advance(index) {
                Backlog::Empty => return,
                Backlog::LacksRoom if self.arm_for_room(&mut armed_at) => {}
                _ => return self.state.backlogged.push(index),
            }
        }
    }

    /// Publishes all that can be, on every stream.
    pub(super) fn pump(&mut self) {
        let mut armed_at = None;
        loop {
            let (published, mut lacks_room) = (self.state.packets_published, false);
            let mut backlogged = std::mem::take(&mut self.state.backlogged);
            backlogged.retain(|&stream| {
                let backlog = self.advance(stream);
                lacks_room |= backlog == Backlog::LacksRoom;
                backlog != Backlog::Empty
            });
            // Takes turns at being first for scarce slots and signals.
            if backlogged.len() > 1 {
                backlogged.rotate_left(1);
            }
            self.state.backlogged = backlogged;
            let is_stuck = self.state.packets_published == published;
            if self.state.backlogged.is_empty()
                || is_stuck && !(lacks_room && self.arm_for_room(&mut armed_at))
            {
                return;
            }
        }
    }

    /// Publishes what it can of a stream's backlog, and asks for an interrupt when a ticket that it
    /// waits for is done.
    fn advance(&mut self, index: u32) -> Backlog {
        while self.state.streams[index as usize].backlog > 0 {
            let is_armed = match self.advance_first(index) {
                Ok(()) => {
                    self.state.streams[index as usize].backlog -= 1;
                    continue;
                }
                Err(Stall::Ticket(point)) => {
                    let tickets = self.state.streams[point.stream as usize].tickets.signal;
                    self.arm(point.stream, tickets, point.number)
                }
                Err(Stall::Busy) => {
                    let stream = &self.state.streams[index as usize];
                    [stream.tickets, stream.steps]
                        .iter()
                        .any(|counter| self.arm(index, counter.signal, counter.published))
                }
                Err(Stall::Setup(stream, steps)) => self.arm(stream, steps.signal, steps.published),
                Err(Stall::Failed(error)) => {
                    let number = self.first_backlogged(index).last_ticket;
                    self.fail_from(TimelinePoint { stream: index, number }, &error);
                    false
                }
                Err(Stall::Room) => return Backlog::LacksRoom,
                Err(Stall::Host) => true,
            };
            if is_armed {
                return Backlog::Waiting;
            }
        }
        Backlog::Empty
    }

    /// Asks for an interrupt at any stream's next progress, unless nothing has been published since
    /// `armed_at`. If it does ask, the caller must try again: room may have come just before.
    fn arm_for_room(&mut self, armed_at: &mut Option<u64>) -> bool {
        let published = self.state.packets_published;
        if armed_at.replace(published) == Some(published) {
            return false;
        }
        for index in 0..self.state.streams.len() as u32 {
            let stream = &self.state.streams[index as usize];
            for Counter { signal, published } in [stream.tickets, stream.steps] {
                let next = || Some(signal.count() + 1).filter(|&next| next <= published);
                while next().is_some_and(|next| !self.arm(index, signal, next)) {}
            }
        }
        true
    }

    pub(super) fn first_backlogged(&mut self, index: u32) -> &mut Op {
        let stream = &mut self.state.streams[index as usize];
        let position = stream.ops.len() - stream.backlog;
        &mut stream.ops[position]
    }

    fn advance_first(&mut self, index: u32) -> Progress {
        loop {
            let op = self.first_backlogged(index);
            let (launch, replay, stage) = (op.launch, op.replay, op.stage);
            if self.is_timed(&launch) {
                self.await_report(index, launch, matches!(stage, Stage::Closing))?;
            }
            let next = match stage {
                Stage::Entry(dealt_with) => self.enter(index, dealt_with)?,
                Stage::Step { step, segment } => match replay {
                    Some(replay) => {
                        self.take_step(index, launch, &replay.commands, step, segment)?
                    }
                    None => self.take_direct_step(index, launch, step)?,
                },
                Stage::OnDevice => self.when_quiet(index).map(|()| Stage::at(launch.step()))?,
                Stage::OnHost(_) => return Err(Stall::Host),
                Stage::Closing => {
                    while self.state.streams[index as usize].tickets.published
                        < launch.last_ticket()
                    {
                        self.publish_loose(index, launch, &[], Packet::CLOSING, Ending::Ticket)?;
                    }
                    self.state.streams[index as usize].timing = Timing::UpToDate;
                    return Ok(());
                }
            };
            self.first_backlogged(index).stage = next;
        }
    }

    pub(super) fn when_quiet(&self, index: u32) -> Progress {
        if self.state.streams[index as usize].is_quiet() { Ok(()) } else { Err(Stall::Busy) }
    }

    pub(super) fn when_done(&self, point: TimelinePoint) -> Progress {
        if self.state.is_done(point) { Ok(()) } else { Err(Stall::Ticket(point)) }
    }

    /// Deals with the next ticket that the operation follows or, after the last, lets it start.
    fn enter(&mut self, index: u32, dealt_with: u32) -> Progress<Stage> {
        let op = self.first_backlogged(index);
        let (launch, replay) = (op.launch, op.replay);
        let needs_no_host = match replay {
            Some(replay) => replay.commands.is_one_block(),
            None => op.direct().is_none_or(|direct| matches!(direct.work, DirectWork::Packets(_))),
        };
        if let Some(&point) = op.after.get(dealt_with as usize) {
            if point.stream != index && !self.state.is_done(point) {
                let other = &self.state.streams[point.stream as usize].tickets;
                if !(needs_no_host
                    && self.timeline.capabilities.barrier_value
                    && point.number <= other.published)
                {
                    return Err(Stall::Ticket(point));
                }
                let barrier =
                    Body::BarrierValue(BarrierValue::counted(other.signal.handle(), point.number));
                self.publish_loose(
                    index,
                    launch,
                    &[],
                    Packet::new(barrier, Scope::None),
                    Ending::Step,
                )?;
            }
            return Ok(Stage::Entry(dealt_with + 1));
        }
        if !needs_no_host {
            self.when_quiet(index)?;
        }
        match self.state.loss.clone() {
            Some(error) => self
                .fail_from(TimelinePoint { stream: index, number: launch.last_ticket() }, &error),
            None => self.await_setup(index, launch)?,
        }
        if let Some(replay) =
            replay.filter(|replay| !(replay.commands.is_indirect && needs_no_host))
        {
            // SAFETY: the exec's earlier launches have completed or, if the device reads only
            // copies of their packets, have been published.
            unsafe { launch.apply_patches(&replay.commands) };
        }
        Ok(Stage::at(0))
    }
}
