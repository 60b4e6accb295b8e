//! The host's access to a buffer. It takes a ticket like any other work, on a stream of its own,
//! and the host completes that ticket.

use smallvec::SmallVec;

use super::hazard::epoch::{self, InsideAccess};
use super::stream_state::Role;
use super::{Intent, Locked, State, StreamId, Timeline, TimelinePoint, wait};
use crate::command_buffer::Use;
use crate::error::Result;
use crate::signal::Threshold;

/// A copy up to this size costs less than a ticket, so it is made under the lock.
const BRIEF_BYTES: usize = 4096;

/// Unfinished tickets, each with what shows that it is done.
type Earlier = SmallVec<[(TimelinePoint, Threshold); 2]>;

/// Completes the access's ticket, even if the user's closure panics.
struct HostAccess<'a> {
    timeline: &'a Timeline,
    stream: StreamId,
}

impl Drop for HostAccess<'_> {
    fn drop(&mut self) {
        if !self.timeline.is_inherited() {
            self.timeline.locked(|locked| locked.end_access(self.stream));
        }
    }
}

impl Timeline {
    /// Runs `copy`, which is the engine's own code, in order with conflicting work.
    #[inline]
    pub fn copy_in_order(&self, used: &Use, intent: Intent, mut copy: impl FnMut()) -> Result<()> {
        self.check_process()?;
        wait::check_may_wait(0, "host access to a buffer")?;
        let is_copied = used.range.len() <= BRIEF_BYTES
            && epoch::outermost_access().is_none()
            && self.locked(|locked| {
                let State { hazards, faults, streams, programs, .. } = &*locked.state;
                let is_free = !faults.has_poisoned(used.resource)
                    && hazards.is_uncontested(streams, programs, used);
                is_free.then(&mut copy).is_some()
            });
        if is_copied { Ok(()) } else { self.access(used, intent, copy) }
    }

    /// Runs `body` after conflicting work, and before any that is submitted from now on.
    pub fn access<R>(&self, used: &Use, intent: Intent, body: impl FnOnce() -> R) -> Result<R> {
        self.check_process()?;
        wait::check_may_wait(0, "host access to a buffer")?;
        let (stream, number, earlier, at_once) = self.locked(|locked| {
            locked.begin_access(used, intent).map(|(stream, number, earlier)| {
                let at_once = earlier.is_empty().then(|| locked.state.faults.start_access(number));
                (stream, number, earlier, at_once)
            })
        })?;
        let _access = HostAccess { timeline: self, stream };
        let _inside = InsideAccess::enter(number);
        at_once.unwrap_or_else(|| self.await_earlier(number, &earlier))?;
        Ok(body())
    }

    fn await_earlier(&self, access: u64, earlier: &Earlier) -> Result<()> {
        for (point, done) in earlier {
            self.help_until(&point.as_target(done), None);
        }
        self.locked(|locked| {
            if self.retains_any() {
                earlier.iter().for_each(|(point, _)| locked.retire(point.stream));
            }
            locked.state.faults.start_access(access)
        })
    }

    /// Forgets an allocation that nothing can use any more.
    pub fn forget(&self, allocation: u64) {
        if !self.is_inherited() {
            self.locked(|locked| {
                locked.state.hazards.forget(allocation);
                locked.state.faults.forget(allocation);
            });
        }
    }
}

impl Locked<'_> {
    /// Returns the access's stream, its number among host accesses, and what it must wait for.
    fn begin_access(&mut self, used: &Use, intent: Intent) -> Result<(StreamId, u64, Earlier)> {
        let State { hazards, faults, streams, programs, .. } = &mut *self.state;
        let mut earlier = SmallVec::<[_; 2]>::new();
        for &point in hazards.before_host(streams, programs, used).iter() {
            let stream = &streams[point.stream];
            if !stream.is_done(point.number) {
                let epoch = match (stream.role, stream.position_of(point.number)) {
                    (Role::HostAccess(number), _) => number,
                    (_, position) => stream.ops[position.expect("it is not done")].epoch,
                };
                wait::check_may_wait(epoch, "host access to this buffer")?;
                earlier.push(point);
            }
        }
        let number = epoch::next();
        let stream = streams.take(Role::HostAccess(number), &self.timeline.target.signals)?;
        stream.submitted += 1;
        let point = stream.latest();
        hazards.note_host(streams, used, point);
        faults.queue_access(number, used, intent);
        let earlier = earlier.into_iter().map(|point| (point, self.threshold(point))).collect();
        Ok((point.stream, number, earlier))
    }

    fn end_access(&mut self, stream: StreamId) {
        self.state.streams.give_back(stream);
        self.complete_on_host(stream);
    }
}
