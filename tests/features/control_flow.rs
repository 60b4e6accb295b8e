//! `if`, `switch` and `while` nodes.

use aqlgraph::ErrorKind::{Cancelled, InvalidArgument, NodeFailed};
use aqlgraph::{Buffer, Config, Graph, Result};

use crate::rig::*;

/// Adds a loop of `passes` passes of `body`.
fn add_loop(rig: &Rig, graph: &mut Graph, passes: u32, mut body: Graph) -> Result<()> {
    let [left] = rig.cells();
    body.task("count down", |left: &mut [u32]| left[0] -= 1, (left.whole(),))?;
    graph.fill(&left, passes)?;
    graph.while_loop(&left, &body).map(drop)
}

fn storing(rig: &Rig, number: u32, out: &Buffer<u32>) -> Graph {
    let mut graph = rig.graph();
    graph.fill(out, number).unwrap();
    graph
}

#[test]
fn branches_follow_what_a_kernel_wrote_in_the_same_launch() {
    both_ways(|rig| {
        let ([condition, then, either, case], mut graph) = (rig.cells(), rig.graph());
        let decide = graph.kernel(&rig.store, ONE, (0, condition.whole()))?;
        graph.fill(&then, 0)?;
        graph.fill(&case, 0)?;
        graph.if_then(&condition, &storing(rig, 1, &then))?;
        graph.if_else(&condition, &storing(rig, 1, &either), &storing(rig, 2, &either))?;
        graph.switch(&condition, &[&storing(rig, 10, &case), &storing(rig, 11, &case)])?;
        graph.switch(&condition, &[])?;
        let mut exec = graph.instantiate()?;
        for (number, expected) in [
            (0, [0, 2, 10]),
            (1, [1, 1, 11]),
            (2, [1, 1, 0]),
            (u32::MAX, [1, 1, 0]),
            (0, [0, 2, 10]),
        ] {
            exec.set_arg::<0, _>(decide, number)?;
            rig.stream.launch(&exec)?;
            assert_eq!([&then, &either, &case].map(value), expected, "condition {number}");
        }
        Ok(())
    });
}

#[test]
fn loops_nest_and_may_hold_host_nodes() {
    both_ways(|rig| {
        let ([total], log, mut outer, mut graph) =
            (rig.cells(), Log::default(), rig.graph(), rig.graph());
        add_loop(rig, &mut outer, 5, rig.counting(&total)?)?;
        let seen = log.clone();
        outer.host("report", move |total: &[u32]| seen.push(total[0]), (&total,))?;
        add_loop(rig, &mut graph, 3, outer)?;
        add_loop(rig, &mut graph, 0, rig.counting(&total)?)?;
        rig.run(&graph)?;
        assert_eq!((log.entries(), value(&total)), (vec![5, 10, 15], 15));
        Ok(())
    });
}

#[test]
fn the_host_publishes_nothing_for_a_pass() {
    once_with(Config::new().workers(2).indirect(true), |rig| {
        for lanes in [1, 2] {
            let ([total], mut graph) = (rig.cells(), rig.graph());
            add_loop(rig, &mut graph, 1, rig.counting(&total)?)?;
            let mut exec = graph.instantiate_with(lanes)?;
            let before = rig.packets();
            rig.stream.run(&exec)?;
            let for_one_pass = rig.packets() - before;

            let mut longer = rig.graph();
            add_loop(rig, &mut longer, 2000, rig.counting(&total)?)?;
            exec.update(&longer)?;
            rig.stream.run(&exec)?;
            assert_eq!((value(&total), rig.packets() - before), (2001, 2 * for_one_pass));
        }
        Ok(())
    });
}

#[test]
fn an_endless_loop_lets_other_streams_run_and_can_be_cancelled() {
    for (workers, queues, branches) in [(1, 1, 1), (1, 8, 3), (2, 1, 1), (2, 2, 3), (1, 1, 0)] {
        both_ways_with(Config::new().workers(workers).queues(queues), move |rig| {
            let ([done, after], started) = (rig.cells(), rig.device.flag()?);
            let (forever, mut body, mut graph) = (rig.device.zeros(1)?, rig.graph(), rig.graph());
            for _ in 0..branches {
                body.child(&rig.counting(&rig.device.zeros(1)?)?)?;
            }
            let announce = started.clone();
            let start = move |forever: &mut [u32]| (forever[0] = 1, announce.set(1)).1;
            graph.task("start", start, (forever.whole(),))?;
            let endless = graph.while_loop(&forever, &body)?;
            let last = graph.fill(&after, 1)?;
            graph.add_edge(endless, last)?;
            let ticket = rig.stream.launch(&graph.instantiate_with(0)?)?;

            let (other, count) = (rig.device.stream()?, rig.counting(&done)?.instantiate()?);
            other.wait_flag(&started, 1)?;
            for _ in 0..3 {
                other.run(&count)?;
                other.launch(&count)?.wait_timeout(std::time::Duration::MAX)?;
            }
            assert_eq!((value(&done), ticket.is_done()), (6, false));
            ticket.cancel()?;
            refused(ticket.wait(), Cancelled, "cancelled");
            refused(after.to_vec(), Cancelled, "cancelled");
            rig.stream.run(&count)
        });
    }
}

#[test]
fn a_thread_that_runs_an_endless_loop_returns_when_another_cancels_it() {
    both_ways_with(Config::new().workers(1), |rig| {
        let (passes, mut body, mut graph) = (rig.device.flag()?, rig.graph(), rig.graph());
        let counter = passes.clone();
        body.task("pass", move || counter.set(counter.get() + 1), ())?;
        graph.while_loop(&rig.device.upload(&[1])?, &body)?;
        std::thread::scope(|scope| {
            let runner = scope.spawn(|| rig.run(&graph));
            eventually(|| passes.get() > 10);
            rig.stream.ticket()?.cancel()?;
            refused(runner.join().unwrap(), Cancelled, "cancelled");
            Ok(())
        })
    });
}

#[test]
fn a_failure_in_a_body_ends_its_loop() {
    both_ways(|rig| {
        let (log, mut body, mut graph) = (Log::default(), rig.graph(), rig.graph());
        let passes = log.clone();
        let pass = move || {
            passes.push(0);
            if passes.entries().len() < 4 { Ok(()) } else { Err("diverged") }
        };
        body.task("pass", pass, ())?;
        graph.while_loop(&rig.device.upload(&[1])?, &body)?;
        refused(rig.run(&graph), NodeFailed, "`pass`");
        assert_eq!(log.entries().len(), 4);
        Ok(())
    });
}

#[test]
fn a_condition_is_one_element_and_a_body_has_no_events() {
    once(|rig| {
        let ([condition], mut graph, mut body) = (rig.cells(), rig.graph(), rig.graph());
        refused(graph.if_then(&rig.device.zeros(2)?, &body), InvalidArgument, "one element, not 2");
        body.record_event(&rig.device.event()?)?;
        refused(graph.while_loop(&condition, &body), InvalidArgument, "cannot record or wait");
        assert!(graph.is_empty());
        Ok(())
    });
}
