//! A graph execution engine with HIP's model.
//!
//! Build or capture a [`Graph`] of kernels once. Instantiation turns it into an [`Exec`] of
//! ready-made 64-byte AQL packets, and each launch on a [`Stream`] replays them over a fixed pool
//! of queues with the fewest barriers.
//!
//! [`Device::cpu`] runs plain Rust functions as kernels on the CPU's cores, and [`Device::amd`] uses
//! an AMD GPU. Both run compiled HIP kernels from a [`Module`]. The AMD device is tested on a
//! simulated driver, and has not run on hardware.
//!
//! ```
//! use aqlgraph::{Device, Graph, Grid, Workgroup};
//!
//! // Called once per workgroup: `x` is the whole buffer, `y` this workgroup's own chunk.
//! fn axpy(wg: &Workgroup, a: f32, x: &[f32], y: &mut [f32]) {
//!     y.iter_mut().zip(&x[wg.items()]).for_each(|(y, x)| *y += a * x);
//! }
//!
//! fn main() -> aqlgraph::Result<()> {
//!     let device = Device::cpu()?;
//!     let (x, y) = (device.upload(&[1.0f32; 1024])?, device.zeros(1024)?);
//!     let (axpy, stream) = (device.kernel("axpy", axpy)?, device.stream()?);
//!
//!     let mut graph = Graph::new(&device);
//!     graph.fill(&y, 1.0)?; // Both nodes write `y`, so the edge is inferred.
//!     let node = graph.kernel(&axpy, Grid::items(1024, 256), (2.0, &x, y.chunks(256)))?;
//!     let mut exec = graph.instantiate()?; // The AQL packets are captured here, once.
//!     for _ in 0..100 {
//!         stream.launch(&exec)?; // Does not wait for the kernels.
//!     }
//!     exec.set_args(node, (5.0, &x, y.chunks(256)))?; // Launches in flight keep a = 2.
//!     stream.run(&exec)?; // Launches and waits.
//!     assert_eq!(y.to_vec()?, [6.0; 1024]);
//!     Ok(())
//! }
//! ```
//!
//! [`Param`] lists what a kernel may take. The manual is in the `docs` directory of the source.
//!
//! # Errors
//! Calls refuse bad input with an [`Error`] that names the cause, and do not panic on it. Besides
//! the [kinds](ErrorKind) that its own description implies, any call may give
//! [`Forked`](ErrorKind::Forked) in a child process, one that takes a handle
//! [`ForeignHandle`](ErrorKind::ForeignHandle), and one that waits
//! [`WouldDeadlock`](ErrorKind::WouldDeadlock) or the failure of the work that it waited for.
//! Kinds are stable; messages may change.

// Much of the engine is there for GPUs, and is not worth a condition on each part.
#![cfg_attr(not(feature = "amd"), allow(dead_code, unused_imports))]

// A module imports only from its own group and those above it.
mod backoff;
mod clock;
mod config;
mod error;
mod grid;
pub mod limits;
mod node_id;
mod pages;
mod process;
mod sync;
mod unique;

pub mod aql;
#[cfg(feature = "modules")]
mod code_object;
#[cfg(feature = "amd")]
mod discovery;
mod kernarg;
mod plan;
mod queue;
mod signal;

mod command_buffer;

mod profile;

mod backend;

mod timeline;

mod device;
mod profiler;

mod memory;

mod kernel;

mod action;

mod graph;

mod exec;

mod stream;

#[doc(hidden)]
pub mod raw;

/// The crate of [`Pod`](bytemuck::Pod), which the elements of buffers implement.
pub use bytemuck;

pub use action::NodeKind;
pub use command_buffer::Lanes;
pub use config::Config;
pub use device::Device;
pub use error::{Error, ErrorKind, Result};
pub use exec::{Exec, Lane, Placement, Plan};
pub use graph::{Edge, Graph, KernelNode, NodeInfo};
pub use grid::{Grid, Workgroup};
pub use kernel::{
    BufferArg, Kernel, KernelFn, Module, Number, Param, ParamAt, Shared, Signature, TaskFn,
    TaskResult, Tile, TileMut, Value, Window,
};
pub use memory::{Buffer, Chunks, Matrix, Tiles, Windows};
pub use node_id::NodeId;
pub use profile::{Profile, Record, Share};
pub use profiler::{LosslessProfiler, Profiler};
pub use stream::Stream;
pub use timeline::{Event, Flag, Stats, Ticket};

/// Runs the manual's examples as doc tests.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident = $path:literal,)+) => {$(
            #[doc = include_str!($path)]
            mod $name {}
        )+};
    }

    pages! {
        readme = "../README.md",
        capture = "../docs/capture.md",
        control_flow = "../docs/control-flow.md",
        errors = "../docs/errors.md",
        graphs = "../docs/graphs.md",
        kernels = "../docs/kernels.md",
        profiling = "../docs/profiling.md",
        real_time = "../docs/real-time.md",
        settings = "../docs/settings.md",
        streams = "../docs/streams.md",
        updates = "../docs/updates.md",
    }
}
