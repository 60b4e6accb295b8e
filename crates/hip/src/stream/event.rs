//! Events.

use std::sync::Arc;

use super::capture::{self, Fork};
use super::{Fence, Stream, StreamId};
use crate::context::Context;
use crate::error::{Code, Result};
use crate::handle::{Handle, Table};
use crate::sync::Mutex;

static EVENTS: Table<Arc<Event>> = Table::new();

pub struct Event {
    pub handle: Handle,
    pub context: &'static Context,
    pub inner: aqlgraph::Event,
    is_timed: bool,
    /// Its latest record, if that was made under capture.
    fork: Mutex<Option<Fork>>,
}

impl Event {
    pub fn create(context: &'static Context, is_timed: bool) -> Result<Handle> {
        let (inner, fork) = (context.device.event()?, Mutex::default());
        let make = |handle| Arc::new(Self { handle, context, inner, is_timed, fork });
        Ok(EVENTS.insert_with(make).handle)
    }

    pub fn of(handle: Handle) -> Result<Arc<Self>> {
        Ok(EVENTS.get(handle).ok_or(Code::InvalidHandle)?)
    }

    /// The event, unless its record belongs to a capture that is going on.
    pub fn outside_capture(handle: Handle) -> Result<Arc<Self>> {
        let event = Self::of(handle)?;
        event.fork().map_or(Ok(()), |fork| fork.check_over())?;
        Ok(event)
    }

    /// Says whether there was such an event.
    pub fn destroy(handle: Handle) -> bool {
        EVENTS.remove(handle).is_some()
    }

    pub fn destroy_all(context: &Context) {
        EVENTS.remove_all(|event| event.context == context);
    }

    fn fork(&self) -> Option<Fork> {
        self.fork.lock().clone()
    }

    pub fn record(&self, stream: &Stream) -> Result {
        let fork = capture::fork(stream)?;
        if fork.is_none() {
            if self.context != stream.context {
                let why = "an event is recorded only on streams of the device that it was made on";
                return Err(Code::InvalidHandle.because(why));
            }
            stream.submit(|stream| stream.record_event(&self.inner))?;
        }
        *self.fork.lock() = fork;
        Ok(())
    }

    /// Its latest record outside a capture, if it has one.
    pub fn fence(&self) -> Result<Option<Fence>> {
        let (context, stream) = (self.context, StreamId::default());
        Ok(self.inner.ticket()?.map(|ticket| Fence { context, stream, ticket }))
    }

    /// Makes the later work of `stream` wait for its latest record.
    pub fn hold_back(&self, stream: &Stream) -> Result {
        if self.fork().map_or(Ok(false), |fork| fork.join(stream))? {
            return Ok(());
        }
        self.fence()?.map_or(Ok(()), |fence| stream.wait_for(&fence))
    }

    /// Negative if `start` was recorded later.
    pub fn millis_since(&self, start: &Self) -> Result<f32> {
        for event in [start, self] {
            Code::InvalidHandle.unless(event.is_timed && event.inner.ticket()?.is_some())?;
        }
        Code::InvalidHandle.unless(self.context == start.context)?;
        let since = |later: &Self, earlier: &Self| match later.inner.elapsed_since(&earlier.inner) {
            Ok(time) => Ok(time.as_secs_f32() * 1e3),
            Err(why) => self.context.waited(Err(why)).map(|()| 0.0),
        };
        // One of the two is zero.
        Ok(since(self, start)? - since(start, self)?)
    }
}
