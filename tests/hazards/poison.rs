//! Which bytes a fault spoils, and who is told.

use aqlgraph::ErrorKind::NodeFailed;
use aqlgraph::{Buffer, Result, Ticket};

use crate::rig::*;

/// Fails to write `out` on a stream that is dropped, and lets that work retire.
fn fail_unreported(rig: &Rig, out: &Buffer<u32>) -> Result<Ticket> {
    let stream = rig.device.stream()?;
    stream.task("doomed", |_: &mut [u32]| Err("on purpose"), (out.whole(),))?;
    let ticket = stream.ticket()?;
    drop(stream);
    eventually(|| rig.device.stats().unwrap().unretired_launches == 0);
    Ok(ticket)
}

#[test]
fn a_launch_poisons_its_own_outputs_although_a_later_version_failed_first() {
    both_ways(|rig| {
        let ([old, new], mut graph) = (rig.cells(), rig.graph());
        let node = graph.task("doomed", |_: &mut [u32]| Err("on purpose"), (old.whole(),))?;
        let (mut exec, flag) = (graph.instantiate()?, rig.hold()?);
        rig.stream.launch(&exec)?;
        exec.set_args(node, (new.whole(),))?;
        rig.stream.launch(&exec)?.cancel()?;
        flag.set(1)?;
        refused(old.to_vec(), NodeFailed, "`doomed`");

        // One report stands for both faults.
        refused(rig.stream.synchronize(), NodeFailed, "`doomed`");
        rig.stream.fill(&old, 1)?;
        rig.stream.fill(&new, 1)?;
        rig.stream.synchronize()
    });
}

#[test]
fn a_dropped_stream_s_fault_fails_later_work() {
    both_ways(|rig| {
        let ([out, copy, apart], other) = (rig.cells(), rig.device.stream()?);
        let replay = rig.stream.capture(|stream| stream.copy(&copy, &out))?.instantiate()?;
        rig.stream.run(&replay)?;
        fail_unreported(rig, &out)?;
        rig.stream.fill(&apart, 1)?;
        rig.stream.synchronize()?;

        other.copy(&apart, &out)?;
        refused(rig.stream.run(&replay), NodeFailed, "`doomed`");
        refused(other.synchronize(), NodeFailed, "`doomed`");
        refused(copy.to_vec(), NodeFailed, "`doomed`");

        // Once it is reported, only work that reads the poison fails.
        rig.stream.fill(&copy, 1)?;
        rig.stream.synchronize()?;
        refused(rig.stream.run(&replay), NodeFailed, "`doomed`");
        refused(out.to_vec(), NodeFailed, "`doomed`");
        Ok(())
    });
}

#[test]
fn a_ticket_reports_a_dropped_stream_s_fault_and_a_host_write_makes_it_good() {
    both_ways(|rig| {
        let [reported, rewritten] = rig.cells();
        refused(fail_unreported(rig, &reported)?.wait(), NodeFailed, "`doomed`");
        fail_unreported(rig, &rewritten)?;
        rewritten.write(&[1])?;
        rig.stream.copy(&reported, &rewritten)?;
        rig.stream.synchronize()
    });
}

#[test]
fn a_body_that_does_not_run_leaves_the_poison() {
    both_ways(|rig| {
        let (all, [never]) = (rig.device.zeros::<u32>(3)?, rig.cells());
        let part = |at: usize| all.slice(at..=at).unwrap();
        refused(fail_unreported(rig, &all)?.wait(), NodeFailed, "`doomed`");
        let (mut inner, mut body, mut graph) = (rig.graph(), rig.graph(), rig.graph());
        inner.fill(&part(1), 9)?;
        body.if_then(&never, &inner)?;
        body.fill(&part(1), 9)?;
        graph.fill(&part(0), 1)?;
        graph.if_then(&never, &body)?;
        graph.fill(&part(2), 2)?;
        rig.run(&graph)?;
        assert_eq!((value(&part(0)), value(&part(2))), (1, 2));
        refused(part(1).to_vec(), NodeFailed, "`doomed`");
        Ok(())
    });
}

#[test]
fn finished_work_passes_its_fault_on_until_its_own_stream_reports_it() {
    both_ways(|rig| {
        let ([input], other) = (rig.cells(), rig.device.stream()?);
        rig.stream.task("doomed", |_: &[u32]| Err("on purpose"), (&input,))?;
        eventually(|| rig.stream.ticket().unwrap().is_done());
        assert_eq!(value(&input), 0);
        other.fill(&input, 1)?;
        refused(other.synchronize(), NodeFailed, "`doomed`");
        Ok(())
    });
}
