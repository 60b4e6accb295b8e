//! Chooses between running a chain of dispatches depth first and one by one, by timing both.
//!
//! A chain runs depth first for eight passes and one by one for three, and keeps the order that its size
//! suggests unless the other's fastest pass wins by 3%. That is tried again after about half a
//! second, within 16 and 256 passes, and then ever more seldom.
//! `Exec::freeze` ends both kinds of tuning.

use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard};

use super::Pace;
use crate::sync::lock;

/// Depth-first passes in the first trial. They outlast a trial of the block's plan, so that the plan
/// is judged by them.
const FIRST_PASSES: u32 = 8;
/// Passes of each order that are compared. Each order is scored by its fastest.
const PASSES: u32 = 3;
/// The guessed order is given up if the other takes less than this share of its time.
const WINNING_SHARE: f32 = 0.97;
/// A trial may have been disturbed, so the second comes after this time, within these many passes.
const FIRST_RETRY_NANOS: f32 = 5e8;
const FIRST_RETRY: RangeInclusive<u32> = 16..=256;
/// The most passes between later trials.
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
    guess: Order,
    winner: Order,
    /// Passes before the next trial, and passes left in it.
    rest: u32,
    trial: u32,
    /// The rest after the last trial, or 0 before the first has ended.
    last_rest: u32,
    /// In this trial, by order.
    least_nanos: [Option<u64>; 2],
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
            let trial = FIRST_PASSES + PASSES;
            *self = Self { len, groups, guess, winner: guess, trial, ..Self::default() };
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
        *least = Some(least.map_or(nanos, |least| least.min(nanos)));
        self.trial -= 1;
        if self.trial > 0 {
            return;
        }
        let times = std::mem::take(&mut self.least_nanos);
        let [one_by_one, depth_first] = times.map(|it| it.expect("both were tried") as f32);
        let is_won = match self.guess {
            Order::OneByOne => depth_first < WINNING_SHARE * one_by_one,
            Order::DepthFirst => WINNING_SHARE * depth_first <= one_by_one,
        };
        self.winner = if is_won { Order::DepthFirst } else { Order::OneByOne };
        let fitting = (FIRST_RETRY_NANOS / one_by_one.min(depth_first)) as u32;
        self.rest = match self.last_rest {
            0 => fitting.clamp(*FIRST_RETRY.start(), *FIRST_RETRY.end()),
            last => LAST_RETRY.min(4 * last),
        };
        self.last_rest = self.rest;
        self.trial = 2 * PASSES;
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
            let rest = *FIRST_RETRY.end();
            assert_eq!(run(tuner, rest, nanos, false), rest * u32::from(wins));
            assert_eq!(run(tuner, 2 * PASSES, if wins { 200 } else { 50 }, false), PASSES);
            assert_eq!(run(tuner, 1000, 100, false), 1000 * u32::from(!wins));
        }
    }

    #[test]
    fn a_long_chain_soon_recovers_from_a_disturbed_trial() {
        const MILLI: u64 = 1_000_000;
        // How many depth-first passes are slow, and how many of 100 passes then run one by one.
        for (disturbed, expected) in [(3..8, 3 * PASSES), (0..8, 3 * PASSES + 16)] {
            let (mut tuner, mut one_by_one) = (ChainTuner::default(), 0);
            for pass in 0..103 {
                let (order, is_timed) = match tuner.skips_pass() {
                    Some(_) => (Order::OneByOne, false),
                    None => tuner.choose(4, 1000, Order::DepthFirst, false),
                };
                one_by_one += u32::from(order == Order::OneByOne);
                let is_fast = order == Order::DepthFirst && !disturbed.contains(&pass);
                let millis = if is_fast { 50 } else { 100 + 20 * order as u64 };
                is_timed.then(|| tuner.observe(millis * MILLI));
            }
            assert_eq!(one_by_one, expected);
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
