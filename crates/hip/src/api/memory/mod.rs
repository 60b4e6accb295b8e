//! Allocating, copying and filling memory.

pub mod allocate;
pub mod array;
pub mod copy;
pub mod fill;
pub mod graph_owned;
pub mod inquire;
pub mod pool;
