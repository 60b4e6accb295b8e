//! Races, rare orders of events, and inputs whose cost could grow faster than their size.

#[path = "../common/mod.rs"]
mod common;
#[expect(dead_code, reason = "the feature tests use the rest")]
#[path = "../features/rig.rs"]
mod rig;

mod heap;

mod cancel;
mod fills;
mod growth;
mod host_access;
mod poison;
mod ranges;
mod raw;
mod scratch;
mod user_errors;
mod values;
