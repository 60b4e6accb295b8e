//! Level 2: products of a matrix and a vector.

#![allow(clippy::too_many_arguments, reason = "they are those of BLAS")]

use std::ops::Range;

use ndarray::linalg::general_mat_vec_mul;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

use crate::handle::Handle;
use crate::kernel::Kernel;
use crate::operand::{
    Matrix, Real, Scalar, Starts, Vector, is_lower, is_transposed, is_zero, part, size,
};
use crate::{Result, require};

/// Rows or columns for one block.
const BLOCK: usize = 256;

/// Adds `a x` to `sum`, reading `a` in the order in which it is stored.
fn add_product<T: Real>(sum: &mut Array1<T>, a: ArrayView2<T>, x: ArrayView1<T>) {
    if a.stride_of(Axis(0)) == 1 {
        a.columns().into_iter().zip(x).for_each(|(column, &x)| sum.scaled_add(x, &column));
    } else {
        general_mat_vec_mul(T::one(), &a, &x, T::one(), sum);
    }
}

/// Sets `y` to `alpha` times what `add` adds to zeros for some of its rows, plus `beta y`. Whatever
/// has a factor of zero is not read.
fn update<T: Real>(
    handle: &Handle,
    [alpha, beta]: [Scalar<T>; 2],
    y: Vector<T>,
    add: impl Fn(&mut Array1<T>, Range<usize>) + Copy + 'static,
) -> Result {
    handle.launch(Kernel::MatrixVector, y.len.div_ceil(BLOCK), move |nth| {
        let (alpha, beta, rows) = (alpha.get(), beta.get(), part(nth, BLOCK, y.len));
        let mut sum = Array1::zeros(rows.len());
        if !is_zero(alpha) {
            add(&mut sum, rows.clone());
        }
        // SAFETY: each block has its own rows.
        unsafe { y.write(rows) }.zip_mut_with(&sum, |y, &sum| {
            *y = alpha * sum + if is_zero(beta) { beta } else { beta * *y };
        });
    })
}

/// The operands that `alpha` multiplies, which need not exist if that is zero.
fn factor<T: Real>(alpha: Scalar<T>, a: &Matrix<T>, x: *mut T, step: i32) -> Result<Vector<T>> {
    require(step != 0 && (alpha.is_known_zero() || !a.is_null()))?;
    Vector::new(x, if alpha.is_known_zero() { 0 } else { a.shape[1] }, step)
}

pub fn gemv<T: Real>(
    handle: &Handle,
    operation: u32,
    m: i32,
    n: i32,
    alpha: *const T,
    a: *mut T,
    leading: i32,
    x: *mut T,
    x_step: i32,
    beta: *const T,
    y: *mut T,
    y_step: i32,
) -> Result {
    let transposes = is_transposed(operation)?;
    let a = Matrix::new(Starts::one(a), [size(m)?, size(n)?], leading, false)?;
    let a = a.transposed_if(transposes);
    if a.shape.contains(&0) {
        return Ok(());
    }
    let factors = [handle.scalar(alpha)?, handle.scalar(beta)?];
    let (x, y) = (factor(factors[0], &a, x, x_step)?, Vector::distinct(y, a.shape[0], y_step)?);
    update(handle, factors, y, move |sum, rows| {
        add_product(sum, a.read(0, rows, 0..x.len), x.read(0..x.len));
    })
}

pub fn symv<T: Real>(
    handle: &Handle,
    fill: u32,
    n: i32,
    alpha: *const T,
    a: *mut T,
    leading: i32,
    x: *mut T,
    x_step: i32,
    beta: *const T,
    y: *mut T,
    y_step: i32,
) -> Result {
    let (is_upper, n) = (!is_lower(fill)?, size(n)?);
    let lower = Matrix::new(Starts::one(a), [n, n], leading, is_upper)?;
    if n == 0 {
        return Ok(());
    }
    let factors = [handle.scalar(alpha)?, handle.scalar(beta)?];
    let (x, y) = (factor(factors[0], &lower, x, x_step)?, Vector::distinct(y, n, y_step)?);
    update(handle, factors, y, move |sum, rows| {
        let (before, after) = (0..rows.start, rows.end..n);
        let half = lower.read(0, rows.clone(), rows.clone());
        let middle = Array2::from_shape_fn(half.dim(), |(i, j)| half[(i.max(j), i.min(j))]);
        add_product(sum, lower.read(0, rows.clone(), before.clone()), x.read(before));
        add_product(sum, middle.view(), x.read(rows.clone()));
        add_product(sum, lower.read(0, after.clone(), rows).reversed_axes(), x.read(after));
    })
}

pub fn ger<T: Real>(
    handle: &Handle,
    m: i32,
    n: i32,
    alpha: *const T,
    x: *mut T,
    x_step: i32,
    y: *mut T,
    y_step: i32,
    a: *mut T,
    leading: i32,
) -> Result {
    let (m, n) = (size(m)?, size(n)?);
    let a = Matrix::new(Starts::one(a), [m, n], leading, false)?;
    require(x_step != 0 && y_step != 0)?;
    if m == 0 || n == 0 || handle.scalar(alpha)?.is_known_zero() {
        return Ok(());
    }
    require(!a.is_null())?;
    let (alpha, x, y) =
        (handle.scalar(alpha)?, Vector::new(x, m, x_step)?, Vector::new(y, n, y_step)?);
    handle.launch(Kernel::MatrixVector, n.div_ceil(BLOCK), move |nth| {
        let (alpha, columns) = (alpha.get(), part(nth, BLOCK, n));
        // SAFETY: each block has its own columns.
        let mut own = unsafe { a.write(0, 0..m, columns.clone()) };
        let pairs = own.columns_mut().into_iter().zip(y.read(columns));
        for (mut column, &y) in pairs.filter(|_| !is_zero(alpha)) {
            column.scaled_add(alpha * y, &x.read(0..m));
        }
    })
}
