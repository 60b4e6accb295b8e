//! Allocating arrays, asking about them and freeing them.

use crate::abi::Size3;
use crate::call::call;
use crate::error::{Code, Result, require};
use crate::handle::Handle;
use crate::memory::array::{Array, FORMATS, Shape};
use crate::pointer::{In, Out};
use crate::stream::capture;

/// `hipChannelFormatDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
struct ChannelFormat {
    bits: [i32; 4],
    kind: u32,
}

#[unsafe(no_mangle)]
extern "C" fn hipCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: u32) -> ChannelFormat {
    ChannelFormat { bits: [x, y, z, w], kind }
}

/// `HIP_ARRAY_DESCRIPTOR`.
#[derive(Clone, Copy)]
#[repr(C)]
struct FlatShape {
    width: usize,
    height: usize,
    format: u32,
    channels: u32,
}

impl ChannelFormat {
    fn of(shape: Shape) -> Result<Self> {
        let (kind, bits) = shape.channel()?;
        Ok(Self {
            bits: std::array::from_fn(|nth| if nth < shape.channels as usize { bits } else { 0 }),
            kind,
        })
    }

    fn shape(self, extent: [usize; 3], flags: u32) -> Result<Shape> {
        let found = FORMATS.iter().find(|format| (format.1, format.2) == (self.kind, self.bits[0]));
        let channels = self.bits.iter().filter(|&&bits| bits != 0).count() as u32;
        let shape = Shape { extent, format: found.ok_or(Code::InvalidValue)?.0, channels, flags };
        require(Self::of(shape)?.bits == self.bits).map(|()| shape)
    }
}

fn create(array: Out<Handle>, describe: impl FnOnce() -> Result<Shape>) -> Code {
    call(|context| {
        array.put(|| {
            capture::check_unsafe_call()?;
            Array::create(context, describe()?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc3DArray(
    array: Out<Handle>,
    format: In<ChannelFormat>,
    extent: Size3,
    flags: u32,
) -> Code {
    create(array, || format.read()?.shape(extent.0, flags))
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocArray(
    array: Out<Handle>,
    format: In<ChannelFormat>,
    width: usize,
    height: usize,
    flags: u32,
) -> Code {
    hipMalloc3DArray(array, format, Size3([width, height, 0]), flags)
}

#[unsafe(no_mangle)]
extern "C" fn hipArray3DCreate(array: Out<Handle>, shape: In<Shape>) -> Code {
    create(array, || shape.read())
}

#[unsafe(no_mangle)]
extern "C" fn hipArrayCreate(array: Out<Handle>, shape: In<FlatShape>) -> Code {
    create(array, || {
        let FlatShape { width, height, format, channels } = shape.read()?;
        Ok(Shape { extent: [width, height, 0], format, channels, flags: 0 })
    })
}

fn shape_of(array: Handle) -> Result<Shape> {
    Ok(Array::of(array).map_err(|why| why.as_code(Code::InvalidHandle))?.shape)
}

#[unsafe(no_mangle)]
extern "C" fn hipArrayGetInfo(
    format: Out<ChannelFormat>,
    extent: Out<Size3>,
    flags: Out<u32>,
    array: Handle,
) -> Code {
    call(|_| {
        let shape = shape_of(array)?;
        format.offer(ChannelFormat::of(shape)?);
        extent.offer(Size3(shape.extent));
        flags.offer(shape.flags);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetChannelDesc(format: Out<ChannelFormat>, array: Handle) -> Code {
    call(|_| format.put(|| ChannelFormat::of(shape_of(array)?)))
}

#[unsafe(no_mangle)]
extern "C" fn hipArray3DGetDescriptor(shape: Out<Shape>, array: Handle) -> Code {
    call(|_| shape.write(shape_of(array)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipArrayGetDescriptor(shape: Out<FlatShape>, array: Handle) -> Code {
    call(|_| {
        let Shape { extent: [width, height, _], format, channels, .. } = shape_of(array)?;
        shape.write(FlatShape { width, height, format, channels })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipArrayDestroy(array: Handle) -> Code {
    hipFreeArray(array)
}

#[unsafe(no_mangle)]
extern "C" fn hipFreeArray(array: Handle) -> Code {
    call(|_| {
        require(array != Handle::NULL)?;
        capture::check_unsafe_call()?;
        Array::destroy(array)
    })
}
