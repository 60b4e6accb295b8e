//! Rectangles of a row-major matrix, as a function sees them.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::bound::Slot;
use super::sealed::Sealed;
use super::{BufferArg, Param};
use crate::error::{Result, refuse};
use crate::grid::{Cut, Operand};
use crate::memory::{Matrix, Tiles};

/// All of a [`Matrix`], to read. Its argument is `&matrix`.
///
/// With the `ndarray` feature, it converts to an `ArrayView2`.
#[derive(Clone, Copy)]
pub struct Tile<'a, T> {
    shape: Shape,
    elements: PhantomData<&'a [T]>,
}

/// A workgroup's own tile of a [`Matrix`], to read and write. Its argument is
/// [`matrix.tiles(shape)`](Matrix::tiles) or [`matrix.whole()`](Matrix::whole).
///
/// With the `ndarray` feature, it converts to an `ArrayViewMut2`.
///
/// ```
/// # use aqlgraph::{Device, Grid, TileMut, Workgroup};
/// fn number(wg: &Workgroup, mut tile: TileMut<usize>) {
///     (0..tile.rows()).for_each(|row| tile.row_mut(row).fill(wg.index()));
/// }
/// let device = Device::cpu()?;
/// let (out, number) = (device.zeros(9)?, device.kernel("number", number)?);
/// device.stream()?.kernel(&number, Grid::groups(4, 1), (out.matrix(3, 3)?.tiles([2, 2]),))?;
/// assert_eq!(out.to_vec()?, [0, 0, 1, 0, 0, 1, 2, 2, 3]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
pub struct TileMut<'a, T> {
    shape: Shape,
    elements: PhantomData<&'a mut [T]>,
}

/// Where a rectangle is. What lies between its rows may be another workgroup's, so no reference
/// ever spans two of them.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Shape {
    address: usize,
    rows: usize,
    columns: usize,
    /// Elements from one row's start to the next one's.
    pitch: usize,
}

impl Shape {
    fn of<T>(matrix: &Matrix<T>) -> Self {
        Self { address: 0, rows: matrix.rows(), columns: matrix.columns(), pitch: matrix.pitch }
    }

    /// Elements from its first to its last.
    fn span(self) -> usize {
        if self.rows == 0 { 0 } else { (self.rows - 1) * self.pitch + self.columns }
    }

    #[inline]
    fn first<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    #[inline]
    #[track_caller]
    fn row<T>(self, row: usize) -> *mut [T] {
        #[cold]
        #[track_caller]
        fn outside(row: usize, rows: usize) -> ! {
            panic!("row {row} is outside a tile of {rows} rows")
        }
        if row >= self.rows {
            outside(row, self.rows);
        }
        let start = self.first::<T>().wrapping_add(row * self.pitch);
        std::ptr::slice_from_raw_parts_mut(start, self.columns)
    }
}

macro_rules! shared_by_tiles {
    ($($tile:ident),+) => {$(
        impl<T> $tile<'_, T> {
            /// How many rows it has.
            #[inline]
            pub fn rows(&self) -> usize {
                self.shape.rows
            }

            /// How many columns it has.
            #[inline]
            pub fn columns(&self) -> usize {
                self.shape.columns
            }
        }

        impl<T> fmt::Debug for $tile<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($tile))
                    .field("rows", &self.rows())
                    .field("columns", &self.columns())
                    .finish()
            }
        }

        impl<T: Pod> Sealed for $tile<'_, T> {}
    )+};
}

shared_by_tiles!(Tile, TileMut);

impl<'a, T> Tile<'a, T> {
    /// One row, counting from the tile's first.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    #[track_caller]
    pub fn row(&self, row: usize) -> &'a [T] {
        // SAFETY: the row is in the rectangle, which nobody writes during `'a`.
        unsafe { &*self.shape.row(row) }
    }
}

impl<T> TileMut<'_, T> {
    /// One row, counting from the tile's first.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    #[track_caller]
    pub fn row(&self, row: usize) -> &[T] {
        // SAFETY: the row is in the rectangle, which only `self` gives access to.
        unsafe { &*self.shape.row(row) }
    }

    /// Like [`TileMut::row`], to write.
    #[inline]
    #[track_caller]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        // SAFETY: as in `row`, and `self` is borrowed mutably.
        unsafe { &mut *self.shape.row(row) }
    }
}

impl<T: Pod> Param for Tile<'_, T> {
    type Arg<'a> = &'a Matrix<T>;
    type View<'a> = Tile<'a, T>;
    type Summary = BufferArg;
    type Raw = Shape;

    const NATIVE_SIZE: Option<usize> = None;

    fn summarize(shape: Shape) -> BufferArg {
        BufferArg { len: shape.span() }
    }

    #[inline]
    fn operand(shape: Shape) -> Option<Operand> {
        Some(Operand::of::<T>(shape.address, shape.span(), false, Cut::None))
    }

    #[inline]
    fn bind(matrix: &Matrix<T>, slot: &mut Slot<'_>) -> Result<()> {
        slot.put(Shape::of(matrix));
        slot.refer_to(&matrix.span, false, matrix.gapped_pitch());
        Ok(())
    }

    #[inline]
    unsafe fn view<'a>(shape: Shape, _: usize) -> Tile<'a, T> {
        Tile { shape, elements: PhantomData }
    }
}

