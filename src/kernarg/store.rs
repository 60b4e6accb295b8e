//! Where a device's argument blocks come from, and how what is written there reaches the device.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::{KERNARG_ALIGN, KernargBlock};
use crate::error::Result;
use crate::pages::Pages;

/// How often the device will read some arguments.
#[derive(Clone, Copy)]
pub(crate) enum Usage {
    /// They are an exec's.
    Replayed,
    /// They are those of work outside any graph.
    Once,
}

/// The memory for arguments of a device that cannot read the host's ordinary memory.
pub(crate) trait KernargMemory: Send + Sync {
    /// What every block's address and size are multiples of: a power of two, from 16 up.
    fn align(&self) -> usize;

    /// Memory that the host can read and write.
    fn allocate(&self, usage: Usage, bytes: usize) -> Result<Pages>;

    /// Makes all that this thread has written there reach the device. Says whether it had to act.
    fn flush(&self, usage: Usage, last_written: &mut u8) -> bool;
}

/// The counters are relaxed, with no partner: they are only statistics.
pub(crate) struct KernargStore {
    memory: Option<Arc<dyn KernargMemory>>,
    align: usize,
    pub(super) pooled_bytes: AtomicUsize,
    flushes: AtomicU64,
}

/// Sixteen bytes of arguments.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Unit([u8; KERNARG_ALIGN]);

/// Keeps the arguments of work outside any graph.
#[expect(dead_code, reason = "only packets point at the memory")]
pub(crate) enum LoneKernarg {
    Host(Vec<Unit>),
    Lent(Pages),
}

impl LoneKernarg {
    pub const NONE: Self = Self::Host(Vec::new());
}

impl KernargStore {
    /// With no `memory`, blocks are in the host's ordinary memory.
    pub fn new(memory: Option<Arc<dyn KernargMemory>>) -> Arc<Self> {
        let align = memory.as_ref().map_or(KERNARG_ALIGN, |memory| memory.align());
        Arc::new(Self { memory, align, pooled_bytes: 0.into(), flushes: 0.into() })
    }

    /// The bytes in all its pools.
    pub fn pooled_bytes(&self) -> usize {
        self.pooled_bytes.load(Ordering::Relaxed)
    }

    pub fn flushes(&self) -> u64 {
        self.flushes.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn padded(&self, size: usize) -> usize {
        (size + self.align - 1) & !(self.align - 1)
    }

    pub(super) fn allocate(&self, usage: Usage, bytes: usize) -> Result<Pages> {
        match &self.memory {
            Some(memory) => memory.allocate(usage, bytes),
            None => Pages::zeroed(bytes, KERNARG_ALIGN),
        }
    }

    /// One flush for all of an exec's `blocks`, which this thread has just written.
    ///
    /// # Safety
    /// As for [`KernargBlock::bytes_mut`].
    #[inline]
    pub unsafe fn flush(&self, blocks: impl DoubleEndedIterator<Item = KernargBlock>) {
        // SAFETY: the same contract.
        unsafe { self.flush_for(Usage::Replayed, blocks) }
    }

    /// # Safety
    /// As for [`KernargBlock::bytes_mut`].
    #[inline]
    unsafe fn flush_for(
        &self,
        usage: Usage,
        blocks: impl DoubleEndedIterator<Item = KernargBlock>,
    ) {
        if let Some(memory) = &self.memory
            // SAFETY: the caller's promise.
            && let Some(last) = blocks.rev().find_map(|block| unsafe { block.bytes_mut() }.last_mut())
            && memory.flush(usage, last)
        {
            self.flushes.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// A block of its own that `write` fills, and its address.
    pub fn lone(
        &self,
        size: usize,
        is_for_host: bool,
        write: impl FnOnce(&mut [u8]),
    ) -> Result<(LoneKernarg, u64)> {
        if self.memory.is_none() || is_for_host {
            let mut units = vec![Unit::default(); size.div_ceil(KERNARG_ALIGN)];
            write(bytemuck::cast_slice_mut(&mut units));
            let address = units.as_ptr().expose_provenance() as u64;
            return Ok((LoneKernarg::Host(units), address));
        }
        let bytes = self.padded(size);
        let pages =
            self.allocate(Usage::Once, bytes).map_err(|why| why.about("kernel arguments"))?;
        let block = KernargBlock::new(pages.address(), bytes);
        // SAFETY: nobody else has the pages.
        unsafe {
            write(block.bytes_mut());
            self.flush_for(Usage::Once, [block].into_iter());
        }
        Ok((LoneKernarg::Lent(pages), block.address()))
    }
}
