//! Proves that two accesses touch the same memory only if one lane makes both.
//!
//! An address is a polynomial. Its *moving* atoms may differ between the two accesses, and the
//! others cannot. The proof finds the axes along which both work-items must have the same id:
//!
//! 1. All, if the guards around the accesses keep their ranges apart.
//! 2. One whose id the guards fix, as `threadIdx.x == 0` does.
//! 3. One whose id is a digit of the address. If the terms that are not multiples of some pitch
//!    stay within that pitch, then both those terms and the multiples of the pitch must agree.
//!    Where the pitch is an argument, that may be left as a [`Condition`] for each launch.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::conditions::{Condition, Known};
use super::pattern::WAVE;
use super::polynomial::{Atom, Extension, Polynomial};
use crate::cpu::exports::MAX_ITEMS;
use crate::cpu::place::{EXTENT, SIZE};
use crate::cpu::typed::{Function, I32, Kind};

/// A set, with a bit for each axis.
pub type Axes = u8;
pub const ALL_AXES: Axes = 7;
/// How many bounds are followed, and how deep.
const MOST_BOUNDS: usize = 6;
const MOST_DEPTH: usize = 4;

#[derive(Clone)]
pub struct Side<'a> {
    pub address: Polynomial,
    pub bytes: i64,
    /// None of these is negative where the access is made.
    pub facts: &'a [Polynomial],
}

pub struct Prover<'a> {
    pub function: &'a Function,
    pub moves: &'a dyn Fn(Atom) -> bool,
    /// Only one id varies within a block, so a wave's lanes have neighbouring ones.
    pub has_one_axis: bool,
    /// Makes a condition of a polynomial that is not to be negative, if that may be done.
    pub condition: &'a dyn Fn(&Polynomial) -> Option<Condition>,
    /// Those that the proof has needed.
    pub conditions: RefCell<Vec<Condition>>,
}

fn atom(function: &Function, kind: &Kind) -> Option<Atom> {
    function.find_leaf(I32, kind).map(|value| Atom::Value(value, Extension::None))
}

/// The atoms for the block's size along `axis`.
fn sizes(function: &Function, axis: usize) -> impl Iterator<Item = Atom> {
    [SIZE, EXTENT].into_iter().filter_map(move |first| atom(function, &Kind::Place(first + axis)))
}

/// What holds in any kernel: an id is less than the block's size.
pub fn general_facts(function: &Function) -> Vec<Polynomial> {
    let mut facts = Vec::new();
    for axis in 0..3 {
        let Some(id) = atom(function, &Kind::Item(axis)) else { continue };
        facts.extend(sizes(function, axis).map(|it| Polynomial::from(it).plus(-1) - &id.into()));
    }
    facts
}

/// Whether the signs alone show that `value` is not negative, given that sizes are at least 1.
pub fn is_natural(function: &Function, value: &Polynomial) -> bool {
    let is_size = |atom: &Atom| matches!(atom, Atom::Value(value, _) if matches!(function[*value].kind, Kind::Place(SIZE..)));
    let sizes = BTreeSet::from_iter(value.atoms().filter(is_size));
    let shifted = |value: Polynomial, size: Atom| value.with(size, &Polynomial::from(size).plus(1));
    let value = sizes.into_iter().fold(value.clone(), shifted);
    value.terms().all(|(_, it)| it > 0) && value.atoms().all(|atom| is_natural_atom(function, atom))
}

fn is_natural_atom(function: &Function, atom: Atom) -> bool {
    match atom {
        Atom::Passes(_) => true,
        Atom::Value(value, _) => matches!(function[value].kind, Kind::Item(_) | Kind::Place(_)),
    }
}

