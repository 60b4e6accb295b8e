//! A strand: steps that run one after another, with the packets and the signals that they need.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::block::{Block, BlockState, Pass};
use super::{Lanes, Target};
use crate::aql::Packet;
use crate::error::Result;
use crate::signal::{SignalLease, SignalRef};

/// A strand's number in its command buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct StrandId(pub u32);

impl StrandId {
    pub const MAIN: Self = Self(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Each step begins when the one before has ended.
pub(crate) enum Step {
    /// Runs the strand's `_`th block.
    Block(u32),
    /// Reads the value that a loose packet names, and goes to that arm.
    Branch {
        condition: u32,
        arms: Box<[u32]>,
        otherwise: u32,
    },
    Jump(u32),
    /// Runs this loose packet on a host thread.
    Host(u32),
    /// Completes the launch's next ticket, for an event. Only the main strand has these.
    Record,
    /// Completes the launch's `_`th forked record, whose ticket is on another stream.
    ForkedRecord(u32),
    /// Waits for what the launch bound its `_`th event wait to.
    Wait(u32),
    /// Runs the strands with these numbers, each once those that lead to it have ended.
    Fork(Range<u32>),
}

impl Step {
    /// Whether it needs a queue. A device that takes indirect packets runs it without the host.
    #[inline]
    pub fn is_for_device(&self) -> bool {
        matches!(self, Self::Block(_) | Self::Branch { .. } | Self::Jump(_))
    }
}

/// A strand's place in the fork that runs it. The main strand's are empty.
#[derive(Default)]
pub(crate) struct Links {
    /// The strand that has the fork, and the fork's step there.
    pub parent: (StrandId, u32),
    /// How many strands must end before it begins.
    pub inputs: u32,
    pub successors: Box<[StrandId]>,
}

/// All of a strand but its packets.
#[derive(Default)]
pub(crate) struct StrandOutline {
    pub steps: Vec<Step>,
    pub links: Links,
    /// The number of each of its blocks in the command buffer.
    pub blocks: Vec<u32>,
    /// The node of each loose packet.
    pub loose_nodes: Vec<u32>,
}

pub(crate) struct Strand {
    pub steps: Box<[Step]>,
    pub links: Links,
    /// The widest plan in use.
    lanes_wanted: AtomicU32,
    /// For each lane a progress counter, and then for each lane its start signal.
    counters: SignalLease,
    pub(super) state: UnsafeCell<State>,
    /// What the secondary lanes that were last started are to run.
    pub started: UnsafeCell<Option<Pass>>,
}

/// The part of a strand that only its [`Replay`](super::Replay) guard may touch.
pub(super) struct State {
    pub blocks: Vec<BlockState>,
    pub loose: Vec<Packet>,
    /// How many blocks are at each width.
    pub blocks_by_lanes: Vec<u32>,
    /// The step at which the device handed the strand back, if that was before its end.
    pub stopped_at: Option<u32>,
}

// SAFETY: only the holder of the `Replay` guard touches the cells, or lanes that it has started and
// not yet joined.
unsafe impl Send for Strand {}
// SAFETY: as for `Send`.
unsafe impl Sync for Strand {}

impl Strand {
    pub(super) fn new(
        outline: StrandOutline,
        all_blocks: &[Arc<Block>],
        (target, lanes): (&Target, Lanes),
        fill: &mut impl FnMut(u32, &mut [Packet]),
    ) -> Result<Self> {
        let own = || outline.blocks.iter().map(|&block| &all_blocks[block as usize]);
        let planned: Vec<_> = own().map(|block| target.first_plan(block, lanes)).collect();
        let most_lanes = planned.iter().map(|first| first.most_lanes).max().unwrap_or(1);
        let needs_counters = target.indirect && most_lanes > 1;
        let counters = target.signals.lease(if needs_counters { 2 * most_lanes } else { 0 })?;
        let mut blocks_by_lanes = vec![0; most_lanes + 1];
        let blocks = own().zip(planned).map(|(block, first)| {
            blocks_by_lanes[first.plan.lanes] += 1;
            BlockState::new(block, first, target.wiring(&counters), &mut *fill)
        });
        let blocks = blocks.collect();
        let loose = outline.loose_nodes.iter().map(|&node| {
            let mut packet = [Packet::NO_OP];
            fill(node, &mut packet);
            packet[0]
        });
        let state = State { blocks, loose: loose.collect(), blocks_by_lanes, stopped_at: None };
        Ok(Self {
            steps: outline.steps.into(),
            links: outline.links,
            lanes_wanted: AtomicU32::new(state.widest()),
            counters,
            state: state.into(),
            started: UnsafeCell::new(None),
        })
    }

    pub(super) fn is_tuned(&mut self) -> bool {
        self.state.get_mut().blocks.iter().any(BlockState::is_tuned)
    }

    /// How many queues its blocks would like.
    #[inline]
    pub fn lanes_wanted(&self) -> usize {
        // Relaxed, with no partner: a launch copes with any number.
        self.lanes_wanted.load(Ordering::Relaxed) as usize
    }

    pub(super) fn set_lanes_wanted(&self, lanes: u32) {
        // Relaxed: see `lanes_wanted`.
        self.lanes_wanted.store(lanes, Ordering::Relaxed);
    }

    /// The counters in which lanes report their progress.
    #[inline]
    pub fn progress(&self) -> &[SignalRef] {
        &self.counters[..self.counters.len() / 2]
    }

    /// The signals by which lane 0 starts the others.
    #[inline]
    pub fn starts(&self) -> &[SignalRef] {
        &self.counters[self.counters.len() / 2..]
    }
}

impl State {
    pub fn widest(&self) -> u32 {
        self.blocks_by_lanes.iter().rposition(|&blocks| blocks > 0).unwrap_or(1) as u32
    }
}
