//! Gets a value in the form that a use needs: for the wave, a strip's first lane, or a strip.

use super::code::{numbers, value, vector};
use super::frame::{self, ARRAY_LENGTH, stored, wave};
use super::strips::Writer;
use crate::cpu::analysis::pattern::{Pattern, STRIP};
use crate::cpu::analysis::uniformity::Shape;
use crate::cpu::typed::{I1, I32, Kind, Type, Value};

/// For each byte, a vector with all ones where that has a one.
const MASKS: &str = "@aql_strip_masks";
/// Up to this many instructions, computing a vector is no dearer than making it from its pattern.
const MOST_AS_VECTORS: usize = 2;

impl Writer<'_> {
    /// The strip's place in the array of `value`.
    pub fn element(&mut self, value: Value) -> String {
        let (ty, slot) =
            (stored(self.plan.function[value].ty), self.frame.slot(value, self.region));
        value!(self.code, "getelementptr {ty}, ptr {slot}, i64 {}", self.strip.first)
    }

    /// Lanes that are not active have no use for it, so theirs may be overwritten.
    pub fn export(&mut self, value: Value) {
        let is_vector = self.plan.uniformity.shape(value) == Shape::Varying;
        let result = if is_vector { self.vector(value) } else { self.scalar(value) };
        let address = self.element(value);
        frame::write(&mut self.code, self.plan.function[value].ty, is_vector, &address, &result);
    }

    pub fn uniform(&mut self, value: Value) -> String {
        if let Some(known) = self.uniforms.get(&value) {
            return known.clone();
        }
        let (ty, setup) = (self.plan.function[value].ty, &mut self.setup);
        let result = match &self.plan.function[value].kind {
            Kind::Constant(number) => return number.to_string(),
            Kind::Fixed(text) => text.clone(),
            Kind::Place(index) => {
                let address = setup.displaced("%aql.place", 4 * index);
                value!(setup, "load i32, ptr {address}")
            }
            Kind::Variables(offset) => {
                let address = setup.displaced("%aql.wave", wave::VARIABLES);
                let all = value!(setup, "load ptr, ptr {address}");
                setup.displaced(&all, offset)
            }
            _ => value!(setup, "load {ty}, ptr {}, align 1", self.frame.slot(value, self.region)),
        };
        self.uniforms.insert(value, result.clone());
        result
    }

    /// What a value that is not varying is in the strip's first lane.
    pub fn scalar(&mut self, value: Value) -> String {
        if self.plan.uniformity.is_uniform(value) {
            return self.uniform(value);
        }
        if let Some(known) = self.strip.scalars.get(&value) {
            return known.clone();
        }
        let result = match self.plan.function[value].kind {
            Kind::Lane => value!(self.code, "trunc i64 {} to i32", self.strip.first),
            Kind::Item(axis) => self.ids(axis, false),
            _ if self.plan.recompute.applies(value) => self.compute_scalar(value),
            _ => {
                let address = self.element(value);
                frame::read(&mut self.code, self.plan.function[value].ty, false, &address)
            }
        };
        self.strip.scalars.insert(value, result.clone());
        result
    }

    pub fn vector(&mut self, value: Value) -> String {
        if let Some(known) = self.strip.vectors.get(&value) {
            return known.clone();
        }
        let node = &self.plan.function[value];
        let recompute = &self.plan.recompute;
        let is_cheap = recompute.is_vector(value)
            && node.ty == I32
            && (1..=MOST_AS_VECTORS).contains(&recompute.cost(value));
        let result = match (self.plan.uniformity.shape(value), &node.kind) {
            (Shape::Uniform, _) => {
                let scalar = self.uniform(value);
                (if self.is_unrolled { &mut self.code } else { &mut self.setup })
                    .splat(node.ty, &scalar)
            }
            (_, &Kind::Item(axis)) => self.ids(axis, true),
            (_, Kind::Lane) if self.is_unrolled => {
                let first: usize = self.strip.first.parse().expect("it is a number");
                numbers("i32", first..first + STRIP)
            }
            (Shape::Patterned(pattern), _) if !self.is_unrolled && !is_cheap => {
                let first = self.scalar(value);
                self.progression(node.ty, &first, pattern)
            }
            _ if self.plan.recompute.applies(value) => self.compute_vector(value),
            _ => {
                let address = self.element(value);
                frame::read(&mut self.code, node.ty, true, &address)
            }
        };
        self.strip.vectors.insert(value, result.clone());
        result
    }

    pub fn progression(&mut self, ty: Type, first: &str, pattern: Pattern) -> String {
        let steps = pattern.0;
        if ty == Type::Pointer {
            return value!(
                self.code,
                "getelementptr i8, ptr {first}, <{STRIP} x i64> {}",
                numbers("i64", steps)
            );
        }
        let all = self.code.splat(ty, first);
        if pattern == Pattern::FLAT {
            all
        } else {
            value!(self.code, "add {} {all}, {}", vector(ty), numbers(ty, steps))
        }
    }

    pub fn ids(&mut self, axis: usize, is_vector: bool) -> String {
        let array = self.code.displaced("%aql.wave", wave::ITEMS + 4 * ARRAY_LENGTH * axis as u64);
        let address = value!(self.code, "getelementptr i32, ptr {array}, i64 {}", self.strip.first);
        frame::read(&mut self.code, I32, is_vector, &address)
    }

    pub fn scalar_inputs(&mut self, value: Value) -> Vec<String> {
        let node = &self.plan.function[value];
        let inputs = node.inputs.iter().filter(|_| !matches!(node.kind, Kind::Part(_)));
        inputs.map(|&input| self.scalar(input)).collect()
    }

    pub fn compute_scalar(&mut self, value: Value) -> String {
        let inputs = self.scalar_inputs(value);
        super::arithmetic::scalar(
            &mut self.code,
            self.plan.function,
            value,
            &inputs,
            &mut self.strip.parts,
        )
    }

    /// The active lanes, as a vector whose elements are all ones or all zeros.
    pub fn whole_mask(&mut self) -> String {
        if self.strip.mask.is_none() {
            let (ty, index) =
                (vector(I32), value!(self.code, "zext i8 {} to i64", self.strip.bits));
            let address = value!(self.code, "getelementptr {ty}, ptr {MASKS}, i64 {index}");
            self.strip.mask = Some(value!(self.code, "load {ty}, ptr {address}"));
        }
        self.strip.mask.clone().unwrap_or_default()
    }

    pub fn mask(&mut self) -> String {
        let whole = self.whole_mask();
        value!(self.code, "icmp slt {} {whole}, zeroinitializer", vector(I32))
    }

    /// `active` in the active lanes, and `other` in the rest.
    pub fn blend(&mut self, ty: Type, active: &str, other: &str) -> String {
        if self.strip.is_full() {
            return active.to_owned();
        }
        let (mask, ty) = (self.mask(), vector(ty));
        value!(self.code, "select {} {mask}, {ty} {active}, {ty} {other}", vector(I1))
    }
}

/// The definition of [`MASKS`].
pub fn masks() -> String {
    let ty = vector(I32);
    let row = |bits: u32| {
        format!("{ty} {}", numbers("i32", (0..STRIP).map(|at| -i64::from(bits >> at & 1))))
    };
    format!(
        "{MASKS} = private constant [256 x {ty}] [{}]\n",
        Vec::from_iter((0..256).map(row)).join(", ")
    )
}
