//! One program on our library and on AMD's, both over the simulated driver.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[path = "../../../../tests/simulated_driver/harness.rs"]
mod simulated_driver;
#[path = "../support/mod.rs"]
mod support;

mod answers;
mod costs;
mod selection;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use simulated_driver::{SimulatedDriver, compile_for_gpu, succeed};
use support::test_file;

/// By `gfx_target_version`. The second keeps kernargs in device memory; the third has waves of 32.
const GPUS: [&str; 3] = ["90010", "90402", "110000"];

static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let libraries = format!("--rocm-device-lib-path={}", support::device_libraries()?.display());
    let sources = [
        "beside_amd/launches.hip",
        "beside_amd/answers.hip",
        "beside_amd/costs.hip",
        "beside_amd/occupancy.hip",
    ];
    Some(support::compile(&sources, &["-O1", "--offload-arch=gfx90a,gfx942,gfx1100", &libraries]))
});

static HOOK: LazyLock<PathBuf> = LazyLock::new(|| {
    let hook = Path::new(env!("CARGO_TARGET_TMPDIR")).join("beside-amd-hook.so");
    let mut cc = Command::new("cc");
    cc.args(support::STRICT).args(["-shared", "-fPIC"]).arg(test_file("beside_amd/hook.c"));
    succeed(cc.arg("-o").arg(&hook));
    hook
});

fn setup() -> Option<(&'static SimulatedDriver, &'static Path)> {
    Some((SimulatedDriver::get()?, PROGRAM.as_deref()?))
}

/// Checks that a case prints the same `lines` on both libraries.
#[track_caller]
fn assert_same_output(case: &str, variables: &[(&str, &str)], lines: usize) {
    let Some((driver, program)) = setup() else { return };
    let run = |mut command: Command, device| {
        command.arg(case).env("MOCK_KFD_HOOK", &*HOOK).envs(variables.iter().copied());
        succeed(command.env("AQLGRAPH_DEVICE", device))
    };
    // Ours would refuse that value, so it cannot stand in for AMD's by accident.
    let theirs = run(driver.command_on_amd_hip(program), "unread");
    let ours = run(driver.command(program), "amd");
    let differences: Vec<_> = (theirs.lines().zip(ours.lines()))
        .filter(|(theirs, ours)| theirs != ours)
        .map(|(theirs, ours)| format!("AMD's: {theirs}\nours:  {ours}\n"))
        .collect();
    assert!(differences.is_empty(), "{case} with {variables:?}:\n{}", differences.concat());
    assert_eq!([theirs.lines().count(), ours.lines().count()], [lines; 2], "{theirs}\n{ours}");
}

#[test]
fn launches_and_replays_have_amds_packets_and_kernargs() {
    for gpu in GPUS {
        assert_same_output("streams_and_graphs", &[("MOCK_KFD_GFX", gpu)], 3 * 11);
    }
}

#[test]
fn modules_of_each_version_have_amds_packets_and_kernargs() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for version in 4..=6 {
        let version = format!("-mcode-object-version={version}");
        let flags = ["--offload-arch=gfx90a", "-fno-offload-uniform-block", &version];
        std::fs::write(&file, compile_for_gpu(&test_file("beside_amd/module.hip"), &flags))
            .unwrap();
        assert_same_output("module", &[("MODULE", file.path().to_str().unwrap())], 4 * 2);
    }
}

#[test]
fn as_many_blocks_fit_a_gpu_as_amds_library_says() {
    for gpu in &GPUS[..2] {
        assert_same_output("occupancy", &[("MOCK_KFD_GFX", gpu)], 7);
    }
}

/// AMD's library hands out gfx1100's registers 8 at a time, and so promises more than fits. The
/// hardware's 24 give a SIMD 16, 12 and 5 of these waves, as LLVM's own remarks say.
#[test]
fn a_pair_of_rdnas_compute_units_is_one_multiprocessor() {
    let Some((driver, program)) = setup() else { return };
    let said = succeed(driver.command(program).arg("occupancy").env("MOCK_KFD_GFX", "110000"));
    for line in [
        "4 units of 2048 threads",
        "50 registers, at best 8 blocks of 1024; a unit holds 64 7 21 7 8 7",
        "101 registers, at best 12 blocks of 512; a unit holds 48 7 16 7 6 6",
        "251 registers, at best 8 blocks of 256; a unit holds 20 7 6 6 2 2",
    ] {
        assert!(said.contains(line), "{said}");
    }
}
