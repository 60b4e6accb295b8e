//! A map from ranges of bytes to the root failures that spoiled them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::outcome::RootFailure;

/// Disjoint ranges by their start, each with its end.
type Ranges = BTreeMap<usize, (usize, Arc<RootFailure>)>;

#[derive(Default)]
pub(in crate::timeline) struct PoisonedRanges(HashMap<u64, Ranges>);

fn last_overlap<'a>(
    ranges: &'a Ranges,
    range: &Range<usize>,
) -> Option<(Range<usize>, &'a Arc<RootFailure>)> {
    let (&start, (end, root_failure)) = ranges.range(..range.end).next_back()?;
    (*end > range.start && !range.is_empty()).then_some((start..*end, root_failure))
}

impl PoisonedRanges {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn resources(&self) -> impl Iterator<Item = u64> {
        self.0.keys().copied()
    }

    /// The root failure of some part of `range`.
    pub fn find(&self, resource: u64, range: &Range<usize>) -> Option<&Arc<RootFailure>> {
        last_overlap(self.0.get(&resource)?, range).map(|(_, root_failure)| root_failure)
    }

    pub fn insert(&mut self, resource: u64, range: &Range<usize>, root_failure: &Arc<RootFailure>) {
        self.remove(resource, range);
        self.0
            .entry(resource)
            .or_default()
            .insert(range.start, (range.end, Arc::clone(root_failure)));
    }

    /// Returns whether any of `range` was stained.
    pub fn remove(&mut self, resource: u64, range: &Range<usize>) -> bool {
        let Some(ranges) = self.0.get_mut(&resource) else { return false };
        let mut was_stained = false;
        while let Some((stain, root_failure)) = last_overlap(ranges, range) {
            let root_failure = Arc::clone(root_failure);
            ranges.remove(&stain.start);
            if stain.start < range.start {
                ranges.insert(stain.start, (range.start, Arc::clone(&root_failure)));
            }
            if stain.end > range.end {
                ranges.insert(range.end, (stain.end, root_failure));
            }
            was_stained = true;
        }
        if ranges.is_empty() {
            self.forget(resource);
        }
        was_stained
    }

    pub fn retain(&mut self, keeps: impl Fn(&RootFailure) -> bool) {
        self.0.retain(|_, ranges| {
            ranges.retain(|_, (_, root_failure)| keeps(root_failure));
            !ranges.is_empty()
        });
    }

    pub fn forget(&mut self, resource: u64) {
        self.0.remove(&resource);
    }
}
