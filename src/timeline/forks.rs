//! Runs the strands of a launch's forks, each as soon as those before it have ended.
//!
//! The launch stays first in its stream's backlog meanwhile. A strand that is at a step for the
//! device borrows a *side stream*: a stream state with no operations, which gives it a queue and a
//! counter of its own. At any other step it holds nothing.

use std::collections::VecDeque;
use std::ops::Range;

use hashbrown::HashSet;

use super::backlog::{Progress, Stall};
use super::gpu::read_back::ReadBack;
use super::op::Stage;
use super::steps::Walk;
use super::stream_state::Role;
use super::wait::watch::Wake;
use super::{Locked, StreamId, TimelinePoint};
use crate::command_buffer::{Step, StrandId};
use crate::error::Result;

/// A launch's side streams for each queue that it may use. With more than one, a loop that keeps
/// its queue busy has work behind it, and so gives way in time.
const SIDE_STREAMS_PER_QUEUE: usize = 2;

/// How far the forks of a stream's first backlogged launch are. Later launches reuse its memory.
#[derive(Default)]
pub(crate) struct Forks {
    /// By strand. The main strand's stage is its operation's instead.
    strands: Vec<StrandState>,
    /// The strands that may be able to go on.
    ready: VecDeque<StrandId>,
    /// Those that have a side stream. They are few, so each is looked at whenever the stream wakes.
    on_device: Vec<StrandId>,
    lack_side_stream: VecDeque<StrandId>,
    await_event: HashSet<StrandId>,
    /// How many side streams use each queue, counted from the stream's primary one.
    loads: Vec<usize>,
}

#[derive(Clone, Copy)]
struct StrandState {
    stage: Stage,
    /// How many strands have yet to end: of those before it, and then of the fork that it is at.
    awaited: u32,
    side: Option<Side>,
}

#[derive(Clone, Copy)]
struct Side {
    stream: StreamId,
    /// Its queues, in `Forks::loads`.
    first: usize,
    count: usize,
}

impl Forks {
    fn loads_of(&self, first: usize, count: usize) -> impl Iterator<Item = usize> + use<> {
        let queues = self.loads.len();
        (first..first + count).map(move |queue| queue % queues)
    }

    /// The first of `count` neighbouring queues that have the least of the launch's work.
    fn least_loaded(&self, count: usize, may_wrap: bool) -> usize {
        let firsts = 0..=self.loads.len() - if may_wrap { 1 } else { count };
        let load =
            |&first: &usize| self.loads_of(first, count).map(|q| self.loads[q]).sum::<usize>();
        let idle = firsts.clone().find(|first| load(first) == 0);
        idle.or_else(|| firsts.min_by_key(load)).expect("there is a queue")
    }
}

