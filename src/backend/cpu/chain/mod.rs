//! Running a chain of dispatches depth first, while their data is in the cache.
//!
//! A *chain* is a run of dispatches in one lane, its *stages*, in which a workgroup conflicts only
//! with those of about its own number. It is found anew at each pass, from the addresses in the
//! packets' arguments, so neither an update nor scratch buffers that share memory can outdate it.
//!
//! The first stage's dispatch runs the whole chain, split among threads by bands. The lane then
//! passes the other stages' packets, which have nothing left to do.

mod schedule;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;

use self::schedule::{MAX_BANDS, MAX_STAGES, Planner, Schedule};
use super::processor::Processor;
use super::split::run_groups;
use super::{Cpu, builtins};
use crate::aql::{Packet, PacketType};
use crate::backend::{Builtin, Client, Launch, Transfer};
use crate::clock;
use crate::command_buffer::{Code, Link, Order, Tag};
use crate::grid::{Cut, Extent, Operand};

/// A chain whose stages have less data than this is not worth planning.
const LEAST_BYTES: usize = 64 << 10;
/// With more than this, a chain that was never timed is taken to gain.
const UNCACHED_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(super) struct Chain {
    /// The first stage's packet, which the others follow.
    packets: *const Packet,
    schedule: Schedule,
    /// For each stage that is a fill, its bytes for each workgroup of the chain. Otherwise 0.
    fill_bytes: [usize; MAX_STAGES],
    is_observed: bool,
}

/// What the threads that run a chain write.
#[derive(Default)]
pub(super) struct Shared {
    /// A bit for each band: whether just one side of the seam before it has been swept.
    seams: [AtomicU64; MAX_BANDS / 64],
    /// How long each stage of an observed chain has run. Relaxed: the split's end publishes these.
    ticks: [AtomicU64; MAX_STAGES],
}

/// How far a lane is into a chain.
#[derive(Default)]
pub(super) struct Progress {
    /// Stages that have not been passed, if they run depth first or are timed.
    left: usize,
    order: Order,
    /// The node of the first stage, and when that began, if the pass is timed.
    timed: Option<(u32, u64)>,
    /// Packets that are known to run one by one. Only a hint, which may be stale.
    one_by_one: Range<*const Packet>,
    /// The stages that have not been given their times, and the time that is left for them.
    untimed: Range<usize>,
    span: Option<[u64; 2]>,
}

impl Progress {
    /// Whether the lane's next dispatch must be passed, even if its launch has failed.
    #[inline]
    pub fn is_inside(&self) -> bool {
        self.left > 0
    }
}

/// What is to be done for a dispatch.
pub(super) enum Start<'a> {
    Alone,
    Chain(&'a Link, u32),
    /// It has run as a stage of a chain.
    Done,
}

impl Chain {
    /// Sweeps `bands`, and closes each seam at their ends whose other side has been swept.
    ///
    /// # Safety
    /// The chain is a part of `launch` that has not completed, and nobody else runs `bands`.
    pub unsafe fn run(
        &self,
        client: &dyn Client,
        launch: &Launch,
        shared: &Shared,
        bands: Range<u32>,
    ) {
        let (mut ticks, mut now) = ([0; MAX_STAGES], self.is_observed.then(clock::ticks));
        let mut run = |stage: usize, groups: Range<u32>| {
            if launch.is_failed() {
                return;
            }
            // SAFETY: the lane's packets stay in place while it runs. The schedule gives each
            // workgroup to one call, after all that it conflicts with.
            unsafe {
                let packet = &*self.packets.add(stage);
                match self.fill_bytes[stage] {
                    0 => run_groups(client, launch, packet, groups),
                    each => {
                        let bytes = groups.start as usize * each..groups.end as usize * each;
                        builtins::fill_aligned(&*Code::args_of(packet).cast(), bytes);
                    }
                }
            }
            if let Some(then) = &mut now {
                let began = std::mem::replace(then, clock::ticks());
                ticks[stage] += then.saturating_sub(began).max(1);
            }
        };
        self.schedule.sweep(bands.clone(), &mut run);
        for band in [bands.start, bands.end].into_iter().filter(|&b| self.schedule.has_seam(b)) {
            let bit = 1 << (band % 64);
            // AcqRel: pairs with the same toggle from the other side, and so clears the bit again.
            if shared.seams[band as usize / 64].fetch_xor(bit, Ordering::AcqRel) & bit != 0 {
                self.schedule.close_seam(band, &mut run);
            }
        }
        if self.is_observed {
            shared
                .ticks
                .iter()
                .zip(ticks)
                .for_each(|(all, own)| _ = all.fetch_add(own, Ordering::Relaxed));
        }
    }
}

