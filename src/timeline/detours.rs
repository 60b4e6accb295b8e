//! Keeps other streams' work from being queued behind a kernel that may be waiting for it.
//!
//! A stream that publishes such a kernel *holds* its queues until it is quiet. Meanwhile, a stream
//! whose lanes would meet them makes a *detour* to clear queues, and goes home once it is quiet.
//! Only the CPU device's kernels say that they may wait.

use super::backlog::{Progress, Stall};
use super::wait::stalls::Scarce;
use super::{Locked, State, StreamId};

/// The streams that hold queues or are on a detour, and some that have become quiet since.
#[derive(Default)]
pub(crate) struct Detours(Vec<Entry>);

struct Entry {
    stream: StreamId,
    /// How many queues it holds, from its primary one up.
    held: usize,
}

impl Detours {
    fn held_by(&self, stream: StreamId) -> usize {
        self.0.iter().find(|entry| entry.stream == stream).map_or(0, |entry| entry.held)
    }

    /// Whether a barrier on this stream's tickets could block its queue for good.
    pub fn is_holding(&self, stream: StreamId) -> bool {
        self.held_by(stream) > 0
    }
}

impl Locked<'_> {
    /// Settles the stream's primary queue, for packets on `lanes` queues that come next.
    #[inline(always)]
    pub(super) fn find_way(&mut self, index: StreamId, lanes: usize, may_wait: bool) -> Progress {
        match may_wait || !self.state.detours.0.is_empty() {
            true => self.find_way_round(index, lanes, may_wait),
            false => Ok(()),
        }
    }

    #[cold]
    #[inline(never)]
    fn find_way_round(&mut self, index: StreamId, lanes: usize, may_wait: bool) -> Progress {
        let queues = &self.timeline.queues;
        let State { streams, detours, .. } = &mut *self.state;
        detours.0.retain(|entry| {
            let stream = &mut streams[entry.stream];
            let is_quiet = stream.is_quiet();
            if is_quiet {
                stream.primary_queue = stream.home_queue;
            }
            !is_quiet
        });
        // What follows a waiting kernel waits with it, in all of its lanes.
        let held = match detours.held_by(index) {
            0 if !may_wait => 0,
            held => held.max(lanes),
        };
        let others = || detours.0.iter().filter(|entry| entry.stream != index && entry.held > 0);
        let is_clear = |&first: &usize| {
            let above = |from: usize, to: usize| (to + queues.len() - from) % queues.len();
            others().all(|other| {
                let theirs = streams[other.stream].primary_queue;
                above(first, theirs) >= lanes && above(theirs, first) >= other.held
            })
        };
        // The last queue is for the work that all those kernels may be waiting for.
        let taken: usize = others().map(|other| other.held).sum();
        let stream = &streams[index];
        let candidates = (0..queues.len()).map(|nth| queues.of_lane(stream.primary_queue, nth));
        let first = candidates
            .filter(|_| taken == 0 || taken + held < queues.len())
            .find(is_clear)
            .ok_or(Stall::Room(Scarce::ClearQueues))?;
        // Only a queue keeps a stream in order. What it has there is ahead of the waiting kernel.
        if first != stream.primary_queue && !stream.is_quiet() {
            return Err(Stall::Busy(index));
        }
        if held > 0 || first != stream.home_queue {
            detours.0.retain(|entry| entry.stream != index);
            detours.0.push(Entry { stream: index, held });
        }
        streams[index].primary_queue = first;
        Ok(())
    }
}
