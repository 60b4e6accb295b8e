//! Stream capture.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use aqlgraph::ErrorKind::{ForeignHandle, InvalidArgument, InvalidCapture};
use aqlgraph::{Graph, Result, Stream};

use crate::rig::*;

fn order(rig: &Rig, first: &Stream, then: &Stream) -> Result<()> {
    let event = rig.device.event()?;
    first.record_event(&event).and_then(|()| then.wait_event(&event))
}

fn named_edges(graph: &Graph) -> Vec<String> {
    let name = |node| graph.node(node).unwrap().name();
    let mut edges: Vec<_> =
        graph.edges().iter().map(|edge| [name(edge.from), name(edge.to)].concat()).collect();
    edges.sort();
    edges
}

#[track_caller]
fn assert_usable(rig: &Rig, stream: &Stream) {
    let [cell] = rig.cells();
    assert!(!stream.is_capturing());
    stream.fill(&cell, 1).unwrap();
    assert_eq!(value(&cell), 1);
    assert_eq!(stream.capture(|stream| stream.fill(&cell, 2)).unwrap().len(), 1);
}

#[test]
fn a_fork_and_a_join_make_a_diamond_and_run_nothing() {
    both_ways(|rig| {
        let (side, log) = (rig.device.stream()?, Log::default());
        let graph = rig.stream.capture(|origin| {
            origin.task("a", log.writer(1), ())?;
            order(rig, origin, &side)?;
            assert!(side.is_capturing());
            origin.task("b", log.writer(2), ())?;
            side.task("c", log.slow_writer(2), ())?;
            order(rig, &side, origin)?;
            origin.host("d", log.writer(3), ())
        })?;
        assert_eq!(named_edges(&graph), ["ab", "ac", "bd", "cd"]);
        assert_eq!((rig.packets(), log.entries()), (0, vec![]));
        side.run(&graph.instantiate_with(2)?)?;
        assert_eq!(log.entries(), [1, 2, 2, 3]);
        Ok(())
    });
}

#[test]
fn capture_into_a_graph_follows_the_given_nodes() {
    once(|rig @ Rig { stream, .. }| {
        let mut graph = rig.graph();
        let (a, _) = (graph.task("a", || {}, ())?, graph.task("b", || {}, ())?);
        let foreign = rig.graph().empty()?;
        refused(stream.begin_capture_into(&graph, &[foreign]), ForeignHandle, "another graph");
        stream.begin_capture_into(&graph, &[a.id()])?;
        stream.task("c", || {}, ())?;
        let extended = stream.end_capture()?;
        assert_eq!((graph.len(), extended.len()), (2, 3));
        assert_eq!(named_edges(&extended), ["ac"]);
        assert_eq!(extended.node(a)?.name(), "a");
        Ok(())
    });
}

#[test]
fn a_captured_kernel_can_be_updated() {
    both_ways(|rig| {
        let [out] = rig.cells();
        let graph = rig.stream.capture(|s| s.kernel(&rig.store, ONE, (1, out.whole())))?;
        let (id, mut exec) = (graph.find("store").unwrap(), graph.instantiate()?);
        refused(graph.kernel_node(id, &rig.add), InvalidArgument, "does not call a function");
        exec.set_arg::<0, _>(graph.kernel_node(id, &rig.store)?, 2)?;
        rig.stream.run(&exec)?;
        assert_eq!(value(&out), 2);
        Ok(())
    });
}