/// A packet that can be a stage.
#[expect(clippy::large_enum_variant, reason = "a launch must not allocate")]
enum Stage {
    Kernel { groups: u32, operands: SmallVec<[Operand; 16]> },
    Fill(Transfer),
}

impl Cpu {
    /// # Safety
    /// `packet` is of a launch that has not completed.
    unsafe fn stage_of(&self, packet: &Packet) -> Option<Stage> {
        (packet.is(PacketType::KernelDispatch) && !packet.is_dispatch_of_one_group())
            .then_some(())?;
        let (code, args) = (Code::of(packet), Code::args_of(packet));
        if std::ptr::eq(code, &self.builtins[Builtin::FillAligned as usize]) {
            // SAFETY: the launch keeps the arguments, which were written for this builtin.
            return Some(Stage::Fill(unsafe { *args.cast() }));
        }
        // SAFETY: the launch keeps the kernel, and as many bytes of arguments as that takes.
        let (args, for_each_operand) = unsafe {
            let (bytes, for_each_operand) = (*code).operands?;
            (
                if bytes == 0 { &[] } else { std::slice::from_raw_parts(args, bytes) },
                for_each_operand,
            )
        };
        let mut operands = SmallVec::new();
        for_each_operand(args, &mut |_, operand| operands.push(operand));
        let groups = Extent::of(packet).groups();
        (groups > 1).then_some(Stage::Kernel { groups, operands })
    }

    /// The longest chain that begins `packets`.
    ///
    /// # Safety
    /// They are the rest of a lane that is running, of the command buffer that has `links`.
    unsafe fn find_chain(&self, packets: &[Packet], links: &[Link]) -> Option<Chain> {
        // SAFETY: a running lane's launch has not completed.
        let stage_at = |nth: usize| unsafe { self.stage_of(packets.get(nth)?) };
        let (mut planner, mut fill_bytes) = (None, [0; MAX_STAGES]);
        let mut push = |nth: usize| {
            if let Some(before) = nth.checked_sub(1) {
                // Another lane that waits for a stage should not have to wait for the chain.
                let node =
                    Tag::of(packets.get(nth).filter(|p| p.is(PacketType::KernelDispatch))?).node?;
                (packets[before].completion() == 0 && !links[node as usize].is_fenced)
                    .then_some(())?;
            }
            let (groups, operands) = match stage_at(nth)? {
                Stage::Kernel { groups, operands } => (groups, operands),
                Stage::Fill(fill) => {
                    let mut later = (nth + 1..MAX_STAGES).map_while(stage_at);
                    let (groups, operand, bytes) =
                        later.find_map(|stage| cut_like(&fill, &stage))?;
                    fill_bytes[nth] = bytes;
                    (groups, SmallVec::from_slice(&[operand]))
                }
            };
            let (all, planner) =
                planner.get_or_insert_with(|| (groups, Planner::new(groups, self.slots.len())));
            (*all == groups).then(|| planner.push(&operands))?
        };
        _ = (0..MAX_STAGES).try_for_each(&mut push);
        let schedule = planner?.1.finish();
        let is_worth_it = schedule.stages > 1 && bytes_of(&schedule) >= LEAST_BYTES;
        is_worth_it.then_some(Chain {
            packets: packets.as_ptr(),
            schedule,
            fill_bytes,
            is_observed: false,
        })
    }
}

fn bytes_of(schedule: &Schedule) -> usize {
    schedule.group_bytes * schedule.groups as usize
}

/// A fill can be cut anywhere. If `stage` cuts the same bytes into chunks: its workgroups, the fill
/// as an operand with those chunks, and their bytes.
fn cut_like(fill: &Transfer, stage: &Stage) -> Option<(u32, Operand, usize)> {
    let Stage::Kernel { groups, operands } = stage else { return None };
    operands.iter().find_map(|&operand| {
        let Operand { address, len, element_bytes, cut: Cut::Chunks { size, .. }, .. } = operand
        else {
            return None;
        };
        let is_same = (address, len * element_bytes) == (fill.target, fill.target_bytes);
        let written = Operand { writes: true, cut: Cut::Chunks { size, halo: 0 }, ..operand };
        let bytes = size * element_bytes;
        (is_same && bytes.is_multiple_of(fill.source_bytes)).then_some((*groups, written, bytes))
    })
}

