//! The stream that each thread has on each device, which `hipStreamPerThread` names.

use std::cell::RefCell;
use std::sync::Arc;

use super::{STREAMS, Stream, capture};
use crate::context::Context;
use crate::error::Result;
use crate::handle::Handle;
use crate::runtime::Runtime;

/// How many streams of ended threads each new thread looks at. Above one, the list shrinks.
const ORPHANS_CHECKED: usize = 4;

thread_local!(static OWN: OwnStreams = const { OwnStreams(RefCell::new(Vec::new())) });

/// By device.
struct OwnStreams(RefCell<Vec<Handle>>);

impl Drop for OwnStreams {
    fn drop(&mut self) {
        if Runtime::get().is_err() {
            return;
        }
        for stream in self.0.take().into_iter().filter_map(|handle| STREAMS.get(handle)) {
            // No other thread could end its capture.
            capture::leave(&stream);
            // Its work may go on, and a thread must be able to end without waiting for that.
            stream.context.streams.orphans.lock().push_back(stream.handle);
        }
    }
}

pub(super) fn stream(context: &'static Context) -> Result<Arc<Stream>> {
    let Ok(handle) = OWN.try_with(|own| own.0.borrow().get(context.ordinal).copied()) else {
        // The thread is ending, and the null stream keeps its last work in order.
        return Ok(Arc::clone(context.null_stream()));
    };
    if let Some(stream) = handle.and_then(|handle| STREAMS.get(handle)) {
        return Ok(stream);
    }
    destroy_finished_orphans(context)?;
    let stream = Stream::create(context, 0, 0)?;
    OWN.with(|own| {
        let handles = &mut *own.0.borrow_mut();
        handles.resize(context.runtime.device_count(), Handle::NULL);
        handles[context.ordinal] = stream.handle;
    });
    Ok(stream)
}

fn destroy_finished_orphans(context: &Context) -> Result {
    let orphans = &context.streams.orphans;
    for _ in 0..ORPHANS_CHECKED {
        let Some(handle) = orphans.lock().pop_front() else { break };
        let Some(orphan) = STREAMS.get(handle) else { continue };
        let fence = orphan.own_fence()?;
        if fence.is_done() {
            orphan.forget();
            fence.query()?;
        } else {
            orphans.lock().push_back(handle);
        }
    }
    Ok(())
}
