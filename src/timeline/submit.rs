//! Taking a ticket: ordering new work after what it conflicts with, in one critical section.

use std::cell::Cell;
use std::ptr;
use std::sync::{Arc, MutexGuard};

use super::deferred::Deferred;
use super::hazard::epoch;
use super::op::{After, Kept, Op, ProgramRun, Stage};
use super::stream_state::{Ending, StreamState};
use super::{
    Direct, DirectWork, Fence, Locked, Program, ProgramId, Retained, Stamp, State, StreamId,
    StreamSlot, Timeline, TimelinePoint, wait,
};
use crate::backend::{HeldQueue, Launch};
use crate::backoff::spin_lock;
use crate::command_buffer::CommandBuffer;
use crate::config::Settings;
use crate::error::Result;

/// Work for a stream. With neither a program nor direct work, it only waits for other tickets.
#[derive(Default)]
pub(crate) struct Submission {
    pub program: Option<ProgramId>,
    pub retained: Option<Box<Retained>>,
}

impl Submission {
    /// Orders it after `point`.
    pub fn follow(&mut self, point: TimelinePoint) {
        self.retained.get_or_insert_default().follows.push(point);
    }

    #[inline]
    fn must_close(&self) -> bool {
        self.retained.as_ref().and_then(|it| it.direct.as_ref()).is_some_and(|it| it.must_close)
    }
}

thread_local!(static HAS_LIMIT: Cell<bool> = const { Cell::new(true) });

/// Runs `calls`, whose submissions go ahead even on a stream that is full.
pub fn without_limit<R>(calls: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            HAS_LIMIT.set(self.0);
        }
    }
    let _restore = Restore(HAS_LIMIT.replace(false));
    calls()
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
        let fence = state.streams[slot.stream].latest_fence();
        drop(state);
        deferred.run(self);
        Ok(fence)
    }

    /// Like `submit`, for work whose ticket is not handed out. A GPU's stream may be left
    /// [open](super::gpu::runs) after it. `then` is called under the same lock.
    #[inline(always)]
    fn submit_openly<R>(
        &self,
        slot: StreamSlot,
        submission: Submission,
        then: impl FnOnce(&mut Locked<'_>) -> R,
    ) -> Result<R> {
        let mut deferred = Deferred::default();
        let mut state = self.lock_with_room(slot, &mut deferred, &mut None)?;
        let mut locked = Locked { timeline: self, state: &mut state, deferred: &mut deferred };
        locked.admit_openly(slot.stream, submission);
        let result = then(&mut locked);
        drop(state);
        deferred.run(self);
        Ok(result)
    }

    /// Submits work that the caller needs no ticket for, which spares a GPU a barrier.
    pub fn submit_unticketed(&self, slot: StreamSlot, submission: Submission) -> Result<()> {
        self.submit_openly(slot, submission, |_| ())
    }

    /// Like `submit_unticketed`, but returns false instead of waiting if the stream is full.
    #[inline(always)]
    pub fn try_submit_unticketed(&self, slot: StreamSlot, submission: Submission) -> Result<bool> {
        self.check_process()?;
        // Dropped outside the lock, if it is refused.
        let mut submission = Some(submission);
        Ok(self.locked(|locked| {
            let submission = submission.take_if(|_| locked.has_room(slot.stream));
            submission.map(|it| locked.admit_openly(slot.stream, it)).is_some()
        }))
    }

    /// Submits an event's record, which fills in `stamp`.
    pub fn record(&self, slot: StreamSlot, stamp: Arc<Stamp>) -> Result<Fence> {
        let mut submission = Submission::default();
        let retained = submission.retained.get_or_insert_default();
        retained.direct = Some(Direct::bare(DirectWork::Record));
        retained.stamps.push(stamp);
        self.submit_openly(slot, submission, |locked| locked.fence_of(slot.stream))
    }

    /// Like `submit`, but returns `None` instead of waiting if the stream is full.
    #[inline(always)]
    pub fn try_submit(&self, slot: StreamSlot, submission: Submission) -> Result<Option<Fence>> {
        self.check_process()?;
        // Dropped outside the lock, if it is refused.
        let mut submission = Some(submission);
        Ok(self.locked(|locked| {
            let submission = submission.take_if(|_| locked.has_room(slot.stream))?;
            locked.admit(slot.stream, submission, false);
            Some(locked.state.streams[slot.stream].latest_fence())
        }))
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
        let (mut deferred, mut hold) =
            (Deferred::default(), self.backend.try_hold(slot.primary_queue));
        let mut state = self.lock_with_room(slot, &mut deferred, &mut hold)?;
        Locked { timeline: self, state: &mut state, deferred: &mut deferred }.admit(
            slot.stream,
            submission,
            true,
        );
        let fence = state.streams[slot.stream].latest_fence();
        drop(state);
        if hold.is_some() {
            deferred.will_run(slot.primary_queue);
        }
        deferred.run(self);
        on_submit(&fence);
        self.help_until(&fence.target(), hold);
        self.finish_wait(&fence)
    }

    /// Whether a submission to the stream would go ahead now.
    pub fn has_room(&self, slot: StreamSlot) -> Result<bool> {
        self.check_process()?;
        Ok(self.locked(|locked| locked.has_room(slot.stream)))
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
            let mut state = spin_lock(&self.state);
            if (Locked { timeline: self, state: &mut state, deferred }).has_room(slot.stream)
                || !HAS_LIMIT.get()
            {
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
            let stream = &locked.state.streams[slot.stream];
            let is_full = stream.ops.len() >= self.settings.max_batch_size;
            let op = stream.ops.front().filter(|_| is_full)?;
            let (point, epoch) = (TimelinePoint::end_of(&op.launch), op.epoch);
            Some((point, epoch, locked.threshold(point)))
        });
        if let Some((point, epoch, done)) = oldest {
            wait::check_may_wait(epoch, "submitting past DEBUG_CLR_MAX_BATCH_SIZE")?;
            self.spin_then_sleep(point.as_target(&done), None);
        }
        Ok(())
    }
}

