//! Host, event and conditional nodes overlap all that they have no path to.
//!
//! Nodes here wait for each other outside the graph, so any order that no edge asks for hangs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use aqlgraph::ErrorKind::{Cancelled, NodeFailed};
use aqlgraph::{Config, Event, Graph, Lanes, NodeId, Result};

use crate::common::Gate;
use crate::rig::*;

fn chain(graph: &mut Graph, nodes: &[NodeId]) -> Result<()> {
    nodes.windows(2).try_for_each(|pair| graph.add_edge(pair[0], pair[1]))
}

fn meeting(gate: &Gate, count: usize) -> impl Fn() + Send + 'static {
    let gate = gate.clone();
    move || gate.meet(count)
}

fn waiting(gate: &Gate) -> impl Fn() + Send + 'static {
    let gate = gate.clone();
    move || gate.wait()
}

fn opening(gate: &Gate) -> impl Fn() + Send + 'static {
    let gate = gate.clone();
    move || gate.open()
}

#[test]
fn independent_host_nodes_and_a_task_all_run_at_once() {
    both_ways(|rig| {
        for lanes in [Lanes::Auto, Lanes::AtMost(1), Lanes::Overlapped] {
            for task_at in [0, 3, 6] {
                let (mut graph, gate) = (rig.graph(), Gate::new());
                for nth in 0..7 {
                    match nth == task_at {
                        true => graph.task("task", meeting(&gate, 7), ())?,
                        false => graph.host("host", meeting(&gate, 7), ())?,
                    };
                }
                rig.stream.run(&graph.instantiate_with(lanes)?)?;
            }
        }
        Ok(())
    });
}

#[test]
fn a_host_node_waits_for_its_own_kernels_alone_and_holds_back_no_others() {
    both_ways(|rig| {
        let (mut graph, [first, second]) = (rig.graph(), [Gate::new(), Gate::new()]);
        // Neither chain can end until the other is nearly through.
        let slow = graph.task("slow", waiting(&first), ())?.id();
        let late = graph.host("late", opening(&second), ())?.id();
        chain(&mut graph, &[slow, late])?;
        let nodes = [
            graph.task("quick", || {}, ())?.id(),
            graph.host("early", || {}, ())?.id(),
            graph.task("after it", opening(&first), ())?.id(),
            graph.host("last", waiting(&second), ())?.id(),
        ];
        chain(&mut graph, &nodes)?;
        rig.run(&graph)
    });
}

/// Adds a loop that goes on until `stop` is set.
fn spin_until(rig: &Rig, graph: &mut Graph, stop: &Arc<AtomicBool>) -> Result<NodeId> {
    let (go_on, mut body, stop) = (rig.device.upload(&[1])?, rig.graph(), Arc::clone(stop));
    let look = move |go_on: &mut [u32]| go_on[0] = u32::from(!stop.load(SeqCst));
    body.task("look", look, (go_on.whole(),))?;
    graph.while_loop(&go_on, &body)
}

#[test]
fn more_loops_than_queues_run_beside_the_node_that_ends_them() {
    for (workers, queues) in [(1, 1), (1, 8), (2, 2)] {
        both_ways_with(Config::new().workers(workers).queues(queues), |rig| {
            let (mut graph, stop) = (rig.graph(), Arc::new(AtomicBool::new(false)));
            (0..6).try_for_each(|_| spin_until(rig, &mut graph, &stop).map(drop))?;
            let pause = graph.host("pause", || std::thread::sleep(GLANCE), ())?;
            let end = graph.task("end", move || stop.store(true, SeqCst), ())?;
            graph.add_edge(pause, end)?;
            rig.run(&graph)
        });
    }
}

