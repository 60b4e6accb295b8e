//! Cuts blocks into regions. All lanes finish one region before any starts the next.
//!
//! A region ends before an exchange, before a use of its own ballots, and before an access that
//! other lanes could tell from one of its own. What is uniform in it runs first, and once.

use super::recompute::Recompute;
use crate::cpu::analysis::accesses::{self, Access};
use crate::cpu::analysis::bases::{Bases, are_ordered, may_overlap};
use crate::cpu::analysis::uniformity::{Shape, Uniformity};
use crate::cpu::typed::{Edge, Effect, Function, Kind, Value};

/// The most instructions to repeat for each strip: around a permute, and in a region without one.
const MOST_AROUND_PERMUTE: usize = 12;
const MOST_UNROLLED: usize = 6;

#[derive(Default)]
pub struct Region {
    pub block: usize,
    /// Runs once for the wave.
    pub setup: Vec<Value>,
    /// Runs for each strip.
    pub code: Vec<Value>,
    /// Each instruction runs for all strips in turn, without a loop, so vectors stay in registers.
    pub is_unrolled: bool,
    /// It is its block's last, and also takes the edges.
    pub is_last: bool,
    /// It is not likely to run for a whole wave.
    pub is_rare: bool,
}

struct Divider<'a> {
    function: &'a Function,
    uniformity: &'a Uniformity,
    bases: &'a Bases,
    recompute: &'a Recompute,
    done: Vec<Region>,
    open: Region,
    /// Those of the open region's strips.
    accesses: Vec<Access>,
    ballots: Vec<Value>,
    /// It has something that no access may pass.
    is_sealed: bool,
    /// Its instructions since the last permute, or nothing if it cannot be unrolled.
    weight: Option<usize>,
}

pub fn divide(
    function: &Function,
    uniformity: &Uniformity,
    bases: &Bases,
    recompute: &Recompute,
) -> Vec<Region> {
    let (done, open, accesses, ballots) = Default::default();
    let mut divider = Divider {
        function,
        uniformity,
        bases,
        recompute,
        done,
        open,
        accesses,
        ballots,
        is_sealed: false,
        weight: Some(0),
    };
    for (at, block) in function.blocks.iter().enumerate() {
        divider.open.block = at;
        divider.open.is_rare = is_for_few(function, uniformity, at);
        block.code.iter().for_each(|&value| divider.add(value));
        divider.add_edges(at);
    }
    divider.done
}

/// Whether only lanes with one particular value get to `block`, as under `if (lane == 0)`.
fn is_for_few(function: &Function, uniformity: &Uniformity, block: usize) -> bool {
    let is_equality = |edge: &Edge| matches!(&function[edge.condition].kind, Kind::Compare { predicate, .. } if predicate == "eq");
    block > 0
        && function
            .edges()
            .filter(|(_, edge)| edge.to == block)
            .all(|(_, edge)| is_equality(edge) && !uniformity.is_uniform(edge.condition))
}

impl Divider<'_> {
    fn close(&mut self) {
        let next =
            Region { block: self.open.block, is_rare: self.open.is_rare, ..Region::default() };
        self.open.is_unrolled |= self.weight.is_some_and(|weight| weight <= MOST_UNROLLED);
        self.done.push(std::mem::replace(&mut self.open, next));
        self.accesses.clear();
        self.ballots.clear();
        (self.is_sealed, self.weight) = (false, Some(0));
    }

    /// Makes room for work that takes `weight` instructions if it is unrolled.
    fn reserve(&mut self, weight: Option<usize>) {
        let sum = |own: Option<usize>| Some(own? + weight?);
        if self.open.is_unrolled && sum(self.weight).is_none_or(|it| it > MOST_AROUND_PERMUTE) {
            self.close();
        }
        self.weight = sum(self.weight);
    }

    fn weight_of(&self, inputs: &[Value]) -> Option<usize> {
        inputs.iter().map(|&it| self.recompute.is_vector(it).then(|| self.recompute.cost(it))).sum()
    }

    fn add(&mut self, value: Value) {
        let node = &self.function[value];
        let own = accesses::own(self.function, self.bases, value);
        let is_once = match node.kind {
            Kind::Ballot => self.uniformity.is_uniform(node.inputs[0]),
            _ => self.uniformity.is_uniform(value),
        };
        let seals = match &node.kind {
            Kind::Load { is_volatile } | Kind::Store { is_volatile } => *is_volatile,
            Kind::Serial(serial) => {
                serial.effect != Effect::Reads || own.iter().any(|it| it.atomic.is_some())
            }
            _ => false,
        };
        let conflicts = |a: &Access, b: &Access| {
            let is_seen = if is_once {
                may_overlap(&a.bases, &b.bases)
            } else {
                are_ordered(&a.bases, &b.bases, true)
            };
            (a.writes || b.writes) && is_seen
        };
        let is_public = |it: &Access| are_ordered(&it.bases, &it.bases, true);
        let must_wait = own.iter().any(|a| self.accesses.iter().any(|b| conflicts(a, b)))
            || self.is_sealed && (seals || own.iter().any(|it| is_once || is_public(it)))
            || seals && self.accesses.iter().any(is_public)
            || matches!(node.kind, Kind::Publish | Kind::Fence(_))
            || node.inputs.iter().any(|input| self.ballots.contains(input));
        if must_wait && !self.open.code.is_empty()
            || node.kind == Kind::Publish && !self.open.setup.is_empty()
        {
            self.close();
        }
        if is_once {
            return self.open.setup.push(value);
        }
        match node.kind {
            _ if self.recompute.applies(value) => return,
            Kind::Part(_) => {}
            Kind::Permute(_) => {
                if self.weight.is_none_or(|weight| weight > MOST_AROUND_PERMUTE) {
                    self.close();
                }
                (self.open.is_unrolled, self.weight) = (true, Some(0));
            }
            _ => {
                let is_vector = node.is_pure() && self.uniformity.shape(value) == Shape::Varying;
                let can_unroll = is_vector || matches!(node.kind, Kind::Ballot | Kind::Widen);
                self.reserve(self.weight_of(&node.inputs).filter(|_| can_unroll).map(|it| it + 1));
            }
        }
        self.ballots.extend((node.kind == Kind::Ballot).then_some(value));
        self.accesses.extend(own);
        self.is_sealed |= seals;
        self.open.code.push(value);
    }

    fn add_edges(&mut self, block: usize) {
        let edges = &self.function.blocks[block].edges;
        let moves = || edges.iter().flat_map(|edge| &edge.moves);
        let mut inputs = edges.iter().map(|edge| edge.condition).chain(moves().map(|it| it.1));
        if inputs.any(|input| self.ballots.contains(&input)) {
            self.close();
        }
        let of_move = |&(phi, value): &(Value, Value)| match self.uniformity.shape(phi) {
            Shape::Uniform => Some(0),
            Shape::Patterned(_) => None,
            Shape::Varying => Some(2 + self.weight_of(&[value])?),
        };
        let conditions = edges.iter().map(|edge| self.weight_of(&[edge.condition]));
        let weights: Option<Vec<_>> = conditions.collect();
        // The last condition is the negation of the others.
        let conditions = weights.map(|it| it.iter().rev().skip(1).sum());
        self.reserve(moves().map(of_move).chain([conditions]).sum());
        self.open.is_last = true;
        self.close();
    }
}
