//! Allocating, copying and filling memory.

pub mod advice;
pub mod allocate;
pub mod array;
pub mod array_copy;
pub mod copy;
pub mod fill;
pub mod graph_owned;
pub mod inquire;
pub mod pool;
pub mod virtual_memory;
