//! A block is a run of device nodes that is planned as a whole and ends by joining its lanes.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};

use super::capture::{Captured, Wiring};
use super::tuner::{Bench, Timing, Tuner};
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

pub(crate) struct Block {
    pub shape: Shape,
    /// The plan in use, for those who do not hold the command buffer.
    plan: Mutex<Arc<Plan>>,
    running: UnsafeCell<Running>,
}

struct Running {
    /// The plans that have been tried. Updates reach them all, so that switching costs nothing.
    variants: Vec<Captured>,
    active: usize,
    tuner: Option<Box<Tuner>>,
    /// The active variant's packets, if it has one lane.
    only_lane: Option<*const [Packet]>,
    /// Whether each node's packets have only ever been dispatches of one workgroup.
    is_simple: bool,
}

fn only_lane(captured: &Captured) -> Option<*const [Packet]> {
    let packets = std::ptr::slice_from_raw_parts(captured.packets.as_ptr(), captured.packets.len());
    (captured.plan.lanes == 1).then_some(packets)
}

/// One execution of a block.
#[derive(Clone, Copy)]
pub(crate) struct Pass {
    pub captured: *const Captured,
    pub is_timed: bool,
    /// It is one lane, and all its packets are known to be dispatches of one workgroup.
    pub is_simple: bool,
    /// Where to note each packet's nanoseconds, by its position; or null.
    pub times: *const AtomicU32,
}

impl Block {
    pub fn new(shape: Shape, first: Captured, tuner: Option<Box<Tuner>>) -> Self {
        let plan = Mutex::new(Arc::clone(&first.plan));
        let slots = |placed: &Placed| first.slots(&shape, placed.vertex);
        let is_simple =
            first.plan.order.iter().flat_map(slots).all(Packet::is_dispatch_of_one_group);
        Self {
            shape,
            plan,
            running: Running {
                is_simple,
                only_lane: only_lane(&first),
                variants: vec![first],
                active: 0,
                tuner,
            }
            .into(),
        }
    }

    pub fn plan(&self) -> Arc<Plan> {
        Arc::clone(&lock(&self.plan))
    }

    /// # Safety
    /// The caller holds the command buffer.
    #[inline]
    pub unsafe fn active(&self) -> &Captured {
        // SAFETY: only the command buffer's holder changes it.
        let running = unsafe { &*self.running.get() };
        &running.variants[running.active]
    }

    /// The packets of the next pass, if it is of one lane and nobody is timing it. With them,
    /// whether all are known to be dispatches of one workgroup.
    ///
    /// # Safety
    /// The caller holds the command buffer, and no lane is running.
    #[inline(always)]
    pub unsafe fn plain_pass(&self) -> Option<(&[Packet], bool)> {
        // SAFETY: nobody else is looking.
        let running = unsafe { &mut *self.running.get() };
        let packets = running.only_lane?;
        let is_untimed = running.tuner.as_mut().is_none_or(|tuner| tuner.skips_pass());
        // SAFETY: `end` renews the pointer whenever the variants change.
        is_untimed.then(|| (unsafe { &*packets }, running.is_simple))
    }

    /// Chooses the packets for a pass over at most `lanes` queues.
    ///
    /// # Safety
    /// The caller holds the command buffer, and no lane is running.
    #[inline]
    pub unsafe fn begin(&self, lanes: usize, counters: &[SignalRef], is_traced: bool) -> Pass {
        // SAFETY: nobody else is looking.
        let running = unsafe { &mut *self.running.get() };
        let untimed = |captured: &Captured| Pass {
            captured,
            is_timed: false,
            is_simple: running.is_simple && captured.plan.lanes == 1,
            times: std::ptr::null(),
        };
        let captured = &running.variants[running.active];
        let Some(tuner) = &mut running.tuner else { return untimed(captured) };
        if captured.plan.lanes > lanes {
            let mut bench =
                Variants { shape: &self.shape, variants: &mut running.variants, counters };
            let fitting = bench.widest_within(lanes);
            return untimed(&running.variants[fitting]);
        }
        match tuner.timing(is_traced) {
            Timing::Off => untimed(captured),
            Timing::Whole => Pass { is_timed: true, ..untimed(captured) },
            Timing::EachNode => {
                Pass { is_timed: true, times: tuner.times(captured), ..untimed(captured) }
            }
        }
    }

    /// Learns from a timed pass. Returns the lanes of the plan before and after.
    ///
    /// # Safety
    /// As for [`Block::begin`].
    pub unsafe fn end(&self, nanos: u64, counters: &[SignalRef]) -> (usize, usize) {
        // SAFETY: nobody else is looking.
        let Running { variants, active, tuner, only_lane: lane, .. } =
            unsafe { &mut *self.running.get() };
        let lanes_before = variants[*active].plan.lanes;
        let tuner = tuner.as_mut().expect("only a tuner asks for timing");
        let mut bench = Variants { shape: &self.shape, variants, counters };
        if let Some(next) = tuner.observe(nanos as f32, &mut bench) {
            (*active, *lane) = (next, only_lane(&variants[next]));
            *lock(&self.plan) = Arc::clone(&variants[next].plan);
        }
        (lanes_before, variants[*active].plan.lanes)
    }

    /// Gives a vertex new packets, under the barrier bits and signals of the old.
    ///
    /// # Safety
    /// As for [`Block::begin`].
    pub unsafe fn patch(&self, vertex: u32, packets: &[[u64; 8]]) {
        // SAFETY: nobody else is looking.
        let Running { variants, is_simple, .. } = unsafe { &mut *self.running.get() };
        for variant in variants {
            for (nth, slot) in variant.slots_mut(&self.shape, vertex).iter_mut().enumerate() {
                let packet = packets.get(nth).copied().map_or(Packet::NO_OP, Packet::from_words);
                *is_simple &= packet.is_dispatch_of_one_group();
                *slot =
                    packet.with_barrier(slot.header().barrier()).with_completion(slot.completion());
            }
        }
    }
}

struct Variants<'a> {
    shape: &'a Shape,
    variants: &'a mut Vec<Captured>,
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

impl Bench for Variants<'_> {
    fn shape(&self) -> &Shape {
        self.shape
    }

    fn variant(&self, index: usize) -> &Captured {
        &self.variants[index]
    }

    fn adopt(&mut self, plan: Plan, replacing: Option<usize>) -> usize {
        let first = &self.variants[0];
        let copy = |vertex: u32, slots: &mut [Packet]| {
            let source = first.slots(self.shape, vertex);
            slots.iter_mut().zip(source).for_each(|(slot, from)| *slot = from.with_completion(0));
        };
        let captured =
            Captured::new(self.shape, Arc::new(plan), Wiring::Counters(self.counters), copy);
        match replacing {
            Some(index) => self.variants[index] = captured,
            None => self.variants.push(captured),
        }
        replacing.unwrap_or(self.variants.len() - 1)
    }
}
