//! Graph-owned memory.

use aqlgraph::ErrorKind::{ForeignHandle, InvalidArgument, OutOfMemory, ShapeMismatch};
use aqlgraph::{Buffer, Graph, Result};

use crate::common::Gate;
use crate::rig::*;

const LEN: usize = 1024;
const BYTES: usize = LEN * size_of::<u32>();

/// `output = input + 2`, by way of new scratch, which must start as zeros.
fn add_stage(
    rig: &Rig,
    graph: &mut Graph,
    input: &Buffer<u32>,
    output: &Buffer<u32>,
) -> Result<()> {
    let scratch = graph.scratch(LEN)?;
    let spread = |input: &[u32], scratch: &mut [u32]| {
        scratch.iter_mut().for_each(|value| *value += input[0] + 1);
    };
    graph.task("spread", spread, (input, scratch.whole()))?;
    graph.kernel(&rig.add, ONE, (1, &scratch, output.whole())).map(drop)
}

#[test]
fn stages_in_a_chain_share_backing_and_each_starts_with_zeros() {
    both_ways(|rig| {
        let (cells, mut graph) = (rig.cells::<7>(), rig.graph());
        for pair in cells.windows(2) {
            add_stage(rig, &mut graph, &pair[0], &pair[1])?;
        }
        let exec = graph.instantiate_with(4)?;
        assert_eq!(exec.plan()?.scratch_bytes(), BYTES);
        (0..3).try_for_each(|_| rig.stream.run(&exec))?;
        assert_eq!(value(&cells[6]), 12);
        Ok(())
    });
}

#[test]
fn stages_that_may_overlap_do_not_share() {
    both_ways(|rig| {
        let ([input, left, right], mut graph) = (rig.cells(), rig.graph());
        add_stage(rig, &mut graph, &input, &left)?;
        add_stage(rig, &mut graph, &input, &right)?;
        let exec = graph.instantiate_with(2)?;
        assert_eq!(exec.plan()?.scratch_bytes(), 2 * BYTES);
        rig.stream.run(&exec)?;
        assert_eq!((value(&left), value(&right)), (2, 2));
        Ok(())
    });
}

#[test]
fn each_exec_has_its_own_at_an_address_that_stays() {
    both_ways(|rig| {
        let (mut graph, gate, (sender, addresses)) =
            (rig.graph(), Gate::new(), std::sync::mpsc::channel());
        let scratch = graph.scratch::<u32>(LEN)?;
        let report = move |_: &aqlgraph::Workgroup, scratch: &[u32]| {
            sender.send(scratch.as_ptr().addr()).unwrap();
            gate.meet(2);
        };
        graph.kernel(&rig.device.kernel("report", report)?, ONE, (&scratch,))?;
        let (first, second) = (graph.instantiate()?, graph.instantiate()?);
        // They meet, so scratch does not order the two execs.
        let ticket = rig.device.stream()?.launch(&first)?;
        let first_address = addresses.recv().unwrap();
        rig.stream.run(&second).and(ticket.wait())?;
        assert_ne!(addresses.recv().unwrap(), first_address);
        rig.stream.run(&first)?;
        assert_eq!(addresses.recv().unwrap(), first_address);
        Ok(())
    });
}

#[test]
fn it_is_refused_outside_its_graph() {
    once(|rig| {
        let (mut owner, mut other) = (rig.graph(), rig.graph());
        let scratch = owner.scratch::<u32>(1)?;
        for result in [scratch.to_vec().map(drop), scratch.write(&[1]), scratch.with_mut(|_| ())] {
            refused(result, InvalidArgument, "only inside its graph");
        }
        refused(rig.stream.fill(&scratch, 1), ForeignHandle, "outside its graph");
        other.fill(&scratch, 1)?;
        refused(other.instantiate(), ForeignHandle, "scratch memory of another graph");
        owner.child(&other)?;
        rig.run(&owner)
    });
}

#[test]
fn an_update_cannot_change_which_scratch_a_node_uses() {
    once(|rig| {
        let ([cell], mut graph) = (rig.cells(), rig.graph());
        let (a, b) = (graph.scratch::<u32>(2)?, graph.scratch(2)?);
        let (on_scratch, on_cell) = (graph.fill(&a, 1)?, graph.fill(&cell, 1)?);
        let mut exec = graph.instantiate()?;
        for (node, target) in [(on_scratch, &b), (on_scratch, &cell), (on_cell, &a)] {
            refused(exec.set_fill(node, target, 2), InvalidArgument, "which scratch");
        }
        exec.set_fill(on_scratch, &a.slice(1..)?, 2)?;
        graph.set_fill(on_scratch, &b, 1)?;
        refused(exec.update(&graph), ShapeMismatch, "other scratch");
        Ok(())
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
fn too_much_is_an_error_at_instantiation() {
    once(|rig| {
        let mut graph = rig.graph();
        graph.scratch::<u8>(isize::MAX as usize / 2)?;
        refused(graph.instantiate(), OutOfMemory, "scratch");
        Ok(())
    });
}

#[test]
fn shared_backing_stays_ordered_however_often_the_exec_is_replanned() {
    both_ways(|rig| {
        let (links, log, mut graph) = (rig.cells::<24>(), Log::default(), rig.graph());
        let (first, second) = (graph.scratch::<u32>(LEN)?, graph.scratch::<u32>(LEN)?);
        while let Some(zero) = graph.find("zero scratch") {
            graph.remove_node(zero)?;
        }
        // Only the link orders the two, which is what lets them share.
        let (slow, fast) = (log.slow_writer(1), log.writer(2));
        let early = move |_: &mut [u32], _: &mut [u32]| slow();
        graph.task("early", early, (first.whole(), links[0].whole()))?;
        let late = move |_: &mut [u32], _: &[u32]| fast();
        let late = graph.task("late", late, (second.whole(), &links[0]))?;
        let fills =
            links[2..].iter().map(|link| graph.fill(link, 0)).collect::<Result<Vec<_>>>()?;
        let mut exec = graph.instantiate_with(0)?;
        assert_eq!(exec.plan()?.scratch_bytes(), BYTES);

        exec.set_arg::<1, _>(late, &links[1])?;
        for (pair, link) in fills.chunks(2).zip(links[2..].iter().step_by(2)) {
            exec.set_fill(pair[1], link, 0)?;
            exec.plan()?;
        }
        rig.stream.run(&exec)?;
        assert!(exec.plan()?.scratch_bytes() > BYTES || log.entries() == [1, 2]);
        Ok(())
    });
}
