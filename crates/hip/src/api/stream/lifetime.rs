//! Creating streams, asking about them, and waiting for them.

use aqlgraph::raw;

use crate::call::call;
use crate::error::{Code, require};
use crate::handle::Handle;
use crate::pointer::Out;
use crate::stream::{LEGACY, NON_BLOCKING, PER_THREAD, STREAMS, Stream, capture};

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
        stream.put(|| Stream::create(context, flags, priority))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamDestroy(handle: Handle) -> Code {
    call(|context| {
        Code::InvalidHandle.unless(!matches!(handle, Handle::NULL | LEGACY | PER_THREAD))?;
        let stream = Stream::of(context, handle)?;
        raw::check_may_wait()?;
        capture::leave(&stream);
        // Programs count on this wait, which AMD's runtime makes too.
        let outcome = stream.synchronize(context);
        STREAMS.remove(handle).ok_or(Code::ContextIsDestroyed)?;
        outcome
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamSynchronize(stream: Handle) -> Code {
    call(|context| {
        let stream = Stream::of(context, stream)?;
        capture::check_wait(&stream)?;
        stream.synchronize(context)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamQuery(stream: Handle) -> Code {
    call(|context| {
        let stream = Stream::of(context, stream)?;
        capture::check_wait(&stream)?;
        stream.query(context)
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
    call(|context| device.put(|| Stream::of(context, stream).map(|_| 0)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetStreamDeviceId(stream: Handle) -> i32 {
    let is_valid = call(|context| Stream::of(context, stream).map(drop)) == Code::SUCCESS;
    if is_valid { 0 } else { -1 }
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
