//! An exec's packets and arguments, and the steps in which a launch runs them.
//!
//! A *strand* is a list of steps that run one after another. A launch runs the main strand. Where
//! steps may overlap, that has a *fork*, which runs a graph of other strands and ends when all have.
//!
//! All that changes in a command buffer does so through a [`Replay`] guard, with no lock.

mod block;
mod catalog;
mod chain_tuner;
mod code;
mod lanes;
mod patch;
mod replay;
mod strand;
#[cfg(test)]
mod tests;
mod tuner;
mod variant;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use block::{Block, Pass, Shape};
pub(crate) use catalog::{Catalog, describe, through_bodies};
pub(crate) use chain_tuner::{Link, Order};
pub use code::Resources;
pub(crate) use code::{Code, Failure, Pace, Tag, Verdict};
pub use lanes::Lanes;
pub(crate) use lanes::Target;
pub(crate) use patch::{Footprint, Patch, Use};
pub(crate) use replay::{Replay, condition_packet};
pub(crate) use strand::{Links, Step, Strand, StrandId, StrandOutline};
pub(crate) use variant::{EXIT, Segment, Variant, Wiring, with_signals};

use crate::aql::Packet;
use crate::error::Result;
use crate::kernarg::KernargPool;

/// Where a node's packets are.
#[derive(Clone, Copy)]
pub(crate) enum PacketLocation {
    Nowhere,
    /// In one of [`CommandBuffer::blocks`].
    Block {
        block: u32,
        vertex: u32,
    },
    /// Outside any lane, for a step to read.
    Loose {
        strand: StrandId,
        index: u32,
    },
}

/// All of a command buffer but its packets.
pub(crate) struct Partition {
    /// The main strand comes first.
    pub strands: Vec<StrandOutline>,
    /// In an order that keeps every edge.
    pub blocks: Vec<Block>,
    pub locations: Vec<PacketLocation>,
}

pub(crate) struct CommandBuffer {
    pub catalog: Arc<Catalog>,
    pub kernargs: Arc<KernargPool>,
    pub main: Strand,
    forked: Vec<Strand>,
    pub blocks: Vec<Arc<Block>>,
    pub locations: Vec<PacketLocation>,
    /// By node, for dispatches that workers may split.
    pub paces: Box<[Pace]>,
    /// By node, or empty if no dispatches may run depth first.
    pub links: Box<[Link]>,
    /// How many queues a fork may spread its strands over.
    pub fork_queues: usize,
    /// Whether queues get indirect packets rather than copies.
    pub is_indirect: bool,
    /// Whether it is one block, with no fixed plan.
    is_one_tuned_block: bool,
    /// Relaxed, with no partner: a launch that misses it only tunes once more.
    is_frozen: AtomicBool,
    is_one_block: bool,
    /// Relaxed: it is set before a launch is submitted, and read under the engine's lock.
    may_wait: AtomicBool,
}

impl CommandBuffer {
    /// Plans every block and lays its packets out. `fill` writes a node's packets.
    pub fn new(
        Partition { strands, blocks, locations }: Partition,
        catalog: Arc<Catalog>,
        kernargs: Arc<KernargPool>,
        (target, lanes): (&Target, Lanes),
        mut fill: impl FnMut(u32, &mut [Packet]),
    ) -> Result<Self> {
        let blocks: Vec<_> = blocks.into_iter().map(Arc::new).collect();
        let mut strands = strands
            .into_iter()
            .map(|outline| Strand::new(outline, &blocks, (target, lanes), &mut fill));
        let mut main = strands.next().expect("there is a main strand")?;
        let is_one_block = matches!(main.steps[..], [Step::Block(_)]);
        Ok(Self {
            catalog,
            kernargs,
            is_one_tuned_block: is_one_block && main.is_tuned(),
            is_frozen: AtomicBool::new(false),
            links: Box::default(),
            main,
            forked: strands.collect::<Result<_>>()?,
            blocks,
            paces: locations.iter().map(|_| Pace::default()).collect(),
            locations,
            fork_queues: target.fork_queues(lanes),
            is_indirect: target.indirect,
            is_one_block,
            may_wait: AtomicBool::new(false),
        })
    }

    /// Whether a launch is one block, which may be queued behind earlier work.
    #[inline]
    pub fn is_one_block(&self) -> bool {
        self.is_one_block
    }

    /// Whether it has, or has had, a kernel that [may wait](Code::may_wait).
    #[inline]
    pub fn may_wait(&self) -> bool {
        self.may_wait.load(Ordering::Relaxed)
    }

    pub fn note_waiting_kernel(&self) {
        self.may_wait.store(true, Ordering::Relaxed);
    }

    /// Whether a launch may take fewer queues than are wanted.
    #[inline]
    pub fn may_narrow(&self) -> bool {
        self.is_one_tuned_block && !self.is_frozen()
    }

    /// Ends all tuning.
    pub fn freeze(&self) {
        self.is_frozen.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_frozen(&self) -> bool {
        self.is_frozen.load(Ordering::Relaxed)
    }

    pub fn strand_count(&self) -> usize {
        1 + self.forked.len()
    }

    #[inline]
    pub fn strand(&self, id: StrandId) -> &Strand {
        id.index().checked_sub(1).map_or(&self.main, |index| &self.forked[index])
    }
}
