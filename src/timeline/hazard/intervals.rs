//! A set of byte ranges that may overlap, searched by overlap.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use crate::timeline::{ProgramId, StreamId, TimelinePoint};

/// Up to this many intervals are searched one by one. Most allocations have one or two.
const FEW: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holder {
    Stream(StreamId),
    Program(ProgramId),
}

#[derive(Clone)]
pub(super) struct Interval {
    /// Never empty.
    pub(super) range: Range<usize>,
    pub(super) holder: Holder,
    /// The ticket's number, if a stream holds it.
    pub(super) number: u64,
}

impl Interval {
    pub fn ticket(&self) -> Option<TimelinePoint> {
        match self.holder {
            Holder::Stream(stream) => Some(TimelinePoint { stream, number: self.number }),
            Holder::Program(_) => None,
        }
    }

    fn overlaps(&self, range: &Range<usize>) -> bool {
        self.range.start < range.end && range.start < self.range.end
    }
}

#[derive(Default)]
pub(super) struct Intervals {
    few: SmallVec<[Interval; 1]>,
    more: Option<Box<Index>>,
}

/// Intervals by *class*, the logarithm of their length, and then by their start. Within a class,
/// one that overlaps a range starts at most the class's greatest length before it.
#[derive(Default)]
struct Index {
    numbers: BTreeMap<Key, u64>,
    /// A bit for each class that may have intervals.
    classes: usize,
    len_after_sweep: usize,
}

/// The class, the start, the end and the holder.
type Key = (u32, usize, usize, Holder);

fn key(range: &Range<usize>, holder: Holder) -> Key {
    (range.len().ilog2(), range.start, range.end, holder)
}

fn interval(&(_, start, end, holder): &Key, number: u64) -> Interval {
    Interval { range: start..end, holder, number }
}

/// For each of `classes`, the keys that may overlap `range`.
fn candidates(classes: usize, range: &Range<usize>) -> impl Iterator<Item = Range<Key>> {
    let least = Holder::Stream(StreamId::default());
    (0..usize::BITS).filter(move |class| classes >> class & 1 == 1).map(move |class| {
        let longest = usize::MAX >> (usize::BITS - 1 - class);
        (class, range.start.saturating_sub(longest), 0, least)..(class, range.end, 0, least)
    })
}

impl Intervals {
    /// Adds `new`. It may take the place of an earlier ticket of its stream on the same range.
    pub fn insert(&mut self, new: Interval) {
        let is_same = |old: &&mut Interval| old.range == new.range && old.holder == new.holder;
        if let Some(old) = self.few.iter_mut().find(is_same) {
            old.number = old.number.max(new.number);
        } else if self.few.len() < FEW {
            self.few.push(new);
        } else {
            let (index, key) = (self.more.get_or_insert_default(), key(&new.range, new.holder));
            index.classes |= 1 << key.0;
            let number = index.numbers.entry(key).or_default();
            *number = new.number.max(*number);
        }
    }

    pub fn remove(&mut self, range: &Range<usize>, holder: Holder) {
        self.few.retain(|old| old.range != *range || old.holder != holder);
        if let Some(index) = &mut self.more {
            index.numbers.remove(&key(range, holder));
        }
    }

    /// Removes the intervals that overlap `range`, but for those that it `keeps`.
    pub fn retain_overlapping(
        &mut self,
        range: &Range<usize>,
        mut keeps: impl FnMut(&Interval) -> bool,
    ) {
        let mut stays = |interval: &Interval| !interval.overlaps(range) || keeps(interval);
        self.few.retain(|interval| stays(interval));
        if let Some(index) = &mut self.more {
            for keys in candidates(index.classes, range) {
                let goes = |key: &Key, number: &mut u64| !stays(&interval(key, *number));
                index.numbers.extract_if(keys, goes).for_each(drop);
            }
        }
    }

    #[inline]
    pub fn all_overlapping(
        &self,
        range: &Range<usize>,
        mut holds: impl FnMut(&Interval) -> bool,
    ) -> bool {
        let mut passes = |interval: &Interval| !interval.overlaps(range) || holds(interval);
        self.few.iter().all(&mut passes)
            && self.more.as_ref().is_none_or(|index| {
                candidates(index.classes, range)
                    .flat_map(|keys| index.numbers.range(keys))
                    .all(|(key, &number)| passes(&interval(key, number)))
            })
    }

    /// Removes all but what it `keeps`, each time that the set has doubled. That bounds the memory
    /// of ranges which no later work overlaps.
    pub fn sweep_if_due(&mut self, keeps: impl Fn(&Interval) -> bool) {
        let is_due = |index: &Index| index.numbers.len() > 2 * index.len_after_sweep;
        if let Some(index) = self.more.as_deref_mut().filter(|index| is_due(index)) {
            self.few.retain(|interval| keeps(interval));
            index.numbers.retain(|key, number| keeps(&interval(key, *number)));
            index.classes = index.numbers.keys().fold(0, |classes, key| classes | 1 << key.0);
            index.len_after_sweep = index.numbers.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_finds_exactly_the_intervals_that_overlap() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random_range = || {
            let (start, scale) = (rng.usize(..300), rng.u32(..8));
            start..start + rng.usize(1..=1 << scale)
        };
        let (mut set, mut model) = (Intervals::default(), Vec::new());
        for number in 0..2000 {
            let range = random_range();
            let holder = Holder::Stream(StreamId::from(number as u32));
            model.push(Interval { range, holder, number });
            set.insert(model[model.len() - 1].clone());

            let (query, mut seen, mut visited) = (random_range(), Vec::new(), Vec::new());
            let shares_a_byte = |old: &&Interval| old.range.clone().any(|at| query.contains(&at));
            let expected: Vec<_> = model.iter().filter(shares_a_byte).map(|i| i.number).collect();
            assert!(set.all_overlapping(&query, |found| (seen.push(found.number), true).1));
            let keeps = |old: &Interval| !(old.number + number).is_multiple_of(5);
            set.retain_overlapping(&query, |found| (visited.push(found.number), keeps(found)).1);
            seen.sort_unstable();
            visited.sort_unstable();
            assert_eq!((&seen, &visited), (&expected, &expected));
            model.retain(|old| !expected.contains(&old.number) || keeps(old));
        }
    }
}
