//! The stack of a kernel that recurses or calls through a pointer, and so has no known bound.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::error::{Result, refuse};

/// As in AMD's HIP.
const DEFAULT_BYTES: u32 = 1024;
/// What the hardware's field for a wave's private memory holds, on every GPU.
const MOST_BYTES: usize = (128 << 10) - 16;

/// Its bytes for each work-item. Relaxed, with no partner: it carries no other data.
pub(super) struct Stack(AtomicU32);

impl Stack {
    pub fn new() -> Self {
        Self(DEFAULT_BYTES.into())
    }

    pub fn bytes(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }

    pub fn set(&self, bytes: usize) -> Result<()> {
        if bytes > MOST_BYTES {
            refuse!(
                InvalidArgument,
                "a work-item's stack has at most {MOST_BYTES} bytes, not {bytes}"
            );
        }
        self.0.store(bytes.next_multiple_of(16) as u32, Ordering::Relaxed);
        Ok(())
    }
}
