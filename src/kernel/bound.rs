//! A node's arguments, checked and ready to be written into a block.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::{Param, ParamAt, Signature};
use crate::error::{Result, refuse};
use crate::grid::Extent;
use crate::limits::MAX_ARGUMENT_BYTES;
use crate::memory::{Allocation, Buffer};
use crate::timeline::Handle;

/// A range that a node reads or writes.
#[derive(Clone)]
pub(crate) struct Access {
    pub allocation: Arc<Allocation>,
    pub range: Range<usize>,
    /// How many workgroups it was cut for, or 0 if it is not cut.
    pub chunks: u32,
    /// Where its address goes among the arguments.
    pub offset: u16,
    pub param: u8,
    pub writes: bool,
}

impl Access {
    /// The parameter number of a closure's own state.
    pub const CLOSURE: u8 = u8::MAX;

    #[inline]
    pub fn of<T>(buffer: &Buffer<T>, param: u8, writes: bool) -> Self {
        let allocation = Arc::clone(&buffer.allocation);
        Self { allocation, range: buffer.bytes(), chunks: 0, offset: 0, param, writes }
    }

    pub fn is_same_use(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && self.range == other.range
            && self.writes == other.writes
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        (self.writes || other.writes)
            && Arc::ptr_eq(&self.allocation, &other.allocation)
            && self.range.start.max(other.range.start) < self.range.end.min(other.range.end)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Bound {
    /// With zeros in the place of addresses, which an exec supplies.
    pub bytes: SmallVec<[u8; 32]>,
    /// In order of their parameters.
    pub accesses: SmallVec<[Access; 1]>,
}

/// Where one argument goes.
pub struct Slot<'a> {
    bound: &'a mut Bound,
    param: u8,
    offset: usize,
}

impl Slot<'_> {
    #[inline]
    pub(super) fn put<R: Pod>(&mut self, raw: R) {
        self.bound.bytes[self.offset..][..size_of::<R>()].copy_from_slice(bytemuck::bytes_of(&raw));
    }

    /// Notes that the argument begins with the address of `buffer`.
    #[inline]
    pub(super) fn refer_to<T>(&mut self, buffer: &Buffer<T>, writes: bool, chunks: u32) {
        let access =
            Access { chunks, offset: self.offset as u16, ..Access::of(buffer, self.param, writes) };
        self.bound.accesses.push(access);
    }

    pub(super) fn number(&self) -> u8 {
        self.param
    }
}

/// Takes a signature's arguments one by one.
pub struct Binder<'a>(&'a mut Bound);

impl Binder<'_> {
    #[inline]
    pub(super) fn bind<S: Signature, P: Param>(
        &mut self,
        param: usize,
        arg: P::Arg<'_>,
    ) -> Result<()> {
        P::bind(
            arg,
            &mut Slot { bound: self.0, param: param as u8, offset: S::LAYOUT.offsets[param] },
        )
    }
}

impl Bound {
    #[inline]
    pub fn new<S: Signature>(args: S::Args<'_>) -> Result<Self> {
        let size = S::LAYOUT.size;
        if size > MAX_ARGUMENT_BYTES {
            refuse!(
                LimitExceeded,
                "the arguments take {size} bytes, and at most {MAX_ARGUMENT_BYTES} fit"
            );
        }
        let mut bound = Self { bytes: SmallVec::from_elem(0, size), accesses: SmallVec::new() };
        S::bind(args, &mut Binder(&mut bound))?;
        Ok(bound)
    }

    /// These arguments, which were bound for `S`, with one replaced.
    pub fn with<S: ParamAt<I>, const I: usize>(
        &self,
        arg: <S::Param as Param>::Arg<'_>,
    ) -> Result<Self> {
        let mut bound = self.clone();
        bound.accesses.retain(|access| usize::from(access.param) != I);
        Binder(&mut bound).bind::<S, S::Param>(I, arg)?;
        bound.accesses.sort_unstable_by_key(|access| access.param);
        Ok(bound)
    }

    /// Checks the arguments against each other, the device, and the workgroups to cut them for.
    #[inline]
    pub fn check(&self, device: &Handle, extent: Option<Extent>) -> Result<()> {
        for (position, access) in self.accesses.iter().enumerate() {
            let Access { param, chunks, .. } = *access;
            if access.allocation.device.id != device.id {
                refuse!(ForeignHandle, "argument {param} is a buffer of another device");
            }
            if let Some(extent) = extent.filter(|_| chunks != 0) {
                self.check_chunks(access, extent)?;
            }
            if let Some(other) =
                self.accesses[..position].iter().find(|other| other.conflicts_with(access))
            {
                refuse!(
                    Aliasing,
                    "arguments {} and {param} overlap, and one of them is written",
                    other.param
                );
            }
        }
        Ok(())
    }

    #[inline]
    fn check_chunks(&self, access: &Access, extent: Extent) -> Result<()> {
        let (&Access { param, chunks, .. }, groups) = (access, extent.groups());
        if chunks != groups {
            refuse!(
                InvalidArgument,
                "argument {param} has {chunks} chunks, but the grid has {groups} workgroups; \
                 pass `chunks(n)` to give each workgroup one, or `whole()` with `Grid::single()`"
            );
        }
        if groups == 1 { Ok(()) } else { self.check_chunk_size(access, extent) }
    }

    /// If a buffer has a whole number of elements for each item, a chunk must hold those of its
    /// workgroup's items. Any other cut would give them to the wrong workgroups.
    fn check_chunk_size(&self, access: &Access, extent: Extent) -> Result<()> {
        let raw = &self.bytes[access.offset.into()..][..size_of::<[usize; 3]>()];
        let [_, len, size]: [usize; 3] = bytemuck::pod_read_unaligned(raw);
        let grid = extent.grid();
        let items = grid.item_count().into_iter().fold(1, usize::saturating_mul);
        if !len.is_multiple_of(items) {
            return Ok(());
        }
        let sides = grid.item_count().into_iter().zip(grid.group_size());
        let (each, group) = (len / items, sides.map(|(all, one)| all.min(one)).product::<usize>());
        if size != each * group {
            refuse!(
                InvalidArgument,
                "argument {} has chunks of {size} elements, but {each} for each item and {group} \
                 items in a workgroup make {}; if it is not divided by items, use `Grid::groups`",
                access.param,
                each * group
            );
        }
        Ok(())
    }
}