impl Locked<'_> {
    fn forks(&mut self, stream: StreamId) -> &mut Forks {
        self.state.streams[stream].forks.get_or_insert_default()
    }

    fn strand_state(&mut self, walk: Walk<'_>) -> &mut StrandState {
        &mut self.forks(walk.stream).strands[walk.strand.index()]
    }

    /// Begins the fork that `walk` is at, which has the strands with these numbers.
    pub(super) fn begin_fork(&mut self, walk: Walk<'_>, strands: Range<u32>) {
        let (forks, commands) = (self.forks(walk.stream), walk.commands);
        let fresh = |awaited| StrandState { stage: Stage::at(0), awaited, side: None };
        if walk.strand == StrandId::MAIN {
            forks.strands.resize(commands.strand_count(), fresh(0));
            forks.loads.resize(commands.fork_queues, 0);
        }
        forks.strands[walk.strand.index()].awaited = strands.len() as u32;
        for strand in strands.map(StrandId) {
            let inputs = commands.strand(strand).links.inputs;
            forks.strands[strand.index()] = fresh(inputs);
            forks.ready.extend((inputs == 0).then_some(strand));
        }
    }

    /// Takes every strand of the main strand's fork as far as it goes. Succeeds once all have ended.
    pub(super) fn advance_fork(&mut self, main: Walk<'_>) -> Progress {
        let forks = self.forks(main.stream);
        forks.ready.extend(&forks.on_device);
        loop {
            let forks = self.forks(main.stream);
            let may_borrow = forks.on_device.len() < SIDE_STREAMS_PER_QUEUE * forks.loads.len();
            if main.launch.is_failed() && !forks.await_event.is_empty() {
                forks.ready.extend(forks.await_event.drain());
            }
            if let Some(strand) = forks.ready.pop_front() {
                self.advance_strand(Walk { strand, ..main }, true);
            } else if let Some(strand) = forks.lack_side_stream.pop_front_if(|_| may_borrow) {
                self.borrow_side_stream(Walk { strand, ..main });
                self.advance_strand(Walk { strand, ..main }, false);
            } else {
                return if forks.strands[0].awaited == 0 { Ok(()) } else { Err(Stall::Host) };
            }
        }
    }

    /// Goes on after the step that the host was taking for a forked strand.
    pub(super) fn strand_returned(&mut self, stream: StreamId, strand: StrandId) {
        let forks = self.forks(stream);
        let stage = &mut forks.strands[strand.index()].stage;
        *stage = stage.next();
        forks.ready.push_back(strand);
    }

    /// Lets a strand look again at the event that it waits for, if it still does. The watch of a
    /// launch that has failed may fire during another.
    pub(super) fn wake_strand(&mut self, stream: StreamId, strand: StrandId) {
        let forks = self.forks(stream);
        if forks.await_event.remove(&strand) {
            forks.ready.push_back(strand);
            self.wake(stream);
        }
    }

    /// Takes a strand as far as it goes, and arranges for the rest. With `may_yield`, it gives up
    /// its side stream between steps if another strand lacks one.
    fn advance_strand(&mut self, walk: Walk<'_>, may_yield: bool) {
        loop {
            match self.take_steps(walk, may_yield) {
                Ok(()) => return,
                Err(Stall::Ticket(point)) => {
                    self.forks(walk.stream).await_event.insert(walk.strand);
                    self.watch(point, Wake::Strand(walk.stream, walk.strand));
                    return;
                }
                Err(stall) => {
                    if self.wake_on(walk.stream, stall) {
                        return;
                    }
                }
            }
        }
    }

    /// Succeeds once the strand has ended, or is in line for a side stream.
    fn take_steps(&mut self, walk: Walk<'_>, may_yield: bool) -> Progress {
        loop {
            let StrandState { stage, side, .. } = *self.strand_state(walk);
            let (needs_queue, is_between_steps) = match stage {
                Stage::Step { step, segment } => {
                    let is_for_device = walk.step(step).is_some_and(Step::is_for_device);
                    (is_for_device && !walk.launch.is_failed(), segment == 0)
                }
                _ => (matches!(stage, Stage::OnDevice), false),
            };
            let mut on = side.map(|side| side.stream);
            if let Some(stream) = on {
                if self.is_timed(&walk.launch) {
                    self.await_report(stream, walk.launch)?;
                }
                let is_wanted = may_yield && !self.forks(walk.stream).lack_side_stream.is_empty();
                let yields = is_wanted && is_between_steps && self.state.streams[stream].is_quiet();
                if !needs_queue || yields {
                    self.when_quiet(stream)?;
                    self.return_side_stream(walk);
                    on = None;
                }
            }
            if needs_queue && on.is_none() {
                self.forks(walk.stream).lack_side_stream.push_back(walk.strand);
                return Ok(());
            }
            let next = match stage {
                Stage::Closing => {
                    self.end_strand(walk);
                    return Ok(());
                }
                _ => self.take_stage(walk, on.unwrap_or(walk.stream), stage)?,
            };
            self.strand_state(walk).stage = next;
        }
    }

    fn end_strand(&mut self, walk: Walk<'_>) {
        let (forks, links) = (self.forks(walk.stream), &walk.commands.strand(walk.strand).links);
        for &next in &links.successors {
            forks.strands[next.index()].awaited -= 1;
            forks.ready.extend((forks.strands[next.index()].awaited == 0).then_some(next));
        }
        let parent = links.parent.0;
        forks.strands[parent.index()].awaited -= 1;
        if forks.strands[parent.index()].awaited == 0 && parent != StrandId::MAIN {
            self.strand_returned(walk.stream, parent);
        }
    }

    /// If the device has none to give, the launch fails, and the strand needs none.
    fn borrow_side_stream(&mut self, walk: Walk<'_>) {
        let stream = match self.open_side_stream(walk.stream) {
            Ok(stream) => stream,
            Err(error) => return self.fail_from(TimelinePoint::end_of(&walk.launch), &error),
        };
        let queues = &self.timeline.queues;
        let (pool, forks) = (queues.len(), self.forks(walk.stream));
        let count = walk.commands.strand(walk.strand).lanes_wanted().min(forks.loads.len());
        let first = forks.least_loaded(count, forks.loads.len() == pool);
        forks.loads_of(first, count).for_each(|queue| forks.loads[queue] += 1);
        forks.strands[walk.strand.index()].side = Some(Side { stream, first, count });
        forks.on_device.push(walk.strand);
        let streams = &mut self.state.streams;
        let queue = queues.of_lane(streams[walk.stream].home_queue, first);
        streams[stream].settle_on(queue);
    }

    fn open_side_stream(&mut self, parent: StreamId) -> Result<StreamId> {
        let (streams, backend) = (&mut self.state.streams, &self.timeline.backend);
        let side = streams.take(Role::Side(parent), &self.timeline.target.signals)?;
        let id = side.id;
        if let Some(hardware) = backend.hardware().filter(|_| side.read_back.is_none()) {
            let read_back = ReadBack::new(hardware).inspect_err(|_| streams.give_back(id))?;
            streams[id].read_back = Some(read_back);
        }
        Ok(id)
    }

    /// The side stream is quiet.
    fn return_side_stream(&mut self, walk: Walk<'_>) {
        let Side { stream, first, count } =
            self.strand_state(walk).side.take().expect("it has one");
        let forks = self.forks(walk.stream);
        forks.loads_of(first, count).for_each(|queue| forks.loads[queue] -= 1);
        forks.on_device.retain(|&strand| strand != walk.strand);
        self.state.recycle_signals(stream);
        self.state.streams.give_back(stream);
    }
}
