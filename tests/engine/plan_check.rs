//! Checks a plan against a recipe's brute-force order: first as nodes and waits, then as packets.

use std::collections::{HashMap, HashSet};

use aqlgraph::Plan;
use aqlgraph::aql::{Body, Condition, Packet, Scope};

use crate::recipe::{Built, Recipe, Set};

const WAITS_IN_A_BARRIER: usize = 5;

/// Each lane's nodes, each with the nodes that it waits for.
type Lanes = Vec<Vec<(usize, Set)>>;

pub fn check(plan: &Plan, recipe: &Recipe, built: &Built, indirect: bool, overlapped: bool) {
    let number = |placement: &aqlgraph::Placement| {
        (built.number(placement.node), placement.waits.iter().map(|&w| 1 << built.number(w)).sum())
    };
    let lanes: Lanes =
        plan.lanes().iter().map(|l| l.nodes().iter().map(number).collect()).collect();
    let needed: Vec<Set> = recipe.before.iter().map(|set| set & recipe.working()).collect();

    let placed = lanes.iter().flatten().map(|(node, _)| 1 << node);
    assert_eq!(placed.sum::<Set>(), recipe.working(), "each node with work is placed once");
    assert!(keeps(&lanes, &needed), "the lanes and waits break an edge: {plan:#?}");
    check_no_wait_is_spare(&lanes, &needed);
    check_closing_barriers(plan);
    check_barrier_bits(plan, &lanes, &needed, overlapped);
    // Signal numbers start again in each segment, and a side lane does not show where that is.
    if plan.segment_count() == 1 {
        check_packets_keep_order(plan, &lanes, &needed, indirect);
        check_signals_are_awaited(plan);
        check_barrier_count(plan, indirect);
    }
}

/// Whether each node starts after all that it needs. Panics if the lanes would deadlock.
fn keeps(lanes: &Lanes, needed: &[Set]) -> bool {
    // What is certain to have finished once a node has, and once a lane has got this far.
    let (mut after, mut known) = (vec![0; needed.len()], vec![0; lanes.len()]);
    let (mut rest, mut done): (Vec<_>, Set) = (lanes.iter().map(|lane| &lane[..]).collect(), 0);
    while rest.iter().any(|lane| !lane.is_empty()) {
        let is_ready = |lane: &&[(usize, Set)]| lane.first().is_some_and(|at| at.1 & !done == 0);
        let lane = rest.iter().position(is_ready).expect("the waits form no cycle");
        let &(node, waits) = rest[lane].split_off_first().unwrap();
        members(waits).for_each(|producer| known[lane] |= after[producer]);
        if needed[node] & !known[lane] != 0 {
            return false;
        }
        known[lane] |= 1 << node;
        (after[node], done) = (known[lane], done | 1 << node);
    }
    true
}

fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros())?;
        set ^= 1 << lowest;
        Some(lowest as usize)
    })
}

fn check_no_wait_is_spare(lanes: &Lanes, needed: &[Set]) {
    let mut fewer = lanes.clone();
    for (lane, nodes) in lanes.iter().enumerate() {
        for (place, &(node, waits)) in nodes.iter().enumerate() {
            for producer in members(waits) {
                fewer[lane][place].1 = waits ^ 1 << producer;
                assert!(!keeps(&fewer, needed), "node {node} need not wait for {producer}");
            }
            fewer[lane][place].1 = waits;
        }
    }
}

fn packets(plan: &Plan) -> impl Iterator<Item = &Packet> {
    plan.lanes().iter().flat_map(|lane| lane.packets())
}

/// What the packets of one node have in common. A barrier has no owner.
fn owner(packet: &Packet) -> Option<u32> {
    let Body::KernelDispatch(dispatch) = packet.body().unwrap() else { return None };
    Some(dispatch.tag as u32)
}

fn check_closing_barriers(plan: &Plan) {
    let last = plan.lanes()[0].packets().last().unwrap();
    assert_eq!(last.header().bits(), 0x1503, "a system barrier ends the launch");
    let closing = packets(plan).filter(|p| p.header().release().unwrap() == Scope::System);
    assert_eq!(closing.count(), plan.segment_count().max(1), "one barrier ends each segment");
}

/// A node has the bit exactly if it depends on one that it would otherwise overlap.
fn check_barrier_bits(plan: &Plan, lanes: &Lanes, needed: &[Set], overlapped: bool) {
    if !overlapped {
        return assert!(packets(plan).all(|packet| packet.header().barrier()));
    }
    assert_eq!((lanes.len(), plan.wait_count()), (1, 0));
    let runs = plan.lanes()[0].packets().chunk_by(|a, b| owner(a) == owner(b));
    let mut running: Set = 0;
    for (run, &(node, _)) in runs.filter(|run| owner(&run[0]).is_some()).zip(&lanes[0]) {
        // The first node follows the stream's earlier work.
        let must_wait = running == 0 || needed[node] & running != 0;
        assert_eq!(run[0].header().barrier(), must_wait, "the barrier bit of node {node}");
        running = if must_wait { 0 } else { running } | 1 << node;
    }
}

