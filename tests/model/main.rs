//! Random programs against a serial model. `scripts/soak` runs the same test for longer.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `MODEL_SEED` | The first program's seed. |
//! | `MODEL_SECONDS` | Run for this long, instead of a fixed number of programs. |
//! | `MODEL_SETUP` | Use only the setups whose names contain this. |

#[path = "../common/mod.rs"]
mod common;

mod builder;
mod census;
mod faults;
mod overlap;
mod program;
mod recipe;
mod updates;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use aqlgraph::{Config, Device};

const PROGRAMS_PER_SETUP: u64 = 4;
const SECONDS_PER_PROGRAM: u64 = 120;
/// More than any program has open at once.
const WARM_STREAMS: usize = 64;
/// A device makes its rings on first use, and its tables keep their largest size.
const SLACK_WHILE_OPEN: usize = 1 << 20;
const SLACK_AFTER_CLOSING: usize = 16 << 10;

struct Setup {
    name: String,
    config: Config,
    max_batch_size: usize,
    max_signals: usize,
}

fn setups() -> Vec<Setup> {
    let mut setups = Vec::new();
    for (way, indirect) in [("indirect", true), ("copied", false)] {
        let base = Config::new().indirect(indirect).queue_size(256);
        let small = base.clone().queue_size(64).signal_pool_size(1);
        for (name, config, max_batch_size, max_signals) in [
            ("one-worker", base.clone().workers(1), 100, 4094),
            ("three-workers", base.clone().workers(3), 100, 4094),
            ("uncaptured", base.workers(2).packet_capture(false), 100, 4094),
            ("small-rings", small.clone().workers(2).queues(3), 100, 4),
            ("small-batches", small.clone().workers(3).drain_interval(1).block_sync(1), 1, 4),
            ("small-pool", small.workers(1).queues(1), 3, 4),
        ] {
            let config = config.max_batch_size(max_batch_size).max_signals(max_signals);
            setups.push(Setup {
                name: format!("{way}-{name}"),
                config,
                max_batch_size,
                max_signals,
            });
        }
    }
    let wanted = std::env::var("MODEL_SETUP").unwrap_or_default();
    setups.retain(|setup| setup.name.contains(&wanted));
    assert!(!setups.is_empty(), "no setup's name contains {wanted:?}");
    setups
}

fn number_from(variable: &str) -> Option<f64> {
    std::env::var(variable).ok().map(|text| text.parse().expect(variable))
}

/// Runs one program, and checks that the device lets go of all that it used.
fn run_program(device: &Device, setup: &Setup, seed: u64, byte_limit: usize) -> usize {
    let (handle, max_batch_size) = (device.clone(), setup.max_batch_size);
    let steps = common::within(SECONDS_PER_PROGRAM, move || {
        program::run(&handle, max_batch_size, seed).unwrap()
    });
    census::settles(|| {
        let (stats, bytes) = (device.stats().unwrap(), census::live_bytes());
        let held = stats.live_signals
            + stats.kernarg_bytes
            + stats.unretired_launches
            + stats.pending_callbacks;
        let has_grown = bytes > byte_limit
            || stats.pooled_signals > setup.max_signals
            || stats.host_threads > WARM_STREAMS;
        (held > 0 || has_grown).then(|| format!("{bytes} of {byte_limit} bytes live, {stats:?}"))
    });
    steps
}

/// The only test in this binary, because it counts the process's memory and threads.
#[test]
fn random_programs_equal_a_serial_run_and_leave_nothing_behind() {
    let setups = setups();
    let share = number_from("MODEL_SECONDS").map(|all| all / setups.len() as f64);
    let mut seed = number_from("MODEL_SEED").unwrap_or(0.0) as u64;
    let (threads, bytes, mut total) = (census::threads(), census::live_bytes(), 0);
    for setup in &setups {
        let device = Device::cpu_with(setup.config.clone()).unwrap();
        drop((0..WARM_STREAMS).map(|_| device.stream().unwrap()).collect::<Vec<_>>());
        let byte_limit = census::live_bytes() + SLACK_WHILE_OPEN;
        let (began, first, mut steps) = (Instant::now(), seed, 0);
        while match share {
            Some(seconds) => began.elapsed() < Duration::from_secs_f64(seconds),
            None => seed - first < PROGRAMS_PER_SETUP,
        } {
            let run = AssertUnwindSafe(|| run_program(&device, setup, seed, byte_limit));
            steps += catch_unwind(run).unwrap_or_else(|_| {
                panic!("repeat with MODEL_SETUP={} MODEL_SEED={seed}", setup.name)
            });
            seed += 1;
        }
        drop(device);
        census::settles(|| {
            let now = (census::threads(), census::live_bytes());
            (now.0 > threads || now.1 > bytes + SLACK_AFTER_CLOSING).then(|| {
                format!(
                    "{}: threads and bytes went from {:?} to {now:?}",
                    setup.name,
                    (threads, bytes)
                )
            })
        });
        println!("{:<24} {:>7} programs {steps:>10} operations", setup.name, seed - first);
        total += steps;
    }
    println!("{total} operations");
}