impl Prover<'_> {
    pub fn equal_axes(&self, a: &Side, b: &Side) -> Axes {
        let by_address = self.by_address(a, b, MOST_DEPTH);
        let is_fixed = |&axis: &usize| {
            atom(self.function, &Kind::Item(axis)).is_some_and(|id| {
                let [a, b] =
                    [a, b].map(|it| Side { address: id.into(), bytes: 1, facts: it.facts });
                let fits = |a, b| {
                    self.margins(a, b, &1.into()).iter().any(|it| is_natural(self.function, it))
                };
                fits(&a, &b) && fits(&b, &a)
            })
        };
        (0..3)
            .filter(|axis| by_address >> axis & 1 == 0)
            .filter(is_fixed)
            .fold(by_address, |all, axis| all | 1 << axis)
    }

    fn by_address(&self, a: &Side, b: &Side, depth: usize) -> Axes {
        if let Some(axes) = self.by_remainders(a, b) {
            return axes;
        }
        if self.precedes(a, b) || self.precedes(b, a) {
            return ALL_AXES;
        }
        let (mut axes, earlier) = (0, self.conditions.borrow().len());
        for (atoms, factor) in self.pitches(a, b).into_iter().filter(|_| depth > 0) {
            let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|side| {
                let (quotient, remainder) = side.address.divided(&atoms, factor);
                (
                    Side { address: quotient, bytes: 1, ..*side },
                    Side { address: remainder, ..*side },
                )
            });
            if self.lies_within(&a_low, &b_low, &[(atoms, factor)].into_iter().collect()) {
                axes |= self.by_address(&a_low, &b_low, depth - 1);
                axes |= self.by_address(&a_high, &b_high, depth - 1);
                if axes != 0 {
                    break;
                }
            }
            self.conditions.borrow_mut().truncate(earlier);
        }
        axes
    }

    /// The case of one id with a constant coefficient, where all else adds up to a constant plus a
    /// multiple of some number. Tries each distance that two lanes can have.
    fn by_remainders(&self, a: &Side, b: &Side) -> Option<Axes> {
        let ids = (0..3).filter_map(|axis| Some((axis, atom(self.function, &Kind::Item(axis))?)));
        let (axis, id) = ids.into_iter().find(|&(_, id)| a.address.coefficient(&[id]) != 0)?;
        let step =
            Some(a.address.coefficient(&[id])).filter(|&it| it == b.address.coefficient(&[id]))?;
        let is_moving = |atoms: &[Atom]| atoms.iter().any(|&atom| (self.moves)(atom));
        let difference = (a.address.clone() - &b.address).filtered(|atoms, _| !is_moving(atoms));
        let moving = a.address.terms().chain(b.address.terms());
        let moving = moving.filter(|(atoms, _)| is_moving(atoms) && *atoms != [id]);
        let unknown = moving.chain(difference.terms().filter(|(atoms, _)| !atoms.is_empty()));
        let period = unknown.fold(0, |period, (_, it)| greatest_divisor(period, it.into()));
        let overlaps = |distance: i128| {
            let past_start = i128::from(difference.coefficient(&[]))
                + i128::from(step) * distance
                + i128::from(a.bytes)
                - 1;
            let past_start = if period == 0 { past_start } else { past_start.rem_euclid(period) };
            (0..i128::from(a.bytes + b.bytes) - 1).contains(&past_start)
        };
        let lanes = if self.has_one_axis { WAVE as i128 } else { MAX_ITEMS.into() };
        let collides = (1..lanes).any(|distance| overlaps(distance) || overlaps(-distance));
        (!collides).then(|| if overlaps(0) { 1 << axis } else { ALL_AXES })
    }

    /// The coefficients of moving atoms, and the sizes that an id's coefficient may be multiplied by.
    fn pitches(&self, a: &Side, b: &Side) -> Vec<(Vec<Atom>, i64)> {
        let mut pitches = Vec::new();
        for (atoms, coefficient) in a.address.terms().chain(b.address.terms()) {
            let (moving, steady): (Vec<_>, Vec<_>) =
                atoms.iter().partition(|&&it| (self.moves)(it));
            let Some(factor) = coefficient.checked_abs().filter(|_| !moving.is_empty()) else {
                continue;
            };
            let is_id = |&axis: &usize| {
                atom(self.function, &Kind::Item(axis)).is_some_and(|id| atoms == [id])
            };
            let rows = (0..3).filter(is_id).flat_map(|axis| sizes(self.function, axis));
            pitches.extend(rows.map(|size| (vec![size], factor)));
            pitches.extend((!steady.is_empty() || factor > 1).then_some((steady, factor)));
        }
        pitches.sort_by_key(|(atoms, factor)| {
            std::cmp::Reverse((atoms.len(), *factor, atoms.clone()))
        });
        pitches.dedup();
        pitches.truncate(MOST_BOUNDS);
        pitches
    }

    /// Whether both accesses fit in a range of that length, if need be on conditions.
    fn lies_within(&self, a: &Side, b: &Side, length: &Polynomial) -> bool {
        [(a, b), (b, a)].into_iter().all(|(a, b)| {
            let margins = self.margins(a, b, length);
            if margins.iter().any(|margin| is_natural(self.function, margin)) {
                return true;
            }
            // A block's size is more often small than another argument is.
            let arguments = |it: &Condition| {
                it.terms.iter().filter(|it| matches!(it.1, Known::Argument { .. })).count()
            };
            let weakest = margins.iter().filter_map(self.condition).min_by_key(arguments);
            weakest.map(|condition| self.conditions.borrow_mut().push(condition)).is_some()
        })
    }

    fn precedes(&self, a: &Side, b: &Side) -> bool {
        self.margins(a, b, &0.into()).iter().any(|margin| is_natural(self.function, margin))
    }

    /// If any of these is not negative, `a` ends no more than `distance` after the start of `b`.
    fn margins(&self, a: &Side, b: &Side, distance: &Polynomial) -> Vec<Polynomial> {
        let ends = self.upper_bounds(a.address.clone().plus(a.bytes), a.facts, MOST_DEPTH);
        let negated_starts = self.upper_bounds(b.address.scaled(-1), b.facts, MOST_DEPTH);
        let to_each = |end| negated_starts.iter().map(move |start| distance.clone() - end - start);
        ends.iter().flat_map(to_each).collect()
    }

    /// Polynomials without moving atoms that `value` does not exceed.
    fn upper_bounds(
        &self,
        value: Polynomial,
        facts: &[Polynomial],
        depth: usize,
    ) -> Vec<Polynomial> {
        let moving = value.terms().filter(|(atoms, _)| atoms.iter().any(|&it| (self.moves)(it)));
        let Some((atoms, coefficient)) = moving.max_by_key(|&(_, it)| it > 0) else {
            return vec![value];
        };
        let mut next = Vec::new();
        if coefficient < 0 && atoms.iter().all(|&atom| is_natural_atom(self.function, atom)) {
            next.push((value.filtered(|other, _| other != atoms), depth));
        }
        for fact in facts.iter().filter(|_| depth > 0) {
            let own = fact.coefficient(atoms);
            if own.signum() == -coefficient.signum() && coefficient.checked_rem(own) == Some(0) {
                next.push((value.clone() + &fact.scaled(-coefficient / own), depth - 1));
            }
        }
        let bounds = next
            .into_iter()
            .take(MOST_BOUNDS)
            .flat_map(|(it, depth)| self.upper_bounds(it, facts, depth));
        bounds.take(MOST_BOUNDS).collect()
    }
}

fn greatest_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { greatest_divisor(b, a % b) }
}
