//! Splitting one dispatch's workgroups among threads.
//!
//! Threads in even worker slots take batches from the front and the others from the back, so that from
//! one dispatch to the next each tends to get the data that is already in its cache.

mod ordered;

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use self::ordered::Ordered;
pub(super) use self::ordered::Siblings;
use super::Cpu;
use super::processor::{Flow, Processor, report};
use super::shares::Shares;
use crate::aql::{BarrierValue, Packet};
use crate::backend::{Client, Launch};
use crate::clock;
use crate::command_buffer::{Code, Pace, Tag};
use crate::grid::Extent;
use crate::queue::Ring;
use crate::signal::Signal;

/// A dispatch shorter than this is not worth handing over, even to a worker that is awake.
const WORTH_SPLITTING_NANOS: f32 = 4_000.0;
/// This much splittable work, with no long gap in it, is worth waking a worker for.
const WORTH_WAKING_NANOS: f32 = 40_000.0;
const GAP_NANOS: u64 = 100_000;
/// How long a worker runs a dispatch alone before it wakes another, which costs it several times
/// that.
const GRACE_NANOS: f32 = 3_000.0;
/// The least work that is worth one contended update.
const BATCH_NANOS: f32 = 1_000.0;

/// The dispatch of a queue whose workgroups other threads may take.
#[repr(align(128))]
pub(super) struct Split {
    /// The workgroups that nobody has taken: the first in the high half, the end in the low.
    untaken: AtomicU64,
    least_batch: AtomicU32,
    /// How many more threads it is worth waking. Like `least_batch`, a relaxed hint.
    helpers_wanted: AtomicU32,
    packet: UnsafeCell<Packet>,
    /// Counts the workgroups that have not finished.
    unfinished: Signal,
    /// In place of `untaken`, if the workgroups may wait for each other.
    ordered: Ordered,
    pub shares: Shares,
}

impl Default for Split {
    fn default() -> Self {
        Self {
            untaken: AtomicU64::new(0),
            least_batch: AtomicU32::new(1),
            helpers_wanted: AtomicU32::new(0),
            packet: UnsafeCell::new(Packet::NO_OP),
            unfinished: Signal::new(0),
            ordered: Ordered::default(),
            shares: Shares::default(),
        }
    }
}

/// What a queue remembers of its recent dispatches.
#[derive(Default)]
pub(super) struct History {
    splittable_nanos: f32,
    last_ticks: u64,
    dice: u32,
}

impl History {
    /// True about once in eight times, in no pattern that a graph could fall in step with.
    fn rolls_a_sample(&mut self) -> bool {
        self.dice = self.dice.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        self.dice >> 29 == 0
    }

    fn is_worth_waking(&mut self, nanos: f32, now: u64) -> bool {
        let is_recent = clock::to_nanos(now.saturating_sub(self.last_ticks)) < GAP_NANOS;
        self.splittable_nanos =
            nanos + if is_recent { self.splittable_nanos.min(WORTH_WAKING_NANOS) } else { 0.0 };
        self.splittable_nanos >= WORTH_WAKING_NANOS
    }
}

fn starts_at_front(slot: usize) -> bool {
    slot.is_multiple_of(2)
}

fn unpack(untaken: u64) -> Range<u32> {
    (untaken >> 32) as u32..untaken as u32
}

impl Split {
    #[inline]
    pub fn has_groups(&self) -> bool {
        // Relaxed: a hint, which `take` confirms.
        !unpack(self.untaken.load(Ordering::Relaxed)).is_empty() || self.ordered.has_groups()
    }

    /// Counts `groups` as finished. The thread in `slot` began them at `began`, if they are traced.
    #[inline]
    fn finish(&self, slot: usize, groups: u32, began: Option<u64>) {
        if let Some(began) = began {
            self.shares.note(slot, groups, began);
        }
        self.unfinished.subtract(groups.into());
    }

    pub fn helpers_wanted(&self) -> usize {
        self.helpers_wanted.load(Ordering::Relaxed) as usize
    }

    pub fn take(&self, workers: usize, slot: usize) -> Option<Range<u32>> {
        let (mut batch, from_front) = (0..0, starts_at_front(slot));
        let cut = |untaken| {
            let Range { start, end } = Some(unpack(untaken)).filter(|left| !left.is_empty())?;
            let part = (end - start) / (2 * workers as u32);
            let size = part.max(self.least_batch.load(Ordering::Relaxed)).min(end - start);
            batch = if from_front { start..start + size } else { end - size..end };
            Some(if from_front {
                untaken + (u64::from(size) << 32)
            } else {
                untaken - u64::from(size)
            })
        };
        // Acquire: pairs with the store in `Processor::split`, and covers the packet.
        let taken = self.untaken.fetch_update(Ordering::Acquire, Ordering::Relaxed, cut);
        if taken.is_ok() { Some(batch) } else { self.ordered.take() }
    }
}

/// # Safety
/// `packet` is a dispatch of `launch` that has not completed, and nobody else runs `groups`.
unsafe fn run_groups(client: &dyn Client, launch: &Launch, packet: &Packet, groups: Range<u32>) {
    if !launch.is_failed() {
        let code = Code::of(packet);
        // SAFETY: the launch keeps the kernel and the arguments that were bound for it.
        report(client, launch, packet, unsafe { ((*code).run_groups)(code, packet, groups) });
    }
}

