//! Misuse gets an error that names the culprit, and the device works afterwards.

use std::fmt::Debug;

use aqlgraph::limits::{
    MAX_ARGUMENT_BYTES, MAX_GRID_ITEMS, MAX_NESTING, MAX_NODES, MAX_WORKGROUP_ITEMS,
};
use aqlgraph::{Device, ErrorKind, Graph, Grid, NodeId, Result, Shared, Value, Workgroup};

use crate::support::{add_counters, device, fan_in, test};

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    let text = error.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in: {text}");
}

/// Runs `misuse` on an empty graph, and then sound work on the same device.
fn survives(misuse: impl Fn(&Device, &mut Graph) -> Result<()> + Send + 'static) {
    test(move || {
        for indirect in [true, false] {
            let device = device(2, indirect)?;
            misuse(&device, &mut Graph::new(&device))?;
            let (graph, total) = fan_in(&device, 5)?;
            device.stream()?.run(&graph.instantiate_with(3)?)?;
            assert_eq!(total.to_vec()?, [5]);
        }
        Ok(())
    });
}

fn named(graph: &mut Graph, name: &str) -> Result<NodeId> {
    let node = graph.empty()?;
    graph.set_name(node, name).map(|()| node)
}

#[test]
fn a_cycle_is_named_by_its_own_nodes_in_order() {
    survives(|device, graph| {
        let names = ["before", "one", "two", "three", "after"];
        let nodes = names.map(|name| named(graph, name).unwrap());
        nodes.windows(2).try_for_each(|pair| graph.add_edge(pair[0], pair[1]))?;
        graph.add_edge(nodes[3], nodes[1])?;
        let error = graph.instantiate().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cycle);
        let text = error.to_string();
        let quoted: Vec<&str> = text.split('`').skip(1).step_by(2).collect();
        assert_eq!(quoted, ["one", "two", "three", "one"], "{text}");

        assert_refused(graph.add_edge(nodes[0], nodes[0]), ErrorKind::Cycle, &["before"]);
        graph.remove_edge(nodes[3], nodes[1])?;
        device.stream()?.run(&graph.instantiate()?)
    });
}

#[test]
fn an_edge_against_an_inferred_one_is_a_cycle() {
    survives(|device, graph| {
        let (a, b) = (device.zeros(4)?, device.zeros(4)?);
        let (fill, copy) = (graph.fill(&a, 1u8)?, graph.copy(&b, &a)?);
        graph.add_edge(copy, fill)?;
        assert_refused(graph.instantiate(), ErrorKind::Cycle, &["fill", "copy", "move_before"]);
        graph.move_before(copy, fill)?;
        device.stream()?.run(&graph.instantiate()?)?;
        assert_eq!((a.to_vec()?, b.to_vec()?), (vec![1; 4], vec![0; 4]));
        Ok(())
    });
}

#[test]
fn a_long_cycle_gets_a_short_message() {
    survives(|_, graph| {
        let nodes = (0..30_000).map(|_| graph.empty()).collect::<Result<Vec<_>>>()?;
        (0..nodes.len())
            .try_for_each(|n| graph.add_edge(nodes[n], nodes[(n + 1) % nodes.len()]))?;
        let text = graph.instantiate().unwrap_err().to_string();
        assert!(text.contains("cycle") && text.contains("more") && text.len() < 1000, "{text}");
        Ok(())
    });
}

#[test]
fn a_node_of_another_graph_or_a_removed_one_is_refused() {
    survives(|device, graph| {
        let buffer = device.zeros(1)?;
        // Both are first in their graphs, so an index alone would not tell them apart.
        let (own, foreign) = (graph.fill(&buffer, 1u8)?, Graph::new(device).fill(&buffer, 1)?);
        let removed = graph.fill(&buffer, 2)?;
        graph.remove_node(removed)?;
        graph.fill(&buffer, 3)?;
        let mut exec = graph.instantiate()?;
        for node in [foreign, removed] {
            let (kind, name) = (ErrorKind::ForeignHandle, node.to_string());
            assert_refused(graph.add_edge(own, node), kind, &[&name]);
            assert_refused(graph.add_edge(node, own), kind, &[&name]);
            assert_refused(graph.set_cost(node, 1.0), kind, &[&name]);
            assert_refused(exec.set_fill(node, &buffer, 4), kind, &[&name]);
        }
        device.stream()?.run(&exec)?;
        assert_eq!(buffer.to_vec()?, [3]);
        Ok(())
    });
}

