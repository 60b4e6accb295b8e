//! Level 1: vectors. As in BLAS, a length below 1 leaves nothing to do.

use ndarray::{ArrayView1, Zip};

use crate::Result;
use crate::handle::Handle;
use crate::kernel::Kernel;
use crate::operand::{Real, Vector, is_zero, part};

/// Elements for one block.
const BLOCK: usize = 1 << 14;
/// A dot product is summed in runs this long, and those in double precision.
const RUN: usize = 1 << 10;

fn length(n: i32) -> usize {
    n.max(0) as usize
}

/// A routine of one vector also has nothing to do if its step is below 1.
fn forward<T: Real>(n: i32, x: *mut T, step: i32) -> Result<Vector<T>> {
    Vector::new(x, if step > 0 { length(n) } else { 0 }, step)
}

fn in_blocks(
    handle: &Handle,
    len: usize,
    work: impl Fn(std::ops::Range<usize>) + Copy + 'static,
) -> Result {
    handle.launch(Kernel::Vector, len.div_ceil(BLOCK), move |nth| work(part(nth, BLOCK, len)))
}

pub fn axpy<T: Real>(
    handle: &Handle,
    n: i32,
    alpha: *const T,
    x: *mut T,
    x_step: i32,
    y: *mut T,
    y_step: i32,
) -> Result {
    if n <= 0 || handle.scalar(alpha)?.is_known_zero() {
        return Ok(());
    }
    let (alpha, n) = (handle.scalar(alpha)?, length(n));
    let (x, y) = (Vector::new(x, n, x_step)?, Vector::distinct(y, n, y_step)?);
    in_blocks(handle, n, move |range| {
        if !is_zero(alpha.get()) {
            // SAFETY: each block has its own range.
            unsafe { y.write(range.clone()) }.scaled_add(alpha.get(), &x.read(range));
        }
    })
}

pub fn scal<T: Real>(handle: &Handle, n: i32, alpha: *const T, x: *mut T, step: i32) -> Result {
    let x = forward(n, x, step)?;
    if x.len == 0 {
        return Ok(());
    }
    let alpha = handle.scalar(alpha)?;
    in_blocks(handle, x.len, move |range| {
        // SAFETY: the step is positive, and each block has its own range.
        let mut x = unsafe { x.write(range) };
        x *= alpha.get();
    })
}

pub fn copy<T: Real>(
    handle: &Handle,
    n: i32,
    x: *mut T,
    x_step: i32,
    y: *mut T,
    y_step: i32,
) -> Result {
    let (x, y) = (Vector::new(x, length(n), x_step)?, Vector::distinct(y, length(n), y_step)?);
    // SAFETY: each block has its own range.
    in_blocks(handle, x.len, move |range| unsafe { y.write(range.clone()) }.assign(&x.read(range)))
}

pub fn swap<T: Real>(
    handle: &Handle,
    n: i32,
    x: *mut T,
    x_step: i32,
    y: *mut T,
    y_step: i32,
) -> Result {
    let (x, y) = (Vector::distinct(x, length(n), x_step)?, Vector::distinct(y, length(n), y_step)?);
    in_blocks(handle, x.len, move |range| {
        // SAFETY: each block has its own range.
        let (x, y) = unsafe { (x.write(range.clone()), y.write(range)) };
        Zip::from(x).and(y).for_each(std::mem::swap);
    })
}

/// The sum of what `of` gives for each run of `0..len`.
fn sum_of_runs(len: usize, of: impl Fn(std::ops::Range<usize>) -> f64) -> f64 {
    (0..len.div_ceil(RUN)).fold(0.0, |sum, nth| sum + of(part(nth, RUN, len)))
}

pub fn dot<T: Real>(
    handle: &Handle,
    n: i32,
    x: *mut T,
    x_step: i32,
    y: *mut T,
    y_step: i32,
    result: *mut T,
) -> Result {
    let (x, y) = (Vector::new(x, length(n), x_step)?, Vector::new(y, length(n), y_step)?);
    let product = move |run: std::ops::Range<usize>| x.read(run.clone()).dot(&y.read(run)).into();
    handle.reduce(result, move || T::nearest(sum_of_runs(x.len, product)))
}

fn largest<T: Real>(x: ArrayView1<T>) -> f64 {
    x.fold(T::zero(), |most, it| most.max(it.abs())).into()
}

/// Its squares are scaled where they would overflow or vanish.
pub fn nrm2<T: Real>(handle: &Handle, n: i32, x: *mut T, step: i32, result: *mut T) -> Result {
    let x = forward(n, x, step)?;
    handle.reduce(result, move || {
        let plain = sum_of_runs(x.len, |run| x.read(run.clone()).dot(&x.read(run)).into());
        let least = (T::min_positive_value() / T::epsilon()).into() * x.len as f64;
        if x.len == 0 || plain.is_nan() || plain.is_finite() && plain >= least {
            return T::nearest(plain.sqrt());
        }
        let scale = largest(x.read(0..x.len)).clamp(f64::MIN_POSITIVE, f64::MAX);
        let squares = |run| {
            let scaled = x.read(run).mapv(|it| it.into() / scale);
            scaled.dot(&scaled)
        };
        T::nearest(scale * sum_of_runs(x.len, squares).sqrt())
    })
}

pub fn asum<T: Real>(handle: &Handle, n: i32, x: *mut T, step: i32, result: *mut T) -> Result {
    let x = forward(n, x, step)?;
    let sum = move |run| x.read(run).fold(0.0, |sum, it| sum + it.abs().into());
    handle.reduce(result, move || T::nearest(sum_of_runs(x.len, sum)))
}

/// The place, from 1, of the first element whose magnitude `beats` all others, or 0 without any.
fn first_best<T: Real>(x: Vector<T>, beats: fn(&T, &T) -> bool) -> i32 {
    let elements = (x.len > 0).then(|| x.read(0..x.len)).into_iter().flatten();
    let magnitudes = elements.map(|it| it.abs()).zip(1..);
    let best = magnitudes.reduce(|best, next| if beats(&next.0, &best.0) { next } else { best });
    best.map_or(0, |(_, place)| place)
}

pub fn amax<T: Real>(handle: &Handle, n: i32, x: *mut T, step: i32, result: *mut i32) -> Result {
    let x = forward(n, x, step)?;
    handle.reduce(result, move || first_best(x, T::gt))
}

pub fn amin<T: Real>(handle: &Handle, n: i32, x: *mut T, step: i32, result: *mut i32) -> Result {
    let x = forward(n, x, step)?;
    handle.reduce(result, move || first_best(x, T::lt))
}
