//! What every device has in common.

/// Threads in a block.
pub const MAX_BLOCK_ITEMS: u32 = 1024;
