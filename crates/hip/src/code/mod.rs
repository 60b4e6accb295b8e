//! Device code: the binaries that programs register, the modules that they load, and launches.

pub mod binary;
pub mod configuration;
pub mod launch;
pub mod unregistered;

pub use launch::Launch;
