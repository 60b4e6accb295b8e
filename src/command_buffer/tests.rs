//! The tuner's choices, on times that are made up so that no machine can sway them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::block::BlockState;
use super::{Block, Lanes, Shape, StrandId, Target};
use crate::plan::Dag;
use crate::signal::SignalStore;

const NODES: usize = 8;
const WORKERS: usize = 2;
const QUEUES: usize = 8 * WORKERS;
/// What calling and joining a lane takes.
const LANE_NANOS: usize = 1000;

/// The lanes after each of 200 passes of independent nodes, which take `node_nanos` of the pass.
fn lanes_chosen(node_nanos: impl Fn(usize) -> usize) -> Vec<usize> {
    lanes_chosen_on(|_| WORKERS, node_nanos)
}

/// The same, on a machine that has `free_cores` in the pass.
fn lanes_chosen_on(
    free_cores: impl Fn(usize) -> usize,
    node_nanos: impl Fn(usize) -> usize,
) -> Vec<usize> {
    let target = Target {
        indirect: true,
        cheap_waits: true,
        workers: WORKERS,
        queues: QUEUES,
        ring_size: 64,
        max_signals: 64,
        signals: SignalStore::new(None),
    };
    let shape = Shape {
        dag: Dag::from_edges(NODES, std::iter::empty()),
        nodes: (0..NODES as u32).collect(),
        slots: vec![1; NODES],
        costs: vec![1.0; NODES],
    };
    let block = Arc::new(Block::new(shape, StrandId::MAIN, 0));
    let (first, counters) =
        (target.first_plan(&block, Lanes::Auto), target.signals.lease(QUEUES).unwrap());
    let mut state = BlockState::new(&block, first, target.wiring(&counters), |_, _| {});
    let run = |nth| {
        let (lanes, each) = (block.plan().lanes, node_nanos(nth));
        let whole = NODES * each / lanes.min(free_cores(nth)) + (lanes - 1) * LANE_NANOS;
        let pass = state.begin(QUEUES, &counters, false);
        for &packet in state.active().at.iter().filter(|_| !pass.times.is_null()) {
            // SAFETY: the pass has a time for each packet. Relaxed: there is one thread.
            unsafe { &*pass.times.add(packet as usize) }.store(each as u32, Ordering::Relaxed);
        }
        if pass.is_timed {
            state.end(whole as u64, &counters);
        }
        block.plan().lanes
    };
    (0..200).map(run).collect()
}

#[track_caller]
fn assert_settles_on(lanes: usize, chosen: &[usize]) {
    assert!(chosen[31..].iter().all(|&each| each == lanes), "{chosen:?}");
}

#[test]
fn trivial_nodes_settle_on_one_lane() {
    assert_settles_on(1, &lanes_chosen(|_| 20));
}

#[test]
fn trivial_nodes_settle_on_one_lane_although_profiling_was_disturbed() {
    assert_settles_on(1, &lanes_chosen(|pass| if (3..6).contains(&pass) { 5000 } else { 20 }));
}

#[test]
fn costly_nodes_stay_spread_and_never_try_one_lane() {
    let chosen = lanes_chosen(|_| 50_000);
    assert_settles_on(WORKERS, &chosen);
    assert!(!chosen.contains(&1), "{chosen:?}");
}

#[test]
fn costly_nodes_take_one_lane_once_the_other_core_is_busy() {
    let chosen = lanes_chosen_on(|pass| if pass < 50 { WORKERS } else { 1 }, |_| 50_000);
    assert_settles_on(WORKERS, &chosen[..50]);
    assert_settles_on(1, &chosen[58..]);
}

#[test]
fn long_passes_are_spread_again_soon_after_the_other_core_is_free() {
    let chosen = lanes_chosen_on(|pass| if pass < 40 { 1 } else { WORKERS }, |_| 5_000_000);
    assert_settles_on(1, &chosen[..40]);
    assert_settles_on(WORKERS, &chosen[50..]);
}
