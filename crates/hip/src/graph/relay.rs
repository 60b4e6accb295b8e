//! Work that one GPU runs on behalf of another's stream or graph.
//!
//! The engine knows each GPU as a device of its own, whose graphs hold only its own work. All CPU
//! devices are one device to it, so they need none of this.

use std::time::Duration;

use aqlgraph::raw::{self, Work};

use crate::context::Context;
use crate::error::Result;
use crate::stream::{Fence, Stream, StreamId};

const POLL_PERIOD: Duration = Duration::from_micros(20);

/// Launches `exec`, which is of `home`, in the order of a stream of any device.
pub fn launch(home: &'static Context, exec: &aqlgraph::Exec, stream: &Stream) -> Result<Fence> {
    if home.shares_engine_with(stream.context) {
        return Ok(stream.fence_of(stream.submit(|inner| inner.launch(exec))?));
    }
    let side = home.device.stream()?;
    stream.fence()?.hold_back(home, &side)?;
    stream.wait_for(&Fence {
        context: home,
        stream: StreamId::default(),
        ticket: side.launch(exec)?,
    })?;
    stream.fence()
}

/// Work for `home`: a host function that runs each of `legs` on its own device, one after another.
pub fn work(home: &Context, name: &str, legs: Vec<(&'static Context, Work)>) -> Result<Work> {
    let relay = move || {
        if let Err(error) = legs.iter().try_for_each(|(context, work)| run(context, work.clone())) {
            // Unwinding is how a host function fails its launch.
            std::panic::resume_unwind(Box::new(String::from(error.cause.unwrap_or_default())));
        }
    };
    Ok(Work::host(&home.device, name, relay)?)
}

fn run(context: &Context, work: Work) -> Result {
    let stream = context.device.stream()?;
    work.submit(&stream)?;
    let ticket = stream.ticket()?;
    // A host function may not wait, and a callback would need another of the host threads.
    loop {
        match raw::outcome(&ticket) {
            Some(outcome) => return context.waited(outcome),
            None => std::thread::sleep(POLL_PERIOD),
        }
    }
}
