//! The null stream follows every blocking stream's earlier work on its device, and they follow its.
//!
//! Each side follows only what is new on the other, so a program that keeps to one side pays for
//! no wait.

use std::sync::atomic::Ordering;

use aqlgraph::raw;

use super::active::{UNFOLLOWED, UNSYNCHRONIZED};
use super::{Fence, Stream};
use crate::context::Context;
use crate::error::{Error, Result};

impl Stream {
    /// Submits through `work`, after whatever HIP says that this stream follows.
    #[inline]
    pub fn submit<R, E: Into<Error>>(
        &self,
        work: impl FnOnce(&aqlgraph::Stream) -> Result<R, E>,
    ) -> Result<R> {
        let streams = &self.context.streams;
        if self.is_null() {
            streams.unfollowed.drain(|other| self.follow_all_of(other))?;
        } else if self.is_blocking() {
            self.follow_null_stream()?;
        }
        let result = work(&self.inner).map_err(Into::into)?;
        let sets = self.activity.count_submission();
        if sets & UNSYNCHRONIZED == 0 {
            streams.unsynchronized.insert(self.shared());
        }
        if sets & UNFOLLOWED == 0 && self.is_blocking() && !self.is_null() {
            streams.unfollowed.insert(self.shared());
        }
        Ok(result)
    }

    /// The fence of all that its next work would follow.
    pub fn fence(&self) -> Result<Fence> {
        self.submit(|_| self.own_fence())
    }

    /// Makes its later work wait for `fence`.
    pub fn wait_for(&self, fence: &Fence) -> Result {
        self.submit(|stream| fence.hold_back(self.context, stream))
    }

    /// Makes its next work follow on `peer` what it follows on its own device.
    pub fn follow_peer(&self, peer: &Context) -> Result {
        match peer.null_stream() {
            theirs if self.is_null() => self.wait_for(&theirs.fence()?),
            theirs if self.is_blocking() => self.wait_for(&theirs.own_fence()?),
            _ => Ok(()),
        }
    }

    /// Makes the null stream of `peer` follow its work so far, as its own device's does.
    pub fn lead_peer(&self, peer: &Context) -> Result {
        if self.is_blocking() { peer.null_stream().wait_for(&self.own_fence()?) } else { Ok(()) }
    }

    /// The fence of the work that it has been given.
    pub(super) fn own_fence(&self) -> Result<Fence> {
        Ok(self.fence_of(self.inner.ticket()?))
    }

    /// It never waits for room, since the caller may hold a lock. The work that comes next does.
    fn follow_all_of(&self, other: &Self) -> Result {
        raw::without_limit(|| other.own_fence()?.hold_back(self.context, &self.inner))
    }

    #[inline]
    fn follow_null_stream(&self) -> Result {
        let null_stream = self.context.null_stream();
        let submissions = null_stream.activity.submissions();
        // Acquire: pairs with the release below, after which the wait is in this stream.
        if submissions > self.null_submissions_followed.load(Ordering::Acquire) {
            self.follow_all_of(null_stream)?;
            self.null_submissions_followed.fetch_max(submissions, Ordering::Release);
        }
        Ok(())
    }

    /// Waits for this stream and, if it is the null stream, for all that it follows.
    #[inline]
    pub fn synchronize(&self) -> Result {
        if self.is_null() {
            self.context.streams.unfollowed.drain(Self::wait_for_own_work)?;
        }
        self.wait_for_own_work()?;
        crate::memory::pool::trim_after_wait(Some(self.id));
        Ok(())
    }

    #[inline]
    pub(super) fn wait_for_own_work(&self) -> Result {
        crate::sync::assert_unlocked();
        self.context.waited(self.inner.synchronize())
    }

    /// Whether `synchronize` would return at once, and with what.
    pub fn query(&self) -> Result {
        if self.is_null() {
            self.context.streams.unfollowed.drain(|other| other.own_fence()?.query())?;
        }
        self.own_fence()?.query()
    }
}
