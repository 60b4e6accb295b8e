//! What a GPU is asked to do besides the kernels, by the packet log: never more than by AMD's library.

use std::process::Command;

use crate::setup;
use crate::simulated_driver::succeed;

#[derive(Debug, PartialEq, Eq)]
struct Costs {
    packets: usize,
    system_fences: usize,
    interrupts: usize,
    /// The simulated driver has no copy engine, so ROCr gives these to a kernel of its own.
    engine_copies: usize,
}

fn costs_of(mut command: Command, case: &str, gpu: &str) -> Costs {
    let log = tempfile::NamedTempFile::new().unwrap();
    succeed(command.arg(case).env("MOCK_KFD_GFX", gpu).env("MOCK_KFD_LOG", log.path()));
    let log = std::fs::read_to_string(log).unwrap();
    let (_, marked) = log.split_once("# begin\n").unwrap();
    let (marked, _) = marked.split_once("# end\n").unwrap();
    let count = |words| marked.matches(words).count();
    Costs {
        packets: marked.lines().count(),
        system_fences: count("=system"),
        interrupts: count(" interrupt=1"),
        engine_copies: count("type=blit"),
    }
}

/// Checks that ours has just these packets, system-scope fences, interrupts and engine copies.
#[track_caller]
fn assert_costs(case: &str, [packets, system_fences, interrupts, engine_copies]: [usize; 4]) {
    let Some((driver, program)) = setup() else { return };
    for gpu in ["110000", "90402"] {
        // An idle device closes its streams, which adds a packet if the program loses its core.
        let runs = (0..3).map(|_| costs_of(driver.command(program), case, gpu));
        let ours = runs.min_by_key(|costs| costs.packets).unwrap();
        let theirs = costs_of(driver.command_on_amd_hip(program), case, gpu);
        println!("{case} on {gpu}: ours {ours:?}, AMD's {theirs:?}");
        assert_eq!(ours, Costs { packets, system_fences, interrupts, engine_copies });
        assert!(ours.packets <= theirs.packets && ours.system_fences <= theirs.system_fences);
        // HIP 7 may spin for the final wait, where ours has an interrupt and can sleep.
        assert!(ours.interrupts <= theirs.interrupts.max(1));
    }
}

#[test]
fn plain_launches_are_a_packet_each_and_the_wait_is_one() {
    assert_costs("plain_launches", [101, 2, 1, 0]);
}

#[test]
fn a_record_is_one_barrier() {
    assert_costs("record_between_launches", [4, 4, 1, 0]);
}

#[test]
fn a_wait_between_streams_is_one_barrier() {
    assert_costs("wait_between_streams", [5, 4, 1, 0]);
}

#[test]
fn graph_launches_share_the_barrier_of_their_wait() {
    assert_costs("graph_launches", [11, 2, 1, 0]);
}

#[test]
fn a_large_pinned_copy_goes_to_a_copy_engine() {
    assert_costs("pinned_copy", [7, 6, 1, 1]);
}
