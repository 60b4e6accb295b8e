//! How each value differs among the active lanes of a wave.
//!
//! A value is *uniform* if it is the same in all. It has a [`Pattern`] if, in each strip, it is the
//! first lane's value plus known offsets. Otherwise it is *varying*. The rules are:
//!
//! 1. Constants, arguments, the workgroup's place and ballots are uniform.
//! 2. The lane, and the id along the first axis that the kernel uses, rise by 1 and start each strip
//!    at a multiple of its length. The other ids are flat. Where a block's shape would make this
//!    untrue, each lane runs as a strip of its own.
//! 3. What only computes or reads is uniform, or flat, if all its inputs are.
//! 4. Sums, constant multiples and truncations have the pattern that arithmetic gives them.
//! 5. So do extensions, comparisons, masks, shifts and divisions by a power of two, where the known
//!    low and high zeros show that nothing wraps or carries within a strip.
//! 6. A phi varies if [lanes merge](super::divergence) at its block. Otherwise it has the shape
//!    that its inputs have in common. Values leave a loop only through phis, so this covers lanes
//!    that leave in different passes.
//! 7. All else varies.

use super::divergence::{Divergence, Stop};
use super::pattern::{Pattern, STRIP, WAVE};
use crate::cpu::place::{EXTENT, SIZE};
use crate::cpu::typed::{Effect, Function, I32, Kind, Node, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Uniform,
    Patterned(Pattern),
    Varying,
}

impl Shape {
    pub fn pattern(self) -> Option<Pattern> {
        match self {
            Self::Uniform => Some(Pattern::FLAT),
            Self::Patterned(pattern) => Some(pattern),
            Self::Varying => None,
        }
    }

    /// Whether it is the same within each strip.
    pub fn is_flat(self) -> bool {
        self.pattern() == Some(Pattern::FLAT)
    }

    fn join(self, other: Self) -> Self {
        match self {
            _ if self == other => self,
            _ if self.is_flat() && other.is_flat() => Self::Patterned(Pattern::FLAT),
            _ => Self::Varying,
        }
    }
}

/// What may be taken for granted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Assume {
    Nothing,
    /// A row of the block is a whole number of strips.
    WholeStrips,
    /// Nothing wraps or carries, and merging lanes agree. The answers are only guesses.
    TheBest,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Known {
    shape: Shape,
    /// The low bits that are 0 in every lane, and in the first lane of each strip.
    zeros: [u32; 2],
    /// Every lane's value is below 2 to this power, as an unsigned number.
    bits: u32,
    /// As a signed number, it does not wrap between a strip's first lane and an active one.
    is_unbroken: bool,
}

impl Known {
    fn join(self, other: Self) -> Self {
        let zeros = [0, 1].map(|at| self.zeros[at].min(other.zeros[at]));
        Self {
            shape: self.shape.join(other.shape),
            zeros,
            bits: self.bits.max(other.bits),
            is_unbroken: self.is_unbroken && other.is_unbroken,
        }
    }

    fn plain(shape: Shape, zeros: [u32; 2], bits: u32) -> Self {
        Self { shape, zeros, bits, is_unbroken: false }
    }

    /// Whether no lane is negative, from a strip's first to an active one.
    fn is_natural(self, width: u32) -> bool {
        self.bits < width && self.shape.pattern().is_none_or(|it| it.lowest() == 0)
    }
}

pub struct Uniformity {
    known: Vec<Option<Known>>,
    assume: Assume,
    /// The axis whose id rises along a strip.
    pub axis: usize,
    pub divergence: Divergence,
}

