//! The engine's parts, for this project's own crates and benchmarks. It may change in any release.
//!
//! [`Work`] over plain addresses declares no accesses, so only explicit edges and streams order it.

mod memory;
mod order;
mod structure;
mod work;

pub use memory::{
    Memory, Registration, can_reach, copy, free_bytes, gpu_facts, is_lost, load, properties,
    set_grain, set_stack_bytes, share_with_peers, stack_bytes, variable,
};
pub use order::{
    backlog_visits, check_may_wait, check_process, follow, has_room, outcome, release_after,
    try_launch, try_launch_unticketed, wait_for_room, wake_ups, without_limit,
};
pub use structure::{
    add_if, add_switch, add_while, clone_apart, dependencies, dependents, end_capture, has_edge,
    set_child, unjoined, update,
};
pub use work::{RawKernel, Work};

pub use crate::action::Region;
#[cfg(feature = "amd")]
pub use crate::backend::amd::{GpuInfo, gpus};
pub use crate::backend::{GpuFacts, Grain, KernelLayout, MemoryKind, Properties, Registers};
#[cfg(feature = "modules")]
pub use crate::code_object::Target;
#[cfg(feature = "modules")]
pub use crate::code_object::bundle::image_at;
pub use crate::command_buffer::Resources;
pub use crate::config::{Setting, settings};
#[cfg(feature = "amd")]
pub use crate::discovery::{Discovered, discover, visible};
pub use crate::profile::{
    CsvRow, CsvWriter, TRACE_CLOSING, TRACE_OPENING, TRACE_VERSION, trace_path,
};
pub use crate::queue::{Batch, Ring};
pub use crate::signal::Signal;
pub use crate::stream::{Frontier, Frontiers};
pub use crate::timeline::{ValueTest, ValueWait};