impl Locked<'_> {
    /// Retires finished work if that is due, and says whether the stream may take more.
    #[inline(always)]
    fn has_room(&mut self, index: StreamId) -> bool {
        let Settings { drain_interval, max_batch_size, .. } = self.timeline.settings;
        let stream = &mut self.state.streams[index];
        stream.since_retiring += 1;
        if stream.since_retiring < drain_interval && stream.ops.len() < max_batch_size {
            return true;
        }
        self.retire(index);
        self.state.streams[index].ops.len() < max_batch_size
    }

    /// Admits work that may be left [open](super::gpu::runs).
    #[inline(always)]
    fn admit_openly(&mut self, index: StreamId, submission: Submission) {
        let stream = &mut self.state.streams[index];
        stream.may_skip =
            self.timeline.backend.is_hardware() && stream.backlog == 0 && !submission.must_close();
        self.admit(index, submission, false);
        self.state.streams[index].may_skip = false;
    }

    /// A caller that `waits` for its launches has most likely seen the last one finish.
    #[inline(always)]
    fn admit(&mut self, index: StreamId, submission: Submission, waits: bool) {
        let plain = submission.program.filter(|_| submission.retained.is_none());
        if let Some(id) = plain.filter(|&id| self.is_steady(index, id)) {
            let stream = &mut self.state.streams[index];
            let point = TimelinePoint { stream: index, number: stream.submitted + 1 };
            let replay = self.state.programs[id].count_run(id, point);
            let renewed = if waits { stream.renew(replay) } else { None };
            let launch = match renewed {
                Some(launch) => launch,
                None => {
                    self.state.unretired_ops += 1;
                    stream.push(point.number, Some(replay), After::NOTHING, None)
                }
            };
            self.go_straight(index, launch, &replay.commands);
        } else {
            self.admit_unsteady(index, submission.program, submission.retained);
        }
    }

    /// Whether nothing has changed since the program's last launch.
    #[inline(always)]
    fn is_steady(&self, index: StreamId, id: ProgramId) -> bool {
        let program = &self.state.programs[id];
        program.last.stream == index
            && program.staged.is_empty()
            && program.claims.are_held()
            && self.can_go_straight(index, &program.commands)
            && self.state.faults.are_none()
    }

    #[inline(never)]
    fn admit_unsteady(
        &mut self,
        index: StreamId,
        program: Option<ProgramId>,
        mut retained: Option<Box<Retained>>,
    ) {
        let records = retained.as_ref().filter(|_| program.is_some()).map_or(0, |c| c.stamps.len());
        let number = self.state.streams[index].submitted + 1 + records as u64;
        let point = TimelinePoint { stream: index, number };
        if let Some(program) = program.map(|id| &mut self.state.programs[id])
            && !program.staged.is_empty()
        {
            program.take_patches(&mut retained);
        }
        if let Some(retained) = &retained {
            self.timeline.count_retaining(1);
            retained.scratch.iter().for_each(|lease| lease.note_submission());
        }
        let after = self.order(program, retained.as_deref(), point);

        let State { streams, programs, faults, unretired_ops, .. } = &mut *self.state;
        let replay = program.map(|id| programs[id].count_run(id, point));
        let may_start = after.iter().all(|&point| streams.is_done(point));
        let forked = retained.as_ref().map_or_else(Vec::new, |it| it.forked_records.clone());
        let launch = streams[index].push(number, replay, after, retained);
        *unretired_ops += 1;
        faults.admit((streams, programs), index);
        self.admit_records(point, &forked);
        match replay.filter(|replay| may_start && self.can_go_straight(index, &replay.commands)) {
            Some(replay) => self.go_straight(index, launch, &replay.commands),
            None => self.enqueue(index),
        }
    }

    /// What the operation that ends with `point` must follow. Later work will in turn follow it.
    fn order(
        &mut self,
        program: Option<ProgramId>,
        retained: Option<&Retained>,
        point: TimelinePoint,
    ) -> After {
        let State { hazards, streams, programs, .. } = &mut *self.state;
        let mut after = After::NOTHING;
        if let Some(id) = program {
            hazards.order_launch((streams, programs), id, &mut after);
            after.add(programs[id].last);
        }
        if let Some(retained) = retained {
            retained.follows.iter().for_each(|&ticket| after.add(ticket));
            if let Some(footprint) = retained.direct.as_ref().and_then(|it| it.footprint.as_ref()) {
                footprint.for_each_use(&mut |used| {
                    hazards.order_operation((streams, programs), &used, point, &mut after);
                });
            }
        }
        after.tidy(Some(point.stream));
        after
    }

    /// Whether a launch that waits for no other stream may be published at once.
    #[inline(always)]
    fn can_go_straight(&self, index: StreamId, commands: &CommandBuffer) -> bool {
        commands.is_one_block() && self.state.streams[index].backlog == 0
    }

    #[inline(always)]
    fn go_straight(&mut self, index: StreamId, launch: Kept<Launch>, commands: &CommandBuffer) {
        let is_published = match commands.is_indirect {
            true => self
                .publish_indirect(index, launch, commands, &commands.main, 0, Ending::Ticket)
                .is_ok(),
            false => self.publish_whole(index, launch, commands),
        };
        if !is_published {
            self.enqueue(index);
        }
    }
}

