//! Sets of bytes that may overlap, each with its holder, searched by overlap.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use super::bytes::{Bytes, Identity};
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
    pub(super) bytes: Bytes,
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

    #[inline]
    fn is(&self, bytes: &Bytes, holder: Holder) -> bool {
        self.holder == holder && self.bytes.identity() == bytes.identity()
    }
}

#[derive(Default)]
pub(super) struct Intervals {
    few: SmallVec<[Interval; 1]>,
    more: Option<Box<Index>>,
}

/// Intervals by *class*, the logarithm of their hull's length, and then by their start. Within a
/// class, one that overlaps a range starts at most the class's greatest length before it.
#[derive(Default)]
struct Index {
    intervals: BTreeMap<Key, Interval>,
    /// A bit for each class that may have intervals.
    classes: usize,
    len_after_sweep: usize,
}

/// The class comes first.
type Key = (u32, Identity, Holder);

fn key(bytes: &Bytes, holder: Holder) -> Key {
    (bytes.hull().len().ilog2(), bytes.identity(), holder)
}

/// For each of `classes`, the keys that may overlap `bytes`.
fn candidates(classes: usize, bytes: &Bytes) -> impl Iterator<Item = Range<Key>> {
    let (least, hull) = (Holder::Stream(StreamId::default()), bytes.hull());
    let rests = std::iter::successors(Some(classes), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(usize::trailing_zeros).map(move |class| {
        let longest = usize::MAX >> (usize::BITS - 1 - class);
        (class, [hull.start.saturating_sub(longest), 0, 0], least)..(class, [hull.end, 0, 0], least)
    })
}

impl Intervals {
    /// Adds `new`. It may take the place of an earlier ticket of its stream on the same bytes.
    #[inline(always)]
    pub fn insert(&mut self, new: Interval) {
        if let Some(old) = self.few.iter_mut().find(|old| old.is(&new.bytes, new.holder)) {
            old.number = old.number.max(new.number);
        } else if self.few.len() < FEW {
            self.few.push(new);
        } else {
            self.more.get_or_insert_default().insert(new);
        }
    }

    pub fn remove(&mut self, bytes: &Bytes, holder: Holder) {
        if let Some(position) = self.few.iter().position(|old| old.is(bytes, holder)) {
            self.few.swap_remove(position);
        } else if let Some(index) = &mut self.more {
            index.intervals.remove(&key(bytes, holder));
        }
    }

    /// Removes the intervals that overlap `bytes`, but for those that it `keeps`.
    #[inline(always)]
    pub fn retain_overlapping(&mut self, bytes: &Bytes, mut keeps: impl FnMut(&Interval) -> bool) {
        for position in (0..self.few.len()).rev() {
            let interval = &self.few[position];
            if interval.bytes.overlaps(bytes) && !keeps(interval) {
                self.few.swap_remove(position);
            }
        }
        if let Some(index) = &mut self.more {
            index.remove_among(bytes, &mut |it| it.bytes.overlaps(bytes) && !keeps(it));
        }
    }

    #[inline]
    pub fn all_overlapping(&self, bytes: &Bytes, mut holds: impl FnMut(&Interval) -> bool) -> bool {
        let mut passes = |interval: &Interval| !interval.bytes.overlaps(bytes) || holds(interval);
        self.few.iter().all(&mut passes)
            && self.more.as_ref().is_none_or(|index| index.all_among(bytes, &mut passes))
    }

    /// Removes all but what it `keeps`, each time that the set has doubled. That bounds the memory
    /// of ranges which no later work overlaps.
    pub fn sweep_if_due(&mut self, keeps: impl Fn(&Interval) -> bool) {
        let is_due = |index: &Index| index.intervals.len() > 2 * index.len_after_sweep;
        if let Some(index) = self.more.as_deref_mut().filter(|index| is_due(index)) {
            self.few.retain(|interval| keeps(interval));
            index.intervals.retain(|_, interval| keeps(interval));
            index.classes = index.intervals.keys().fold(0, |classes, key| classes | 1 << key.0);
            index.len_after_sweep = index.intervals.len();
        }
    }
}

// These are kept out of line, since most allocations never have an index.
impl Index {
    #[inline(never)]
    fn insert(&mut self, new: Interval) {
        let (key, number) = (key(&new.bytes, new.holder), new.number);
        self.classes |= 1 << key.0;
        let kept = self.intervals.entry(key).or_insert(new);
        kept.number = kept.number.max(number);
    }

    #[inline(never)]
    fn remove_among(&mut self, near: &Bytes, goes: &mut dyn FnMut(&Interval) -> bool) {
        for keys in candidates(self.classes, near) {
            self.intervals.extract_if(keys, |_, interval| goes(interval)).for_each(drop);
        }
    }

    #[inline(never)]
    fn all_among(&self, near: &Bytes, passes: &mut dyn FnMut(&Interval) -> bool) -> bool {
        let mut found = candidates(self.classes, near).flat_map(|keys| self.intervals.range(keys));
        found.all(|(_, interval)| passes(interval))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_finds_exactly_the_intervals_that_overlap() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random_bytes = || {
            let (start, scale) = (rng.usize(..300), rng.u32(..8));
            Bytes::solid(start..start + rng.usize(1..=1 << scale))
        };
        let (mut set, mut model) = (Intervals::default(), Vec::new());
        for number in 0..2000 {
            let holder = Holder::Stream(StreamId::from(number as u32));
            model.push(Interval { bytes: random_bytes(), holder, number });
            set.insert(model[model.len() - 1].clone());

            let (query, mut seen, mut visited) = (random_bytes(), Vec::new(), Vec::new());
            let overlapping = model.iter().filter(|old| old.bytes.overlaps(&query));
            let expected: Vec<_> = overlapping.map(|old| old.number).collect();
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