impl Uniformity {
    pub fn of(function: &Function, assume: Assume) -> Self {
        let is_used = |&axis: &usize| function.find_leaf(I32, &Kind::Item(axis)).is_some();
        let (axis, divergence) = ((0..3).find(is_used).unwrap_or(0), Divergence::new(function));
        let mut this =
            Self { known: vec![None; function.values().len()], assume, axis, divergence };
        for value in function.values() {
            if function[value].inputs.is_empty() && function[value].kind != Kind::Phi {
                this.learn(value, this.infer(function, &function[value]));
            }
        }
        while (0..function.blocks.len()).filter(|&at| this.visit(function, at)).count() > 0 {}
        this
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.known[value.index()].map_or(Shape::Uniform, |known| known.shape)
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.shape(value) == Shape::Uniform
    }

    /// How many low bits are 0 in every lane.
    pub fn zeros(&self, value: Value) -> u32 {
        self.known[value.index()].map_or(0, |known| known.zeros[0])
    }

    pub fn is_natural(&self, function: &Function, value: Value) -> bool {
        self.known[value.index()].is_some_and(|known| known.is_natural(function[value].ty.bits()))
    }

    /// Whether the lanes in `block` may take different edges.
    pub fn diverges(&self, function: &Function, block: usize) -> bool {
        function.blocks[block].edges.iter().any(|edge| !self.is_uniform(edge.condition))
    }

    /// Returns whether anything was learned.
    fn visit(&mut self, function: &Function, at: usize) -> bool {
        let (block, mut has_changed) = (&function.blocks[at], false);
        for &phi in &block.phis {
            // It has no input so far, or is undefined.
            self.known[phi.index()].get_or_insert(Known::plain(Shape::Uniform, [64; 2], 0));
        }
        for &value in &block.code {
            has_changed |= self.learn(value, self.infer(function, &function[value]));
        }
        has_changed |= self.divergence.spread(function, at, self.diverges(function, at));
        for edge in &block.edges {
            let merges = edge.to > at && self.divergence[Stop::start(edge.to)].merges;
            for &(phi, value) in &edge.moves {
                let mut known = self.known[value.index()].expect("a value precedes its uses");
                if merges && self.assume < Assume::TheBest {
                    (known.shape, known.zeros[1]) = (Shape::Varying, known.zeros[0]);
                }
                if edge.to <= at {
                    // Otherwise a counter would take a round of the analysis for each of its bits.
                    known.bits = known.bits.max(function[phi].ty.bits() - 1);
                }
                has_changed |= self.learn(phi, known);
            }
        }
        has_changed
    }

    fn learn(&mut self, value: Value, known: Known) -> bool {
        let before = self.known[value.index()];
        let mut after = before.map_or(known, |before| before.join(known));
        if after.shape == Shape::Varying {
            after.zeros[1] = after.zeros[0];
        }
        self.known[value.index()] = Some(after);
        before != Some(after)
    }

