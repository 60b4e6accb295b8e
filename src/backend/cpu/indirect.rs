//! Indirect packets: running a strand's packets where they lie.
//!
//! Lane 0 is the *primary* lane. It has the strand's [`Replay`] guard, walks its steps, decides its
//! branches, and for each block starts the *secondary* lanes and joins them again. It starts one by
//! storing the launch's token in that lane's start signal, which the lane sets back to 0 when done.

use std::ops::Range;
use std::sync::atomic::AtomicU32;

use super::processor::{Blocked, Flow, Processor};
use super::simple_lane;
use super::slice::{LANE_NANOS, LOOP_NANOS, Slice};
use crate::aql::{BarrierValue, Condition, Indirect, Packet, PacketType};
use crate::clock;
use crate::command_buffer::{CommandBuffer, Pass, Replay, Step, Strand};
use crate::signal::SignalRef;

/// The bits of a start signal, below its token.
const RUN: i64 = 1;
const LEAVE: i64 = 2;
const TOKEN_SHIFT: u32 = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Start,
    Lane,
    Join,
    /// Waiting for the secondary lanes to leave their queues.
    Dismiss,
}

/// How far a queue is into an indirect packet.
#[derive(Default)]
pub(super) struct Walk {
    phase: Phase,
    step: u32,
    /// The rest of the lane that is running.
    lane: Range<*const Packet>,
    /// Where the time of the lane's next packet goes, if it is wanted.
    time: Option<*const AtomicU32>,
    /// When a timed pass began.
    began: Option<u64>,
    /// Secondary lanes that have been started, and have not been seen to finish.
    unjoined: Range<usize>,
    /// Whether the secondary lanes have been told to leave.
    is_leaving: bool,
    slice: Slice,
}

impl Walk {
    /// The running lane from `packet` on, if that is in it.
    pub fn lane_from(&self, packet: *const Packet) -> Option<*const [Packet]> {
        let len = self.lane.end.addr().wrapping_sub(packet.addr()) / size_of::<Packet>();
        let is_in_lane = self.phase == Phase::Lane && self.lane.contains(&packet);
        is_in_lane.then_some(std::ptr::slice_from_raw_parts(packet, len))
    }
}

/// The queues that each run an indirect packet for one strand.
#[derive(Clone, Copy)]
struct Team {
    lanes: usize,
    token: u64,
}

/// # Safety
/// The packet has not completed.
#[inline]
unsafe fn strand_of<'a>(indirect: &Indirect) -> &'a Strand {
    // SAFETY: a launch keeps its command buffer.
    unsafe { &*std::ptr::with_exposed_provenance(indirect.commands as usize) }
}

