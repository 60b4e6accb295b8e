//! Splitting one dispatch's workgroups among threads, or one chain's bands. Either are its *units*.
//!
//! Threads in even worker slots take batches from the front and the others from the back, so that from
//! one dispatch to the next each tends to get the data that is already in its cache. Between batches,
//! a thread leaves if another stream is waiting for one.

mod ordered;
mod preemption;

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use self::ordered::Ordered;
pub(super) use self::ordered::Siblings;
pub(super) use self::preemption::Preemption;
use super::Cpu;
use super::chain::{self, Chain, Start};
use super::processor::{Ending, Flow, Processor, report};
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
/// The longest batch, and so about the longest that another stream waits for a thread.
const TURN_NANOS: f32 = 100_000.0;

/// The dispatch of a queue whose units other threads may take.
#[repr(align(128))]
pub(super) struct Split {
    /// The units that nobody has taken: the first in the high half, the end in the low.
    untaken: AtomicU64,
    /// Of its units, as expected when it began. This and the next two are relaxed hints.
    pace: Pace,
    /// How many more threads it is worth waking.
    helpers_wanted: AtomicU32,
    /// A thread has left it for another stream, and none has come since.
    is_deserted: AtomicBool,
    packet: UnsafeCell<Packet>,
    /// Counts the units that have not finished.
    unfinished: Signal,
    /// In place of `untaken`, if the workgroups may wait for each other.
    ordered: Ordered,
    /// The chain that `packet` begins, while that runs depth first.
    chain: UnsafeCell<Option<Chain>>,
    pub chain_state: chain::Shared,
    pub shares: Shares,
}

