//! Checks the AMD device on a real GPU, times it, and prints a report to paste into a bug report.
//!
//! `cargo run --release --example amd_check [GPU]`

mod compile;
mod gpu;
mod hardware;
mod results;
mod timing;

use std::process::ExitCode;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aqlgraph::{Device, raw};

use self::gpu::Gpu;
use self::hardware::Skipped;

type Check = fn(&Gpu) -> Result<()>;

const CHECKS: [(&str, Check); 21] = [
    ("a stream's counter", hardware::counters),
    ("interrupts", hardware::interrupts),
    ("waits between streams", hardware::stream_waits),
    ("waits between lanes", hardware::lane_waits),
    ("fills and copies", results::fills_and_copies),
    ("pitched fills and copies", results::pitched),
    ("copy engines between kernels", results::copy_engines),
    ("hidden arguments, private and shared memory", results::positions),
    ("recursion", results::recursion),
    ("short workgroups", results::short_workgroups),
    ("floating-point atomics", results::float_atomics),
    ("a branching graph", results::branches),
    ("updates in flight", results::updates),
    ("plain launches round a small ring", results::small_ring),
    ("inputs that change between launches", results::inputs),
    ("host nodes and two streams", results::host_nodes),
    ("a loop", results::while_loop),
    ("events and profiles", results::times),
    ("printf and malloc", hardware::host_calls),
    ("cooperative launches that fill the GPU", hardware::occupancy),
    ("a new device after a trap", hardware::trap),
];

/// For each check, since a wait that never ends is one of the faults that it looks for.
const TIME_LIMIT: Duration = Duration::from_secs(60);

fn main() -> ExitCode {
    let index = std::env::args().nth(1).map_or(Ok(0), |index| index.parse());
    match index.context("the argument is a GPU's number").and_then(check_gpu) {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("amd_check: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Returns how many checks were skipped.
pub(crate) fn check_gpu(index: usize) -> Result<usize> {
    let device = Device::amd(index)?;
    describe(&device);
    let code = compile::compile(&raw::properties(&device).target)?;
    println!("compiler   {}\n", code.compiler);
    let gpu = Gpu::new(index, device, code)?;
    let (mut failed, mut skipped) = (0, 0);
    for (name, check) in CHECKS {
        match within_limit(name, || check(&gpu)) {
            Ok(()) => println!("ok       {name}"),
            Err(why) if why.is::<Skipped>() => {
                skipped += 1;
                println!("skipped  {name}: {why}");
            }
            Err(error) => {
                failed += 1;
                println!("FAILED   {name}: {error:#}");
            }
        }
    }
    ensure!(failed == 0, "{failed} of {} checks failed", CHECKS.len());
    println!("\n{}", within_limit("timing", || timing::table(&gpu))?);
    Ok(skipped)
}

fn describe(device: &Device) {
    let (gpu, facts) = (raw::properties(device), raw::gpu_facts(device).expect("it is a GPU"));
    let linux = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let yes_or_no = |holds| if holds { "yes" } else { "no" };
    println!(
        "aqlgraph   {}, ROCr {}, Linux {}",
        env!("CARGO_PKG_VERSION"),
        facts.rocr_version,
        linux.trim()
    );
    println!(
        "GPU        {} ({}), {} units, {} MiB",
        gpu.name,
        gpu.target,
        gpu.compute_units,
        gpu.total_bytes >> 20
    );
    println!(
        "bus        atomics: {}, large BAR: {}",
        yes_or_no(facts.has_atomics),
        yes_or_no(facts.has_large_bar)
    );
    println!(
        "device     queues: {}, arguments on the GPU: {}",
        device.workers(),
        yes_or_no(facts.has_arguments_on_gpu)
    );
    let prefixes =
        ["AMD_", "AQLGRAPH_", "DEBUG_CLR_", "DEBUG_HIP_", "GPU_", "HIP_", "HSA_", "ROC_", "ROCR_"];
    for (name, value) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            println!("variable   {}={}", name.display(), value.display());
        }
    }
}

/// Ends the process if `body` takes too long, since nothing can be checked behind a stuck queue.
fn within_limit<T>(name: &'static str, body: impl FnOnce() -> T) -> T {
    let (_running, ended) = channel::<()>();
    std::thread::spawn(move || {
        if ended.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout) {
            println!("FAILED   {name}: it has not ended after {TIME_LIMIT:?}");
            std::process::exit(1);
        }
    });
    body()
}
