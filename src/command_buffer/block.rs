//! A block is a set of device nodes that is planned as a whole, and ends by joining its lanes.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};

use super::StrandId;
use super::lanes::FirstPlan;
use super::tuner::{CandidatePlans, Timing, Tuner};
use super::variant::{Variant, Wiring};
use crate::aql::Packet;
use crate::plan::{Dag, Placed, Plan};
use crate::signal::SignalRef;
use crate::sync::lock;

/// A block's vertices, numbered so that every edge leads to a higher one.
pub(crate) struct Shape {
    pub dag: Dag,
    /// The node that each vertex stands for.
    pub nodes: Vec<u32>,
    /// How many packets each vertex may own. One with none is virtual.
    pub slots: Vec<u8>,
    /// Cost hints, which are 0 just for virtual vertices.
    pub costs: Vec<f32>,
}

impl Shape {
    #[inline]
    pub fn slots_of(&self, vertex: u32) -> usize {
        self.slots[vertex as usize].into()
    }
}

/// What anyone may know of a block.
pub(crate) struct Block {
    pub shape: Shape,
    /// The strand that runs it, and its number among that strand's blocks.
    pub strand: StrandId,
    pub index: u32,
    /// The plan in use, once there is one.
    plan: Mutex<Option<Arc<Plan>>>,
}

impl Block {
    pub fn new(shape: Shape, strand: StrandId, index: u32) -> Self {
        Self { shape, strand, index, plan: Mutex::default() }
    }

    pub fn plan(&self) -> Arc<Plan> {
        lock(&self.plan).clone().expect("a command buffer's blocks are planned")
    }
}

/// A block's packets, which only its strand's [`Replay`](super::Replay) guard may touch.
pub(super) struct BlockState {
    block: Arc<Block>,
    /// The plans that have been tried. Updates reach them all, so that switching costs nothing.
    variants: Vec<Variant>,
    active: usize,
    tuner: Option<Box<Tuner>>,
    /// The active variant's packets, if it has one lane.
    only_lane: Option<*const [Packet]>,
    /// Whether each node's packets have only ever been dispatches of one workgroup.
    is_simple: bool,
}

fn only_lane(variant: &Variant) -> Option<*const [Packet]> {
    let packets = std::ptr::slice_from_raw_parts(variant.packets.as_ptr(), variant.packets.len());
    (variant.plan.lanes == 1).then_some(packets)
}

/// One execution of a block.
#[derive(Clone, Copy)]
pub(crate) struct Pass {
    pub variant: *const Variant,
    pub is_timed: bool,
    /// It is one lane, and all its packets are known to be dispatches of one workgroup.
    pub is_simple: bool,
    /// Where to note each packet's nanoseconds, by its position; or null.
    pub times: *const AtomicU32,
}

impl BlockState {
    /// `fill` writes a node's packets.
    pub fn new(
        block: &Arc<Block>,
        FirstPlan { plan, tuner, .. }: FirstPlan,
        wiring: Wiring<'_>,
        mut fill: impl FnMut(u32, &mut [Packet]),
    ) -> Self {
        let (shape, plan) = (&block.shape, Arc::new(plan));
        *lock(&block.plan) = Some(Arc::clone(&plan));
        let fill = |vertex, slots: &mut _| fill(shape.nodes[vertex as usize], slots);
        let first = Variant::new(shape, plan, wiring, fill);
        let slots = |placed: &Placed| first.slots(shape, placed.vertex);
        let is_simple =
            first.plan.order.iter().flat_map(slots).all(Packet::is_dispatch_of_one_group);
        Self {
            block: Arc::clone(block),
            is_simple,
            only_lane: only_lane(&first),
            variants: vec![first],
            active: 0,
            tuner,
        }
    }

    pub fn freeze(&mut self) {
        self.tuner.iter_mut().for_each(|tuner| tuner.freeze());
    }

    pub fn is_tuned(&self) -> bool {
        self.tuner.is_some()
    }

    #[inline]
    pub fn active(&self) -> &Variant {
        &self.variants[self.active]
    }

