//! Copies and fills.

mod copy;
pub mod copy_api;
mod fill;
pub mod fill_api;

pub use copy::{Memcpy, SymbolCopy};
pub use fill::Memset;
