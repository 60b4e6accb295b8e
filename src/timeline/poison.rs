//! The ranges that failed work should have written. Reading one reports the fault.

use std::collections::BTreeMap;
use std::ops::Range;

use hashbrown::HashMap;

use crate::error::{Error, Result};
use crate::image::{Footprint, Use};

/// Disjoint ranges by their start, each with its end.
type Ranges = BTreeMap<usize, (usize, Error)>;

#[derive(Default)]
pub(super) struct Poison {
    by_resource: HashMap<u64, Ranges>,
    version: u64,
}

fn last_overlap<'a>(
    ranges: &'a Ranges,
    range: &Range<usize>,
) -> Option<(usize, &'a (usize, Error))> {
    let (start, entry) = ranges.range(..range.end).next_back()?;
    (entry.0 > range.start && !range.is_empty()).then_some((*start, entry))
}

fn for_each_write(node: &dyn Footprint, mut visit: impl FnMut(Use)) {
    if node.is_enabled() {
        node.for_each_use(&mut |used| {
            if used.writes && !used.range.is_empty() {
                visit(used);
            }
        });
    }
}

impl Poison {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_resource.is_empty()
    }

    /// Changes whenever the ranges do.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn resources(&self) -> impl Iterator<Item = u64> {
        self.by_resource.keys().copied()
    }

    pub fn spread(&mut self, node: &dyn Footprint, error: &Error) {
        for_each_write(node, |used| {
            self.clear_range(&used);
            let ranges = self.by_resource.entry(used.resource).or_default();
            ranges.insert(used.range.start, (used.range.end, error.clone()));
            self.version += 1;
        });
    }

    pub fn clear(&mut self, node: &dyn Footprint) {
        for_each_write(node, |used| self.clear_range(&used));
    }

    pub fn clear_range(&mut self, used: &Use) {
        let Some(ranges) = self.by_resource.get_mut(&used.resource) else { return };
        while let Some((start, (end, error))) = last_overlap(ranges, &used.range) {
            let (end, error) = (*end, error.clone());
            ranges.remove(&start);
            if start < used.range.start {
                ranges.insert(start, (used.range.start, error.clone()));
            }
            if end > used.range.end {
                ranges.insert(used.range.end, (end, error));
            }
            self.version += 1;
        }
        if ranges.is_empty() {
            self.forget(used.resource);
        }
    }

    pub fn check(&self, used: &Use) -> Result<()> {
        let overlap = self
            .by_resource
            .get(&used.resource)
            .and_then(|ranges| last_overlap(ranges, &used.range));
        overlap.map_or(Ok(()), |(_, (_, error))| Err(error.clone()))
    }

    pub fn forget(&mut self, resource: u64) {
        self.by_resource.remove(&resource);
    }
}
