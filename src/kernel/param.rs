use std::ops::{Deref, DerefMut};
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use bytemuck::Pod;

use super::bound::Slot;
use super::sealed::Sealed;
use crate::error::{Result, refuse};
use crate::grid::{Cut, Operand};
use crate::memory::{Buffer, Chunks};

/// A type that a kernel, task or host function can take.
///
/// | The function takes | The host passes | Access |
/// |---|---|---|
/// | a number or `bool` | the value | none |
/// | [`Value<T>`] | a `T`, which is any [`Pod`] | none |
/// | `&[T]` | `&buffer` | reads the whole buffer |
/// | `&mut [T]` | [`buffer.chunks(n)`](Buffer::chunks) or [`buffer.whole()`](Buffer::whole) | writes; workgroup *i* sees only chunk *i* |
/// | [`Window<T>`](crate::Window) | [`buffer.windows(n, halo)`](Buffer::windows) | reads; workgroup *i* sees only chunk *i* and its halo |
/// | [`Tile<T>`](crate::Tile) | [`&matrix`](crate::Matrix) | reads the whole rectangle |
/// | [`TileMut<T>`](crate::TileMut) | [`matrix.tiles(shape)`](crate::Matrix::tiles) or [`matrix.whole()`](crate::Matrix::whole) | writes; workgroup *i* sees only tile *i* |
/// | [`Shared<T>`](crate::Shared) | `&buffer` | reads and writes anywhere, by relaxed atomics |
///
/// Any other type is a compiler error that lists these:
///
/// ```compile_fail,E0277
/// # use aqlgraph::{Device, Workgroup};
/// Device::cpu()?.kernel("wrong", |_: &Workgroup, _: Vec<f32>| {})?;
/// # Ok::<(), aqlgraph::Error>(())
/// ```
///
/// A function cannot keep what it is lent:
///
/// ```compile_fail
/// # use aqlgraph::{Device, Workgroup};
/// static KEPT: std::sync::OnceLock<&'static [f32]> = std::sync::OnceLock::new();
/// Device::cpu()?.kernel("keep", |_: &Workgroup, x: &'static [f32]| drop(KEPT.set(x)))?;
/// # Ok::<(), aqlgraph::Error>(())
/// ```
///
/// Nor can it write a buffer that was not cut into chunks:
///
/// ```compile_fail,E0308
/// # use aqlgraph::{Device, Graph, Grid, Workgroup};
/// # let device = Device::cpu()?;
/// let clear = device.kernel("clear", |_: &Workgroup, x: &mut [f32]| x.fill(0.0))?;
/// Graph::new(&device).kernel(&clear, Grid::groups(2, 1), (&device.zeros::<f32>(2)?,))?;
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's parameter",
    note = "a parameter is a number, `bool`, `Value<T>`, `&[T]`, `&mut [T]`, `Window<T>`, `Tile<T>`, `TileMut<T>` or `Shared<T>`, where `T: Pod`"
)]
pub trait Param: Sealed {
    /// What the host passes.
    type Arg<'a>;
    /// What the function receives.
    type View<'a>;
    /// What the check of a [`Module`](crate::Module)'s kernel sees: a value, or a [`BufferArg`].
    type Summary;

    /// How many of the first bytes of `Raw` a compiled kernel takes, if it can take this.
    #[doc(hidden)]
    const NATIVE_SIZE: Option<usize> = Some(size_of::<usize>());

    #[doc(hidden)]
    fn summarize(raw: Self::Raw) -> Self::Summary;

    /// What it uses of a buffer, if it is one.
    #[doc(hidden)]
    #[inline]
    fn operand(_: Self::Raw) -> Option<Operand> {
        None
    }

    /// What the argument block holds.
    #[doc(hidden)]
    type Raw: Pod;

    #[doc(hidden)]
    fn bind(arg: Self::Arg<'_>, slot: &mut Slot<'_>) -> Result<()>;

    /// # Safety
    /// `raw` was bound and checked, its node is running for all of `'a`, and no other view is made
    /// for workgroup `group`.
    #[doc(hidden)]
    unsafe fn view<'a>(raw: Self::Raw, group: usize) -> Self::View<'a>;
}

/// What the check of a [`Module`](crate::Module)'s kernel knows of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct BufferArg {
    /// How many elements it has.
    pub len: usize,
}

