//! The state of each in-order sequence of tickets: a user's stream, or one host access.
//!
//! States are reused and keep counting, so a ticket of a dropped stream stays simply "done".

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use super::fault::StreamFaults;
use super::forks::Forks;
use super::gpu::read_back::ReadBack;
use super::gpu::reports::Owed;
use super::gpu::runs::Runs;
use super::gpu::timestamps::Timing;
use super::op::{Launches, Op};
use super::wait::callbacks::Callbacks;
use super::wait::watch::{Wake, Watches};
use super::{Fence, Locked, State, Timeline};
use crate::backend::{Launch, WaitTarget};
use crate::error::{Result, refuse};
use crate::limits::MAX_STREAMS;
use crate::signal::{SignalRef, SignalStore, Threshold};

/// Room for this many operations is reserved at once, so that steady replay never allocates.
const RESERVED_OPS: usize = 1024;

/// Back ends and profiles know it as a plain number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StreamId(u32);

impl From<u32> for StreamId {
    #[inline]
    fn from(number: u32) -> Self {
        Self(number)
    }
}

impl From<StreamId> for u32 {
    #[inline]
    fn from(id: StreamId) -> Self {
        id.0
    }
}

/// A ticket, as two numbers. Number 0 is always done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TimelinePoint {
    pub stream: StreamId,
    pub number: u64,
}

impl TimelinePoint {
    pub(super) fn end_of(launch: &Launch) -> Self {
        Self { stream: launch.stream().into(), number: launch.last_ticket() }
    }

    /// `done` shows that it is.
    #[inline]
    pub(super) fn as_target(self, done: &Threshold) -> WaitTarget<'_> {
        let (stream, number) = (self.stream.into(), self.number);
        WaitTarget { stream, number, signal: &done.signal, value: done.value }
    }
}

/// One of a stream's two counters, named by what the packets that drop it end.
#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Ticket,
    /// A part of a launch.
    Step,
}

/// A signal that the device drops once for each packet that was published with it. A GPU's tickets
/// may be published [without one](super::gpu::runs).
#[derive(Clone, Copy)]
pub(crate) struct Counter {
    pub signal: SignalRef,
    pub published: u64,
}

impl Counter {
    #[inline]
    pub fn has_caught_up(&self) -> bool {
        self.signal.count() >= self.published
    }
}

/// The pool signals of one segment, which are free again once that ticket or step is done.
pub(crate) struct SegmentSignals {
    pub ending: Ending,
    pub number: u64,
    pub signals: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Free,
    Stream,
    /// The stream was dropped, and its work goes on.
    Closed,
    /// The sequence number of the host access that this stream stands for.
    HostAccess(u64),
    /// A [side stream](super::forks) of this stream's launch.
    Side(StreamId),
}

pub(crate) struct StreamState {
    pub id: StreamId,
    pub role: Role,
    /// The queue of every launch's first lane. Its barrier bits keep the stream in order.
    pub primary_queue: usize,
    /// Its primary queue, but for [detours](super::detours).
    pub home_queue: usize,
    /// Counts finished tickets.
    pub tickets: Counter,
    pub runs: Runs,
    /// Whether the operation that is being submitted may join a run.
    pub may_skip: bool,
    pub owed: Owed,
    /// Counts finished parts of launches.
    pub steps: Counter,
    pub submitted: u64,
    /// The [epoch](super::hazard::epoch) of the last ticket.
    pub epoch: u64,
    /// Unretired operations, of which the last `backlog` are not wholly published.
    pub ops: VecDeque<Op>,
    pub backlog: usize,
    pub launches: Launches,
    pub since_retiring: usize,
    /// Whether it is in [`Streams::in_flight`], and in [`Streams::unarmed`].
    is_listed: [bool; 2],
    pub faults: StreamFaults,
    /// By [`Ending`].
    watches: [Watches; 2],
    pub callbacks: Callbacks,
    /// The unretired segments that have pool signals, and all those signals, the oldest first.
    pub segments: VecDeque<SegmentSignals>,
    pub pool_signals: VecDeque<SignalRef>,
    pub timing: Timing,
    /// A stream has one if the host cannot see the device's memory.
    pub read_back: Option<ReadBack>,
    pub forks: Option<Box<Forks>>,
    /// Its [record streams](super::forked_records) or, if it is one, the stream that has it.
    pub record_streams: Vec<StreamId>,
    pub records_for: Option<StreamId>,
}

