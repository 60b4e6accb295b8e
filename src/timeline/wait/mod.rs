//! Who is told when something is done: threads, futures, callbacks, and backlogged streams.
//!
//! # Why no wake-up is lost
//!
//! Before a thread sleeps on a ticket, it sets an alarm on the stream's signal, and then reads the
//! count with a read-modify-write. Completion changes the count the same way, and then reads the
//! alarm. One of the two comes second: either the waiter sees that it is done, or the completing
//! thread sees the alarm and wakes it. Backlogged streams are woken by the same alarms, each only
//! by what it waits for. Those that lack slots or signals wait in line for them.
//!
//! `tests/loom.rs` checks this.

pub(super) mod callbacks;
pub(super) mod host_pool;
pub(super) mod stalls;
pub(super) mod values;
pub(super) mod watch;

use super::hazard::epoch;
use crate::backend::UserCode;
use crate::error::{Result, refuse};

/// Refuses a wait that could never end, for work of this [`epoch`].
#[inline(always)]
pub(crate) fn check_may_wait(epoch: u64, what: &str) -> Result<()> {
    #[cold]
    fn refusal(what: &str) -> Result<()> {
        if UserCode::is_running() {
            refuse!(
                WouldDeadlock,
                "{what} would block inside a kernel, a host function or a callback"
            );
        }
        refuse!(
            WouldDeadlock,
            "{what} would wait for work that is newer than the enclosing `with` or `with_mut`"
        )
    }
    let is_refused =
        UserCode::is_running() || epoch::outermost_access().is_some_and(|access| epoch >= access);
    if is_refused { refusal(what) } else { Ok(()) }
}
