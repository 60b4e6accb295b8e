//! Taking a ticket: ordering new work after what it conflicts with, in one critical section.

use std::ptr;
use std::sync::MutexGuard;

use super::deferred::Deferred;
use super::hazard::claims::order_after;
use super::hazard::host_access;
use super::op::{After, Kept, Op, Replay, Stage};
use super::publish::Ending;
use super::stream_state::StreamState;
use super::{
    Fence, Locked, Program, ProgramId, Retained, State, StreamSlot, Timeline, TimelinePoint, wait,
};
use crate::backend::{HeldQueue, Launch, WaitTarget};
use crate::command_buffer::CommandBuffer;
use crate::config::Settings;
use crate::error::Result;
use crate::sync::lock;

/// Work for a stream. With neither a program nor direct work, it only follows its retained
/// resources's waits.
#[derive(Default)]
pub(crate) struct Submission {
    pub program: Option<ProgramId>,
    pub retained: Option<Box<Retained>>,
}

// A launch of one trivial node takes about as long as copying a few structs through the stack, so
// the steady path below is inlined into one function, and all else is kept out of it.
impl Timeline {
    /// Submits without waiting for the work.
    #[inline(always)]
    pub fn submit(&self, slot: StreamSlot, submission: Submission) -> Result<Fence> {
        let mut deferred = Deferred::default();
        let mut state = self.lock_with_room(slot, &mut deferred, &mut None)?;
        Locked { timeline: self, state: &mut state, deferred: &mut deferred }.admit(
            slot.stream,
            submission,
            false,
        );
        let mark = state.streams[slot.stream as usize].latest_fence();
        drop(state);
        deferred.run(self);
        Ok(mark)
    }

    /// Submits and waits, running the work on this thread as far as it can.
    #[inline(always)]
    pub fn run(
        &self,
        slot: StreamSlot,
        submission: Submission,
        on_submit: impl FnOnce(&Fence),
    ) -> Result<()> {
        self.check_process()?;
        wait::check_may_wait(u64::MAX, "`run`")?;
        let (mut deferred, mut hold) = (Deferred::default(), self.backend.try_hold(slot.home));
        let mut state = self.lock_with_room(slot, &mut deferred, &mut hold)?;
        Locked { timeline: self, state: &mut state, deferred: &mut deferred }.admit(
            slot.stream,
            submission,
            true,
        );
        let mark = state.streams[slot.stream as usize].latest_fence();
        drop(state);
        if hold.is_some() {
            deferred.will_run(slot.home);
        }
        deferred.run(self);
        on_submit(&mark);
        self.reach(&mark.target(), hold);
        self.conclude(&mark)
    }

    /// Returns at a moment when the stream may take more work.
    pub fn wait_for_room(&self, slot: StreamSlot) -> Result<()> {
        let mut deferred = Deferred::default();
        drop(self.lock_with_room(slot, &mut deferred, &mut None)?);
        deferred.run(self);
        Ok(())
    }

    /// Takes the lock at a moment when the stream may take more work. To wait, it lets go of
    /// `hold`.
    #[inline(always)]
    fn lock_with_room(
        &self,
        slot: StreamSlot,
        deferred: &mut Deferred,
        hold: &mut Option<HeldQueue<'_>>,
    ) -> Result<MutexGuard<'_, State>> {
        self.check_process()?;
        loop {
            let mut state = lock(&self.state);
            if (Locked { timeline: self, state: &mut state, deferred }).has_room(slot.stream) {
                return Ok(state);
            }
            drop(state);
            deferred.run(self);
            self.make_room(slot, hold.take())?;
        }
    }

    /// Waits for the stream's oldest operation.
    #[cold]
    fn make_room(&self, slot: StreamSlot, hold: Option<HeldQueue<'_>>) -> Result<()> {
        drop(hold);
        let oldest = self.locked(|locked| {
            let stream = &locked.state.streams[slot.stream as usize];
            let is_full = stream.ops.len() >= self.settings.max_batch_size;
            stream
                .ops
                .front()
                .filter(|_| is_full)
                .map(|op| (op.last_ticket, op.loans, stream.tickets.signal))
        });
        if let Some((number, loans, tickets)) = oldest {
            wait::check_may_wait(loans, "submitting past DEBUG_CLR_MAX_BATCH_SIZE")?;
            self.linger(WaitTarget { stream: slot.stream, number, tickets: &tickets }, None);
        }
        Ok(())
    }
}

