//! Memory and threads: nothing grows, nothing is left behind, and running out is an error.

#[path = "model/census.rs"]
mod census;
mod common;

use std::sync::{Mutex, PoisonError};

use aqlgraph::{
    Buffer, Config, Device, ErrorKind, Graph, Grid, KernelNode, Result, Stream, Workgroup,
};

use census::{live_bytes, settles, with_memory_for};

/// Covers the test harness, which starts and reports other tests meanwhile.
const NOISE: usize = 64 << 10;

type Bump = KernelNode<(u32, &'static mut [u32])>;

/// Runs `test` with indirect packets and without, while no other test here runs.
fn alone(test: fn(&Device, &Stream) -> Result<()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    for indirect in [true, false] {
        // Rings are made on first use, so small ones keep that out of the count.
        let config = Config::new().workers(2).queues(4).queue_size(64).max_batch_size(16);
        let device = Device::cpu_with(config.indirect(indirect)).unwrap();
        common::within(120, move || test(&device, &device.stream()?)).unwrap();
    }
}

/// A chain of nodes that each add `by` to `cell`, and its first node.
fn chain(device: &Device, cell: &Buffer<u32>, nodes: usize, by: u32) -> Result<(Graph, Bump)> {
    let bump = device.kernel("bump", |_: &Workgroup, by: u32, cell: &mut [u32]| cell[0] += by)?;
    let mut graph = Graph::new(device);
    let mut add = || graph.kernel(&bump, Grid::single(), (by, cell.whole()));
    let first = add()?;
    (1..nodes).try_for_each(|_| add().map(drop))?;
    Ok((graph, first))
}

/// A leak of 32 bytes a round shows after 2,048 rounds.
#[track_caller]
fn stays_flat(rounds: usize, mut round: impl FnMut(usize) -> Result<()>) -> Result<()> {
    (0..200).try_for_each(&mut round)?;
    let warm = live_bytes();
    (200..rounds).try_for_each(&mut round)?;
    settles(|| (live_bytes() > warm + NOISE).then(|| format!("{warm} grew to {}", live_bytes())));
    Ok(())
}

#[test]
fn updating_and_launching_100000_times_keeps_memory_flat() {
    alone(|device, stream| {
        let cell = device.zeros(1)?;
        let (graph, node) = chain(device, &cell, 32, 0)?;
        let mut exec = graph.instantiate()?;
        // Half of them each way. A slot that was reused early would change the sum.
        stays_flat(50_000, |round| {
            exec.set_arg::<0, _>(node, round as u32)?;
            if round % 8 == 0 { stream.run(&exec) } else { stream.launch(&exec).map(drop) }
        })?;
        assert_eq!(cell.to_vec()?, [(0..50_000).sum::<u32>()]);
        Ok(())
    });
}

#[test]
fn updates_that_are_never_launched_keep_memory_flat() {
    alone(|device, _| {
        let (graph, node) = chain(device, &device.zeros(1)?, 4, 0)?;
        let mut exec = graph.instantiate()?;
        stays_flat(5000, |round| match round % 2 {
            0 => exec.set_args(node, (1, device.zeros(1)?.whole())),
            _ => exec.update(&graph),
        })
    });
}

#[test]
fn rebinding_to_ever_new_buffers_keeps_memory_flat() {
    alone(|device, stream| {
        let (graph, node) = chain(device, &device.zeros(1)?, 4, 0)?;
        let mut exec = graph.instantiate_with(2)?;
        stays_flat(5000, |_| {
            exec.set_args(node, (1, device.zeros(1)?.whole()))?;
            stream.run(&exec)
        })
    });
}

#[test]
fn instantiating_and_destroying_restores_every_count() {
    alone(|device, stream| {
        let (mut graph, _) = chain(device, &device.zeros(1)?, 2, 1)?;
        graph.record_event(&device.event()?)?;
        graph.scratch::<u8>(100)?;
        stays_flat(2500, |round| {
            let exec = graph.instantiate_with(2)?;
            if round % 2 == 0 { stream.launch(&exec).map(drop) } else { Ok(()) }
        })?;
        settles(|| {
            let stats = device.stats().unwrap();
            let held = stats.kernarg_bytes + stats.live_signals + stats.unretired_launches;
            (held > 0).then(|| format!("{stats:?}"))
        });
        Ok(())
    });
}

#[test]
fn failures_and_short_lived_streams_keep_memory_flat() {
    alone(|device, _| {
        stays_flat(2500, |_| {
            let stream = device.stream()?;
            stream.task("doomed", |_: &mut [u8]| Err("on purpose"), (device.zeros(1)?.whole(),))?;
            assert!(stream.synchronize().is_err());
            Ok(())
        })
    });
}

#[test]
fn a_tiny_exec_costs_a_few_kilobytes() {
    alone(|device, stream| {
        let ((graph, _), before) = (chain(device, &device.zeros(1)?, 2, 1)?, live_bytes());
        let execs = (0..1000).map(|_| graph.instantiate()).collect::<Result<Vec<_>>>()?;
        execs.iter().try_for_each(|exec| stream.run(exec))?;
        let each = (live_bytes() - before) / execs.len();
        assert!(each < 8 << 10, "{each} bytes each");
        assert!(device.stats()?.kernarg_bytes <= 1000 * 2 * 64);
        Ok(())
    });
}

#[test]
fn an_update_that_runs_out_of_memory_changes_nothing() {
    alone(|device, stream| {
        let cell = device.zeros(1)?;
        let ((old, _), (new, _)) = (chain(device, &cell, 500, 1)?, chain(device, &cell, 500, 2)?);
        // The pool grows several times during the update, and each time may be the last.
        for blocks in 0..4 {
            let mut exec = old.instantiate()?;
            let error = with_memory_for(blocks, || exec.update(&new)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::OutOfMemory);
            cell.write(&[0])?;
            stream.run(&exec)?;
            assert_eq!(cell.to_vec()?, [500]);
            exec.update(&new)?;
            stream.run(&exec)?;
            assert_eq!(cell.to_vec()?, [1500]);
        }
        Ok(())
    });
}

#[test]
fn a_replan_that_runs_out_of_memory_can_be_tried_again() {
    alone(|device, stream| {
        let (a, b, mut graph) = (device.zeros(1)?, device.zeros(1)?, Graph::new(device));
        graph.fill(&a, 1u32)?;
        let second = graph.fill(&b, 2)?;
        let mut exec = graph.instantiate_with(2)?;
        exec.set_fill(second, &a, 3)?;
        let error = with_memory_for(0, || stream.run(&exec)).unwrap_err();
        assert_eq!((error.kind(), a.to_vec()?), (ErrorKind::OutOfMemory, vec![0]));
        stream.run(&exec)?;
        assert_eq!(a.to_vec()?, [3]);
        Ok(())
    });
}

#[test]
fn a_refused_allocation_is_an_error_and_the_device_goes_on() {
    alone(|device, stream| {
        let cell = device.zeros(1)?;
        let (graph, _) = chain(device, &cell, 3, 1)?;
        let results = with_memory_for(0, || {
            [
                device.zeros::<u8>(1).map(drop),
                device.host_zeros::<u8>(1).map(drop),
                device.upload(&[1]).map(drop),
                stream.upload(&cell, &[1]),
                graph.instantiate().map(drop),
            ]
        });
        for result in results {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::OutOfMemory);
        }
        stream.run(&graph.instantiate()?)?;
        assert_eq!(cell.to_vec()?, [3]);
        Ok(())
    });
}