    fn infer(&self, function: &Function, node: &Node) -> Known {
        let width = node.ty.bits();
        let inputs =
            node.inputs.iter().map(|it| self.known[it.index()].expect("inputs come first"));
        let inputs: Vec<_> = inputs.collect();
        let of_shape = |shape: Shape| Known::plain(shape, [0; 2], width);
        let id = |rises: bool, bits: u32| {
            let zeros = [0, STRIP.ilog2() * u32::from(rises)];
            Known::plain(Shape::Patterned(Pattern::linear(rises.into())), zeros, bits)
        };
        let alike = inputs.iter().fold(Shape::Uniform, |all, input| all.join(input.shape));
        match &node.kind {
            &Kind::Constant(number) => Known::plain(
                Shape::Uniform,
                [number.trailing_zeros(); 2],
                (64 - number.leading_zeros()).min(width),
            ),
            &Kind::Place(index) if (SIZE..EXTENT + 3).contains(&index) => {
                let is_whole =
                    (index - SIZE) % 3 == self.axis && self.assume >= Assume::WholeStrips;
                Known::plain(Shape::Uniform, [STRIP.ilog2() * u32::from(is_whole); 2], 11)
            }
            Kind::Fixed(_) | Kind::Place(_) | Kind::Variables(_) | Kind::Shared(_) => {
                of_shape(Shape::Uniform)
            }
            Kind::Ballot | Kind::Publish | Kind::Fence(_) => of_shape(Shape::Uniform),
            &Kind::Item(axis) => id(axis == self.axis, 10),
            Kind::Lane => id(true, WAVE.ilog2()),
            Kind::Load { .. } | Kind::Store { .. } | Kind::Part(_) => of_shape(alike),
            Kind::Serial(serial) if serial.effect == Effect::Reads => of_shape(alike),
            _ if node.is_pure() => {
                let number = node.inputs.get(1).and_then(|&it| function.constant(it));
                let from = function[node.inputs[0]].ty.bits();
                let (zeros, bits) = bounds(node, &inputs, number, from);
                let factor = function.constant(node.inputs[0]).filter(|_| node.opcode() == "mul");
                let pattern = self.pattern(node, &inputs, number.or(factor), from);
                let shape =
                    match pattern.filter(|&it| it == Pattern::FLAT || matches!(width, 32 | 64)) {
                        _ if alike != Shape::Varying => alike,
                        Some(pattern) => Shape::Patterned(pattern),
                        None => Shape::Varying,
                    };
                // The first lane's sum then lies between the flat input and an active lane's sum.
                let is_raised =
                    |at: usize| inputs[at].shape.is_flat() && inputs[1 - at].is_natural(from);
                let is_unbroken = matches!(&node.kind, Kind::Arithmetic { opcode: "add", flags } if flags.no_signed_wrap)
                    && (is_raised(0) || is_raised(1));
                Known { shape, zeros, bits: bits.min(width), is_unbroken }
            }
            _ => of_shape(Shape::Varying),
        }
    }

    /// Rules 4 and 5. `number` is the constant operand, and `from` the first input's width.
    fn pattern(
        &self,
        node: &Node,
        inputs: &[Known],
        number: Option<i64>,
        from: u32,
    ) -> Option<Pattern> {
        let patterns: Vec<_> = inputs.iter().map(|it| it.shape.pattern()).collect::<Option<_>>()?;
        let (own, other) = (patterns[0], patterns.get(1).copied().unwrap_or(Pattern::FLAT));
        let is_guess = self.assume == Assume::TheBest;
        // The bits in which a strip's lanes differ, if they never carry beyond those.
        let span = 64 - own.highest().leading_zeros();
        let is_contained =
            own.lowest() == 0 && other == Pattern::FLAT && (is_guess || inputs[0].zeros[1] >= span);
        let is_natural = is_guess || inputs[0].is_natural(from);
        let is_round = || is_contained && inputs[1].zeros[0] >= span;
        let power = number.filter(|&it| is_contained && it > 0 && it.count_ones() == 1);
        let shift = number.filter(|it| (0..from.into()).contains(it));
        match (&node.kind, node.opcode()) {
            (Kind::Offset { scale, .. }, _) => own.plus(other.scaled(*scale)?),
            (Kind::Select, _) => (own == Pattern::FLAT && other == patterns[2]).then_some(other),
            (Kind::Compare { predicate, .. }, _) => {
                (matches!(predicate.as_str(), "ult" | "slt" | "uge" | "sge") && is_round())
                    .then_some(Pattern::FLAT)
            }
            (_, "add") => own.plus(other),
            (_, "sub") => own.plus(other.scaled(-1)?),
            (_, "mul") => own.plus(other)?.scaled(number?),
            (_, "shl") => own.scaled(1 << shift?),
            (_, "trunc" | "freeze" | "ptrtoint") => Some(own),
            (_, "inttoptr") => (from == 64).then_some(own),
            (_, "sext") if inputs[0].is_unbroken => Some(own),
            (_, "zext" | "sext") => (is_contained || is_natural).then_some(own),
            (_, "lshr" | "ashr") => {
                shift.filter(|_| is_contained).and_then(|by| own.map(|it| it >> by))
            }
            (_, "sdiv" | "srem") if !is_natural => None,
            (_, "udiv" | "sdiv" | "and") if is_round() => Some(Pattern::FLAT),
            (_, "urem" | "srem" | "or" | "xor") if is_round() => Some(own),
            (_, "udiv" | "sdiv") => power.and_then(|by| own.map(|it| it / by)),
            (_, "urem" | "srem") => power.and_then(|by| own.map(|it| it % by)),
            (_, opcode @ ("and" | "or" | "xor")) if is_contained && number.is_some() => {
                let low = number? & ((1 << span) - 1);
                own.map(|it| match opcode {
                    "and" => it & low,
                    "or" => it | low,
                    _ => it ^ low,
                })
            }
            (_, "or" | "xor") => {
                let is_below = |low: usize| inputs[low].is_natural(inputs[1 - low].zeros[0] + 1);
                own.plus(other).filter(|_| is_below(0) || is_below(1))
            }
            _ => None,
        }
    }
}

