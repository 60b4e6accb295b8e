//! HIP programs compiled for GPUs, whose machine code the simulated driver's emulator runs.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[path = "../../../../tests/simulated_driver/harness.rs"]
mod harness;
#[path = "../support/mod.rs"]
mod support;

mod cases;
mod services;
mod witness;

use std::path::PathBuf;
use std::process::Command;

use harness::SimulatedDriver;

/// Their waves have 64 and 32 lanes.
const GPUS: [&str; 2] = ["gfx942", "gfx1100"];

/// A program with code for [`GPUS`], and for the CPU device.
struct Program {
    driver: &'static SimulatedDriver,
    path: PathBuf,
}

impl Program {
    fn new(sources: &[&str], flags: &[&str]) -> Option<Self> {
        let targets = format!("--offload-arch={}", GPUS.join(","));
        let libraries =
            format!("--rocm-device-lib-path={}", support::device_libraries()?.display());
        let flags = [&[&*targets, &libraries, "-Xarch_host", "-O0"], flags].concat();
        Some(Self { driver: SimulatedDriver::get()?, path: support::compile(sources, &flags) })
    }

    fn on(&self, gpu: &str, case: &str) -> Command {
        let mut command = self.driver.command(&self.path);
        command.arg(case).envs(self.driver.emulator(gpu)).env("AQLGRAPH_DEVICE", "amd");
        command
    }

    fn on_amds_hip(&self, gpu: &str, case: &str) -> Command {
        let mut command = self.driver.command_on_amd_hip(&self.path);
        // Ours would refuse that value, so it cannot stand in for AMD's by accident.
        command.arg(case).envs(self.driver.emulator(gpu)).env("AQLGRAPH_DEVICE", "unread");
        command
    }

    fn on_cpu(&self, case: &str) -> support::Command {
        let mut command = support::command(&self.path);
        command.arg(case);
        command
    }
}
