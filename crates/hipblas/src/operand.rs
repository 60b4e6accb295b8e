//! Scalars, vectors and matrices as BLAS passes them, and their views once a kernel runs.
//!
//! Each is made only from a call's arguments, for whose pointers the caller answers.

use std::ops::Range;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use ndarray::{
    Array2, ArrayBase, ArrayView1, ArrayView2, ArrayViewMut1, ArrayViewMut2, Axis, CowArray, Ix1,
    Ix2, NdFloat, RawArrayViewMut, RawData, ShapeBuilder, Slice, StrideShape,
};

use crate::{Error, Result, require};

/// A type of element in memory, and the type in which it is computed.
pub trait Stored: Copy + 'static {
    type Real: NdFloat;
    fn widen(self) -> Self::Real;
    fn narrow(value: Self::Real) -> Self;
    fn widen_all(matrix: ArrayView2<'_, Self>) -> CowArray<'_, Self::Real, Ix2>;
}

/// A type that is computed as it is stored.
pub trait Real: Stored<Real = Self> + NdFloat + Into<f64> {
    fn nearest(value: f64) -> Self;
}

macro_rules! stored {
    (as_they_are: $($real:ty),+; as_floats: $($narrow:ty),+) => {
        $(impl Stored for $real {
            type Real = Self;
            fn widen(self) -> Self { self }
            fn narrow(value: Self) -> Self { value }
            fn widen_all(matrix: ArrayView2<'_, Self>) -> CowArray<'_, Self, Ix2> { matrix.into() }
        }
        impl Real for $real {
            fn nearest(value: f64) -> Self { value as Self }
        })+
        $(impl Stored for $narrow {
            type Real = f32;
            fn widen(self) -> f32 { self.to_f32() }
            fn narrow(value: f32) -> Self { Self::from_f32(value) }
            fn widen_all(matrix: ArrayView2<'_, Self>) -> CowArray<'_, f32, Ix2> {
                // A line that is contiguous converts eight elements at a time.
                let by_columns = matrix.column(0).is_standard_layout() && matrix.nrows() > 1;
                let mut wide = Array2::zeros(matrix.dim().set_f(by_columns));
                let along = Axis(usize::from(!by_columns));
                for (from, mut to) in matrix.lanes(along).into_iter().zip(wide.lanes_mut(along)) {
                    match (from.as_slice(), to.as_slice_mut()) {
                        (Some(from), Some(to)) => from.convert_to_f32_slice(to),
                        _ => to.zip_mut_with(&from, |to, from| *to = from.to_f32()),
                    }
                }
                wide.into()
            }
        })+
    };
}
stored!(as_they_are: f32, f64; as_floats: f16, bf16);

#[derive(Clone, Copy)]
pub enum Scalar<T: Stored> {
    Value(T::Real),
    /// It is read when the kernel runs.
    At(*const T),
}

impl<T: Stored> Scalar<T> {
    pub fn get(self) -> T::Real {
        match self {
            Self::Value(value) => value,
            // SAFETY: the caller of the library gave it as a scalar's address.
            Self::At(place) => unsafe { place.read() }.widen(),
        }
    }

    /// What it multiplies need then not exist.
    pub fn is_known_zero(self) -> bool {
        matches!(self, Self::Value(value) if is_zero(value))
    }
}

pub fn is_zero<T: NdFloat>(value: T) -> bool {
    value == T::zero()
}

pub fn size(number: i32) -> Result<usize> {
    number.try_into().map_err(|_| Error::InvalidValue)
}

/// Which of two values of a C enum `value` is.
pub fn is_second(value: u32, [first, second]: [u32; 2]) -> Result<bool> {
    (value == first || value == second).then_some(value == second).ok_or(Error::InvalidEnum)
}

/// Of real numbers, the conjugate transpose is the transpose.
pub fn is_transposed(operation: u32) -> Result<bool> {
    Ok(operation == 113 || is_second(operation, [111, 112])?)
}

pub fn is_lower(fill: u32) -> Result<bool> {
    is_second(fill, [121, 122])
}

/// The `nth` part of `0..all`, in parts of `each`.
pub fn part(nth: usize, each: usize, all: usize) -> Range<usize> {
    nth * each..all.min((nth + 1) * each)
}

#[derive(Clone, Copy)]
pub struct Vector<T> {
    start: *mut T,
    pub len: usize,
    step: i32,
}

impl<T: Copy> Vector<T> {
    pub fn new(start: *mut T, len: usize, step: i32) -> Result<Self> {
        require(len == 0 || !start.is_null()).map(|()| Self { start, len, step })
    }

    /// One whose elements are all in different places.
    pub fn distinct(start: *mut T, len: usize, step: i32) -> Result<Self> {
        require(step != 0 || len <= 1).and(Self::new(start, len, step))
    }

    /// The layout of these elements, from the lowest address up.
    fn ascending(self, range: Range<usize>) -> (StrideShape<Ix1>, *mut T) {
        let step = self.step.unsigned_abs() as usize;
        let lowest = if self.step < 0 { self.len - range.end } else { range.start };
        ((range.len(),).strides((step,)), self.start.wrapping_add(lowest * step))
    }

    /// With a negative step, the first element has the highest address.
    fn in_order<S: RawData>(self, mut view: ArrayBase<S, Ix1>) -> ArrayBase<S, Ix1> {
        if self.step < 0 {
            view.invert_axis(Axis(0));
        }
        view
    }

    pub fn read<'a>(self, range: Range<usize>) -> ArrayView1<'a, T> {
        let (shape, start) = self.ascending(range);
        // SAFETY: the caller of the library gave these elements, and nothing writes an input.
        self.in_order(unsafe { ArrayView1::from_shape_ptr(shape, start) })
    }

    /// # Safety
    /// It is `distinct`, and no other block uses these elements.
    pub unsafe fn write<'a>(self, range: Range<usize>) -> ArrayViewMut1<'a, T> {
        let (shape, start) = self.ascending(range);
        // SAFETY: the caller of the library gave these elements, and only this view has them.
        self.in_order(unsafe { ArrayViewMut1::from_shape_ptr(shape, start) })
    }
}

/// Where each matrix of a batch starts.
pub enum Starts<T> {
    Strided(*mut T, i64),
    Listed(*const *mut T),
}

impl<T> Clone for Starts<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Starts<T> {}

impl<T> Starts<T> {
    pub fn one(start: *mut T) -> Self {
        Self::Strided(start, 0)
    }

    pub fn cast<U>(self) -> Starts<U> {
        match self {
            Self::Strided(start, stride) => Starts::Strided(start.cast(), stride),
            Self::Listed(list) => Starts::Listed(list.cast()),
        }
    }
}

/// A batch of matrices that are stored by columns, each seen as it is or transposed.
#[derive(Clone, Copy)]
pub struct Matrix<T> {
    starts: Starts<T>,
    /// Rows and columns, as it is seen.
    pub shape: [usize; 2],
    strides: [usize; 2],
}

impl<T> Matrix<T> {
    pub fn new(
        starts: Starts<T>,
        shape: [usize; 2],
        leading: i32,
        transposed: bool,
    ) -> Result<Self> {
        let leading = size(leading)?;
        require(leading >= shape[usize::from(transposed)])?;
        Ok(Self { starts, shape, strides: if transposed { [leading, 1] } else { [1, leading] } })
    }

    pub fn is_null(&self) -> bool {
        match self.starts {
            Starts::Strided(start, _) => start.is_null(),
            Starts::Listed(list) => list.is_null(),
        }
    }

    pub fn transposed_if(mut self, transposes: bool) -> Self {
        if transposes {
            self.shape.reverse();
            self.strides.reverse();
        }
        self
    }

    fn raw(
        &self,
        nth: usize,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> RawArrayViewMut<T, Ix2> {
        // SAFETY: the caller of the library gave this many matrices, each with this shape.
        let mut raw = unsafe {
            let start = match self.starts {
                Starts::Strided(start, stride) => start.offset(nth as isize * stride as isize),
                Starts::Listed(list) => list.add(nth).read(),
            };
            RawArrayViewMut::from_shape_ptr(self.shape.strides(self.strides), start)
        };
        raw.slice_axis_inplace(Axis(0), Slice::from(rows));
        raw.slice_axis_inplace(Axis(1), Slice::from(columns));
        raw
    }

    pub fn read<'a>(
        &self,
        nth: usize,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> ArrayView2<'a, T> {
        // SAFETY: nothing writes an input while the kernel runs.
        unsafe { self.raw(nth, rows, columns).deref_into_view() }
    }

    /// # Safety
    /// No other block uses these elements.
    pub unsafe fn write<'a>(
        &self,
        nth: usize,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> ArrayViewMut2<'a, T> {
        // SAFETY: `new` checked that columns do not overlap, and no other block has these.
        unsafe { self.raw(nth, rows, columns).deref_into_view_mut() }
    }
}
