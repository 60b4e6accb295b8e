//! The CPU device's fills and copies.

use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::aql::Packet;
use crate::backend::{BUILTIN_GROUP_BYTES, Builtin, PitchedTransfer, Transfer};
use crate::command_buffer::{Code, Verdict};

/// In the order of [`Builtin`].
pub(super) fn all() -> [Code; 6] {
    fn code<const KIND: u8>(name: &str) -> Code {
        Code::new(name, only_group::<KIND>, groups::<KIND>)
    }
    [
        code::<{ Builtin::FillAligned as u8 }>("fill"),
        code::<{ Builtin::Fill as u8 }>("fill"),
        code::<{ Builtin::Copy as u8 }>("copy"),
        code::<{ Builtin::Copy as u8 }>("copy"),
        code::<{ Builtin::Pitched as u8 }>("pitched"),
        code::<{ Builtin::Pitched as u8 }>("pitched"),
    ]
}

unsafe fn only_group<const KIND: u8>(code: *const Code, packet: &Packet, _: *const u8) -> Verdict {
    // SAFETY: the packet was bound for this builtin, and has one workgroup.
    unsafe { groups::<KIND>(code, packet, 0..1) }
}

#[inline]
unsafe fn groups<const KIND: u8>(_: *const Code, packet: &Packet, groups: Range<u32>) -> Verdict {
    if KIND == Builtin::Pitched as u8 {
        // SAFETY: the packet was bound for this builtin.
        return unsafe { pitched(&*Code::args_of(packet).cast(), groups) };
    }
    // SAFETY: the packet was bound for a builtin that takes a `Transfer`.
    let transfer: Transfer = unsafe { *Code::args_of(packet).cast() };
    let start = groups.start as usize * BUILTIN_GROUP_BYTES;
    let len = transfer.target_bytes.min(groups.end as usize * BUILTIN_GROUP_BYTES) - start;
    let part = with_exposed_provenance_mut::<u8>(transfer.target + start);
    let source = with_exposed_provenance::<u8>(transfer.source);
    if KIND == Builtin::Copy as u8 {
        // SAFETY: both ranges are live, and each workgroup writes only its own part.
        unsafe { part.copy_from(source.add(start), len) };
        return None;
    }
    if KIND == Builtin::Fill as u8 && matches!(len, 4 | 8) && part.addr().is_multiple_of(len) {
        // SAFETY: the word is live and aligned, and the pattern is among the arguments.
        unsafe { store_word(part, len, from_raw_parts(source, transfer.source_bytes), start) };
        return None;
    }
    if KIND == Builtin::FillAligned as u8 {
        // SAFETY: as above.
        unsafe { fill_aligned(&transfer, start..start + len) };
        return None;
    }
    // SAFETY: as above, and the pattern is among the arguments.
    let (part, pattern) =
        unsafe { (from_raw_parts_mut(part, len), from_raw_parts(source, transfer.source_bytes)) };
    repeat(part, pattern, start % pattern.len());
    None
}

/// Fills one word by one store, since a wait for a value may be reading it.
///
/// # Safety
/// An aligned word of 4 or 8 `bytes` is at `word`.
unsafe fn store_word(word: *mut u8, bytes: usize, pattern: &[u8], start: usize) {
    let mut value = [0; 8];
    repeat(&mut value, pattern, start % pattern.len());
    let half = bytemuck::pod_read_unaligned(&value[..4]);
    // SAFETY: the caller vouches for the word. Release: pairs with `ValueWait::read`.
    unsafe {
        match bytes {
            4 => AtomicU32::from_ptr(word.cast()).store(half, Ordering::Release),
            _ => {
                AtomicU64::from_ptr(word.cast()).store(u64::from_ne_bytes(value), Ordering::Release)
            }
        }
    }
}

/// Does `bytes` of a [`Builtin::FillAligned`], as far as its target goes.
///
/// # Safety
/// The target and the pattern are live. `bytes` begins in the target, its ends are multiples of 16,
/// and nobody else is using it.
pub(super) unsafe fn fill_aligned(fill: &Transfer, bytes: Range<usize>) {
    let first = with_exposed_provenance_mut::<[u64; 2]>(fill.target + bytes.start);
    let units = (bytes.end.min(fill.target_bytes) - bytes.start) / size_of::<[u64; 2]>();
    // SAFETY: the target is aligned, these units of it are the caller's, and the pattern is one unit.
    unsafe {
        let pattern = with_exposed_provenance::<[u64; 2]>(fill.source).read_unaligned();
        from_raw_parts_mut(first, units).fill(pattern);
    }
}

/// # Safety
/// The transfer's boxes are live, and nobody else runs `groups`.
unsafe fn pitched(transfer: &PitchedTransfer, groups: Range<u32>) -> Verdict {
    let first_row = |group| transfer.rows().min(group as usize * transfer.rows_per_group());
    for [target, source] in
        (first_row(groups.start)..first_row(groups.end)).map(|r| transfer.row(r))
    {
        let (row, width) = (with_exposed_provenance_mut::<u8>(target), transfer.size[0]);
        // SAFETY: the boxes are live, and only this thread has these rows.
        unsafe {
            match transfer.source {
                0 => repeat(from_raw_parts_mut(row, width), &transfer.pattern, 0),
                _ => row.copy_from(with_exposed_provenance(source), width),
            }
        }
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
