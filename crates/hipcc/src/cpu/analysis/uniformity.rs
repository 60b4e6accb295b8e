//! How each value differs among the active lanes of a wave.
//!
//! A *strip* is [`STRIP`] neighbouring lanes, which share a vector. The rules are:
//!
//! 1. Constants, arguments, the workgroup's place and ballots are uniform.
//! 2. The lane, and the id along the first axis that the kernel uses, have a stride of 1 and start
//!    each strip at a multiple of its length. The other ids have a stride of 0. Where a block's
//!    shape would make this untrue, each lane runs as a strip of its own.
//! 3. What only computes or reads is uniform, or has a stride of 0, if all its inputs do.
//! 4. Sums, constant multiples and truncations have the stride that arithmetic gives them.
//! 5. Extending, dividing, masking and comparing keep a stride, or make it 0, where the known low
//!    and high zeros show that nothing wraps or carries within a strip.
//! 6. A phi varies if [lanes merge](super::divergence) at its block. Otherwise it has the shape
//!    that its inputs have in common. Values leave a loop only through phis, so this covers lanes
//!    that leave in different passes.
//! 7. All else varies.

use super::divergence::{Divergence, Stop};
use crate::cpu::place::{EXTENT, SIZE};
use crate::cpu::typed::{Effect, Function, I32, Kind, Node, Value};

pub const WAVE: usize = 64;
pub const STRIP: usize = 8;
/// A larger stride gains nothing, and this keeps a strip's span far from overflowing.
const MOST_STRIDE: i64 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in the whole wave.
    Uniform,
    /// Each lane of a strip has this much more than the one before.
    Strided(i64),
    Varying,
}

impl Shape {
    pub fn stride(self) -> Option<i64> {
        match self {
            Self::Uniform => Some(0),
            Self::Strided(stride) => Some(stride),
            Self::Varying => None,
        }
    }

