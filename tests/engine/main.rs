//! The engine's core, from packets to launches, tested through its public interface.

#[path = "../common/mod.rs"]
mod common;

mod plan_check;
mod recipe;
mod support;

mod barriers;
mod errors;
mod fills;
mod inference;
mod packets;
mod random_graphs;
mod repeats;
mod replay;
mod rings;
mod scheduling;
mod send_sync;
mod settings;
mod shapes;
mod signals;
mod threads;
