//! Creating, recording and waiting for events.

use std::sync::{Arc, Mutex};

use crate::call::call;
use crate::error::{Code, require};
use crate::handle::Handle;
use crate::memory::pool;
use crate::pointer::Out;
use crate::stream::event::{EVENTS, Event};
use crate::stream::{Stream, capture, outcome_of};

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
/// At most one may be chosen. Every record releases to the system, which serves them all.
const RELEASE_SCOPES: u32 = 0xE000_0000;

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
        let inner = context.device.event()?;
        let make = |handle| Arc::new(Event { handle, inner, is_timed, fork: Mutex::new(None) });
        event.put(|| Ok(EVENTS.insert_with(make)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventDestroy(event: Handle) -> Code {
    call(|_| {
        Code::InvalidHandle.unless(event != Handle::NULL)?;
        Code::ContextIsDestroyed.unless(EVENTS.remove(event).is_some())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipEventRecord(event: Handle, stream: Handle) -> Code {
    call(|context| Event::of(event)?.record(context, &*Stream::of(context, stream)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventQuery(event: Handle) -> Code {
    call(|context| {
        let ticket = Event::recorded(event)?.inner.ticket()?;
        ticket.map_or(Ok(()), |ticket| outcome_of(context, &ticket))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventSynchronize(event: Handle) -> Code {
    call(|context| {
        let event = Event::recorded(event)?;
        capture::check_unsafe_call()?;
        context.waited(event.inner.wait()).inspect(|()| pool::trim_if_due())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventElapsedTime(millis: Out<f32>, start: Handle, stop: Handle) -> Code {
    call(|context| {
        millis.put(|| {
            let (start, stop) = (Event::recorded(start)?, Event::recorded(stop)?);
            for event in [&start, &stop] {
                Code::InvalidHandle.unless(event.is_timed && event.inner.ticket()?.is_some())?;
            }
            let since =
                |later: &Event, earlier: &Event| match later.inner.elapsed_since(&earlier.inner) {
                    Ok(time) => Ok(time.as_secs_f32() * 1e3),
                    Err(why) => context.waited(Err(why)).map(|()| 0.0),
                };
            // One of the two is zero, and HIP's time may be negative.
            Ok(since(&stop, &start)? - since(&start, &stop)?)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Code {
    call(|context| {
        let stream = Stream::of(context, stream).map_err(|why| why.as_code(Code::InvalidHandle))?;
        let event = Event::of(event)?;
        require(flags == 0)?;
        if event.fork().map_or(Ok(false), |fork| fork.join(&stream))? {
            return Ok(());
        }
        stream.submit(context, |stream| stream.wait_event(&event.inner))
    })
}
