//! Taking a ticket: ordering new work after what it conflicts with, in one critical section.

use std::ptr;
use std::sync::MutexGuard;

use super::deferred::Chores;
use super::hazard::claims::order_after;
use super::hazard::host_access;
use super::op::{After, Kept, Op, Replay, Stage};
use super::publish::Ending;
use super::stream_state::Track;
use super::{Cargo, Locked, Mark, Point, Program, ProgramId, State, StreamSlot, Timeline, wait};
use crate::backend::{Goal, Hold, Launch};
use crate::command_buffer::Image;
use crate::config::Settings;
use crate::error::Result;
use crate::sync::lock;

/// Work for a stream. With neither a program nor direct work, it only follows its cargo's waits.
#[derive(Default)]
pub(crate) struct Submission {
    pub program: Option<ProgramId>,
    pub cargo: Option<Box<Cargo>>,
}

// A launch of one trivial node takes about as long as copying a few structs through the stack, so
// the steady path below is inlined into one function, and all else is kept out of it.
impl Timeline {
    /// Submits without waiting for the work.
    #[inline(always)]
    pub fn submit(&self, slot: StreamSlot, submission: Submission) -> Result<Mark> {
        let mut chores = Chores::default();
        let mut state = self.lock_with_room(slot, &mut chores, &mut None)?;
        Locked { timeline: self, state: &mut state, chores: &mut chores }
            .admit(slot.track, submission, false);
        let mark = state.tracks[slot.track as usize].latest_mark();
        drop(state);
        chores.run(self);
        Ok(mark)
    }

    /// Submits and waits, running the work on this thread as far as it can.
    #[inline(always)]
    pub fn run(
        &self,
        slot: StreamSlot,
        submission: Submission,
        on_submit: impl FnOnce(&Mark),
    ) -> Result<()> {
        self.check_process()?;
        wait::check_may_wait(u64::MAX, "`run`")?;
        let (mut chores, mut hold) = (Chores::default(), self.backend.hold(slot.home));
        let mut state = self.lock_with_room(slot, &mut chores, &mut hold)?;
        Locked { timeline: self, state: &mut state, chores: &mut chores }
            .admit(slot.track, submission, true);
        let mark = state.tracks[slot.track as usize].latest_mark();
        drop(state);
        if hold.is_some() {
            chores.will_run(slot.home);
        }
        chores.run(self);
        on_submit(&mark);
        self.reach(&mark.goal(), hold);
        self.conclude(&mark)
    }

    /// Returns at a moment when the stream may take more work.
    pub fn wait_for_room(&self, slot: StreamSlot) -> Result<()> {
        let mut chores = Chores::default();
        drop(self.lock_with_room(slot, &mut chores, &mut None)?);
        chores.run(self);
        Ok(())
    }

    /// Takes the lock at a moment when the stream may take more work. To wait, it lets go of `hold`.
    #[inline(always)]
    fn lock_with_room(
        &self,
        slot: StreamSlot,
        chores: &mut Chores,
        hold: &mut Option<Hold>,
    ) -> Result<MutexGuard<'_, State>> {
        self.check_process()?;
        loop {
            let mut state = lock(&self.state);
            if (Locked { timeline: self, state: &mut state, chores }).has_room(slot.track) {
                return Ok(state);
            }
            drop(state);
            chores.run(self);
            self.make_room(slot, hold.take())?;
        }
    }

    /// Waits for the stream's oldest operation.
    #[cold]
    fn make_room(&self, slot: StreamSlot, hold: Option<Hold>) -> Result<()> {
        hold.into_iter().for_each(|hold| self.backend.let_go(hold));
        let oldest = self.locked(|locked| {
            let track = &locked.state.tracks[slot.track as usize];
            let is_full = track.ops.len() >= self.settings.max_batch_size;
            track
                .ops
                .front()
                .filter(|_| is_full)
                .map(|op| (op.last_ticket, op.loans, track.tickets.signal))
        });
        if let Some((number, loans, tickets)) = oldest {
            wait::check_may_wait(loans, "submitting past DEBUG_CLR_MAX_BATCH_SIZE")?;
            self.linger(Goal { stream: slot.track, number, tickets: &tickets }, None);
        }
        Ok(())
    }
}

