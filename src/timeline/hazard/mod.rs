//! What must this work follow? Work follows earlier work whose bytes overlap its own, if either
//! side writes them.
//!
//! For each allocation there is a set of the ranges that are read, and one of those that are
//! written. Each range has a *holder*: a ticket, or a program's [claim](Claims). A claim stands for
//! the program's latest launch, whichever that is, so a replay that nobody disturbs looks at no
//! allocation. Conflicting work *revokes* the claim, which leaves that launch's ticket in its
//! place, and the program takes the claim back at its next launch.

mod claims;
pub(super) mod epoch;
mod intervals;

use std::ops::Range;

use hashbrown::HashMap;

pub(super) use self::claims::Claims;
use self::intervals::{Holder, Interval, Intervals};
use super::op::After;
use super::program::Programs;
use super::stream_state::Streams;
use super::{ProgramId, TimelinePoint};
use crate::command_buffer::Use;

/// With more holders than this, the host takes its turn rather than asking each if it is done.
const FEW_HOLDERS: usize = 4;

#[derive(Default)]
pub(crate) struct Hazards {
    allocations: HashMap<u64, Usage>,
    /// Empty between calls, and kept for its capacity.
    revoked: Vec<Interval>,
}

/// The ranges of one allocation that are read, and then those that are written.
#[derive(Default)]
struct Usage([Intervals; 2]);

/// Who is asking what it must follow.
#[derive(Clone, Copy, PartialEq, Eq)]
enum User {
    Program(ProgramId),
    Operation,
    Host,
}

/// Whether later work must know of `point`. A finished ticket may still have a fault to pass on.
fn matters(streams: &Streams, point: TimelinePoint) -> bool {
    point.number > 0 && {
        let stream = &streams[point.stream];
        !stream.is_done(point.number) || stream.faults.has_failed(point.number)
    }
}

impl Intervals {
    /// Leaves the ticket `point` on `range`.
    fn note(&mut self, streams: &Streams, range: Range<usize>, point: TimelinePoint) {
        self.insert(Interval { range, holder: Holder::Stream(point.stream), number: point.number });
        self.sweep_if_due(|interval| interval.ticket().is_none_or(|at| matters(streams, at)));
    }
}

impl Hazards {
    /// Revokes the claims that conflict with `used`, and adds what it must follow to `after`.
    /// Returns the set that `used` belongs in.
    fn follow(
        &mut self,
        (streams, programs): (&Streams, &mut Programs),
        used: &Use,
        user: User,
        after: &mut After,
    ) -> &mut Intervals {
        // Later work will follow this write, and through it all that the write follows. Without
        // this, each of N writers would wait for all before it. The host passes no fault on, so
        // it stands in for nobody.
        let stands_for = |range: &Range<usize>| {
            let covers = used.range.start <= range.start && range.end <= used.range.end;
            used.writes && user != User::Host && covers
        };
        let mut stays_after_following = |range: &Range<usize>, point| {
            let matters = matters(streams, point);
            if matters {
                after.add(point);
            }
            matters && !stands_for(range)
        };
        let Usage(sets) = self.allocations.entry(used.resource).or_default();
        for writes in [false, true].into_iter().filter(|&writes| writes || used.writes) {
            let set = &mut sets[usize::from(writes)];
            set.retain_overlapping(&used.range, |interval| match interval.holder {
                Holder::Stream(stream) => {
                    let point = TimelinePoint { stream, number: interval.number };
                    stays_after_following(&interval.range, point)
                }
                Holder::Program(id) if user == User::Program(id) => true,
                Holder::Program(_) => {
                    self.revoked.push(interval.clone());
                    false
                }
            });
            while let Some(Interval { range, holder: Holder::Program(id), .. }) = self.revoked.pop()
            {
                let program = &mut programs[id];
                program.claims.revoke(used.resource, &range, writes);
                if stays_after_following(&range, program.last) {
                    set.note(streams, range, program.last);
                }
            }
        }
        &mut sets[usize::from(used.writes)]
    }

    /// Orders a use by the operation that ends with `point`.
    pub fn order_operation(
        &mut self,
        (streams, programs): (&Streams, &mut Programs),
        used: &Use,
        point: TimelinePoint,
        after: &mut After,
    ) {
        if !used.range.is_empty() {
            let set = self.follow((streams, programs), used, User::Operation, after);
            set.note(streams, used.range.clone(), point);
        }
    }

    /// What a host access must follow. If it goes ahead, [`Hazards::note_host`] comes next.
    pub fn before_host(&mut self, streams: &Streams, programs: &mut Programs, used: &Use) -> After {
        let mut after = After::NOTHING;
        if !used.range.is_empty() {
            self.follow((streams, programs), used, User::Host, &mut after);
        }
        after.tidy(None);
        after
    }

    /// Makes later work follow the host access that ends with `point`.
    pub fn note_host(&mut self, streams: &Streams, used: &Use, point: TimelinePoint) {
        if !used.range.is_empty() {
            let Usage(sets) = self.allocations.entry(used.resource).or_default();
            sets[usize::from(used.writes)].note(streams, used.range.clone(), point);
        }
    }

    /// Orders a program's next launch, by taking the claims that it does not hold.
    pub fn order_launch(
        &mut self,
        (streams, programs): (&Streams, &mut Programs),
        id: ProgramId,
        after: &mut After,
    ) {
        if programs[id].claims.are_held() {
            return;
        }
        // Taken out, because revoking changes the other programs.
        let (mut claims, last) = (std::mem::take(&mut programs[id].claims), programs[id].last);
        claims.apply_changes(|outdated| self.give_up(streams, outdated, id, last));
        claims.take_back(|used| {
            let set = self.follow((streams, programs), &used, User::Program(id), after);
            set.insert(Interval { range: used.range, holder: Holder::Program(id), number: 0 });
        });
        programs[id].claims = claims;
    }

    /// Ends the claims of a program that will not be launched again.
    pub fn release(&mut self, streams: &Streams, programs: &mut Programs, id: ProgramId) {
        let program = &mut programs[id];
        let claims = std::mem::take(&mut program.claims);
        claims.held().for_each(|used| self.give_up(streams, used, id, program.last));
    }

    /// Replaces a claim by the ticket of the program's `last` launch.
    fn give_up(&mut self, streams: &Streams, used: Use, id: ProgramId, last: TimelinePoint) {
        let Usage(sets) = self.allocations.get_mut(&used.resource).expect("it is claimed");
        let set = &mut sets[usize::from(used.writes)];
        set.remove(&used.range, Holder::Program(id));
        if matters(streams, last) {
            set.note(streams, used.range, last);
        }
    }

    /// Whether nothing unfinished conflicts with `used`, as far as a quick look can tell.
    #[inline]
    pub fn is_uncontested(&self, streams: &Streams, programs: &Programs, used: &Use) -> bool {
        let Some(Usage([reads, writes])) = self.allocations.get(&used.resource) else {
            return true;
        };
        let (mut asked, mut count) = (None, 0);
        let mut has_finished = |interval: &Interval| {
            let point = match interval.holder {
                Holder::Stream(stream) => TimelinePoint { stream, number: interval.number },
                Holder::Program(id) => programs[id].last,
            };
            count += usize::from(asked.replace(point) != Some(point));
            count <= FEW_HOLDERS && streams.is_done(point)
        };
        writes.all_overlapping(&used.range, &mut has_finished)
            && (!used.writes || reads.all_overlapping(&used.range, &mut has_finished))
    }

    /// Forgets an allocation that nothing can use any more.
    pub fn forget(&mut self, allocation: u64) {
        self.allocations.remove(&allocation);
    }
}
