//! Heap use, counted on every thread: none in steady replay, and nothing quadratic in planning.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use aqlgraph::{Config, Device, Exec, Graph, Grid, Lanes, Result, Stream, Window, Workgroup};

use common::within;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static BYTES: AtomicUsize = AtomicUsize::new(0);
static FREED_BYTES: AtomicUsize = AtomicUsize::new(0);
static HAS_ALLOCATED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Set on the test harness's threads, which allocate when they please.
    static IS_EXEMPT: Cell<bool> = const { Cell::new(false) };
}

// SAFETY: every request goes to `System` unchanged. The other methods default to these two.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // The main thread is the first to allocate.
        if !HAS_ALLOCATED.swap(true, SeqCst) {
            IS_EXEMPT.set(true);
        }
        if !IS_EXEMPT.get() {
            BYTES.fetch_add(layout.size(), SeqCst);
        }
        // SAFETY: the caller's promise is the one that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if !IS_EXEMPT.get() {
            FREED_BYTES.fetch_add(layout.size(), SeqCst);
        }
        // SAFETY: `System` allocated it, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn bytes_allocated_by(work: impl FnOnce() -> Result<()>) -> Result<usize> {
    let before = BYTES.load(SeqCst);
    work().map(|()| BYTES.load(SeqCst) - before)
}

