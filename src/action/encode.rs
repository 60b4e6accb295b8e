//! An action as arguments and packets. Instantiation, updates and plain launches all use this.

use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Action, NodeKind, Subject};
use crate::aql::Packet;
use crate::backend::{
    BUILTIN_GROUP_BYTES, Backend, Builtin, EngineCopy, MemoryKind, PitchedTransfer, Transfer,
};
use crate::command_buffer::{Tag, condition_packet};
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::kernel::{Access, Function};
use crate::timeline::{Direct, DirectWork, StagingCopy};

/// The most packets that one node owns.
const MAX_PACKETS: usize = 3;

const FILL_UNIT: usize = 16;
/// A shorter fill is not worth splitting into a head, an aligned body and a tail.
const LEAST_ALIGNED_FILL: usize = 256;

/// A longer copy between the host and a GPU is left to a copy engine, as in AMD's HIP.
const MOST_KERNEL_COPY_BYTES: usize = 16 << 10;

/// One packet's share of a fill or a copy: its kernel, and its bytes within the target.
type Part = (Builtin, Range<usize>);

/// Where an exec has put its scratch buffers.
pub(crate) trait ScratchAddresses {
    fn address(&self, allocation: u64) -> usize;
}

/// For work outside a graph, which is refused if it uses scratch.
struct NoScratch;

impl ScratchAddresses for NoScratch {
    fn address(&self, _: u64) -> usize {
        unreachable!("only an exec has scratch")
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Encoder<'a> {
    pub backend: &'a dyn Backend,
    pub scratch: &'a dyn ScratchAddresses,
}

impl Action {
    /// Its one packet's arguments, if it is a fill or a copy of several rows.
    fn pitched(&self) -> Option<&PitchedTransfer> {
        match &self.subject {
            Subject::Untracked(untracked) if untracked.is_pitched() => Some(&untracked.transfer),
            _ => None,
        }
    }

    /// Where a fill or a copy writes and reads, given where its buffers are.
    fn ends(&self, address: impl Fn(&Access) -> usize) -> (usize, Option<usize>) {
        match &self.subject {
            Subject::Untracked(untracked) => {
                let PitchedTransfer { target, source, .. } = untracked.transfer;
                (target, Some(source).filter(|_| self.kind == NodeKind::Copy))
            }
            _ => (address(&self.accesses()[0]), self.accesses().get(1).map(address)),
        }
    }

    fn parts(&self) -> SmallVec<[Part; MAX_PACKETS]> {
        let len = self.row_bytes();
        let mut parts = match self.kind {
            NodeKind::Copy if self.is_for_host() => smallvec![(Builtin::HostCopy, 0..len)],
            NodeKind::Copy => smallvec![(Builtin::Copy, 0..len)],
            _ if len < LEAST_ALIGNED_FILL || !self.has_unit_pattern() => {
                smallvec![(Builtin::Fill, 0..len)]
            }
            _ => {
                // Scratch will be aligned, wherever it ends up.
                let (start, _) = self.ends(|a| a.allocation.address().unwrap_or(0) + a.range.start);
                let head = start.next_multiple_of(FILL_UNIT) - start;
                let tail = len - (len - head) % FILL_UNIT;
                SmallVec::from_buf([
                    (Builtin::Fill, 0..head),
                    (Builtin::FillAligned, head..tail),
                    (Builtin::Fill, tail..len),
                ])
            }
        };
        parts.retain(|(_, bytes)| bytes.start < bytes.end);
        parts
    }

    /// Its parts and, if there are several, one more that does it all where they have no room.
    fn transfers(&self) -> SmallVec<[Part; MAX_PACKETS + 1]> {
        let mut transfers: SmallVec<_> = self.parts().into_iter().collect();
        if transfers.len() > 1 {
            transfers.push((Builtin::Fill, 0..self.row_bytes()));
        }
        transfers
    }

    fn has_unit_pattern(&self) -> bool {
        FILL_UNIT.is_multiple_of(self.bound.bytes.len())
    }

    /// Two units of a short pattern, so that a part may begin at any byte of it.
    fn stored_pattern_len(&self) -> usize {
        if self.has_unit_pattern() { 2 * FILL_UNIT } else { self.bound.bytes.len() }
    }

    /// Whether it can be encoded in this many packets.
    #[inline]
    pub(crate) fn fits(&self, slots: usize) -> bool {
        slots > 0 || self.packet_count() == 0
    }

    /// How many packets it has when it is enabled and has room.
    #[inline]
    pub(crate) fn packet_count(&self) -> usize {
        match self.kind {
            NodeKind::Fill | NodeKind::Copy if self.pitched().is_some() => 1,
            NodeKind::Fill | NodeKind::Copy => self.parts().len(),
            NodeKind::WaitValue => 1,
            kind => {
                usize::from(kind.is_conditional() || matches!(self.subject, Subject::Function(..)))
            }
        }
    }