#[test]
fn the_nodes_of_a_body_overlap_each_other_and_those_outside_at_every_pass() {
    const PASSES: u32 = 5;
    both_ways(|rig| {
        let (left, [gate, outer]) = (rig.device.upload(&[PASSES])?, [Gate::new(), Gate::new()]);
        let (mut body, mut graph) = (rig.graph(), rig.graph());
        for is_host in [true, false, true] {
            let (gate, mut pass) = (gate.clone(), 0);
            let meet = move || {
                pass += 1;
                gate.meet(3 * pass);
            };
            if is_host { body.host("meet", meet, ()) } else { body.task("meet", meet, ()) }?;
        }
        body.host("count down", |left: &mut [u32]| left[0] -= 1, (left.whole(),))?;
        graph.host("outside", waiting(&outer), ())?;
        let nodes =
            [graph.while_loop(&left, &body)?, graph.host("open", opening(&outer), ())?.id()];
        chain(&mut graph, &nodes)?;
        rig.run(&graph)?;
        assert_eq!(gate.arrivals(), 3 * PASSES as usize);
        Ok(())
    });
}

#[test]
fn a_wait_node_holds_back_only_what_follows_it() {
    both_ways(|rig| {
        let (other, event, flag) = (rig.device.stream()?, rig.device.event()?, rig.device.flag()?);
        other.wait_flag(&flag, 1)?;
        other.record_event(&event)?;
        let (mut graph, log) = (rig.graph(), Log::default());
        let held = [graph.wait_event(&event)?, graph.task("held", log.writer(2), ())?.id()];
        let free = [
            graph.host("first", log.slow_writer(1), ())?.id(),
            graph.host("release", move || flag.set(1), ())?.id(),
        ];
        chain(&mut graph, &held).and(chain(&mut graph, &free))?;
        rig.run(&graph)?;
        assert_eq!(log.entries(), [1, 2]);
        Ok(())
    });
}

/// A graph with a chain of a host node and a record for each gate.
fn gated_records(rig: &Rig, gates: &[Gate]) -> Result<(Graph, Vec<Event>)> {
    let (mut graph, mut events) = (rig.graph(), Vec::new());
    for gate in gates {
        let event = events.push_mut(rig.device.event()?);
        let nodes = [graph.host("gate", waiting(gate), ())?.id(), graph.record_event(event)?];
        chain(&mut graph, &nodes)?;
    }
    Ok((graph, events))
}

#[test]
fn records_complete_in_whichever_order_they_are_reached() {
    both_ways(|rig| {
        for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0]] {
            let gates = [(); 3].map(|()| Gate::new());
            let (graph, events) = gated_records(rig, &gates)?;
            let (exec, other) = (graph.instantiate()?, rig.device.stream()?);
            rig.stream.launch(&exec)?;
            for which in order {
                assert!(!events[which].is_done());
                other.wait_event(&events[which])?;
                gates[which].open();
                other.synchronize()?;
                events[which].wait()?;
            }
            assert!(!events[order[2]].elapsed_since(&events[order[0]])?.is_zero());
            (0..20).try_for_each(|_| rig.stream.launch(&exec).map(drop))?;
            rig.stream.synchronize()?;
            assert!(events.iter().all(Event::is_done));
        }
        eventually(|| rig.device.stats().unwrap().unretired_launches == 0);
        Ok(())
    });
}

#[test]
fn a_failure_leaves_the_records_that_were_reached_and_fails_the_rest_and_their_waiters() {
    both_ways(|rig| {
        for reports_by_event in [false, true] {
            let [early, late, doom] = [(); 3].map(|()| Gate::new());
            let (mut graph, events) = gated_records(rig, &[early.clone(), late.clone()])?;
            let (gate, mut fails) = (doom.clone(), true);
            let fail_once = move || {
                gate.wait();
                if std::mem::take(&mut fails) { Err("on purpose") } else { Ok(()) }
            };
            graph.host("doomed", fail_once, ())?;
            let (exec, waiter) = (graph.instantiate()?, rig.device.stream()?);
            let launch = rig.stream.launch(&exec)?;
            waiter.wait_event(&events[1])?;
            early.open();
            events[0].wait()?;
            late.await_arrivals(1);
            doom.await_arrivals(1);
            doom.open();
            // The record does not end while a node before it is running.
            stays_pending(&waiter);
            // In case the doomed node is slow to return.
            launch.cancel()?;
            late.open();
            let error = waiter.synchronize().unwrap_err();
            assert!(matches!(error.kind(), NodeFailed | Cancelled), "{error}");
            events[0].wait()?;

            // Either report lets the stream, and its records, go on.
            let reported = if reports_by_event { events[1].wait() } else { launch.wait() };
            assert_eq!(reported.unwrap_err().kind(), error.kind());
            rig.stream.run(&exec)?;
            events.iter().try_for_each(Event::wait)?;
        }
        Ok(())
    });
}

