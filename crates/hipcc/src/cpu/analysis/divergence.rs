//! Where lanes may be waiting while their wave runs another block.
//!
//! A wave runs its blocks in order, each for the lanes that have got there. At a branch that they
//! do not take together, some of them wait at a later block. The wave always goes on at the first
//! *stop* where lanes may be waiting, so they meet again as early as they can.

use std::collections::BTreeSet;

use crate::cpu::typed::{Edge, Function};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stop {
    pub block: usize,
    /// It is not the start of that block but its end, where lanes wait for their loop's next pass.
    pub is_back_edge: bool,
}

impl Stop {
    pub fn start(block: usize) -> Self {
        Self { block, is_back_edge: false }
    }

    pub fn of(from: usize, edge: &Edge) -> Self {
        if edge.to <= from {
            Self { block: from, is_back_edge: true }
        } else {
            Self::start(edge.to)
        }
    }

    fn index(self) -> usize {
        2 * self.block + usize::from(self.is_back_edge)
    }
}

#[derive(Clone, Default)]
pub struct State {
    /// The later stops that may have lanes when the wave is here.
    pub waiting: BTreeSet<Stop>,
    /// The wave may come here and find no lanes.
    pub may_be_empty: bool,
    /// Lanes may come here at different times, and so by different edges or in different passes.
    pub merges: bool,
}

pub struct Divergence {
    states: Vec<State>,
    has_changed: bool,
}

impl std::ops::Index<Stop> for Divergence {
    type Output = State;

    fn index(&self, stop: Stop) -> &State {
        &self.states[stop.index()]
    }
}

impl Divergence {
    /// That of a function whose lanes never part.
    pub fn new(function: &Function) -> Self {
        Self { states: vec![State::default(); 2 * function.blocks.len()], has_changed: false }
    }

    /// Passes on what is known of `block`, whose lanes may part if `diverges`. Returns whether that
    /// changed anything.
    pub fn spread(&mut self, function: &Function, block: usize, diverges: bool) -> bool {
        let (here, edges) = (self[Stop::start(block)].clone(), &function.blocks[block].edges);
        let targets: Vec<_> = edges.iter().map(|edge| Stop::of(block, edge)).collect();
        if here.may_be_empty || targets.is_empty() {
            self.go_on(&here.waiting, &[]);
        }
        for taken in targets.chunks(if diverges { targets.len().max(1) } else { 1 }) {
            self.go_on(&here.waiting, taken);
        }
        if let Some(edge) = edges.iter().find(|edge| edge.to <= block) {
            let end = self[Stop::of(block, edge)].clone();
            self.arrive(Stop::start(edge.to), end.waiting.iter().copied(), false);
            if end.may_be_empty {
                self.go_on(&end.waiting, &[]);
            }
        }
        std::mem::take(&mut self.has_changed)
    }

    /// The wave's active lanes go to the stops `taken`.
    fn go_on(&mut self, waiting: &BTreeSet<Stop>, taken: &[Stop]) {
        for stop in taken.iter().filter(|stop| waiting.contains(stop)) {
            self.has_changed |= !std::mem::replace(&mut self.states[stop.index()].merges, true);
        }
        let all = || waiting.iter().chain(taken).copied();
        if let Some(next) = all().min() {
            self.arrive(next, all().filter(|&stop| stop != next), taken != [next]);
        }
    }

    fn arrive(&mut self, stop: Stop, waiting: impl Iterator<Item = Stop>, may_be_empty: bool) {
        let state = &mut self.states[stop.index()];
        let before = (state.waiting.len(), state.may_be_empty);
        state.waiting.extend(waiting);
        state.may_be_empty |= may_be_empty;
        self.has_changed |= before != (state.waiting.len(), state.may_be_empty);
    }
}
