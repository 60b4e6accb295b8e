//! The blocks in which the workgroups of a cooperative launch count their arrivals at a barrier.

use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use super::memory::Memory;
use crate::backend::MemoryKind;
use crate::code_object::Target;
use crate::error::Result;
use crate::pages::Pages;
use crate::sync::lock;

/// The symbol of code whose `grid.sync()` counts in a block on every GPU, as ours does.
pub(super) const MARKER: &str = "__aqlgraph_grid_barrier";

/// Whether ROCm's device libraries use the GPU's global wave sync there, which needs a special queue.
pub(super) fn rocm_uses_wave_sync(gpu: &Target) -> bool {
    !["gfx94", "gfx95", "gfx11", "gfx12"].iter().any(|family| gpu.processor().starts_with(family))
}

/// One for each size of grid. A barrier leaves its count at 0, and the engine never lets two
/// cooperative launches overlap, so a block serves again and again.
pub(super) struct GridBarriers {
    memory: Arc<Memory>,
    by_groups: Mutex<HashMap<u32, Pages>>,
}

impl GridBarriers {
    pub fn new(memory: &Arc<Memory>) -> Self {
        Self { memory: Arc::clone(memory), by_groups: Mutex::default() }
    }

    pub fn prepare(&self, groups: u32) -> Result<()> {
        // The first eight words are for launches that span GPUs, and the ninth is the count.
        const GROUPS_WORD: usize = 10;
        let mut by_groups = lock(&self.by_groups);
        if !by_groups.contains_key(&groups) {
            let mut words = [0u32; 12];
            words[GROUPS_WORD] = groups;
            let bytes = size_of_val(&words);
            let block = self.memory.allocate(MemoryKind::Device, bytes, align_of::<u64>())?;
            let ends = [block.address(), words.as_ptr().expose_provenance()];
            // SAFETY: both are that long, and nothing else has the block yet.
            unsafe { self.memory.copy_rows([ends].into_iter(), bytes)? };
            by_groups.insert(groups, block);
        }
        Ok(())
    }

    /// What `hidden_multigrid_sync_arg` holds, for a size that has been prepared.
    pub fn address(&self, groups: u32) -> u64 {
        lock(&self.by_groups)[&groups].address() as u64
    }
}
