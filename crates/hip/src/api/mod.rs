//! Every exported function. They check, convert and call, and hold no state.

pub mod code;
pub mod device;
pub mod errors;
pub mod graph;
pub mod lookup;
pub mod memory;
pub mod per_thread;
pub mod stream;
pub mod toolchain;
pub mod unsupported;