impl Processor<'_> {
    /// Runs the strand up to its end, or to the first step that is the host's.
    #[inline(always)]
    pub fn run_primary(&mut self, indirect: Indirect) -> Flow {
        // SAFETY: the packet is still in the ring.
        let strand = unsafe { strand_of(&indirect) };
        // SAFETY: what came before in the strand, and the exec's earlier launches, have completed.
        // The host leaves the strand alone until this packet has too, and `resume` joins any lanes.
        let replay = &mut unsafe { self.launch.replay(strand) };
        let Indirect { lanes, token, mut step, .. } = indirect;
        let team = Team { lanes: lanes as usize, token };
        if self.cursor.walk.phase == Phase::Start {
            self.cursor.walk.is_leaving = lanes == 1;
            self.cursor.walk.slice = Slice::default();
        } else {
            step = self.resume(replay)?;
        }
        while self.cursor.walk.phase != Phase::Dismiss && !self.launch.is_failed() {
            // One trip round this loop is a whole pass of a simple `while`.
            if let Some(&Step::Block(block)) = strand.steps.get(step as usize) {
                step = self.run_block(replay, team, block, step)?;
            }
            if let Some(&Step::Jump(target)) = strand.steps.get(step as usize) {
                let loops = target < std::mem::replace(&mut step, target);
                if loops && self.should_yield(strand, team) {
                    self.cursor.has_yielded = true;
                    break;
                }
            }
            match strand.steps.get(step as usize) {
                Some(Step::Branch { condition, arms, otherwise }) => {
                    // SAFETY: this device's memory is the host's, and the lanes are joined.
                    step = unsafe { replay.decide(*condition, arms, *otherwise) };
                }
                Some(Step::Block(_) | Step::Jump(_)) => {}
                _ => break,
            }
        }
        if !self.cursor.walk.is_leaving {
            (self.cursor.walk.phase, self.cursor.walk.step) = (Phase::Dismiss, step);
            self.start_lanes(strand, team, 1, true);
            self.resume(replay)?;
        }
        self.cursor.walk.phase = Phase::Start;
        // Most launches write nothing here, which leaves the line in the submitter's cache.
        if (step as usize) < strand.steps.len() {
            replay.stop_at(step);
        }
        Ok(())
    }

    /// Whether a pass may run to its end without looking for another stream that needs the thread.
    #[inline(always)]
    fn may_keep_thread(&self) -> bool {
        self.cpu.may_overflow || !self.cpu.is_full()
    }

    /// Whether the times of the lane's dispatches are wanted.
    #[inline]
    pub fn is_observed(&self) -> bool {
        self.cursor.walk.time.is_some() || self.launch.is_traced()
    }

    /// Returns the next step.
    #[inline(always)]
    fn run_block(&mut self, replay: &mut Replay, team: Team, block: u32, step: u32) -> Flow<u32> {
        let Some((packets, is_simple)) =
            replay.plain_pass(block).filter(|_| !self.launch.is_traced())
        else {
            self.begin_pass(replay, team, block, step);
            return self.resume(replay);
        };
        if is_simple && self.may_keep_thread() {
            // SAFETY: the block says what the packets are, and the indirect one has not completed.
            unsafe { simple_lane::run(self.client, self.launch, packets) };
            return Ok(step + 1);
        }
        let walk = &mut self.cursor.walk;
        walk.phase = Phase::Lane;
        walk.step = step;
        walk.lane = packets.as_ptr_range();
        walk.time = None;
        self.resume(replay)
    }

    #[inline(never)]
    fn begin_pass(&mut self, replay: &mut Replay, team: Team, block: u32, step: u32) {
        let (strand, is_traced) = (replay.strand(), self.launch.is_traced());
        // SAFETY: the indirect packet has not completed, so neither has its launch.
        if unsafe { self.launch.commands() }.is_some_and(CommandBuffer::is_frozen) {
            replay.freeze(block);
        }
        let pass = replay.begin_pass(block, team.lanes, is_traced);
        // SAFETY: a pass's variant stays in place until its lanes are joined.
        let variant = unsafe { &*pass.variant };
        self.cursor.walk.step = step;
        let began = || if step == 0 { self.cpu.start_of_launch() } else { clock::ticks() };
        self.cursor.walk.began = pass.is_timed.then(began);
        if pass.is_simple && pass.times.is_null() && !is_traced && self.may_keep_thread() {
            // The loop of untimed passes, or a trial would make one lane look slower than it is.
            // SAFETY: as in `run_block`.
            unsafe { simple_lane::run(self.client, self.launch, &variant.packets) };
            self.cursor.walk.phase = Phase::Join;
            return;
        }
        let width = variant.plan.lanes;
        if width > 1 {
            strand.progress()[..width].iter().for_each(|counter| counter.store(0));
            // SAFETY: no secondary lane reads it until it is started.
            unsafe { *strand.started.get() = Some(pass) };
            let is_last = !strand.steps.get(step as usize + 1).is_some_and(Step::is_for_device);
            self.start_lanes(strand, team, width, is_last);
        }
        self.enter_lane(pass, 0);
    }

    /// Finishes the pass, or the dismissal, that the walk is in. Returns the next step.
    #[inline(never)]
    fn resume(&mut self, replay: &mut Replay) -> Flow<u32> {
        let strand = replay.strand();
        if self.cursor.walk.phase == Phase::Lane {
            self.run_lane()?;
            self.cursor.walk.phase = Phase::Join;
        }
        while self.cursor.walk.unjoined.start < self.cursor.walk.unjoined.end {
            let start = strand.starts()[self.cursor.walk.unjoined.start];
            self.wait(&BarrierValue::zero(start.handle()))?;
            self.cursor.walk.unjoined.start += 1;
        }
        let walk = &mut self.cursor.walk;
        if let Some(began) = walk.began.take().filter(|_| !self.launch.is_failed())
            && let Step::Block(block) = strand.steps[walk.step as usize]
        {
            replay.end_timed_pass(block, clock::nanos_since(began));
        }
        Ok(walk.step + u32::from(walk.phase != Phase::Dismiss))
    }

    /// Tells the secondary lanes below `width` to run and, if this is the last time, all to leave.
    #[inline(never)]
    fn start_lanes(&mut self, strand: &Strand, team: Team, width: usize, is_last: bool) {
        let started = 1..if is_last { team.lanes } else { width };
        for lane in started.clone() {
            let orders = if lane < width { RUN } else { 0 } | if is_last { LEAVE } else { 0 };
            strand.starts()[lane].store((team.token as i64) << TOKEN_SHIFT | orders);
        }
        (self.cursor.walk.unjoined, self.cursor.walk.is_leaving) = (started, is_last);
        self.cpu.notify();
    }

    /// Whether a loop should go back to the host, to let others run or to get more lanes.
    #[inline]
    fn should_yield(&mut self, strand: &Strand, Team { lanes, .. }: Team) -> bool {
        strand.lanes_wanted() > lanes
            || self.cursor.walk.slice.is_over(LOOP_NANOS) && self.others_wait(lanes)
    }

    #[cold]
    fn others_wait(&self, lanes: usize) -> bool {
        let queues = &self.cpu.queues;
        let has_more = |lane: usize| {
            // Each lane has its indirect packet, and the first the closing barrier too.
            let own = if lane == 0 { 2 } else { 1 };
            let ring = queues.get(queues.of_lane(self.queue, lane));
            ring.is_some_and(|ring| ring.write_index() > ring.read_index() + own)
        };
        // Between passes the strand's own lanes are blocked, so what is runnable is another's.
        (0..lanes).any(has_more) || self.cpu.find(0, |_| true).is_some()
    }

    /// Runs what the primary lane starts it for, and removes the packet once told to leave.
    #[inline(never)]
    pub fn run_secondary(&mut self) -> Flow {
        let packet = &self.first_packet();
        let indirect = &packet.indirect();
        // SAFETY: the packet is still in the ring.
        let strand = unsafe { strand_of(indirect) };
        let start = strand.starts()[indirect.lane as usize];
        loop {
            if self.cursor.walk.phase == Phase::Start {
                self.wait(&BarrierValue {
                    signal: start.handle(),
                    value: (indirect.token as i64) << TOKEN_SHIFT,
                    mask: -1 << TOKEN_SHIFT,
                    condition: Condition::Equal,
                })?;
                let orders = start.load();
                self.cursor.walk.is_leaving = orders & LEAVE != 0;
                if orders & RUN != 0 {
                    // SAFETY: the primary lane wrote it before the start, and leaves it until the
                    // join.
                    let pass = unsafe { *strand.started.get() }.expect("a start has a pass");
                    self.enter_lane(pass, indirect.lane as usize);
                }
            }
            if self.cursor.walk.phase == Phase::Lane {
                self.run_lane()?;
                self.cursor.walk.phase = Phase::Start;
            }
            if self.cursor.walk.is_leaving {
                self.show_promptly(packet);
                self.hand_over_samples();
                self.ring.pop();
                // From here on the command buffer and the launch may be gone.
                start.store(0);
                return Ok(());
            }
            self.report(start, 0);
        }
    }

    #[inline]
    fn enter_lane(&mut self, pass: Pass, lane: usize) {
        // SAFETY: the primary lane keeps the pass's packets in place until it has joined this one.
        let variant = unsafe { &*pass.variant };
        let segment = &variant.segments[0];
        let walk = &mut self.cursor.walk;
        walk.phase = Phase::Lane;
        walk.lane = variant.lane(segment, lane).as_ptr_range();
        walk.time = (!pass.times.is_null())
            .then(|| pass.times.wrapping_add(segment.lanes[lane].start as usize));
    }

    #[inline(never)]
    fn run_lane(&mut self) -> Flow {
        match self.is_observed() {
            true => self.run_packets::<true>(self.cursor.walk.lane.clone()),
            false => self.run_packets::<false>(self.cursor.walk.lane.clone()),
        }
    }

    #[inline(always)]
    fn run_packets<const IS_OBSERVED: bool>(&mut self, packets: Range<*const Packet>) -> Flow {
        let Range { start: mut next, end } = packets;
        // Where dispatches follow each other directly, one reading ends one and starts the next.
        let mut now = None;
        let mut slice = self.cpu.is_full().then(Slice::default);
        while next != end {
            // SAFETY: it is within the lane, which stays in place until the lane is joined.
            let packet = unsafe { &*next };
            let flow = if !packet.is(PacketType::KernelDispatch) {
                now = None;
                let flow = self.run_other(packet);
                if IS_OBSERVED && flow.is_ok() {
                    self.show_promptly(packet);
                }
                flow
            } else if IS_OBSERVED {
                // SAFETY: there is a time for each packet, kept as the packets are.
                let time = self.cursor.walk.time.map(|time| unsafe { &*time });
                self.dispatch_observed(packet, now, time).map(|ended| now = ended)
            } else {
                self.dispatch(packet)
            };
            if flow.is_err() {
                self.cursor.walk.lane = next..end;
                return flow;
            }
            if packet.completion() != 0 {
                // SAFETY: it is one of the command buffer's counters.
                let counter = unsafe { SignalRef::from_handle(packet.completion()) };
                self.report(counter, counter.load() - 1);
                now = None;
            }
            next = next.wrapping_add(1);
            if IS_OBSERVED && let Some(time) = &mut self.cursor.walk.time {
                *time = time.wrapping_add(1);
            }
            if next != end
                && slice.as_mut().is_some_and(|slice| slice.is_over(LANE_NANOS))
                && self.cpu.owes_a_turn(self.slot, self.launch)
            {
                self.cursor.walk.lane = next..end;
                self.cursor.has_yielded = true;
                return Err(Blocked);
            }
        }
        Ok(())
    }

    /// Only this lane writes `counter`, so a plain store does, and the lane runs on meanwhile.
    #[inline(never)]
    fn report(&self, counter: SignalRef, value: i64) {
        counter.store(value);
        self.cpu.notify_unfenced();
    }
}