    #[inline]
    pub(crate) fn kernarg_size(&self) -> usize {
        match (&self.subject, self.kind) {
            (Subject::Function(Function::Native(native), _), _) => {
                native.kernel.layout().kernarg_bytes
            }
            _ if self.pitched().is_some() => size_of::<PitchedTransfer>(),
            (_, NodeKind::Fill | NodeKind::Copy) => {
                self.transfers().len() * size_of::<Transfer>() + self.stored_pattern_len()
            }
            (_, NodeKind::Host) => {
                self.staging_offset() + self.staging_copies().count() * size_of::<StagingCopy>()
            }
            _ => self.bound.bytes.len(),
        }
    }

    /// A host function's buffers that the host cannot see.
    fn staging_copies(&self) -> impl Iterator<Item = StagingCopy> {
        let is_hidden = |a: &&Access| a.param != Access::CLOSURE && !a.allocation.is_host_visible();
        self.accesses().iter().filter(is_hidden).map(|access| StagingCopy {
            offset: access.offset.into(),
            bytes: access.range.len(),
            pitch: access.pitch,
            writes: access.writes.into(),
        })
    }

    fn staging_offset(&self) -> usize {
        self.bound.bytes.len().next_multiple_of(align_of::<StagingCopy>())
    }

    /// The same as its packets, if it is a long copy between a GPU's memory and pinned memory.
    fn engine_copy(&self, encoder: &Encoder<'_>) -> Option<EngineCopy> {
        if self.kind != NodeKind::Copy || self.pitched().is_some() {
            return None;
        }
        let kind_of = |nth: usize| match &self.subject {
            Subject::Untracked(untracked) => untracked.kinds[nth],
            _ if self.accesses()[nth].allocation.is_host_visible() => Some(MemoryKind::Pinned),
            _ => Some(MemoryKind::Device),
        };
        let is_to_device = match [kind_of(0)?, kind_of(1)?] {
            [MemoryKind::Device, MemoryKind::Pinned] => true,
            [MemoryKind::Pinned, MemoryKind::Device] => false,
            _ => return None,
        };
        let (bytes, (target, source)) = (self.row_bytes(), self.ends(|it| encoder.address(it)));
        (bytes > MOST_KERNEL_COPY_BYTES).then_some(EngineCopy {
            target,
            source: source?,
            bytes,
            is_to_device,
        })
    }

    /// Whether it uses a buffer of the host's, or a stage, that the host will want back.
    fn holds_host_memory(&self) -> bool {
        match &self.subject {
            Subject::Untracked(untracked) => untracked.kept.is_some(),
            _ => self.accesses().iter().any(|access| access.allocation.is_host_visible()),
        }
    }

    /// This action as work for a stream.
    pub fn into_direct(self, device: &Device) -> Result<Direct> {
        if self.accesses().iter().any(|access| access.allocation.is_scratch()) {
            refuse!(ForeignHandle, "`{}` uses scratch memory outside its graph", self.name());
        }
        let encoder = Encoder { backend: &*device.0.backend, scratch: &NoScratch };
        device.0.check_process()?;
        let write = |block: &mut _| encoder.write_args(&self, block);
        let (kernarg, address) =
            device.0.kernargs.lone(self.kernarg_size(), self.is_for_host(), write)?;
        let mut packets = SmallVec::new();
        encoder.append_words(&self, None, address, || MAX_PACKETS, &mut packets);
        let work = match packets.first() {
            Some(&packet) if self.is_for_host() => DirectWork::Host(packet),
            _ => DirectWork::Packets(packets),
        };
        let is_hardware = device.0.backend.is_hardware();
        Ok(Direct {
            work,
            engine_copy: is_hardware.then(|| self.engine_copy(&encoder).map(Box::new)).flatten(),
            must_close: is_hardware && self.holds_host_memory(),
            footprint: Some(Arc::new(self)),
            _kernarg: kernarg,
        })
    }
}

impl Encoder<'_> {
    #[inline]
    fn address(&self, access: &Access) -> usize {
        let base = access
            .allocation
            .address()
            .unwrap_or_else(|| self.scratch.address(access.allocation.id));
        base + access.range.start
    }

    /// Fills `block`, where the arguments will stay.
    #[inline]
    pub fn write_args(&self, action: &Action, block: &mut [u8]) {
        match (&action.subject, action.kind) {
            (_, NodeKind::Host) => {
                self.write_bound(action, block);
                let places = block[action.staging_offset()..].chunks_mut(size_of::<StagingCopy>());
                for (place, staging_copy) in places.zip(action.staging_copies()) {
                    place.copy_from_slice(bytemuck::bytes_of(&staging_copy));
                }
            }
            (Subject::Function(Function::Rust(_), _), _) => self.write_bound(action, block),
            (Subject::Function(Function::Native(native), extent), _) => {
                let mut bound = SmallVec::<[u8; 512]>::from_slice(&action.bound.bytes);
                self.write_bound(action, &mut bound);
                native.write_args(&bound, *extent, block);
            }
            (_, NodeKind::Fill | NodeKind::Copy) => match action.pitched() {
                Some(pitched) => {
                    block[..size_of_val(pitched)].copy_from_slice(bytemuck::bytes_of(pitched))
                }
                None => self.write_transfers(action, block),
            },
            _ => {}
        }
    }

