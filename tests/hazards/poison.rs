//! Which bytes a fault spoils, and who is told.

use aqlgraph::ErrorKind::NodeFailed;
use aqlgraph::{Buffer, Graph, Result, Ticket};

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

#[test]
fn half_written_data_fails_its_readers_until_it_is_rewritten_or_accepted() {
    both_ways(|rig| {
        let (half, out) = (rig.device.zeros::<u32>(2)?, rig.device.zeros(2)?);
        let give_up = |half: &mut [u32]| (half[0] = 7, Err("on purpose")).1;
        rig.stream.task("doomed", give_up, (half.whole(),))?;
        refused(rig.stream.synchronize(), NodeFailed, "`doomed`");
        let copy = || rig.stream.copy(&out, &half).and_then(|()| rig.stream.synchronize());
        let replay = rig.stream.capture(|stream| stream.copy(&out, &half))?.instantiate()?;
        for _ in 0..2 {
            refused(copy(), NodeFailed, "clear_poison");
            refused(rig.stream.run(&replay), NodeFailed, "`doomed`");
            refused(out.to_vec(), NodeFailed, "`doomed`");
        }
        rig.stream.fill(&half.slice(1..)?, 8)?;
        refused(copy(), NodeFailed, "`doomed`");
        half.slice(..1)?.clear_poison()?;
        rig.stream.run(&replay)?;
        assert_eq!(out.to_vec()?, [7, 8]);
        Ok(())
    });
}

#[test]
fn a_launch_may_read_only_the_poison_that_its_earlier_nodes_rewrite() {
    both_ways(|rig| {
        let ([spoiled, out, zero], one) = (rig.cells(), rig.device.upload(&[1])?);
        let write = rig.stream.capture(|stream| stream.fill(&spoiled, 5))?;
        let read = rig.stream.capture(|stream| stream.copy(&out, &spoiled))?;
        let in_turn = |first: &Graph, second: &Graph| {
            let mut graph = rig.graph();
            graph.child(first).and_then(|_| graph.child(second)).map(|_| graph)
        };
        let either = |condition: &Buffer<u32>, then: &Graph, otherwise: &Graph| {
            let mut graph = rig.graph();
            graph.if_else(condition, then, otherwise).map(|_| graph)
        };
        let nothing = rig.graph();
        for (graph, passes) in [
            (in_turn(&write, &read)?, true),
            (in_turn(&read, &write)?, false),
            (either(&one, &in_turn(&write, &read)?, &nothing)?, true),
            (in_turn(&write, &either(&one, &read, &nothing)?)?, true),
            (in_turn(&either(&zero, &write, &nothing)?, &read)?, false),
            (either(&zero, &write, &read)?, false),
            (either(&spoiled, &nothing, &nothing)?, false),
        ] {
            refused(fail_unreported(rig, &spoiled)?.wait(), NodeFailed, "`doomed`");
            out.write(&[0])?;
            match passes {
                true => assert_eq!(rig.run(&graph).map(|()| value(&out))?, 5),
                false => refused(rig.run(&graph), NodeFailed, "`doomed`"),
            }
        }
        Ok(())
    });
}

#[test]
fn a_host_access_that_fails_does_not_shield_later_work_from_the_fault() {
    both_ways(|rig| {
        let ([cell, out], flag, other) = (rig.cells(), rig.hold()?, rig.device.stream()?);
        rig.stream.task("doomed", |_: &mut [u32]| Err("on purpose"), (cell.whole(),))?;
        std::thread::scope(|scope| {
            let access = scope.spawn(|| cell.with_mut(|_| ()));
            std::thread::sleep(GLANCE);
            other.copy(&out, &cell).and_then(|()| flag.set(1))?;
            refused(access.join().unwrap(), NodeFailed, "`doomed`");
            refused(other.synchronize(), NodeFailed, "`doomed`");
            Ok(())
        })
    });
}
