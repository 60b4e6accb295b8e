//! An exec's captured packets and arguments, and the order of steps in which a launch runs them.
//!
//! Launches of one exec never overlap, so at any moment one party *holds* the command buffer: the
//! launch that is running it or, where packets are copied through the rings, the thread publishing
//! it. Only the holder patches packets or changes plans, and it needs no lock to do so.

mod block;
mod capture;
mod catalog;
mod code;
mod lanes;
mod patch;
#[cfg(test)]
mod tests;
mod tuner;

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

pub(crate) use block::{Block, Pass, Shape};
pub(crate) use capture::{Captured, EXIT, Segment, Wiring, with_signals};
pub(crate) use catalog::{Catalog, describe, through_bodies};
pub(crate) use code::{Code, Failure, Pace, Tag, Verdict};
pub use lanes::Lanes;
pub(crate) use lanes::Target;
pub(crate) use patch::{Footprint, Patch, Use};

use crate::aql::{AgentDispatch, Body, Packet, Scope};
use crate::error::Result;
use crate::kernarg::KernargPool;
use crate::signal::{SignalLease, SignalRef};

/// Each step begins when the one before has ended.
#[derive(Clone)]
pub(crate) enum Step {
    Block(u32),
    /// Runs this loose packet on a host thread.
    Host(u32),
    /// Completes the launch's next event record.
    Record,
    /// Waits for what the launch bound its `_`th event wait to.
    Wait(u32),
    /// Reads the value that a loose packet names, and goes to that arm.
    Branch {
        condition: u32,
        arms: Box<[u32]>,
        otherwise: u32,
    },
    Jump(u32),
}

/// Where a node's packets are.
#[derive(Clone, Copy)]
pub(crate) enum PacketLocation {
    Nowhere,
    Block {
        block: u32,
        vertex: u32,
    },
    /// Outside any lane, for a step to read.
    Loose(u32),
}

/// All of a command buffer but its packets.
pub(crate) struct Partition {
    pub steps: Vec<Step>,
    pub shapes: Vec<Shape>,
    pub locations: Vec<PacketLocation>,
    /// The node of each loose packet.
    pub loose_nodes: Vec<u32>,
}

pub(crate) struct CommandBuffer {
    pub catalog: Arc<Catalog>,
    pub kernargs: Arc<KernargPool>,
    pub steps: Vec<Step>,
    pub blocks: Vec<Block>,
    pub locations: Vec<PacketLocation>,
    /// By node, for dispatches that workers may share.
    pub paces: Box<[Pace]>,
    /// Whether queues get indirect packets rather than copies.
    pub is_indirect: bool,
    /// Whether a launch may take fewer queues than are wanted: it is one block, with no fixed plan.
    pub may_narrow: bool,
    loose: Box<[UnsafeCell<Packet>]>,
    /// For each lane a progress counter, and then for each lane the signal that calls it to run.
    counters: SignalLease,
    /// The widest plan in use, and how many blocks are at each width.
    lanes_wanted: AtomicU32,
    blocks_by_lanes: UnsafeCell<Vec<u32>>,
    /// What the lanes that were last called are to run.
    pub called_for: UnsafeCell<Option<Pass>>,
}

// SAFETY: only the holder touches the cells, or lanes that it has called and not yet joined.
unsafe impl Send for CommandBuffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for CommandBuffer {}

impl CommandBuffer {
    /// Plans and captures every block. `fill` writes a node's packets.
    pub fn new(
        partition: Partition,
        catalog: Arc<Catalog>,
        kernargs: Arc<KernargPool>,
        (target, lanes): (&Target, Lanes),
        mut fill: impl FnMut(u32, &mut [Packet]),
    ) -> Result<Self> {
        let Partition { steps, shapes, locations, loose_nodes } = partition;
        let planned: Vec<_> = shapes.iter().map(|shape| target.first_plan(shape, lanes)).collect();
        let most_lanes = planned.iter().map(|first| first.most_lanes).max().unwrap_or(1);
        let may_narrow = matches!(steps[..], [Step::Block(_)]) && planned[0].tuner.is_some();
        let needs_counters = target.indirect && most_lanes > 1;
        let counters = target.signals.lease(if needs_counters { 2 * most_lanes } else { 0 })?;
        let mut blocks_by_lanes = vec![0; most_lanes + 1];
        let capture = |(shape, first): (Shape, lanes::FirstPlan)| {
            blocks_by_lanes[first.plan.lanes] += 1;
            let fill = |vertex, slots: &mut _| fill(shape.nodes[vertex as usize], slots);
            let captured =
                Captured::new(&shape, Arc::new(first.plan), target.wiring(&counters), fill);
            Block::new(shape, captured, first.tuner)
        };
        let blocks = shapes.into_iter().zip(planned).map(capture).collect();
        let loose = loose_nodes.into_iter().map(|node| {
            let mut packet = [Packet::NO_OP];
            fill(node, &mut packet);
            UnsafeCell::new(packet[0])
        });
        Ok(Self {
            catalog,
            kernargs,
            steps,
            blocks,
            paces: locations.iter().map(|_| Pace::default()).collect(),
            locations,
            is_indirect: target.indirect,
            may_narrow,
            loose: loose.collect(),
            counters,
            lanes_wanted: AtomicU32::new(widest(&blocks_by_lanes)),
            blocks_by_lanes: blocks_by_lanes.into(),
            called_for: UnsafeCell::new(None),
        })
    }

