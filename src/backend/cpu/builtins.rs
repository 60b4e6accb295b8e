//! The CPU device's fills and copies.

use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use crate::aql::Packet;
use crate::backend::{BUILTIN_GROUP_BYTES, Builtin, Transfer};
use crate::image::{Code, Verdict};

/// In the order of [`Builtin`].
pub(super) fn all() -> [Code; 4] {
    fn code<const KIND: u8>(name: &str) -> Code {
        Code::new(name, only_group::<KIND>, groups::<KIND>)
    }
    [
        code::<{ Builtin::FillAligned as u8 }>("fill"),
        code::<{ Builtin::Fill as u8 }>("fill"),
        code::<{ Builtin::Copy as u8 }>("copy"),
        code::<{ Builtin::Copy as u8 }>("copy"),
    ]
}

unsafe fn only_group<const KIND: u8>(code: *const Code, packet: &Packet, _: *const u8) -> Verdict {
    // SAFETY: the same contract.
    unsafe { groups::<KIND>(code, packet, 0..1) }
}

#[inline]
unsafe fn groups<const KIND: u8>(_: *const Code, packet: &Packet, groups: Range<u32>) -> Verdict {
    // SAFETY: the packet was bound for a builtin, so it has a `Transfer` between two live ranges
    // that do not overlap. Each workgroup writes only its own part.
    let (part, start, source) = unsafe {
        let transfer: Transfer = *Code::args_of(packet).cast();
        let start = groups.start as usize * BUILTIN_GROUP_BYTES;
        let end = transfer.target_bytes.min(groups.end as usize * BUILTIN_GROUP_BYTES);
        let part = with_exposed_provenance_mut::<u8>(transfer.target + start);
        let source = with_exposed_provenance::<u8>(transfer.source);
        let source = std::slice::from_raw_parts(source, transfer.source_bytes);
        (std::slice::from_raw_parts_mut(part, end - start), start, source)
    };
    if KIND == Builtin::Copy as u8 {
        part.copy_from_slice(&source[start..][..part.len()]);
    } else if KIND == Builtin::FillAligned as u8 {
        bytemuck::cast_slice_mut(part).fill(bytemuck::pod_read_unaligned::<[u64; 2]>(source));
    } else {
        repeat(part, source, start % source.len());
    }
    None
}

/// Fills `part` with `pattern`, beginning at its byte `phase`.
fn repeat(part: &mut [u8], pattern: &[u8], phase: usize) {
    let period = pattern[phase..].iter().chain(&pattern[..phase]);
    part.iter_mut().zip(period).for_each(|(byte, from)| *byte = *from);
    let mut filled = pattern.len();
    while filled < part.len() {
        let more = filled.min(part.len() - filled);
        part.copy_within(..more, filled);
        filled += more;
    }
}
