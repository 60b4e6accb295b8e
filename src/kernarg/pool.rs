use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use super::{KERNARG_ALIGN, KernargStore, Usage};
use crate::error::Result;
use crate::pages::Pages;
use crate::sync::lock;

const SMALLEST_GROWTH: usize = 256;

/// One node's arguments in a [`KernargPool`].
#[derive(Clone, Copy, Default)]
pub(crate) struct KernargBlock {
    address: usize,
    units: usize,
}

impl KernargBlock {
    #[inline]
    pub(super) fn new(address: usize, bytes: usize) -> Self {
        Self { address, units: bytes / KERNARG_ALIGN }
    }

    pub fn address(self) -> u64 {
        self.address as u64
    }

    /// # Safety
    /// The pool is alive, and no launch can read the block, nor anyone else write it.
    pub unsafe fn bytes_mut<'a>(self) -> &'a mut [u8] {
        match self.units {
            0 => &mut [],
            // SAFETY: the pool carved this many bytes out for the caller alone.
            units => unsafe {
                let start = std::ptr::with_exposed_provenance_mut(self.address);
                std::slice::from_raw_parts_mut(start, units * KERNARG_ALIGN)
            },
        }
    }
}

/// An exec's argument blocks. It starts at the size of its graph, and grows only for updates.
pub(crate) struct KernargPool {
    shelves: Mutex<Shelves>,
    store: Arc<KernargStore>,
}

#[derive(Default)]
struct Shelves {
    pages: Vec<Pages>,
    /// The unused end of the newest pages.
    fresh: std::ops::Range<usize>,
    /// Addresses of recycled blocks, by their size in units.
    free: Vec<Vec<usize>>,
    bytes: usize,
    /// The size of the next growth. It doubles, so that updates allocate ever more rarely.
    growth: usize,
}

impl KernargPool {
    /// A pool with room for exactly one block of each size.
    pub fn new(sizes: impl Iterator<Item = usize>, store: &Arc<KernargStore>) -> Result<Self> {
        let mut shelves = Shelves { growth: SMALLEST_GROWTH, ..Shelves::default() };
        let bytes: usize = sizes.map(|size| store.padded(size)).sum();
        if bytes > 0 {
            shelves.grow(bytes, store)?;
        }
        Ok(Self { shelves: Mutex::new(shelves), store: Arc::clone(store) })
    }

    /// Appends one block of each size to `blocks`, or none at all.
    pub fn allocate(
        &self,
        sizes: impl Iterator<Item = usize>,
        blocks: &mut (impl Extend<KernargBlock> + AsRef<[KernargBlock]>),
    ) -> Result<()> {
        debug_assert!(blocks.as_ref().is_empty());
        let shelves = &mut *lock(&self.shelves);
        let mut failure = None;
        let take = |size| shelves.take(size, &self.store).map_err(|why| failure = Some(why)).ok();
        blocks.extend(sizes.map_while(take));
        failure.map_or(Ok(()), |why| {
            blocks.as_ref().iter().for_each(|block| shelves.put(*block));
            Err(why.about("kernel arguments"))
        })
    }

    /// Takes back blocks that no launch can read any more.
    pub fn recycle(&self, blocks: impl Iterator<Item = KernargBlock>) {
        let shelves = &mut *lock(&self.shelves);
        blocks.for_each(|block| shelves.put(block));
    }
}

impl Shelves {
    fn grow(&mut self, bytes: usize, store: &KernargStore) -> Result<()> {
        let pages = store.allocate(Usage::Replayed, bytes)?;
        self.fresh = pages.address()..pages.address() + bytes;
        self.pages.push(pages);
        self.bytes += bytes;
        // Relaxed, here and in `drop`: see `KernargStore`.
        store.pooled_bytes.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    #[inline]
    fn take(&mut self, size: usize, store: &KernargStore) -> Result<KernargBlock> {
        let bytes = store.padded(size);
        let block = |address| KernargBlock::new(address, bytes);
        if let Some(address) = self.free.get_mut(bytes / KERNARG_ALIGN).and_then(Vec::pop) {
            return Ok(block(address));
        }
        if self.fresh.len() < bytes {
            self.grow(self.growth.max(bytes), store)?;
            self.growth *= 2;
        }
        self.fresh.start += bytes;
        Ok(block(self.fresh.start - bytes))
    }

    fn put(&mut self, block: KernargBlock) {
        let units = block.units;
        if units > 0 {
            if self.free.len() <= units {
                self.free.resize(units + 1, Vec::new());
            }
            self.free[units].push(block.address);
        }
    }
}

impl Drop for KernargPool {
    fn drop(&mut self) {
        self.store.pooled_bytes.fetch_sub(lock(&self.shelves).bytes, Ordering::Relaxed);
    }
}
