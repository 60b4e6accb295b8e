//! Panics, errors, cancellation and timeouts.

use aqlgraph::ErrorKind::{Cancelled, NodeFailed, TimedOut};
use aqlgraph::{Buffer, Exec, Grid, Result, Workgroup};

use crate::common::Gate;
use crate::rig::*;

/// An exec whose one node, `doomed`, fails instead of writing `out`.
fn doomed(rig: &Rig, out: &Buffer<u32>) -> Result<Exec> {
    let mut graph = rig.graph();
    graph.task("doomed", |_: &mut [u32]| Err("on purpose"), (out.whole(),))?;
    graph.instantiate()
}

#[test]
fn a_panic_names_its_node_and_its_dependents_do_not_run() {
    both_ways(|rig| {
        let explode = |group: &Workgroup| assert!(group.index() != 37, "boom");
        let explode = rig.device.kernel("explode", explode)?;
        for kind in 0..3 {
            let (log, mut graph) = (Log::default(), rig.graph());
            let first = graph.task("first", log.writer(1), ())?;
            let node = match kind {
                0 => graph.kernel(&explode, Grid::groups(64, 1), ())?,
                1 => graph.task("explode", || panic!("boom"), ())?,
                _ => graph.host("explode", || panic!("boom"), ())?,
            };
            graph.set_name(node, "middle")?;
            graph.add_edge(first, node)?;
            for after in [graph.task("a", log.writer(2), ())?, graph.host("b", log.writer(3), ())?]
            {
                graph.add_edge(node, after)?;
            }
            let error = rig.stream.run(&graph.instantiate_with(4)?).unwrap_err();
            assert_eq!((error.kind(), error.node()), (NodeFailed, Some(node.id())));
            assert_eq!(error.to_string(), format!("node `middle` ({}) panicked: boom", node.id()));
            assert_eq!(log.entries(), [1]);
        }
        rig.stream.synchronize()
    });
}

#[test]
fn a_returned_error_can_be_downcast_and_the_exec_launched_again() {
    both_ways(|rig| {
        let mut graph = rig.graph();
        let parse = |digit: u8| char::from(digit).to_string().parse::<u8>().map(drop);
        let node = graph.host("parse", parse, (b'x',))?;
        let mut exec = graph.instantiate()?;
        let error = rig.stream.run(&exec).unwrap_err();
        assert!(error.node_error().unwrap().is::<std::num::ParseIntError>());
        refused(Err::<(), _>(error), NodeFailed, "failed: invalid digit");
        exec.set_arg::<0, _>(node, b'1')?;
        rig.stream.run(&exec)
    });
}

#[test]
fn later_work_is_skipped_until_a_wait_has_reported_the_fault() {
    both_ways(|rig @ Rig { stream, .. }| {
        let ([out], log, flag) = (rig.cells(), Log::default(), rig.hold()?);
        stream.task("before", log.writer(1), ())?;
        let (before, failed) = (stream.ticket()?, stream.launch(&doomed(rig, &out)?)?);
        stream.task("queued behind it", log.writer(2), ())?;
        flag.set(1)?;
        eventually(|| failed.is_done());
        before.wait()?;
        stream.host("submitted after it", log.writer(3), ())?;
        refused(stream.synchronize(), NodeFailed, "`doomed`");
        stream.task("after the report", log.writer(4), ())?;
        stream.synchronize()?;
        assert_eq!(log.entries(), [1, 4]);
        refused(failed.wait(), NodeFailed, "`doomed`");
        Ok(())
    });
}

#[test]
fn a_fault_reaches_only_the_streams_that_are_ordered_after_it() {
    both_ways(|rig @ Rig { device, .. }| {
        let ([out, copy, apart], event, flag) = (rig.cells(), device.event()?, rig.hold()?);
        let (by_event, by_buffer, unrelated) =
            (device.stream()?, device.stream()?, device.stream()?);
        rig.stream.launch(&doomed(rig, &out)?)?;
        rig.stream.record_event(&event)?;
        by_event.wait_event(&event)?;
        by_buffer.copy(&copy, &out)?;
        flag.set(1)?;
        refused(by_event.synchronize(), NodeFailed, "`doomed`");
        refused(by_buffer.synchronize(), NodeFailed, "`doomed`");
        refused(copy.to_vec(), NodeFailed, "`doomed`");
        unrelated.fill(&apart, 1)?;
        unrelated.synchronize()?;
        refused(event.wait(), NodeFailed, "`doomed`");
        Ok(())
    });
}

#[test]
fn what_should_have_been_written_reports_the_fault_until_it_is_overwritten() {
    both_ways(|rig| {
        let all = rig.device.zeros::<u32>(4)?;
        let part = |at: usize| all.slice(at..=at).unwrap();
        refused(rig.stream.run(&doomed(rig, &all.slice(1..)?)?), NodeFailed, "`doomed`");
        assert_eq!(value(&part(0)), 0);
        part(1).write(&[1])?;
        rig.stream.fill(&part(2), 2)?;
        assert_eq!(all.slice(..3)?.to_vec()?, [0, 1, 2]);
        refused(all.to_vec(), NodeFailed, "`doomed`");
        refused(part(3).with_mut(|_| ()), NodeFailed, "`doomed`");
        rig.run(&rig.stream.capture(|stream| stream.fill(&part(3), 3))?)?;
        assert_eq!(all.to_vec()?, [0, 1, 2, 3]);
        Ok(())
    });
}

