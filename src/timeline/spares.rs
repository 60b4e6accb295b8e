//! The memory that a program's finished updates leave, for its next ones to use.

use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Retained;
use crate::command_buffer::{Footprint, Patch};
use crate::sync::lock;

/// The most of anything that is kept. An update and a wait, again and again, need two.
const KEPT: usize = 4;
/// A list with room for more patches than this is from a whole update, and is not kept.
const MOST_PATCHES: usize = 4096;

/// Only its exec and the retirement of that exec's launches lock it, and no destructor runs then.
#[derive(Default)]
pub(crate) struct Spares(Mutex<FreeLists>);

#[derive(Default)]
struct FreeLists {
    retained: SmallVec<[Box<Retained>; KEPT]>,
    /// Cleared versions that nobody else has, for each node that has asked for one.
    versions: HashMap<u32, SmallVec<[Arc<dyn Footprint>; KEPT]>>,
}

impl FreeLists {
    fn keep(&mut self, node: u32, version: Arc<dyn Footprint>) {
        if let Some(versions) = self.versions.get_mut(&node).filter(|kept| kept.len() < KEPT) {
            versions.push(version);
        }
    }
}

/// Makes `version` let go of its buffers and its function, if nobody else has it.
fn clear(version: &mut Arc<dyn Footprint>) -> bool {
    Arc::get_mut(version).map(Footprint::clear).is_some()
}

impl Spares {
    pub fn take_version(&self, node: u32) -> Option<Arc<dyn Footprint>> {
        lock(&self.0).versions.entry(node).or_default().pop()
    }

    /// Takes a version that `node` no longer has.
    pub fn give_version(&self, node: u32, mut version: Arc<dyn Footprint>) {
        if clear(&mut version) {
            lock(&self.0).keep(node, version);
        }
    }

    /// For a launch of the program. It comes back here at retirement.
    pub fn take_retained(self: &Arc<Self>) -> Box<Retained> {
        let mut retained = lock(&self.0).retained.pop().unwrap_or_default();
        retained.spares = Some(Arc::clone(self));
        retained
    }
}

impl Retained {
    /// Drops all that it holds, and leaves the memory to its program if that wants it.
    pub(super) fn release(mut self: Box<Self>) {
        let Some(spares) = self.spares.take() else { return };
        self.recycle_kernargs();
        let mut patches = std::mem::take(&mut self.patches);
        *self = Self::default();
        if patches.capacity() > MOST_PATCHES {
            return;
        }
        patches.retain_mut(|patch| clear(&mut patch.footprint));
        let mut lists = lock(&spares.0);
        patches.drain(..).for_each(|Patch { node, footprint, .. }| lists.keep(node, footprint));
        if lists.retained.len() < KEPT {
            self.patches = patches;
            lists.retained.push(self);
        }
    }
}
