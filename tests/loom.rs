//! The engine's own lock-free code, compiled over loom's atomics, under every interleaving.
//!
//! The included files import `crate::sync` and `crate::aql`, which here are this crate's.

#[allow(dead_code, reason = "the models need only a part of it")]
#[path = "../src/signal/cell.rs"]
mod cell;
#[allow(dead_code, reason = "the models need only a part of it")]
#[path = "../src/queue/ring.rs"]
mod ring;
#[allow(dead_code, reason = "the models need only a part of it")]
#[path = "../src/backend/cpu/scheduler/slots.rs"]
mod slots;

use aqlgraph::aql;

#[path = "loom/sync.rs"]
mod sync;

#[path = "loom/publication.rs"]
mod publication;
#[path = "loom/signals.rs"]
mod signals;
#[path = "loom/wake_up.rs"]
mod wake_up;
