//! Compiled kernels, as a back end hands them to the engine.

use std::ops::Range;
use std::sync::Arc;

use super::Properties;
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

    /// Makes what a cooperative dispatch over `extent` needs, or refuses it.
    fn prepare_to_cooperate(&self, _extent: Extent) -> Result<()> {
        Ok(())
    }

    /// Whether a cooperative dispatch of it must not overlap any other.
    fn cooperates_alone(&self) -> bool {
        false
    }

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
    /// Whether a short workgroup after whole ones would give wrong results.
    pub needs_whole_groups: bool,
    /// `None` on the CPU device.
    pub registers: Option<Registers>,
}

/// How a kernel uses a GPU's registers.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    /// The vector registers of each work-item.
    pub count: u32,
    /// Work-items in each of its waves.
    pub wave_size: u32,
    /// How many of its work-items have room in one compute unit.
    pub unit_items: u32,
}

impl KernelLayout {
    /// Where the explicit arguments end.
    pub fn explicit_bytes(&self) -> usize {
        self.params.last().map_or(0, |param| param.end)
    }

    /// The most of its work-items that one of `device`'s compute units holds at once.
    pub fn unit_items(&self, device: &Properties) -> u32 {
        self.registers.map_or(device.unit_items, |registers| registers.unit_items)
    }

    /// How many workgroups of `items`, each with `dynamic_bytes` of shared memory, one of `device`'s
    /// compute units holds at once.
    pub fn resident_groups(&self, device: &Properties, items: u32, dynamic_bytes: usize) -> u32 {
        if !(1..=self.max_group_items).contains(&items) {
            return 0;
        }
        let wave_size = self.registers.map_or(device.wave_size, |registers| registers.wave_size);
        let by_items = self.unit_items(device) / wave_size / items.div_ceil(wave_size);
        let shared = dynamic_bytes.saturating_add(self.shared_bytes as usize);
        let by_memory = (device.shared_bytes as usize).checked_div(shared);
        by_memory.map_or(by_items, |by_memory| by_items.min(by_memory as u32))
    }
}
