//! A map from ranges of bytes to the failures that poisoned them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::outcome::RootFailure;

/// Disjoint ranges by their start, each with its end.
type Ranges = BTreeMap<usize, (usize, Arc<RootFailure>)>;

/// By allocation. None of them is empty.
#[derive(Default)]
pub(super) struct PoisonedRanges(HashMap<u64, Ranges>);

/// One poisoned range.
pub(super) struct Piece {
    pub(super) allocation: u64,
    pub(super) range: Range<usize>,
    pub(super) root: Arc<RootFailure>,
}

/// The ranges that overlap `range`, from the last to the first.
fn overlapping<'a>(
    ranges: &'a Ranges,
    range: &Range<usize>,
) -> impl Iterator<Item = (Range<usize>, &'a Arc<RootFailure>)> + use<'a> {
    let (from, to) = (range.start, range.end);
    let before_end = ranges.range(..to).rev().map(|(&start, (end, root))| (start..*end, root));
    before_end.take_while(move |(found, _)| found.end > from && from < to)
}

impl PoisonedRanges {
    #[inline]
    pub fn allocations(&self) -> impl ExactSizeIterator<Item = u64> {
        self.0.keys().copied()
    }

    pub fn has(&self, allocation: u64) -> bool {
        self.0.contains_key(&allocation)
    }

    /// The failures that have poisoned parts of `range`.
    pub fn roots<'a>(
        &'a self,
        allocation: u64,
        range: &Range<usize>,
    ) -> impl Iterator<Item = &'a Arc<RootFailure>> + use<'a> {
        let found = self.0.get(&allocation).map(|ranges| overlapping(ranges, range));
        found.into_iter().flatten().map(|(_, root)| root)
    }

    pub fn insert(&mut self, Piece { allocation, range, root }: Piece) {
        self.remove(allocation, &range, drop);
        self.0.entry(allocation).or_default().insert(range.start, (range.end, root));
    }

    /// Hands the poisoned parts of `range` to `removed`.
    pub fn remove(
        &mut self,
        allocation: u64,
        range: &Range<usize>,
        mut removed: impl FnMut(Piece),
    ) {
        let Some(ranges) = self.0.get_mut(&allocation) else { return };
        let last = |ranges: &Ranges| overlapping(ranges, range).next().map(|(found, _)| found);
        while let Some(found) = last(ranges) {
            let (_, root) = ranges.remove(&found.start).expect("it was just found");
            if found.start < range.start {
                ranges.insert(found.start, (range.start, Arc::clone(&root)));
            }
            if found.end > range.end {
                ranges.insert(range.end, (found.end, Arc::clone(&root)));
            }
            let range = found.start.max(range.start)..found.end.min(range.end);
            removed(Piece { allocation, range, root });
        }
        if ranges.is_empty() {
            self.forget(allocation);
        }
    }

    pub fn forget(&mut self, allocation: u64) {
        self.0.remove(&allocation);
    }
}
