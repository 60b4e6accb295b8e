//! The null stream follows every blocking stream's earlier work, and they follow its.
//!
//! Each side notes how many of the other's submissions it has followed, so that a program which
//! keeps to one side pays for no wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use aqlgraph::{Ticket, raw};

use super::{STREAMS, Stream};
use crate::context::Context;
use crate::error::{Code, Result};

/// Each count is released after the work that it counts was submitted, and acquired by whoever
/// decides from it.
#[derive(Default)]
pub struct Order {
    submissions: AtomicU64,
    /// How many of those the null stream follows.
    followed: AtomicU64,
    /// How many of the null stream's this one follows.
    follows: AtomicU64,
}

impl Stream {
    /// Submits through `work`, after whatever HIP says that this stream follows.
    #[inline]
    pub fn submit<R>(
        &self,
        context: &Context,
        work: impl FnOnce(&aqlgraph::Stream) -> aqlgraph::Result<R>,
    ) -> Result<R> {
        if !self.is_blocking() {
            return Ok(work(&self.inner)?);
        }
        if self.is_null() {
            self.unfollowed().iter().try_for_each(|s| self.follow(s, &s.order.followed))?;
        } else if context.null_stream.is_past(&self.order.follows) {
            self.follow(&context.null_stream, &self.order.follows)?;
        }
        let result = work(&self.inner)?;
        self.order.submissions.fetch_add(1, Ordering::Release);
        Ok(result)
    }

    /// The ticket of all that its next work would follow.
    pub fn ticket(&self, context: &Context) -> Result<Ticket> {
        self.submit(context, aqlgraph::Stream::ticket)
    }

    #[inline]
    fn is_past(&self, followed: &AtomicU64) -> bool {
        self.order.submissions.load(Ordering::Acquire) > followed.load(Ordering::Acquire)
    }

    /// The blocking streams that have work which the null stream does not follow yet.
    pub fn unfollowed(&self) -> Vec<Arc<Self>> {
        STREAMS.select(|stream| stream.is_past(&stream.order.followed))
    }

    fn follow(&self, other: &Self, followed: &AtomicU64) -> Result {
        let submissions = other.order.submissions.load(Ordering::Acquire);
        let ticket = other.inner.ticket()?;
        // Even finished work is followed if it failed, so that this stream reports that too.
        if !matches!(raw::outcome(&ticket), Some(Ok(()))) {
            raw::follow(&self.inner, &ticket)?;
        }
        followed.fetch_max(submissions, Ordering::Release);
        Ok(())
    }

    /// Whether `synchronize` would return at once, and with what.
    pub fn query(&self, context: &Context) -> Result {
        let others = if self.is_null() { self.unfollowed() } else { Vec::new() };
        let mut streams = others.iter().map(|stream| &**stream).chain([self]);
        streams.try_for_each(|stream| outcome_of(context, &stream.inner.ticket()?))
    }
}

/// How `ticket` went, without waiting for it.
pub fn outcome_of(context: &Context, ticket: &Ticket) -> Result {
    context.waited(raw::outcome(ticket).ok_or(Code::NotReady)?)
}
