//! What must this work follow? Work follows earlier work whose bytes overlap its own, if either
//! side writes them.
//!
//! For each allocation there is a set of the ranges that are read, and one of those that are
//! written. Each range has a *holder*: a ticket, or a program's [claim](Claims). A claim stands for
//! the program's latest launch, whichever that is, so a replay that nobody disturbs looks at no
//! allocation. Conflicting work *revokes* the claim, which leaves that launch's ticket in its
//! place, and the program takes the claim back at its next launch.

mod bytes;
mod claims;
pub(super) mod epoch;
mod intervals;

use hashbrown::HashMap;
use smallvec::SmallVec;

use self::bytes::Bytes;
use self::claims::Claim;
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
    /// Empty. It takes the place of a program's claims while those are being taken back.
    placeholder: Claims,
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
#[inline]
fn matters(streams: &Streams, point: TimelinePoint) -> bool {
    point.number > 0 && {
        let stream = &streams[point.stream];
        !stream.is_done(point.number) || stream.faults.has_failed(point.number)
    }
}

impl Usage {
    /// Revokes the claims that conflict with a use of `bytes`, and adds what it must follow to
    /// `after`.
    #[inline(always)]
    fn follow(
        &mut self,
        (streams, programs): (&Streams, &mut Programs),
        (allocation, bytes, writes): (u64, &Bytes, bool),
        user: User,
        after: &mut After,
    ) {
        // Later work will follow a write, and through it all that the write follows. Without this,
        // each of N writers would wait for all before it. The host passes no fault on, so it stands
        // in for nobody.
        let may_stand_in = writes && user != User::Host;
        let mut left = SmallVec::<[_; 2]>::new();
        for is_written in [true, false].into_iter().take(1 + usize::from(writes)) {
            self.0[usize::from(is_written)].retain_overlapping(
                bytes,
                #[inline(always)]
                |interval| {
                    let point = match interval.holder {
                        Holder::Stream(stream) => TimelinePoint { stream, number: interval.number },
                        Holder::Program(id) if user == User::Program(id) => return true,
                        Holder::Program(id) => {
                            programs[id].claims.revoke(allocation, &interval.bytes, is_written);
                            programs[id].last
                        }
                    };
                    if !matters(streams, point) {
                        return false;
                    }
                    after.add(point);
                    let stays = !(may_stand_in && bytes.contains(&interval.bytes));
                    let was_claim = interval.ticket().is_none();
                    // A write stands in for just its part of a larger use.
                    if stays
                        && may_stand_in
                        && !was_claim
                        && let Some(sides) = interval.bytes.around(bytes)
                    {
                        left.extend(sides.map(|side| (side, is_written, point)));
                        return false;
                    }
                    if stays && was_claim {
                        left.push((interval.bytes.clone(), is_written, point));
                    }
                    stays && !was_claim
                },
            );
        }
        while let Some((bytes, writes, point)) = left.pop() {
            self.note(streams, bytes, writes, point);
        }
    }

    /// Leaves the ticket `point` on `bytes`.
    fn note(&mut self, streams: &Streams, bytes: Bytes, writes: bool, point: TimelinePoint) {
        let set = &mut self.0[usize::from(writes)];
        set.insert(Interval { bytes, holder: Holder::Stream(point.stream), number: point.number });
        set.sweep_if_due(|interval| interval.ticket().is_none_or(|at| matters(streams, at)));
    }

    /// Replaces a claim by the ticket of the program's `last` launch.
    fn give_up(&mut self, streams: &Streams, claim: &Claim, id: ProgramId, last: TimelinePoint) {
        self.0[usize::from(claim.writes)].remove(&claim.bytes, Holder::Program(id));
        if matters(streams, last) {
            self.note(streams, claim.bytes.clone(), claim.writes, last);
        }
    }
}

#[inline]
fn bytes_of(used: &Use) -> Option<Bytes> {
    (!used.range.is_empty()).then(|| Bytes::solid(used.range.clone()))
}

impl Hazards {
    #[inline(always)]
    fn usage(&mut self, allocation: u64) -> &mut Usage {
        self.allocations.entry(allocation).or_default()
    }

    /// Orders a use by the operation that ends with `point`.
    pub fn order_operation(
        &mut self,
        (streams, programs): (&Streams, &mut Programs),
        used: &Use,
        point: TimelinePoint,
        after: &mut After,
    ) {
        let Some(bytes) = bytes_of(used) else { return };
        let (usage, asked) = (self.usage(used.resource), (used.resource, &bytes, used.writes));
        usage.follow((streams, programs), asked, User::Operation, after);
        usage.note(streams, bytes, used.writes, point);
    }

    /// What a host access must follow. If it goes ahead, [`Hazards::note_host`] comes next.
    #[inline]
    pub fn before_host(&mut self, streams: &Streams, programs: &mut Programs, used: &Use) -> After {
        let mut after = After::NOTHING;
        if let Some(bytes) = bytes_of(used) {
            let asked = (used.resource, &bytes, used.writes);
            self.usage(used.resource).follow((streams, programs), asked, User::Host, &mut after);
        }
        after.tidy(None);
        after
    }

    /// Makes later work follow the host access that ends with `point`.
    pub fn note_host(&mut self, streams: &Streams, used: &Use, point: TimelinePoint) {
        if let Some(bytes) = bytes_of(used) {
            self.usage(used.resource).note(streams, bytes, used.writes, point);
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
        let (Self { allocations, placeholder: claims }, last) = (self, programs[id].last);
        std::mem::swap(claims, &mut programs[id].claims);
        claims.recheck(|allocation, claimed| {
            let usage = allocations.entry(allocation).or_default();
            claimed.refresh(|outdated| usage.give_up(streams, outdated, id, last));
            claimed.take_back(|&Claim { ref bytes, writes, .. }| {
                let asked = (allocation, bytes, writes);
                usage.follow((streams, programs), asked, User::Program(id), after);
                let claim =
                    Interval { bytes: bytes.clone(), holder: Holder::Program(id), number: 0 };
                usage.0[usize::from(writes)].insert(claim);
            });
        });
        std::mem::swap(claims, &mut programs[id].claims);
    }

    /// Ends the claims of a program that will not be launched again.
    pub fn release(&mut self, streams: &Streams, programs: &Programs, id: ProgramId) {
        let program = &programs[id];
        for (allocation, claim) in program.claims.held() {
            self.usage(allocation).give_up(streams, claim, id, program.last);
        }
    }

    /// Whether nothing unfinished conflicts with `used`, as far as a quick look can tell.
    #[inline]
    pub fn is_uncontested(&self, streams: &Streams, programs: &Programs, used: &Use) -> bool {
        let Some((Usage([reads, writes]), bytes)) =
            self.allocations.get(&used.resource).zip(bytes_of(used))
        else {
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
        writes.all_overlapping(&bytes, &mut has_finished)
            && (!used.writes || reads.all_overlapping(&bytes, &mut has_finished))
    }

    /// Forgets an allocation that nothing can use any more.
    pub fn forget(&mut self, allocation: u64) {
        self.allocations.remove(&allocation);
    }
}
