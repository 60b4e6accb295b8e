//! HIP's C ABI over the engine: it checks handles and pointers, and translates each call.
//!
//! `api` has every exported function, and holds no state. `runtime` finds the devices, and a
//! `context` is the state of one. Locks are taken in the order of `sync::Rank`. No lock is held
//! while a call waits for a stream or enters the system's loader.

#![expect(non_snake_case, reason = "the exported names are HIP's")]

mod abi;
mod error;
mod handle;
mod pointer;
mod settings;
mod sync;

mod call;
mod context;
mod runtime;

mod check;
mod code;
mod device;
mod driver_context;
mod graph;
mod memory;
mod stream;

mod api;
