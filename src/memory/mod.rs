//! Buffers, and the allocations behind them.

mod allocation;
mod buffer;
mod host_access;
mod matrix;
mod rows;
mod wrap;

pub(crate) use allocation::{Allocation, Backing};
pub use buffer::{Buffer, Chunks, Windows};
pub use matrix::{Matrix, Tiles};
pub(crate) use rows::Rows;
