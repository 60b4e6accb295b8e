//! The engine's innermost loop: a lane of nothing but dispatches of one workgroup each.

use super::processor::{report, run_only_group};
use crate::aql::Packet;
use crate::backend::{Client, Launch};
use crate::command_buffer::{Code, Verdict};

/// # Safety
/// `packets` are such dispatches of `launch`, which has not completed.
#[inline(always)]
pub(super) unsafe fn run(client: &dyn Client, launch: &Launch, packets: &[Packet]) {
    // SAFETY: each packet is a dispatch of one workgroup, and its launch has not completed.
    unsafe {
        match packets {
            [] => {}
            [only] => run_only_group(client, launch, only),
            _ => {
                let (last_run, verdict) = run_several(launch, packets);
                report(client, launch, last_run, verdict);
            }
        }
    }
}

/// Kept apart, so that all it needs stays in registers across the calls.
#[inline(never)]
unsafe fn run_several<'a>(launch: &Launch, mut packets: &'a [Packet]) -> (&'a Packet, Verdict) {
    let entry_of = |packet| (Code::of(packet), Code::args_of(packet));
    let (mut code, mut args) = entry_of(&packets[0]);
    while let [packet, next, ..] = packets {
        // Where a load may not pass an earlier store, as on many virtual machines, reading ahead
        // takes these off the path from one kernel's last store to the next one's first.
        let ahead = entry_of(next);
        if ahead.0 == code {
            // SAFETY: the launch keeps the kernel and the arguments that were bound for it.
            let (ran, verdict) =
                unsafe { ((*code).run_repeats)(code, packets, launch.failure_flag()) };
            if verdict.is_some() || ran == packets.len() || launch.is_failed() {
                return (&packets[ran - 1], verdict);
            }
            (packets, (code, args)) = (&packets[ran..], entry_of(&packets[ran]));
        } else {
            // SAFETY: as above.
            let verdict = unsafe { ((*code).run_only_group)(code, packet, args) };
            if verdict.is_some() || launch.is_failed() {
                return (packet, verdict);
            }
            (packets, (code, args)) = (&packets[1..], ahead);
        }
    }
    // SAFETY: as above.
    (&packets[0], unsafe { ((*code).run_only_group)(code, &packets[0], args) })
}
