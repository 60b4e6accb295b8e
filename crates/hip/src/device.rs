//! What every device has in common.

use std::sync::atomic::AtomicU32;

/// Threads in a block, and in all the blocks on one compute unit.
pub const MAX_BLOCK_ITEMS: u32 = 1024;
pub const MAX_UNIT_ITEMS: u32 = 2048;

/// They say how to wait, which the engine decides for itself. Relaxed: they carry no other data.
pub static FLAGS: AtomicU32 = AtomicU32::new(0);