impl Locked<'_> {
    /// Retires finished work if that is due, and says whether the stream may take more.
    #[inline(always)]
    fn has_room(&mut self, index: u32) -> bool {
        let Settings { drain_interval, max_batch_size, .. } = self.timeline.settings;
        let stream = &mut self.state.streams[index as usize];
        stream.since_retiring += 1;
        if stream.since_retiring < drain_interval && stream.ops.len() < max_batch_size {
            return true;
        }
        self.retire(index);
        self.state.streams[index as usize].ops.len() < max_batch_size
    }

    /// A caller that `waits` for its launches has most likely seen the last one finish.
    #[inline(always)]
    fn admit(&mut self, index: u32, submission: Submission, waits: bool) {
        let plain = submission.program.filter(|_| submission.retained.is_none());
        if let Some(id) = plain.filter(|&id| self.is_steady(index, id)) {
            let stream = &mut self.state.streams[index as usize];
            let point = TimelinePoint { stream: index, number: stream.submitted + 1 };
            let replay = self.state.programs[id as usize].count_run(id, point);
            let renewed = if waits { stream.renew(replay) } else { None };
            let launch = match renewed {
                Some(launch) => launch,
                None => stream.push(point.number, Some(replay), After::new(), None),
            };
            self.go_straight(index, launch, &replay.commands);
        } else {
            self.admit_unsteady(index, submission.program, submission.retained);
        }
    }

    /// Whether nothing has changed since the program's last launch.
    #[inline(always)]
    fn is_steady(&self, index: u32, id: ProgramId) -> bool {
        let program = &self.state.programs[id as usize];
        program.last.stream == index
            && program.staged.is_empty()
            && program.recheck.is_empty()
            && self.can_go_straight(index, &program.commands)
            && self.state.is_faultless()
    }

    #[inline(never)]
    fn admit_unsteady(
        &mut self,
        index: u32,
        program: Option<ProgramId>,
        mut retained: Option<Box<Retained>>,
    ) {
        let records = retained.as_ref().filter(|_| program.is_some()).map_or(0, |c| c.stamps.len());
        let number = self.state.streams[index as usize].submitted + 1 + records as u64;
        let (point, mut after) = (TimelinePoint { stream: index, number }, After::new());
        let replay = program.map(|id| self.order_replay(id, point, &mut retained, &mut after));
        if let Some(retained) = &retained {
            self.timeline.count_laden(1);
            if program.is_none() {
                self.order_direct(retained, point, &mut after);
            }
        }
        let is_faultless = self.state.is_faultless();
        let has_nothing_to_wait_for =
            after.iter().all(|&p| p.stream == index || self.state.is_done(p));
        let launch = self.state.streams[index as usize].push(number, replay, after, retained);
        if !is_faultless {
            self.admit_among_faults(index);
        }
        match replay.filter(|replay| {
            has_nothing_to_wait_for && self.can_go_straight(index, &replay.commands)
        }) {
            Some(replay) => self.go_straight(index, launch, &replay.commands),
            None => self.enqueue(index),
        }
    }

    /// Whether a launch that waits for no other stream may be published at once.
    #[inline(always)]
    fn can_go_straight(&self, index: u32, commands: &CommandBuffer) -> bool {
        commands.is_one_block() && self.state.streams[index as usize].backlog == 0
    }

    #[inline(always)]
    fn go_straight(&mut self, index: u32, launch: Kept<Launch>, commands: &CommandBuffer) {
        let is_published = match commands.is_indirect {
            true => self.publish_indirect(index, launch, commands, 0, Ending::Ticket).is_ok(),
            false => self.publish_whole(index, launch, commands),
        };
        if !is_published {
            self.enqueue(index);
        }
    }

    fn order_replay(
        &mut self,
        id: ProgramId,
        point: TimelinePoint,
        retained: &mut Option<Box<Retained>>,
        after: &mut After,
    ) -> Replay {
        if !self.state.programs[id as usize].staged.is_empty() {
            self.take_patches(id, retained.get_or_insert_default());
        }
        self.state.reclaim(id, after);
        let program = &mut self.state.programs[id as usize];
        if program.last.stream != point.stream {
            order_after(after, program.last);
        }
        program.count_run(id, point)
    }

    fn order_direct(&mut self, retained: &Retained, point: TimelinePoint, after: &mut After) {
        retained.waits.iter().for_each(|&event| order_after(after, event));
        if let Some(footprint) =
            retained.direct.as_ref().and_then(|direct| direct.footprint.as_ref())
        {
            footprint.for_each_use(&mut |used| {
                self.state.conflicts(used.resource, used.writes, after);
                self.state.note_use(&used, point);
            });
        }
    }
}

