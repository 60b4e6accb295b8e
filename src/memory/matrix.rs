//! Row-major views of a buffer.

use std::fmt;
use std::ops::RangeBounds;

use super::Buffer;
use super::buffer::within;
use crate::error::{Result, refuse};

/// A buffer seen as a row-major matrix, or a rectangle of one. Clones and blocks see the same memory.
///
/// Nodes conflict only if their rectangles overlap, so blocks side by side are independent.
///
/// ```
/// # use aqlgraph::{Device, Tile, TileMut};
/// fn copy(from: Tile<u8>, mut to: TileMut<u8>) {
///     (0..to.rows()).for_each(|row| to.row_mut(row).copy_from_slice(from.row(row)));
/// }
/// let device = Device::cpu()?;
/// let buffer = device.upload(&[1, 2, 3, 4, 5, 6])?;
/// let matrix = buffer.matrix(2, 3)?;
/// let (left, right) = (matrix.block(.., ..1)?, matrix.block(.., 2..)?);
/// device.stream()?.task("copy", copy, (&left, right.whole()))?;
/// assert_eq!(buffer.to_vec()?, [1, 2, 1, 4, 5, 4]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
pub struct Matrix<T> {
    /// From its first element to its last.
    pub(crate) span: Buffer<T>,
    rows: usize,
    columns: usize,
    /// Elements from one row's start to the next one's.
    pub(crate) pitch: usize,
}

/// A matrix cut into equal tiles, of which each workgroup gets one as its
/// [`TileMut`](crate::TileMut).
#[derive(Clone, Copy, Debug)]
#[must_use = "it is only an argument for a node"]
pub struct Tiles<'a, T> {
    pub(crate) matrix: &'a Matrix<T>,
    /// None for the whole matrix, even an empty one.
    pub(crate) shape: Option<[usize; 2]>,
}

impl<T> Buffer<T> {
    /// This buffer as a row-major matrix, which must have exactly its length.
    pub fn matrix(&self, rows: usize, columns: usize) -> Result<Matrix<T>> {
        if rows.checked_mul(columns) != Some(self.len()) {
            refuse!(
                InvalidArgument,
                "a buffer of {} elements is not a matrix of {rows} rows and {columns} columns",
                self.len()
            );
        }
        Ok(Matrix { span: self.clone(), rows, columns, pitch: columns })
    }
}

impl<T> Matrix<T> {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// A handle to the rectangle where these rows and columns cross.
    pub fn block(
        &self,
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> Result<Self> {
        let rows = within(rows, self.rows, "a matrix", "rows")?;
        let columns = within(columns, self.columns, "a matrix", "columns")?;
        let (span, pitch) = match rows.is_empty() || columns.is_empty() {
            true => (0..0, 0),
            false => {
                let (first, last) = (rows.start * self.pitch, (rows.end - 1) * self.pitch);
                (first + columns.start..last + columns.end, self.pitch)
            }
        };
        Ok(Self { span: self.span.slice(span)?, rows: rows.len(), columns: columns.len(), pitch })
    }

    /// The argument for a [`TileMut`](crate::TileMut) of which workgroup *i* gets tile *i*, counting
    /// along the rows. `shape` is a tile's rows and columns; those at the edges may have fewer.
    ///
    /// There must be as many workgroups as tiles. In a 2-D grid, x counts columns and y rows.
    pub fn tiles(&self, shape: [usize; 2]) -> Tiles<'_, T> {
        Tiles { matrix: self, shape: Some(shape) }
    }

    /// The argument for a [`TileMut`](crate::TileMut) of a task, a host function or a single workgroup.
    pub fn whole(&self) -> Tiles<'_, T> {
        Tiles { matrix: self, shape: None }
    }

    /// The [`Rows::pitch`](super::Rows::pitch) of its bytes.
    pub(crate) fn gapped_pitch(&self) -> usize {
        if self.span.len() == self.rows * self.columns { 0 } else { self.pitch * size_of::<T>() }
    }
}

impl<T> Clone for Matrix<T> {
    fn clone(&self) -> Self {
        Self { span: self.span.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Matrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matrix")
            .field("rows", &self.rows)
            .field("columns", &self.columns)
            .field("span", &self.span)
            .finish()
    }
}
