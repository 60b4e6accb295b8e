//! Events.

use std::sync::{Arc, Mutex};

use super::Stream;
use super::capture::{self, Fork};
use crate::context::Context;
use crate::error::{Code, Result};
use crate::handle::{Handle, Table, lock};

pub static EVENTS: Table<Arc<Event>> = Table::new();

pub struct Event {
    pub handle: Handle,
    pub inner: aqlgraph::Event,
    pub is_timed: bool,
    /// Its latest record, if that was made under capture.
    pub fork: Mutex<Option<Fork>>,
}

impl Event {
    pub fn of(handle: Handle) -> Result<Arc<Self>> {
        Ok(EVENTS.get(handle).ok_or(Code::InvalidHandle)?)
    }

    pub fn destroy_all() {
        EVENTS.take_all();
    }

    pub fn record(&self, context: &Context, stream: &Stream) -> Result {
        let fork = capture::fork(stream)?;
        if fork.is_none() {
            stream.submit(context, |stream| stream.record_event(&self.inner))?;
        }
        *lock(&self.fork) = fork;
        Ok(())
    }

    pub fn fork(&self) -> Option<Fork> {
        lock(&self.fork).clone()
    }

    /// The event, unless its record belongs to a capture that is going on.
    pub fn recorded(handle: Handle) -> Result<Arc<Self>> {
        let event = Self::of(handle)?;
        event.fork().map_or(Ok(()), |fork| fork.check_over())?;
        Ok(event)
    }
}
