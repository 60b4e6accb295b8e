//! Addresses and indices as polynomials.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Add, Mul, RangeInclusive, Sub};

use super::uniformity::Uniformity;
use crate::cpu::typed::{Function, Kind, Value};

/// A value that would need more terms stays an atom.
const MOST_TERMS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    Value(Value, Extension),
    /// How many passes the loop with this header has finished.
    Passes(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Extension {
    None,
    Sign,
    Zero,
}

/// Each product of atoms, in their order, with its coefficient. None of those is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Polynomial(BTreeMap<Vec<Atom>, i64>);

impl FromIterator<(Vec<Atom>, i64)> for Polynomial {
    fn from_iter<T: IntoIterator<Item = (Vec<Atom>, i64)>>(terms: T) -> Self {
        let mut sums = BTreeMap::<_, i64>::new();
        for (mut atoms, coefficient) in terms {
            atoms.sort();
            let sum = sums.entry(atoms).or_default();
            *sum = sum.wrapping_add(coefficient);
        }
        sums.retain(|_, sum| *sum != 0);
        Self(sums)
    }
}

impl From<i64> for Polynomial {
    fn from(number: i64) -> Self {
        [(Vec::new(), number)].into_iter().collect()
    }
}

impl From<Atom> for Polynomial {
    fn from(atom: Atom) -> Self {
        [(vec![atom], 1)].into_iter().collect()
    }
}

impl Add<&Polynomial> for Polynomial {
    type Output = Self;

    fn add(self, other: &Self) -> Self {
        self.0.into_iter().chain(other.0.clone()).collect()
    }
}

impl Sub<&Polynomial> for Polynomial {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        self + &other.scaled(-1)
    }
}

impl Mul for &Polynomial {
    type Output = Polynomial;

    fn mul(self, other: Self) -> Polynomial {
        let times = |(a, x): (&[Atom], i64)| {
            let terms = other.terms().map(|(b, y)| ([a, b].concat(), x.wrapping_mul(y)));
            terms.collect::<Vec<_>>()
        };
        self.terms().flat_map(times).collect()
    }
}

impl Polynomial {
    pub fn terms(&self) -> impl Iterator<Item = (&[Atom], i64)> {
        self.0.iter().map(|(atoms, &coefficient)| (&atoms[..], coefficient))
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.0.keys().flatten().copied()
    }

    pub fn coefficient(&self, atoms: &[Atom]) -> i64 {
        self.0.get(atoms).copied().unwrap_or(0)
    }

    pub fn scaled(&self, factor: i64) -> Self {
        self * &factor.into()
    }

    pub fn plus(self, number: i64) -> Self {
        self + &number.into()
    }

    pub fn filtered(&self, keep: impl Fn(&[Atom], i64) -> bool) -> Self {
        let kept = self.terms().filter(|&(atoms, coefficient)| keep(atoms, coefficient));
        kept.map(|(atoms, coefficient)| (atoms.to_vec(), coefficient)).collect()
    }

    /// The quotient of the terms that are multiples of `factor` times `atoms`, and the other terms.
    pub fn divided(&self, atoms: &[Atom], factor: i64) -> (Self, Self) {
        let divide = |(own, coefficient): (&[Atom], i64)| {
            let mut rest = own.to_vec();
            for atom in atoms {
                rest.remove(rest.iter().position(|it| it == atom)?);
            }
            (coefficient % factor == 0).then_some((rest, coefficient / factor))
        };
        let remainder = self.filtered(|atoms, coefficient| divide((atoms, coefficient)).is_none());
        (self.terms().filter_map(divide).collect(), remainder)
    }

    /// With `value` for `atom`.
    pub fn with(&self, atom: Atom, value: &Self) -> Self {
        let (quotient, remainder) = self.divided(&[atom], 1);
        if quotient.0.is_empty() {
            return remainder;
        }
        remainder + &(&quotient.with(atom, value) * value)
    }
}

/// A loop's variable that changes by the same amount in each pass.
struct Induction {
    blocks: RangeInclusive<usize>,
    start: Value,
    next: Value,
}

pub struct Expander<'a> {
    function: &'a Function,
    uniformity: &'a Uniformity,
    is_exact: bool,
    /// The block that defines each value. Those that hold everywhere have the first.
    pub homes: Vec<usize>,
    inductions: HashMap<Value, Induction>,
    known: HashMap<(Value, Extension), Polynomial>,
}

impl<'a> Expander<'a> {
    /// Its polynomials equal their 64-bit values, whatever wraps round.
    pub fn exact(function: &'a Function, uniformity: &'a Uniformity) -> Self {
        let (inductions, known) = Default::default();
        Self { function, uniformity, is_exact: true, homes: Vec::new(), inductions, known }
    }

