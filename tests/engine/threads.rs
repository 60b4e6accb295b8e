//! How many threads a launch wakes and occupies. These are counts, so nothing here is timed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use aqlgraph::raw::wake_ups;
use aqlgraph::{Device, Exec, Graph, Grid, Lanes, Result, Stream, Workgroup};

use crate::common::Gate;
use crate::support::{device, fan_in, test};

/// `count` independent nodes that each call `body`.
fn calling(
    device: &Device,
    count: usize,
    body: impl Fn() + Send + Sync + 'static,
) -> Result<Graph> {
    let (kernel, mut graph) =
        (device.kernel("call", move |_: &Workgroup| body())?, Graph::new(device));
    (0..count).try_for_each(|_| graph.kernel(&kernel, Grid::single(), ()).map(drop))?;
    Ok(graph)
}

/// A timed wait runs nothing on this thread.
fn leave_to_workers(stream: &Stream, exec: &Exec) -> Result<()> {
    stream.launch(exec)?.wait_timeout(Gate::TIMEOUT)
}

/// Starts `count` threads that each run `graph` on a stream, and returns what joins them.
fn run_on_threads(graph: &Graph, count: usize) -> Result<impl FnOnce() -> Result<()> + use<>> {
    let start = |_| {
        let (exec, stream) = (graph.instantiate()?, graph.device().stream()?);
        Ok(thread::spawn(move || stream.run(&exec)))
    };
    let threads = (0..count).map(start).collect::<Result<Vec<_>>>()?;
    Ok(|| threads.into_iter().try_for_each(|thread| thread.join().unwrap()))
}

#[test]
fn running_one_lane_wakes_no_worker() {
    test(|| {
        for (workers, indirect) in [(1, true), (1, false), (4, true), (4, false)] {
            let device = device(workers, indirect)?;
            let (exec, stream) = (fan_in(&device, 5)?.0.instantiate_with(1)?, device.stream()?);
            (0..500).try_for_each(|_| stream.run(&exec))?;
            assert_eq!(wake_ups(&device), 0, "{workers} workers, indirect: {indirect}");
        }
        Ok(())
    });
}

#[test]
fn a_launch_wakes_a_worker_for_each_lane_that_its_caller_does_not_run() {
    test(|| {
        for (lanes, helps) in [(1, false), (2, false), (2, true), (3, false), (3, true)] {
            let woken = || {
                // A new device's workers are all asleep, and the lanes meet, so each needs a thread.
                let (device, gate) = (device(6, true)?, Gate::new());
                let exec = calling(&device, lanes, move || gate.meet(lanes))?;
                let (exec, stream) = (exec.instantiate_with(lanes)?, device.stream()?);
                if helps { stream.run(&exec) } else { leave_to_workers(&stream, &exec) }?;
                Ok(wake_ups(&device))
            };
            // A worker that is caught between two looks for work may be sent one spare helper.
            let counts = (0..20).map(|_| woken()).collect::<Result<Vec<_>>>()?;
            let needed = (lanes - usize::from(helps)) as u64;
            assert_eq!(counts.iter().min(), Some(&needed), "{lanes} lanes: {counts:?}");
        }
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_woken_worker_may_use_every_core() {
    fn allowed_cores() -> String {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap().to_owned()
    }
    test(|| {
        for _ in 0..20 {
            let (device, all) = (device(2, true)?, allowed_cores());
            let exec = calling(&device, 2, move || assert_eq!(allowed_cores(), all))?;
            let (exec, stream) = (exec.instantiate_with(2)?, device.stream()?);
            // The wake-ups meet workers that are starting, falling asleep, and asleep.
            for micros in [0, 50, 100, 150, 2000, 0] {
                leave_to_workers(&stream, &exec)?;
                thread::sleep(Duration::from_micros(micros));
            }
        }
        Ok(())
    });
}

#[test]
fn more_waiting_threads_than_cores_all_run_their_own_work() {
    test(|| {
        let (device, gate) = (Device::cpu()?, Gate::new());
        let (count, met) = (device.workers() + 3, gate.clone());
        run_on_threads(&calling(&device, 1, move || met.meet(count))?, count)?()?;
        assert_eq!(gate.arrivals(), count);
        Ok(())
    });
}

#[test]
fn a_chosen_number_of_workers_is_a_cap() {
    test(|| {
        let (device, gate) = (device(2, true)?, Gate::new());
        let (held, before) = (gate.clone(), device.stats()?.packets_published);
        let join = run_on_threads(&calling(&device, 1, move || held.wait())?, 5)?;
        gate.await_arrivals(2);
        while device.stats()?.packets_published < before + 2 * 5 {
            thread::yield_now();
        }
        // Time for a third to arrive, if it could.
        thread::sleep(Duration::from_millis(50));
        assert_eq!(gate.arrivals(), 2);
        gate.open();
        join()?;
        assert_eq!(gate.arrivals(), 5);
        Ok(())
    });
}

#[test]
fn guests_in_long_loops_let_other_work_run() {
    test(|| {
        let (device, gate, stop) = (Device::cpu()?, Gate::new(), Arc::new(AtomicBool::new(false)));
        let (workers, held) = (device.workers(), gate.clone());
        let join_holders = run_on_threads(&calling(&device, 1, move || held.wait())?, workers)?;
        gate.await_arrivals(workers);

        // Every place is taken, so these threads are guests.
        let looping = Arc::new(AtomicUsize::new(0));
        let start_loop = |_| {
            let (mut graph, mut body) = (Graph::new(&device), Graph::new(&device));
            let (goes_on, stop) = (device.upload(&[1u32])?, Arc::clone(&stop));
            let mut uncounted = Some(Arc::clone(&looping));
            let pass = move |goes_on: &mut [u32]| {
                uncounted.take().map(|looping| looping.fetch_add(1, SeqCst));
                goes_on[0] = (!stop.load(SeqCst)).into();
            };
            body.task("pass", pass, (goes_on.whole(),))?;
            graph.while_loop(&goes_on, &body)?;
            run_on_threads(&graph, 1)
        };
        let join_loops = (0..workers).map(start_loop).collect::<Result<Vec<_>>>()?;
        while looping.load(SeqCst) < workers {
            thread::yield_now();
        }
        gate.open();
        join_holders()?;

        let other =
            leave_to_workers(&device.stream()?, &calling(&device, 1, || {})?.instantiate()?);
        stop.store(true, SeqCst);
        join_loops.into_iter().try_for_each(|join| join())?;
        other
    });
}

#[test]
fn a_launch_takes_one_lane_once_other_streams_fill_the_workers() {
    test(|| {
        for (others, lanes, expected) in [
            (0, Lanes::Auto, 2),
            (1, Lanes::Auto, 2),
            (2, Lanes::Auto, 1),
            (2, Lanes::AtMost(2), 2),
        ] {
            let (device, gate) = (device(2, true)?, Gate::new());
            let streams = [device.stream()?, device.stream()?, device.stream()?];
            for stream in &streams[..others] {
                let held = gate.clone();
                stream.task("hold", move || held.wait(), ())?;
            }
            gate.await_arrivals(others);
            let (graph, total) = fan_in(&device, 6)?;
            let (exec, before) =
                (graph.instantiate_with(lanes)?, device.stats()?.packets_published);
            streams[2].launch(&exec)?;
            let packets = device.stats()?.packets_published - before;
            gate.open();
            // One for each lane, and the closing barrier.
            assert_eq!(packets, expected + 1, "{lanes:?} among {others} others");
            assert_eq!(total.to_vec()?, [6]);
        }
        Ok(())
    });
}
