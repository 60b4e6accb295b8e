//! Copies to and from arrays, and the driver's copies of rows. All of them count in bytes.

use super::copy::{NOW, When, copy};
use crate::abi::{Direction, DriverCopyParams, DriverCopySide, Size3, memory_type};
use crate::error::{Code, require};
use crate::handle::Handle;
use crate::memory::Memcpy;
use crate::memory::array::Array;
use crate::pointer::In;

/// One side of a copy.
#[derive(Clone, Copy)]
pub enum End {
    /// With the byte and the row at which the copy begins.
    Array(Handle, usize, usize),
    /// An address and a pitch.
    Memory(usize, usize),
}

impl End {
    fn side(self) -> DriverCopySide {
        let side = DriverCopySide::default();
        match self {
            Self::Array(array, x, y) => DriverCopySide {
                memory_type: memory_type::ARRAY,
                array,
                position: Size3([x, y, 0]),
                ..side
            },
            Self::Memory(device, pitch) => {
                DriverCopySide { memory_type: memory_type::UNIFIED, device, pitch, ..side }
            }
        }
    }
}

pub fn rows(
    target: End,
    source: End,
    [width, height]: [usize; 2],
    direction: Direction,
    when: When,
) -> Code {
    copy(when, width == 0 || height == 0, |_| {
        direction.check()?;
        for end in [target, source] {
            match end {
                End::Array(array, ..) => Code::InvalidHandle.unless(Array::of(array).is_ok())?,
                End::Memory(_, pitch) => Code::InvalidPitchValue.unless(pitch >= width)?,
            }
        }
        let extent = Size3([width, height, 1]);
        Memcpy::from_driver(DriverCopyParams {
            source: source.side(),
            target: target.side(),
            extent,
        })
    })
}

/// Copies `bytes` in one piece, which in an array may run on from row to row.
pub fn linear(target: End, source: End, bytes: usize, direction: Direction, when: When) -> Code {
    let address = |end| match end {
        End::Memory(address, _) => Ok(address),
        End::Array(array, x, y) => {
            let rows = Array::of(array)?.rows;
            require(x < rows.pitch && y < rows.height).map(|()| rows.address + y * rows.pitch + x)
        }
    };
    copy(when, bytes == 0, |_| Memcpy::linear(address(target)?, address(source)?, bytes, direction))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2DToArray(
    array: Handle,
    x: usize,
    y: usize,
    source: usize,
    pitch: usize,
    width: usize,
    height: usize,
    direction: Direction,
) -> Code {
    rows(End::Array(array, x, y), End::Memory(source, pitch), [width, height], direction, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemcpy2DToArrayAsync(
    array: Handle,
    x: usize,
    y: usize,
    source: usize,
    pitch: usize,
    width: usize,
    height: usize,
    direction: Direction,
    stream: Handle,
) -> Code {
    rows(
        End::Array(array, x, y),
        End::Memory(source, pitch),
        [width, height],
        direction,
        When::Later(stream),
    )
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2DFromArray(
    target: usize,
    pitch: usize,
    array: Handle,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    direction: Direction,
) -> Code {
    rows(End::Memory(target, pitch), End::Array(array, x, y), [width, height], direction, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemcpy2DFromArrayAsync(
    target: usize,
    pitch: usize,
    array: Handle,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    direction: Direction,
    stream: Handle,
) -> Code {
    rows(
        End::Memory(target, pitch),
        End::Array(array, x, y),
        [width, height],
        direction,
        When::Later(stream),
    )
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2DArrayToArray(
    target: Handle,
    target_x: usize,
    target_y: usize,
    source: Handle,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    direction: Direction,
) -> Code {
    rows(
        End::Array(target, target_x, target_y),
        End::Array(source, x, y),
        [width, height],
        direction,
        NOW,
    )
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyToArray(
    array: Handle,
    x: usize,
    y: usize,
    source: usize,
    bytes: usize,
    direction: Direction,
) -> Code {
    linear(End::Array(array, x, y), End::Memory(source, 0), bytes, direction, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyFromArray(
    target: usize,
    array: Handle,
    x: usize,
    y: usize,
    bytes: usize,
    direction: Direction,
) -> Code {
    linear(End::Memory(target, 0), End::Array(array, x, y), bytes, direction, NOW)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyHtoA(array: Handle, x: usize, source: usize, bytes: usize) -> Code {
    linear(End::Array(array, x, 0), End::Memory(source, 0), bytes, Direction::INFERRED, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemcpyHtoAAsync(
    array: Handle,
    x: usize,
    source: usize,
    bytes: usize,
    stream: Handle,
) -> Code {
    linear(
        End::Array(array, x, 0),
        End::Memory(source, 0),
        bytes,
        Direction::INFERRED,
        When::Later(stream),
    )
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyAtoH(target: usize, array: Handle, x: usize, bytes: usize) -> Code {
    linear(End::Memory(target, 0), End::Array(array, x, 0), bytes, Direction::INFERRED, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemcpyAtoHAsync(
    target: usize,
    array: Handle,
    x: usize,
    bytes: usize,
    stream: Handle,
) -> Code {
    linear(
        End::Memory(target, 0),
        End::Array(array, x, 0),
        bytes,
        Direction::INFERRED,
        When::Later(stream),
    )
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyDtoA(array: Handle, x: usize, source: usize, bytes: usize) -> Code {
    hipMemcpyHtoA(array, x, source, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyAtoD(target: usize, array: Handle, x: usize, bytes: usize) -> Code {
    hipMemcpyAtoH(target, array, x, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyAtoA(
    target: Handle,
    target_x: usize,
    source: Handle,
    x: usize,
    bytes: usize,
) -> Code {
    linear(
        End::Array(target, target_x, 0),
        End::Array(source, x, 0),
        bytes,
        Direction::INFERRED,
        NOW,
    )
}

/// One side of a [`RowsParams`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RowsSide {
    x: usize,
    y: usize,
    memory_type: u32,
    host: usize,
    device: usize,
    array: Handle,
    pitch: usize,
}

/// `hip_Memcpy2D`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RowsParams {
    source: RowsSide,
    target: RowsSide,
    width: usize,
    height: usize,
}

fn driver_rows(params: In<RowsParams>, when: When) -> Code {
    copy(when, params.read().is_ok_and(|it| it.width == 0 || it.height == 0), |_| {
        let RowsParams { source, target, width, height } = params.read()?;
        let [source, target] =
            [source, target].map(|RowsSide { x, y, memory_type, host, device, array, pitch }| {
                // A single row may leave its pitch out.
                let pitch = if pitch == 0 && height == 1 && y == 0 {
                    x.saturating_add(width)
                } else {
                    pitch
                };
                DriverCopySide {
                    position: Size3([x, y, 0]),
                    level: 0,
                    memory_type,
                    host,
                    device,
                    array,
                    pitch,
                    height: 0,
                }
            });
        Memcpy::from_driver(DriverCopyParams { source, target, extent: Size3([width, height, 1]) })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyParam2D(params: In<RowsParams>) -> Code {
    driver_rows(params, NOW)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemcpyParam2DAsync(params: In<RowsParams>, stream: Handle) -> Code {
    driver_rows(params, When::Later(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvMemcpy2DUnaligned(params: In<RowsParams>) -> Code {
    driver_rows(params, NOW)
}
