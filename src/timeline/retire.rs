//! Releasing what finished work held.

use std::sync::atomic::Ordering;

use super::deferred::Chore;
use super::{Locked, State, Timeline};

impl State {
    /// Returns the signals of the track's finished segments to the pool.
    pub(super) fn recycle_signals(&mut self, index: usize) {
        let track = &mut self.tracks[index];
        while let Some(loan) =
            track.signal_loans.pop_front_if(|loan| loan.counter.count() >= loan.count)
        {
            self.signals.give_back(track.loaned_signals.drain(..loan.signals));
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
        let track = &mut self.state.tracks[index as usize];
        let done = track.tickets.signal.count();
        track.since_retiring = 0;
        let mut unloaded = smallvec::SmallVec::new();
        // A backlogged operation is never done: its last ticket is published as it leaves.
        while let Some(op) = track.ops.pop_front_if(|op| op.last_ticket <= done) {
            track.launches.give_back(op.launch);
            if let Some(cargo) = op.cargo {
                if let Some(program) = cargo.released {
                    self.chores.discard(self.state.programs.remove(program as usize));
                }
                unloaded.push(cargo);
            }
        }
        if track.ops.is_empty() {
            // Starts again at the front of the buffer, which is still in the cache.
            track.ops.clear();
        }
        if !unloaded.is_empty() {
            self.timeline.count_laden(-(unloaded.len() as isize));
            self.chores.push(Chore::Unload(unloaded));
        }
        self.state.recycle_signals(index as usize);
        self.free_if_spent(index);
        self.stop_if_closed();
    }

    pub(super) fn retire_all(&mut self) {
        for index in 0..self.state.tracks.len() {
            if !self.state.tracks[index].ops.is_empty() {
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