    /// See [`Replay::plain_pass`](super::Replay::plain_pass).
    #[inline(always)]
    pub fn plain_pass(&mut self) -> Option<(&[Packet], bool)> {
        let packets = self.only_lane?;
        let is_untimed = self.tuner.as_mut().is_none_or(|tuner| tuner.skips_pass());
        // SAFETY: `end` renews the pointer whenever the variants change.
        is_untimed.then(|| (unsafe { &*packets }, self.is_simple))
    }

    /// Chooses the packets for a pass over at most `lanes` queues.
    #[inline]
    pub fn begin(&mut self, lanes: usize, counters: &[SignalRef], is_traced: bool) -> Pass {
        let untimed = |variant: &Variant| Pass {
            variant,
            is_timed: false,
            is_simple: self.is_simple && variant.plan.lanes == 1,
            times: std::ptr::null(),
        };
        let variant = &self.variants[self.active];
        let Some(tuner) = &mut self.tuner else { return untimed(variant) };
        if variant.plan.lanes > lanes {
            let mut all =
                Variants { shape: &self.block.shape, variants: &mut self.variants, counters };
            let fitting = all.widest_within(lanes);
            return untimed(&self.variants[fitting]);
        }
        match tuner.timing(is_traced) {
            Timing::Off => untimed(variant),
            Timing::Whole => Pass { is_timed: true, ..untimed(variant) },
            Timing::EachNode => {
                Pass { is_timed: true, times: tuner.times(variant), ..untimed(variant) }
            }
        }
    }

    /// Learns from a timed pass. Returns the lanes of the plan before and after.
    pub fn end(&mut self, nanos: u64, counters: &[SignalRef]) -> (usize, usize) {
        let lanes_before = self.active().plan.lanes;
        let tuner = self.tuner.as_mut().expect("only a tuner asks for timing");
        let mut all = Variants { shape: &self.block.shape, variants: &mut self.variants, counters };
        if let Some(next) = tuner.observe(nanos as f32, &mut all) {
            (self.active, self.only_lane) = (next, only_lane(&self.variants[next]));
            *lock(&self.block.plan) = Some(Arc::clone(&self.variants[next].plan));
        }
        (lanes_before, self.active().plan.lanes)
    }

    /// Gives a vertex new packets, under the barrier bits and signals of the old.
    pub fn patch(&mut self, vertex: u32, packets: &[[u64; 8]]) {
        for variant in &mut self.variants {
            for (nth, slot) in variant.slots_mut(&self.block.shape, vertex).iter_mut().enumerate() {
                let packet = packets.get(nth).copied().map_or(Packet::NO_OP, Packet::from_words);
                self.is_simple &= packet.is_dispatch_of_one_group();
                *slot =
                    packet.with_barrier(slot.header().barrier()).with_completion(slot.completion());
            }
        }
    }
}

struct Variants<'a> {
    shape: &'a Shape,
    variants: &'a mut Vec<Variant>,
    counters: &'a [SignalRef],
}

impl Variants<'_> {
    /// For a launch that was published before the tuner asked for more lanes.
    #[cold]
    fn widest_within(&mut self, lanes: usize) -> usize {
        let widths = self.variants.iter().map(|variant| variant.plan.lanes).enumerate();
        let widest = widths.filter(|&(_, width)| width <= lanes).max_by_key(|&(_, width)| width);
        widest.map_or_else(|| self.adopt(Plan::serial(&self.shape.costs), None), |(index, _)| index)
    }
}

impl CandidatePlans for Variants<'_> {
    fn shape(&self) -> &Shape {
        self.shape
    }

    fn variant(&self, index: usize) -> &Variant {
        &self.variants[index]
    }

    fn adopt(&mut self, plan: Plan, replacing: Option<usize>) -> usize {
        let first = &self.variants[0];
        let copy = |vertex: u32, slots: &mut [Packet]| {
            let source = first.slots(self.shape, vertex);
            slots.iter_mut().zip(source).for_each(|(slot, from)| *slot = from.with_completion(0));
        };
        let variant =
            Variant::new(self.shape, Arc::new(plan), Wiring::Counters(self.counters), copy);
        match replacing {
            Some(index) => self.variants[index] = variant,
            None => self.variants.push(variant),
        }
        replacing.unwrap_or(self.variants.len() - 1)
    }
}
