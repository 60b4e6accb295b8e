//! A set of one allocation's bytes.

use std::ops::Range;
use std::sync::Arc;

/// Never empty. Clones are cheap.
#[derive(Clone)]
pub(super) struct Bytes {
    /// From its first byte to its last.
    hull: Range<usize>,
    /// Its ranges in order, with gaps between them. `None` if it is all of `hull`.
    parts: Option<Arc<Vec<Range<usize>>>>,
}

/// The same for a set and its clones, and different for different sets: the hull's start and end,
/// and the address of the parts.
pub(super) type Identity = [usize; 3];

impl Bytes {
    #[inline]
    pub fn solid(range: Range<usize>) -> Self {
        Self { hull: range, parts: None }
    }

    /// `parts` are in order, and there are gaps between them.
    pub fn scattered(parts: Vec<Range<usize>>) -> Self {
        Self { hull: parts[0].start..parts[parts.len() - 1].end, parts: Some(Arc::new(parts)) }
    }

    #[inline]
    pub fn hull(&self) -> &Range<usize> {
        &self.hull
    }

    #[inline]
    pub fn identity(&self) -> Identity {
        [self.hull.start, self.hull.end, self.parts.as_ref().map_or(0, |it| Arc::as_ptr(it).addr())]
    }

    fn parts(&self) -> &[Range<usize>] {
        self.parts.as_ref().map_or(std::slice::from_ref(&self.hull), |parts| parts)
    }

    /// The first part that ends after `address`.
    fn part_from(&self, address: usize) -> Option<&Range<usize>> {
        self.parts().get(self.parts().partition_point(|part| part.end <= address))
    }

    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.hull.start < other.hull.end
            && other.hull.start < self.hull.end
            && (self.parts.is_none() && other.parts.is_none() || self.shares_a_part_with(other))
    }

    fn shares_a_part_with(&self, other: &Self) -> bool {
        let (few, many) =
            if self.parts().len() < other.parts().len() { (self, other) } else { (other, self) };
        let meets =
            |part: &Range<_>| many.part_from(part.start).is_some_and(|it| it.start < part.end);
        few.parts().iter().any(meets)
    }

    /// What lies before and after `hole`, if both sets are single ranges.
    pub fn around(&self, hole: &Self) -> Option<impl Iterator<Item = Self> + use<>> {
        let sides = [self.hull.start..hole.hull.start, hole.hull.end..self.hull.end];
        let sides = sides.into_iter().filter(|side| !side.is_empty()).map(Self::solid);
        (self.parts.is_none() && hole.parts.is_none()).then_some(sides)
    }

    pub fn contains(&self, other: &Self) -> bool {
        let has = |part: &Range<usize>| {
            self.part_from(part.start)
                .is_some_and(|it| it.start <= part.start && part.end <= it.end)
        };
        has(&other.hull) || other.parts.is_some() && other.parts().iter().all(has)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes whose bits are set.
    fn of(mask: u8) -> Bytes {
        let bits: Vec<usize> = (0..8).filter(|bit| mask >> bit & 1 == 1).collect();
        let runs = bits.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1);
        match &runs.collect::<Vec<_>>()[..] {
            [only] => Bytes::solid(only.clone()),
            parts => Bytes::scattered(parts.to_vec()),
        }
    }

    #[test]
    fn sets_compare_as_their_bits_do() {
        for (a, b) in (1..128).flat_map(|a| (1..128).map(move |b| (a, b))) {
            assert_eq!((of(a).overlaps(&of(b)), of(a).contains(&of(b))), (a & b != 0, a & b == b));
        }
    }
}
