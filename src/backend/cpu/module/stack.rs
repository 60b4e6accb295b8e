//! The stack on which a thread runs fibers. It is kept until the thread ends.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

const GUARD_BYTES: usize = 64 << 10;

struct Stack {
    start: *mut c_void,
    /// With the guard, which comes first.
    bytes: usize,
}

thread_local! {
    static STACK: Cell<Option<Stack>> = const { Cell::new(None) };
}

/// The end of a stack of at least `bytes`, which is good until the thread's next call. Null if
/// there is no memory.
pub(super) extern "C" fn top(bytes: usize) -> *mut c_void {
    let bytes = bytes.next_multiple_of(GUARD_BYTES) + GUARD_BYTES;
    let kept = STACK.try_with(Cell::take).ok().flatten().filter(|stack| stack.bytes >= bytes);
    let Some(stack) = kept.or_else(|| Stack::new(bytes)) else { return null_mut() };
    let top = stack.start.wrapping_byte_add(stack.bytes);
    let mut stack = Some(stack);
    // A static destructor may wait for a kernel after its thread's variables are gone.
    _ = STACK.try_with(|slot| slot.set(stack.take()));
    std::mem::forget(stack);
    top
}

impl Stack {
    fn new(bytes: usize) -> Option<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK;
        // SAFETY: a new mapping disturbs no other.
        let start = unsafe {
            libc::mmap(null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
        };
        let stack = (start != libc::MAP_FAILED).then(|| Self { start, bytes })?;
        // SAFETY: the guard lies within that mapping.
        (unsafe { libc::mprotect(start, GUARD_BYTES, libc::PROT_NONE) } == 0).then_some(stack)
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: it is this stack's mapping, and no fiber runs outside a kernel's entry.
        unsafe { libc::munmap(self.start, self.bytes) };
    }
}
