//! Chooses the values that are computed where they are used, rather than kept in arrays.
//!
//! They are the ids and what follows cheaply from them, and addresses that have a pattern. An access then needs only the first lane's address.

use crate::cpu::analysis::pattern::Pattern;
use crate::cpu::analysis::uniformity::{Shape, Uniformity};
use crate::cpu::typed::{Function, Kind, Value};

/// The most instructions to repeat for an index, and for an address.
const MOST_FOR_INDEX: usize = 12;
const MOST_FOR_ADDRESS: usize = 32;

#[derive(Clone, Copy, Default)]
struct Known {
    /// How many instructions it takes, if it is computed again.
    cost: Option<usize>,
    /// It can be computed as a vector, with no strip's first lane.
    is_vector: bool,
    pattern: Option<Pattern>,
}

pub struct Recompute(Vec<Known>);

impl Recompute {
    pub fn of(function: &Function, uniformity: &Uniformity) -> Self {
        let known = |value: Value| {
            let (shape, is_id) = (
                uniformity.shape(value),
                matches!(function[value].kind, Kind::Item(_) | Kind::Lane),
            );
            Known {
                cost: is_id.then_some(0),
                is_vector: is_id || !matches!(shape, Shape::Patterned(_)),
                pattern: shape.pattern(),
            }
        };
        let mut this = Self(function.values().map(known).collect());
        for (_, value) in
            function.code().filter(|&(_, it)| function[it].is_pure() && !uniformity.is_uniform(it))
        {
            let node = &function[value];
            let inputs = || {
                node.inputs
                    .iter()
                    .filter(|&&it| !uniformity.is_uniform(it))
                    .map(|it| this.0[it.index()])
            };
            let pattern =
                this.pattern(value).or_else(|| this.unless_wrapping(function, uniformity, value));
            let cost = 1 + inputs().filter_map(|input| input.cost).sum::<usize>();
            let is_index = matches!(uniformity.shape(value), Shape::Patterned(_))
                || matches!(node.kind, Kind::Compare { .. });
            let is_cheap =
                is_index && inputs().all(|it| it.cost.is_some()) && cost <= MOST_FOR_INDEX;
            let is_address = node.ty.bits() == 64
                && pattern.is_some_and(|it| it != Pattern::FLAT)
                && cost <= MOST_FOR_ADDRESS;
            let divides = node.opcode().ends_with("div") || node.opcode().ends_with("rem");
            if (is_cheap || is_address) && !(divides && function.constant(node.inputs[1]).is_none())
            {
                this.0[value.index()] =
                    Known { cost: Some(cost), is_vector: inputs().all(|it| it.is_vector), pattern };
            }
        }
        this
    }

    pub fn applies(&self, value: Value) -> bool {
        self.0[value.index()].cost.is_some()
    }

    pub fn cost(&self, value: Value) -> usize {
        self.0[value.index()].cost.unwrap_or(0)
    }

    /// Whether code for all strips at once can use it.
    pub fn is_vector(&self, value: Value) -> bool {
        self.0[value.index()].is_vector
    }

    /// Its pattern, provided that no 32-bit index wraps round within the strip.
    pub fn pattern(&self, value: Value) -> Option<Pattern> {
        self.0[value.index()].pattern
    }

    fn unless_wrapping(
        &self,
        function: &Function,
        uniformity: &Uniformity,
        value: Value,
    ) -> Option<Pattern> {
        let node = &function[value];
        let pattern = |at: usize| self.pattern(node.inputs[at]);
        let number = || function.constant(node.inputs[1]);
        match (&node.kind, node.opcode()) {
            _ if node.ty.bits() != 64 => None,
            (Kind::Offset { scale, .. }, _) => pattern(0)?.plus(pattern(1)?.scaled(*scale)?),
            (_, "sext" | "zext") => uniformity.shape(node.inputs[0]).pattern(),
            (_, "add") => pattern(0)?.plus(pattern(1)?),
            (_, "sub") => pattern(0)?.plus(pattern(1)?.scaled(-1)?),
            (_, "mul") => pattern(0)?.scaled(number()?),
            (_, "shl") => pattern(0)?.scaled(1 << number().filter(|it| (0..24).contains(it))?),
            _ => None,
        }
    }
}
