//! Chooses the values that are computed where they are used, rather than kept in arrays.
//!
//! They are the ids and what follows cheaply from them, and addresses that are linear along a
//! strip. An access then needs only the first lane's address.

use crate::cpu::analysis::uniformity::{Shape, Uniformity};
use crate::cpu::typed::{Function, Kind, Value};

/// The most instructions to repeat for an index, and for an address.
const MOST_FOR_INDEX: usize = 8;
const MOST_FOR_ADDRESS: usize = 24;

#[derive(Clone, Copy, Default)]
struct Known {
    /// How many instructions it takes, if it is computed again.
    cost: Option<usize>,
    /// It can be computed as a vector, with no strip's first lane.
    is_vector: bool,
    stride: Option<i64>,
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
                is_vector: is_id || !matches!(shape, Shape::Strided(_)),
                stride: shape.stride(),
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
            let stride =
                this.stride(value).or_else(|| this.unless_wrapping(function, uniformity, value));
            let cost = 1 + inputs().filter_map(|input| input.cost).sum::<usize>();
            let is_index = matches!(uniformity.shape(value), Shape::Strided(_))
                || matches!(node.kind, Kind::Compare { .. });
            let is_cheap =
                is_index && inputs().all(|it| it.cost.is_some()) && cost <= MOST_FOR_INDEX;
            let is_address = node.ty.bits() == 64
                && stride.is_some_and(|it| it != 0)
                && cost <= MOST_FOR_ADDRESS;
            let divides = node.opcode().ends_with("div") || node.opcode().ends_with("rem");
            if (is_cheap || is_address) && !(divides && function.constant(node.inputs[1]).is_none())
            {
                this.0[value.index()] =
                    Known { cost: Some(cost), is_vector: inputs().all(|it| it.is_vector), stride };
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

    /// Its stride, provided that no 32-bit index wraps round within the strip.
    pub fn stride(&self, value: Value) -> Option<i64> {
        self.0[value.index()].stride
    }

    fn unless_wrapping(
        &self,
        function: &Function,
        uniformity: &Uniformity,
        value: Value,
    ) -> Option<i64> {
        let node = &function[value];
        let stride = |at: usize| self.stride(node.inputs[at]);
        let number = || function.constant(node.inputs[1]);
        let result = match (&node.kind, node.opcode()) {
            _ if node.ty.bits() != 64 => None,
            (Kind::Offset { scale, .. }, _) => {
                stride(0)?.checked_add(stride(1)?.checked_mul(*scale)?)
            }
            (_, "sext" | "zext") => uniformity.shape(node.inputs[0]).stride(),
            (_, "add") => stride(0)?.checked_add(stride(1)?),
            (_, "sub") => stride(0)?.checked_sub(stride(1)?),
            (_, "mul") => stride(0)?.checked_mul(number()?),
            (_, "shl") => stride(0)?.checked_mul(1 << number().filter(|it| (0..24).contains(it))?),
            _ => None,
        };
        result.filter(|&stride| i32::try_from(stride).is_ok())
    }
}
