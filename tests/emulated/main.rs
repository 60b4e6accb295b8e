//! The AMD device with real GPU code, which the simulated driver's emulator runs.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[path = "../simulated_driver/harness.rs"]
mod harness;
mod rig;

mod check;
mod emulator;
mod fences;
