//! How much more each lane of a strip has than the first.

use std::array;

pub const WAVE: usize = 64;
/// The neighbouring lanes that share a vector.
pub const STRIP: usize = 8;
/// A larger offset gains nothing, and this keeps arithmetic on offsets from overflowing.
const MOST_OFFSET: i64 = 1 << 27;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern(pub [i64; STRIP]);

impl Pattern {
    pub const FLAT: Self = Self([0; STRIP]);

    pub fn linear(stride: i64) -> Self {
        Self(array::from_fn(|lane| lane as i64 * stride))
    }

    pub fn lowest(self) -> i64 {
        self.0.into_iter().fold(0, i64::min)
    }

    pub fn highest(self) -> i64 {
        self.0.into_iter().fold(0, i64::max)
    }

    /// The pattern of `rule`'s results, if the first lane has 0.
    pub fn map(self, rule: impl Fn(i64) -> i64) -> Option<Self> {
        Self(self.0.map(|offset| rule(offset).saturating_sub(rule(0)))).bounded()
    }

    pub fn scaled(self, factor: i64) -> Option<Self> {
        self.map(|offset| offset.saturating_mul(factor))
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        Self(array::from_fn(|lane| self.0[lane] + other.0[lane])).bounded()
    }

    fn bounded(self) -> Option<Self> {
        (self.lowest() >= -MOST_OFFSET && self.highest() <= MOST_OFFSET).then_some(self)
    }
}