/// Runs the test called `name` in a process of its own, where no other test's heap use counts.
fn alone(name: &'static str, body: fn() -> Result<()>) {
    const MARKER: &str = "COUNTING_ALLOCATIONS";
    if std::env::var_os(MARKER).is_some() {
        IS_EXEMPT.set(true);
        return within(120, body).unwrap();
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(["--exact", name]).env(MARKER, "1").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

/// `width` nodes that each write a slice of `groups` workgroups, then as many that read them all.
fn writers_then_readers(device: &Device, width: usize, groups: usize) -> Result<Graph> {
    let step = |_: &Workgroup, from: &[u32], to: &mut [u32]| to[0] = from[0].wrapping_add(1);
    let (step, mut graph) = (device.kernel("step", step)?, Graph::new(device));
    let (a, b) = (device.zeros(width * groups)?, device.zeros(width * groups)?);
    for (from, to) in [(&a, &b), (&b, &a)] {
        for n in 0..width {
            let own = to.slice(n * groups..(n + 1) * groups)?;
            graph.kernel(&step, Grid::groups(groups, 1), (from, own.chunks(1)))?;
        }
    }
    Ok(graph)
}

/// More than the periods of the drain and of the tuner's sampling.
const LAUNCHES: usize = 400;

/// Steady replay is a whole stretch of launches without an allocation. Earlier stretches may have
/// some: a thread starts late, a pool meets a new peak, or a busy machine makes the tuner look
/// again. Code that allocates at each launch, or at each drain, never has such a stretch.
fn assert_becomes_steady(replay: fn(&Stream, &Exec) -> Result<()>) -> Result<()> {
    for (indirect, lanes, width, groups) in [
        (true, Lanes::Auto, 1, 1),
        (true, Lanes::Auto, 1, 64),
        (true, Lanes::Auto, 6, 1),
        (true, Lanes::AtMost(4), 6, 1),
        (true, Lanes::Overlapped, 6, 1),
        (false, Lanes::Auto, 1, 1),
        (false, Lanes::AtMost(4), 6, 1),
    ] {
        let device = Device::cpu_with(Config::new().workers(2).indirect(indirect))?;
        let exec = writers_then_readers(&device, width, groups)?.instantiate_with(lanes)?;
        let (stream, mut stretches) = (device.stream()?, Vec::new());
        while stretches.last() != Some(&0) {
            let case = (indirect, lanes, width, groups);
            assert!(stretches.len() < 8, "{case:?} keeps allocating: {stretches:?} bytes");
            stretches.push(bytes_allocated_by(|| replay(&stream, &exec))?);
        }
    }
    Ok(())
}

#[test]
fn run_allocates_nothing() {
    alone("run_allocates_nothing", || {
        assert_becomes_steady(|stream, exec| (0..LAUNCHES).try_for_each(|_| stream.run(exec)))
    });
}

#[test]
fn launch_and_its_waits_allocate_nothing() {
    alone("launch_and_its_waits_allocate_nothing", || {
        assert_becomes_steady(|stream, exec| {
            (1..=LAUNCHES).try_for_each(|n| match (stream.launch(exec)?, n % 100) {
                (_, 0) => stream.synchronize(),
                (ticket, 10) => ticket.wait(),
                _ => Ok(()),
            })
        })
    });
}

/// Every call that the page on real-time threads allows, on a frozen exec whose nodes then slow down.
fn assert_real_time_calls_use_no_heap(config: Config, len: usize) -> Result<()> {
    let device = Device::cpu_with(config)?;
    let (input, out, small) = (device.zeros::<f32>(len)?, device.zeros(len)?, device.zeros(4)?);
    let scale = |wg: &Workgroup, by: f32, x: Window<f32>, _: &[f32], y: &mut [f32]| {
        y[0] = by * x[wg.items().start];
    };
    let (scale, grid) = (device.kernel("scale", scale)?, Grid::items(len, len / 16));
    let (mut graph, chunk) = (Graph::new(&device), len / 16);
    let middle = graph.scratch(len)?;
    let first =
        graph.kernel(&scale, grid, (1.0, input.windows(chunk, 1), &small, middle.chunks(chunk)))?;
    let last =
        graph.kernel(&scale, grid, (1.0, middle.windows(chunk, 1), &small, out.chunks(chunk)))?;
    let count = |turns: u32| (0..turns).for_each(|turn| _ = std::hint::black_box(turn));
    let tasks = [(); 4].map(|()| graph.task("count", count, (0,)).unwrap());
    let (mut exec, stream) = (graph.instantiate()?, device.stream()?);
    let mut samples = vec![1.0; len];
    let mut callback = |exec: &mut Exec, nth: u32| {
        exec.set_arg::<0, _>(first, 0.0)?;
        exec.set_arg::<0, _>(first, nth as f32)?;
        exec.set_args(last, (2.0, middle.windows(chunk, 1), &small, out.chunks(chunk)))?;
        exec.set_grid(last, grid)?;
        tasks.iter().try_for_each(|&task| exec.set_arg::<0, _>(task, nth * 20))?;
        exec.set_enabled(tasks[0], nth.is_multiple_of(2))?;
        input.write(&samples)?;
        small.with_mut(|small| small.fill(1.0))?;
        stream.run(exec)?;
        small.read(&mut samples[1..5])?;
        out.with(|out| assert_eq!(out[0], 2.0 * nth as f32))
    };
    (0..50).try_for_each(|_| callback(&mut exec, 0))?;
    exec.freeze();
    // A worker that starts late allocates once, so one stretch may be spoiled for each.
    let mut stretches = Vec::with_capacity(8);
    while stretches.last() != Some(&0) {
        assert!(stretches.len() < 3, "{len} samples: {stretches:?} bytes");
        let freed = FREED_BYTES.load(SeqCst);
        let allocated =
            bytes_allocated_by(|| (0..300).try_for_each(|nth| callback(&mut exec, nth)))?;
        stretches.push(allocated + FREED_BYTES.load(SeqCst) - freed);
    }
    Ok(())
}

#[test]
fn a_real_time_thread_s_calls_use_no_heap() {
    alone("a_real_time_thread_s_calls_use_no_heap", || {
        assert_real_time_calls_use_no_heap(Config::new(), 64)?;
        assert_real_time_calls_use_no_heap(Config::new().workers(1), 1 << 15)?;
        assert_real_time_calls_use_no_heap(Config::new().workers(2), 1 << 18)
    });
}

#[test]
fn a_worker_s_allocation_is_counted() {
    alone("a_worker_s_allocation_is_counted", || {
        const SIZE: usize = 1 << 24;
        let stream = Device::cpu()?.stream()?;
        let bytes = bytes_allocated_by(|| {
            stream.task(
                "allocate",
                || drop(std::hint::black_box(Vec::<u8>::with_capacity(SIZE))),
                (),
            )?;
            // A timed wait leaves the task to a worker.
            stream.ticket()?.wait_timeout(common::Gate::TIMEOUT)
        })?;
        assert!(bytes >= SIZE, "{bytes}");
        Ok(())
    });
}

#[test]
fn planning_writers_then_readers_is_not_quadratic() {
    alone("planning_writers_then_readers_is_not_quadratic", || {
        let device = Device::cpu_with(Config::new().workers(2))?;
        let bytes = |width| {
            let graph = writers_then_readers(&device, width, 1)?;
            bytes_allocated_by(|| graph.instantiate_with(4).map(drop))
        };
        // An edge for each pair would take 64 times as much.
        let (small, large) = (bytes(128)?, bytes(8 * 128)?);
        assert!(small > 0 && large < 12 * small, "{small} and {large} bytes");
        Ok(())
    });
}