impl StreamState {
    fn new(id: StreamId, signals: &SignalStore) -> Result<Self> {
        // Ticket 1 is done from the start, so that the counter is always negative. Then it makes
        // no difference whether a GPU's barrier-value packets compare with a sign or without.
        let tickets = Counter { signal: signals.counter(id.into())?, published: 1 };
        tickets.signal.store(-1);
        Ok(Self {
            id,
            role: Role::Free,
            primary_queue: 0,
            home_queue: 0,
            tickets,
            runs: Runs::default(),
            may_skip: false,
            owed: Owed::default(),
            steps: Counter { signal: signals.counter(id.into())?, published: 0 },
            submitted: 1,
            epoch: 0,
            ops: VecDeque::new(),
            backlog: 0,
            launches: Launches::default(),
            since_retiring: 0,
            is_listed: [false; 2],
            faults: StreamFaults::default(),
            watches: [Watches::with_capacity(4), Watches::with_capacity(1)],
            callbacks: Callbacks::default(),
            segments: VecDeque::new(),
            pool_signals: VecDeque::new(),
            timing: Timing::default(),
            read_back: None,
            forks: None,
            record_streams: Vec::new(),
            records_for: None,
        })
    }

    #[inline(always)]
    pub fn counter(&mut self, ending: Ending) -> &mut Counter {
        match ending {
            Ending::Ticket => &mut self.tickets,
            Ending::Step => &mut self.steps,
        }
    }

    pub fn settle_on(&mut self, queue: usize) {
        (self.primary_queue, self.home_queue) = (queue, queue);
    }

    pub fn watches(&mut self, counter: Ending) -> &mut Watches {
        &mut self.watches[counter as usize]
    }

    /// The number of the last ticket that is done.
    #[inline]
    pub fn completed(&self) -> u64 {
        self.runs.completed(self.tickets.signal.count())
    }

    /// How many tickets or steps are done.
    #[inline]
    pub fn progress(&self, ending: Ending) -> u64 {
        match ending {
            Ending::Ticket => self.completed(),
            Ending::Step => self.steps.signal.count(),
        }
    }

    /// What shows that ticket `number` is done, unless it is in an open run.
    #[inline]
    pub fn threshold(&self, number: u64) -> Threshold {
        self.runs.threshold(self.tickets.signal, number)
    }

    #[inline]
    pub fn is_done(&self, number: u64) -> bool {
        self.completed() >= number
    }

    /// Whether the device has finished all that was published.
    pub fn is_quiet(&self) -> bool {
        self.is_done(self.tickets.published) && self.steps.has_caught_up()
    }

    #[inline]
    pub fn latest(&self) -> TimelinePoint {
        TimelinePoint { stream: self.id, number: self.submitted }
    }

    /// The stream is not open.
    #[inline(always)]
    pub fn latest_fence(&self) -> Fence {
        debug_assert!(!self.runs.is_open());
        Fence::new(self.latest(), self.threshold(self.submitted), self.epoch, self.faults.outcome())
    }

    /// Where in `ops` ticket `number` is, unless it is retired.
    pub fn position_of(&self, number: u64) -> Option<usize> {
        let position = self.ops.partition_point(|op| op.last_ticket < number);
        self.ops.get(position).is_some_and(|op| op.first_ticket <= number).then_some(position)
    }
}

/// What a stream knows of its state without the lock.
#[derive(Clone, Copy)]
pub(crate) struct StreamSlot {
    pub stream: StreamId,
    pub primary_queue: usize,
}

/// All of a device's stream states. Its lists spare the engine a look at those that are idle.
pub(crate) struct Streams {
    all: Vec<StreamState>,
    free: Vec<StreamId>,
    /// How many of the user's streams have each queue as their primary one.
    on_queue: Vec<u32>,
    /// How many of the user's streams there are, with dropped ones that still have work.
    open: usize,
    /// Those that may have published work which is not retired.
    in_flight: Vec<StreamId>,
    /// Those that have published, or made progress, since they were last armed for room.
    unarmed: Vec<StreamId>,
}

impl Index<StreamId> for Streams {
    type Output = StreamState;

    #[inline(always)]
    fn index(&self, id: StreamId) -> &StreamState {
        &self.all[id.0 as usize]
    }
}

impl IndexMut<StreamId> for Streams {
    #[inline(always)]
    fn index_mut(&mut self, id: StreamId) -> &mut StreamState {
        &mut self.all[id.0 as usize]
    }
}

impl Streams {
    pub fn new(queues: usize) -> Self {
        let (all, free, in_flight, unarmed) = Default::default();
        Self { all, free, on_queue: vec![0; queues], open: 0, in_flight, unarmed }
    }

    pub fn iter(&self) -> impl Iterator<Item = &StreamState> {
        self.all.iter()
    }

    pub fn ids(&self) -> impl Iterator<Item = StreamId> + use<> {
        (0..self.all.len() as u32).map(StreamId)
    }

    pub fn open(&self) -> usize {
        self.open
    }

    #[inline]
    pub fn is_done(&self, point: TimelinePoint) -> bool {
        point.number == 0 || self[point.stream].is_done(point.number)
    }

