//! A node's arguments, checked and ready to be written into a block.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::{Param, ParamAt, Signature};
use crate::error::{Result, refuse};
use crate::limits::MAX_ARGUMENT_BYTES;
use crate::memory::{Allocation, Buffer, Rows};
use crate::timeline::Handle;

/// A range, or a rectangle within one, that a node reads or writes.
#[derive(Clone)]
pub(crate) struct Access {
    pub allocation: Arc<Allocation>,
    pub range: Range<usize>,
    /// See [`Rows::pitch`].
    pub pitch: usize,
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
        Self { allocation, range: buffer.bytes(), pitch: 0, offset: 0, param, writes }
    }

    #[inline]
    pub fn rows(&self) -> Rows {
        Rows { span: self.range.clone(), pitch: self.pitch }
    }

    pub fn is_same_use(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && self.range == other.range
            && self.pitch == other.pitch
            && self.writes == other.writes
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        (self.writes || other.writes)
            && Arc::ptr_eq(&self.allocation, &other.allocation)
            && self.rows().overlaps(&other.rows())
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

    /// Notes that the argument begins with the address of `buffer`, of which it uses rows at this
    /// [`Rows::pitch`].
    #[inline]
    pub(super) fn refer_to<T>(&mut self, buffer: &Buffer<T>, writes: bool, pitch: usize) {
        let access =
            Access { pitch, offset: self.offset as u16, ..Access::of(buffer, self.param, writes) };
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
        Self::default().holding::<S>(args)
    }

    /// Binds `args` in the memory of `self`, which has no accesses.
    #[inline]
    pub fn holding<S: Signature>(mut self, args: S::Args<'_>) -> Result<Self> {
        let size = S::LAYOUT.size;
        if size > MAX_ARGUMENT_BYTES {
            refuse!(
                LimitExceeded,
                "the arguments take {size} bytes, and at most {MAX_ARGUMENT_BYTES} fit"
            );
        }
        self.bytes.clear();
        self.bytes.resize(size, 0);
        S::bind(args, &mut Binder(&mut self))?;
        Ok(self)
    }

    /// Copies `other` into the memory of `self`, which has no accesses.
    #[inline]
    pub fn holding_copy(mut self, other: &Self) -> Self {
        self.bytes.clear();
        self.bytes.extend_from_slice(&other.bytes);
        self.accesses.extend(other.accesses.iter().cloned());
        self
    }

    /// These arguments, which were bound for `S`, with one replaced.
    pub fn with<S: ParamAt<I>, const I: usize>(
        mut self,
        arg: <S::Param as Param>::Arg<'_>,
    ) -> Result<Self> {
        self.accesses.retain(|access| usize::from(access.param) != I);
        Binder(&mut self).bind::<S, S::Param>(I, arg)?;
        self.accesses.sort_unstable_by_key(|access| access.param);
        Ok(self)
    }

    /// Checks the arguments against each other and the device.
    #[inline]
    pub fn check(&self, device: &Handle) -> Result<()> {
        for (position, access) in self.accesses.iter().enumerate() {
            let param = access.param;
            if access.allocation.device.id != device.id {
                refuse!(ForeignHandle, "argument {param} is a buffer of another device");
            }
            if access.writes && access.allocation.is_read_only() {
                refuse!(
                    InvalidArgument,
                    "argument {param} is written, but is read-only; `wrap_mut` makes a writable buffer"
                );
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
}
