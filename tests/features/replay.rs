//! Launching the same packets again and again, as other engines have been reported to get wrong.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

use aqlgraph::aql::PacketType;
use aqlgraph::{Config, Result, Workgroup};

use crate::common::Rng;
use crate::rig::*;

#[test]
fn instantiating_runs_nothing_and_relaunching_builds_nothing() {
    both_ways(|rig| {
        let ([cell], before) = (rig.cells(), rig.device.stats()?);
        let graph = rig.counting(&cell)?;
        let exec = graph.instantiate_with(1)?;
        assert_eq!((value(&cell), rig.packets()), (0, before.packets_published));
        let built = || {
            Result::Ok((
                rig.device.stats()?.kernarg_bytes,
                exec.plan()?.lanes()[0].packets()[0].to_bytes(),
            ))
        };
        let first = built()?;
        (0..10).try_for_each(|_| rig.stream.run(&exec))?;
        assert_eq!((value(&cell), built()?), (10, first));
        Ok(())
    });
}

#[test]
fn every_replay_reads_its_own_step() {
    both_ways(|rig| {
        let ([step], seen, mut graph) = (rig.cells(), rig.device.zeros(200)?, rig.graph());
        for node in 0..200 {
            graph.kernel(&rig.add, ONE, (0, &step, seen.slice(node..=node)?.whole()))?;
        }
        let (exec, history) = (graph.instantiate_with(4)?, rig.device.zeros(200 * 100)?);
        for number in 0..100 {
            rig.stream.upload(&step, &[number as u32])?;
            rig.stream.launch(&exec)?;
            rig.stream.copy(&history.slice(200 * number..200 * (number + 1))?, &seen)?;
        }
        assert!(history.to_vec()?.into_iter().eq((0..100).flat_map(|number| [number; 200])));
        Ok(())
    });
}

#[test]
fn a_chain_of_200000_nodes_needs_little_stack() {
    once(|rig| {
        let [cell] = rig.cells();
        let count = rig.device.kernel("count", |_: &Workgroup, n: &mut [u32]| n[0] += 1)?;
        let life = || {
            let mut graph = rig.graph();
            let mut last = graph.empty()?;
            for _ in 0..200_000 {
                let node = graph.kernel(&count, ONE, (cell.whole(),))?.id();
                graph.add_edge(std::mem::replace(&mut last, node), node)?;
            }
            rig.run(&graph.clone())
        };
        thread::scope(|scope| {
            let small = thread::Builder::new().stack_size(128 << 10);
            small.spawn_scoped(scope, life).unwrap().join().unwrap()
        })?;
        assert_eq!(value(&cell), 200_000);
        Ok(())
    });
}

#[test]
fn a_thousand_kernels_pass_through_a_small_ring_with_a_slow_consumer() {
    both_ways_with(Config::new().workers(1).queue_size(64), |rig| {
        let (log, [order]) = (Log::default(), rig.cells());
        let seen = log.clone();
        let note =
            rig.device.kernel("note", move |_: &Workgroup, number: u32, _: &mut [u32]| {
                thread::sleep(if number.is_multiple_of(500) { GLANCE } else { Default::default() });
                seen.push(number);
            })?;
        let calls = |stream: &aqlgraph::Stream| {
            (0..1000).try_for_each(|number| stream.kernel(&note, ONE, (number, order.whole())))
        };
        rig.stream.launch(&rig.stream.capture(calls)?.instantiate()?)?;
        calls(&rig.stream)?;
        rig.stream.synchronize()?;
        assert!(log.entries().into_iter().eq((0..1000).chain(0..1000)));
        Ok(())
    });
}

#[test]
fn many_threads_share_one_small_ring() {
    both_ways_with(Config::new().workers(2).queues(1).queue_size(64), |rig| {
        let produce = |number: u32| {
            let ([a, b], stream, mut graph) = (rig.cells(), rig.device.stream()?, rig.graph());
            for _ in 0..5 {
                graph.kernel(&rig.add, ONE, (number, &a, b.whole()))?;
                graph.copy(&a, &b)?;
            }
            let exec = graph.instantiate()?;
            (0..200).try_for_each(|_| stream.launch(&exec).map(drop))?;
            assert_eq!(value(&a), 1000 * number);
            Result::<()>::Ok(())
        };
        thread::scope(|scope| {
            for number in 1..=6 {
                scope.spawn(move || produce(number).unwrap());
            }
        });
        Ok(())
    });
}

#[test]
fn a_thousand_queued_launches_run_in_order_and_never_overlap() {
    both_ways(|rig| {
        let (calls, mut graph) = (std::sync::Arc::new(AtomicU32::new(0)), rig.graph());
        // No buffer orders the four branches, but each must see its own launch's count.
        for _ in 0..4 {
            let (calls, mut launch) = (calls.clone(), 0);
            let check = move || {
                assert_eq!(calls.fetch_add(1, SeqCst) / 4, launch);
                launch += 1;
            };
            graph.task("check", check, ())?;
        }
        let exec = graph.instantiate_with(4)?;
        (0..1000).try_for_each(|_| rig.stream.launch(&exec).map(drop))?;
        rig.stream.synchronize()?;
        assert_eq!(calls.load(SeqCst), 4000);
        Ok(())
    });
}

