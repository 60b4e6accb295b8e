//! Which threads run what. A rendezvous proves concurrency, so nothing here is timed.

use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use aqlgraph::{Device, ErrorKind, Exec, Graph, Grid, Lanes, Result, Shared, Workgroup};

use crate::common::Gate;
use crate::support::{device, test};

/// Longer than workers stay awake with nothing to do.
const NAP: Duration = Duration::from_millis(5);

#[test]
fn forced_lanes_run_at_the_same_time() {
    const LANES: usize = 4;
    test(|| {
        for (indirect, helps) in [(true, true), (true, false), (false, true), (false, false)] {
            let (device, gate) = (device(LANES, indirect)?, Gate::new());
            let (mut graph, rounds, met) =
                (Graph::new(&device), device.zeros(LANES)?, gate.clone());
            let meet = device.kernel("meet", move |_: &Workgroup, round: &mut [u32]| {
                round[0] += 1;
                met.meet(round[0] as usize * LANES);
            })?;
            for n in 0..LANES {
                graph.kernel(&meet, Grid::single(), (rounds.slice(n..=n)?.whole(),))?;
            }
            let (exec, stream) = (graph.instantiate_with(LANES)?, device.stream()?);
            for _ in 0..20 {
                match helps {
                    true => stream.run(&exec)?,
                    false => stream.launch(&exec)?.wait_timeout(2 * Gate::TIMEOUT)?,
                }
            }
            assert_eq!(gate.arrivals(), 20 * LANES);
        }
        Ok(())
    });
}

#[test]
fn a_large_dispatch_is_shared_and_covers_each_item_once() {
    test(|| {
        for (indirect, grid) in [
            (true, Grid::items(10_001, 7)),
            (false, Grid::items(10_001, 7)),
            (true, Grid::items_2d([101, 67], [4, 3])),
            (false, Grid::items_3d([23, 17, 11], [3, 2, 4])),
        ] {
            let (device, gate) = (device(3, indirect)?, Gate::new());
            let ([width, height, depth], [columns, rows, layers]) =
                (grid.item_count(), grid.group_count());
            let (groups, met) = (columns * rows * layers, gate.clone());
            let visit = move |wg: &Workgroup, items: Shared<'_, u32>, own: &mut [u32]| {
                let [x, y, z] = wg.position();
                assert_eq!(wg.index(), x + columns * (y + rows * z));
                // One thread cannot be in both.
                if wg.index() == 0 || wg.index() == groups - 1 {
                    met.meet(2);
                }
                own[0] += 1;
                for (z, y) in wg.items_z().flat_map(|z| wg.items_y().map(move |y| (z, y))) {
                    wg.items().for_each(|x| _ = items.fetch_add(x + width * (y + height * z), 1));
                }
            };
            let (items, own) = (device.zeros(width * height * depth)?, device.zeros(groups)?);
            let mut graph = Graph::new(&device);
            graph.kernel(&device.kernel("visit", visit)?, grid, (&items, own.chunks(1)))?;
            let (exec, stream) = (graph.instantiate()?, device.stream()?);
            (0..10).try_for_each(|_| stream.run(&exec))?;
            assert_eq!((own.to_vec()?, gate.arrivals()), (vec![10; groups], 20), "{grid:?}");
            assert!(items.to_vec()?.iter().all(|&visits| visits == 10), "{grid:?}");
        }
        Ok(())
    });
}

#[test]
fn the_tuner_settles_trivial_nodes_on_one_lane() {
    test(|| {
        let device = device(2, true)?;
        let (mut graph, stream) = (Graph::new(&device), device.stream()?);
        let nothing = device.kernel("nothing", |_: &Workgroup| {})?;
        (0..2).try_for_each(|_| graph.kernel(&nothing, Grid::single(), ()).map(drop))?;
        let settles = || -> Result<bool> {
            let exec = graph.instantiate_with(Lanes::Auto)?;
            assert_eq!(exec.plan()?.lanes().len(), 2, "it starts with a lane for each worker");
            (0..32).try_for_each(|_| stream.run(&exec))?;
            // Longer than a trial, so one lane has won rather than had its turn.
            (0..12).try_fold(true, |is_serial, _| {
                stream.run(&exec)?;
                Ok(is_serial && exec.plan()?.lanes().len() == 1)
            })
        };
        // The tuner goes by the clock, and a busy machine can mislead it now and then.
        let outcomes = (0..15).map(|_| settles()).collect::<Result<Vec<_>>>()?;
        assert!(outcomes.iter().filter(|&&settled| settled).count() > 7, "{outcomes:?}");
        Ok(())
    });
}

