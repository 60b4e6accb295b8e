//! Kernel arguments: where each lies in its block, and the pool of blocks that an exec owns.

mod layout;
mod pool;
mod store;

pub(crate) use layout::ArgLayout;
pub(crate) use pool::{KernargBlock, KernargPool};
pub(crate) use store::{KernargMemory, KernargStore, LoneKernarg, Usage};

/// Every block starts at a multiple of this, as HSA requires.
pub(crate) const KERNARG_ALIGN: usize = 16;
