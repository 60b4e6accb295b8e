//! Building, instantiating and launching graphs.

pub mod add;
pub mod attributes;
pub mod conditional;
pub mod exec;
pub mod get;
pub mod set;
pub mod structure;
pub mod user_object;