#[test]
fn a_failed_launch_marks_the_buffers_of_its_own_version() {
    both_ways(|rig| {
        let ([old, new], mut graph) = (rig.cells(), rig.graph());
        let node = graph.task("doomed", |_: &mut [u32]| Err("on purpose"), (old.whole(),))?;
        let (mut exec, flag) = (graph.instantiate()?, rig.hold()?);
        rig.stream.launch(&exec)?;
        exec.set_args(node, (new.whole(),))?;
        rig.stream.launch(&exec)?;
        drop(exec);
        flag.set(1)?;
        refused(old.to_vec(), NodeFailed, "`doomed`");
        refused(new.to_vec(), NodeFailed, "`doomed`");
        Ok(())
    });
}

#[test]
fn cancelling_skips_what_has_not_started_and_spares_what_is_over() {
    both_ways(|rig| {
        let (log, mut graph) = (Log::default(), rig.graph());
        graph.task("note", log.writer(1), ())?;
        let exec = graph.instantiate()?;
        let over = rig.stream.launch(&exec)?;
        over.wait()?;
        over.cancel()?;

        let flag = rig.hold()?;
        let [before, cancelled, after] = [(); 3].map(|()| rig.stream.launch(&exec).unwrap());
        cancelled.cancel()?;
        flag.set(1)?;
        over.wait().and(before.wait())?;
        refused(after.wait(), Cancelled, "cancelled");
        refused(cancelled.wait(), Cancelled, "cancelled");
        assert_eq!(log.entries(), [1, 1]);
        Ok(())
    });
}

#[test]
fn cancelling_ends_a_wait_for_a_flag() {
    both_ways(|rig| {
        let _never_set = rig.hold()?;
        rig.stream.ticket()?.cancel()?;
        refused(rig.stream.synchronize(), Cancelled, "cancelled");
        Ok(())
    });
}

#[test]
fn a_timeout_and_every_drop_leave_the_launch_whole() {
    both_ways(|rig| {
        let (gate, log, mut graph) = (Gate::new(), Log::default(), rig.graph());
        let (held, seen, stream) = (gate.clone(), log.clone(), rig.device.stream()?);
        let sum = move |input: &[u32]| (held.wait(), seen.push(input.iter().sum())).1;
        graph.task("sum", sum, (&rig.device.upload(&[1; 500])?,))?;
        let ticket = stream.launch(&graph.instantiate()?)?;
        drop((graph, stream));
        refused(ticket.wait_timeout(GLANCE), TimedOut, "within 20ms");
        // These would reuse the input's memory, had it been freed.
        let _litter = [(); 16].map(|()| rig.device.upload(&[9; 500]));
        gate.open();
        ticket.wait()?;
        assert_eq!(log.entries(), [500]);
        Ok(())
    });
}

#[test]
fn a_new_stream_does_not_inherit_a_dropped_stream_s_fault() {
    both_ways(|rig| {
        let [out, apart] = rig.cells();
        let failed = rig.device.stream()?.launch(&doomed(rig, &out)?)?;
        eventually(|| rig.device.stats().unwrap().unretired_launches == 0);
        let stream = rig.device.stream()?;
        stream.fill(&apart, 1)?;
        stream.synchronize()?;
        assert_eq!(value(&apart), 1);
        refused(failed.wait(), NodeFailed, "`doomed`");
        Ok(())
    });
}

#[test]
fn a_launch_that_races_its_cancellation_is_whole_or_reports_it() {
    for workers in [1, 2] {
        both_ways_with(aqlgraph::Config::new().workers(workers), |rig| {
            let ([cell], mut graph) = (rig.cells(), rig.graph());
            let step = rig.counting(&cell)?;
            graph.fill(&cell, 0)?;
            (0..20).try_for_each(|_| graph.child(&step).map(drop))?;
            let (exec, (tickets, to_cancel)) = (graph.instantiate()?, std::sync::mpsc::channel());
            let cancel = |ticket: aqlgraph::Ticket| ticket.cancel().unwrap();
            let canceller = std::thread::spawn(move || to_cancel.iter().for_each(cancel));
            for _ in 0..1000 {
                cell.write(&[0])?;
                let ticket = rig.stream.launch(&exec)?;
                tickets.send(ticket.clone()).unwrap();
                match ticket.wait() {
                    Ok(()) => assert_eq!(value(&cell), 20),
                    cancelled => refused(cancelled, Cancelled, "cancelled"),
                }
            }
            drop(tickets);
            canceller.join().unwrap();
            Ok(())
        });
    }
}
