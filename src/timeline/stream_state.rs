//! A stream is one in-order sequence of tickets: a stream's, or that of a loan to the host.
//!
//! Streams are reused and keep counting, so a ticket of a dropped stream stays simply "done".

use std::collections::VecDeque;
use std::sync::Arc;

use super::fault::outcome::{Fault, Outcome};
use super::gpu::read_back::ReadBack;
use super::gpu::timestamps::Timing;
use super::op::{Launches, Op};
use super::wait::callbacks::Callbacks;
use super::wait::watch::{Wake, Watch};
use super::{Fence, Locked, State, Timeline};
use crate::error::{Result, refuse};
use crate::limits::MAX_STREAMS;
use crate::signal::{SignalRef, SignalStore};

/// Room for this many operations is reserved at once, so that steady replay never allocates.
const RESERVED_OPS: usize = 1024;

/// A ticket, as two numbers. Number 0 is always done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TimelinePoint {
    pub stream: u32,
    pub number: u64,
}

/// A signal that the device drops once for each packet that was published with it.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub signal: SignalRef,
    pub published: u64,
}

impl Counter {
    #[inline]
    pub fn has_caught_up(&self) -> bool {
        self.signal.count() >= self.published
    }
}

/// Pool signals that are free again once `counter` has reached `count`.
pub(super) struct SignalLoan {
    pub counter: SignalRef,
    pub count: u64,
    pub signals: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Free,
    Stream,
    /// The stream was dropped, and its work goes on.
    Closed,
    /// The loan that was this many loans into the process.
    Loan(u64),
}

pub(super) struct StreamState {
    pub index: u32,
    pub role: Role,
    /// The queue of every launch's first lane. Its barrier bits keep the stream in order.
    pub home: usize,
    /// Counts finished tickets.
    pub tickets: Counter,
    /// Counts finished parts of launches.
    pub steps: Counter,
    pub submitted: u64,
    /// How many loans had begun when the last ticket was taken.
    pub loans_at_submit: u64,
    /// Unretired operations, of which the last `backlog` are not wholly published.
    pub ops: VecDeque<Op>,
    pub backlog: usize,
    pub launches: Launches,
    pub since_retiring: usize,
    pub outcome: Arc<Outcome>,
    pub fault: Option<Fault>,
    /// In order of their tickets.
    pub watches: VecDeque<Watch>,
    pub callbacks: Callbacks,
    pub signal_loans: VecDeque<SignalLoan>,
    pub loaned_signals: VecDeque<SignalRef>,
    pub timing: Timing,
    /// A stream has one if the host cannot see the device's memory.
    pub probe: Option<ReadBack>,
}

impl StreamState {
    fn new(index: u32, signals: &SignalStore) -> Result<Self> {
        // Ticket 1 is done from the start, so that the counter is always negative. Then it makes
        // no difference whether a GPU's barrier-value packets compare with a sign or without.
        let tickets = Counter { signal: signals.counter(index)?, published: 1 };
        tickets.signal.store(-1);
        Ok(Self {
            index,
            role: Role::Free,
            home: 0,
            tickets,
            steps: Counter { signal: signals.counter(index)?, published: 0 },
            submitted: 1,
            loans_at_submit: 0,
            ops: VecDeque::new(),
            backlog: 0,
            launches: Launches::default(),
            since_retiring: 0,
            outcome: Arc::default(),
            fault: None,
            watches: VecDeque::with_capacity(4),
            callbacks: Callbacks::default(),
            signal_loans: VecDeque::new(),
            loaned_signals: VecDeque::new(),
            timing: Timing::default(),
            probe: None,
        })
    }

    #[inline]
    pub fn is_done(&self, number: u64) -> bool {
        self.tickets.signal.count() >= number
    }

    /// The unreported fault that ticket `number` has failed with, while the stream lives.
    pub fn fault_at(&self, number: u64) -> Option<&Fault> {
        self.fault.as_ref().filter(|fault| fault.first <= number)
    }

    /// Whether the device has finished all that was published.
    pub fn is_quiet(&self) -> bool {
        self.tickets.has_caught_up() && self.steps.has_caught_up()
    }

