//! Queues: rings of packets, in a fixed pool.

mod pool;
mod ring;

pub(crate) use pool::QueuePool;
pub(crate) use ring::RingMemory;
pub use ring::{Batch, Ring};
