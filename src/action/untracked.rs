//! Fills and copies between plain addresses. Only explicit edges order them.

use std::sync::Arc;

use super::{Action, NodeKind, Subject};
use crate::backend::{AnyBackend, MemoryKind, PitchedTransfer};
use crate::error::{Result, refuse};
use crate::kernel::Bound;

/// Where a box of bytes is.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// Its first byte.
    pub address: usize,
    /// Bytes from row to row, and from slice to slice.
    pub pitch: [usize; 2],
    /// None for the host's ordinary, pageable memory.
    pub kind: Option<MemoryKind>,
}

impl Region {
    /// Whether it is the host's own memory, pinned or not.
    pub fn is_on_host(&self) -> bool {
        matches!(self.kind, None | Some(MemoryKind::Pinned))
    }

    fn is_contiguous(&self, [width, height, depth]: [usize; 3]) -> bool {
        (height == 1 || self.pitch[0] == width) && (depth == 1 || self.pitch[1] == width * height)
    }

    /// One past the last byte of a box of `size`, unless that overflows.
    pub fn end(&self, size: [usize; 3]) -> Option<usize> {
        if size.contains(&0) {
            return Some(self.address);
        }
        let rows = (size[1] - 1).checked_mul(self.pitch[0])?;
        let slices = (size[2] - 1).checked_mul(self.pitch[1])?;
        self.address.checked_add(slices)?.checked_add(rows)?.checked_add(size[0])
    }
}

pub(crate) struct Untracked {
    /// One row, if the box is contiguous.
    pub transfer: PitchedTransfer,
    pub is_for_host: bool,
    /// Those of its target and its source.
    pub kinds: [Option<MemoryKind>; 2],
    pub kept: Option<Arc<dyn Send + Sync>>,
}

impl Untracked {
    pub fn is_pitched(&self) -> bool {
        self.transfer.rows() > 1
    }
}

fn transfer(target: Region, source: Option<Region>, size: [usize; 3]) -> Result<PitchedTransfer> {
    let regions = || [target].into_iter().chain(source);
    let bytes = size.into_iter().try_fold(1, usize::checked_mul);
    let Some(bytes) = bytes.filter(|_| regions().all(|region| region.end(size).is_some())) else {
        refuse!(InvalidArgument, "a box of {size:?} bytes does not fit the address space");
    };
    let is_one_row = bytes == 0 || regions().all(|region| region.is_contiguous(size));
    Ok(PitchedTransfer {
        target: target.address,
        target_pitch: target.pitch,
        source: source.map_or(0, |source| source.address),
        source_pitch: source.map_or([0; 2], |source| source.pitch),
        size: if is_one_row { [bytes, 1, 1] } else { size },
        pattern: [0; 8],
    })
}

impl Action {
    fn untracked(kind: NodeKind, pattern: &[u8], untracked: Untracked) -> Self {
        let bound = Bound { bytes: pattern.into(), ..Bound::default() };
        Self::new(kind, Subject::Untracked(Arc::new(untracked)), bound)
    }

    pub fn fill_region(target: Region, size: [usize; 3], pattern: &[u8]) -> Result<Self> {
        if !8usize.is_multiple_of(pattern.len()) || !size[0].is_multiple_of(pattern.len()) {
            refuse!(
                InvalidArgument,
                "fill: a value of {} bytes does not suit rows of {}",
                pattern.len(),
                size[0]
            );
        }
        let transfer = PitchedTransfer {
            pattern: std::array::from_fn(|byte| pattern[byte % pattern.len()]),
            ..transfer(target, None, size)?
        };
        let untracked =
            Untracked { transfer, is_for_host: false, kinds: [target.kind, None], kept: None };
        Ok(Self::untracked(NodeKind::Fill, pattern, untracked))
    }

    /// `kept` lives for as long as the copy could run.
    pub fn copy_region(
        backend: &AnyBackend,
        [target, source]: [Region; 2],
        size: [usize; 3],
        kept: Option<Arc<dyn Send + Sync>>,
    ) -> Result<Self> {
        let transfer = transfer(target, Some(source), size)?;
        let is_pageable = target.kind.is_none() || source.kind.is_none();
        let is_for_host =
            target.is_on_host() && source.is_on_host() || is_pageable && backend.is_hardware();
        Ok(Self::untracked(
            NodeKind::Copy,
            &[],
            Untracked { transfer, is_for_host, kinds: [target.kind, source.kind], kept },
        ))
    }

    /// A conditional that is decided by the `u32` at `address`.
    pub fn conditional_at(kind: NodeKind, address: usize) -> Self {
        Self::new(kind, Subject::Condition(address), Bound::default())
    }
}