/// A chain of nodes that note which thread runs them.
fn witnessed(device: &Device) -> Result<(Exec, Arc<Mutex<Vec<ThreadId>>>)> {
    let threads = Arc::<Mutex<Vec<ThreadId>>>::default();
    let (mut graph, link, noted) = (Graph::new(device), device.zeros(1)?, Arc::clone(&threads));
    let note =
        move |_: &Workgroup, _: &mut [u8]| noted.lock().unwrap().push(thread::current().id());
    let note = device.kernel("note", note)?;
    (0..3).try_for_each(|_| graph.kernel(&note, Grid::single(), (link.whole(),)).map(drop))?;
    Ok((graph.instantiate()?, threads))
}

#[test]
fn run_runs_a_chain_on_the_calling_thread() {
    test(|| {
        for (workers, indirect) in [(1, true), (1, false), (3, true), (3, false)] {
            let device = device(workers, indirect)?;
            let ((exec, threads), stream) = (witnessed(&device)?, device.stream()?);
            (0..100).try_for_each(|_| stream.run(&exec))?;
            assert_eq!(*threads.lock().unwrap(), [thread::current().id(); 300]);
        }
        Ok(())
    });
}

#[test]
fn a_timed_wait_runs_nothing_on_the_calling_thread() {
    test(|| {
        for (workers, indirect) in [(1, true), (1, false), (3, true)] {
            let device = device(workers, indirect)?;
            let ((exec, threads), stream) = (witnessed(&device)?, device.stream()?);
            (0..50).try_for_each(|_| stream.launch(&exec)?.wait_timeout(Gate::TIMEOUT))?;
            let threads = threads.lock().unwrap();
            assert_eq!(threads.len(), 150);
            assert!(!threads.contains(&thread::current().id()));
        }
        Ok(())
    });
}

#[test]
fn a_timed_wait_that_ends_first_leaves_the_work_running() {
    test(|| {
        let (device, gate) = (device(1, true)?, Gate::new());
        let (mut graph, out, held) = (Graph::new(&device), device.zeros(1)?, gate.clone());
        graph.task("hold", move |_: &mut [u8]| held.wait(), (out.whole(),))?;
        graph.fill(&out, 7)?;
        let ticket = device.stream()?.launch(&graph.instantiate()?)?;
        assert_eq!(ticket.wait_timeout(NAP).unwrap_err().kind(), ErrorKind::TimedOut);
        assert!(!ticket.is_done());
        gate.open();
        assert_eq!(out.to_vec()?, [7]);
        Ok(())
    });
}

#[test]
fn a_launch_that_nobody_waits_for_completes() {
    test(|| {
        for (workers, indirect) in [(1, true), (1, false), (3, true), (3, false)] {
            let (device, gate) = (device(workers, indirect)?, Gate::new());
            let (mut graph, passed) = (Graph::new(&device), gate.clone());
            gate.open();
            let pass = device.kernel("pass", move |_: &Workgroup| passed.wait())?;
            (0..4).try_for_each(|_| graph.kernel(&pass, Grid::single(), ()).map(drop))?;
            let (exec, stream) = (graph.instantiate_with(4)?, device.stream()?);
            // The pauses straddle the moment at which workers fall asleep.
            for round in 1..=30 {
                let ticket = stream.launch(&exec)?;
                gate.await_arrivals(4 * round as usize);
                while !ticket.is_done() {
                    thread::yield_now();
                }
                thread::sleep(if round % 10 == 0 { NAP } else { Duration::from_micros(8 * round) });
            }
            assert_eq!(gate.arrivals(), 120);
        }
        Ok(())
    });
}
