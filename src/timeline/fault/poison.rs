//! The ranges that failed work should have written. Reading one reports the fault.
//!
//! The ranges stand as they will once all that has been submitted is over. A host access that has
//! to wait sees an earlier moment. So it looks when it takes its turn, and is then told of older
//! work that fails while it waits.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::outcome::RootFailure;
use super::ranges::{Piece, PoisonedRanges};
use crate::command_buffer::{Footprint, Use};
use crate::error::Result;
use crate::timeline::op::Op;

/// What the host means to do with a range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    /// Sees the contents, so a fault in them is reported.
    Inspect,
    /// Replaces the contents, and any fault with them.
    Overwrite,
}

#[derive(Default)]
pub(super) struct Poison {
    ranges: PoisonedRanges,
    /// The oldest first.
    waiting: Vec<WaitingAccess>,
    version: u64,
}

struct WaitingAccess {
    number: u64,
    used: Use,
    intent: Intent,
    found: Option<Arc<RootFailure>>,
}

/// The [epochs](crate::timeline::hazard::epoch) of the oldest and the newest of some operations.
#[derive(Clone, Copy)]
pub(super) struct Epochs {
    oldest: u64,
    pub(super) newest: u64,
}

impl Epochs {
    pub fn of(op: &Op) -> Self {
        Self { oldest: op.epoch, newest: op.epoch }
    }
}

fn for_each_write(node: &dyn Footprint, mut visit: impl FnMut(Use)) {
    if node.is_enabled() {
        node.for_each_exact_use(&mut |used| {
            if used.writes && !used.range.is_empty() {
                visit(used);
            }
        });
    }
}

impl Poison {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.allocations().len() == 0
    }

    /// Changes whenever the ranges do.
    pub fn version(&self) -> u64 {
        self.version
    }

    #[inline]
    pub fn allocations(&self) -> impl ExactSizeIterator<Item = u64> {
        self.ranges.allocations()
    }

    #[inline]
    pub fn is_in(&self, allocation: u64) -> bool {
        !self.is_empty() && self.ranges.has(allocation)
    }

    /// Poisons what `node` writes, less what a newer host access is waiting to overwrite.
    pub fn spread(&mut self, node: &dyn Footprint, root: &Arc<RootFailure>, epochs: Epochs) {
        for_each_write(node, |Use { resource: allocation, range, .. }| {
            let mut parts: SmallVec<[_; 2]> = smallvec![range];
            for access in self.waiting.iter_mut().filter(|it| it.used.resource == allocation) {
                let (start, end) = (access.used.range.start, access.used.range.end);
                let overlaps = parts.iter().any(|part| part.start.max(start) < part.end.min(end));
                match access.intent {
                    Intent::Inspect if overlaps && epochs.oldest < access.number => {
                        access.found = Some(Arc::clone(root));
                    }
                    Intent::Overwrite if overlaps && epochs.newest < access.number => {
                        parts = (parts.iter())
                            .flat_map(|p| [p.start..p.end.min(start), p.start.max(end)..p.end])
                            .filter(|part| !part.is_empty())
                            .collect();
                    }
                    _ => {}
                }
            }
            for range in parts {
                self.restore(Piece { allocation, range, root: Arc::clone(root) });
            }
        });
    }

    pub fn restore(&mut self, piece: Piece) {
        self.ranges.insert(piece);
        self.version += 1;
    }

    fn lift(&mut self, used: &Use, mut lifted: impl FnMut(Piece)) {
        self.ranges.remove(used.resource, &used.range, |piece| {
            self.version += 1;
            lifted(piece);
        });
    }

    /// Lifts the poison from what `node` writes, unless poison fails the node: any that it reads,
    /// or any at all whose failure nobody has been told of.
    pub fn pass_through(
        &mut self,
        node: &dyn Footprint,
        mut lifted: impl FnMut(Piece),
    ) -> Result<(), Arc<RootFailure>> {
        let mut found = None;
        if node.is_enabled() {
            node.for_each_exact_use(&mut |used| {
                let fails = |root: &&Arc<RootFailure>| !used.writes || !root.is_reported();
                found = found.or_else(|| self.ranges.roots(used.resource, &used.range).find(fails));
            });
        }
        if let Some(root) = found {
            return Err(Arc::clone(root));
        }
        for_each_write(node, |used| self.lift(&used, &mut lifted));
        Ok(())
    }

    pub fn queue_access(&mut self, number: u64, used: &Use, intent: Intent) {
        if intent == Intent::Overwrite {
            self.lift(used, drop);
        }
        let found = self.ranges.roots(used.resource, &used.range).next().cloned();
        self.waiting.push(WaitingAccess { number, used: used.clone(), intent, found });
    }

    pub fn start_access(&mut self, number: u64) -> Result<()> {
        let position = self.waiting.partition_point(|access| access.number < number);
        self.waiting.remove(position).found.map_or(Ok(()), |root| Err(root.error().clone()))
    }

    pub fn forget(&mut self, allocation: u64) {
        self.ranges.forget(allocation);
    }
}
