//! Products of matrices, with a block for each tile of a result.

use std::ffi::c_void;

use half::{bf16, f16};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, NdFloat, ShapeBuilder};

use crate::handle::Handle;
use crate::kernel::Kernel;
use crate::operand::{Matrix, Starts, Stored, is_transposed, is_zero, part, size};
use crate::{Error, Result, require};

/// A tile's rows and columns, and how much of the inner dimension is widened at a time.
const TILE: [usize; 2] = [192, 256];
const DEPTH: usize = 256;

/// `C = alpha op(A) op(B) + beta C`, for each of `count`.
pub struct Gemm {
    pub operations: [u32; 2],
    /// m, n and k.
    pub sizes: [i32; 3],
    /// Alpha and beta.
    pub factors: [*const c_void; 2],
    /// A, B and C, each with its leading dimension.
    pub matrices: [(Starts<c_void>, i32); 3],
    pub count: i32,
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Half,
    Bfloat,
    Float,
    Double,
}

impl Type {
    /// A `hipblasDatatype_t` or a `hipDataType`, whose numbers are apart.
    fn of_elements(number: u32) -> Result<Self> {
        match number {
            150 | 2 => Ok(Self::Half),
            168 | 14 => Ok(Self::Bfloat),
            151 | 0 => Ok(Self::Float),
            152 | 1 => Ok(Self::Double),
            _ => Err(Error::NotSupported),
        }
    }

    /// A `hipblasDatatype_t` or a `hipblasComputeType_t`.
    fn of_computation(number: u32) -> Result<Self> {
        match number {
            150 | 0 | 1 => Ok(Self::Half),
            151 | 2..=6 => Ok(Self::Float),
            152 | 7 | 8 => Ok(Self::Double),
            _ => Err(Error::NotSupported),
        }
    }
}

impl Gemm {
    /// `types` are those of A, B and C. Halves are summed as floats, whatever `computation` allows.
    pub fn run_mixed(self, handle: &Handle, types: [u32; 3], computation: u32) -> Result {
        use Type::{Bfloat, Double, Float, Half};
        let [a, b, c] = types.map(Type::of_elements);
        let (input, output, factors) = (a?, c?, Type::of_computation(computation)?);
        match (factors, input, output) {
            _ if b? != input => Err(Error::NotSupported),
            (Half, Half, Half) => self.run::<f16, f16, f16, f32>(handle),
            (Float, Half, Half) => self.run::<f32, f16, f16, f32>(handle),
            (Float, Half, Float) => self.run::<f32, f16, f32, f32>(handle),
            (Float, Bfloat, Bfloat) => self.run::<f32, bf16, bf16, f32>(handle),
            (Float, Bfloat, Float) => self.run::<f32, bf16, f32, f32>(handle),
            (Float, Float, Float) => self.run::<f32, f32, f32, f32>(handle),
            (Double, Double, Double) => self.run::<f64, f64, f64, f64>(handle),
            _ => Err(Error::NotSupported),
        }
    }

    /// Whatever has a factor of zero is not read.
    pub fn run<Factor, In, Out, T>(self, handle: &Handle) -> Result
    where
        Factor: Stored<Real = T>,
        In: Stored<Real = T>,
        Out: Stored<Real = T>,
        T: NdFloat,
    {
        let [a_transposed, b_transposed] = self.operations.map(is_transposed);
        let (a_transposed, b_transposed) = (a_transposed?, b_transposed?);
        let ([m, n, k], [a, b, c]) = (self.sizes.map(size), self.matrices);
        let (m, n, k, count) = (m?, n?, k?, size(self.count)?);
        let a = Matrix::<In>::new(a.0.cast(), [m, k], a.1, a_transposed)?;
        let b = Matrix::<In>::new(b.0.cast(), [k, n], b.1, b_transposed)?;
        let c = Matrix::<Out>::new(c.0.cast(), [m, n], c.1, false)?;
        let (down, across) = (m.div_ceil(TILE[0]), n.div_ceil(TILE[1]));
        let blocks = (down * across).saturating_mul(count);
        if blocks == 0 {
            return Ok(());
        }
        let [alpha, beta] = self.factors.map(|place| handle.scalar::<Factor>(place.cast()));
        let (alpha, beta) = (alpha?, beta?);
        require(
            !c.is_null() && (k == 0 || alpha.is_known_zero() || !(a.is_null() || b.is_null())),
        )?;

        handle.launch(Kernel::Gemm, blocks, move |block| {
            let (alpha, beta, nth) = (alpha.get(), beta.get(), block / (down * across));
            let rows = part(block % down, TILE[0], m);
            let columns = part(block / down % across, TILE[1], n);
            let mut sum = Array2::zeros((rows.len(), columns.len()).f());
            for step in (0..k.div_ceil(DEPTH)).filter(|_| !is_zero(alpha)) {
                let left = In::widen_all(a.read(nth, rows.clone(), part(step, DEPTH, k)));
                let right = In::widen_all(b.read(nth, part(step, DEPTH, k), columns.clone()));
                general_mat_mul(alpha, &left, &right, T::one(), &mut sum);
            }
            // SAFETY: each block has its own tile.
            let tile = unsafe { c.write(nth, rows, columns) };
            tile.reversed_axes().zip_mut_with(&sum.t(), |c, &sum| {
                *c = Out::narrow(if is_zero(beta) { sum } else { sum + beta * c.widen() });
            });
        })
    }
}
