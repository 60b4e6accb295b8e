//! Releasing what finished work held.

use std::sync::atomic::Ordering;

use super::deferred::DeferredAction;
use super::{Locked, State, Timeline};

impl State {
    /// Returns the signals of the stream's finished segments to the pool.
    pub(super) fn recycle_signals(&mut self, index: usize) {
        let stream = &mut self.streams[index];
        while let Some(loan) =
            stream.signal_loans.pop_front_if(|loan| loan.counter.count() >= loan.count)
        {
            self.signals.give_back(stream.loaned_signals.drain(..loan.signals));
        }
    }
}

impl Timeline {
    /// Whether retiring could free anything but bookkeeping.
    #[inline]
    pub(super) fn is_laden(&self) -> bool {
        // Relaxed: a waiter's own operation was counted before its ticket was handed out.
        self.laden_ops.load(Ordering::Relaxed) > 0
    }

    #[inline]
    pub(super) fn count_laden(&self, change: isize) {
        // Relaxed: the lock orders the writers.
        let count = self.laden_ops.load(Ordering::Relaxed).wrapping_add_signed(change);
        self.laden_ops.store(count, Ordering::Relaxed);
    }
}

impl Locked<'_> {
    pub(super) fn retire(&mut self, index: u32) {
        let stream = &mut self.state.streams[index as usize];
        let done = stream.tickets.signal.count();
        stream.since_retiring = 0;
        let mut unloaded = smallvec::SmallVec::new();
        // A backlogged operation is never done: its last ticket is published as it leaves.
        while let Some(op) = stream.ops.pop_front_if(|op| op.last_ticket <= done) {
            stream.launches.give_back(op.launch);
            if let Some(retained) = op.retained {
                if let Some(program) = retained.released {
                    self.deferred.discard(self.state.programs.remove(program as usize));
                }
                unloaded.push(retained);
            }
        }
        if stream.ops.is_empty() {
            // Starts again at the front of the buffer, which is still in the cache.
            stream.ops.clear();
        }
        if !unloaded.is_empty() {
            self.timeline.count_laden(-(unloaded.len() as isize));
            self.deferred.push(DeferredAction::Unload(unloaded));
        }
        self.state.recycle_signals(index as usize);
        self.free_if_spent(index);
        self.stop_if_closed();
    }

    pub(super) fn retire_all(&mut self) {
        for index in 0..self.state.streams.len() {
            if !self.state.streams[index].ops.is_empty() {
                self.retire(index as u32);
            }
        }
    }

    pub(super) fn retire_if_laden(&mut self) {
        if self.timeline.is_laden() {
            self.retire_all();
        }
    }
}
