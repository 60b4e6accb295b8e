//! Kernel arguments: where each lies in its block, and the pool of blocks that an exec owns.

mod layout;
mod pool;

pub(crate) use layout::ArgLayout;
pub(crate) use pool::{KernargBlock, KernargPool, KernargUsage};

/// Every block starts at a multiple of this, as HSA requires.
pub(crate) const KERNARG_ALIGN: usize = 16;