#[test]
fn handles_of_another_device_are_refused() {
    survives(|device, graph| {
        let (other, kind) = (Device::cpu()?, ErrorKind::ForeignHandle);
        let (ours, theirs) = (device.zeros::<u8>(1)?, other.zeros::<u8>(1)?);
        let read = |_: &Workgroup, _: &[u8]| {};
        let (own, foreign) = (device.kernel("own", read)?, other.kernel("foreign", read)?);
        let words = ["another device"];
        assert_refused(graph.kernel(&foreign, Grid::single(), (&ours,)), kind, &["foreign"]);
        assert_refused(graph.kernel(&own, Grid::single(), (&theirs,)), kind, &["argument 0"]);
        assert_refused(graph.fill(&theirs, 1), kind, &words);
        assert_refused(graph.copy(&ours, &theirs), kind, &words);
        assert_refused(graph.child(&Graph::new(&other)), kind, &words);
        let (exec, stream) = (Graph::new(&other).instantiate()?, device.stream()?);
        assert_refused(stream.launch(&exec), kind, &words);
        assert_refused(stream.run(&exec), kind, &words);
        assert!(graph.is_empty());
        Ok(())
    });
}

#[test]
fn an_empty_workgroup_is_refused() {
    survives(|device, graph| {
        let kernel = device.kernel("idle", |_: &Workgroup| {})?;
        for grid in [Grid::items(1, 0), Grid::items(0, 0), Grid::groups_3d([1, 1, 1], [1, 1, 0])] {
            let (kind, words) = (ErrorKind::InvalidArgument, ["idle", "empty"]);
            assert_refused(graph.kernel(&kernel, grid, ()), kind, &words);
            assert_refused(device.stream()?.kernel(&kernel, grid, ()), kind, &words);
        }
        assert!(graph.is_empty());
        Ok(())
    });
}

#[test]
fn chunks_must_match_the_workgroups_and_a_copy_its_source() {
    survives(|device, graph| {
        let write = device.kernel("write", |_: &Workgroup, _: &mut [u8]| {})?;
        let (buffer, empty, grid) = (device.zeros(10)?, device.zeros(0)?, Grid::items(10, 4));
        let kind = ErrorKind::InvalidArgument;
        for (chunks, words) in [
            (buffer.chunks(5), &["write", "2 chunks", "3 workgroups"][..]),
            (buffer.chunks(3), &["4 chunks", "3 workgroups"]),
            (buffer.whole(), &["3 workgroups"]),
            (buffer.chunks(usize::MAX), &["3 workgroups"]),
            (buffer.chunks(0), &["write", "argument 0"]),
            (empty.chunks(4), &["write", "argument 0"]),
        ] {
            assert_refused(graph.kernel(&write, grid, (chunks,)), kind, words);
        }
        assert_refused(graph.copy(&buffer, &device.zeros(9)?), kind, &["copy", "10", "9"]);
        assert!(graph.is_empty());
        Ok(())
    });
}

