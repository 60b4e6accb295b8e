//! Counts what the calling thread allocates, as a measure of work that no other process disturbs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use aqlgraph::Result;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static BYTES: Cell<usize> = const { Cell::new(0) };
    static FREED: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: every request goes to `System` unchanged. The other methods default to these two.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.set(BYTES.get() + layout.size());
        // SAFETY: the caller's promise is the one that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        FREED.set(FREED.get() + layout.size());
        // SAFETY: `System` allocated it, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

pub fn bytes_allocated_by(work: impl FnOnce() -> Result<()>) -> Result<usize> {
    let before = BYTES.get();
    work().map(|()| BYTES.get() - before)
}

/// What `work` allocates, less what it frees.
pub fn bytes_kept_by(work: impl FnOnce() -> Result<()>) -> Result<isize> {
    let freed = FREED.get();
    bytes_allocated_by(work).map(|bytes| bytes as isize - (FREED.get() - freed) as isize)
}
