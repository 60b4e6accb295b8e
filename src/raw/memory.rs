//! Memory that is known only by its address.

use std::ops::Range;

use crate::backend::{GpuFacts, Grain, MemoryKind, Properties};
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::kernel::Module;
use crate::pages::{Advice, Pages};

/// An allocation. Nothing keeps it for the work that uses it.
pub struct Memory {
    pages: Pages,
    bytes: usize,
    device: Device,
}

impl Memory {
    /// `bytes` at a multiple of `align`. They are zeros, unless they are a GPU's own.
    pub fn new(device: &Device, kind: MemoryKind, bytes: usize, align: usize) -> Result<Self> {
        device.0.check_process()?;
        let pages = device.0.backend.allocate(kind, bytes, align)?;
        Ok(Self { pages, bytes, device: device.clone() })
    }

    /// The same, with another grain than the usual: coarse for a GPU's own memory, and otherwise fine.
    pub fn with_grain(
        device: &Device,
        kind: MemoryKind,
        grain: Grain,
        bytes: usize,
        align: usize,
    ) -> Result<Self> {
        let Some(gpu) = device.0.backend.hardware() else {
            return Self::new(device, kind, bytes, align);
        };
        device.0.check_process()?;
        let pages = gpu.allocate_with(kind, grain, bytes, align)?;
        Ok(Self { pages, bytes, device: device.clone() })
    }

    /// Its first byte.
    pub fn address(&self) -> usize {
        self.pages.address()
    }

    /// Gives its contents up and its whole pages back to the system, if its addresses can stay
    /// usable without them. Says whether it did.
    pub fn release_pages(&self) -> bool {
        !self.device.0.backend.is_hardware() && self.pages.advise(self.bytes, Advice::Discard)
    }
}

/// Keeps some of the host's own memory within the device's reach.
pub struct Registration {
    host_address: usize,
    device_address: usize,
    device: Device,
}

impl Registration {
    /// # Safety
    /// `range` is memory of this process, and stays so until the result is dropped.
    pub unsafe fn new(device: &Device, range: Range<usize>) -> Result<Self> {
        // SAFETY: the same contract.
        unsafe { Self::with_grain(device, range, Grain::Fine) }
    }

    /// # Safety
    /// As for [`Registration::new`].
    pub unsafe fn with_grain(device: &Device, range: Range<usize>, grain: Grain) -> Result<Self> {
        device.0.check_process()?;
        let device_address = device.0.backend.pin(range.clone(), grain)?;
        Ok(Self { host_address: range.start, device_address, device: device.clone() })
    }

    /// Where kernels find its first byte.
    pub fn device_address(&self) -> usize {
        self.device_address
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if !self.device.0.is_inherited() {
            self.device.0.backend.unpin(self.host_address);
        }
    }
}

/// Copies at once, in no stream's order, between any of the device's memory and the host's.
///
/// # Safety
/// Both ranges are live and apart, and no unfinished work conflicts with the copy.
pub unsafe fn copy(device: &Device, target: usize, source: usize, bytes: usize) -> Result<()> {
    device.0.check_process()?;
    // SAFETY: the caller's promise.
    unsafe { device.0.backend.copy(target, source, bytes) }
}

/// Changes the grain of the pages that `range`, which is managed memory, lies in.
pub fn set_grain(device: &Device, range: Range<usize>, grain: Grain) -> Result<()> {
    device.0.check_process()?;
    device.0.backend.hardware().map_or(Ok(()), |gpu| gpu.set_grain(range, grain))
}

/// What all processes have left of a GPU's own memory. `None` for the CPU device.
pub fn free_bytes(device: &Device) -> Result<Option<usize>> {
    device.0.check_process()?;
    device.0.backend.hardware().map(|gpu| gpu.free_bytes()).transpose()
}

/// Whether `device`'s kernels can use `peer`'s own memory, after [`share_with_peers`].
pub fn can_reach(device: &Device, peer: &Device) -> bool {
    match (device.0.backend.hardware(), peer.0.backend.hardware()) {
        (Some(gpu), Some(peer)) => gpu.can_reach(peer.gpu_id()),
        (gpu, peer) => gpu.is_none() && peer.is_none(),
    }
}

/// Gives the allocation of `device`'s own memory that begins at `address` to each visible GPU that
/// can reach it.
pub fn share_with_peers(device: &Device, address: usize) -> Result<()> {
    device.0.check_process()?;
    device.0.backend.hardware().map_or(Ok(()), |gpu| gpu.share_with_peers(address))
}

/// A work-item's stack, in a kernel that recurses or calls through a pointer. `None` for the CPU device.
pub fn stack_bytes(device: &Device) -> Option<u32> {
    device.0.backend.hardware().map(|gpu| gpu.stack_bytes())
}

/// Sets that for later plain launches, instantiations and updates.
pub fn set_stack_bytes(device: &Device, bytes: usize) -> Result<()> {
    match device.0.backend.hardware() {
        Some(gpu) => gpu.set_stack_bytes(bytes),
        None => refuse!(Unsupported, "the CPU device's stacks have a fixed size"),
    }
}

/// `None` on the CPU device.
pub fn gpu_facts(device: &Device) -> Option<GpuFacts> {
    device.0.backend.hardware().map(|gpu| gpu.facts())
}

/// Whether the device has failed, so that only a new one can run anything.
pub fn is_lost(device: &Device) -> bool {
    device.0.backend.hardware().is_some_and(|gpu| gpu.is_lost())
}

/// The device's name and size.
pub fn properties(device: &Device) -> &Properties {
    device.0.backend.properties()
}

/// Like [`Device::load`], but loads the code at once, as raw kernels and variables need.
///
/// # Safety
/// Loading may run the image's code, so it must be as trustworthy as the program itself.
pub unsafe fn load(device: &Device, image: &[u8]) -> Result<Module> {
    // SAFETY: the caller's promise.
    unsafe { Module::load_now(device, image) }
}

/// The addresses of a module's variable.
pub fn variable(module: &Module, name: &str) -> Result<Range<usize>> {
    module.variable(name)
}
