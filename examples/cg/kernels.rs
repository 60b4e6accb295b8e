//! The steps of Jacobi-preconditioned conjugate gradients, as plain functions.
//!
//! A function that takes `rows` works on that chunk of the system: it sees its inputs whole and its
//! outputs only for those rows, just as a kernel does. `scale` is the inverse of A's diagonal.
//! They are never inlined, so that the comparison with other engines runs the same machine code.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::matrix::System;

/// Rows in one workgroup. Sums are taken a chunk at a time, so no schedule changes the rounding.
pub const CHUNK_ROWS: usize = 1024;

/// What one iteration hands to the next, besides the vectors.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Scalars {
    /// How far x moves along the direction p.
    alpha: f64,
    /// How much of the old direction the new one keeps.
    beta: f64,
    /// r·z, where z is the preconditioned residual.
    rz: f64,
    b_norm: f64,
    tolerance: f64,
    iteration_limit: u64,
    /// ‖r‖₂ / ‖b‖₂.
    pub residual: f64,
    pub iterations: u64,
}

impl Scalars {
    /// The values at x = 0, where r = b.
    pub fn new(system: &System, tolerance: f64, iteration_limit: u64) -> Self {
        let System { b, inverse_diagonal, .. } = system;
        Self {
            rz: b.iter().zip(inverse_diagonal).map(|(b, scale)| b * (scale * b)).sum(),
            b_norm: b.iter().map(|b| b * b).sum::<f64>().sqrt(),
            tolerance,
            iteration_limit,
            residual: 1.0,
            ..Self::default()
        }
    }
}

/// x = 0, r = b, and p is the preconditioned residual.
#[inline(never)]
pub fn start(
    rows: Range<usize>,
    b: &[f64],
    scale: &[f64],
    x: &mut [f64],
    r: &mut [f64],
    p: &mut [f64],
) {
    x.fill(0.0);
    r.copy_from_slice(&b[rows.clone()]);
    for ((p, r), scale) in p.iter_mut().zip(r).zip(&scale[rows]) {
        *p = scale * *r;
    }
}

/// q = A·p. Returns this chunk's part of p·q.
#[inline(never)]
pub fn multiply(
    rows: Range<usize>,
    row_starts: &[u32],
    columns: &[u32],
    values: &[f64],
    p: &[f64],
    q: &mut [f64],
) -> f64 {
    let mut curvature = 0.0;
    let ends = row_starts[rows.start..=rows.end].windows(2);
    for ((q, ends), own_p) in q.iter_mut().zip(ends).zip(&p[rows]) {
        let entries = ends[0] as usize..ends[1] as usize;
        let row = columns[entries.clone()].iter().zip(&values[entries]);
        *q = row.map(|(&column, value)| value * p[column as usize]).sum();
        curvature += own_p * *q;
    }
    curvature
}

pub fn choose_step(curvatures: &[f64], scalars: &mut Scalars) {
    scalars.alpha = scalars.rz / curvatures.iter().sum::<f64>();
}

/// Moves x and r along p. Returns this chunk's parts of r·r and r·z.
#[inline(never)]
pub fn take_step(
    rows: Range<usize>,
    scalars: &Scalars,
    p: &[f64],
    q: &[f64],
    scale: &[f64],
    x: &mut [f64],
    r: &mut [f64],
) -> [f64; 2] {
    for (x, p) in x.iter_mut().zip(&p[rows.clone()]) {
        *x += scalars.alpha * p;
    }
    let (mut rr, mut rz) = (0.0, 0.0);
    for ((r, q), scale) in r.iter_mut().zip(&q[rows.clone()]).zip(&scale[rows]) {
        *r -= scalars.alpha * q;
        rr += *r * *r;
        rz += *r * (scale * *r);
    }
    [rr, rz]
}

/// Counts the iteration, and says whether to make another.
pub fn conclude(norms: &[[f64; 2]], scalars: &mut Scalars) -> bool {
    let [rr, rz] = [0, 1].map(|part| norms.iter().map(|sums| sums[part]).sum::<f64>());
    scalars.beta = rz / scalars.rz;
    scalars.rz = rz;
    scalars.residual = rr.sqrt() / scalars.b_norm;
    scalars.iterations += 1;
    // A breakdown makes the residual NaN, which also ends the loop.
    scalars.residual > scalars.tolerance && scalars.iterations < scalars.iteration_limit
}

/// Turns p towards the preconditioned residual.
#[inline(never)]
pub fn turn(rows: Range<usize>, scalars: &Scalars, r: &[f64], scale: &[f64], p: &mut [f64]) {
    for ((p, r), scale) in p.iter_mut().zip(&r[rows.clone()]).zip(&scale[rows]) {
        *p = scale * r + scalars.beta * *p;
    }
}