    /// Whether a launch is one block, which may be queued behind earlier work.
    #[inline]
    pub fn is_one_block(&self) -> bool {
        matches!(self.steps[..], [Step::Block(_)])
    }

    /// How many queues the next launch should take.
    #[inline]
    pub fn lanes_wanted(&self) -> usize {
        // Relaxed, with no partner: a launch copes with any number.
        self.lanes_wanted.load(Ordering::Relaxed) as usize
    }

    /// The counters in which lanes report their progress.
    #[inline]
    pub fn progress(&self) -> &[SignalRef] {
        &self.counters[..self.counters.len() / 2]
    }

    /// The signals by which lane 0 calls the others.
    #[inline]
    pub fn calls(&self) -> &[SignalRef] {
        &self.counters[self.counters.len() / 2..]
    }

    /// Tells `block` how long a timed pass took.
    ///
    /// # Safety
    /// The caller holds the command buffer, and no lane is running.
    pub unsafe fn end_timed_pass(&self, block: &Block, nanos: u64) {
        // SAFETY: the caller's promise covers both.
        let ((before, after), counts) =
            unsafe { (block.end(nanos, self.progress()), &mut *self.blocks_by_lanes.get()) };
        if before != after {
            counts[before] -= 1;
            counts[after] += 1;
            // Relaxed: see `lanes_wanted`.
            self.lanes_wanted.store(widest(counts), Ordering::Relaxed);
        }
    }

    /// # Safety
    /// The caller holds the command buffer, and no lane is running.
    pub unsafe fn apply(&self, patches: &[Patch]) {
        for Patch { node, packets, .. } in patches {
            // SAFETY: the caller's promise.
            unsafe {
                match self.locations[*node as usize] {
                    PacketLocation::Nowhere => {}
                    PacketLocation::Block { block, vertex } => {
                        self.blocks[block as usize].patch(vertex, packets)
                    }
                    PacketLocation::Loose(index) => {
                        let packet = packets.first().copied().map(Packet::from_words);
                        *self.loose[index as usize].get() = packet.unwrap_or(Packet::NO_OP);
                    }
                }
            }
        }
    }

    /// # Safety
    /// The caller holds the command buffer.
    #[inline]
    pub unsafe fn loose(&self, index: u32) -> &Packet {
        // SAFETY: only the holder writes it.
        unsafe { &*self.loose[index as usize].get() }
    }

    /// The loose packet of a branch that is decided by the `u32` at `address`.
    pub fn condition_packet(address: usize) -> Packet {
        let read = AgentDispatch { return_address: address as u64, ..AgentDispatch::default() };
        Packet::new(Body::AgentDispatch(read), Scope::System)
    }

    /// Where the value is that decides a [`Step::Branch`].
    ///
    /// # Safety
    /// The caller holds the command buffer.
    #[inline]
    pub unsafe fn condition_address(&self, condition: u32) -> usize {
        const ADDRESS_WORD: usize = 1;
        // SAFETY: the caller's promise.
        unsafe { self.loose(condition) }.to_words()[ADDRESS_WORD] as usize
    }

    /// Which step follows a [`Step::Branch`] with these fields, where the host can see its value.
    ///
    /// # Safety
    /// The caller holds the command buffer, and the steps before have ended.
    #[inline]
    pub unsafe fn decide(&self, condition: u32, arms: &[u32], otherwise: u32) -> u32 {
        // SAFETY: the node keeps its buffer alive and claimed, and its writers have ended.
        let value =
            unsafe { *std::ptr::with_exposed_provenance::<u32>(self.condition_address(condition)) };
        arms.get(value as usize).copied().unwrap_or(otherwise)
    }
}

fn widest(blocks_by_lanes: &[u32]) -> u32 {
    blocks_by_lanes.iter().rposition(|&blocks| blocks > 0).unwrap_or(1) as u32
}
