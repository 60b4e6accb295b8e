//! An operation is one submission to a stream, from its ticket until it is retired.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{ForkedRecord, Lease, ProgramId, Spares, Stamp, StreamId, TimelinePoint};
use crate::backend::{EngineCopy, Launch};
use crate::command_buffer::{CommandBuffer, Footprint, Patch, StrandId};
use crate::kernarg::{KernargPool, LoneKernarg};
use crate::profile::Traces;
use crate::signal::{SignalLease, SignalRef};

/// A reference to something that is kept alive elsewhere, as its field says.
pub(crate) struct Kept<T>(NonNull<T>);

// SAFETY: it stands for a `&T`.
unsafe impl<T: Sync> Send for Kept<T> {}

impl<T> Clone for Kept<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Kept<T> {}

impl<T> Kept<T> {
    /// # Safety
    /// `target` stays in place for as long as the result, or a copy, is dereferenced.
    #[inline]
    pub unsafe fn new(target: &T) -> Self {
        Self(target.into())
    }

    #[inline]
    pub fn as_ptr(self) -> *const T {
        self.0.as_ptr()
    }
}

impl<T> Deref for Kept<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: promised in `new`.
        unsafe { self.0.as_ref() }
    }
}

/// The tickets that an operation is ordered after. Once tidied, it has one for each other stream.
pub(crate) struct After(SmallVec<[TimelinePoint; 1]>);

impl After {
    pub const NOTHING: Self = Self(SmallVec::new_const());

    #[inline]
    pub fn add(&mut self, point: TimelinePoint) {
        match self.0.last_mut().filter(|last| last.stream == point.stream) {
            Some(last) => last.number = last.number.max(point.number),
            None if point.number > 0 => self.0.push(point),
            None => {}
        }
    }

    /// Keeps each stream's latest ticket, and none of the operation's `own` stream.
    #[inline]
    pub fn tidy(&mut self, own: Option<StreamId>) {
        match self.0[..] {
            [] => {}
            [only] if Some(only.stream) == own => self.0.clear(),
            [_] => {}
            _ => self.tidy_several(own),
        }
    }

    fn tidy_several(&mut self, own: Option<StreamId>) {
        self.0.retain(|point| Some(point.stream) != own);
        self.0.sort_unstable_by(|a, b| b.cmp(a));
        self.0.dedup_by_key(|point| point.stream);
    }
}

impl Deref for After {
    type Target = [TimelinePoint];

    #[inline]
    fn deref(&self) -> &[TimelinePoint] {
        &self.0
    }
}

pub(crate) struct Op {
    /// Lasts as long as the device.
    pub launch: Kept<Launch>,
    /// A launch takes a ticket for each event that it records, and one for its end.
    pub first_ticket: u64,
    pub last_ticket: u64,
    /// The [epoch](super::hazard::epoch) in which it was submitted.
    pub epoch: u64,
    pub after: After,
    pub replay: Option<ProgramRun>,
    pub stage: Stage,
    pub retained: Option<Box<Retained>>,
}

#[derive(Clone, Copy)]
pub(crate) struct ProgramRun {
    pub program: ProgramId,
    /// Lasts until the program's last launch has completed.
    pub commands: Kept<CommandBuffer>,
    /// How many launches of the program came before.
    pub run: u64,
}

/// How far an operation has been published.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    /// This many of `after` are dealt with.
    Entry(u32),
    Step {
        step: u32,
        segment: u32,
    },
    /// The device is walking the steps, and will say where it stopped.
    OnDevice,
    /// A host thread is running this step.
    OnHost(u32),
    /// This step is a fork, whose strands have not all ended.
    Forked(u32),
    Closing,
}

/// A step that the host takes: a host function, or a wait for a value.
pub(crate) struct HostStep {
    pub launch: Kept<Launch>,
    pub packet: [u64; 8],
    /// The queue that profiles show it on.
    pub queue: usize,
    /// Tells apart the steps of one launch that are on the host together.
    pub strand: StrandId,
}

impl HostStep {
    pub fn stream(&self) -> StreamId {
        self.launch.stream().into()
    }
}

