//! Device code: the binaries that programs register, the modules that they load, and launches.

pub mod binary;
mod inquire;
mod launch;
pub mod launch_api;
mod module_api;
mod register;

pub use launch::Launch;