    /// A free state, or a new one.
    pub fn take(&mut self, role: Role, signals: &SignalStore) -> Result<&mut StreamState> {
        let id = self.free.pop().unwrap_or(StreamId(self.all.len() as u32));
        if id.0 as usize == self.all.len() {
            self.all.push(StreamState::new(id, signals)?);
            // So that publishing never allocates.
            for list in [&mut self.in_flight, &mut self.unarmed] {
                list.reserve(self.all.len() - list.len());
            }
        }
        self[id].role = role;
        Ok(&mut self[id])
    }

    pub fn give_back(&mut self, id: StreamId) {
        self[id].role = Role::Free;
        self.free.push(id);
    }

    /// The queue with the fewest streams. Among equals it is the farthest from the others' queues,
    /// since a launch's secondary lanes use the queues above its primary one.
    pub fn best_queue(&self) -> usize {
        let merit = |&queue: &usize| (self.on_queue[queue], queue.reverse_bits());
        (0..self.on_queue.len()).min_by_key(merit).expect("there is a queue")
    }

    /// Counts a packet that is about to be published. Returns the counter that it will drop.
    #[inline(always)]
    pub fn count_ending(&mut self, id: StreamId, ending: Ending) -> Counter {
        let stream = &mut self[id];
        stream.counter(ending).published += 1;
        let counter = *stream.counter(ending);
        if stream.is_listed != [true; 2] {
            self.note_progress(id);
        }
        counter
    }

    /// Puts the stream on both lists.
    #[inline(never)]
    pub fn note_progress(&mut self, id: StreamId) {
        let [is_in_flight, is_unarmed] = std::mem::replace(&mut self[id].is_listed, [true; 2]);
        self.in_flight.extend((!is_in_flight).then_some(id));
        self.unarmed.extend((!is_unarmed).then_some(id));
    }

    pub fn in_flight(&self) -> &[StreamId] {
        &self.in_flight
    }

    /// Takes the streams off `in_flight` whose published work is all retired.
    pub fn prune_in_flight(&mut self) {
        self.in_flight.retain(|id| {
            let stream = &mut self.all[id.0 as usize];
            stream.is_listed[0] = !stream.is_quiet()
                || !stream.segments.is_empty()
                || stream.ops.front().is_some_and(|op| op.last_ticket <= stream.tickets.published);
            stream.is_listed[0]
        });
    }

    #[inline]
    pub fn any_is_unarmed(&self) -> bool {
        !self.unarmed.is_empty()
    }

    pub fn take_unarmed(&mut self) -> Option<StreamId> {
        self.unarmed.pop().inspect(|&id| self[id].is_listed[1] = false)
    }
}

impl Locked<'_> {
    /// Frees a dropped stream's state, if nothing of the stream is left.
    pub(super) fn free_if_spent(&mut self, id: StreamId) {
        let streams = &mut self.state.streams;
        let stream = &mut streams[id];
        if stream.role == Role::Closed && stream.ops.is_empty() && stream.callbacks.pending() == 0 {
            // The user's error may hold a buffer, and with it the device.
            self.deferred.discard(stream.faults.take_outcome());
            let queue = stream.home_queue;
            if stream.records_for.take().is_none() {
                streams.on_queue[queue] -= 1;
                streams.open -= 1;
            }
            streams.give_back(id);
        }
    }
}

impl Timeline {
    pub fn open_stream(&self) -> Result<StreamSlot> {
        self.check_process()?;
        let mut read_back = self.backend.hardware().map(ReadBack::new).transpose()?;
        self.locked(|locked| {
            let streams = &mut locked.state.streams;
            if streams.open == MAX_STREAMS {
                refuse!(LimitExceeded, "a device has at most {MAX_STREAMS} streams");
            }
            let primary_queue = streams.best_queue();
            let stream = streams.take(Role::Stream, &self.target.signals)?;
            // An earlier stream's is freed outside the lock.
            std::mem::swap(&mut stream.read_back, &mut read_back);
            stream.settle_on(primary_queue);
            stream.epoch = 0;
            let reserved = self.settings.max_batch_size.min(RESERVED_OPS);
            stream.ops.reserve(reserved);
            stream.launches.reserve(reserved);
            let slot = StreamSlot { stream: stream.id, primary_queue };
            streams.on_queue[primary_queue] += 1;
            streams.open += 1;
            Ok(slot)
        })
    }

    pub fn close_stream(&self, slot: StreamSlot) {
        if self.is_inherited() {
            return;
        }
        self.locked(|locked| {
            let record_streams =
                std::mem::take(&mut locked.state.streams[slot.stream].record_streams);
            for id in record_streams.into_iter().chain([slot.stream]) {
                let State { streams, faults, .. } = &mut *locked.state;
                let stream = &mut streams[id];
                stream.role = Role::Closed;
                // No wait on the stream may ever come to report its fault.
                faults.stop_skipping(&mut stream.faults);
                let end = stream.latest();
                locked.watch(end, Wake::Nobody);
            }
        });
    }
}