impl Program {
    #[inline(always)]
    fn count_run(&mut self, id: ProgramId, point: TimelinePoint) -> ProgramRun {
        self.last = point;
        self.runs += 1;
        // SAFETY: a program is kept until its last launch has completed.
        ProgramRun { program: id, commands: unsafe { Kept::new(&*self.commands) }, run: self.runs }
    }
}

impl StreamState {
    /// Retires the last operation and adds `replay` in one go, if that was a plain replay of the
    /// same command buffer and has finished. Asking costs a cache miss while another thread is
    /// running it.
    #[inline(always)]
    fn renew(&mut self, replay: ProgramRun) -> Option<Kept<Launch>> {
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
        let (ticket, epoch) = (self.submitted + 1, epoch::now());
        self.submitted = ticket;
        self.epoch = epoch;
        op.first_ticket = ticket;
        op.last_ticket = ticket;
        op.epoch = epoch;
        op.stage = Stage::Entry(0);
        op.launch.renew([ticket, ticket]);
        Some(op.launch)
    }

    /// Adds an operation that takes the tickets up to `last_ticket`.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        last_ticket: u64,
        replay: Option<ProgramRun>,
        after: After,
        retained: Option<Box<Retained>>,
    ) -> Kept<Launch> {
        let (first_ticket, epoch) = (self.submitted + 1, epoch::now());
        self.submitted = last_ticket;
        self.epoch = epoch;
        let launch = self.launches.take(self.id, self.tickets.signal);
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
        op.launch = launch;
        op.first_ticket = first_ticket;
        op.last_ticket = last_ticket;
        op.epoch = epoch;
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
