//! Counts what the whole process holds, so a binary that uses it must run one test at a time.
#![allow(dead_code, reason = "each test binary uses its own part of this module")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

thread_local!(static ZEROED_BLOCKS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn counted(block: *mut u8, bytes: usize) -> *mut u8 {
    if !block.is_null() {
        LIVE_BYTES.fetch_add(bytes, SeqCst);
    }
    block
}

// SAFETY: every block comes from `System` and goes back to it, and null reports a failure.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        counted(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // The engine's pools and buffers are padded blocks of bytes. Its tables, which may
        // abort like any `Vec`, have wider elements or are smaller.
        if layout.align() == 1 && layout.size() >= 128 {
            let Some(left) = ZEROED_BLOCKS_LEFT.get().checked_sub(1) else {
                return std::ptr::null_mut();
            };
            ZEROED_BLOCKS_LEFT.set(left);
        }
        // SAFETY: the caller's contract is the same.
        counted(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), SeqCst);
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

pub fn live_bytes() -> usize {
    LIVE_BYTES.load(SeqCst)
}

/// Runs `body` with memory for only `blocks` more buffers or argument pools on this thread.
pub fn with_memory_for<T>(blocks: usize, body: impl FnOnce() -> T) -> T {
    ZEROED_BLOCKS_LEFT.set(blocks);
    let result = body();
    ZEROED_BLOCKS_LEFT.set(usize::MAX);
    result
}

/// The process's threads, or 0 where the system does not list them.
pub fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").map_or(0, Iterator::count)
}

/// Waits for something that no call waits for, and fails with its last complaint.
#[track_caller]
pub fn settles(mut complaint: impl FnMut() -> Option<String>) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while let Some(complaint) = complaint() {
        assert!(Instant::now() < deadline, "{complaint}");
        std::thread::sleep(Duration::from_millis(1));
    }
}
