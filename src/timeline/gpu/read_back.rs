//! Reads a branch's condition from memory that the host cannot see, by a copy in the stream's
//! order.

use crate::aql::Packet;
use crate::backend::{Backend, Builtin, Hardware, Transfer};
use crate::command_buffer::Tag;
use crate::error::Result;
use crate::pages::Pages;

/// The copy's arguments, and then the value. A stream decides one branch at a time.
pub(crate) struct ReadBack(Pages);

impl ReadBack {
    /// The largest line that a GPU may fetch arguments by.
    const BYTES: usize = 128;

    pub fn new(hardware: &dyn Hardware) -> Result<Self> {
        hardware.allocate_arguments(Self::BYTES).map(Self)
    }

    fn value_address(&self) -> usize {
        self.0.address() + size_of::<Transfer>()
    }

    /// A packet that copies the `u32` at `address` here.
    ///
    /// # Safety
    /// The last such packet has completed, or was never published.
    pub unsafe fn packet(&self, backend: &dyn Backend, address: usize) -> Packet {
        let (args, target, bytes) = (self.0.address(), self.value_address(), size_of::<u32>());
        let transfer =
            Transfer { target, target_bytes: bytes, source: address, source_bytes: bytes };
        // SAFETY: the pages have room, and no packet that reads them is unfinished.
        unsafe { std::ptr::with_exposed_provenance_mut::<Transfer>(args).write(transfer) };
        backend.builtin(Builtin::Copy, Tag::NONE, 1, args as u64)
    }

    /// # Safety
    /// The packet has completed, and the caller has seen that through the stream's counter.
    pub unsafe fn value(&self) -> u32 {
        // SAFETY: the pages have the value, and the device has finished writing it.
        unsafe { std::ptr::with_exposed_provenance::<u32>(self.value_address()).read() }
    }
}
