//! The engine's limits. Unless one says otherwise, input past it is refused at once, with
//! [`ErrorKind::LimitExceeded`](crate::ErrorKind::LimitExceeded).
//!
//! A later release may raise a limit, but never lowers one.

/// Nodes in a graph, with those of its child graphs and bodies. A handle holds a 24-bit index.
pub const MAX_NODES: usize = 1 << 24;

/// Explicit edges in a graph, with those of its child graphs and bodies.
pub const MAX_EDGES: usize = 1 << 28;

/// Levels of child graphs and bodies below a graph. Each level is a pass at instantiation.
pub const MAX_NESTING: usize = 64;

/// Work-items along one axis of a grid, and workgroups in all: packets hold 32 bits for each.
// With 32 bits, `usize::MAX` stands for a product that overflowed.
pub const MAX_GRID_ITEMS: usize = u32::MAX as usize - (usize::BITS == 32) as usize;

/// Work-items along one axis of a workgroup: packets hold 16 bits for each.
pub const MAX_WORKGROUP_ITEMS: usize = u16::MAX as usize;

/// Bytes in one node's arguments, as in HIP. A slice takes 16, and chunks take 24.
pub const MAX_ARGUMENT_BYTES: usize = 4096;

/// Bytes in an offload bundle or code object that is compressed, or passed without a length. One
/// whose headers claim more is an [`ErrorKind::InvalidCode`](crate::ErrorKind::InvalidCode).
pub(crate) const MAX_IMAGE_BYTES: usize = i32::MAX as usize;

/// Streams of one device, counting dropped ones that still have work.
pub const MAX_STREAMS: usize = 16_384;

/// Threads that run one device's host functions and callbacks. Further ones wait their turn.
pub const MAX_HOST_THREADS: usize = 256;

/// Paths of record nodes in a graph that complete independently of each other. Past this, an event
/// still notes its own time, but may be seen to complete only once an earlier record has.
pub(crate) const MAX_UNORDERED_RECORDS: usize = 256;

/// The largest [`Stream::upload`](crate::Stream::upload) that is staged. A larger one waits.
pub const MAX_STAGED_BYTES: usize = 1 << 20;

/// Queues in a device's pool.
pub(crate) const MAX_QUEUES: usize = 256;
