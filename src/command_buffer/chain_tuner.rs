//! Chooses between running a chain of dispatches depth first and one by one, by timing both.
//!
//! A chain runs depth first for eight passes and one by one for three, and keeps the first order if
//! its fastest pass wins by 3%. That is tried again after 256 passes, and then ever more seldom.
//! `Exec::freeze` ends both kinds of tuning.

use std::sync::{Mutex, MutexGuard};

use super::Pace;
use crate::sync::lock;

/// Depth-first passes in the first trial. They outlast a trial of the block's plan, so that the plan
/// is judged by them.
const FIRST_PASSES: u32 = 8;
/// Passes of each order that are compared. Each order is scored by its fastest.
const PASSES: u32 = 3;
/// Depth first is kept if it takes less than this share of the other order's time.
const WINNING_SHARE: f32 = 0.97;
/// Passes until the next trial, at first and at most.
const FIRST_RETRY: u32 = 256;
const LAST_RETRY: u32 = 16_384;
/// Passes until a dispatch that began no chain is looked at again.
const LOOK_AGAIN: u32 = 15;

/// What is known of a node as a part of chains.
#[derive(Default)]
pub(crate) struct Link {
    /// An explicit edge leads to it, so it may not begin before the nodes that it follows have ended.
    pub is_fenced: bool,
    /// Of the bands of the chain that it begins.
    pub pace: Pace,
    /// Only the thread that is at the node locks this.
    tuner: Mutex<ChainTuner>,
}

impl Link {
    pub fn tuner(&self) -> MutexGuard<'_, ChainTuner> {
        lock(&self.tuner)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Order {
    #[default]
    OneByOne,
    DepthFirst,
}

/// For the chain that begins at one node.
#[derive(Default)]
pub(crate) struct ChainTuner {
    /// The chain's dispatches, and the workgroups in each, when its first trial began.
    len: usize,
    groups: u32,
    winner: Order,
    /// Passes before the next trial, and passes left in it.
    rest: u32,
    trial: u32,
    retry_after: u32,
    /// By order.
    least_nanos: [u64; 2],
}

impl ChainTuner {
    /// If this pass need not look for a chain, how many dispatches run one by one from here.
    pub fn skips_pass(&mut self) -> Option<usize> {
        (self.rest > 0 && self.winner == Order::OneByOne).then(|| {
            self.rest -= 1;
            self.len.max(1)
        })
    }

    pub fn note_no_chain(&mut self) {
        *self = Self { rest: LOOK_AGAIN, ..Self::default() };
    }

    /// The order of this pass, and whether to time it. `guess` is for a chain that is never timed.
    pub fn choose(
        &mut self,
        len: usize,
        groups: u32,
        guess: Order,
        is_frozen: bool,
    ) -> (Order, bool) {
        if len != self.len || groups / 2 > self.groups || self.groups / 2 > groups {
            let (trial, retry_after) = (FIRST_PASSES + PASSES, FIRST_RETRY);
            *self = Self { len, groups, winner: guess, trial, retry_after, ..Self::default() };
        }
        if is_frozen {
            self.rest = LAST_RETRY;
        }
        if self.rest > 0 {
            self.rest -= 1;
            return (self.winner, false);
        }
        (self.on_trial(), true)
    }

    fn on_trial(&self) -> Order {
        if self.trial > PASSES { Order::DepthFirst } else { Order::OneByOne }
    }

    /// Takes the time of a pass that `choose` wanted timed.
    pub fn observe(&mut self, nanos: u64) {
        let order = self.on_trial();
        let least = &mut self.least_nanos[order as usize];
        *least = if self.trial.is_multiple_of(PASSES) { nanos } else { nanos.min(*least) };
        self.trial -= 1;
        if self.trial == 0 {
            let [one_by_one, depth_first] = self.least_nanos.map(|nanos| nanos as f32);
            let is_won = depth_first < WINNING_SHARE * one_by_one;
            self.winner = if is_won { Order::DepthFirst } else { Order::OneByOne };
            self.rest = self.retry_after;
            self.retry_after = LAST_RETRY.min(4 * self.retry_after);
            self.trial = 2 * PASSES;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns how many of the passes were depth first, where those take `nanos` and the others 100.
    fn run(tuner: &mut ChainTuner, passes: u32, nanos: u64, is_frozen: bool) -> u32 {
        let mut pass = || {
            tuner.skips_pass().is_none().then_some(())?;
            let (order, is_timed) = tuner.choose(4, 1000, Order::OneByOne, is_frozen);
            if is_timed {
                tuner.observe(if order == Order::DepthFirst { nanos } else { 100 });
            }
            (order == Order::DepthFirst).then_some(())
        };
        (0..passes).filter_map(|_| pass()).count() as u32
    }

    #[test]
    fn depth_first_is_kept_only_while_it_wins() {
        for (nanos, wins) in [(50, true), (99, false), (200, false)] {
            let tuner = &mut ChainTuner::default();
            assert_eq!(run(tuner, FIRST_PASSES + PASSES, nanos, false), FIRST_PASSES);
            assert_eq!(run(tuner, FIRST_RETRY, nanos, false), FIRST_RETRY * u32::from(wins));
            assert_eq!(run(tuner, 2 * PASSES, if wins { 200 } else { 50 }, false), PASSES);
            assert_eq!(run(tuner, 1000, 100, false), 1000 * u32::from(!wins));
        }
    }

    #[test]
    fn a_frozen_chain_has_no_more_trials() {
        for (nanos, expected) in [(50, 100_000), (200, 0)] {
            let tuner = &mut ChainTuner::default();
            run(tuner, 20, nanos, false);
            assert_eq!(run(tuner, 100_000, 250 - nanos, true), expected);
        }
    }
}
