//! Moves each stream's work from its backlog into the queues.
//!
//! A queue never holds a wait that only user code or later work can satisfy. Such work stays here,
//! holding no signal and no slot, and whoever releases it publishes it.

use super::chores::Chore;
use super::host_pool::Job;
use super::op::{Kept, Op, Stage};
use super::publish::Ending;
use super::{DirectWork, Locked, Point};
use crate::aql::{BarrierValue, Body, Packet, Scope};
use crate::backend::Launch;
use crate::clock;
use crate::error::{Error, ErrorKind};
use crate::image::{Image, Step};

/// Why an operation cannot be published yet.
pub(super) enum Stall {
    Ticket(Point),
    /// The device has not finished the stream's earlier work.
    Busy,
    /// Ring slots or pool signals have run out.
    Room,
    /// A host function or a flag, which pumps when it is ready.
    Host,
}

pub(super) type Progress<T = ()> = Result<T, Stall>;

/// How a track stands once it has published what it can.
#[derive(PartialEq, Eq)]
enum Backlog {
    Empty,
    /// Whatever it waits for will pump.
    Waiting,
    /// Any track's progress may help, and nothing is armed for that yet.
    LacksRoom,
}

impl Locked<'_> {
    /// Publishes the operation that was just added to `track`, or leaves it in the backlog.
    #[inline(never)]
    pub(super) fn enqueue(&mut self, index: u32) {
        let track = &mut self.state.tracks[index as usize];
        track.backlog += 1;
        if track.backlog > 1 {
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

    /// Publishes all that can be, on every track.
    pub(super) fn pump(&mut self) {
        let mut armed_at = None;
        loop {
            let (published, mut lacks_room) = (self.state.packets_published, false);
            let mut backlogged = std::mem::take(&mut self.state.backlogged);
            backlogged.retain(|&track| {
                let backlog = self.advance(track);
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

    /// Publishes what it can of a track's backlog, and asks for an interrupt when a ticket that it
    /// waits for is done.
    fn advance(&mut self, index: u32) -> Backlog {
        while self.state.tracks[index as usize].backlog > 0 {
            let is_armed = match self.advance_first(index) {
                Ok(()) => {
                    self.state.tracks[index as usize].backlog -= 1;
                    continue;
                }
                Err(Stall::Ticket(point)) => {
                    self.state.tracks[point.track as usize].tickets.signal.arm(point.number)
                }
                Err(Stall::Busy) => {
                    let track = &self.state.tracks[index as usize];
                    [&track.tickets, &track.steps]
                        .iter()
                        .any(|counter| counter.signal.arm(counter.published))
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

    /// Asks for an interrupt at any track's next progress, unless nothing has been published since
    /// `armed_at`. If it does ask, the caller must try again: room may have come just before.
    fn arm_for_room(&self, armed_at: &mut Option<u64>) -> bool {
        let published = self.state.packets_published;
        if armed_at.replace(published) == Some(published) {
            return false;
        }
        for counter in self.state.tracks.iter().flat_map(|track| [&track.tickets, &track.steps]) {
            let next =
                || Some(counter.signal.count() + 1).filter(|&next| next <= counter.published);
            while next().is_some_and(|next| !counter.signal.arm(next)) {}
        }
        true
    }

    pub(super) fn first_backlogged(&mut self, index: u32) -> &mut Op {
        let track = &mut self.state.tracks[index as usize];
        let position = track.ops.len() - track.backlog;
        &mut track.ops[position]
    }

    fn advance_first(&mut self, index: u32) -> Progress {
        loop {
            let op = self.first_backlogged(index);
            let (launch, replay) = (op.launch, op.replay);
            let next = match op.stage {
                Stage::Entry(dealt_with) => self.enter(index, dealt_with)?,
                Stage::Step { step, segment } => match replay {
                    Some(replay) => self.take_step(index, launch, &replay.image, step, segment)?,
                    None => self.take_direct_step(index, launch, step)?,
                },
                Stage::OnDevice => self.when_quiet(index).map(|()| Stage::at(launch.step()))?,
                Stage::OnHost(_) => return Err(Stall::Host),
                Stage::Closing => {
                    while self.state.tracks[index as usize].tickets.published < launch.last_ticket()
                    {
                        self.publish_alone(index, launch, &[], Packet::CLOSING, Ending::Ticket)?;
                    }
                    return Ok(());
                }
            };
            self.first_backlogged(index).stage = next;
        }
    }

    fn when_quiet(&self, index: u32) -> Progress {
        if self.state.tracks[index as usize].is_quiet() { Ok(()) } else { Err(Stall::Busy) }
    }

    fn when_done(&self, point: Point) -> Progress {
        if self.state.is_done(point) { Ok(()) } else { Err(Stall::Ticket(point)) }
    }

    /// Deals with the next ticket that the operation follows or, after the last, lets it start.
    fn enter(&mut self, index: u32, dealt_with: u32) -> Progress<Stage> {
        let op = self.first_backlogged(index);
        let (launch, replay) = (op.launch, op.replay);
        let needs_no_host = match replay {
            Some(replay) => replay.image.is_one_block(),
            None => op.direct().is_none_or(|direct| matches!(direct.work, DirectWork::Packets(_))),
        };
        if let Some(&point) = op.after.get(dealt_with as usize) {
            if point.track != index && !self.state.is_done(point) {
                let other = &self.state.tracks[point.track as usize].tickets;
                if !(needs_no_host
                    && self.timeline.capabilities.barrier_value
                    && point.number <= other.published)
                {
                    return Err(Stall::Ticket(point));
                }
                let barrier =
                    Body::BarrierValue(BarrierValue::counted(other.signal.handle(), point.number));
                self.publish_alone(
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
        if let Some(replay) = replay.filter(|replay| !(replay.image.is_indirect && needs_no_host)) {
            // SAFETY: the exec's earlier launches have completed or, if the device reads only
            // copies of their packets, have been published.
            unsafe { launch.apply_patches(&replay.image) };
        }
        Ok(Stage::at(0))
    }

    fn take_step(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        image: &Image,
        step: u32,
        segment: u32,
    ) -> Progress<Stage> {
        if image.is_one_block() {
            let is_last = match image.is_indirect {
                true => {
                    self.publish_indirect(index, launch, image, 0, Ending::Ticket).map(|()| true)?
                }
                false => {
                    self.publish_copy(index, launch, &image.blocks[0], segment, Ending::Ticket)?
                }
            };
            return Ok(if is_last {
                Stage::Closing
            } else {
                Stage::Step { step, segment: segment + 1 }
            });
        }
        if segment == 0 {
            self.when_quiet(index)?;
        }
        let Some(current) = image.steps.get(step as usize).filter(|_| !launch.is_failed()) else {
            return Ok(Stage::Closing);
        };
        match *current {
            Step::Block(_) | Step::Branch { .. } | Step::Jump(_) if image.is_indirect => {
                self.publish_indirect(index, launch, image, step, Ending::Step)?;
                return Ok(Stage::OnDevice);
            }
            Step::Block(block) => {
                if !self.publish_copy(
                    index,
                    launch,
                    &image.blocks[block as usize],
                    segment,
                    Ending::Step,
                )? {
                    return Ok(Stage::Step { step, segment: segment + 1 });
                }
            }
            Step::Branch { condition, ref arms, otherwise } => {
                // SAFETY: this launch holds the image, and the stream is quiet.
                return Ok(Stage::at(unsafe { image.decide(condition, arms, otherwise) }));
            }
            Step::Jump(target) => {
                // Even a loop with nothing in it must let go of the lock between passes.
                if target < step {
                    self.publish_alone(index, launch, &[], Packet::NO_OP, Ending::Step)?;
                }
                return Ok(Stage::at(target));
            }
            Step::Host(loose) => {
                // SAFETY: this launch holds the image.
                let packet = unsafe { image.loose(loose) };
                return Ok(self.start_host(index, launch, packet, step));
            }
            Step::Record => {
                let published = self.state.tracks[index as usize].tickets.published;
                let op = self.first_backlogged(index);
                let cargo = op.cargo.as_ref().expect("the launch has stamps");
                let stamp = &cargo.stamps[(published + 1 - op.first_ticket) as usize];
                // Relaxed: the record's ticket publishes it.
                stamp.store(clock::ticks_in_order(), std::sync::atomic::Ordering::Relaxed);
                self.publish_alone(index, launch, &[], Packet::CLOSING, Ending::Ticket)?;
            }
            Step::Wait(nth) => {
                let cargo =
                    self.first_backlogged(index).cargo.as_ref().expect("the launch has waits");
                let point = cargo.waits[nth as usize];
                self.when_done(point)?;
            }
        }
        Ok(Stage::at(step + 1))
    }

    fn take_direct_step(&mut self, index: u32, launch: Kept<Launch>, step: u32) -> Progress<Stage> {
        let direct = self.first_backlogged(index).direct();
        match direct.filter(|_| step == 0 && !launch.is_failed()).map(|direct| &direct.work) {
            None => {}
            Some(DirectWork::Packets(packets)) => {
                let packets = packets.clone();
                self.publish_alone(index, launch, &packets, Packet::CLOSING, Ending::Ticket)?;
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
                self.fail_from(Point { track: index, number: launch.last_ticket() }, &error);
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
        let queue = self.state.tracks[index as usize].home;
        self.chores.push(Chore::Start(Job::Dispatch { launch, packet: packet.to_words(), queue }));
        Stage::OnHost(step)
    }

    /// Goes on after the host function that `track` was waiting for.
    pub(super) fn host_returned(&mut self, index: u32) {
        let op = self.first_backlogged(index);
        if let Stage::OnHost(step) = op.stage {
            op.stage = Stage::at(step + 1);
        }
        self.pump();
    }
}

impl Stage {
    fn at(step: u32) -> Self {
        Self::Step { step, segment: 0 }
    }
}
