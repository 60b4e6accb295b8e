//! Changing one node of an exec.

use aqlgraph::ErrorKind::{Aliasing, Cycle, ForeignHandle, InvalidArgument};
use aqlgraph::{Grid, Shared, Workgroup};

use crate::rig::*;

#[test]
fn an_update_reaches_the_exec_and_leaves_the_graph_alone() {
    both_ways(|rig| {
        let ([out], mut graph) = (rig.cells(), rig.graph());
        let node = graph.kernel(&rig.store, ONE, (1, out.whole()))?;
        let mut exec = graph.instantiate()?;
        exec.set_args(node, (2, out.whole()))?;
        rig.stream.run(&exec)?;
        assert_eq!(value(&out), 2);
        rig.run(&graph)?;
        assert_eq!(value(&out), 1);
        Ok(())
    });
}

#[test]
fn launches_in_flight_keep_their_values() {
    both_ways(|rig| {
        let (log, mut graph) = (Log::default(), rig.graph());
        let seen = log.clone();
        let node = graph.task("note", move |number: u32| seen.push(number), (1,))?;
        let (mut exec, flag) = (graph.instantiate()?, rig.hold()?);
        (0..100).try_for_each(|_| rig.stream.launch(&exec).map(drop))?;
        exec.set_arg::<0, _>(node, 2)?;
        (0..100).try_for_each(|_| rig.stream.launch(&exec).map(drop))?;
        exec.set_arg::<0, _>(node, 3)?;
        flag.set(1)?;
        rig.stream.synchronize()?;
        assert_eq!(log.entries(), [[1; 100], [2; 100]].concat());
        Ok(())
    });
}

#[test]
fn the_grid_the_kernel_and_the_host_function_can_change() {
    both_ways(|rig| {
        let ([count, out], log, mut graph) = (rig.cells(), Log::default(), rig.graph());
        let tally = |_: &Workgroup, count: Shared<u32>| _ = count.fetch_add(0, 1);
        let tally = graph.kernel(&rig.device.kernel("tally", tally)?, ONE, (&count,))?;
        let store = graph.kernel(&rig.store, ONE, (1, out.whole()))?;
        let host = graph.host("note", log.writer(1), ())?;
        let mut exec = graph.instantiate()?;
        rig.stream.launch(&exec)?;

        exec.set_grid(tally, Grid::groups_2d([3, 5], [2, 2]))?;
        exec.set_kernel(store, &rig.add, ONE, (100, &count, out.whole()))?;
        let seen = log.clone();
        exec.set_function(host, move |out: &[u32]| seen.push(out[0]), (&out,))?;
        refused(exec.set_arg::<0, _>(store, 5), InvalidArgument, "does not call a function");
        rig.stream.run(&exec)?;
        assert_eq!(log.entries(), [1, 116]);
        Ok(())
    });
}

#[test]
fn fills_and_copies_can_change_their_packet_count_and_their_side() {
    both_ways(|rig @ Rig { device, .. }| {
        let (a, b, on_host) =
            (device.host_zeros(999)?, device.zeros(999)?, device.host_zeros(999)?);
        let mut graph = rig.graph();
        let (fill, copy) = (graph.fill(&a.slice(..1)?, 1u8)?, graph.copy(&b, &a)?);
        let mut exec = graph.instantiate()?;
        rig.stream.launch(&exec)?;
        exec.set_fill(fill, &a.slice(1..)?, 2)?;
        exec.set_copy(copy, &on_host, &a)?;
        rig.stream.launch(&exec)?;
        assert_eq!(b.to_vec()?, [&[1][..], &[0; 998]].concat());
        assert_eq!(on_host.to_vec()?, [&[1][..], &[2; 998]].concat());
        Ok(())
    });
}

#[test]
fn order_holds_through_a_disabled_node() {
    both_ways(|rig| {
        let ([cell], log, mut graph) = (rig.cells(), Log::default(), rig.graph());
        // The decoy takes the place behind the writer, so the rest go to another queue.
        let writer = graph.task("writer", log.slow_writer(1), ())?;
        let (decoy, middle) = (graph.task("decoy", || {}, ())?, graph.fill(&cell, 1)?);
        let reader = graph.task("reader", log.writer(2), ())?;
        graph.set_cost(decoy, 1000.0)?;
        graph.add_edge(writer, decoy)?;
        graph.add_edge(writer, middle)?;
        graph.add_edge(middle, reader)?;
        let mut exec = graph.instantiate_with(2)?;
        exec.set_enabled(middle, false)?;
        let plan = exec.plan()?;
        let lane_of = |id| plan.lanes().iter().position(|l| l.nodes().iter().any(|n| n.node == id));
        assert_ne!(lane_of(writer.id()), lane_of(reader.id()));
        rig.stream.run(&exec)?;
        assert_eq!((log.entries(), value(&cell)), (vec![1, 2], 0));
        Ok(())
    });
}

#[test]
fn a_disabled_node_takes_updates_and_stays_disabled() {
    both_ways(|rig| {
        let ([a, b, c], mut graph) = (rig.cells(), rig.graph());
        let kernel = graph.kernel(&rig.store, ONE, (1, a.whole()))?;
        let nodes = [kernel.id(), graph.copy(&b, &a)?, graph.fill(&c, 3)?];
        let mut exec = graph.instantiate()?;
        nodes.iter().try_for_each(|&node| exec.set_enabled(node, false))?;
        exec.update(&graph)?;
        exec.set_arg::<0, _>(kernel, 2)?;
        rig.stream.run(&exec)?;
        assert_eq!([&a, &b, &c].map(value), [0, 0, 0]);
        nodes.iter().try_for_each(|&node| exec.set_enabled(node, true))?;
        rig.stream.run(&exec)?;
        assert_eq!([&a, &b, &c].map(value), [2, 2, 3]);
        Ok(())
    });
}

