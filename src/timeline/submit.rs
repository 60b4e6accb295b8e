//! Taking a ticket: ordering new work after what it conflicts with, in one critical section.

use std::ptr;

use super::claims::order_after;
use super::op::{After, Kept, Op, Replay, Stage};
use super::{Cargo, Locked, Mark, Point, ProgramId, StreamSlot, Timeline, lend, wait};
use crate::backend::Hold;
use crate::error::Result;

/// Work for a stream. With neither a program nor direct work, it only takes a ticket.
#[derive(Default)]
pub(crate) struct Submission {
    pub program: Option<ProgramId>,
    /// An event that it waits for.
    pub after: Option<Point>,
    pub cargo: Option<Box<Cargo>>,
}

/// The stream holds as many operations as it may, and this is the oldest.
struct Full(Mark);

impl Timeline {
    /// Submits without waiting for the work.
    #[inline]
    pub fn submit(&self, slot: StreamSlot, mut submission: Submission) -> Result<Mark> {
        self.check_process()?;
        self.submit_holding(slot, &mut submission, &mut None)
    }

    /// Submits and waits, running the work on this thread as far as it can.
    #[inline]
    pub fn run(
        &self,
        slot: StreamSlot,
        mut submission: Submission,
        on_submit: impl FnOnce(&Mark),
    ) -> Result<()> {
        self.check_process()?;
        wait::check_may_wait(u64::MAX, "`run`")?;
        let mut hold = self.backend.hold(slot.home);
        let mark = self.submit_holding(slot, &mut submission, &mut hold)?;
        on_submit(&mark);
        self.reach(mark.goal(), hold);
        self.conclude(&mark)
    }

    #[inline]
    fn submit_holding(
        &self,
        slot: StreamSlot,
        submission: &mut Submission,
        hold: &mut Option<Hold>,
    ) -> Result<Mark> {
        loop {
            match self.locked(|locked| locked.admit(slot.track, submission)) {
                Ok(mark) => return Ok(mark),
                Err(Full(oldest)) => self.make_room(&oldest, hold.take())?,
            }
        }
    }

    #[cold]
    fn make_room(&self, oldest: &Mark, hold: Option<Hold>) -> Result<()> {
        hold.into_iter().for_each(|hold| self.backend.let_go(hold));
        wait::check_may_wait(oldest.loans, "submitting past DEBUG_CLR_MAX_BATCH_SIZE")?;
        self.linger(oldest.goal(), None);
        Ok(())
    }
}

impl Locked<'_> {
    #[inline]
    fn admit(&mut self, index: u32, submission: &mut Submission) -> Result<Mark, Full> {
        let settings = &self.timeline.settings;
        let track = &mut self.state.tracks[index as usize];
        track.since_retiring += 1;
        if track.since_retiring >= settings.drain_interval
            || track.ops.len() >= settings.max_batch_size
        {
            self.retire(index);
            let track = &self.state.tracks[index as usize];
            if let Some(oldest) =
                track.ops.front().filter(|_| track.ops.len() >= settings.max_batch_size)
            {
                let point = Point { track: index, number: oldest.last_ticket };
                return Err(Full(Mark { point, loans: oldest.loans, ..track.latest_mark() }));
            }
        }

        let mut cargo = submission.cargo.take();
        let first_ticket = self.state.tracks[index as usize].submitted + 1;
        let records =
            cargo.as_ref().filter(|_| submission.program.is_some()).map_or(0, |c| c.stamps.len());
        let point = Point { track: index, number: first_ticket + records as u64 };
        let mut after = After::new();
        let replay =
            submission.program.map(|id| self.order_replay(id, point, &mut cargo, &mut after));
        if let Some(cargo) = &cargo {
            self.timeline.count_laden(1);
            self.order_direct(cargo, point, &mut after);
        }
        submission.after.inspect(|&event| order_after(&mut after, event));

        let track = &mut self.state.tracks[index as usize];
        let launch = track.launches.take(index, track.tickets.signal);
        let image = replay.map_or(ptr::null(), |replay| replay.image.as_ptr());
        match &cargo {
            Some(cargo) => {
                launch.begin([first_ticket, point.number], image, &cargo.patches, &cargo.traces)
            }
            None => launch.begin([first_ticket, point.number], image, &[], &[]),
        }
        let loans = lend::loans_begun();
        (track.submitted, track.loans_at_submit) = (point.number, loans);
        let (last_ticket, stage) = (point.number, Stage::Entry(0));
        track.ops.push_back(Op {
            launch,
            first_ticket,
            last_ticket,
            loans,
            after,
            replay,
            stage,
            cargo,
        });
        let mark = track.latest_mark();
        if self.state.faults > 0 || !self.state.poison.is_empty() {
            self.admit_among_faults(index);
        }
        self.enqueue(index);
        Ok(mark)
    }

    #[inline]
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
        if !self.state.programs[id as usize].recheck.is_empty() {
            self.state.reclaim(id, after);
        }
        let program = &mut self.state.programs[id as usize];
        let last = std::mem::replace(&mut program.last, point);
        if last.track != point.track {
            order_after(after, last);
        }
        program.runs += 1;
        // SAFETY: a program is kept until its last launch has completed.
        Replay { program: id, image: unsafe { Kept::new(&*program.image) }, run: program.runs }
    }

    fn order_direct(&mut self, cargo: &Cargo, point: Point, after: &mut After) {
        if let Some(footprint) = cargo.direct.as_ref().and_then(|direct| direct.footprint.as_ref())
        {
            footprint.for_each_use(&mut |used| {
                self.state.conflicts(used.resource, used.writes, after);
                self.state.note_use(&used, point);
            });
        }
    }
}
