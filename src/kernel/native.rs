//! A compiled kernel as a node's function: checking a dispatch, and laying out its arguments.

use std::any::TypeId;
use std::sync::Arc;

use crate::backend::NativeKernel;
use crate::error::{Result, refuse};
use crate::grid::{Extent, Grid};

/// Says whether arguments, bound as a Rust function's would be, are safe over a grid.
pub(super) type Check = Box<dyn Fn(Grid, &[u8]) -> bool + Send + Sync>;

pub(crate) struct Native {
    pub kernel: Arc<dyn NativeKernel>,
    pub(super) device: u64,
    /// The most dynamic shared memory that fits beside its own.
    pub(super) spare_shared_bytes: u32,
    /// Without this, its arguments are bound just as it takes them.
    pub(super) declared: Option<Declared>,
}

/// The signature under which safe code may call a kernel.
pub(super) struct Declared {
    pub signature: TypeId,
    /// Where each parameter is bound. A buffer's address comes first there.
    pub offsets: Vec<usize>,
    pub check: Check,
}

impl Native {
    pub fn check(&self, extent: Extent, args: &[u8]) -> Result<()> {
        let most = self.kernel.layout().max_group_items;
        if extent.group.iter().map(|&items| u64::from(items)).product::<u64>() > most.into() {
            refuse!(LimitExceeded, "a workgroup of {:?} has more than {most} items", extent.group);
        }
        // A lone short workgroup is dispatched as a whole one of its own size.
        let is_ragged = |(items, group): (u32, u32)| items > group && items % group != 0;
        if self.kernel.layout().needs_whole_groups
            && extent.items.into_iter().zip(extent.group.map(u32::from)).any(is_ragged)
        {
            refuse!(
                InvalidArgument,
                "it was compiled for whole workgroups, and {:?} items leave a short one of {:?}. \
                 Round the grid up, or compile with -fno-offload-uniform-block",
                extent.items,
                extent.group
            );
        }
        if extent.shared_bytes > self.spare_shared_bytes {
            refuse!(
                LimitExceeded,
                "the grid asks for {} bytes of shared memory, and at most {} fit",
                extent.shared_bytes,
                self.spare_shared_bytes
            );
        }
        if self.declared.as_ref().is_some_and(|declared| !(declared.check)(extent.grid(), args)) {
            refuse!(InvalidArgument, "the kernel's check refuses this grid and these arguments");
        }
        if extent.is_cooperative {
            self.kernel.prepare_to_cooperate(extent)?;
        }
        Ok(())
    }

    /// Fills `block` from `args` as they were bound.
    pub fn write_args(&self, args: &[u8], extent: Extent, block: &mut [u8]) {
        let layout = self.kernel.layout();
        let block = &mut block[..layout.kernarg_bytes];
        block.fill(0);
        match &self.declared {
            None => block[..args.len()].copy_from_slice(args),
            Some(declared) => {
                for (param, &offset) in layout.params.iter().zip(&declared.offsets) {
                    block[param.clone()].copy_from_slice(&args[offset..][..param.len()]);
                }
            }
        }
        self.kernel.write_hidden(block, extent);
    }
}