#[test]
fn a_cancelled_fork_ends_although_its_event_and_its_loop_never_would() {
    both_ways(|rig| {
        let (other, event, flag) = (rig.device.stream()?, rig.device.event()?, rig.device.flag()?);
        other.wait_flag(&flag, 1)?;
        other.record_event(&event)?;
        let (mut graph, gate, last) = (rig.graph(), Gate::new(), rig.device.event()?);
        let endless = spin_until(rig, &mut graph, &Arc::default())?;
        let nodes = [graph.wait_event(&event)?, graph.record_event(&last)?];
        chain(&mut graph, &nodes)?;
        graph.host("began", meeting(&gate, 1), ())?;
        let never = graph.host("never", || -> () { unreachable!() }, ())?;
        graph.add_edge(endless, never)?;
        rig.stream.launch(&graph.instantiate()?)?;
        gate.await_arrivals(1);
        // An event's ticket stands for its launch.
        last.ticket()?.expect("it is recorded").cancel()?;
        refused(rig.stream.synchronize(), Cancelled, "cancelled");
        refused(last.wait(), Cancelled, "cancelled");
        flag.set(1)?;
        other.synchronize()
    });
}

#[test]
fn an_update_that_makes_overlapping_nodes_conflict_orders_them() {
    both_ways(|rig| {
        let ([a, b, on], mut graph, mut body) = (rig.cells(), rig.graph(), rig.graph());
        let slow = |cell: &mut [u32]| {
            std::thread::sleep(GLANCE);
            cell[0] = 1;
        };
        graph.host("slow", slow, (a.whole(),))?;
        let inner = body.fill(&b, 2)?;
        on.write(&[1])?;
        graph.if_then(&on, &body)?;
        let mut exec = graph.instantiate()?;
        exec.set_fill(inner, &a, 3)?;
        rig.stream.run(&exec)?;
        assert_eq!((value(&a), value(&b)), (3, 0));
        Ok(())
    });
}

#[test]
fn a_wait_follows_the_record_in_its_graph_only_while_they_have_one_event() {
    both_ways(|rig| {
        let (own, outside, flag) = (rig.device.event()?, rig.device.event()?, rig.device.flag()?);
        let other = rig.device.stream()?;
        other.wait_flag(&flag, 1)?;
        other.record_event(&outside)?;
        let build = |recorded: &Event| {
            let mut graph = rig.graph();
            let nodes = [graph.record_event(recorded)?, graph.wait_event(&outside)?];
            chain(&mut graph, &nodes).map(|()| graph)
        };
        let mut exec = build(&own)?.instantiate()?;
        exec.update(&build(&outside)?)?;
        rig.stream.run(&exec)?;
        other.record_event(&outside)?;
        exec.update(&build(&own)?)?;
        rig.stream.launch(&exec)?;
        stays_pending(&rig.stream);
        flag.set(1)?;
        rig.stream.synchronize()
    });
}

#[test]
fn host_work_and_its_records_go_on_while_every_worker_is_busy() {
    both_ways_with(Config::new().workers(1), |rig| {
        let (busy, gate, log) = (rig.device.stream()?, Gate::new(), Log::default());
        busy.task("busy", waiting(&gate), ())?;
        gate.await_arrivals(1);
        let (mut graph, event) = (rig.graph(), rig.device.event()?);
        let nodes = [graph.record_event(&event)?, graph.host("node", log.writer(2), ())?.id()];
        chain(&mut graph, &nodes)?;
        rig.stream.host("first", log.writer(1), ())?;
        rig.stream.launch(&graph.instantiate()?)?;
        rig.stream.host("last", opening(&gate), ())?;
        busy.synchronize()?;
        assert_eq!(log.entries(), [1, 2]);
        rig.stream.synchronize()
    });
}
