//! Compiled kernels, as a back end hands them to the engine.

use std::ops::Range;
use std::sync::Arc;

use crate::aql::Packet;
use crate::error::Result;
use crate::grid::Extent;

/// A code object that a back end has loaded. It is unloaded with the last of its kernels.
pub(crate) trait LoadedCode: Send + Sync {
    /// Fails with `NotFound` if there is none, and with `Unsupported` if the device cannot run it.
    fn kernel(self: Arc<Self>, name: &str) -> Result<Arc<dyn NativeKernel>>;

    /// The addresses of a variable. Fails with `NotFound` if there is none.
    fn variable(&self, name: &str) -> Result<Range<usize>>;
}

/// A kernel of a [`LoadedCode`], which it keeps loaded.
pub(crate) trait NativeKernel: Send + Sync {
    fn name(&self) -> &str;

    /// What a dispatch packet holds.
    fn address(&self) -> u64;

    fn layout(&self) -> &KernelLayout;

    /// Writes whatever follows the explicit arguments in `block`, which has `kernarg_bytes`.
    fn write_hidden(&self, _block: &mut [u8], _extent: Extent) {}

    /// Its dispatch packet, as its device wants that.
    fn adapt(&self, packet: Packet) -> Packet {
        packet
    }
}

/// What a compiled kernel takes and needs.
#[derive(Clone, Debug, Default)]
pub struct KernelLayout {
    /// The bytes of each explicit argument, in rising order.
    pub params: Vec<Range<usize>>,
    /// Where those of them begin that are pointers.
    pub pointers: Vec<usize>,
    /// The explicit and the hidden arguments.
    pub kernarg_bytes: usize,
    /// A workgroup's static shared memory.
    pub shared_bytes: u32,
    /// A work-item's private memory.
    pub private_bytes: u32,
    /// The most work-items that a workgroup may have.
    pub max_group_items: u32,
}

impl KernelLayout {
    /// Where the explicit arguments end.
    pub fn explicit_bytes(&self) -> usize {
        self.params.last().map_or(0, |param| param.end)
    }
}
