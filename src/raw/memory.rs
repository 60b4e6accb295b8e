//! Memory that is known only by its address.

use std::ops::Range;

use crate::backend::{MemoryKind, Properties};
use crate::device::Device;
use crate::error::Result;
use crate::kernel::Module;
use crate::pages::{Advice, Pages};
use crate::timeline::{ValueTest, ValueWait};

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

    /// Its first byte.
    pub fn address(&self) -> usize {
        self.pages.address()
    }

    /// Gives its contents up and its whole pages back to the system, if its addresses can stay
    /// usable without them. Says whether it did.
    pub fn release_pages(&self) -> bool {
        self.device.0.backend.capabilities().pageable
            && self.pages.advise(self.bytes, Advice::Discard)
    }
}

/// Reads a word that other threads and kernels may be writing.
///
/// # Safety
/// An aligned word of 4 or 8 `bytes` is at `address`, in memory of this `kind`.
pub unsafe fn read_word(
    device: &Device,
    kind: MemoryKind,
    address: usize,
    bytes: usize,
) -> Result<u64> {
    let word = ValueWait { kind, address, bytes, test: ValueTest::AtLeast, value: 0, mask: 0 };
    // SAFETY: the caller vouches for the word.
    unsafe { word.read(&device.0.backend) }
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
        device.0.check_process()?;
        let device_address = device.0.backend.pin(range.clone())?;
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