/// The [`Known::zeros`] and [`Known::bits`] of a pure node, whose second input may be `number`.
fn bounds(node: &Node, inputs: &[Known], number: Option<i64>, from: u32) -> ([u32; 2], u32) {
    let (width, a) = (node.ty.bits(), inputs[0]);
    let b = inputs.get(1).copied().unwrap_or(a);
    let zeros =
        |rule: &dyn Fn(u32, u32) -> u32| [0, 1].map(|at| rule(a.zeros[at], b.zeros[at]).min(64));
    let shift = number.filter(|it| (0..64).contains(it)).map(|it| it as u32);
    let are_natural = a.bits < width && b.bits < width;
    let is_by_power = number.is_some_and(|it| it > 0 && it.count_ones() == 1)
        && (are_natural || node.opcode().starts_with('u'));
    // A signed sum or product of natural numbers that does not wrap is natural.
    let most = match &node.kind {
        Kind::Arithmetic { flags, .. } if flags.no_signed_wrap && are_natural => width - 1,
        _ => width,
    };
    match (node.opcode(), shift) {
        ("add", _) => (zeros(&u32::min), most.min(a.bits.max(b.bits) + 1)),
        ("sub", _) => (zeros(&u32::min), width),
        ("mul", _) => (zeros(&|a, b| a + b), most.min(a.bits + b.bits)),
        ("shl", Some(shift)) => (zeros(&|a, _| a + shift), a.bits + shift),
        ("lshr", Some(shift)) => {
            (zeros(&|a, _| a.saturating_sub(shift)), a.bits.saturating_sub(shift))
        }
        ("ashr", Some(shift)) if a.bits < width => {
            (zeros(&|a, _| a.saturating_sub(shift)), a.bits.saturating_sub(shift))
        }
        ("and", _) if number.is_some_and(|it| it >= 0) => {
            (zeros(&|own, mask| if own >= b.bits { 64 } else { own.max(mask) }), a.bits.min(b.bits))
        }
        ("and", _) => (zeros(&u32::max), a.bits.min(b.bits)),
        ("or" | "xor", _) => (zeros(&u32::min), a.bits.max(b.bits)),
        ("udiv" | "sdiv" | "urem" | "srem", _) if is_by_power => {
            let by = b.zeros[0];
            match node.opcode().ends_with("div") {
                true => (zeros(&|own, _| own.saturating_sub(by)), a.bits.saturating_sub(by)),
                false => (zeros(&|own, _| if own >= by { 64 } else { own }), a.bits.min(by)),
            }
        }
        ("udiv", _) => ([0; 2], a.bits),
        ("sdiv", _) if are_natural => ([0; 2], a.bits),
        ("urem", _) => (zeros(&u32::min), a.bits.min(b.bits)),
        ("srem", _) => (zeros(&u32::min), if are_natural { a.bits.min(b.bits) } else { width }),
        ("sext", _) => (a.zeros, if a.bits < from { a.bits } else { width }),
        ("zext" | "trunc" | "freeze", _) => (a.zeros, a.bits),
        _ => ([0; 2], width),
    }
}
