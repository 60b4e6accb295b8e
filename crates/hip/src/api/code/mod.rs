//! Registering, loading and launching device code.

pub mod extended;
pub mod inquire;
pub mod launch;
pub mod module;
pub mod register;