    #[inline]
    pub fn latest(&self) -> TimelinePoint {
        TimelinePoint { stream: self.index, number: self.submitted }
    }

    #[inline(always)]
    pub fn latest_fence(&self) -> Fence {
        Fence {
            point: self.latest(),
            tickets: self.tickets.signal,
            loans: self.loans_at_submit,
            outcome: Arc::clone(&self.outcome),
        }
    }

    /// Where in `ops` ticket `number` is, unless it is retired.
    pub fn position_of(&self, number: u64) -> Option<usize> {
        let position = self.ops.partition_point(|op| op.last_ticket < number);
        self.ops.get(position).is_some_and(|op| op.first_ticket <= number).then_some(position)
    }
}

/// What a stream knows of its stream without the lock.
#[derive(Clone, Copy)]
pub(crate) struct StreamSlot {
    pub stream: u32,
    pub home: usize,
}

impl State {
    #[inline]
    pub(super) fn is_done(&self, point: TimelinePoint) -> bool {
        point.number == 0 || self.streams[point.stream as usize].is_done(point.number)
    }
}

impl Locked<'_> {
    pub(super) fn open_stream(&mut self, role: Role) -> Result<&mut StreamState> {
        let streams = &mut self.state.streams;
        let index = self.state.free_streams.pop().unwrap_or(streams.len() as u32);
        if index as usize == streams.len() {
            streams.push(StreamState::new(index, &self.timeline.target.signals)?);
        }
        let stream = &mut streams[index as usize];
        stream.role = role;
        Ok(stream)
    }

    pub(super) fn free_stream(&mut self, index: u32) {
        self.state.streams[index as usize].role = Role::Free;
        self.state.free_streams.push(index);
    }

    /// Frees a dropped stream's stream, if nothing of the stream is left.
    pub(super) fn free_if_spent(&mut self, index: u32) {
        let stream = &mut self.state.streams[index as usize];
        if stream.role == Role::Closed && stream.ops.is_empty() && stream.callbacks.pending() == 0 {
            // The user's error may hold a buffer, and with it the device.
            self.deferred.discard(std::mem::take(&mut stream.outcome));
            self.state.tenants[stream.home] -= 1;
            self.state.stream_count -= 1;
            self.free_stream(index);
        }
    }
}

impl Timeline {
    pub fn open_stream(&self) -> Result<StreamSlot> {
        self.check_process()?;
        let mut probe =
            (!self.capabilities.host_visible).then(|| ReadBack::new(&*self.backend)).transpose()?;
        self.locked(|locked| {
            if locked.state.stream_count == MAX_STREAMS {
                refuse!(LimitExceeded, "a device has at most {MAX_STREAMS} streams");
            }
            let index = locked.open_stream(Role::Stream)?.index;
            locked.state.stream_count += 1;
            // Among equals, as far from the other homes as can be: side lanes use the queues above.
            let tenants = &mut locked.state.tenants;
            let by_merit = |&queue: &usize| (tenants[queue], queue.reverse_bits());
            let home = (0..tenants.len()).min_by_key(by_merit).expect("there is a queue");
            tenants[home] += 1;

            let stream = &mut locked.state.streams[index as usize];
            std::mem::swap(&mut stream.probe, &mut probe);
            (stream.home, stream.loans_at_submit) = (home, 0);
            let reserved = self.settings.max_batch_size.min(RESERVED_OPS);
            stream.ops.reserve(reserved);
            stream.launches.reserve(reserved);
            Ok(StreamSlot { stream: stream.index, home })
        })
    }

    pub fn close_stream(&self, slot: StreamSlot) {
        if self.is_inherited() {
            return;
        }
        self.locked(|locked| {
            let stream = &mut locked.state.streams[slot.stream as usize];
            stream.role = Role::Closed;
            // No wait on the stream may ever come to report it, so the poison takes over.
            locked.state.faults -= usize::from(stream.fault.take().is_some());
            let end = stream.latest();
            locked.watch(end, Wake::Nobody);
        });
    }
}
