//! Allocating and freeing arrays.

use crate::abi::Size3;
use crate::call::call;
use crate::error::{Code, require};
use crate::handle::Handle;
use crate::memory::array::Array;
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

#[unsafe(no_mangle)]
extern "C" fn hipMalloc3DArray(
    array: Out<Handle>,
    format: In<ChannelFormat>,
    extent: Size3,
    flags: u32,
) -> Code {
    call(|context| {
        array.put(|| {
            capture::check_unsafe_call()?;
            let bits = format.read()?.bits;
            require(bits[0] != 0 && bits.iter().all(|bits| matches!(bits, 0 | 8 | 16 | 32)))?;
            require(extent.0[0] != 0)?;
            Code::NotSupported.unless(flags == 0)?;
            let element_bytes = bits.iter().sum::<i32>() as usize / 8;
            Array::create(context, element_bytes, extent.0)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipFreeArray(array: Handle) -> Code {
    call(|_| {
        require(array != Handle::NULL)?;
        capture::check_unsafe_call()?;
        Array::destroy(array)
    })
}
