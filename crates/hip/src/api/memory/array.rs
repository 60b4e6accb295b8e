//! Allocating and freeing arrays.

use std::sync::Arc;

use aqlgraph::raw::MemoryKind;

use crate::abi::{PitchedPtr, Size3};
use crate::call::call;
use crate::error::{Code, require};
use crate::handle::Handle;
use crate::memory::array::{ARRAYS, Array};
use crate::memory::obtain;
use crate::memory::table::{Listed, Owner};
use crate::pointer::{In, Out};
use crate::stream::{Stream, capture};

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
            let [width, height, depth] = extent.0.map(|size| size.max(1));
            let bytes =
                [width, height, depth].into_iter().try_fold(element_bytes, usize::checked_mul);
            let bytes = bytes.ok_or(Code::InvalidValue)?;
            let memory = obtain(context, MemoryKind::Device, bytes)?;
            let (address, width) = (memory.address(), width * element_bytes);
            Ok(ARRAYS.insert(Arc::new(Array {
                element_bytes,
                depth,
                rows: PitchedPtr { address, pitch: width, width, height },
                _listed: Listed::new(address..address + bytes, MemoryKind::Device, Owner::Library),
                _memory: memory,
            })))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipFreeArray(array: Handle) -> Code {
    call(|context| {
        require(array != Handle::NULL)?;
        capture::check_unsafe_call()?;
        Stream::synchronize_all(context)?;
        Code::ContextIsDestroyed.unless(ARRAYS.remove(array).is_some())
    })
}
