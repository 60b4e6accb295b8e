//! The heap that ROCm's device libraries allocate from. It comes with the first kernel that asks.

use std::sync::{Arc, Mutex};

use super::memory::Memory;
use crate::backend::MemoryKind;
use crate::error::Result;
use crate::pages::Pages;
use crate::sync::lock;

const CONTROL_BYTES: usize = 128 << 10;
/// The allocator finds a block's slab by rounding its address down.
pub(super) const SLAB_BYTES: usize = 2 << 20;
/// A line of the GPU's cache, which it may fetch arguments by.
const ARGS_BYTES: usize = super::kernargs::ALIGN;

pub(super) struct Heap {
    memory: Arc<Memory>,
    slab_bytes: usize,
    parts: Mutex<Option<Parts>>,
}

struct Parts {
    control: Pages,
    _slabs: Pages,
    /// Of the kernel that initialises it.
    args: Pages,
    awaits_init: bool,
}

impl Heap {
    pub fn new(memory: Arc<Memory>, bytes: usize) -> Self {
        let slab_bytes = bytes.checked_next_multiple_of(SLAB_BYTES).unwrap_or(bytes);
        Self { memory, slab_bytes, parts: Mutex::default() }
    }

    /// What `hidden_heap_v1` holds. The first call allocates the heap, and runs nothing.
    pub fn address(&self) -> Result<u64> {
        let mut parts = lock(&self.parts);
        if parts.is_none() {
            *parts = Some(self.allocate().map_err(|why| why.about("the device heap"))?);
        }
        Ok(parts.as_ref().expect("it was just made").control.address() as u64)
    }

    fn allocate(&self) -> Result<Parts> {
        let control = self.memory.allocate(MemoryKind::Device, CONTROL_BYTES, ARGS_BYTES)?;
        let slabs = self.memory.allocate(MemoryKind::Device, self.slab_bytes, SLAB_BYTES)?;
        let args = self.memory.arguments.allocate(ARGS_BYTES, ARGS_BYTES)?;
        let values = [control.address(), slabs.address(), slabs.address() + self.slab_bytes];
        // SAFETY: the pages are new, and the host's.
        unsafe {
            std::ptr::with_exposed_provenance_mut::<[usize; 3]>(args.address()).write(values)
        };
        Ok(Parts { control, _slabs: slabs, args, awaits_init: true })
    }

    /// The arguments of the kernel that initialises it, the first time that it is there.
    pub fn take_init(&self) -> Option<u64> {
        let mut parts = lock(&self.parts);
        let parts = parts.as_mut()?;
        std::mem::take(&mut parts.awaits_init).then(|| parts.args.address() as u64)
    }
}
