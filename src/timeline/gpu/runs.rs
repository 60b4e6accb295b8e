//! Which of a stream's tickets its counter counts.
//!
//! A *closing* barrier drops the counter, with fences of system scope and an interrupt. That takes a
//! GPU longer than a small kernel does. So work whose ticket nobody holds is published without one,
//! and the counter skips it. Consecutive tickets of that kind form a *run*, which ends with either:
//!
//! - the next ticket that is counted. They are all done when that is.
//! - an event's record, whose own barrier has the fences and drops a signal of its own.
//!
//! Until then the run is *open*. Whoever needs one of its tickets *closes* it, by publishing the
//! barrier that its last ticket went without, which is counted after all.
//!
//! A stream with a backlog is never open. So a ticket's count is fixed before anyone is told it.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::signal::{SignalLease, SignalRef, Threshold};

struct Run {
    first: u64,
    last: u64,
    /// How many tickets before it are not counted.
    skipped_before: u64,
    record: Option<Arc<SignalLease>>,
}

impl Run {
    /// The counter's count when all before the run is done.
    fn count_before(&self) -> u64 {
        self.first - 1 - self.skipped_before
    }

    fn is_done(&self, count: u64) -> bool {
        count > self.count_before() || self.record.as_ref().is_some_and(|it| it[0].load() <= 0)
    }
}

/// A stream's runs. On the CPU device it has none, and each ticket's number is its count.
#[derive(Default)]
pub(crate) struct Runs {
    /// Those that were not done when the stream was last retired, the oldest first.
    list: VecDeque<Run>,
    /// How many tickets are not counted, in all.
    skipped: u64,
    is_open: bool,
}

impl Runs {
    /// The last ticket that is done, when the counter is at `count`.
    #[inline]
    pub fn completed(&self, count: u64) -> u64 {
        if self.list.is_empty() { count + self.skipped } else { self.completed_among_runs(count) }
    }

    #[inline(never)]
    fn completed_among_runs(&self, count: u64) -> u64 {
        let done = self.list.partition_point(|run| run.is_done(count));
        let counted = count + self.list.get(done).map_or(self.skipped, |run| run.skipped_before);
        // `count` was read before the records' signals, and may be behind them.
        counted.max(done.checked_sub(1).map_or(0, |last| self.list[last].last))
    }

    /// What shows that ticket `number` is done, unless it is in an open run.
    #[inline]
    pub fn threshold(&self, counter: SignalRef, number: u64) -> Threshold {
        if self.list.back().is_none_or(|run| run.last < number) {
            Threshold::counted(counter, number.saturating_sub(self.skipped))
        } else {
            self.threshold_among_runs(counter, number)
        }
    }

    #[inline(never)]
    fn threshold_among_runs(&self, counter: SignalRef, number: u64) -> Threshold {
        let run = &self.list[self.list.partition_point(|run| run.last < number)];
        match &run.record {
            Some(record) if number >= run.first => Threshold::zero_of(record),
            _ => Threshold::counted(
                counter,
                number.min(run.first).saturating_sub(run.skipped_before),
            ),
        }
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Whether ticket `number` will not be done until the stream is closed.
    #[inline]
    pub fn is_open_at(&self, number: u64) -> bool {
        self.is_open && self.list.back().is_some_and(|run| run.first <= number)
    }

    /// How many tickets the open run has.
    pub fn open_len(&self) -> u64 {
        self.list.back().filter(|_| self.is_open).map_or(0, |run| run.last + 1 - run.first)
    }

    /// Skips ticket `number`, which is the latest that is published. A `record` ends its run.
    pub fn skip(&mut self, number: u64, record: Option<Arc<SignalLease>>) {
        let was_open = std::mem::replace(&mut self.is_open, record.is_none());
        match self.list.back_mut().filter(|_| was_open) {
            Some(run) => (run.last, run.record) = (number, record),
            None => self.list.push_back(Run {
                first: number,
                last: number,
                skipped_before: self.skipped,
                record,
            }),
        }
        self.skipped += 1;
    }

    /// Ends the open run, if there is one, with the counted ticket that comes next.
    pub fn end(&mut self) {
        self.is_open = false;
    }

    /// Ends the open run by counting its last ticket.
    pub fn close(&mut self) {
        let run = self.list.back_mut().expect("it is open");
        run.last -= 1;
        self.list.pop_back_if(|run| run.last < run.first);
        self.skipped -= 1;
        self.end();
    }

    /// Forgets the runs that are done, when the counter is at `count`.
    #[inline]
    pub fn retire(&mut self, count: u64) {
        while self
            .list
            .pop_front_if(|run| count >= run.count_before() && run.is_done(count))
            .is_some()
        {}
    }

    /// Does to the signals what a GPU would have, once it had got to ticket `number`.
    pub fn complete_by_hand(&self, counter: SignalRef, number: u64) {
        counter.store((number.saturating_sub(self.skipped) as i64).wrapping_neg());
        self.list
            .iter()
            .filter_map(|run| run.record.as_ref())
            .for_each(|record| record[0].store(0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signal::SignalStore;

    /// Publishes tickets of random kinds, runs their packets at random times, and checks that each
    /// ticket is done just when the first packet with a signal after it has run.
    #[test]
    fn a_ticket_is_done_with_the_first_signal_that_follows_it() {
        for seed in 0..200 {
            let (mut rng, store) = (fastrand::Rng::with_seed(seed), SignalStore::new(None));
            let (counter, mut runs) = (store.counter(0).unwrap(), Runs::default());
            let (mut queue, mut published, mut done) = (VecDeque::new(), 0, 0);
            let mut handed_out: Vec<(u64, Threshold)> = Vec::new();
            for _ in 0..60 {
                match rng.u32(0..7) {
                    0 | 1 => {
                        published += 1;
                        runs.skip(published, None);
                    }
                    2 => {
                        published += 1;
                        runs.end();
                        queue.push_back((counter, published));
                    }
                    3 => {
                        let record = Arc::new(store.lease(1).unwrap());
                        record[0].store(1);
                        published += 1;
                        queue.push_back((record[0], published));
                        runs.skip(published, Some(record));
                    }
                    4 => {
                        let number = rng.u64(0..=published);
                        if runs.is_open_at(number) {
                            runs.close();
                            queue.push_back((counter, published));
                        }
                        handed_out.push((number, runs.threshold(counter, number)));
                    }
                    5 => runs.retire(counter.count()),
                    _ => {
                        if let Some((signal, ticket)) = queue.pop_front() {
                            signal.subtract(1);
                            done = ticket;
                        }
                    }
                }
                assert_eq!(runs.completed(counter.count()), done, "seed {seed}");
                for (number, threshold) in &handed_out {
                    assert_eq!(threshold.is_reached(), *number <= done, "seed {seed}");
                }
            }
        }
    }
}
