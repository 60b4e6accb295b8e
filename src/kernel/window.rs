//! A workgroup's own chunk of a buffer that it reads, with some elements around it.

use std::fmt;
use std::ops::{Index, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use bytemuck::Pod;

use super::bound::Slot;
use super::sealed::Sealed;
use super::{BufferArg, Param};
use crate::error::{Result, refuse};
use crate::grid::{Cut, Operand};
use crate::memory::Windows;

/// What a workgroup may read of [`buffer.windows(chunk, halo)`](crate::Buffer::windows): its own
/// chunk, and `halo` elements on each side as far as the buffer goes.
///
/// It is indexed by positions and ranges of the whole buffer. Unlike `&[T]`, it tells the engine
/// which workgroups of earlier nodes this one must follow, so it need not wait for them all.
///
/// # Panics
/// An index outside the window panics, which fails the launch.
///
/// ```
/// # use aqlgraph::{Device, Grid, Window, Workgroup};
/// fn neighbours(wg: &Workgroup, x: Window<u32>, sums: &mut [u32]) {
///     for (at, sum) in wg.items().zip(sums) {
///         *sum = x[at.saturating_sub(1)..x.range().end.min(at + 2)].iter().sum();
///     }
/// }
/// let device = Device::cpu()?;
/// let (x, sums) = (device.upload(&[1, 2, 3, 4])?, device.zeros(4)?);
/// let neighbours = device.kernel("neighbours", neighbours)?;
/// device.stream()?.kernel(&neighbours, Grid::items(4, 2), (x.windows(2, 1), sums.chunks(2)))?;
/// assert_eq!(sums.to_vec()?, [3, 6, 9, 7]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Window<'a, T> {
    elements: &'a [T],
    /// The position of the first of them.
    start: usize,
    buffer_len: usize,
}

impl<T> Window<'_, T> {
    /// The positions that it may read.
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.elements.len()
    }
}

#[cold]
#[track_caller]
fn outside(index: impl fmt::Debug, window: Range<usize>) -> ! {
    panic!("{index:?} is outside this workgroup's window, which is {window:?}")
}

impl<T> Index<usize> for Window<'_, T> {
    type Output = T;

    #[inline]
    fn index(&self, position: usize) -> &T {
        match self.elements.get(position.wrapping_sub(self.start)) {
            Some(element) => element,
            None => outside(position, self.range()),
        }
    }
}

macro_rules! by_ranges {
    ($($range:ty => |$index:pat_param, $len:pat_param| $half_open:expr;)+) => {$(
        impl<T> Index<$range> for Window<'_, T> {
            type Output = [T];

            #[inline]
            fn index(&self, range: $range) -> &[T] {
                let ($index, $len) = (range, self.buffer_len);
                let Range { start, end } = $half_open;
                let own = |position: usize| position.wrapping_sub(self.start);
                match self.elements.get(own(start)..own(end)) {
                    Some(elements) => elements,
                    None => outside(start..end, self.range()),
                }
            }
        }
    )+};
}

by_ranges! {
    Range<usize> => |range, _| range;
    RangeFrom<usize> => |range, len| range.start..len;
    RangeFull => |_, len| 0..len;
    RangeInclusive<usize> => |range, _| *range.start()..range.end().saturating_add(1);
    RangeTo<usize> => |range, _| 0..range.end;
    RangeToInclusive<usize> => |range, _| 0..range.end.saturating_add(1);
}

impl<T> fmt::Debug for Window<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window").field("range", &self.range()).finish()
    }
}

impl<T: Pod> Sealed for Window<'_, T> {}

impl<T: Pod> Param for Window<'_, T> {
    type Arg<'a> = Windows<'a, T>;
    type View<'a> = Window<'a, T>;
    type Summary = BufferArg;
    type Raw = [usize; 4];

    fn summarize(raw: Self::Raw) -> BufferArg {
        BufferArg { len: raw[1] }
    }

    #[inline]
    fn operand([address, len, size, halo]: Self::Raw) -> Option<Operand> {
        Some(Operand::of::<T>(address, len, false, Cut::Chunks { size, halo }))
    }

    #[inline]
    fn bind(Windows { buffer, chunk, halo }: Windows<'_, T>, slot: &mut Slot<'_>) -> Result<()> {
        if chunk == 0 {
            refuse!(InvalidArgument, "argument {} has chunks of 0 elements", slot.number());
        }
        // Sizes past the buffer's change nothing, and could overflow.
        let len = buffer.len();
        slot.put([0, len, chunk.min(len.max(1)), halo.min(len)]);
        slot.refer_to(buffer, false, 0);
        Ok(())
    }

    #[inline]
    unsafe fn view<'a>([address, len, size, halo]: Self::Raw, group: usize) -> Window<'a, T> {
        let own = group * size;
        let (start, end) = (own.saturating_sub(halo), len.min((own + size).saturating_add(halo)));
        let first = std::ptr::with_exposed_provenance::<T>(address).wrapping_add(start);
        // SAFETY: there are as many chunks as workgroups, so these are in bounds. The node keeps
        // the buffer, and the workgroup is ordered against all who write this part of it.
        let elements = unsafe { std::slice::from_raw_parts(first, end - start) };
        Window { elements, start, buffer_len: len }
    }
}