impl<'a> Processor<'a> {
    /// Decides how a dispatch of several workgroups runs. A chain is left in the queue's split, and
    /// returned as its first stage's link and its number of bands.
    #[inline]
    pub fn start_dispatch(&mut self, packet: &Packet) -> Start<'a> {
        let progress = &self.cursor.chain;
        if progress.is_inside() {
            return if progress.order == Order::DepthFirst { Start::Done } else { Start::Alone };
        }
        let (launch, at) = (self.launch, std::ptr::from_ref(packet));
        // SAFETY: the dispatch has not completed, so neither has its launch.
        match unsafe { launch.commands() }.filter(|commands| !commands.links.is_empty()) {
            Some(commands) if !progress.one_by_one.contains(&at) => self
                .start_chain(packet, &commands.links, commands.is_frozen())
                .unwrap_or(Start::Alone),
            _ => Start::Alone,
        }
    }

    #[inline(never)]
    fn start_chain(
        &mut self,
        packet: &Packet,
        links: &'a [Link],
        is_frozen: bool,
    ) -> Option<Start<'a>> {
        let (node, packets) = (Tag::of(packet).node?, self.cursor.walk.lane_from(packet)?);
        // A log shows each dispatch as it begins.
        (!self.is_traced_promptly() && !self.launch.is_failed()).then_some(())?;
        let (link, first) = (&links[node as usize], packets.cast::<Packet>());
        let mut tuner = link.tuner();
        if let Some(len) = tuner.skips_pass() {
            self.cursor.chain.one_by_one = first.wrapping_add(1)..first.wrapping_add(len);
            return None;
        }
        // SAFETY: they are the rest of the lane that this thread is running.
        let Some(chain) = (unsafe { self.cpu.find_chain(&*packets, links) }) else {
            tuner.note_no_chain();
            return None;
        };
        let Schedule { stages, groups, bands, .. } = chain.schedule;
        let is_uncached = bytes_of(&chain.schedule) > UNCACHED_BYTES;
        let guess = if is_uncached { Order::DepthFirst } else { Order::OneByOne };
        let (order, is_timed) = tuner.choose(stages, groups, guess, is_frozen);
        let is_observed = order == Order::DepthFirst && self.is_observed();
        self.cursor.chain = Progress {
            left: stages,
            order,
            timed: is_timed.then(|| (node, clock::ticks())),
            untimed: 0..if is_observed { stages } else { 0 },
            ..Progress::default()
        };
        (order == Order::DepthFirst).then_some(())?;
        // SAFETY: this thread has the queue, whose last split has finished.
        unsafe { self.consumer.split.set_chain(Some(Chain { is_observed, ..chain })) };
        Some(Start::Chain(link, bands))
    }

    /// Notes that a dispatch of several workgroups has ended.
    #[inline]
    pub fn end_dispatch(&mut self) {
        let progress = &mut self.cursor.chain;
        let Some(left) = progress.left.checked_sub(1) else { return };
        progress.left = left;
        // SAFETY: this thread has the queue, whose split has just finished.
        unsafe { self.consumer.split.set_chain(None) };
        if let Some((node, began)) = progress.timed.take_if(|_| left == 0)
            && !self.launch.is_failed()
            // SAFETY: the lane is running, so its launch has not completed.
            && let Some(commands) = unsafe { self.launch.commands() }
        {
            commands.links[node as usize].tuner().observe(clock::nanos_since(began));
        }
    }

    /// The times to report for a dispatch that has taken `span`, unless it never ran.
    ///
    /// A chain's stages are interleaved. They get its time one after another, each in proportion
    /// to how long it ran.
    #[inline]
    pub fn apportion(&mut self, span: [u64; 2]) -> Option<[u64; 2]> {
        let progress = &mut self.cursor.chain;
        let Some(stage) = progress.untimed.next() else { return Some(span) };
        let ticks = &self.consumer.split.chain_state.ticks;
        let own = ticks[stage].swap(0, Ordering::Relaxed);
        let later: u64 =
            ticks[progress.untimed.clone()].iter().map(|t| t.load(Ordering::Relaxed)).sum();
        let [start, end] = progress.span.get_or_insert(span);
        let began = *start;
        *start +=
            (u128::from(*end - began) * u128::from(own) / u128::from((own + later).max(1))) as u64;
        (own > 0).then_some([began, *start])
    }
}
