//! The AMD device, on AMD's ROCr over the simulated driver. Each test has a process of its own.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[path = "../common/mod.rs"]
mod common;
#[path = "../simulated_driver/harness.rs"]
mod harness;
mod log;
#[path = "../../src/code_object/tests/mutate.rs"]
mod mutate;
mod rig;

mod failures;
mod features;
mod kernels;
mod memory;
mod overlap;
mod own_memory;
mod packets;
mod process;
mod profiles;
mod random_graphs;
mod random_streams;
mod streams;
