//! Indirect packets: running a command buffer's packets where they lie.
//!
//! Lane 0 *leads*. It holds the command buffer, walks its steps, decides its branches, and for each
//! block calls the other lanes, which *follow*, and joins them again. A call is the launch's token
//! in the follower's call signal. The follower answers by setting that back to 0.

use std::ops::Range;
use std::sync::atomic::AtomicU32;

use super::processor::{Flow, Processor};
use super::simple_lane;
use super::slice::Slice;
use crate::aql::{BarrierValue, Condition, Indirect, Packet, PacketType};
use crate::clock;
use crate::command_buffer::{Block, CommandBuffer, Pass, Step};
use crate::signal::SignalRef;

/// The bits of a call, below its token.
const RUN: i64 = 1;
const LEAVE: i64 = 2;
const TOKEN_SHIFT: u32 = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Start,
    Lane,
    Join,
    Dismiss,
}

/// How far a queue is into an indirect packet.
#[derive(Default)]
pub(super) struct Walk {
    stage: Stage,
    step: u32,
    /// The rest of the lane that is running.
    lane: Range<*const Packet>,
    /// Where the time of the lane's next packet goes, if it is wanted.
    time: Option<*const AtomicU32>,
    /// When a timed pass began.
    began: Option<u64>,
    /// Followers that have been called, and have not been seen to answer.
    unanswered: Range<usize>,
    /// Whether the followers have been told to leave.
    is_leaving: bool,
    slice: Slice,
}

/// The queues that run one indirect packet each for a launch.
struct Team<'a> {
    commands: &'a CommandBuffer,
    lanes: usize,
    token: u64,
}

/// # Safety
/// The packet has not completed.
#[inline]
unsafe fn commands_of<'a>(indirect: &Indirect) -> &'a CommandBuffer {
    // SAFETY: a launch keeps its command buffer.
    unsafe { &*std::ptr::with_exposed_provenance(indirect.commands as usize) }
}

