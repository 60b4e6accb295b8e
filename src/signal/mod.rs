//! Signals, the memory that they live in, and the capped pool that launches borrow from.

mod cell;
mod pool;
mod store;
mod threshold;

pub use cell::Signal;
pub(crate) use pool::SignalPool;
pub(crate) use store::{SignalLease, SignalRef, SignalSource, SignalStore};
pub(crate) use threshold::Threshold;
