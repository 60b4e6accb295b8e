//! Buffers, and the allocations behind them.

mod allocation;
mod buffer;
mod host_access;

pub(crate) use allocation::{Allocation, Backing};
pub use buffer::{Buffer, Chunks};
