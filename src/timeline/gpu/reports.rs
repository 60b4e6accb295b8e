//! Tickets that the host completes, once it has told their launches' traces.
//!
//! A launch's traces get all its times before its ticket is done. So a traced launch ends by dropping
//! its stream's *step* counter, and its ticket is *owed*. Later work is published meanwhile, and
//! its tickets are owed too, since they complete in order.

use std::collections::VecDeque;

use super::timestamps::Report;

/// The most dispatches that a stream has timed and not reported, since each holds a signal.
const MOST_UNREPORTED: usize = 16_384;

/// A stream's owed tickets, which are the latest that it has published.
#[derive(Default)]
pub(crate) struct Owed {
    /// For each, the step count at which its work is over, and what is then to be told.
    waiting: VecDeque<(u64, Option<Report>)>,
    /// How many before those a host thread is reporting.
    away: usize,
    /// The timed dispatches of those that are waiting.
    dispatches: usize,
}

impl Owed {
    #[inline]
    pub fn len(&self) -> usize {
        self.waiting.len() + self.away
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_full(&self) -> bool {
        self.dispatches >= MOST_UNREPORTED
    }

    pub fn push(&mut self, step: u64, report: Option<Report>) {
        self.dispatches += report.as_ref().map_or(0, Report::dispatches);
        self.waiting.push_back((step, report));
    }

    /// The step count at which there will be something for `take_due`.
    pub fn next_due(&self) -> Option<u64> {
        self.waiting.front().filter(|_| self.away == 0).map(|&(step, _)| step)
    }

    /// Hands the tickets whose work is over at `step` to a host thread, which is to make these reports.
    pub fn take_due(&mut self, step: u64) -> Vec<Report> {
        self.away = self.waiting.partition_point(|&(due, _)| due <= step);
        let reports: Vec<_> = self.waiting.drain(..self.away).filter_map(|(_, it)| it).collect();
        self.dispatches -= reports.iter().map(Report::dispatches).sum::<usize>();
        reports
    }

    /// Returns how many tickets that thread had.
    pub fn take_reported(&mut self) -> usize {
        std::mem::take(&mut self.away)
    }
}
