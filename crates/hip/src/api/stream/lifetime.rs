//! Creating streams, asking about them, and waiting for them.

use crate::call::call;
use crate::error::{Code, require};
use crate::handle::Handle;
use crate::pointer::Out;
use crate::stream::{LEGACY, NON_BLOCKING, PER_THREAD, Stream, capture};

/// Priorities are kept and reported, but change nothing.
pub const HIGHEST_PRIORITY: i32 = -1;
pub const LOWEST_PRIORITY: i32 = 1;

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreate(stream: Out<Handle>) -> Code {
    hipStreamCreateWithPriority(stream, 0, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreateWithFlags(stream: Out<Handle>, flags: u32) -> Code {
    hipStreamCreateWithPriority(stream, flags, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) -> Code {
    call(|context| {
        require(flags & !NON_BLOCKING == 0)?;
        let priority = priority.clamp(HIGHEST_PRIORITY, LOWEST_PRIORITY);
        stream.put(|| Ok(Stream::create(context, flags, priority)?.handle))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamDestroy(handle: Handle) -> Code {
    call(|context| {
        Code::InvalidHandle.unless(!matches!(handle, Handle::NULL | LEGACY | PER_THREAD))?;
        Stream::of(context, handle)?.destroy()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamSynchronize(stream: Handle) -> Code {
    call(|context| {
        let stream = Stream::of(context, stream)?;
        capture::check_wait(&stream)?;
        stream.synchronize()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamQuery(stream: Handle) -> Code {
    call(|context| {
        let stream = Stream::of(context, stream)?;
        capture::check_wait(&stream)?;
        stream.query()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamGetFlags(stream: Handle, flags: Out<u32>) -> Code {
    call(|context| {
        require(stream != Handle::NULL)?;
        flags.put(|| Ok(Stream::of(context, stream)?.flags))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamGetPriority(stream: Handle, priority: Out<i32>) -> Code {
    call(|context| priority.put(|| Ok(Stream::of(context, stream)?.priority)))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamGetDevice(stream: Handle, device: Out<i32>) -> Code {
    call(|context| device.put(|| Ok(Stream::of(context, stream)?.context.ordinal as i32)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetStreamDeviceId(stream: Handle) -> i32 {
    let mut device = -1;
    call(|context| {
        Stream::of(context, stream).map(|stream| device = stream.context.ordinal as i32)
    });
    device
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetStreamPriorityRange(lowest: Out<i32>, highest: Out<i32>) -> Code {
    lowest.offer(LOWEST_PRIORITY);
    highest.offer(HIGHEST_PRIORITY);
    Code::SUCCESS
}

/// Every stream has all the compute units.
#[unsafe(no_mangle)]
extern "C" fn hipExtStreamGetCUMask(stream: Handle, words: u32, mask: Out<u32>) -> Code {
    call(|context| {
        let units = context.properties().compute_units;
        require(!mask.is_null() && words as usize >= units.div_ceil(32))?;
        Stream::of(context, stream)?;
        for word in 0..units.div_ceil(32) {
            mask.offer_at(word, u32::MAX >> (32 * (word + 1)).saturating_sub(units));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamGetId(stream: Handle, id: Out<u64>) -> Code {
    call(|context| id.put(|| Ok(Stream::of(context, stream)?.id.0)))
}
