//! A device that has reported an error, and runs nothing more.
//!
//! Its work fails, and the host completes the packets that it would have. So everything still ends
//! in its usual order, after the host functions and the loans that it follows.

use crate::error::Error;
use crate::timeline::{Locked, TimelinePoint};

impl Locked<'_> {
    pub(in crate::timeline) fn lose(&mut self, error: Error, halt: &dyn Fn()) {
        if self.state.loss.is_some() {
            return;
        }
        halt();
        let unfinished = self.state.streams.iter().flat_map(|stream| {
            let numbers = stream.ops.iter().map(|op| op.last_ticket);
            numbers
                .filter(|&n| !stream.is_done(n))
                .map(|number| TimelinePoint { stream: stream.index, number })
        });
        for point in unfinished.collect::<Vec<_>>() {
            self.fail_from(point, &error);
        }
        self.state.loss = Some(error);
        for index in 0..self.state.streams.len() as u32 {
            self.complete_by_hand(index);
            self.notice(index);
        }
        self.pump();
    }

    /// Completes all that has been published on a stream, and interrupts the host for it.
    pub(in crate::timeline) fn complete_by_hand(&mut self, index: u32) {
        let stream = &self.state.streams[index as usize];
        for counter in [&stream.tickets, &stream.steps] {
            counter.signal.store((counter.published as i64).wrapping_neg());
        }
        self.deferred.alarm(index, stream.tickets.signal, stream.tickets.published);
    }
}
