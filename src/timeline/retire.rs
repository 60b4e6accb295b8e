//! Releasing what finished work held.

use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::deferred::DeferredAction;
use super::{Locked, State, StreamId, Timeline};

impl State {
    /// Returns the signals of the stream's finished segments to the pool.
    pub(super) fn recycle_signals(&mut self, id: StreamId) {
        let stream = &mut self.streams[id];
        while stream.segments.front().is_some_and(|it| stream.progress(it.ending) >= it.number) {
            let done = stream.segments.pop_front().expect("it is there");
            self.signals.give_back(stream.pool_signals.drain(..done.signals));
        }
    }
}

impl Timeline {
    /// Whether retiring could free anything but bookkeeping.
    #[inline]
    pub(super) fn retains_any(&self) -> bool {
        // Relaxed, with no partner: a waiter's own operation was counted before it had the ticket.
        self.retaining_ops.load(Ordering::Relaxed) > 0
    }

    #[inline]
    pub(super) fn count_retaining(&self, change: isize) {
        // Relaxed, with no partner: the lock orders the writers.
        let count = self.retaining_ops.load(Ordering::Relaxed).wrapping_add_signed(change);
        self.retaining_ops.store(count, Ordering::Relaxed);
    }
}

impl Locked<'_> {
    pub(super) fn retire(&mut self, id: StreamId) {
        let stream = &mut self.state.streams[id];
        stream.runs.retire(stream.tickets.signal.count());
        let done = stream.completed();
        stream.since_retiring = 0;
        let mut released = SmallVec::new();
        // A backlogged operation is never done: its last ticket is published as it leaves.
        while let Some(op) = stream.ops.pop_front_if(|op| op.last_ticket <= done) {
            stream.launches.give_back(op.launch);
            self.state.unretired_ops -= 1;
            if let Some(retained) = op.retained {
                if let Some(program) = retained.last_of {
                    self.deferred.discard(self.state.programs.remove(program));
                }
                released.push(retained);
            }
        }
        if stream.ops.is_empty() {
            // Starts again at the front of the buffer, which is still in the cache.
            stream.ops.clear();
        }
        if !released.is_empty() {
            self.timeline.count_retaining(-(released.len() as isize));
            self.deferred.push(DeferredAction::Release(released));
        }
        self.state.recycle_signals(id);
        self.free_if_spent(id);
        self.stop_if_closed();
    }

    pub(super) fn retire_all(&mut self) {
        for nth in 0..self.state.streams.in_flight().len() {
            self.retire(self.state.streams.in_flight()[nth]);
        }
        self.state.streams.prune_in_flight();
    }
}
