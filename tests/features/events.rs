//! Events on streams and in graphs.

use aqlgraph::Config;
use aqlgraph::ErrorKind::{InvalidArgument, NotReady};

use crate::rig::*;

#[test]
fn an_event_that_was_never_recorded_holds_nothing() {
    both_ways(|rig| {
        let (event, mut graph) = (rig.device.event()?, rig.graph());
        graph.wait_event(&event)?;
        rig.stream.wait_event(&event)?;
        rig.run(&graph)?;
        event.wait()?;
        assert!(event.is_done());
        refused(event.elapsed_since(&event), InvalidArgument, "never been recorded");
        Ok(())
    });
}

#[test]
fn a_wait_binds_to_the_record_before_it_and_not_to_a_later_one() {
    both_ways(|rig @ Rig { device, .. }| {
        let (event, mut graph) = (device.event()?, rig.graph());
        let (by_call, by_node, idle) = (device.stream()?, device.stream()?, device.stream()?);
        graph.wait_event(&event)?;
        let (exec, flag) = (graph.instantiate()?, rig.hold()?);
        rig.stream.record_event(&event)?;
        by_call.wait_event(&event)?;
        by_node.launch(&exec)?;
        assert!(!event.is_done());

        idle.record_event(&event)?;
        event.wait()?;
        stays_pending(&by_call);
        stays_pending(&by_node);
        flag.set(1)?;
        by_call.synchronize().and(by_node.synchronize())
    });
}

#[test]
fn elapsed_time_covers_the_work_between_two_records() {
    both_ways(|rig| {
        let (start, end, mut graph) = (rig.device.event()?, rig.device.event()?, rig.graph());
        let sleep = graph.task("sleep", || std::thread::sleep(GLANCE), ())?;
        let record = graph.record_event(&end)?;
        graph.add_edge(sleep, record)?;
        let flag = rig.hold()?;
        rig.stream.record_event(&start)?;
        rig.stream.launch(&graph.instantiate()?)?;
        refused(end.elapsed_since(&start), NotReady, "has not happened yet");
        flag.set(1)?;
        end.wait()?;
        // Only a lower bound, which load cannot break.
        assert!(end.elapsed_since(&start)? >= GLANCE / 2);
        assert!(start.elapsed_since(&end)?.is_zero());
        Ok(())
    });
}

#[test]
fn a_record_node_fires_before_the_rest_of_its_launch() {
    both_ways(|rig| {
        let (event, log, mut graph) = (rig.device.event()?, Log::default(), rig.graph());
        let gate = crate::common::Gate::new();
        let held = gate.clone();
        let before = graph.task("before", log.slow_writer(1), ())?;
        let record = graph.record_event(&event)?;
        let after = graph.host("after", move || held.wait(), ())?;
        graph.add_edge(before, record)?;
        graph.add_edge(record, after)?;
        let ticket = rig.stream.launch(&graph.instantiate()?)?;
        event.wait()?;
        assert_eq!((log.entries(), ticket.is_done()), (vec![1], false));
        gate.open();
        ticket.wait()
    });
}

#[test]
fn a_wait_node_prefers_a_record_in_its_own_graph() {
    both_ways(|rig| {
        let (event, mut graph, flag) = (rig.device.event()?, rig.graph(), rig.hold()?);
        rig.stream.record_event(&event)?;
        let (record, wait) = (graph.record_event(&event)?, graph.wait_event(&event)?);
        graph.add_edge(record, wait)?;
        rig.device.stream()?.run(&graph.instantiate()?)?;
        assert!(event.is_done() && !rig.stream.ticket()?.is_done());
        flag.set(1)
    });
}

#[test]
fn an_update_can_change_the_event_of_a_node() {
    both_ways(|rig| {
        let (old, new) = (rig.device.event()?, rig.device.event()?);
        let (mut first, mut second) = (rig.graph(), rig.graph());
        first.record_event(&old)?;
        second.record_event(&new)?;
        let mut exec = first.instantiate()?;
        exec.update(&second)?;
        rig.stream.run(&exec)?;
        assert!(old.ticket()?.is_none() && new.ticket()?.is_some());
        Ok(())
    });
}

#[test]
fn ten_thousand_records_add_no_callbacks_threads_or_signals() {
    both_ways_with(Config::new().max_batch_size(100), |rig| {
        let event = rig.device.event()?;
        for _ in 0..10_000 {
            rig.stream.record_event(&event)?;
            let stats = rig.device.stats()?;
            assert_eq!(
                (stats.pending_callbacks, stats.host_threads, stats.peak_signals),
                (0, 0, 0)
            );
            assert!(stats.unretired_launches <= 100);
        }
        event.wait()
    });
}
