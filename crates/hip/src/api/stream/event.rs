//! Creating, recording and waiting for events.

use std::sync::Arc;

use crate::call::call;
use crate::error::{Code, require};
use crate::graph::Params;
use crate::handle::Handle;
use crate::memory::pool;
use crate::pointer::Out;
use crate::stream::event::Event;
use crate::stream::{Stream, capture};

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
/// At most one may be chosen. Every record releases to the system, which serves them all.
const RELEASE_SCOPES: u32 = 0xE000_0000;

/// Under capture, a record or a wait with this flag becomes a node, and acts at each launch.
const EXTERNAL: u32 = 1;

#[unsafe(no_mangle)]
extern "C" fn hipEventCreate(event: Out<Handle>) -> Code {
    hipEventCreateWithFlags(event, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipEventCreateWithFlags(event: Out<Handle>, flags: u32) -> Code {
    call(|context| {
        let is_timed = flags & DISABLE_TIMING == 0;
        require(flags & !(BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS | RELEASE_SCOPES) == 0)?;
        require((flags & RELEASE_SCOPES).count_ones() <= 1)?;
        require(flags & INTERPROCESS == 0 || !is_timed)?;
        event.put(|| Event::create(context, is_timed))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventDestroy(event: Handle) -> Code {
    call(|_| {
        Code::InvalidHandle.unless(event != Handle::NULL)?;
        Code::ContextIsDestroyed.unless(Event::destroy(event))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipEventRecord(event: Handle, stream: Handle) -> Code {
    hipEventRecordWithFlags(event, stream, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) -> Code {
    call(|context| {
        let (event, stream) = (Event::of(event)?, Stream::of(context, stream)?);
        require(flags <= EXTERNAL)?;
        if flags == EXTERNAL
            && capture::offer(&stream, Params::Record(Arc::clone(&event)))?.is_none()
        {
            return Ok(());
        }
        event.record(&stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventQuery(event: Handle) -> Code {
    call(|_| Event::outside_capture(event)?.fence()?.map_or(Ok(()), |fence| fence.query()))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventSynchronize(event: Handle) -> Code {
    call(|_| {
        let event = Event::outside_capture(event)?;
        capture::check_unsafe_call()?;
        event.fence()?.map_or(Ok(()), |fence| fence.wait())?;
        pool::trim_after_wait(None);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventElapsedTime(millis: Out<f32>, start: Handle, stop: Handle) -> Code {
    call(|_| {
        millis.put(|| {
            let start = Event::outside_capture(start)?;
            Event::outside_capture(stop)?.millis_since(&start)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Code {
    call(|context| {
        let stream = Stream::of(context, stream).map_err(|why| why.as_code(Code::InvalidHandle))?;
        let event = Event::of(event)?;
        require(flags <= EXTERNAL)?;
        if flags == EXTERNAL && capture::offer(&stream, Params::Wait(Arc::clone(&event)))?.is_none()
        {
            return Ok(());
        }
        event.hold_back(&stream)
    })
}
