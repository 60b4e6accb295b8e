//! Solves triangular systems.

#![allow(clippy::too_many_arguments, reason = "they are those of BLAS")]

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};

use crate::handle::Handle;
use crate::kernel::Kernel;
use crate::operand::{
    Matrix, Real, Starts, Vector, is_lower, is_second, is_transposed, is_zero, part, size,
};
use crate::{Result, require};

/// Right-hand sides for one block.
const BLOCK: usize = 64;

/// The matrix of `A X = B`.
#[derive(Clone, Copy)]
struct Triangle<T> {
    matrix: Matrix<T>,
    is_lower: bool,
    has_unit_diagonal: bool,
}

impl<T: Real> Triangle<T> {
    /// `X A = B` is the system of all their transposes, which `is_on_right` asks for.
    fn new(
        [fill, operation, diagonal]: [u32; 3],
        is_on_right: bool,
        (starts, leading): (Starts<T>, i32),
        order: usize,
    ) -> Result<Self> {
        let transposed = is_transposed(operation)? != is_on_right;
        Ok(Self {
            is_lower: is_lower(fill)? != transposed,
            has_unit_diagonal: is_second(diagonal, [131, 132])?,
            matrix: Matrix::new(starts, [order, order], leading, transposed)?,
        })
    }

    fn solve(&self, nth: usize, mut b: ArrayViewMut2<T>) {
        let mut a = self.matrix.read(nth, 0..b.nrows(), 0..b.nrows());
        // Read backwards, an upper triangle is a lower one.
        if !self.is_lower {
            a.invert_axis(Axis(0));
            a.invert_axis(Axis(1));
            b.invert_axis(Axis(0));
        }
        self.solve_lower(a, b);
    }

    fn solve_lower(&self, a: ArrayView2<T>, mut b: ArrayViewMut2<T>) {
        let half = b.nrows() / 2;
        if half > 0 {
            let (mut top, mut bottom) = b.split_at(Axis(0), half);
            self.solve_lower(a.slice(s![..half, ..half]), top.view_mut());
            general_mat_mul(-T::one(), &a.slice(s![half.., ..half]), &top, T::one(), &mut bottom);
            self.solve_lower(a.slice(s![half.., half..]), bottom);
        } else if !self.has_unit_diagonal {
            b /= a[(0, 0)];
        }
    }
}

/// `kinds` are the side, the fill, the operation and the diagonal.
pub fn trsm<T: Real>(
    handle: &Handle,
    kinds: [u32; 4],
    [m, n, count]: [i32; 3],
    alpha: *const T,
    a: (Starts<T>, i32),
    b: (Starts<T>, i32),
) -> Result {
    let [side, kinds @ ..] = kinds;
    let is_on_right = is_second(side, [141, 142])?;
    let b = Matrix::new(b.0, [size(m)?, size(n)?], b.1, false)?.transposed_if(is_on_right);
    let [order, sides] = b.shape;
    let (a, across) = (Triangle::new(kinds, is_on_right, a, order)?, sides.div_ceil(BLOCK));
    let blocks = across * size(count)?;
    if blocks == 0 || order == 0 {
        return Ok(());
    }
    let alpha = handle.scalar(alpha)?;
    require(!b.is_null() && (alpha.is_known_zero() || !a.matrix.is_null()))?;
    handle.launch(Kernel::Triangular, blocks, move |block| {
        let (alpha, nth) = (alpha.get(), block / across);
        // SAFETY: each block has its own columns.
        let mut b = unsafe { b.write(nth, 0..order, part(block % across, BLOCK, sides)) };
        if is_zero(alpha) {
            b.fill(alpha);
        } else {
            b *= alpha;
            a.solve(nth, b);
        }
    })
}

pub fn trsv<T: Real>(
    handle: &Handle,
    fill: u32,
    operation: u32,
    diagonal: u32,
    n: i32,
    a: *mut T,
    leading: i32,
    x: *mut T,
    step: i32,
) -> Result {
    let a = Triangle::new([fill, operation, diagonal], false, (Starts::one(a), leading), size(n)?)?;
    let x = Vector::distinct(x, size(n)?, step)?;
    require(x.len == 0 || !a.matrix.is_null())?;
    handle.launch(Kernel::Triangular, x.len.min(1), move |_| {
        // SAFETY: there is one block.
        a.solve(0, unsafe { x.write(0..x.len) }.insert_axis(Axis(1)));
    })
}