/// What an operation carries beyond a plain replay. It is dropped, outside the lock, at retirement.
#[derive(Default)]
pub(crate) struct Retained {
    pub traces: Traces,
    pub direct: Option<Direct>,
    /// The tickets that it follows, besides those that it conflicts with.
    pub follows: SmallVec<[TimelinePoint; 1]>,
    /// What the launch's event waits are bound to.
    pub waits: Vec<TimelinePoint>,
    /// Where its event records note their time.
    pub stamps: Vec<Arc<Stamp>>,
    /// Its records that take their tickets on other streams.
    pub forked_records: Vec<Arc<ForkedRecord>>,
    pub scratch: Option<Lease>,
    /// Signals that its barriers on a GPU wait for.
    pub(super) signals: Vec<Arc<SignalLease>>,
    pub(super) patches: Vec<Patch>,
    /// Where the patches' stale arguments go back to.
    pub(super) kernargs: Option<Arc<KernargPool>>,
    /// Where the rest of their memory goes.
    pub(super) spares: Option<Arc<Spares>>,
    /// A program whose exec is gone, and of which this is the last launch.
    pub(super) last_of: Option<ProgramId>,
}

impl Retained {
    pub(super) fn recycle_kernargs(&mut self) {
        if let Some(pool) = self.kernargs.take() {
            pool.recycle(self.patches.iter().map(|patch| patch.stale_kernarg));
        }
    }
}

impl Drop for Retained {
    fn drop(&mut self) {
        self.recycle_kernargs();
    }
}

/// Work outside any graph.
pub(crate) struct Direct {
    pub work: DirectWork,
    /// What a copy engine may do in place of the packets.
    pub engine_copy: Option<Box<EngineCopy>>,
    /// The host is likely to wait for it alone, so it is not left [open](super::gpu::runs).
    pub must_close: bool,
    pub footprint: Option<Arc<dyn Footprint>>,
    pub _kernarg: LoneKernarg,
}

pub(crate) enum DirectWork {
    Packets(SmallVec<[[u64; 8]; 1]>),
    /// A step that the host takes.
    Host([u64; 8]),
    /// An event's record, which fills in the operation's one stamp.
    Record,
}

impl Direct {
    pub fn bare(work: DirectWork) -> Self {
        Self {
            work,
            engine_copy: None,
            must_close: false,
            footprint: None,
            _kernarg: LoneKernarg::NONE,
        }
    }
}

impl Op {
    /// To be filled in where it will stay, which is faster than moving a finished one there.
    pub const BLANK: Self = Self {
        launch: Kept(NonNull::dangling()),
        first_ticket: 0,
        last_ticket: 0,
        epoch: 0,
        after: After::NOTHING,
        replay: None,
        stage: Stage::Entry(0),
        retained: None,
    };

    pub fn direct(&self) -> Option<&Direct> {
        self.retained.as_ref()?.direct.as_ref()
    }

    /// All that it is ordered after.
    pub fn prerequisites(&self) -> impl Iterator<Item = TimelinePoint> {
        self.after.iter().chain(self.retained.iter().flat_map(|retained| &retained.waits)).copied()
    }
}

/// A stream's launch records, which never move.
#[derive(Default)]
pub(crate) struct Launches {
    /// Never pushed to past their capacity.
    blocks: Vec<Vec<Launch>>,
    free: Vec<Kept<Launch>>,
}

impl Launches {
    pub fn reserve(&mut self, count: usize) {
        if self.blocks.is_empty() {
            self.blocks.push(Vec::with_capacity(count));
            self.free.reserve(count);
        }
    }

    #[inline(always)]
    pub fn take(&mut self, stream: StreamId, tickets: SignalRef) -> Kept<Launch> {
        self.free.pop().unwrap_or_else(|| self.make(stream, tickets))
    }

    #[cold]
    fn make(&mut self, stream: StreamId, tickets: SignalRef) -> Kept<Launch> {
        let last = self.blocks.last().expect("a stream has reserved some");
        if last.len() == last.capacity() {
            self.blocks.push(Vec::with_capacity(2 * last.len()));
        }
        let block = self.blocks.last_mut().expect("it is not empty");
        // SAFETY: the block has room, so it does not move, and it lasts as long as the device.
        unsafe { Kept::new(block.push_mut(Launch::new(stream.into(), tickets))) }
    }

    #[inline]
    pub fn give_back(&mut self, launch: Kept<Launch>) {
        self.free.push(launch);
    }
}
