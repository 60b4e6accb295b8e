//! The tuner's choices, on a made-up machine whose times are exact.

use std::sync::Arc;

use super::*;
use crate::plan::Dag;

const NODES: usize = 8;
const WORKERS: usize = 2;
const FORK_NANOS: f32 = 500.0;

/// A block of independent nodes with equal hints.
struct Block {
    shape: Shape,
    variants: Vec<Variant>,
}

impl CandidatePlans for Block {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn variant(&self, index: usize) -> &Variant {
        &self.variants[index]
    }

    fn adopt(&mut self, plan: Plan, _: Option<usize>) -> usize {
        let (packets, at) = (vec![Packet::NO_OP; NODES], (0..NODES as u32).collect());
        self.variants.push(Variant { plan: Arc::new(plan), packets, at, segments: Vec::new() });
        self.variants.len() - 1
    }
}

struct Machine {
    tuner: Tuner,
    block: Block,
    active: usize,
    node_nanos: [u32; NODES],
    has_one_free_core: bool,
}

impl Machine {
    fn new(node_nanos: [u32; NODES]) -> Self {
        let shape = Shape {
            dag: Dag::from_edges(NODES, std::iter::empty()),
            nodes: (0..NODES as u32).collect(),
            slots: vec![1; NODES],
            costs: vec![1.0; NODES],
        };
        let tuner = Tuner::new(WORKERS, WORKERS);
        let mut block = Block { shape, variants: Vec::new() };
        let active = block.adopt(tuner.plan(Kind::Spread, &block.shape), None);
        Self { tuner, block, active, node_nanos, has_one_free_core: false }
    }

    fn plan(&self) -> &Plan {
        &self.block.variants[self.active].plan
    }

    fn pass_nanos(&self) -> f32 {
        let mut lanes = [0; WORKERS];
        for placed in &self.plan().order {
            let core = if self.has_one_free_core { 0 } else { placed.lane as usize };
            lanes[core] += self.node_nanos[placed.vertex as usize];
        }
        lanes[0].max(lanes[1]) as f32 + FORK_NANOS * (self.plan().lanes - 1) as f32
    }

    /// Returns how many of the passes had one lane.
    fn run(&mut self, passes: usize) -> usize {
        let mut serial = 0;
        for _ in 0..passes {
            serial += usize::from(self.plan().lanes == 1);
            match self.tuner.timing(false) {
                Timing::Off => continue,
                Timing::Whole => {}
                Timing::EachNode => self.tuner.times = self.node_nanos.map(AtomicU32::new).into(),
            }
            let next = self.tuner.observe(self.pass_nanos(), &mut self.block);
            self.active = next.unwrap_or(self.active);
        }
        serial
    }

    fn settled(mut self) -> Self {
        self.run(4 * PASSES);
        self
    }
}

#[test]
fn trivial_nodes_stay_on_one_lane() {
    assert_eq!(Machine::new([5; NODES]).settled().run(10_000), 10_000);
}

#[test]
fn one_lane_gets_another_trial_if_its_first_was_disturbed() {
    let mut machine = Machine::new([5; NODES]);
    machine.run(2 * PASSES);
    machine.node_nanos = [1000; NODES];
    assert_eq!(machine.run(PASSES), PASSES);
    machine.node_nanos = [5; NODES];
    assert_eq!(machine.run(100), 0);
    machine.run(FIRST_RETRY as usize);
    assert_eq!(machine.run(1000), 1000);
}

#[test]
fn long_nodes_never_try_one_lane() {
    assert_eq!(Machine::new([20_000; NODES]).run(10_000), 0);
}

#[test]
fn measured_costs_correct_the_hints() {
    let mut costs = [10_000; NODES];
    costs[3] = 70_000;
    let machine = Machine::new(costs);
    assert_eq!(machine.pass_nanos(), 100_000.0 + FORK_NANOS);
    assert_eq!(machine.settled().pass_nanos(), 70_000.0 + FORK_NANOS);
}

#[test]
fn the_plan_follows_nodes_that_grow_and_shrink() {
    let mut machine = Machine::new([5; NODES]).settled();
    for (nanos, serial_passes) in [(20_000, 0), (5, 1000)] {
        machine.node_nanos = [nanos; NODES];
        machine.run(128);
        assert_eq!(machine.run(1000), serial_passes, "nodes of {nanos} ns");
    }
}

#[test]
fn a_few_slow_passes_change_nothing() {
    let mut machine = Machine::new([5; NODES]).settled();
    for _ in 0..200 {
        machine.node_nanos = [20_000; NODES];
        assert_eq!(machine.run(DRIFT_SAMPLES as usize - 1), DRIFT_SAMPLES as usize - 1);
        machine.node_nanos = [5; NODES];
        assert_eq!(machine.run(10), 10);
    }
}

#[test]
fn one_lane_is_not_doubted_for_getting_faster() {
    let mut machine = Machine::new([20_000; NODES]);
    machine.has_one_free_core = true;
    let mut machine = machine.settled();
    machine.node_nanos = [10_000; NODES];
    assert_eq!(machine.run(200), 200);
}

#[test]
fn lanes_are_given_up_on_a_busy_machine_and_come_back() {
    let mut machine = Machine::new([20_000; NODES]).settled();
    machine.has_one_free_core = true;
    assert!(machine.run(10_000) > 9_900);
    machine.has_one_free_core = false;
    machine.run((LONGEST_RETRY_NANOS / machine.pass_nanos()) as usize + 4 * PASSES);
    assert_eq!(machine.run(1000), 0);
}

#[test]
fn a_frozen_plan_stays_even_if_a_trial_was_running() {
    for passes_since_the_change in [0, 66, 72, 75] {
        let mut machine = Machine::new([5; NODES]).settled();
        machine.node_nanos = [20_000; NODES];
        machine.run(passes_since_the_change);
        machine.tuner.freeze();
        machine.run(MAX_UNSAMPLED as usize + 1);
        let (variants, lanes) = (machine.block.variants.len(), machine.plan().lanes);
        for nanos in [5, 20_000] {
            machine.node_nanos = [nanos; NODES];
            assert_eq!(machine.run(1000), if lanes == 1 { 1000 } else { 0 });
        }
        assert_eq!(machine.block.variants.len(), variants);
    }
}
