//! The engine's innermost loop: a lane of nothing but dispatches of one workgroup each.

use super::turn::{report, run_only_group};
use crate::aql::Packet;
use crate::backend::{Client, Launch};
use crate::image::{Code, Verdict};

/// # Safety
/// `packets` are such dispatches of `launch`, which has not completed.
#[inline(always)]
pub(super) unsafe fn run(client: &dyn Client, launch: &Launch, packets: &[Packet]) {
    // SAFETY: the caller's promise.
    unsafe {
        match packets {
            [] => {}
            [only] => run_only_group(client, launch, only),
            [first, rest @ ..] => {
                let (last_run, verdict) = run_several(launch, first, rest);
                report(client, launch, last_run, verdict);
            }
        }
    }
}

/// Kept apart, so that all it needs stays in registers across the calls.
#[inline(never)]
unsafe fn run_several<'a>(
    launch: &Launch,
    mut packet: &'a Packet,
    rest: &'a [Packet],
) -> (&'a Packet, Verdict) {
    let (mut code, mut args) = (Code::of(packet), Code::args_of(packet));
    for next in rest {
        // Where a load may not pass an earlier store, as on many virtual machines, reading ahead
        // takes these off the path from one kernel's last store to the next one's first.
        let ahead = (Code::of(next), Code::args_of(next));
        // SAFETY: the launch keeps the kernel and the arguments that were bound for it.
        let verdict = unsafe { ((*code).run_only_group)(code, packet, args) };
        if verdict.is_some() || launch.is_failed() {
            return (packet, verdict);
        }
        (packet, (code, args)) = (next, ahead);
    }
    // SAFETY: as above.
    (packet, unsafe { ((*code).run_only_group)(code, packet, args) })
}
