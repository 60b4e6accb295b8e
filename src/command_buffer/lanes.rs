//! How many lanes a block starts with.

use std::sync::Arc;

use super::tuner::Tuner;
use super::{Block, Shape, StrandId, Wiring};
use crate::plan::{Plan, WaitCost};
use crate::signal::{SignalRef, SignalStore};

const MAX_AUTOMATIC_LANES: usize = 64;

/// How an exec's nodes are spread over queues. Counts are clamped to the device's pool.
///
/// ```
/// # use aqlgraph::{Device, Graph, Lanes};
/// let device = Device::cpu()?;
/// let mut graph = Graph::new(&device);
/// for _ in 0..6 {
///     graph.fill(&device.zeros(1)?, 1u8)?;
/// }
/// assert_eq!(graph.instantiate_with(Lanes::AtMost(3))?.plan()?.lanes().len(), 3);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lanes {
    /// The engine chooses: on the CPU by the time that launches take, and on a GPU by cost hints.
    #[default]
    Auto,
    /// Branches are spread over this many queues, whatever they cost. 0: one for each branch.
    AtMost(usize),
    /// One queue, with the barrier bit cleared on packets that may overlap those before them.
    Overlapped,
}

impl From<usize> for Lanes {
    fn from(lanes: usize) -> Self {
        Self::AtMost(lanes)
    }
}

/// What planning needs to know of a device.
pub(crate) struct Target {
    pub indirect: bool,
    pub cheap_waits: bool,
    pub workers: usize,
    pub queues: usize,
    pub ring_size: usize,
    pub max_signals: usize,
    pub signals: Arc<SignalStore>,
}

pub(super) struct FirstPlan {
    pub plan: Plan,
    pub tuner: Option<Box<Tuner>>,
    /// The most lanes that the block may ever have.
    pub most_lanes: usize,
}

impl Target {
    pub fn wiring<'a>(&self, counters: &'a [SignalRef]) -> Wiring<'a> {
        match self.indirect {
            true => Wiring::Counters(counters),
            false => Wiring::Pool { ring_size: self.ring_size, max_signals: self.max_signals },
        }
    }

    /// How many queues the strands of a fork may be spread over.
    pub(super) fn fork_queues(&self, lanes: Lanes) -> usize {
        match lanes {
            Lanes::Auto | Lanes::AtMost(0) => self.queues,
            Lanes::AtMost(lanes) => lanes.min(self.queues),
            Lanes::Overlapped => 1,
        }
    }

    pub(super) fn first_plan(&self, block: &Block, lanes: Lanes) -> FirstPlan {
        let Shape { dag, costs, .. } = &block.shape;
        let pool = self.queues.min(costs.len());
        // A forked block leaves queues for the strands beside it.
        let for_each_worker = if block.strand == StrandId::MAIN { 8 } else { 2 };
        let automatic = pool.min(MAX_AUTOMATIC_LANES).min(for_each_worker * self.workers);
        let spread = |lanes| match self.indirect {
            true => Plan::spread(dag, costs, lanes, WaitCost::relative_to(costs)),
            false => Plan::frugal(dag, costs, lanes),
        };
        let plan = match lanes {
            Lanes::Auto if self.cheap_waits => spread(self.workers.min(automatic)),
            Lanes::Auto => Plan::cautious(dag, costs, self.workers.min(automatic)),
            Lanes::AtMost(0) => spread(pool),
            Lanes::AtMost(lanes) => spread(lanes.min(pool)),
            Lanes::Overlapped => Plan::overlapped(dag, costs),
        };
        let is_tuned = lanes == Lanes::Auto && self.indirect && plan.lanes > 1;
        FirstPlan {
            tuner: is_tuned.then(|| Box::new(Tuner::new(self.workers, automatic))),
            most_lanes: if is_tuned { automatic } else { plan.lanes },
            plan,
        }
    }
}
