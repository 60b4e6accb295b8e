//! Raw memory that reports failure instead of aborting.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::Arc;

use crate::error::{Result, refuse};

const CACHE_LINE: usize = 64;

/// An allocation whose address is handed to kernels.
pub(crate) struct Pages {
    base: NonNull<u8>,
    layout: Layout,
    address: usize,
    /// Without one, the memory is the global allocator's.
    lender: Option<Arc<dyn Lender>>,
}

/// What the system may do with some pages.
#[derive(Clone, Copy)]
pub(crate) enum Advice {
    /// Take them back, and give zeros when they are next used.
    Discard,
    /// Use huge ones.
    Huge,
}

/// A back end's supply of memory.
pub(crate) trait Lender: Send + Sync {
    /// # Safety
    /// It lent this block, which nothing uses any more.
    unsafe fn take_back(&self, base: NonNull<u8>, bytes: usize);
}

// SAFETY: it only owns bytes; those who read and write them order themselves.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pages {}

impl Pages {
    /// Zeroed memory on cache lines of its own.
    pub fn zeroed(bytes: usize, align: usize) -> Result<Self> {
        // Aligned by hand: the allocator would touch every page to zero an over-aligned block.
        let align = align.max(CACHE_LINE);
        let padded = bytes.checked_next_multiple_of(CACHE_LINE).and_then(|n| n.checked_add(align));
        if let Some(Ok(layout)) = padded.map(Layout::array::<u8>) {
            // SAFETY: the padding keeps the size above zero.
            if let Some(base) = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }) {
                let address = base.as_ptr().expose_provenance().next_multiple_of(align);
                return Ok(Self { base, layout, address, lender: None });
            }
        }
        refuse!(OutOfMemory, "cannot allocate {bytes} bytes")
    }

    /// The part of a block of `lender`'s that begins at a multiple of `align`.
    ///
    /// # Safety
    /// `lender` lent this block, and nobody else gives it back.
    pub unsafe fn lent(
        lender: Arc<dyn Lender>,
        base: NonNull<u8>,
        bytes: usize,
        align: usize,
    ) -> Self {
        let layout = Layout::array::<u8>(bytes).expect("the block exists");
        let address = base.as_ptr().expose_provenance().next_multiple_of(align);
        Self { base, layout, address, lender: Some(lender) }
    }

    /// Advises on the whole pages within the first `bytes`, which it has. Says whether that was heard.
    #[cfg(target_os = "linux")]
    pub fn advise(&self, bytes: usize, advice: Advice) -> bool {
        let advice = match advice {
            Advice::Discard => libc::MADV_DONTNEED,
            Advice::Huge => libc::MADV_HUGEPAGE,
        };
        // SAFETY: `sysconf` only reads a number. The pages lie within plain bytes that this owns.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let start = self.address.next_multiple_of(page);
            let end = (self.address + bytes) / page * page;
            let first = std::ptr::with_exposed_provenance_mut(start);
            start >= end || libc::madvise(first, end - start, advice) == 0
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn advise(&self, _: usize, _: Advice) -> bool {
        false
    }

    /// Takes over a vector's memory.
    pub fn from_vec<T: Copy>(vec: Vec<T>) -> Self {
        let mut vec = std::mem::ManuallyDrop::new(vec);
        let layout = Layout::array::<T>(vec.capacity()).expect("the vector has this layout");
        let base = NonNull::new(vec.as_mut_ptr().cast::<u8>()).expect("a vector is never null");
        Self { base, layout, address: base.as_ptr().expose_provenance(), lender: None }
    }

    /// # Safety
    /// These pages came from [`Pages::from_vec`] of a `Vec<T>` that had `len` elements.
    pub unsafe fn into_vec<T: Copy>(self, len: usize) -> Vec<T> {
        let pages = std::mem::ManuallyDrop::new(self);
        let capacity = pages.layout.size() / size_of::<T>();
        // SAFETY: these are the vector's own parts.
        unsafe { Vec::from_raw_parts(pages.base.as_ptr().cast(), len, capacity) }
    }

    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if let Some(lender) = &self.lender {
            // SAFETY: promised in `lent`.
            unsafe { lender.take_back(self.base, self.layout.size()) }
        } else if self.layout.size() > 0 {
            // SAFETY: the global allocator gave `base` for this layout.
            unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) }
        }
    }
}
