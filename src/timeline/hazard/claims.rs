//! The bytes that a program uses, as few ranges, and which of those it holds.

use std::cmp::Reverse;
use std::ops::Range;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::command_buffer::Use;
use crate::limits::MAX_ORDERED_RANGES;

#[derive(Default)]
pub(crate) struct Claims {
    by_allocation: HashMap<u64, Claimed>,
    /// The allocations with claims that are not held, or are outdated. It is empty in steady replay.
    recheck: Vec<u64>,
}

/// A program's uses of one allocation.
#[derive(Default)]
struct Claimed {
    tallies: SmallVec<[Tally; 1]>,
    /// The union of `tallies`: the reads and then the writes, each in order of address.
    claims: SmallVec<[Claim; 1]>,
    /// `tallies` has changed since `claims` was made.
    is_outdated: bool,
    is_on_recheck_list: bool,
}

/// How many nodes use a range. An update adds a negative one for each use that it ends.
struct Tally {
    range: Range<usize>,
    writes: bool,
    count: i32,
}

struct Claim {
    range: Range<usize>,
    writes: bool,
    is_held: bool,
}

impl Claim {
    fn of(&self, allocation: u64) -> Use {
        Use { resource: allocation, range: self.range.clone(), writes: self.writes }
    }
}

impl Claims {
    #[inline]
    pub fn are_held(&self) -> bool {
        self.recheck.is_empty()
    }

    pub fn allocations(&self) -> impl ExactSizeIterator<Item = u64> {
        self.by_allocation.keys().copied()
    }

    pub fn uses(&self, allocation: u64) -> bool {
        self.by_allocation.contains_key(&allocation)
    }

    /// Counts a use into the program, or with -1 out of it.
    pub fn count(&mut self, used: Use, change: i32) {
        // Neighbouring nodes often use the same ranges, so a short look saves most tallies.
        const RECENT: usize = 4;
        let Use { resource, range, writes } = used;
        if range.is_empty() {
            return;
        }
        let claimed = self.by_allocation.entry(resource).or_default();
        let mut recent = claimed.tallies.iter_mut().rev().take(RECENT);
        match recent.find(|tally| tally.range == range && tally.writes == writes) {
            Some(tally) => tally.count += change,
            None => claimed.tallies.push(Tally { range, writes, count: change }),
        }
        claimed.is_outdated = true;
        if !std::mem::replace(&mut claimed.is_on_recheck_list, true) {
            self.recheck.push(resource);
        }
    }

    /// Works out a new program's claims now, which spares its first launch doing so under the lock.
    pub fn prepare(&mut self) {
        for claimed in self.by_allocation.values_mut() {
            claimed.update();
            claimed.tallies.shrink_to_fit();
        }
    }

    /// Brings the claims up to date with the counts, and calls `give_up` for held ones that go.
    pub(super) fn apply_changes(&mut self, mut give_up: impl FnMut(Use)) {
        self.recheck.retain(|&allocation| {
            let claimed = self.by_allocation.get_mut(&allocation).expect("it was listed");
            if claimed.is_outdated {
                let outdated = claimed.update();
                outdated
                    .iter()
                    .filter(|old| old.is_held)
                    .for_each(|old| give_up(old.of(allocation)));
            }
            let is_used = !claimed.claims.is_empty();
            if !is_used {
                self.by_allocation.remove(&allocation);
            }
            is_used
        });
    }

    /// Calls `take` for each claim that is not held, and counts it as held.
    pub(super) fn take_back(&mut self, mut take: impl FnMut(Use)) {
        for allocation in self.recheck.drain(..) {
            let claimed = self.by_allocation.get_mut(&allocation).expect("it was listed");
            claimed.is_on_recheck_list = false;
            for claim in claimed.claims.iter_mut().filter(|claim| !claim.is_held) {
                claim.is_held = true;
                take(claim.of(allocation));
            }
        }
    }

    pub(super) fn revoke(&mut self, allocation: u64, range: &Range<usize>, writes: bool) {
        let claimed = self.by_allocation.get_mut(&allocation).expect("a holder has a claim");
        let at = position(&claimed.claims, range, writes).expect("a holder has a claim");
        claimed.claims[at].is_held = false;
        if !std::mem::replace(&mut claimed.is_on_recheck_list, true) {
            self.recheck.push(allocation);
        }
    }

    pub(super) fn held(&self) -> impl Iterator<Item = Use> {
        self.by_allocation.iter().flat_map(|(&allocation, claimed)| {
            claimed.claims.iter().filter(|claim| claim.is_held).map(move |it| it.of(allocation))
        })
    }
}

fn position(claims: &[Claim], range: &Range<usize>, writes: bool) -> Option<usize> {
    let key = |claim: &Claim| (claim.writes, claim.range.start, claim.range.end);
    claims.binary_search_by_key(&(writes, range.start, range.end), key).ok()
}

impl Claimed {
    /// Makes `claims` anew. Returns the old ones, of which those that remain count as not held.
    fn update(&mut self) -> SmallVec<[Claim; 1]> {
        self.is_outdated = false;
        // A stable sort takes linear time where all but the last few are in order.
        self.tallies.sort_by_key(|tally| (tally.writes, tally.range.start, tally.range.end));
        self.tallies.dedup_by(|later, first| {
            let is_same = later.range == first.range && later.writes == first.writes;
            first.count += if is_same { later.count } else { 0 };
            is_same
        });
        self.tallies.retain(|tally| tally.count > 0);

        let (reads, writes) = self.tallies.split_at(self.tallies.partition_point(|it| !it.writes));
        let (mut read, written) = (union(reads), union(writes));
        read.retain(|range| {
            let around = written.get(written.partition_point(|it| it.end < range.end));
            around.is_none_or(|around| around.start > range.start)
        });
        let mut old = std::mem::take(&mut self.claims);
        for (ranges, writes) in [(read, false), (written, true)] {
            for range in ranges {
                let same = position(&old, &range, writes);
                let is_held = same.is_some_and(|at| std::mem::take(&mut old[at].is_held));
                self.claims.push(Claim { range, writes, is_held });
            }
        }
        old
    }
}

/// Disjoint ranges that cover `sorted`. Past the limit, the narrowest gaps are covered too.
fn union(sorted: &[Tally]) -> SmallVec<[Range<usize>; 2]> {
    let mut ranges = SmallVec::<[Range<usize>; 2]>::new();
    for Tally { range, .. } in sorted {
        match ranges.last_mut().filter(|last| last.end >= range.start) {
            Some(last) => last.end = last.end.max(range.end),
            None => ranges.push(range.clone()),
        }
    }
    if ranges.len() <= MAX_ORDERED_RANGES {
        return ranges;
    }
    let mut gaps: Vec<_> = ranges.windows(2).map(|pair| pair[0].end..pair[1].start).collect();
    gaps.select_nth_unstable_by_key(MAX_ORDERED_RANGES - 1, |gap| Reverse(gap.len()));
    gaps.truncate(MAX_ORDERED_RANGES - 1);
    gaps.sort_unstable_by_key(|gap| gap.start);
    let starts = [ranges[0].start].into_iter().chain(gaps.iter().map(|gap| gap.end));
    let ends = gaps.iter().map(|gap| gap.start).chain([ranges[ranges.len() - 1].end]);
    starts.zip(ends).map(|(start, end)| start..end).collect()
}