/// A [`Pod`] struct or array, passed to a kernel by value.
///
/// ```
/// # use aqlgraph::{Device, Grid, Value, Workgroup};
/// fn put(_: &Workgroup, Value(point): Value<[f32; 2]>, out: &mut [f32]) {
///     out.copy_from_slice(&point);
/// }
/// let device = Device::cpu()?;
/// let out = device.zeros(2)?;
/// device.stream()?.kernel(&device.kernel("put", put)?, Grid::single(), ([1.0, 2.0], out.whole()))?;
/// assert_eq!(out.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value<T>(pub T);

impl<T> Deref for Value<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Value<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

macro_rules! by_value {
    ($([$($generics:tt)*] $param:ty, from $arg:ty, as $raw:ty, by $view:expr;)+) => {$(
        impl<$($generics)*> Sealed for $param {}

        impl<$($generics)*> Param for $param {
            type Arg<'a> = $arg;
            type View<'a> = Self;
            type Summary = Self;
            type Raw = $raw;

            const NATIVE_SIZE: Option<usize> = Some(size_of::<$raw>());

            fn summarize(raw: $raw) -> Self {
                $view(raw)
            }

            #[inline]
            fn bind(arg: $arg, slot: &mut Slot<'_>) -> Result<()> {
                slot.put(<$raw>::from(arg));
                Ok(())
            }

            #[inline]
            unsafe fn view<'a>(raw: $raw, _: usize) -> Self::View<'a> {
                $view(raw)
            }
        }
    )+};
    ($($number:ty),+) => {
        by_value!($([] $number, from $number, as $number, by std::convert::identity;)+);
    };
}

by_value!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);
by_value! {
    [] bool, from bool, as u8, by |raw| raw != 0;
    [T: Pod] Value<T>, from T, as T, by Value;
}

impl<T: Pod> Sealed for &[T] {}

impl<T: Pod> Param for &[T] {
    type Arg<'a> = &'a Buffer<T>;
    type View<'a> = &'a [T];
    type Summary = BufferArg;
    type Raw = [usize; 2];

    fn summarize(raw: Self::Raw) -> BufferArg {
        BufferArg { len: raw[1] }
    }

    #[inline]
    fn operand([address, len]: Self::Raw) -> Option<Operand> {
        Some(Operand::of::<T>(address, len, false, Cut::None))
    }

    #[inline]
    fn bind(buffer: &Buffer<T>, slot: &mut Slot<'_>) -> Result<()> {
        slot.put([0, buffer.len()]);
        slot.refer_to(buffer, false, 0);
        Ok(())
    }

    #[inline]
    unsafe fn view<'a>([address, len]: Self::Raw, _: usize) -> &'a [T] {
        // SAFETY: the node keeps the buffer, and is ordered against all who write this range.
        unsafe { std::slice::from_raw_parts(with_exposed_provenance(address), len) }
    }
}

impl<T: Pod> Sealed for &mut [T] {}

impl<T: Pod> Param for &mut [T] {
    type Arg<'a> = Chunks<'a, T>;
    type View<'a> = &'a mut [T];
    type Summary = BufferArg;
    type Raw = [usize; 3];

    fn summarize(raw: Self::Raw) -> BufferArg {
        BufferArg { len: raw[1] }
    }

    #[inline]
    fn operand([address, len, size]: Self::Raw) -> Option<Operand> {
        let cut = if size == 0 { Cut::Whole } else { Cut::Chunks { size, halo: 0 } };
        Some(Operand::of::<T>(address, len, true, cut))
    }

    #[inline]
    fn bind(Chunks { buffer, size }: Chunks<'_, T>, slot: &mut Slot<'_>) -> Result<()> {
        if size == Some(0) {
            refuse!(InvalidArgument, "argument {} has chunks of 0 elements", slot.number());
        }
        slot.put([0, buffer.len(), size.unwrap_or(buffer.len())]);
        slot.refer_to(buffer, true, 0);
        Ok(())
    }

    #[inline]
    unsafe fn view<'a>([address, len, size]: Self::Raw, group: usize) -> &'a mut [T] {
        let start = group * size;
        // SAFETY: there are as many chunks as workgroups, so this one is in bounds and is this
        // workgroup's alone. The node is ordered against all others who use the range.
        unsafe {
            std::slice::from_raw_parts_mut(
                with_exposed_provenance_mut::<T>(address).add(start),
                size.min(len - start),
            )
        }
    }
}
