//! Buffers that all workgroups may write at once.
//!
//! Every ordering here is relaxed, with no partner: the order between nodes publishes the results.

use std::fmt;
use std::sync::atomic::{self, Ordering::Relaxed};

use bytemuck::Pod;

use super::Param;
use super::bound::Slot;
use super::sealed::Sealed;
use crate::error::{Result, refuse};
use crate::grid::{Cut, Operand};
use crate::memory::Buffer;

/// An integer of up to 64 bits, or a float: what a [`Shared`] can hold.
pub trait Number: Pod + PartialOrd + Sealed {
    #[doc(hidden)]
    type Cell: Sync + 'static;
    #[doc(hidden)]
    fn load(cell: &Self::Cell) -> Self;
    #[doc(hidden)]
    fn store(cell: &Self::Cell, value: Self);
    #[doc(hidden)]
    fn add(cell: &Self::Cell, value: Self) -> Self;
    #[doc(hidden)]
    fn update(cell: &Self::Cell, change: impl FnMut(Self) -> Self) -> Self;
}

macro_rules! numbers {
    ($($number:ty: $cell:ident),+ => |$c:ident, $v:ident| $add:expr) => {$(
        impl Number for $number {
            type Cell = atomic::$cell;

            #[inline]
            fn load(cell: &Self::Cell) -> Self {
                bytemuck::cast(cell.load(Relaxed))
            }

            #[inline]
            fn store(cell: &Self::Cell, value: Self) {
                cell.store(bytemuck::cast(value), Relaxed);
            }

            #[inline]
            fn add($c: &Self::Cell, $v: Self) -> Self {
                $add
            }

            #[inline]
            fn update(cell: &Self::Cell, mut change: impl FnMut(Self) -> Self) -> Self {
                bytemuck::cast(cell.update(Relaxed, Relaxed, |old| bytemuck::cast(change(bytemuck::cast(old)))))
            }
        }
    )+};
}

numbers!(
    u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64, usize: AtomicUsize,
    i8: AtomicI8, i16: AtomicI16, i32: AtomicI32, i64: AtomicI64, isize: AtomicIsize
    => |cell, value| cell.fetch_add(value, Relaxed)
);
numbers!(f32: AtomicU32, f64: AtomicU64 => |cell, value| Self::update(cell, |old| old + value));

/// A buffer that every workgroup may read and write anywhere, by relaxed atomics: for scatters,
/// histograms and stencils in place.
///
/// # Panics
/// An index out of range panics, which fails the launch.
///
/// ```
/// # use aqlgraph::{Device, Grid, Shared, Workgroup};
/// fn histogram(wg: &Workgroup, values: &[u8], bins: Shared<u32>) {
///     for &value in &values[wg.items()] {
///         bins.fetch_add(usize::from(value), 1);
///     }
/// }
/// let device = Device::cpu()?;
/// let (values, bins) = (device.upload(&[2, 0, 2, 2])?, device.zeros(3)?);
/// device.stream()?.kernel(&device.kernel("histogram", histogram)?, Grid::items(4, 2), (&values, &bins))?;
/// assert_eq!(bins.to_vec()?, [1, 0, 3]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
pub struct Shared<'a, T: Number>(&'a [T::Cell]);

impl<T: Number> Shared<'_, T> {
    /// How many elements it has.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reads one element.
    #[inline]
    pub fn load(&self, index: usize) -> T {
        T::load(&self.0[index])
    }

    /// Writes one element.
    #[inline]
    pub fn store(&self, index: usize, value: T) {
        T::store(&self.0[index], value);
    }

    /// Adds to one element, and returns what it was. Integers wrap.
    #[inline]
    pub fn fetch_add(&self, index: usize, value: T) -> T {
        T::add(&self.0[index], value)
    }

    /// Replaces one element by `change` of it, and returns what it was. `change` is called again
    /// if another workgroup got in between.
    #[inline]
    pub fn update(&self, index: usize, change: impl FnMut(T) -> T) -> T {
        T::update(&self.0[index], change)
    }
}

// Not derived, since that would ask the same of the atomics.
impl<T: Number> Clone for Shared<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Number> Copy for Shared<'_, T> {}

impl<T: Number> fmt::Debug for Shared<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").field("len", &self.len()).finish()
    }
}

impl<T: Number> Sealed for Shared<'_, T> {}

impl<T: Number> Param for Shared<'_, T> {
    type Arg<'a> = &'a Buffer<T>;
    type View<'a> = Shared<'a, T>;
    type Summary = super::BufferArg;
    type Raw = [usize; 2];

    fn summarize(raw: Self::Raw) -> super::BufferArg {
        super::BufferArg { len: raw[1] }
    }

    #[inline]
    fn operand([address, len]: Self::Raw) -> Option<Operand> {
        Some(Operand::of::<T>(address, len, true, Cut::None))
    }

    #[inline]
    fn bind(buffer: &Buffer<T>, slot: &mut Slot<'_>) -> Result<()> {
        // Only on a 32-bit machine can a number be less aligned than its atomic.
        if !buffer.is_empty() && !buffer.is_aligned_to(align_of::<T::Cell>()) {
            refuse!(InvalidArgument, "argument {} is not aligned for atomic access", slot.number());
        }
        slot.put([0, buffer.len()]);
        slot.refer_to(buffer, true, 0);
        Ok(())
    }

    #[inline]
    unsafe fn view<'a>([address, len]: Self::Raw, _: usize) -> Shared<'a, T> {
        if len == 0 {
            return Shared(&[]);
        }
        let cells = std::ptr::with_exposed_provenance(address);
        // SAFETY: a cell has its number's size, its alignment was checked, and while the node runs
        // the range is touched only through these atomics.
        Shared(unsafe { std::slice::from_raw_parts(cells, len) })
    }
}