/// The signals that a barrier waits for, each with how often it must drop if it is a counter.
fn awaited(packet: &Packet) -> Vec<(u64, Option<usize>)> {
    match packet.body().unwrap() {
        Body::KernelDispatch(_) => Vec::new(),
        Body::BarrierAnd(signals) => {
            signals.iter().filter(|&&signal| signal != 0).map(|&signal| (signal, None)).collect()
        }
        Body::BarrierValue(barrier) => {
            assert_eq!((barrier.condition, barrier.mask), (Condition::Less, -1));
            vec![(barrier.signal, Some((1 - barrier.value) as usize))]
        }
        other => panic!("a lane holds {other}"),
    }
}

/// Runs the packets as a device would, and notes which nodes are certain to have finished.
fn check_packets_keep_order(plan: &Plan, lanes: &Lanes, needed: &[Set], indirect: bool) {
    let senders = |signal| packets(plan).filter(|packet| packet.completion() == signal).count();
    let mut drops: HashMap<u64, Vec<Set>> = HashMap::new();
    let mut rest: Vec<&[Packet]> = plan.lanes().iter().map(|lane| lane.packets()).collect();
    let mut nodes: Vec<_> = lanes.iter().map(|lane| lane.iter().map(|at| at.0)).collect();
    // What has finished when a lane's next packet starts, and when all its earlier ones have ended.
    let (mut started, mut ended) = (vec![0; lanes.len()], vec![0; lanes.len()]);
    while rest.iter().any(|lane| !lane.is_empty()) {
        let learnt = |packet: &Packet| {
            awaited(packet).into_iter().try_fold(0, |set: Set, (signal, count)| {
                let seen = drops.get(&signal)?.get(..count.unwrap_or_else(|| senders(signal)))?;
                Some(seen.iter().fold(set, |set, drop| set | drop))
            })
        };
        let ready = (0..rest.len()).find_map(|lane| Some((lane, learnt(rest[lane].first()?)?)));
        let (lane, learnt) = ready.expect("some barrier can pass");
        let packet = rest[lane].split_off_first().unwrap();
        started[lane] |= learnt | if packet.header().barrier() { ended[lane] } else { 0 };
        let mut finished = started[lane];
        if owner(packet).is_some() {
            let node = nodes[lane].clone().next().expect("a dispatch belongs to a node");
            assert_eq!(needed[node] & !started[lane], 0, "node {node} starts early: {plan:#?}");
            if rest[lane].first().and_then(owner) != owner(packet) {
                finished |= 1 << nodes[lane].next().unwrap();
            }
        }
        ended[lane] |= finished;
        drops.entry(packet.completion()).or_default().push(finished);
    }
    assert!(nodes.iter_mut().all(|lane| lane.next().is_none()), "every node has a packet");
    // The indirect packet joins its lanes itself.
    if !indirect {
        let all: Set = lanes.iter().flatten().map(|at| 1 << at.0).sum();
        assert_eq!(started[0], all, "the last barrier joins every lane");
    }
}

fn check_signals_are_awaited(plan: &Plan) {
    let waits: HashSet<_> = packets(plan).flat_map(awaited).collect();
    let mut counts = HashMap::new();
    for packet in packets(plan).filter(|packet| packet.completion() != 0) {
        let signal = packet.completion();
        let count = *counts.entry(signal).and_modify(|count| *count += 1).or_insert(1);
        let is_awaited = waits.contains(&(signal, None)) || waits.contains(&(signal, Some(count)));
        assert!(is_awaited, "nothing waits for {packet}");
    }
}

fn check_barrier_count(plan: &Plan, indirect: bool) {
    let width = if indirect { 1 } else { WAITS_IN_A_BARRIER };
    let nodes = plan.lanes().iter().flat_map(|lane| lane.nodes());
    let for_waits: usize = nodes.map(|node| node.waits.len().div_ceil(width)).sum();
    // Side lanes that begin with a root wait for one more barrier, on the stream's own queue.
    let roots = plan.lanes()[1..].iter().filter(|lane| lane.nodes()[0].waits.is_empty()).count();
    let for_entry = if indirect || roots == 0 { 0 } else { roots + 1 };
    assert_eq!(plan.barrier_count(), for_entry + for_waits + 1, "{plan:#?}");
}
