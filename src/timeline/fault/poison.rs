//! The ranges that failed work should have written. Reading one reports the fault.
//!
//! The ranges stand as they will once all that has been submitted is over. A loan that has to wait
//! sees an earlier moment, so it looks when it begins, and is told of older work that fails later.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::outcome::RootFailure;
use super::ranges::PoisonedRanges;
use crate::command_buffer::{Footprint, Use};
use crate::error::Result;
use crate::timeline::hazard::host_access::Intent;
use crate::timeline::op::Op;

#[derive(Default)]
pub(in crate::timeline) struct Poison {
    all: PoisonedRanges,
    /// The part that fails device work too.
    unreported: PoisonedRanges,
    /// The oldest first.
    waiting: Vec<WaitingLoan>,
    version: u64,
}

struct WaitingLoan {
    number: u64,
    used: Use,
    intent: Intent,
    found: Option<Arc<RootFailure>>,
}

/// How many loans had begun when the oldest and the newest of some operations were submitted.
#[derive(Clone, Copy)]
pub(in crate::timeline) struct Age {
    pub oldest: u64,
    pub newest: u64,
}

impl Age {
    pub fn of(op: &Op) -> Self {
        Self { oldest: op.loans, newest: op.loans }
    }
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
        self.all.is_empty()
    }

    /// Changes whenever the ranges do.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn resources(&self) -> impl Iterator<Item = u64> {
        self.all.resources()
    }

    pub fn unreported_resources(&self) -> impl Iterator<Item = u64> {
        self.unreported.resources()
    }

    /// Poisons what `node` writes, less what a newer loan is waiting to overwrite.
    pub fn spread(&mut self, node: &dyn Footprint, root_failure: &Arc<RootFailure>, age: Age) {
        for_each_write(node, |Use { resource, range, .. }| {
            let mut parts: SmallVec<[_; 2]> = smallvec![range];
            for loan in self.waiting.iter_mut().filter(|loan| loan.used.resource == resource) {
                let (start, end) = (loan.used.range.start, loan.used.range.end);
                let overlaps = parts.iter().any(|part| part.start.max(start) < part.end.min(end));
                match loan.intent {
                    Intent::Inspect if overlaps && age.oldest < loan.number => {
                        loan.found = Some(Arc::clone(root_failure));
                    }
                    Intent::Overwrite if overlaps && age.newest < loan.number => {
                        parts = (parts.iter())
                            .flat_map(|p| [p.start..p.end.min(start), p.start.max(end)..p.end])
                            .filter(|part| !part.is_empty())
                            .collect();
                    }
                    _ => {}
                }
            }
            for part in &parts {
                self.all.insert(resource, part, root_failure);
                if !root_failure.is_reported() {
                    self.unreported.insert(resource, part, root_failure);
                }
            }
            self.version += 1;
        });
    }

    pub fn clear(&mut self, node: &dyn Footprint) {
        for_each_write(node, |used| self.clear_range(&used));
    }

    fn clear_range(&mut self, used: &Use) {
        if self.all.remove(used.resource, &used.range) {
            self.unreported.remove(used.resource, &used.range);
            self.version += 1;
        }
    }

    /// An unreported root failure in anything that `node` reads or writes.
    pub fn unreported_under(&self, node: &dyn Footprint) -> Option<&Arc<RootFailure>> {
        let mut found = None;
        if node.is_enabled() {
            node.for_each_use(&mut |used| {
                found = found.or_else(|| self.unreported.find(used.resource, &used.range));
            });
        }
        found
    }

    /// Catches up with root failures that have been reported.
    pub fn note_reports(&mut self) {
        self.unreported.retain(|root_failure| !root_failure.is_reported());
    }

    pub fn begin_loan(&mut self, number: u64, used: &Use, intent: Intent) {
        if intent == Intent::Overwrite {
            self.clear_range(used);
        }
        let found = self.all.find(used.resource, &used.range).cloned();
        self.waiting.push(WaitingLoan { number, used: used.clone(), intent, found });
    }

    /// The fault in what a loan sees, now that the work before it is over.
    pub fn end_wait(&mut self, number: u64) -> Result<()> {
        let position = self.waiting.partition_point(|loan| loan.number < number);
        self.waiting
            .remove(position)
            .found
            .map_or(Ok(()), |root_failure| Err(root_failure.error.clone()))
    }

    pub fn forget(&mut self, resource: u64) {
        self.all.forget(resource);
        self.unreported.forget(resource);
    }
}
