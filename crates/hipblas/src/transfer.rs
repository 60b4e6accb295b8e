//! Copies of vectors and matrices between the host and the device.

use crate::hip::{Opaque, check, hip};
use crate::operand::size;
use crate::{Error, Result, require, status};

/// `hipMemcpyDefault`: HIP knows which side each address is on.
const ANY_DIRECTION: u32 = 4;

/// Copies `columns` of `rows` elements. Each side has its leading dimension.
fn copy(
    [rows, columns, element]: [i32; 3],
    (from, from_leading): (*const u8, i32),
    (to, to_leading): (*mut u8, i32),
    stream: Option<Opaque>,
) -> Result {
    require(element > 0 && from_leading.min(to_leading) >= rows.max(1))?;
    let (element, columns) = (size(element)?, size(columns)?);
    let width = size(rows)? * element;
    let (from_pitch, to_pitch) = (size(from_leading)? * element, size(to_leading)? * element);
    if width == 0 || columns == 0 {
        return Ok(());
    }
    require(!from.is_null() && !to.is_null())?;
    let hip = hip()?;
    // SAFETY: the caller of the library gave that many elements on each side.
    let code = unsafe {
        match stream {
            None => {
                (hip.hipMemcpy2D)(to, to_pitch, from, from_pitch, width, columns, ANY_DIRECTION)
            }
            Some(stream) => {
                let copy = hip.hipMemcpy2DAsync;
                copy(to, to_pitch, from, from_pitch, width, columns, ANY_DIRECTION, stream)
            }
        }
    };
    check(code, Error::Mapping)
}

/// A vector is one row, or if neither side has gaps, one column.
fn copy_vector(
    [n, element]: [i32; 2],
    from: (*const u8, i32),
    to: (*mut u8, i32),
    stream: Option<Opaque>,
) -> Result {
    match (from.1, to.1) {
        (1, 1) => copy([n, 1, element], (from.0, n.max(1)), (to.0, n.max(1)), stream),
        _ => copy([1, n, element], from, to, stream),
    }
}

macro_rules! copies {
    ($($blocking:ident, $queued:ident: $copy:ident($($size:ident),+);)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $blocking(
            $($size: i32,)+ from: *const u8, from_step: i32, to: *mut u8, to_step: i32,
        ) -> u32 {
            status($copy([$($size),+], (from, from_step), (to, to_step), None))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $queued(
            $($size: i32,)+ from: *const u8, from_step: i32, to: *mut u8, to_step: i32, stream: Opaque,
        ) -> u32 {
            status($copy([$($size),+], (from, from_step), (to, to_step), Some(stream)))
        }
    )+};
}

copies! {
    hipblasSetVector, hipblasSetVectorAsync: copy_vector(n, element);
    hipblasGetVector, hipblasGetVectorAsync: copy_vector(n, element);
    hipblasSetMatrix, hipblasSetMatrixAsync: copy(rows, columns, element);
    hipblasGetMatrix, hipblasGetMatrixAsync: copy(rows, columns, element);
}
