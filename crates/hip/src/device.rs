//! What every device has in common.

/// Threads in a block, and in all the blocks on one compute unit.
pub const MAX_BLOCK_ITEMS: u32 = 1024;
pub const MAX_UNIT_ITEMS: u32 = 2048;