#[test]
fn an_empty_graph_completes_and_keeps_the_stream_s_order() {
    both_ways(|rig| {
        let log = Log::default();
        rig.stream.task("first", log.slow_writer(1), ())?;
        let ticket = rig.stream.launch(&rig.empty_exec()?)?;
        rig.stream.task("second", log.writer(2), ())?;
        ticket.wait()?;
        assert_eq!(log.entries()[0], 1);
        rig.stream.synchronize()?;
        assert_eq!(log.entries(), [1, 2]);
        Ok(())
    });
}

#[test]
fn a_barrier_ends_every_launch_whatever_its_last_node() {
    both_ways(|rig| {
        for ending in 0..5 {
            let [cell, other] = rig.cells();
            let mut graph = rig.counting(&cell)?;
            let last = match ending {
                0 => graph.fill(&cell, 9)?,
                1 => graph.empty()?,
                2 => graph.host("last", || {}, ())?.id(),
                3 => graph.record_event(&rig.device.event()?)?,
                _ => graph.if_then(&other, &rig.graph())?,
            };
            graph.add_edge(graph.find("count").unwrap(), last)?;
            let mut exec = graph.instantiate()?;
            if ending == 0 {
                exec.set_enabled(last, false)?;
            }
            let header = exec.plan()?.lanes()[0].packets().last().unwrap().header();
            assert_eq!((header.packet_type()?, header.barrier()), (PacketType::BarrierAnd, true));
            rig.stream.run(&exec)?;
            assert_eq!(value(&cell), 1);
        }
        Ok(())
    });
}

#[test]
fn every_topological_order_of_building_gives_one_result() {
    const NODES: usize = 24;
    both_ways(|rig| {
        let rng = &mut Rng::new(1);
        let inputs: Vec<_> = (1..=NODES).map(|node| [rng.below(node), rng.below(node)]).collect();
        let mix = |a: u32, b: u32| a.wrapping_mul(31).wrapping_add(b) ^ 5;
        let mut expected = vec![0];
        inputs.iter().for_each(|&[a, b]| expected.push(mix(expected[a], expected[b])));
        let kernel = move |_: &Workgroup, a: &[u32], b: &[u32], out: &mut [u32]| {
            out[0] = mix(a[0], b[0]);
        };
        let kernel = rig.device.kernel("mix", kernel)?;
        for lanes in [0, 1, 2, 4].repeat(5) {
            let (cells, mut graph) = (rig.device.zeros(NODES + 1)?, rig.graph());
            let (cell, mut added) = (|at| cells.slice(at..=at), vec![0]);
            while added.len() <= NODES {
                let node = rng.range(1..NODES + 1);
                let [a, b] = inputs[node - 1];
                if !added.contains(&node) && added.contains(&a) && added.contains(&b) {
                    graph.kernel(&kernel, ONE, (&cell(a)?, &cell(b)?, cell(node)?.whole()))?;
                    added.push(node);
                }
            }
            rig.stream.run(&graph.instantiate_with(lanes)?)?;
            assert_eq!(cells.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn signals_stay_bounded_over_100000_replays_of_a_fork() {
    once_with(Config::new().workers(2).indirect(false).max_signals(4096), |rig| {
        let ([a, b], mut graph) = (rig.cells(), rig.graph());
        graph.child(&rig.counting(&a)?)?;
        graph.child(&rig.counting(&b)?)?;
        let exec = graph.instantiate_with(2)?;
        (0..100_000).try_for_each(|_| rig.stream.launch(&exec).map(drop))?;
        rig.stream.synchronize()?;
        let stats = rig.device.stats()?;
        assert!((1..=4096).contains(&stats.peak_signals) && stats.pooled_signals <= 4096);
        assert_eq!((stats.live_signals, value(&a), value(&b)), (0, 100_000, 100_000));
        Ok(())
    });
}

#[test]
fn idle_execs_and_held_launches_hold_no_signals() {
    once_with(Config::new().workers(2).indirect(false).max_signals(4), |rig| {
        let ([a, b], mut graph) = (rig.cells(), rig.graph());
        graph.child(&rig.counting(&a)?)?;
        graph.child(&rig.counting(&b)?)?;
        let (flag, execs) = (rig.hold()?, [(); 20].map(|()| graph.instantiate_with(2).unwrap()));
        execs.iter().try_for_each(|exec| rig.stream.launch(exec).map(drop))?;
        assert_eq!((rig.device.stats()?.peak_signals, rig.packets()), (0, 0));
        flag.set(1)?;
        assert_eq!((value(&a), value(&b)), (20, 20));
        assert!(rig.device.stats()?.peak_signals > 0);
        Ok(())
    });
}
