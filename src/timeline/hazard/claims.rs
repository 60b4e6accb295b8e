//! The bytes that a program uses, as a few claims on each allocation, and which of those it holds.

use std::ops::Range;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::bytes::Bytes;
use crate::command_buffer::Use;

/// Up to this many separate ranges are a claim each, which work on other bytes never comes across.
/// More are one claim together, so that revoking them costs no more than revoking one.
const MOST_SEPARATE: usize = 4;

#[derive(Default)]
pub(crate) struct Claims {
    by_allocation: HashMap<u64, Claimed>,
    /// The allocations with claims that are not held, or are outdated. It is empty in steady replay.
    recheck: Vec<u64>,
}

/// A program's uses of one allocation.
#[derive(Default)]
pub(super) struct Claimed {
    tallies: SmallVec<[Tally; 1]>,
    /// The union of `tallies`.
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

pub(super) struct Claim {
    pub(super) bytes: Bytes,
    pub(super) writes: bool,
    is_held: bool,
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

    /// Sorts a new program's many uses now, which spares its first launch doing so under the lock.
    pub fn prepare(&mut self) {
        for claimed in self.by_allocation.values_mut().filter(|it| it.tallies.spilled()) {
            claimed.update();
            claimed.tallies.shrink_to_fit();
        }
    }

    /// Takes each allocation off the recheck list, and hands it to `visit`.
    #[inline]
    pub(super) fn recheck(&mut self, mut visit: impl FnMut(u64, &mut Claimed)) {
        while let Some(allocation) = self.recheck.pop() {
            let claimed = self.by_allocation.get_mut(&allocation).expect("it was listed");
            claimed.is_on_recheck_list = false;
            visit(allocation, claimed);
            if claimed.claims.is_empty() {
                self.by_allocation.remove(&allocation);
            }
        }
    }

    pub(super) fn revoke(&mut self, allocation: u64, bytes: &Bytes, writes: bool) {
        let claimed = self.by_allocation.get_mut(&allocation).expect("a holder has a claim");
        let is_it =
            |it: &&mut Claim| it.writes == writes && it.bytes.identity() == bytes.identity();
        claimed.claims.iter_mut().find(is_it).expect("a holder has a claim").is_held = false;
        if !std::mem::replace(&mut claimed.is_on_recheck_list, true) {
            self.recheck.push(allocation);
        }
    }

    pub(super) fn held(&self) -> impl Iterator<Item = (u64, &Claim)> {
        self.by_allocation.iter().flat_map(|(&id, it)| it.held().map(move |claim| (id, claim)))
    }
}

impl Claimed {
    fn held(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|claim| claim.is_held)
    }

    /// If the program's uses have changed, calls `give_up` for each held claim, and makes new ones.
    #[inline]
    pub fn refresh(&mut self, give_up: impl FnMut(&Claim)) {
        if self.is_outdated {
            self.held().for_each(give_up);
            self.update();
        }
    }

    /// Calls `take` for each claim that is not held, and counts it as held.
    #[inline]
    pub fn take_back(&mut self, mut take: impl FnMut(&Claim)) {
        for claim in self.claims.iter_mut().filter(|claim| !claim.is_held) {
            claim.is_held = true;
            take(claim);
        }
    }

    fn update(&mut self) {
        self.is_outdated = false;
        self.claims.clear();
        if let [Tally { range, writes, count }] = &self.tallies[..] {
            let claim =
                Claim { bytes: Bytes::solid(range.clone()), writes: *writes, is_held: false };
            if *count > 0 {
                self.claims.push(claim);
            }
            return;
        }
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
        // A write conflicts with all that a read of the same bytes does.
        read.retain(|range| {
            let around = written.get(written.partition_point(|it| it.end < range.end));
            around.is_none_or(|around| around.start > range.start)
        });
        for (ranges, writes) in [(read, false), (written, true)] {
            let claim = |bytes| Claim { bytes, writes, is_held: false };
            match ranges.len() {
                ..=MOST_SEPARATE => {
                    self.claims.extend(ranges.into_iter().map(Bytes::solid).map(claim))
                }
                _ => self.claims.push(claim(Bytes::scattered(ranges.into_vec()))),
            }
        }
    }
}

/// The bytes of `sorted`, as ranges with gaps between them.
fn union(sorted: &[Tally]) -> SmallVec<[Range<usize>; MOST_SEPARATE]> {
    let mut ranges = SmallVec::<[Range<usize>; MOST_SEPARATE]>::new();
    for Tally { range, .. } in sorted {
        match ranges.last_mut().filter(|last| last.end >= range.start) {
            Some(last) => last.end = last.end.max(range.end),
            None => ranges.push(range.clone()),
        }
    }
    ranges
}
