//! The AMD device, on AMD's ROCr over the simulated driver. Each test has a process of its own.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[path = "../common/mod.rs"]
mod common;
#[path = "../simulated_driver/harness.rs"]
mod harness;
#[allow(dead_code)]
mod log;
#[allow(dead_code)]
mod rig;

mod memory;
