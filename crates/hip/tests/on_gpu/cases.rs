//! The cases of the language and of graphs that also run on the CPU device. A new one runs here too,
//! unless it is listed.

use crate::{GPUS, Program, support};

const NOT_WITH_32_LANES: &[&str] = &[
    // On gfx11, `clock64` has 20 bits.
    "clocks_advance_at_the_stated_rate",
    // These expect warps of 64.
    "shuffles_carry_any_type",
    "warps_have_64_lanes",
    "shuffles_stay_within_their_segment",
    "votes_count_the_active_lanes",
    "sync_forms_keep_to_their_mask",
    "syncwarp_orders_a_warps_memory",
    "tiles_shuffle_and_vote_among_themselves",
    "coalesced_threads_are_the_active_ones",
];

/// On a GPU it traps without a message, so the error is not `hipErrorAssert`.
const LANGUAGE_LEFT_OUT: &[&str] = &["a_tile_of_a_bad_size_fails_the_launch"];

const GRAPHS_LEFT_OUT: &[&str] = &[
    // They measure the process, of which the simulated GPU is a part.
    "an_idle_device_sleeps_and_wakes",
    "a_trim_returns_idle_graph_memory_to_the_system",
    // It takes too long, and `updates_take_no_more_memory` is the same with fewer.
    "a_hundred_thousand_updates_take_no_more_memory",
];

/// Runs all of `program`'s cases but `left_out`, and reports all that fail.
fn run_cases(program: &Program, gpu: &str, left_out: &[&str]) {
    let listing = support::stdout(&mut support::command(&program.path));
    let cases: Vec<_> = listing.lines().collect();
    let unknown: Vec<_> = left_out.iter().filter(|case| !cases.contains(case)).collect();
    assert!(unknown.is_empty(), "there are no cases {unknown:?}");
    let mut failures = String::new();
    for (seed, case) in cases.iter().enumerate().filter(|(_, case)| !left_out.contains(case)) {
        let mut command = program.on(gpu, case);
        let output =
            command.env("MOCK_KFD_SEED", seed.to_string()).env("REPLAYS", "300").output().unwrap();
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            failures += &format!("{case} with seed {seed}: {}\n{said}\n", output.status);
        }
    }
    assert!(failures.is_empty(), "on {gpu}:\n{failures}");
}

fn language(gpu: &str, left_out: &[&str]) {
    let Some(program) = Program::new(&["language/program.hip"], &[]) else { return };
    run_cases(&program, gpu, &[LANGUAGE_LEFT_OUT, left_out].concat());
}

fn graphs(gpu: &str) {
    let Some(program) = Program::new(&["on_gpu/graphs.hip"], &[]) else { return };
    run_cases(&program, gpu, GRAPHS_LEFT_OUT);
}

#[test]
fn the_language_with_64_lanes() {
    language(GPUS[0], &[]);
}

#[test]
fn the_language_with_32_lanes() {
    language(GPUS[1], NOT_WITH_32_LANES);
}

#[test]
fn graphs_with_64_lanes() {
    graphs(GPUS[0]);
}

#[test]
fn graphs_with_32_lanes() {
    graphs(GPUS[1]);
}
