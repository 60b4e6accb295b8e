//! Orders conflicting work across streams, at no cost to a replay that nobody disturbs.
//!
//! A program *claims* each resource that it uses, and keeps the claim between launches. Whoever
//! conflicts with a claim revokes it, which leaves the program's last ticket on the resource and
//! puts the resource on the program's recheck list.

use hashbrown::HashSet;
use smallvec::SmallVec;

use crate::command_buffer::Use;
use crate::timeline::op::After;
use crate::timeline::{Locked, Program, ProgramId, State, Timeline, TimelinePoint};

/// With more readers than this, the host revokes their claims rather than asking each.
const FEW_READERS: usize = 4;

#[derive(Default)]
pub(in crate::timeline) struct Claim {
    /// How many of the program's uses read the resource, and how many write it.
    reads: u32,
    writes: u32,
    /// Whether it is held as a writer. One that is not held is on the recheck list.
    held: Option<bool>,
}

impl Claim {
    pub fn count(&mut self, used: &Use, change: i32) {
        let count = if used.writes { &mut self.writes } else { &mut self.reads };
        *count = count.wrapping_add_signed(change);
    }

    pub fn writes(&self) -> bool {
        self.writes > 0
    }
}

/// Who uses one resource.
#[derive(Default)]
pub(in crate::timeline) struct Usage {
    writer: Option<ProgramId>,
    readers: HashSet<ProgramId>,
    /// Tickets that no claim stands for, at most one entry for each stream, sorted by stream.
    past: SmallVec<[Past; 2]>,
}

struct Past {
    stream: u32,
    wrote: u64,
    used: u64,
}

impl Past {
    /// The ticket that a new use must follow.
    fn before(&self, writes: bool) -> TimelinePoint {
        TimelinePoint { stream: self.stream, number: if writes { self.used } else { self.wrote } }
    }
}

impl Usage {
    fn note(&mut self, point: TimelinePoint, writes: bool) {
        let TimelinePoint { stream, number } = point;
        if number == 0 {
            return;
        }
        let wrote = if writes { number } else { 0 };
        match self.past.binary_search_by_key(&stream, |past| past.stream) {
            Ok(place) => {
                let past = &mut self.past[place];
                (past.wrote, past.used) = (past.wrote.max(wrote), past.used.max(number));
            }
            Err(place) => self.past.insert(place, Past { stream, wrote, used: number }),
        }
    }

    fn unclaim(&mut self, id: ProgramId, last: TimelinePoint, writes: bool) {
        if writes {
            self.writer = None;
        } else {
            self.readers.remove(&id);
        }
        self.note(last, writes);
    }

    fn revoke(&mut self, resource: u64, program: &mut Program) {
        let claim = program.claims.get_mut(&resource).expect("a holder has a claim");
        self.note(program.last, claim.held.take().expect("it was held"));
        program.recheck.push(resource);
    }
}

/// Adds `point` to `after`, which stays sorted by stream.
pub(in crate::timeline) fn order_after(after: &mut After, point: TimelinePoint) {
    match after.binary_search_by_key(&point.stream, |known| known.stream) {
        Ok(place) => after[place].number = after[place].number.max(point.number),
        Err(place) if point.number > 0 => after.insert(place, point),
        Err(_) => {}
    }
}

impl State {
    /// Revokes the claims that conflict with a new use, and adds what it must follow to `after`.
    pub(in crate::timeline) fn conflicts(
        &mut self,
        resource: u64,
        writes: bool,
        after: &mut After,
    ) -> &mut Usage {
        let usage = self.usages.entry(resource).or_default();
        if let Some(writer) = usage.writer.take() {
            usage.revoke(resource, &mut self.programs[writer as usize]);
        }
        if writes && !usage.readers.is_empty() {
            let mut readers = std::mem::take(&mut usage.readers);
            readers.drain().for_each(|id| usage.revoke(resource, &mut self.programs[id as usize]));
            usage.readers = readers;
        }
        // A finished ticket matters only while it has a fault to pass on.
        usage.past.retain(|past| {
            let stream = &self.streams[past.stream as usize];
            !stream.is_done(past.used) || stream.fault_at(past.used).is_some()
        });
        usage.past.iter().for_each(|past| order_after(after, past.before(writes)));
        usage
    }

    /// Notes a use by `point`, which holds no claim.
    pub(in crate::timeline) fn note_use(&mut self, used: &Use, point: TimelinePoint) {
        self.usages.entry(used.resource).or_default().note(point, used.writes);
    }

    /// Takes back the claims on the program's recheck list.
    pub(in crate::timeline) fn reclaim(&mut self, id: ProgramId, after: &mut After) {
        while let Some(resource) = self.programs[id as usize].recheck.pop() {
            // An update may have dropped the claim, or dropped it and made it again.
            let claim = self.programs[id as usize].claims.get_mut(&resource);
            let Some(claim) = claim.filter(|claim| claim.held.is_none()) else { continue };
            let writes = claim.writes();
            claim.held = Some(writes);
            let usage = self.conflicts(resource, writes, after);
            if writes {
                usage.writer = Some(id);
                usage.past.clear();
            } else {
                usage.readers.insert(id);
            }
        }
    }

    /// Whether nothing unfinished conflicts with `used`, as far as a quick look can tell.
    #[inline]
    pub(in crate::timeline) fn is_uncontested(&self, used: &Use) -> bool {
        let Some(usage) = self.usages.get(&used.resource) else { return true };
        let has_finished = |id: &ProgramId| self.is_done(self.programs[*id as usize].last);
        usage.writer.iter().all(has_finished)
            && usage.past.iter().all(|past| self.is_done(past.before(used.writes)))
            && (!used.writes
                || usage.readers.len() <= FEW_READERS && usage.readers.iter().all(has_finished))
    }
}

impl Locked<'_> {
    /// Counts a use in or out of the program, and gives up a claim that no longer fits.
    pub(in crate::timeline) fn recount_claim(&mut self, id: ProgramId, used: &Use, change: i32) {
        let program = &mut self.state.programs[id as usize];
        let claim = program.claims.entry(used.resource).or_insert_with(|| {
            program.recheck.push(used.resource);
            Claim::default()
        });
        claim.count(used, change);
        let is_unused = claim.reads == 0 && claim.writes == 0;
        let writes = claim.writes();
        if let Some(held) = claim.held.take_if(|held| is_unused || *held != writes) {
            let usage = self.state.usages.get_mut(&used.resource).expect("it is claimed");
            usage.unclaim(id, program.last, held);
            program.recheck.push(used.resource);
        }
        if is_unused {
            program.claims.remove(&used.resource);
        }
    }

    pub(in crate::timeline) fn release_claims(&mut self, id: ProgramId) {
        let program = &mut self.state.programs[id as usize];
        for (resource, claim) in program.claims.drain() {
            if let Some(writes) = claim.held {
                let usage = self.state.usages.get_mut(&resource).expect("it is claimed");
                usage.unclaim(id, program.last, writes);
            }
        }
    }
}

impl Timeline {
    /// Forgets a resource that nothing can use any more.
    pub fn forget(&self, resource: u64) {
        if !self.is_inherited() {
            self.locked(|locked| {
                locked.state.usages.remove(&resource);
                locked.state.poison.forget(resource);
            });
        }
    }
}
