//! A point in a stream's work, which the streams of any device can wait for.

use aqlgraph::{Ticket, raw};

use super::StreamId;
use crate::context::Context;
use crate::error::{Code, Result};

#[derive(Clone)]
pub struct Fence {
    pub context: &'static Context,
    pub stream: StreamId,
    pub ticket: Ticket,
}

impl Fence {
    pub fn is_done(&self) -> bool {
        self.ticket.is_done()
    }

    /// How the work went, without waiting for it.
    pub fn query(&self) -> Result {
        self.context.waited(raw::outcome(&self.ticket).ok_or(Code::NotReady)?)
    }

    pub fn wait(&self) -> Result {
        crate::sync::assert_unlocked();
        self.context.waited(self.ticket.wait())
    }

    /// Drops `kept` once the work is over, without waiting for that.
    pub fn keep_alive(&self, kept: impl Send + 'static) {
        if !self.is_done() {
            raw::release_after(&self.ticket, move |_| drop(kept));
        }
    }

    /// Makes the later work of `stream`, which is of `context`, wait for this.
    pub fn hold_back(&self, context: &'static Context, stream: &aqlgraph::Stream) -> Result {
        // Finished work is still followed if it failed, so that the stream reports that too.
        if matches!(raw::outcome(&self.ticket), Some(Ok(()))) {
            return Ok(());
        }
        if context.shares_engine_with(self.context) {
            return Ok(raw::follow(stream, &self.ticket)?);
        }
        // One GPU's queues cannot wait for another's signals, so the host passes the news on.
        let flag = context.device.flag()?;
        stream.wait_flag(&flag, 1)?;
        raw::release_after(&self.ticket, move |outcome| {
            // A flag that is dropped before it is set fails the work that waits for it.
            drop(outcome.and_then(|()| flag.set(1)));
        });
        Ok(())
    }
}
