//! Graph-owned memory.

use std::cell::Cell;
use std::sync::mpsc::{Sender, channel};

use aqlgraph::ErrorKind::{ForeignHandle, InvalidArgument, OutOfMemory, ShapeMismatch};
use aqlgraph::{Buffer, Exec, Graph, Result};

use crate::common::{Gate, Rng};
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
        let (mut graph, gate, (sender, addresses)) = (rig.graph(), Gate::new(), channel());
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

const LARGE: usize = 1 << 18;

/// Reports where its scratch is, calls `meanwhile`, and checks that nobody else has written there.
fn large_exec(
    rig: &Rig,
    (mark, len): (u32, usize),
    addresses: &Sender<usize>,
    meanwhile: impl Fn() + Send + 'static,
) -> Result<Exec> {
    let (mut graph, addresses) = (rig.graph(), addresses.clone());
    let scratch = graph.scratch::<u32>(len)?;
    let visit = move |scratch: &mut [u32]| {
        let places = [0, scratch.len() / 2, scratch.len() - 1];
        assert_eq!(places.map(|at| std::mem::replace(&mut scratch[at], mark)), [0; 3]);
        addresses.send(scratch.as_ptr().addr()).unwrap();
        meanwhile();
        assert_eq!(places.map(|at| scratch[at]), [mark; 3]);
    };
    graph.host("visit", visit, (scratch.whole(),))?;
    graph.instantiate()
}

#[test]
fn execs_that_run_in_turn_share_large_scratch_at_one_address() {
    both_ways(|rig| {
        let (sender, addresses) = channel();
        let exec = |n: u32| large_exec(rig, (n, LARGE + 1000 * n as usize), &sender, || {});
        let mut execs = (1..=16).map(exec).collect::<Result<Vec<_>>>()?;
        for _ in 0..2 {
            execs.iter().chain(&execs).try_for_each(|exec| rig.stream.launch(exec).map(drop))?;
            rig.stream.synchronize()?;
            let seen: Vec<usize> = addresses.try_iter().collect();
            assert_eq!(seen, vec![seen[0]; 2 * execs.len()]);
            // The memory goes with the largest, and the others find more.
            execs.pop();
            execs.reverse();
        }
        Ok(())
    });
}

#[test]
fn execs_with_large_scratch_still_run_together() {
    both_ways(|rig| {
        let ((sender, _addresses), gate, other) = (channel(), Gate::new(), rig.device.stream()?);
        let exec = |mark| {
            let (gate, runs) = (gate.clone(), Cell::new(0));
            let meet = move || gate.meet(2 * runs.replace(runs.get() + 1) + 2);
            large_exec(rig, (mark, LARGE), &sender, meet)
        };
        let (first, second) = (exec(1)?, exec(2)?);
        for (a, b) in [(&first, &second), (&second, &first), (&first, &second)] {
            rig.stream.launch(a)?;
            other.launch(b)?;
        }
        rig.stream.synchronize().and(other.synchronize())
    });
}

#[test]
fn threads_that_launch_the_same_execs_never_run_two_in_one_scratch() {
    both_ways(|rig| {
        let (sender, _addresses) = channel();
        let exec = |mark| large_exec(rig, (mark, LARGE), &sender, std::thread::yield_now);
        let execs = &(1..=3).map(exec).collect::<Result<Vec<_>>>()?;
        let launch_some = |seed| {
            let (stream, rng) = (rig.device.stream()?, &mut Rng::new(seed));
            for _ in 0..60 {
                let ticket = stream.launch(rng.pick(execs))?;
                if rng.one_in(3) { ticket.wait() } else { Ok(()) }?;
            }
            stream.synchronize()
        };
        std::thread::scope(|scope| {
            let threads = [1, 2, 3].map(|seed| scope.spawn(move || launch_some(seed)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
}
