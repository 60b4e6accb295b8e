//! Queues: rings of packets, in a fixed pool.

mod pool;
mod ring;

pub(crate) use pool::QueuePool;
pub use ring::{Batch, Ring};
