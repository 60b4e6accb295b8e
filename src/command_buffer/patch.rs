//! One node's change, on its way from an update to the launch that applies it.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::kernarg::KernargBlock;

/// A node's use of a range of bytes, or of a closure.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Use {
    pub resource: u64,
    pub range: Range<usize>,
    pub writes: bool,
}

/// Keeps alive all that a node's packets point at, and says what they touch.
pub(crate) trait Footprint: Any + Send + Sync {
    /// Visits the uses that other execs, streams and the host could conflict with.
    fn for_each_use(&self, visit: &mut dyn FnMut(Use));

    /// Like `for_each_use`, but gives a block of a matrix row by row, and not with all between.
    fn for_each_exact_use(&self, visit: &mut dyn FnMut(Use)) {
        self.for_each_use(visit);
    }

    fn is_enabled(&self) -> bool;

    /// Lets go of all that it keeps alive, so that only its memory is left, to be used again.
    fn clear(&mut self) {}
}

pub(crate) struct Patch {
    pub node: u32,
    /// Words rather than packets, because over-aligned allocations are slow.
    pub packets: SmallVec<[[u64; 8]; 1]>,
    /// The node's new version until a launch takes the patch, and its old version after.
    pub footprint: Arc<dyn Footprint>,
    /// Whether the two versions differ in what they use.
    pub moves: bool,
    /// The old arguments, free once the launch that takes the patch has finished.
    pub stale_kernarg: KernargBlock,
}
