//! What users can do with streams, graphs and execs, and what they are told when they misuse them.

#[path = "../common/mod.rs"]
mod common;
mod rig;

mod callbacks;
mod capture;
mod chains;
mod claims;
mod control_flow;
mod editing;
mod events;
mod failure;
mod futures;
mod host_access;
mod limits;
mod matrices;
mod node_kinds;
mod overlap;
mod own_memory;
mod parameters;
mod real_time;
mod replay;
mod scratch;
mod streams;
mod updates;
mod whole_updates;