    /// It takes indices for the numbers that they stand for, and follows them through loops.
    pub fn ideal(function: &'a Function, uniformity: &'a Uniformity) -> Self {
        let mut homes = vec![0; function.values().len()];
        for (at, block) in function.blocks.iter().enumerate() {
            block.phis.iter().chain(&block.code).for_each(|value| homes[value.index()] = at);
        }
        let (mut starts, mut inductions) = (HashMap::new(), HashMap::new());
        for (from, edge) in function.edges() {
            for &(phi, value) in &edge.moves {
                if edge.to > from {
                    starts.insert(phi, value);
                } else if let Some(&start) = starts.get(&phi) {
                    inductions
                        .insert(phi, Induction { blocks: edge.to..=from, start, next: value });
                }
            }
        }
        Self { is_exact: false, homes, inductions, ..Self::exact(function, uniformity) }
    }

    pub fn expand(&mut self, value: Value) -> Polynomial {
        self.extended(value, Extension::None)
    }

    fn extended(&mut self, value: Value, extension: Extension) -> Polynomial {
        if let Some(known) = self.known.get(&(value, extension)) {
            return known.clone();
        }
        let result = self.analyse(value, extension).filter(|it| it.0.len() <= MOST_TERMS);
        let result = result.unwrap_or_else(|| Atom::Value(value, extension).into());
        self.known.insert((value, extension), result.clone());
        result
    }

    fn analyse(&mut self, value: Value, extension: Extension) -> Option<Polynomial> {
        let node = &self.function[value];
        let mut input = |at: usize| self.extended(node.inputs[at], extension);
        match &node.kind {
            &Kind::Constant(number) if extension == Extension::Zero => {
                Some((number & (u64::MAX >> (64 - node.ty.bits())) as i64).into())
            }
            &Kind::Constant(number) => Some(number.into()),
            Kind::Offset { scale, .. } => Some(input(0) + &input(1).scaled(*scale)),
            Kind::Phi => self.induction(value),
            Kind::Cast(opcode) => {
                let from = self.function[node.inputs[0]].ty;
                let inner = match (*opcode, extension) {
                    ("sext" | "zext" | "trunc", _) if !self.is_exact => {
                        (from.bits().min(node.ty.bits()) >= 32).then_some(Extension::None)?
                    }
                    ("sext", Extension::None | Extension::Sign) => Extension::Sign,
                    ("zext", _) => Extension::Zero,
                    _ => return None,
                };
                Some(self.extended(node.inputs[0], inner))
            }
            Kind::Arithmetic { opcode, flags } => {
                let number = node.inputs.get(1).and_then(|&it| self.function.constant(it));
                let room = self.uniformity.zeros(node.inputs[0]).min(node.ty.bits() - 1).min(62);
                let fills_zeros = number.is_some_and(|it| (0..1 << room).contains(&it));
                let cannot_wrap = match extension {
                    Extension::None => true,
                    Extension::Sign => flags.no_signed_wrap,
                    Extension::Zero => flags.no_unsigned_wrap,
                };
                let mut input = |at: usize| self.extended(node.inputs[at], extension);
                match *opcode {
                    "add" | "or" if fills_zeros => Some(input(0) + &input(1)),
                    _ if !cannot_wrap => None,
                    "add" => Some(input(0) + &input(1)),
                    "sub" => Some(input(0) - &input(1)),
                    "mul" => Some(&input(0) * &input(1)),
                    "shl" => Some(input(0).scaled(1 << number.filter(|it| (0..31).contains(it))?)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn induction(&mut self, phi: Value) -> Option<Polynomial> {
        let Induction { blocks, start, mut next } = self.inductions.remove(&phi)?;
        let mut steps = Vec::new();
        while next != phi {
            let node = &self.function[next];
            let scale = match (&node.kind, node.opcode()) {
                (&Kind::Offset { scale, .. }, _) => scale,
                (_, "add") => 1,
                (_, "sub") => -1,
                (_, "sext" | "zext" | "trunc") if node.ty.bits() >= 32 => 0,
                _ => return None,
            };
            steps.extend(node.inputs.get(1).map(|&step| (step, scale)));
            next = node.inputs[0];
        }
        // A step that depends on the phi finds it an atom.
        let add = |sum: Polynomial, (step, scale)| sum + &self.expand(step).scaled(scale);
        let step = steps.into_iter().fold(Polynomial::default(), add);
        let is_invariant = |atom: Atom| match atom {
            Atom::Value(value, _) => !blocks.contains(&self.homes[value.index()]),
            Atom::Passes(header) => !blocks.contains(&header),
        };
        step.atoms().all(is_invariant).then_some(())?;
        Some(self.expand(start) + &(&step * &Atom::Passes(*blocks.start()).into()))
    }
}
