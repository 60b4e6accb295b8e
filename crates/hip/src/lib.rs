//! HIP's C ABI over the engine: it checks handles and pointers, and translates each call.
//!
//! Locks are taken in this order: the captures, an exec, a graph, its child graphs, and then any
//! one of the tables. No user code runs under a table's lock, and no lock is held while a call waits
//! for a stream.

#![expect(non_snake_case, reason = "the exported names are HIP's")]

mod abi;
mod error;
mod handle;
mod pointer;
mod settings;

mod call;
mod context;

mod check;
mod code;
mod device;
mod driver_context;
mod graph;
mod memory;
mod stream;

mod api;