#[test]
fn a_buffer_that_is_divided_by_items_is_cut_where_the_workgroups_are() {
    survives(|device, graph| {
        let write = device.kernel("write", |_: &Workgroup, _: &mut [u8]| {})?;
        let (line, plane) = (Grid::items(1000, 256), Grid::items_2d([10, 7], [16, 4]));
        let mut accepted = graph.clone();
        for (grid, len, wrong, right) in [
            (line, 1000, 250, 256),
            (line, 1000, 300, 256),
            (line, 3000, 750, 768),
            (plane, 70, 35, 40),
            (Grid::groups(4, 8), 32, 9, 8),
        ] {
            let (buffer, kind) = (device.zeros(len)?, ErrorKind::InvalidArgument);
            let words = [&*format!("chunks of {wrong}"), &format!("make {right}")];
            assert_refused(graph.kernel(&write, grid, (buffer.chunks(wrong),)), kind, &words);
            let node = accepted.kernel(&write, grid, (buffer.chunks(right),))?;
            assert_refused(accepted.set_args(node, (buffer.chunks(wrong),)), kind, &words);
        }
        let node = accepted.kernel(&write, line, (device.zeros(1000)?.chunks(256),))?;
        let regridded = accepted.set_grid(node, Grid::items(1000, 250));
        assert_refused(regridded, ErrorKind::InvalidArgument, &["make 250"]);
        // Results for each workgroup may be of any size.
        accepted.kernel(&write, line, (device.zeros(4 * 7)?.chunks(7),))?;
        accepted.kernel(&write, Grid::groups(4, 1), (device.zeros(1000)?.chunks(250),)).map(drop)
    });
}

#[test]
fn a_written_argument_may_overlap_no_other() {
    survives(|device, graph| {
        let kernel = |_: &Workgroup, _: &[u8], _: &[u8], _: &mut [u8], _: Shared<'_, u8>| {};
        let (kernel, buffer) = (device.kernel("four", kernel)?, device.zeros(12)?);
        let [a, b, c] = [0, 4, 8].map(|start| buffer.slice(start..start + 4).unwrap());
        let (across, kind) = (buffer.slice(3..5)?, ErrorKind::Aliasing);
        for (args, words) in [
            ((&a, &across, b.whole(), &c), ["four", "1 and 2"]),
            ((&c, &a, b.whole(), &c), ["four", "0 and 3"]),
            ((&c, &c, a.whole(), &across), ["four", "2 and 3"]),
        ] {
            assert_refused(graph.kernel(&kernel, Grid::single(), args), kind, &words);
        }
        assert_refused(graph.copy(&across, &buffer.slice(4..6)?), kind, &["copy"]);
        let node = graph.kernel(&kernel, Grid::single(), (&a, &a, b.whole(), &c))?;
        let mut exec = graph.instantiate()?;
        assert_refused(exec.set_args(node, (&b, &a, b.whole(), &c)), kind, &["0 and 2"]);
        device.stream()?.run(&exec)
    });
}

#[test]
fn a_kernel_s_panic_fails_its_launch_and_skips_its_dependents() {
    survives(|device, _| {
        let fragile = |wg: &Workgroup, breaks_at: usize, _: &mut [u32]| {
            assert!(wg.index() != breaks_at, "broke on purpose");
        };
        let (fragile, stream) = (device.kernel("fragile", fragile)?, device.stream()?);
        for (lanes, groups) in [(1, 1), (4, 1), (4, 64)] {
            let (mut graph, out) = (Graph::new(device), device.zeros(groups)?);
            add_counters(&mut graph, &device.zeros(3)?)?;
            let grid = Grid::groups(groups, 1);
            let node = graph.kernel(&fragile, grid, (groups - 1, out.chunks(1)))?;
            let dependents = device.zeros(4)?;
            for dependent in add_counters(&mut graph, &dependents)? {
                graph.add_edge(node, dependent)?;
            }
            let mut exec = graph.instantiate_with(lanes)?;
            for result in [stream.run(&exec), stream.launch(&exec)?.wait()] {
                assert_eq!(result.as_ref().unwrap_err().node(), Some(node.id()));
                assert_refused(result, ErrorKind::NodeFailed, &["fragile", "broke on purpose"]);
            }
            // The same exec and stream work again, and the failed launches counted nothing.
            exec.set_args(node, (usize::MAX, out.chunks(1)))?;
            stream.run(&exec)?;
            assert_eq!(dependents.to_vec()?, [1; 4]);
        }
        Ok(())
    });
}

