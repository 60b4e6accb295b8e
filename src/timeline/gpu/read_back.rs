//! Reads a branch's condition from memory that the host cannot see, by a copy in the stream's
//! order.

use crate::aql::Packet;
use crate::backend::{Backend, Builtin, Launch, MemoryKind, Transfer};
use crate::command_buffer::Tag;
use crate::error::Result;
use crate::pages::Pages;
use crate::timeline::Locked;
use crate::timeline::backlog::Progress;
use crate::timeline::op::Kept;
use crate::timeline::publish::Ending;

/// The copy's arguments, and then the value. A stream decides one branch at a time.
pub(in crate::timeline) struct ReadBack(Pages);

impl ReadBack {
    /// The largest line that a GPU may fetch arguments by.
    const BYTES: usize = 128;

    pub fn new(backend: &dyn Backend) -> Result<Self> {
        backend.allocate(MemoryKind::Pinned, Self::BYTES, Self::BYTES).map(Self)
    }

    fn value_address(&self) -> usize {
        self.0.address() + size_of::<Transfer>()
    }
}

impl Locked<'_> {
    fn probe(&self, index: u32) -> &ReadBack {
        self.state.streams[index as usize].probe.as_ref().expect("the stream was given one")
    }

    /// Publishes a copy of the `u32` at `address`. The stream's last one has been read.
    pub(in crate::timeline) fn send_probe(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
        address: usize,
    ) -> Progress {
        let (probe, bytes) = (self.probe(index), size_of::<u32>());
        let (args, target) = (probe.0.address(), probe.value_address());
        let transfer =
            Transfer { target, target_bytes: bytes, source: address, source_bytes: bytes };
        // SAFETY: the probe has room, and no packet that reads it is unfinished.
        unsafe { std::ptr::with_exposed_provenance_mut::<Transfer>(args).write(transfer) };
        let copy = self.timeline.backend.builtin(Builtin::Copy, Tag::NONE, 1, args as u64);
        self.publish_loose(index, launch, &[copy], Packet::CLOSING, Ending::Step)
    }

    /// What the last probe fetched, once the stream is quiet.
    pub(in crate::timeline) fn probed_value(&self, index: u32) -> u32 {
        // SAFETY: the copy has completed, and the stream's counter has acquired it.
        unsafe {
            std::ptr::with_exposed_provenance::<u32>(self.probe(index).value_address()).read()
        }
    }
}
