//! What a kernel must not inherit from the thread that happens to run it.

pub(super) use system::{FloatState, has_room_for_kernels};

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod system {
    use std::arch::asm;
    use std::cell::Cell;
    use std::mem::MaybeUninit;
    use std::ops::Range;

    /// Round to nearest, keep subnormal numbers, and trap on nothing.
    const DEFAULT_MXCSR: u32 = 0x1f80;
    const DEFAULT_X87_CONTROL: u16 = 0x37f;
    /// The exceptions that have occurred, which change no result.
    const MXCSR_FLAGS: u32 = 0x3f;

    /// The most that a compiled kernel takes of its caller's stack, and as much again to spare.
    const KERNEL_STACK_BYTES: usize = 1 << 20;

    /// While this lives the thread has the default floating-point state, and afterwards its own.
    pub struct FloatState {
        mxcsr: u32,
        /// The x87 unit's environment, if that was not the default.
        x87: Option<[u32; 7]>,
    }

    impl FloatState {
        #[inline]
        pub fn enter() -> Self {
            let (mxcsr, mut control, mut x87) = (mxcsr(), 0_u16, None);
            if mxcsr & !MXCSR_FLAGS != DEFAULT_MXCSR {
                set_mxcsr(DEFAULT_MXCSR);
            }
            // SAFETY: it stores two bytes in `control`.
            unsafe { asm!("fnstcw [{}]", in(reg) &raw mut control, options(nostack)) };
            if control != DEFAULT_X87_CONTROL {
                let saved = x87.insert([0; 7]).as_mut_ptr();
                // SAFETY: it stores 28 bytes in `saved`. Between calls the unit holds no numbers.
                unsafe { asm!("fnstenv [{}]", "fninit", in(reg) saved, options(nostack)) };
            }
            Self { mxcsr, x87 }
        }
    }

    impl Drop for FloatState {
        #[inline]
        fn drop(&mut self) {
            if mxcsr() != self.mxcsr {
                set_mxcsr(self.mxcsr);
            }
            if let Some(saved) = &self.x87 {
                // SAFETY: it is the environment that this thread had.
                unsafe { asm!("fldenv [{}]", in(reg) saved.as_ptr(), options(nostack)) };
            }
        }
    }

    #[inline]
    fn mxcsr() -> u32 {
        let mut value = 0_u32;
        // SAFETY: it stores four bytes in `value`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack)) };
        value
    }

    #[inline]
    fn set_mxcsr(value: u32) {
        // SAFETY: the value is the default, which Rust assumes, or the one that the thread came with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
    }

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
    pub struct FloatState;

    impl FloatState {
        pub fn enter() -> Self {
            Self
        }
    }

    pub fn has_room_for_kernels() -> bool {
        true
    }
}
