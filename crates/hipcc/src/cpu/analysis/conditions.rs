//! What a proof takes for granted about a launch, such as that a pitch is at least a block's width.

use super::polynomial::{Atom, Polynomial};
use crate::cpu::place::{EXTENT, SIZE};
use crate::cpu::typed::copies::origin;
use crate::cpu::typed::{Function, Kind};

/// A number that is known before any block runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Known {
    /// The integer at this offset within an argument.
    Argument { param: usize, offset: u64, bits: u32 },
    /// The block's size along an axis.
    Size(usize),
}

/// Multiples of known numbers, whose sum with `constant` must not be negative.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition {
    pub terms: Vec<(i32, Known)>,
    pub constant: i32,
}

/// Nothing, unless `value` is linear in known numbers and a larger argument can make it positive.
/// `by_reference` says which parameters are struct arguments.
pub fn condition(
    function: &Function,
    by_reference: &[bool],
    value: &Polynomial,
) -> Option<Condition> {
    let term = |(atoms, coefficient): (&[Atom], i64)| {
        let &[Atom::Value(value, _)] = atoms else { return None };
        let (node, position) =
            (&function[value], |it| function.params.iter().position(|&param| param == it));
        let bits =
            Some(node.ty.bits()).filter(|bits| node.ty.is_integer() && matches!(bits, 32 | 64))?;
        let known = match node.kind {
            Kind::Place(index @ SIZE..EXTENT) => Known::Size(index - SIZE),
            Kind::Load { .. } => {
                let (start, offset) = origin(function, node.inputs[0]);
                let param = position(start).filter(|&param| by_reference[param])?;
                Known::Argument { param, offset: offset?.try_into().ok()?, bits }
            }
            _ => Known::Argument { param: position(value)?, offset: 0, bits },
        };
        Some((i16::try_from(coefficient).ok()?.into(), known))
    };
    let terms: Vec<_> =
        value.terms().filter(|(atoms, _)| !atoms.is_empty()).map(term).collect::<Option<_>>()?;
    let can_hold =
        terms.iter().any(|&(factor, known)| factor > 0 && matches!(known, Known::Argument { .. }));
    can_hold.then_some(Condition { terms, constant: value.coefficient(&[]).try_into().ok()? })
}
