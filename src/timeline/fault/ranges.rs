//! A map from ranges of bytes to the incidents that spoiled them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::outcome::Incident;

/// Disjoint ranges by their start, each with its end.
type Ranges = BTreeMap<usize, (usize, Arc<Incident>)>;

#[derive(Default)]
pub(in crate::timeline) struct Stains(HashMap<u64, Ranges>);

fn last_overlap<'a>(
    ranges: &'a Ranges,
    range: &Range<usize>,
) -> Option<(Range<usize>, &'a Arc<Incident>)> {
    let (&start, (end, incident)) = ranges.range(..range.end).next_back()?;
    (*end > range.start && !range.is_empty()).then_some((start..*end, incident))
}

impl Stains {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn resources(&self) -> impl Iterator<Item = u64> {
        self.0.keys().copied()
    }

    /// The incident of some part of `range`.
    pub fn find(&self, resource: u64, range: &Range<usize>) -> Option<&Arc<Incident>> {
        last_overlap(self.0.get(&resource)?, range).map(|(_, incident)| incident)
    }

    pub fn insert(&mut self, resource: u64, range: &Range<usize>, incident: &Arc<Incident>) {
        self.remove(resource, range);
        self.0.entry(resource).or_default().insert(range.start, (range.end, Arc::clone(incident)));
    }

    /// Returns whether any of `range` was stained.
    pub fn remove(&mut self, resource: u64, range: &Range<usize>) -> bool {
        let Some(ranges) = self.0.get_mut(&resource) else { return false };
        let mut was_stained = false;
        while let Some((stain, incident)) = last_overlap(ranges, range) {
            let incident = Arc::clone(incident);
            ranges.remove(&stain.start);
            if stain.start < range.start {
                ranges.insert(stain.start, (range.start, Arc::clone(&incident)));
            }
            if stain.end > range.end {
                ranges.insert(range.end, (stain.end, incident));
            }
            was_stained = true;
        }
        if ranges.is_empty() {
            self.forget(resource);
        }
        was_stained
    }

    pub fn retain(&mut self, keeps: impl Fn(&Incident) -> bool) {
        self.0.retain(|_, ranges| {
            ranges.retain(|_, (_, incident)| keeps(incident));
            !ranges.is_empty()
        });
    }

    pub fn forget(&mut self, resource: u64) {
        self.0.remove(&resource);
    }
}