#[test]
fn only_kernels_tasks_copies_and_fills_can_be_disabled() {
    once(|rig| {
        let ([cell], event, mut graph) = (rig.cells(), rig.device.event()?, rig.graph());
        let nodes = [
            graph.empty()?,
            graph.host("host", || {}, ())?.id(),
            graph.child(&rig.graph())?,
            graph.record_event(&event)?,
            graph.wait_event(&event)?,
            graph.while_loop(&cell, &rig.graph())?,
        ];
        let mut exec = graph.instantiate()?;
        for node in nodes {
            refused(exec.set_enabled(node, false), InvalidArgument, "task or copy or fill");
        }
        Ok(())
    });
}

#[test]
fn a_refused_update_names_the_node_and_changes_nothing() {
    both_ways(|rig| {
        let ([input, out], mut graph) = (rig.cells(), rig.graph());
        let node = graph.kernel(&rig.add, ONE, (1, &input, out.whole()))?;
        graph.set_name(node, "bump")?;
        let mut exec = graph.instantiate()?;
        refused(exec.set_args(node, (2, &out, out.whole())), Aliasing, "`bump`");
        refused(exec.set_arg::<1, _>(node, &out), Aliasing, "arguments 1 and 2 overlap");
        refused(exec.set_grid(node, Grid::groups(2, 1)), InvalidArgument, "has 2 workgroups");
        refused(exec.set_grid(node, Grid::items(0, 1)), InvalidArgument, "has 0 workgroups");
        refused(exec.set_fill(node, &out, 2), InvalidArgument, "this needs a fill node");
        refused(exec.set_function(node, || {}, ()), InvalidArgument, "host or task node");
        refused(exec.set_child(node, &graph), InvalidArgument, "is not a child graph");
        refused(exec.set_enabled(rig.graph().empty()?, true), ForeignHandle, "not of the graph");
        rig.stream.run(&exec)?;
        assert_eq!(value(&out), 1);
        Ok(())
    });
}

#[test]
fn rebinding_orders_nodes_that_were_independent() {
    both_ways(|rig| {
        let ([a, b, out], mut graph) = (rig.cells(), rig.graph());
        let slow = |a: &mut [u32]| (std::thread::sleep(GLANCE), a[0] += 5).1;
        graph.task("slow", slow, (a.whole(),))?;
        let reader = graph.kernel(&rig.add, ONE, (1, &b, out.whole()))?;
        let mut exec = graph.instantiate_with(2)?;
        assert_eq!(exec.plan()?.lanes().len(), 2);
        rig.stream.launch(&exec)?;
        exec.set_arg::<1, _>(reader, &a)?;
        rig.stream.launch(&exec)?;
        assert_eq!(value(&out), 11);
        Ok(())
    });
}

#[test]
fn rebinding_into_a_cycle_fails_the_launch_until_it_is_undone() {
    both_ways(|rig| {
        let ([a, b], mut graph) = (rig.cells(), rig.graph());
        let (first, second) = (graph.fill(&a, 1)?, graph.fill(&b, 2)?);
        graph.add_edge(second, first)?;
        let mut exec = graph.instantiate()?;
        exec.set_fill(second, &a, 2)?;
        refused(rig.stream.run(&exec), Cycle, "cycle");
        refused(rig.stream.run(&exec), Cycle, "cycle");
        exec.set_fill(second, &b, 3)?;
        rig.stream.run(&exec)?;
        assert_eq!((value(&a), value(&b)), (1, 3));
        Ok(())
    });
}

/// A new plan comes with a new argument pool, and launches that are held back keep the old one.
/// So the large argument of the ballast node shows every replan.
#[test]
fn swapping_back_and_forth_replans_only_once_and_new_numbers_never() {
    const BALLAST: usize = 4096;
    both_ways(|rig| {
        let ([a, b, seen_a, seen_b], mut graph) = (rig.cells(), rig.graph());
        graph.task("ballast", |_: aqlgraph::Value<[u8; BALLAST]>| {}, ([0; BALLAST],))?;
        let step = graph.kernel(&rig.store, ONE, (0, a.whole()))?;
        graph.copy(&seen_a, &a)?;
        graph.copy(&seen_b, &b)?;
        let (mut exec, flag) = (graph.instantiate_with(0)?, rig.hold()?);
        let mut launch = |number, target: &aqlgraph::Buffer<u32>| {
            exec.set_args(step, (number, target.whole()))?;
            rig.stream.launch(&exec)?;
            rig.device.stats().map(|stats| stats.kernarg_bytes / BALLAST)
        };
        for number in 0..4 {
            assert_eq!(launch(number, &a)?, 1);
        }
        for number in 0..10 {
            assert_eq!((launch(number, &b)?, launch(100 + number, &a)?), (2, 2));
        }
        flag.set(1)?;
        assert_eq!((value(&seen_a), value(&seen_b)), (109, 9));
        Ok(())
    });
}
