//! What a real-time thread relies on: turns, floating-point modes, and the hook for workers.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use aqlgraph::{Config, Device, ErrorKind, Graph, Grid, Lanes, Result, Workgroup};

use crate::common::Gate;
use crate::rig::*;

const CALLS: usize = 4000;

/// Work of [`CALLS`] calls, each of which is slow until `is_over`.
#[derive(Clone, Default)]
struct Hog(Arc<(AtomicUsize, AtomicBool)>);

impl Hog {
    fn call(&self) {
        self.0.0.fetch_add(1, SeqCst);
        if !self.0.1.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Checks that another stream's launch ends long before the work that `start` launches.
    fn gives_way(rig: &Rig, start: impl FnOnce(Self) -> Result<()>) -> Result<()> {
        let (hog, [cell], other) = (Self::default(), rig.cells(), rig.device.stream()?);
        let (exec, calls) = (rig.counting(&cell)?.instantiate()?, || hog.0.0.load(SeqCst));
        start(hog.clone())?;
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| rig.stream.synchronize());
            eventually(|| calls() > 10);
            other.run(&exec)?;
            other.launch(&exec)?.wait_timeout(Gate::TIMEOUT)?;
            // Without turns, a thread would first run its quarter of the calls, or more.
            assert!(calls() < CALLS / 4, "{} calls", calls());
            hog.0.1.store(true, SeqCst);
            waiter.join().unwrap()
        })?;
        assert_eq!((calls(), value(&cell)), (CALLS, 2));
        Ok(())
    }
}

#[test]
fn streams_take_turns_between_workgroups() {
    for workers in [1, 2] {
        both_ways_with(Config::new().workers(workers), |rig| {
            Hog::gives_way(rig, |hog| {
                let kernel = rig.device.kernel("hog", move |_: &Workgroup| hog.call())?;
                rig.stream.kernel(&kernel, Grid::groups(CALLS, 1), ())
            })
        });
    }
}

#[test]
fn streams_take_turns_between_nodes() {
    for workers in [1, 2] {
        once_with(Config::new().workers(workers), move |rig| {
            Hog::gives_way(rig, |hog| {
                let kernel = rig.device.kernel("hog", move |_: &Workgroup| hog.call())?;
                let mut graph = rig.graph();
                (0..CALLS).try_for_each(|_| graph.kernel(&kernel, ONE, ()).map(drop))?;
                rig.stream.launch(&graph.instantiate_with(Lanes::AtMost(workers))?).map(drop)
            })
        });
    }
}

#[test]
fn streams_take_turns_within_a_chain() {
    once(|rig| {
        Hog::gives_way(rig, |hog| {
            let kernel = rig.device.kernel("hog", move |_: &Workgroup, _: &mut [u8]| hog.call())?;
            let (buffer, mut graph) = (rig.device.zeros(CALLS / 2 * 8192)?, rig.graph());
            for _ in 0..2 {
                graph.kernel(&kernel, Grid::groups(CALLS / 2, 1), (buffer.chunks(8192),))?;
            }
            rig.stream.launch(&graph.instantiate()?).map(drop)
        })
    });
}

/// Whether this thread takes a subnormal result, and a subnormal input, for 0.
fn flushes() -> [bool; 2] {
    let (least_normal, subnormal) = (black_box(f32::MIN_POSITIVE), black_box(f32::from_bits(1)));
    [least_normal / 2.0, subnormal * 1e30].map(|result| black_box(result).to_bits() == 0)
}

/// A node of each kind that notes [`flushes`], and a launch of them on this thread and on a worker.
fn flushes_in_nodes(rig: &Rig) -> Result<Vec<u8>> {
    let note = |out: &mut [u8]| out.copy_from_slice(&flushes().map(u8::from));
    let (out, mut graph): (_, Graph) = (rig.device.zeros(6)?, rig.graph());
    let kernel = rig.device.kernel("note", move |_: &Workgroup, out: &mut [u8]| note(out))?;
    graph.kernel(&kernel, Grid::groups(2, 1), (out.slice(..4)?.chunks(2),))?;
    let exec = graph.instantiate()?;
    rig.stream.run(&exec)?;
    rig.stream.host("note", note, (out.slice(4..)?.whole(),))?;
    let mut seen = out.to_vec()?;
    rig.stream.launch(&exec)?.wait_timeout(Gate::TIMEOUT)?;
    seen.extend(out.to_vec()?);
    Ok(seen)
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn denormals_are_flushed_in_all_nodes_and_not_on_the_waiting_thread() {
    once_with(Config::new().workers(2).flush_denormals(true), |rig| {
        assert_eq!(flushes_in_nodes(rig)?, [1; 12]);
        assert_eq!(flushes(), [false; 2]);
        Ok(())
    });
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_thread_that_flushes_does_not_make_nodes_flush() {
    fn start_flushing() {
        // SAFETY: the threads that call this do arithmetic only through `black_box`.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &0x9fc0_u32) };
    }
    crate::common::within(120, || {
        start_flushing();
        let rig = Rig::new(Config::new().workers(2).on_worker_start(|_| start_flushing()))?;
        assert_eq!(flushes_in_nodes(&rig)?, [0; 12]);
        assert_eq!(flushes(), [true; 2]);
        Result::<()>::Ok(())
    })
    .unwrap();
}

#[test]
fn the_hook_has_run_on_each_worker_when_the_device_is_made() {
    once(|_| {
        let log = Log::default();
        let started = log.clone();
        let _device = Device::cpu_with(Config::new().workers(3).on_worker_start(move |worker| {
            assert_eq!(std::thread::current().name(), Some(&*format!("aql-worker-{worker}")));
            std::thread::sleep(GLANCE);
            started.push(worker as u32);
        }))?;
        let mut workers = log.entries();
        workers.sort_unstable();
        assert_eq!(workers, [0, 1, 2]);

        let config =
            Config::new().workers(2).on_worker_start(|worker| assert!(worker == 0, "denied"));
        refused(Device::cpu_with(config), ErrorKind::System, "worker's start panicked: denied");
        Ok(())
    });
}