    fn join(self, other: Self) -> Self {
        match (self.stride(), other.stride()) {
            _ if self == other => self,
            (Some(0), Some(0)) => Self::Strided(0),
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
}

impl Known {
    fn join(self, other: Self) -> Self {
        let zeros = [0, 1].map(|at| self.zeros[at].min(other.zeros[at]));
        Self { shape: self.shape.join(other.shape), zeros, bits: self.bits.max(other.bits) }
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
    /// `params` is the shape of the function's parameters.
    pub fn of(function: &Function, params: Shape, assume: Assume) -> Self {
        let is_used = |&axis: &usize| function.find_leaf(I32, &Kind::Item(axis)).is_some();
        let (axis, divergence) = ((0..3).find(is_used).unwrap_or(0), Divergence::new(function));
        let mut this =
            Self { known: vec![None; function.values().len()], assume, axis, divergence };
        for value in function.values() {
            if function[value].inputs.is_empty() && function[value].kind != Kind::Phi {
                let mut known = this.infer(function, &function[value]);
                known.shape = if function.params.contains(&value) { params } else { known.shape };
                this.learn(value, known);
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

    /// Whether the lanes in `block` may take different edges.
    pub fn diverges(&self, function: &Function, block: usize) -> bool {
        function.blocks[block].edges.iter().any(|edge| !self.is_uniform(edge.condition))
    }

    /// Returns whether anything was learned.
    fn visit(&mut self, function: &Function, at: usize) -> bool {
        let (block, mut has_changed) = (&function.blocks[at], false);
        for &phi in &block.phis {
            // It has no input so far, or is undefined.
            self.known[phi.index()].get_or_insert(Known {
                shape: Shape::Uniform,
                zeros: [64; 2],
                bits: 0,
            });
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
        let of_shape = |shape: Shape| Known { shape, zeros: [0; 2], bits: width };
        let id = |stride: i64, bits: u32| Known {
            shape: Shape::Strided(stride),
            zeros: [0, STRIP.ilog2() * stride as u32],
            bits,
        };
        let alike = inputs.iter().fold(Shape::Uniform, |all, input| all.join(input.shape));
        match &node.kind {
            &Kind::Constant(number) => Known {
                shape: Shape::Uniform,
                zeros: [number.trailing_zeros(); 2],
                bits: (64 - number.leading_zeros()).min(width),
            },
            &Kind::Place(index) if (SIZE..EXTENT + 3).contains(&index) => {
                let is_whole =
                    (index - SIZE) % 3 == self.axis && self.assume >= Assume::WholeStrips;
                Known {
                    shape: Shape::Uniform,
                    zeros: [STRIP.ilog2() * u32::from(is_whole); 2],
                    bits: 11,
                }
            }
            Kind::Fixed(_) | Kind::Place(_) | Kind::Variables(_) => of_shape(Shape::Uniform),
            Kind::Ballot | Kind::Publish | Kind::Fence(_) => of_shape(Shape::Uniform),
            &Kind::Item(axis) => id((axis == self.axis).into(), 10),
            Kind::Lane => id(1, WAVE.ilog2()),
            Kind::Load { .. } | Kind::Store { .. } | Kind::Part(_) => of_shape(alike),
            Kind::Serial(serial) if serial.effect == Effect::Reads => of_shape(alike),
            _ if node.is_pure() => {
                let number = node.inputs.get(1).and_then(|&it| function.constant(it));
                let from = function[node.inputs[0]].ty.bits();
                let (zeros, bits) = bounds(node, &inputs, number, from);
                let factor = number.or(function.constant(node.inputs[0]));
                let stride = self.stride(
                    node,
                    &inputs,
                    factor.filter(|_| node.opcode() == "mul").or(number),
                    from,
                );
                let is_index = matches!(width, 32 | 64);
                let shape =
                    match stride.filter(|&it| it == 0 || is_index && it.abs() <= MOST_STRIDE) {
                        _ if alike != Shape::Varying => alike,
                        Some(stride) => Shape::Strided(stride),
                        None => Shape::Varying,
                    };
                Known { shape, zeros, bits: bits.min(width) }
            }
            _ => of_shape(Shape::Varying),
        }
    }

    /// Rules 4 and 5. `number` is the constant operand, and `from` the first input's width.
    fn stride(&self, node: &Node, inputs: &[Known], number: Option<i64>, from: u32) -> Option<i64> {
        let strides: Vec<_> = inputs.iter().map(|it| it.shape.stride()).collect::<Option<_>>()?;
        let (own, other) = (strides[0], strides.get(1).copied().unwrap_or(0));
        let is_guess = self.assume == Assume::TheBest;
        // The bits in which a strip's lanes differ, if they never carry beyond those.
        let span = 64 - (own * (STRIP as i64 - 1)).leading_zeros();
        let is_contained = own > 0 && other == 0 && (is_guess || inputs[0].zeros[1] >= span);
        let is_natural = is_guess || own >= 0 && inputs[0].bits < from;
        let is_round = || is_contained && inputs[1].zeros[0] >= span;
        let has_low_ones = || is_contained && number.is_some_and(|it| it.trailing_ones() >= span);
        let positive = number.filter(|&it| it > 0);
        match (&node.kind, node.opcode()) {
            (Kind::Offset { scale, .. }, _) => own.checked_add(other.checked_mul(*scale)?),
            (Kind::Select, _) => (own == 0 && other == strides[2]).then_some(other),
            (Kind::Compare { predicate, .. }, _) => {
                (matches!(predicate.as_str(), "ult" | "slt" | "uge" | "sge") && is_round())
                    .then_some(0)
            }
            (_, "add") => Some(own + other),
            (_, "sub") => Some(own - other),
            (_, "mul") => (own + other).checked_mul(number?),
            (_, "shl") => Some(own << number.filter(|it| (0..24).contains(it))?),
            (_, "trunc" | "freeze" | "ptrtoint") => Some(own),
            (_, "inttoptr") => (from == 64).then_some(own),
            (_, "zext" | "sext") => (is_contained || is_natural).then_some(own),
            (_, "lshr" | "ashr") if is_contained => match positive? as u32 {
                shift if shift >= span => Some(0),
                shift => (shift <= own.trailing_zeros()).then(|| own >> shift),
            },
            (_, "udiv") => is_round().then_some(0),
            (_, "urem") => is_round().then_some(own),
            (_, "sdiv") => (is_round() && is_natural).then_some(0),
            (_, "srem") => (is_round() && is_natural).then_some(own),
            (_, "and") if has_low_ones() => Some(own),
            (_, "and") => is_round().then_some(0),
            (_, "or" | "xor") if is_round() => Some(own),
            (_, "or" | "xor") => {
                let is_below =
                    |low: usize| strides[low] >= 0 && inputs[low].bits <= inputs[1 - low].zeros[0];
                (is_below(0) && other == 0 || is_below(1) && own == 0).then_some(own + other)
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
        ("and", _) => (zeros(&u32::max), a.bits.min(b.bits)),
        ("or" | "xor", _) => (zeros(&u32::min), a.bits.max(b.bits)),
        ("udiv", _) => ([0; 2], a.bits),
        ("sdiv", _) if are_natural => ([0; 2], a.bits),
        ("urem", _) => (zeros(&u32::min), a.bits.min(b.bits)),
        ("srem", _) => (zeros(&u32::min), if are_natural { a.bits.min(b.bits) } else { width }),
        ("sext", _) => (a.zeros, if a.bits < from { a.bits } else { width }),
        ("zext" | "trunc" | "freeze", _) => (a.zeros, a.bits),
        _ => ([0; 2], width),
    }
}