    /// Writes the arguments as they were bound, with their addresses.
    #[inline(always)]
    fn write_bound(&self, action: &Action, block: &mut [u8]) {
        block[..action.bound.bytes.len()].copy_from_slice(&action.bound.bytes);
        for access in action.accesses().iter().filter(|access| access.param != Access::CLOSURE) {
            let address = self.address(access).to_ne_bytes();
            block[access.offset.into()..][..address.len()].copy_from_slice(&address);
        }
    }

    fn write_transfers(&self, action: &Action, block: &mut [u8]) {
        let (parts, period) = (action.transfers(), action.bound.bytes.len());
        let (transfers, pattern) = block.split_at_mut(parts.len() * size_of::<Transfer>());
        let repeated = action.bound.bytes.iter().cycle().take(action.stored_pattern_len());
        pattern.iter_mut().zip(repeated).for_each(|(byte, from)| *byte = *from);
        let pattern = pattern.as_ptr().expose_provenance();
        let (target, source) = action.ends(|access| self.address(access));
        for ((_, bytes), transfer) in
            parts.into_iter().zip(transfers.chunks_mut(size_of::<Transfer>()))
        {
            let (source, source_bytes) = match source {
                Some(source) => (source, bytes.len()),
                None if action.has_unit_pattern() => (pattern + bytes.start % period, FILL_UNIT),
                None => (pattern, period),
            };
            let target = target + bytes.start;
            let args = Transfer { target, target_bytes: bytes.len(), source, source_bytes };
            transfer.copy_from_slice(bytemuck::bytes_of(&args));
        }
    }

    fn builtin(&self, tag: Tag, builtin: Builtin, groups: usize, kernarg: u64) -> Packet {
        self.backend.builtin(builtin, tag, groups as u32, kernarg)
    }

    /// Calls `emit` with each of the action's packets. A disabled one has none.
    /// `slots` is asked only of a fill that would like several.
    #[inline(always)]
    fn for_each_packet(
        &self,
        action: &Action,
        node: Option<u32>,
        kernarg: u64,
        slots: impl FnOnce() -> usize,
        mut emit: impl FnMut(usize, Packet),
    ) {
        match (&action.subject, action.kind) {
            _ if !action.is_enabled => {}
            (Subject::Function(_, extent), _) if extent.is_empty() => {}
            (Subject::Function(function, extent), kind) => {
                let fixed = match kind {
                    NodeKind::Host => {
                        [action.staging_copies().count() as u32, action.staging_offset() as u32]
                    }
                    _ => function.fixed_bytes(),
                };
                let tag = Tag { node, continues: false };
                let packet = tag.dispatch(function.address(), fixed, *extent, kernarg);
                match function {
                    Function::Rust(_) => emit(0, packet),
                    Function::Native(native) => emit(0, native.kernel.adapt(packet)),
                }
            }
            (Subject::Untracked(untracked), _) if untracked.is_pitched() => {
                let builtin =
                    if untracked.is_for_host { Builtin::HostPitched } else { Builtin::Pitched };
                let groups =
                    untracked.transfer.rows().div_ceil(untracked.transfer.rows_per_group());
                emit(0, self.builtin(Tag { node, continues: false }, builtin, groups, kernarg));
            }
            (Subject::Awaited(awaited), _) => emit(0, awaited.packet()),
            (&Subject::Condition(address), _) => emit(0, condition_packet(address)),
            (_, NodeKind::Fill | NodeKind::Copy) => {
                let transfers = action.transfers();
                let chosen = match transfers.len() {
                    count @ (0 | 1) => 0..count,
                    count if count - 1 <= slots() => 0..count - 1,
                    count => count - 1..count,
                };
                for (nth, transfer) in chosen.enumerate() {
                    let (builtin, bytes) = transfers[transfer].clone();
                    let groups = bytes.len().div_ceil(BUILTIN_GROUP_BYTES);
                    let args = kernarg + (transfer * size_of::<Transfer>()) as u64;
                    emit(
                        nth,
                        self.builtin(Tag { node, continues: nth > 0 }, builtin, groups, args),
                    );
                }
            }
            (_, kind) if kind.is_conditional() => {
                emit(0, condition_packet(self.address(&action.accesses()[0])))
            }
            _ => {}
        }
    }

    #[inline]
    pub fn write_packets(&self, action: &Action, node: u32, kernarg: u64, slots: &mut [Packet]) {
        let room = slots.len();
        self.for_each_packet(
            action,
            Some(node),
            kernarg,
            || room,
            |nth, packet| slots[nth] = packet,
        );
    }

    #[inline(always)]
    pub fn append_words(
        &self,
        action: &Action,
        node: Option<u32>,
        kernarg: u64,
        slots: impl FnOnce() -> usize,
        words: &mut SmallVec<[[u64; 8]; 1]>,
    ) {
        self.for_each_packet(action, node, kernarg, slots, |nth, packet| {
            // Written in place, which is faster than moving a packet that was just put together.
            words.push([0; 8]);
            words[nth] = packet.to_words();
        });
    }
}