impl Cpu {
    /// Runs `batch`, which was taken from `split`, and whatever else is left.
    pub(super) fn run_split(
        &self,
        client: &dyn Client,
        split: &Split,
        ring: &Ring<Launch>,
        (slot, batch): (usize, Range<u32>),
    ) {
        // SAFETY: the dispatch cannot complete, or leave the ring, until the subtraction below.
        let (packet, launch) = unsafe {
            (&*split.packet.get(), &*ring.next_owner().expect("the dispatch is running"))
        };
        let (began, mut finished) = (launch.is_traced().then(clock::ticks), 0);
        for batch in
            [batch].into_iter().chain(std::iter::from_fn(|| split.take(self.slots.len(), slot)))
        {
            finished += batch.end - batch.start;
            // SAFETY: as above, and the batch was taken by this thread alone.
            unsafe { run_groups(client, launch, packet, batch) };
        }
        split.finish(slot, finished, began);
    }
}

impl Processor<'_> {
    /// Runs a dispatch that may have several workgroups.
    #[inline(never)]
    pub fn dispatch_groups(&mut self, packet: &Packet) -> Flow {
        if !self.cursor.is_split {
            let groups = Extent::of(packet).groups();
            let launch = self.launch;
            // SAFETY: the dispatch has not completed, so its command buffer and its kernel are alive.
            let pace = unsafe {
                match launch.commands().zip(Tag::of(packet).node) {
                    Some((commands, node)) => &commands.paces[node as usize],
                    None => &(*Code::of(packet)).pace,
                }
            };
            let is_alone = groups == 1 || self.cpu.slots.len() == 1 || launch.is_failed();
            // SAFETY: as above.
            if groups > 1 && unsafe { (*Code::of(packet)).may_wait } && !launch.is_failed() {
                self.split_in_order(packet, groups, pace);
            } else if is_alone
                || pace.get().is_some_and(|nanos| nanos * (groups as f32) < WORTH_SPLITTING_NANOS)
            {
                let began = (!is_alone && self.cursor.splits.rolls_a_sample()).then(clock::ticks);
                // SAFETY: as above, and it is not split.
                unsafe { run_groups(self.client, launch, packet, 0..groups) };
                began.inspect(|&began| pace.set(clock::nanos_since(began), groups));
                return Ok(());
            } else {
                self.split(packet, groups, pace);
            }
        }
        self.cursor.is_split = true;
        self.wait(&BarrierValue::zero(self.consumer.split.unfinished.handle()))?;
        self.cursor.is_split = false;
        Ok(())
    }

    fn split(&mut self, packet: &Packet, groups: u32, pace: &Pace) {
        let split = &self.consumer.split;
        let group_nanos = pace.get().unwrap_or(WORTH_WAKING_NANOS);
        let least_batch = ((BATCH_NANOS / group_nanos) as u32).max(1);
        let wakes = self.cursor.splits.is_worth_waking(group_nanos * groups as f32, clock::ticks());
        // SAFETY: the last split dispatch has finished, so nobody is reading it.
        unsafe { *split.packet.get() = *packet };
        split.unfinished.store(groups.into());
        split.least_batch.store(least_batch, Ordering::Relaxed);
        let helpers = if wakes { (groups - 1) / least_batch } else { 0 };
        // A helping thread takes slot 0, and the one that launched this is often just about to.
        let grace = if self.slot > 0 { (GRACE_NANOS / group_nanos) as u32 } else { 0 };
        split.helpers_wanted.store(if grace > 0 { 0 } else { helpers }, Ordering::Relaxed);
        // The first batch is kept back, so that this thread always learns the pace.
        let workers = self.cpu.slots.len();
        let kept = (groups / (2 * workers as u32)).max(least_batch).min(groups);
        let kept = if grace > 0 { kept.min(grace) } else { kept };
        let (first, rest) = match starts_at_front(self.slot) {
            true => (0..kept, kept..groups),
            false => (groups - kept..groups, 0..groups - kept),
        };
        // Release: pairs with `Split::take`.
        split.untaken.store(u64::from(rest.start) << 32 | u64::from(rest.end), Ordering::Release);
        self.cpu.notify();

        let (began, mut finished) = (clock::ticks(), 0);
        for batch in
            std::iter::once(first).chain(std::iter::from_fn(|| split.take(workers, self.slot)))
        {
            if grace > 0 && finished == kept {
                split.helpers_wanted.store(helpers, Ordering::Relaxed);
                self.cpu.notify();
            }
            finished += batch.end - batch.start;
            // SAFETY: the dispatch has not completed, and the batch was taken by this thread alone.
            unsafe { run_groups(self.client, self.launch, packet, batch) };
        }
        self.cursor.splits.last_ticks = clock::ticks();
        pace.set(clock::to_nanos(self.cursor.splits.last_ticks.saturating_sub(began)), finished);
        split.finish(self.slot, finished, self.launch.is_traced().then_some(began));
    }
}
