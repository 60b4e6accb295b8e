//! HIP's C ABI, as programs see it.

#[path = "../../../../tests/simulated_driver/harness.rs"]
mod harness;
#[path = "../support/mod.rs"]
mod support;

mod code;
mod devices;
mod growth;
mod library;
mod with_kernels;
mod without_kernels;
