//! Whether the thread that happens to wait for a compiled kernel has the stack to run it.

pub(super) use system::has_room_for_kernels;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod system {
    use std::cell::Cell;
    use std::mem::MaybeUninit;
    use std::ops::Range;

    /// The most that a compiled kernel takes of its caller's stack, and as much again to spare.
    const KERNEL_STACK_BYTES: usize = 1 << 20;

    /// Whether the caller is on its thread's own stack, not a coroutine's, and far from the end.
    pub fn has_room_for_kernels() -> bool {
        thread_local!(static ROOMY: Cell<Option<(usize, usize)>> = const { Cell::new(None) });
        let (lowest, end) = ROOMY.get().unwrap_or_else(|| {
            let stack = own_stack().unwrap_or_default();
            let roomy = (stack.start + KERNEL_STACK_BYTES, stack.end);
            ROOMY.set(Some(roomy));
            roomy
        });
        (lowest..end).contains(&(&raw const lowest).addr())
    }

    #[cold]
    fn own_stack() -> Option<Range<usize>> {
        let (mut attributes, mut start, mut bytes) =
            (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
        // SAFETY: the attributes are read, and destroyed, only if the first call has filled them.
        unsafe {
            let attributes = attributes.as_mut_ptr();
            (libc::pthread_getattr_np(libc::pthread_self(), attributes) == 0).then_some(())?;
            libc::pthread_attr_getstack(attributes, &mut start, &mut bytes);
            libc::pthread_attr_destroy(attributes);
        }
        Some(start.addr()..start.addr() + bytes)
    }
}

/// These platforms load no compiled kernels.
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod system {
    pub fn has_room_for_kernels() -> bool {
        true
    }
}
