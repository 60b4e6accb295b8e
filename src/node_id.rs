use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

const INDEX_BITS: u32 = 24;

/// A handle to a node, valid in its graph, in clones of that graph, and in their execs.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let (mut graph, mut other) = (Graph::new(&device), Graph::new(&device));
/// let (first, second) = (graph.empty()?, graph.empty()?);
/// graph.add_edge(first, second)?;
/// assert!(other.add_edge(first, second).is_err());
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(NonZeroU64);

impl NodeId {
    /// Slab keys are reused, so a process-wide serial number tells their occupants apart.
    pub(crate) fn fresh(index: usize) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        debug_assert!(index < 1 << INDEX_BITS);
        // Relaxed, with no partner: only uniqueness matters.
        let serial = SERIAL.fetch_add(2, Ordering::Relaxed);
        Self(NonZeroU64::new(serial << INDEX_BITS | index as u64).expect("serials are odd"))
    }

    /// A small number, unique among the graph's present nodes. Without removals, it counts the
    /// nodes added before this one.
    pub fn index(self) -> usize {
        (self.0.get() & ((1 << INDEX_BITS) - 1)) as usize
    }
}

impl fmt::Debug for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.index())
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
