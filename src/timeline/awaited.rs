//! A value that a stream or a graph node waits for: a flag's, or that of a word of memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::handles::flag::FlagWord;
use crate::aql::{AgentDispatch, Body, Packet, Scope};
use crate::backend::{AnyBackend, MemoryKind};
use crate::error::Result;

/// A wait until a word of memory passes a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueWait {
    /// The memory that the word is in.
    pub kind: MemoryKind,
    /// Where the word is.
    pub address: usize,
    /// The word's size: 4 or 8.
    pub bytes: usize,
    /// How the word is compared with `value`.
    pub test: ValueTest,
    /// What the word is compared with.
    pub value: u64,
    /// The word's bits that count.
    pub mask: u64,
}

/// The tests of `hipStreamWaitValue32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueTest {
    /// `word & mask >= value`
    AtLeast,
    /// `word & mask == value`
    Equal,
    /// `word & mask & value != 0`
    AnySet,
    /// `!(word | value) & mask != 0`
    AnyClear,
}

impl ValueWait {
    pub(super) fn is_met_by(&self, word: u64) -> bool {
        let Self { value, mask, .. } = *self;
        match self.test {
            ValueTest::AtLeast => word & mask >= value,
            ValueTest::Equal => word & mask == value,
            ValueTest::AnySet => word & mask & value != 0,
            ValueTest::AnyClear => !(word | value) & mask != 0,
        }
    }

    /// Whether reading the word takes a copy by the device.
    pub(super) fn is_hidden(&self, backend: &AnyBackend) -> bool {
        self.kind == MemoryKind::Device && backend.is_hardware()
    }

    /// Reads the word, which other threads and kernels may be writing.
    ///
    /// # Safety
    /// The word is aligned, and is memory of that kind.
    pub(super) unsafe fn read(&self, backend: &AnyBackend) -> Result<u64> {
        if self.is_hidden(backend) {
            let mut word = [0u8; 8];
            let target = word.as_mut_ptr().expose_provenance();
            // SAFETY: the caller vouches for the source, and the target has room.
            unsafe { backend.copy(target, self.address, self.bytes) }?;
            return Ok(u64::from_le_bytes(word));
        }
        let word = std::ptr::with_exposed_provenance_mut::<u64>(self.address);
        // SAFETY: the caller vouches for the word. Acquire: pairs with the writer's release.
        Ok(unsafe {
            match self.bytes {
                4 => AtomicU32::from_ptr(word.cast()).load(Ordering::Acquire).into(),
                _ => AtomicU64::from_ptr(word).load(Ordering::Acquire),
            }
        })
    }
}

pub(crate) enum Awaited {
    /// Until the flag is at least this.
    Flag(Arc<FlagWord>, u64),
    /// The word can be read for as long as `_kept` lives.
    Word { wait: ValueWait, _kept: Option<Arc<dyn Send + Sync>> },
}

/// The agent function whose first argument is an [`Awaited`]. No queue ever gets it.
const AWAIT: u16 = 2;

impl Awaited {
    /// The packet of a host step that waits for this.
    pub fn packet(self: &Arc<Self>) -> Packet {
        let arguments = [Arc::as_ptr(self).expose_provenance() as u64, 0, 0, 0];
        let call = AgentDispatch { function: AWAIT, return_address: 0, arguments };
        Packet::new(Body::AgentDispatch(call), Scope::System)
    }

    /// What a host step waits for, if it is a wait.
    ///
    /// # Safety
    /// The packet's launch has not completed, so it keeps the action that made the packet.
    pub(super) unsafe fn of(packet: &Packet) -> Option<Arc<Self>> {
        let Ok(Body::AgentDispatch(AgentDispatch { function: AWAIT, arguments, .. })) =
            packet.body()
        else {
            return None;
        };
        let awaited = std::ptr::with_exposed_provenance::<Self>(arguments[0] as usize);
        // SAFETY: `packet` took the address from an `Arc`, which that action still has.
        unsafe {
            Arc::increment_strong_count(awaited);
            Some(Arc::from_raw(awaited))
        }
    }
}