impl Program {
    #[inline(always)]
    fn count_run(&mut self, id: ProgramId, point: TimelinePoint) -> Replay {
        self.last = point;
        self.runs += 1;
        // SAFETY: a program is kept until its last launch has completed.
        Replay { program: id, commands: unsafe { Kept::new(&*self.commands) }, run: self.runs }
    }
}

impl StreamState {
    /// Retires the last operation and adds `replay` in one go, if that was a plain replay of the
    /// same command buffer and has finished. Asking costs a cache miss while another thread is
    /// running it.
    #[inline(always)]
    fn renew(&mut self, replay: Replay) -> Option<Kept<Launch>> {
        let is_done = self.is_done(self.submitted);
        let op = self
            .ops
            .back_mut()
            .filter(|op| is_done && op.retained.is_none() && op.after.is_empty())?;
        let earlier = op
            .replay
            .as_mut()
            .filter(|earlier| earlier.commands.as_ptr() == replay.commands.as_ptr())?;
        *earlier = replay;
        let (ticket, loans) = (self.submitted + 1, host_access::loans_begun());
        (self.submitted, self.loans_at_submit) = (ticket, loans);
        (op.first_ticket, op.last_ticket, op.loans, op.stage) =
            (ticket, ticket, loans, Stage::Entry(0));
        op.launch.renew([ticket, ticket]);
        Some(op.launch)
    }

    /// Adds an operation that takes the tickets up to `last_ticket`.
    #[inline(always)]
    fn push(
        &mut self,
        last_ticket: u64,
        replay: Option<Replay>,
        after: After,
        retained: Option<Box<Retained>>,
    ) -> Kept<Launch> {
        let (first_ticket, loans) = (self.submitted + 1, host_access::loans_begun());
        (self.submitted, self.loans_at_submit) = (last_ticket, loans);
        let launch = self.launches.take(self.index, self.tickets.signal);
        let commands = replay.map_or(ptr::null(), |replay| replay.commands.as_ptr());
        match &retained {
            Some(retained) => launch.begin(
                [first_ticket, last_ticket],
                commands,
                &retained.patches,
                &retained.traces,
            ),
            None => launch.begin([first_ticket, last_ticket], commands, &[], &[]),
        }
        let op = self.ops.push_back_mut(Op::BLANK);
        (op.launch, op.first_ticket, op.last_ticket, op.loans) =
            (launch, first_ticket, last_ticket, loans);
        op.replay = replay;
        if retained.is_some() {
            op.retained = retained;
        }
        if !after.is_empty() {
            op.after = after;
        }
        launch
    }
}