impl Processor<'_> {
    #[inline(always)]
    pub fn lead(&mut self, indirect: Indirect) -> Flow {
        // SAFETY: the packet is still in the ring.
        let commands = unsafe { commands_of(&indirect) };
        let Indirect { lanes, token, mut step, .. } = indirect;
        let team = &Team { commands, lanes: lanes as usize, token };
        if self.cursor.walk.stage == Stage::Start {
            // SAFETY: earlier launches of the exec have completed, so this one holds the command
            // buffer.
            unsafe { self.launch.apply_patches(commands) };
            self.cursor.walk.is_leaving = lanes == 1;
            self.cursor.walk.slice = Slice::default();
        } else {
            step = self.resume(commands)?;
        }
        while self.cursor.walk.stage != Stage::Dismiss && !self.launch.is_failed() {
            // One trip round this loop is a whole pass of a simple `while`.
            if let Some(&Step::Block(block)) = commands.steps.get(step as usize) {
                step = self.run_block(team, &commands.blocks[block as usize], step)?;
            }
            if let Some(&Step::Jump(target)) = commands.steps.get(step as usize) {
                let loops = target < std::mem::replace(&mut step, target);
                if loops && self.should_yield(team) {
                    self.cursor.has_yielded = true;
                    break;
                }
            }
            match commands.steps.get(step as usize) {
                Some(Step::Branch { condition, arms, otherwise }) => {
                    // SAFETY: the leader holds the command buffer, and has joined its lanes.
                    step = unsafe { commands.decide(*condition, arms, *otherwise) };
                }
                Some(Step::Block(_) | Step::Jump(_)) => {}
                _ => break,
            }
        }
        if !self.cursor.walk.is_leaving {
            (self.cursor.walk.stage, self.cursor.walk.step) = (Stage::Dismiss, step);
            self.call(team, 1, true);
            self.resume(commands)?;
        }
        self.cursor.walk.stage = Stage::Start;
        self.launch.set_step(step);
        Ok(())
    }

    /// Returns the next step.
    #[inline(always)]
    fn run_block(&mut self, team: &Team<'_>, block: &Block, step: u32) -> Flow<u32> {
        // SAFETY: the leader holds the command buffer, and has joined its lanes. The packets stay
        // in place until it has joined them again.
        let Some((packets, is_simple)) =
            (unsafe { block.plain_pass() }).filter(|_| !self.launch.is_traced())
        else {
            self.begin_pass(team, block, step);
            return self.resume(team.commands);
        };
        if is_simple {
            // SAFETY: the block says what the packets are, and the indirect one has not completed.
            unsafe { simple_lane::run(self.client, self.launch, packets) };
            return Ok(step + 1);
        }
        let walk = &mut self.cursor.walk;
        (walk.stage, walk.step, walk.lane, walk.time) =
            (Stage::Lane, step, packets.as_ptr_range(), None);
        self.resume(team.commands)
    }

    #[inline(never)]
    fn begin_pass(&mut self, team: &Team<'_>, block: &Block, step: u32) {
        let commands = team.commands;
        // SAFETY: as in `run_block`.
        let (pass, width) = unsafe {
            let pass = block.begin(team.lanes, commands.progress(), self.launch.is_traced());
            (pass, (&*pass.captured).plan.lanes)
        };
        self.cursor.walk.step = step;
        self.cursor.walk.began = pass.is_timed.then(clock::ticks);
        if pass.is_simple && pass.times.is_null() && !self.launch.is_traced() {
            // The loop of untimed passes, or a trial would make one lane look slower than it is.
            // SAFETY: as in `run_block`.
            unsafe { simple_lane::run(self.client, self.launch, &(*pass.captured).packets) };
            self.cursor.walk.stage = Stage::Join;
            return;
        }
        if width > 1 {
            commands.progress()[..width].iter().for_each(|counter| counter.store(0));
            // SAFETY: no follower reads it until it is called.
            unsafe { *commands.called_for.get() = Some(pass) };
            self.call(team, width, step as usize + 1 == commands.steps.len());
        }
        self.enter_lane(pass, 0);
    }

    /// Finishes the pass, or the dismissal, that the walk is in. Returns the next step.
    #[inline(never)]
    fn resume(&mut self, commands: &CommandBuffer) -> Flow<u32> {
        if self.cursor.walk.stage == Stage::Lane {
            self.run_lane()?;
            self.cursor.walk.stage = Stage::Join;
        }
        while self.cursor.walk.unanswered.start < self.cursor.walk.unanswered.end {
            let call = commands.calls()[self.cursor.walk.unanswered.start];
            self.wait(&BarrierValue::zero(call.handle()))?;
            self.cursor.walk.unanswered.start += 1;
        }
        let walk = &mut self.cursor.walk;
        if let Some(began) = walk.began.take().filter(|_| !self.launch.is_failed())
            && let Step::Block(block) = commands.steps[walk.step as usize]
        {
            // SAFETY: the leader holds the command buffer, and has joined its lanes.
            unsafe {
                commands.end_timed_pass(&commands.blocks[block as usize], clock::nanos_since(began))
            };
        }
        Ok(walk.step + u32::from(walk.stage != Stage::Dismiss))
    }

    /// Calls the followers below `width` to run and, if this is the last call, all to leave.
    #[inline(never)]
    fn call(&mut self, &Team { commands, lanes, token }: &Team<'_>, width: usize, is_last: bool) {
        let called = 1..if is_last { lanes } else { width };
        for lane in called.clone() {
            let orders = if lane < width { RUN } else { 0 } | if is_last { LEAVE } else { 0 };
            commands.calls()[lane].store((token as i64) << TOKEN_SHIFT | orders);
        }
        (self.cursor.walk.unanswered, self.cursor.walk.is_leaving) = (called, is_last);
        self.cpu.notify();
    }

    /// Whether a loop should go back to the host, to let others run or to get more lanes.
    #[inline]
    fn should_yield(&mut self, &Team { commands, lanes, .. }: &Team<'_>) -> bool {
        commands.lanes_wanted() > lanes
            || self.cursor.walk.slice.is_over() && self.others_wait(lanes)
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
        (0..lanes).any(has_more) || self.cpu.find(0, |l| !std::ptr::eq(l, self.launch)).is_some()
    }

    /// Runs what the leader calls for, and removes the packet once told to leave.
    #[inline(never)]
    pub fn follow(&mut self) -> Flow {
        let packet = &self.first_packet();
        let indirect = &packet.indirect();
        // SAFETY: the packet is still in the ring.
        let commands = unsafe { commands_of(indirect) };
        let call = commands.calls()[indirect.lane as usize];
        loop {
            if self.cursor.walk.stage == Stage::Start {
                self.wait(&BarrierValue {
                    signal: call.handle(),
                    value: (indirect.token as i64) << TOKEN_SHIFT,
                    mask: -1 << TOKEN_SHIFT,
                    condition: Condition::Equal,
                })?;
                let orders = call.load();
                self.cursor.walk.is_leaving = orders & LEAVE != 0;
                if orders & RUN != 0 {
                    // SAFETY: the leader wrote it before the call, and leaves it until the answer.
                    let pass =
                        unsafe { *commands.called_for.get() }.expect("a call to run has a pass");
                    self.enter_lane(pass, indirect.lane as usize);
                }
            }
            if self.cursor.walk.stage == Stage::Lane {
                self.run_lane()?;
                self.cursor.walk.stage = Stage::Start;
            }
            if self.cursor.walk.is_leaving {
                self.show_promptly(packet);
                self.hand_over_samples();
                self.ring.pop();
                // From here on the command buffer and the launch may be gone.
                call.store(0);
                return Ok(());
            }
            self.report(call, 0);
        }
    }

    #[inline]
    fn enter_lane(&mut self, pass: Pass, lane: usize) {
        // SAFETY: the leader keeps the pass's packets in place until it has joined this lane.
        let captured = unsafe { &*pass.captured };
        let segment = &captured.segments[0];
        let walk = &mut self.cursor.walk;
        walk.stage = Stage::Lane;
        walk.lane = captured.lane(segment, lane).as_ptr_range();
        walk.time = (!pass.times.is_null())
            .then(|| pass.times.wrapping_add(segment.lanes[lane].start as usize));
    }

    #[inline(never)]
    fn run_lane(&mut self) -> Flow {
        match self.cursor.walk.time.is_some() || self.launch.is_traced() {
            true => self.run_packets::<true>(self.cursor.walk.lane.clone()),
            false => self.run_packets::<false>(self.cursor.walk.lane.clone()),
        }
    }

    #[inline(always)]
    fn run_packets<const IS_OBSERVED: bool>(&mut self, packets: Range<*const Packet>) -> Flow {
        let Range { start: mut next, end } = packets;
        // Where dispatches follow each other directly, one reading ends one and starts the next.
        let mut now = None;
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
