//! The arguments that a kernel takes from the runtime, after its own.

use std::fmt;

use super::KernelInfo;
use crate::grid::Extent;

/// What a hidden argument holds. An index is an axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Hidden {
    BlockCount(usize),
    GroupSize(usize),
    Remainder(usize),
    GlobalOffset(usize),
    GridDims,
    DynamicLdsSize,
    PrintfBuffer,
    HostcallBuffer,
    MultigridSyncArg,
    Heap,
    DefaultQueue,
    CompletionAction,
    PrivateBase,
    SharedBase,
    QueuePtr,
    /// By its name in the metadata.
    Unknown(String),
}

static NAMES: [(&str, Hidden); 23] = [
    ("hidden_block_count_x", Hidden::BlockCount(0)),
    ("hidden_block_count_y", Hidden::BlockCount(1)),
    ("hidden_block_count_z", Hidden::BlockCount(2)),
    ("hidden_group_size_x", Hidden::GroupSize(0)),
    ("hidden_group_size_y", Hidden::GroupSize(1)),
    ("hidden_group_size_z", Hidden::GroupSize(2)),
    ("hidden_remainder_x", Hidden::Remainder(0)),
    ("hidden_remainder_y", Hidden::Remainder(1)),
    ("hidden_remainder_z", Hidden::Remainder(2)),
    ("hidden_global_offset_x", Hidden::GlobalOffset(0)),
    ("hidden_global_offset_y", Hidden::GlobalOffset(1)),
    ("hidden_global_offset_z", Hidden::GlobalOffset(2)),
    ("hidden_grid_dims", Hidden::GridDims),
    ("hidden_dynamic_lds_size", Hidden::DynamicLdsSize),
    ("hidden_printf_buffer", Hidden::PrintfBuffer),
    ("hidden_hostcall_buffer", Hidden::HostcallBuffer),
    ("hidden_multigrid_sync_arg", Hidden::MultigridSyncArg),
    ("hidden_heap_v1", Hidden::Heap),
    ("hidden_default_queue", Hidden::DefaultQueue),
    ("hidden_completion_action", Hidden::CompletionAction),
    ("hidden_private_base", Hidden::PrivateBase),
    ("hidden_shared_base", Hidden::SharedBase),
    ("hidden_queue_ptr", Hidden::QueuePtr),
];

impl Hidden {
    pub(super) fn named(name: &str) -> Self {
        let known = NAMES.iter().find(|(known, _)| *known == name);
        known.map_or_else(|| Self::Unknown(name.to_owned()), |(_, kind)| kind.clone())
    }
}

impl fmt::Display for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown(name) => name,
            _ => NAMES.iter().find(|(_, kind)| kind == self).map_or("", |(name, _)| name),
        })
    }
}

/// A hidden argument's place in the kernarg block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HiddenArg {
    pub offset: u32,
    /// At most 8, unless the kind is unknown.
    pub size: u32,
    pub kind: Hidden,
}

impl HiddenArg {
    /// `kernarg` is the kernel's whole block.
    pub fn write(&self, kernarg: &mut [u8], value: u64) {
        let place = &mut kernarg[self.offset as usize..][..self.size as usize];
        place.iter_mut().zip(value.to_le_bytes()).for_each(|(place, byte)| *place = byte);
    }
}

impl KernelInfo {
    /// Writes the hidden arguments that follow from the dispatch packet alone.
    pub fn write_geometry(
        &self,
        kernarg: &mut [u8],
        extent: Extent,
        dimensions: u16,
        dynamic_lds: u32,
    ) {
        let (items, group) = (extent.items, extent.group.map(u32::from));
        for arg in &self.hidden {
            let value = match arg.kind {
                // Whole workgroups only: a short one at the end is the remainder.
                Hidden::BlockCount(axis) => items[axis] / group[axis],
                Hidden::GroupSize(axis) => group[axis],
                Hidden::Remainder(axis) => items[axis] % group[axis],
                Hidden::GlobalOffset(_) => 0,
                Hidden::GridDims => dimensions.into(),
                Hidden::DynamicLdsSize => dynamic_lds,
                _ => continue,
            };
            arg.write(kernarg, value.into());
        }
    }
}