impl Default for Split {
    fn default() -> Self {
        Self {
            untaken: AtomicU64::new(0),
            pace: Pace::default(),
            helpers_wanted: AtomicU32::new(0),
            is_deserted: AtomicBool::new(false),
            packet: UnsafeCell::new(Packet::NO_OP),
            unfinished: Signal::new(0),
            ordered: Ordered::default(),
            chain: UnsafeCell::new(None),
            chain_state: chain::Shared::default(),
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

/// How many of the `left` units a thread takes, where each is expected to take `unit_nanos`.
fn batch_len(left: u32, workers: usize, unit_nanos: f32) -> u32 {
    let [least, most] = [BATCH_NANOS, TURN_NANOS].map(|nanos| ((nanos / unit_nanos) as u32).max(1));
    (left / (2 * workers as u32)).clamp(least, most).min(left)
}

impl Split {
    #[inline]
    pub fn has_groups(&self) -> bool {
        // Relaxed: a hint, which `take` confirms.
        !unpack(self.untaken.load(Ordering::Relaxed)).is_empty() || self.ordered.has_groups()
    }

    /// Counts `units` as finished. The thread in `slot` began them at `began`, if they are traced.
    #[inline]
    fn finish(&self, slot: usize, units: u32, began: Option<u64>) {
        // SAFETY: the chain does not change before the subtraction below.
        let are_groups = || unsafe { &*self.chain.get() }.is_none();
        if let Some(began) = began.filter(|_| are_groups()) {
            self.shares.note(slot, units, began);
        }
        self.unfinished.subtract(units.into());
    }

    pub fn helpers_wanted(&self) -> usize {
        self.helpers_wanted.load(Ordering::Relaxed) as usize
    }

    pub fn is_deserted(&self) -> bool {
        self.is_deserted.load(Ordering::Relaxed)
    }

    /// A thread's first batch.
    pub fn take(&self, workers: usize, slot: usize) -> Option<Range<u32>> {
        self.take_at(self.pace.get().unwrap_or(WORTH_WAKING_NANOS), workers, slot)
    }

    fn take_at(&self, unit_nanos: f32, workers: usize, slot: usize) -> Option<Range<u32>> {
        let (mut batch, from_front) = (0..0, starts_at_front(slot));
        let cut = |untaken| {
            let Range { start, end } = Some(unpack(untaken)).filter(|left| !left.is_empty())?;
            let size = batch_len(end - start, workers, unit_nanos);
            batch = if from_front { start..start + size } else { end - size..end };
            Some(if from_front {
                untaken + (u64::from(size) << 32)
            } else {
                untaken - u64::from(size)
            })
        };
        // Acquire: pairs with the store in `Processor::split`, and covers the packet and the chain.
        let taken = self.untaken.fetch_update(Ordering::Acquire, Ordering::Relaxed, cut);
        if taken.is_ok() { Some(batch) } else { self.ordered.take() }
    }

    /// # Safety
    /// The caller has the queue's guard, and the queue's last split has finished.
    pub unsafe fn set_chain(&self, chain: Option<Chain>) {
        // SAFETY: with no split, no other thread reads it.
        unsafe { *self.chain.get() = chain };
    }

    /// # Safety
    /// `packet` is the queue's present dispatch, which is of `launch`. Nobody else runs `units`.
    #[inline]
    unsafe fn run(&self, client: &dyn Client, launch: &Launch, packet: &Packet, units: Range<u32>) {
        // SAFETY: the dispatch cannot complete, nor its chain change, before these units have run.
        unsafe {
            match &*self.chain.get() {
                Some(chain) => chain.run(client, launch, &self.chain_state, units),
                None => run_groups(client, launch, packet, units),
            }
        }
    }
}

/// # Safety
/// `packet` is a dispatch of `launch` that has not completed, and nobody else runs `groups`.
pub(super) unsafe fn run_groups(
    client: &dyn Client,
    launch: &Launch,
    packet: &Packet,
    groups: Range<u32>,
) {
    if !launch.is_failed() {
        let code = Code::of(packet);
        // SAFETY: the launch keeps the kernel and the arguments that were bound for it.
        report(client, launch, packet, unsafe { ((*code).run_groups)(code, packet, groups) });
    }
}

/// What one thread did of a split.
struct Stint {
    units: u32,
    ticks: [u64; 2],
    ending: Ending,
}

impl Cpu {
    /// Runs `batch`, which was taken from `split`, and whatever else is left.
    pub(super) fn run_split(
        &self,
        client: &dyn Client,
        split: &Split,
        ring: &Ring<Launch>,
        (slot, batch): (usize, Range<u32>),
    ) -> Ending {
        if split.is_deserted() {
            split.is_deserted.store(false, Ordering::Relaxed);
        }
        // SAFETY: launches last as long as the device.
        let launch = unsafe { &*ring.next_owner().expect("the dispatch is running") };
        let stint = self.run_batches(client, launch, split, (slot, batch), || ());
        split.finish(slot, stint.units, launch.is_traced().then_some(stint.ticks[0]));
        stint.ending
    }

    /// Runs `batch` and more, until none is left or another stream's turn comes. Until the caller
    /// counts them as finished, the dispatch cannot complete or leave the ring.
    #[inline]
    fn run_batches(
        &self,
        client: &dyn Client,
        launch: &Launch,
        split: &Split,
        (slot, mut batch): (usize, Range<u32>),
        after_first: impl FnOnce(),
    ) -> Stint {
        // SAFETY: the dispatch has not completed, so its packet stays and its kernel is alive.
        let (packet, may_wait) = unsafe {
            let packet = &*split.packet.get();
            (packet, (*Code::of(packet)).may_wait)
        };
        let mut stint = Stint { units: 0, ticks: [clock::ticks(); 2], ending: Ending::Stalled };
        let (mut unit_nanos, mut after_first) = (split.pace.get(), Some(after_first));
        loop {
            let len = batch.end - batch.start;
            // SAFETY: as above, and the batch was taken by this thread alone.
            unsafe { split.run(client, launch, packet, batch) };
            stint.units += len;
            after_first.take().into_iter().for_each(|call| call());

            let began = std::mem::replace(&mut stint.ticks[1], clock::ticks());
            let since = |ticks: u64| clock::to_nanos(stint.ticks[1].saturating_sub(ticks));
            let (nanos, is_long) = (since(began), since(stint.ticks[0]) as f32 > TURN_NANOS / 2.0);
            // Workgroups that wait for each other may take any time, and need their threads.
            if let Some(expected) = unit_nanos.filter(|_| !may_wait) {
                self.preemption.note_batch(nanos, (expected * len as f32) as u64);
            }
            if is_long && !may_wait && split.has_groups() && self.owes_a_turn(slot, launch) {
                split.is_deserted.store(true, Ordering::Relaxed);
                split.helpers_wanted.fetch_max(1, Ordering::Relaxed);
                return Stint { ending: Ending::TimeIsUp, ..stint };
            }
            let latest = *unit_nanos.insert(nanos.max(1) as f32 / len as f32);
            match split.take_at(latest, self.slots.len(), slot) {
                Some(next) => batch = next,
                None => return stint,
            }
        }
    }

    /// Whether work of about this length is better run by one thread, with no break.
    #[inline]
    fn is_for_one_thread(&self, nanos: f32) -> bool {
        nanos < if self.slots.len() == 1 { TURN_NANOS } else { WORTH_SPLITTING_NANOS }
            || nanos < preemption::SHORT_NANOS && self.preemption.stops_sharing()
    }
}

impl Processor<'_> {
    /// Runs a dispatch that may have several workgroups.
    #[inline(never)]
    pub fn dispatch_groups(&mut self, packet: &Packet) -> Flow {
        if !self.cursor.is_split {
            self.cursor.is_split = match self.start_dispatch(packet) {
                Start::Alone => self.start_groups(packet),
                Start::Chain(link, bands) => self.start_units(packet, bands, &link.pace),
                Start::Done => false,
            };
        }
        if self.cursor.is_split {
            self.wait(&BarrierValue::zero(self.consumer.split.unfinished.handle()))?;
            self.cursor.is_split = false;
        }
        self.end_dispatch();
        Ok(())
    }

    /// Returns whether other threads may still be running some of them.
    #[inline]
    fn start_groups(&mut self, packet: &Packet) -> bool {
        let (groups, launch) = (Extent::of(packet).groups(), self.launch);
        // SAFETY: the dispatch has not completed, so its command buffer and its kernel are alive.
        let (commands, code) = unsafe { (launch.commands(), &*Code::of(packet)) };
        let pace = match commands.zip(Tag::of(packet).node) {
            Some((commands, node)) => &commands.paces[node as usize],
            None => &code.pace,
        };
        if groups > 1 && code.may_wait && !launch.is_failed() {
            self.split_in_order(packet, groups, pace);
            return true;
        }
        self.start_units(packet, groups, pace)
    }

    /// Like `start_groups`.
    #[inline]
    fn start_units(&mut self, packet: &Packet, units: u32, pace: &Pace) -> bool {
        let has_choice = units > 1 && !self.launch.is_failed();
        let is_short = |nanos: f32| self.cpu.is_for_one_thread(nanos * units as f32);
        if has_choice && !pace.get().is_some_and(is_short) {
            self.split(packet, units, pace);
            return true;
        }
        let began = (has_choice && self.cursor.splits.rolls_a_sample()).then(clock::ticks);
        // SAFETY: the queue is at this dispatch, and it is not split.
        unsafe { self.consumer.split.run(self.client, self.launch, packet, 0..units) };
        began.inspect(|&began| pace.set(clock::nanos_since(began), units));
        false
    }

    fn split(&mut self, packet: &Packet, units: u32, pace: &Pace) {
        let (cpu, split) = (self.cpu, &self.consumer.split);
        let unit_nanos = pace.get().unwrap_or(WORTH_WAKING_NANOS);
        let wakes = self.cursor.splits.is_worth_waking(unit_nanos * units as f32, clock::ticks());
        // SAFETY: the last split dispatch has finished, so nobody is reading it.
        unsafe { *split.packet.get() = *packet };
        split.unfinished.store(units.into());
        split.pace.copy_from(pace);
        split.is_deserted.store(false, Ordering::Relaxed);
        let least_batch = ((BATCH_NANOS / unit_nanos) as u32).max(1);
        let helpers = if wakes { (units - 1) / least_batch } else { 0 };
        // A helping thread takes slot 0, and the one that launched this is often just about to.
        let grace = if self.slot > 0 { (GRACE_NANOS / unit_nanos) as u32 } else { 0 };
        split.helpers_wanted.store(if grace > 0 { 0 } else { helpers }, Ordering::Relaxed);
        // The first batch is kept back, so that this thread always learns the pace.
        let kept = batch_len(units, cpu.slots.len(), unit_nanos);
        let kept = if grace > 0 { kept.min(grace) } else { kept };
        let (first, rest) = match starts_at_front(self.slot) {
            true => (0..kept, kept..units),
            false => (units - kept..units, 0..units - kept),
        };
        // Release: pairs with `Split::take_at`.
        split.untaken.store(u64::from(rest.start) << 32 | u64::from(rest.end), Ordering::Release);
        cpu.notify();

        let stint = cpu.run_batches(self.client, self.launch, split, (self.slot, first), || {
            if grace > 0 {
                split.helpers_wanted.fetch_max(helpers, Ordering::Relaxed);
                cpu.notify();
            }
        });
        let [began, ended] = stint.ticks;
        self.cursor.splits.last_ticks = ended;
        self.cursor.has_yielded |= stint.ending == Ending::TimeIsUp;
        pace.set(clock::to_nanos(ended.saturating_sub(began)), stint.units);
        split.finish(self.slot, stint.units, self.launch.is_traced().then_some(began));
    }
}