#[test]
fn grids_are_accepted_up_to_their_limits() {
    survives(|device, graph| {
        let (kernel, kind) = (device.kernel("idle", |_: &Workgroup| {})?, ErrorKind::LimitExceeded);
        graph.kernel(&kernel, Grid::items(MAX_GRID_ITEMS, MAX_WORKGROUP_ITEMS), ())?;
        for (grid, limit) in [
            (Grid::items(1, MAX_WORKGROUP_ITEMS + 1), MAX_WORKGROUP_ITEMS),
            (Grid::items(MAX_GRID_ITEMS + 1, 256), MAX_GRID_ITEMS),
            (Grid::groups(usize::MAX, 2), MAX_GRID_ITEMS),
            (Grid::items_3d([1 << 31; 3], [1; 3]), MAX_GRID_ITEMS),
        ] {
            assert_refused(graph.kernel(&kernel, grid, ()), kind, &["idle", &limit.to_string()]);
        }
        device.stream()?.run(&graph.instantiate()?)
    });
}

#[test]
fn arguments_are_accepted_up_to_their_limit() {
    type Most = [u8; MAX_ARGUMENT_BYTES];
    survives(|device, graph| {
        let fits = |_: &Workgroup, most: Value<Most>| assert_eq!(most.0, [7; MAX_ARGUMENT_BYTES]);
        let most = [7; MAX_ARGUMENT_BYTES];
        graph.kernel(&device.kernel("fits", fits)?, Grid::single(), (most,))?;
        let spills = device.kernel("spills", |_: &Workgroup, _: Value<Most>, _: u8| {})?;
        let (kind, limit) = (ErrorKind::LimitExceeded, MAX_ARGUMENT_BYTES.to_string());
        assert_refused(graph.kernel(&spills, Grid::single(), (most, 0)), kind, &[&limit]);
        let wide = device.zeros(1)?;
        assert_refused(graph.fill(&wide, [0u8; MAX_ARGUMENT_BYTES + 1]), kind, &[&limit]);
        device.stream()?.run(&graph.instantiate()?)
    });
}

#[test]
fn nesting_cannot_pass_the_limits_on_depth_or_nodes() {
    survives(|device, graph| {
        let nest = |inner: Graph, copies| {
            let mut outer = Graph::new(device);
            (0..copies).try_for_each(|_| outer.child(&inner).map(drop)).map(|()| outer)
        };
        let kind = ErrorKind::LimitExceeded;
        let deepest = (0..MAX_NESTING).try_fold(Graph::new(device), |inner, _| nest(inner, 1))?;
        device.stream()?.run(&deepest.instantiate()?)?;
        assert_refused(nest(deepest, 1), kind, &[&MAX_NESTING.to_string()]);
        // With its own child node, each copy counts for 1,024 nodes.
        (1..1024).try_for_each(|_| graph.empty().map(drop))?;
        let large = nest(graph.clone(), 128)?;
        let copies = MAX_NODES / (128 * 1024 + 1);
        let mut full = nest(large.clone(), copies)?;
        assert_refused(full.child(&large), kind, &[&MAX_NODES.to_string()]);
        Ok(())
    });
}

#[test]
fn impossible_buffers_and_costs_are_refused() {
    survives(|device, graph| {
        let kind = ErrorKind::InvalidArgument;
        assert_refused(device.zeros::<u64>(usize::MAX), ErrorKind::OutOfMemory, &["allocate"]);
        #[cfg(target_pointer_width = "64")]
        assert_refused(device.zeros::<u8>(1 << 62), ErrorKind::OutOfMemory, &["allocate"]);
        assert_refused(device.zeros::<()>(1), kind, &["zero-sized"]);
        assert_refused(device.zeros::<u8>(4)?.slice(..=usize::MAX), kind, &["4 elements"]);
        let node = named(graph, "dear")?;
        for cost in [-1.0, f64::NAN, f64::INFINITY] {
            assert_refused(graph.set_cost(node, cost), kind, &["dear"]);
        }
        Ok(())
    });
}
