//! Finds all that is ordered after an operation, at a cost that follows what it finds.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use hashbrown::HashSet;
use smallvec::SmallVec;

use crate::timeline::op::Op;
use crate::timeline::stream_state::Streams;
use crate::timeline::{StreamId, TimelinePoint};

/// Where an unretired operation is, for as long as the lock is held.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct OpRef {
    pub(super) stream: StreamId,
    position: usize,
}

/// The operations of other streams that wait for one stream's tickets: each ticket's number, in
/// order, with the last ticket of an operation that waits for it.
#[derive(Default)]
pub(super) struct Dependents(VecDeque<(u64, TimelinePoint)>);

impl Dependents {
    /// Also forgets those that waited for the tickets up to `done`, which can no longer fail.
    fn add(&mut self, number: u64, dependent: TimelinePoint, done: u64) {
        while self.0.pop_front_if(|(awaited, _)| *awaited <= done).is_some() {}
        if number > done {
            let position = self.0.partition_point(|&(awaited, _)| awaited <= number);
            self.0.insert(position, (number, dependent));
        }
    }

    fn of(&self, numbers: RangeInclusive<u64>) -> impl Iterator<Item = TimelinePoint> {
        let first = self.0.partition_point(|(awaited, _)| awaited < numbers.start());
        let end = self.0.partition_point(|(awaited, _)| awaited <= numbers.end());
        self.0.range(first..end).map(|&(_, dependent)| dependent)
    }
}

impl Streams {
    pub(super) fn find(&self, point: TimelinePoint) -> Option<OpRef> {
        let position = self[point.stream].position_of(point.number)?;
        Some(OpRef { stream: point.stream, position })
    }

    pub(super) fn newest(&self, stream: StreamId) -> OpRef {
        OpRef { stream, position: self[stream].ops.len() - 1 }
    }

    pub(super) fn op(&self, at: OpRef) -> &Op {
        &self[at.stream].ops[at.position]
    }

    /// The first ticket that fails with an operation. Event records that are published stand.
    pub(super) fn first_to_fail(&self, at: OpRef) -> u64 {
        let op = self.op(at);
        (self[at.stream].tickets.published + 1).clamp(op.first_ticket, op.last_ticket)
    }

    /// Makes a new operation a dependent of what it follows on other streams.
    pub(super) fn note_prerequisites(&mut self, at: OpRef) {
        let op = self.op(at);
        let dependent = TimelinePoint { stream: at.stream, number: op.last_ticket };
        let elsewhere = op.prerequisites().filter(|point| point.stream != at.stream);
        for point in elsewhere.collect::<SmallVec<[_; 8]>>() {
            let stream = &mut self[point.stream];
            let done = stream.completed();
            stream.faults.dependents.add(point.number, dependent, done);
        }
    }

    /// `root` and the operations that are ordered after it, each after all that it follows.
    pub(super) fn with_dependents(&self, root: OpRef) -> Vec<OpRef> {
        enum Visit {
            Enter(OpRef),
            Leave(OpRef),
        }
        // Depth first: an operation is left after all its dependents.
        let (mut pending, mut entered) = (vec![Visit::Enter(root)], HashSet::new());
        let mut left = Vec::new();
        while let Some(visit) = pending.pop() {
            match visit {
                Visit::Enter(at) if entered.insert(at) => {
                    let stream = &self[at.stream];
                    let next = OpRef { position: at.position + 1, ..at };
                    let failing = self.first_to_fail(at)..=self.op(at).last_ticket;
                    let others =
                        stream.faults.dependents.of(failing).filter_map(|it| self.find(it));
                    let own = Some(next).filter(|next| next.position < stream.ops.len());
                    pending.push(Visit::Leave(at));
                    pending.extend(others.chain(own).map(Visit::Enter));
                }
                Visit::Enter(_) => {}
                Visit::Leave(at) => left.push(at),
            }
        }
        left.reverse();
        left
    }
}