/// A matrix, and the rows and columns of its tiles. Those are 0 if it is not cut.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Tiling(Shape, [usize; 2]);

impl<T: Pod> Param for TileMut<'_, T> {
    type Arg<'a> = Tiles<'a, T>;
    type View<'a> = TileMut<'a, T>;
    type Summary = BufferArg;
    type Raw = Tiling;

    const NATIVE_SIZE: Option<usize> = None;

    fn summarize(Tiling(shape, _): Tiling) -> BufferArg {
        BufferArg { len: shape.span() }
    }

    #[inline]
    fn operand(Tiling(shape, tile): Tiling) -> Option<Operand> {
        let cut = match tile {
            [0, _] => Cut::Whole,
            _ => Cut::Tiles { matrix: [shape.rows, shape.columns], tile, pitch: shape.pitch },
        };
        Some(Operand::of::<T>(shape.address, shape.span(), true, cut))
    }

    #[inline]
    fn bind(Tiles { matrix, shape }: Tiles<'_, T>, slot: &mut Slot<'_>) -> Result<()> {
        if let Some([rows @ 0, columns] | [rows, columns @ 0]) = shape {
            refuse!(
                InvalidArgument,
                "argument {} has tiles of {rows} rows and {columns} columns",
                slot.number()
            );
        }
        slot.put(Tiling(Shape::of(matrix), shape.unwrap_or_default()));
        slot.refer_to(&matrix.span, true, matrix.gapped_pitch());
        Ok(())
    }

    #[inline]
    unsafe fn view<'a>(Tiling(mut shape, [rows, columns]): Tiling, group: usize) -> TileMut<'a, T> {
        if rows > 0 {
            // There are as many tiles as workgroups, so this one is inside the matrix.
            let across = shape.columns.div_ceil(columns);
            let (top, left) = (group / across * rows, group % across * columns);
            shape.address += (top * shape.pitch + left) * size_of::<T>();
            shape.rows = rows.min(shape.rows - top);
            shape.columns = columns.min(shape.columns - left);
        }
        TileMut { shape, elements: PhantomData }
    }
}

#[cfg(feature = "ndarray")]
mod views {
    use ndarray::{ArrayView2, ArrayViewMut2, Ix2, ShapeBuilder, StrideShape};

    use super::{Shape, Tile, TileMut};

    fn strides(Shape { rows, columns, pitch, .. }: Shape) -> StrideShape<Ix2> {
        // With no elements, ndarray's own strides are 0, so its pointer stays in bounds.
        if rows * columns == 0 {
            (rows, columns).into()
        } else {
            (rows, columns).strides((pitch, 1))
        }
    }

    impl<'a, T> From<Tile<'a, T>> for ArrayView2<'a, T> {
        fn from(Tile { shape, .. }: Tile<'a, T>) -> Self {
            // SAFETY: the view has just the tile's elements, which nobody writes during `'a`.
            unsafe { Self::from_shape_ptr(strides(shape), shape.first()) }
        }
    }

    /// ```
    /// # use aqlgraph::{Device, Tile, TileMut};
    /// use ndarray::{ArrayView2, ArrayViewMut2};
    ///
    /// fn transpose(from: Tile<u8>, to: TileMut<u8>) {
    ///     ArrayViewMut2::from(to).assign(&ArrayView2::from(from).t());
    /// }
    /// let device = Device::cpu()?;
    /// let buffer = device.upload(&[1, 2, 0, 0, 3, 4, 0, 0])?;
    /// let (matrix, stream) = (buffer.matrix(2, 4)?, device.stream()?);
    /// let (left, right) = (matrix.block(.., ..2)?, matrix.block(.., 2..)?);
    /// stream.task("transpose", transpose, (&left, right.whole()))?;
    /// stream.task("nothing", transpose, (&left.block(..0, ..)?, right.block(.., ..0)?.whole()))?;
    /// stream.synchronize()?;
    /// assert_eq!(buffer.to_vec()?, [1, 2, 1, 3, 3, 4, 2, 4]);
    /// # Ok::<(), aqlgraph::Error>(())
    /// ```
    impl<'a, T> From<TileMut<'a, T>> for ArrayViewMut2<'a, T> {
        fn from(TileMut { shape, .. }: TileMut<'a, T>) -> Self {
            // SAFETY: the view has just the tile's elements, each once, and takes its place.
            unsafe { Self::from_shape_ptr(strides(shape), shape.first()) }
        }
    }
}