#[test]
fn a_captured_task_or_host_function_can_be_updated() {
    type Store = (u32, &'static mut [u32]);
    both_ways(|rig| {
        let (cells, store) = (rig.cells::<3>(), |n: u32, out: &mut [u32]| out[0] = n);
        let graph = rig.stream.capture(|s| {
            s.task("task", store, (1, cells[0].whole()))?;
            s.host("host", store, (1, cells[1].whole()))?;
            s.kernel(&rig.store, ONE, (1, cells[2].whole()))
        })?;
        let ids = ["task", "host", "store"].map(|name| graph.find(name).unwrap());
        refused(graph.function_node::<(u32,)>(ids[0]), InvalidArgument, "does not call a function");
        refused(graph.function_node::<Store>(ids[2]), InvalidArgument, "is a kernel node");
        let mut exec = graph.instantiate()?;
        exec.set_arg::<0, _>(graph.function_node::<Store>(ids[0])?, 2)?;
        exec.set_arg::<0, _>(graph.function_node::<Store>(ids[1])?, 3)?;
        rig.stream.run(&exec)?;
        assert_eq!(cells.each_ref().map(value), [2, 3, 1]);
        Ok(())
    });
}

#[test]
fn each_captured_graph_keeps_its_own_arguments() {
    both_ways(|rig| {
        let cells: [_; 8] = rig.cells();
        let capture = |(number, cell): (u32, &aqlgraph::Buffer<u32>)| {
            rig.stream.capture(|s| s.kernel(&rig.store, ONE, (number, cell.whole())))?.instantiate()
        };
        let execs = (1..).zip(&cells).map(capture).collect::<Result<Vec<_>>>()?;
        execs.iter().try_for_each(|exec| rig.stream.launch(exec).map(drop))?;
        assert_eq!(cells.each_ref().map(value), [1, 2, 3, 4, 5, 6, 7, 8]);
        Ok(())
    });
}

#[test]
fn a_fill_or_copy_of_nothing_adds_no_node() {
    once(|rig| {
        let (a, b) = (rig.device.zeros::<u8>(0)?, rig.device.zeros(0)?);
        let calls = |stream: &Stream| stream.fill(&a, 1).and(stream.copy(&a, &b));
        calls(&rig.stream)?;
        assert!(rig.stream.capture(calls)?.is_empty());
        Ok(())
    });
}

#[test]
fn the_graph_owns_the_source_of_a_captured_upload() {
    both_ways(|rig| {
        let (target, mut source) = (rig.device.zeros(3)?, vec![1u32, 2, 3]);
        let graph = rig.stream.capture(|stream| stream.upload(&target, &source))?;
        source.fill(9);
        drop(source);
        rig.run(&graph)?;
        assert_eq!(target.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn misuse_invalidates_the_capture_names_the_call_and_leaves_the_streams_usable() {
    once(|rig @ Rig { device, stream, .. }| {
        let ([cell], side, exec) = (rig.cells(), device.stream()?, rig.empty_exec()?);
        let (outside, inside) = (device.event()?, device.event()?);
        stream.record_event(&outside)?;
        let misuses: [(&str, &dyn Fn() -> Result<()>); 13] = [
            ("Stream::synchronize", &|| stream.synchronize()),
            ("Stream::synchronize", &|| side.synchronize()),
            ("Stream::ticket", &|| stream.ticket().map(drop)),
            ("Stream::launch", &|| stream.launch(&exec).map(drop)),
            ("Stream::run", &|| side.run(&exec)),
            ("Stream::download", &|| stream.download(&cell, &mut [0])),
            ("Stream::begin_capture", &|| stream.begin_capture()),
            ("Stream::end_capture", &|| side.end_capture().map(drop)),
            ("Stream::wait_event", &|| stream.wait_event(&outside)),
            ("Event::wait", &|| inside.wait()),
            ("Event::elapsed_since", &|| inside.elapsed_since(&outside).map(drop)),
            ("Stream::copy", &|| side.copy(&cell, &cell)),
            ("Stream::upload", &|| stream.upload(&cell, &[1, 2])),
        ];
        for (call, misuse) in misuses {
            stream.begin_capture()?;
            stream.record_event(&inside)?;
            side.wait_event(&inside)?;
            assert!(misuse().is_err(), "{call}");
            let words = format!("invalidated by `{call}`");
            refused(side.fill(&cell, 1), InvalidCapture, &words);
            refused(stream.end_capture(), InvalidCapture, &words);
            assert_usable(rig, stream);
            assert_usable(rig, &side);
        }
        assert_eq!(value(&cell), 0);
        Ok(())
    });
}

#[test]
fn a_fork_that_is_never_joined_is_refused() {
    once(|rig| {
        for drops_the_fork in [false, true] {
            let mut side = rig.device.stream()?;
            let captured = rig.stream.capture(|origin| {
                order(rig, origin, &side)?;
                side.task("stray", || {}, ())?;
                if drops_the_fork {
                    side = rig.device.stream()?;
                }
                Ok(())
            });
            refused(captured, InvalidCapture, "the stream that ran `stray`");
            assert_usable(rig, &side);
        }
        Ok(())
    });
}

#[test]
fn merging_two_captures_invalidates_both() {
    once(|rig| {
        let other = rig.device.stream()?;
        rig.stream.begin_capture()?;
        other.begin_capture()?;
        refused(order(rig, &rig.stream, &other), InvalidCapture, "another capture");
        for stream in [&rig.stream, &other] {
            refused(stream.end_capture(), InvalidCapture, "`Stream::wait_event`");
            assert_usable(rig, stream);
        }
        Ok(())
    });
}

#[test]
fn a_record_of_a_finished_capture_cannot_be_waited_for() {
    once(|rig| {
        let (event, mut graph) = (rig.device.event()?, rig.graph());
        rig.stream.capture(|stream| stream.record_event(&event))?;
        graph.wait_event(&event)?;
        refused(rig.stream.wait_event(&event), InvalidCapture, "recorded under capture");
        refused(rig.run(&graph), InvalidCapture, "recorded under capture");
        refused(rig.stream.end_capture(), InvalidCapture, "not capturing");
        rig.stream.record_event(&event)?;
        rig.run(&graph)
    });
}

#[test]
fn a_panic_or_dropping_the_origin_ends_the_capture() {
    once(|rig| {
        let (origin, side) = (rig.device.stream()?, rig.device.stream()?);
        let capture = || origin.capture(|_| resume_unwind(Box::new(order(rig, &origin, &side))));
        assert!(catch_unwind(AssertUnwindSafe(capture)).is_err());
        assert_usable(rig, &origin);
        assert_usable(rig, &side);

        origin.begin_capture()?;
        order(rig, &origin, &side)?;
        drop(origin);
        assert_usable(rig, &side);
        Ok(())
    });
}