impl Locked<'_> {
    /// Retires finished work if that is due, and says whether the stream may take more.
    #[inline(always)]
    fn has_room(&mut self, index: u32) -> bool {
        let Settings { drain_interval, max_batch_size, .. } = self.timeline.settings;
        let track = &mut self.state.tracks[index as usize];
        track.since_retiring += 1;
        if track.since_retiring < drain_interval && track.ops.len() < max_batch_size {
            return true;
        }
        self.retire(index);
        self.state.tracks[index as usize].ops.len() < max_batch_size
    }

    /// A caller that `waits` for its launches has most likely seen the last one finish.
    #[inline(always)]
    fn admit(&mut self, index: u32, submission: Submission, waits: bool) {
        let plain = submission.program.filter(|_| submission.cargo.is_none());
        if let Some(id) = plain.filter(|&id| self.is_steady(index, id)) {
            let track = &mut self.state.tracks[index as usize];
            let point = Point { track: index, number: track.submitted + 1 };
            let replay = self.state.programs[id as usize].count_run(id, point);
            let renewed = if waits { track.renew(replay) } else { None };
            let launch = match renewed {
                Some(launch) => launch,
                None => track.push(point.number, Some(replay), After::new(), None),
            };
            self.go_straight(index, launch, &replay.image);
        } else {
            self.admit_unsteady(index, submission.program, submission.cargo);
        }
    }

    /// Whether nothing has changed since the program's last launch.
    #[inline(always)]
    fn is_steady(&self, index: u32, id: ProgramId) -> bool {
        let program = &self.state.programs[id as usize];
        program.last.track == index
            && program.staged.is_empty()
            && program.recheck.is_empty()
            && self.can_go_straight(index, &program.image)
            && self.state.is_faultless()
    }

    #[inline(never)]
    fn admit_unsteady(
        &mut self,
        index: u32,
        program: Option<ProgramId>,
        mut cargo: Option<Box<Cargo>>,
    ) {
        let records = cargo.as_ref().filter(|_| program.is_some()).map_or(0, |c| c.stamps.len());
        let number = self.state.tracks[index as usize].submitted + 1 + records as u64;
        let (point, mut after) = (Point { track: index, number }, After::new());
        let replay = program.map(|id| self.order_replay(id, point, &mut cargo, &mut after));
        if let Some(cargo) = &cargo {
            self.timeline.count_laden(1);
            if program.is_none() {
                self.order_direct(cargo, point, &mut after);
            }
        }
        let is_faultless = self.state.is_faultless();
        let has_nothing_to_wait_for =
            after.iter().all(|&p| p.track == index || self.state.is_done(p));
        let launch = self.state.tracks[index as usize].push(number, replay, after, cargo);
        if !is_faultless {
            self.admit_among_faults(index);
        }
        match replay
            .filter(|replay| has_nothing_to_wait_for && self.can_go_straight(index, &replay.image))
        {
            Some(replay) => self.go_straight(index, launch, &replay.image),
            None => self.enqueue(index),
        }
    }

    /// Whether a launch that waits for no other stream may be published at once.
    #[inline(always)]
    fn can_go_straight(&self, index: u32, image: &Image) -> bool {
        image.is_one_block() && self.state.tracks[index as usize].backlog == 0
    }

    #[inline(always)]
    fn go_straight(&mut self, index: u32, launch: Kept<Launch>, image: &Image) {
        let is_published = match image.is_indirect {
            true => self.publish_indirect(index, launch, image, 0, Ending::Ticket).is_ok(),
            false => self.publish_whole(index, launch, image),
        };
        if !is_published {
            self.enqueue(index);
        }
    }

    fn order_replay(
        &mut self,
        id: ProgramId,
        point: Point,
        cargo: &mut Option<Box<Cargo>>,
        after: &mut After,
    ) -> Replay {
        if !self.state.programs[id as usize].staged.is_empty() {
            self.take_patches(id, cargo.get_or_insert_default());
        }
        self.state.reclaim(id, after);
        let program = &mut self.state.programs[id as usize];
        if program.last.track != point.track {
            order_after(after, program.last);
        }
        program.count_run(id, point)
    }

    fn order_direct(&mut self, cargo: &Cargo, point: Point, after: &mut After) {
        cargo.waits.iter().for_each(|&event| order_after(after, event));
        if let Some(footprint) = cargo.direct.as_ref().and_then(|direct| direct.footprint.as_ref())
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
    fn count_run(&mut self, id: ProgramId, point: Point) -> Replay {
        self.last = point;
        self.runs += 1;
        // SAFETY: a program is kept until its last launch has completed.
        Replay { program: id, image: unsafe { Kept::new(&*self.image) }, run: self.runs }
    }
}

impl Track {
    /// Retires the last operation and adds `replay` in one go, if that was a plain replay of the
    /// same image and has finished. Asking costs a cache miss while another thread is running it.
    #[inline(always)]
    fn renew(&mut self, replay: Replay) -> Option<Kept<Launch>> {
        let is_done = self.is_done(self.submitted);
        let op = self
            .ops
            .back_mut()
            .filter(|op| is_done && op.cargo.is_none() && op.after.is_empty())?;
        let earlier =
            op.replay.as_mut().filter(|earlier| earlier.image.as_ptr() == replay.image.as_ptr())?;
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
        cargo: Option<Box<Cargo>>,
    ) -> Kept<Launch> {
        let (first_ticket, loans) = (self.submitted + 1, host_access::loans_begun());
        (self.submitted, self.loans_at_submit) = (last_ticket, loans);
        let launch = self.launches.take(self.index, self.tickets.signal);
        let image = replay.map_or(ptr::null(), |replay| replay.image.as_ptr());
        match &cargo {
            Some(cargo) => {
                launch.begin([first_ticket, last_ticket], image, &cargo.patches, &cargo.traces)
            }
            None => launch.begin([first_ticket, last_ticket], image, &[], &[]),
        }
        let op = self.ops.push_back_mut(Op::BLANK);
        (op.launch, op.first_ticket, op.last_ticket, op.loans) =
            (launch, first_ticket, last_ticket, loans);
        op.replay = replay;
        if cargo.is_some() {
            op.cargo = cargo;
        }
        if !after.is_empty() {
            op.after = after;
        }
        launch
    }
}
