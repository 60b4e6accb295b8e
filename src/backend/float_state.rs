//! The floating-point modes that nodes run in, whichever thread runs them.

pub(crate) use system::FloatState;

#[cfg(target_arch = "x86_64")]
mod system {
    use std::arch::asm;

    /// Round to nearest, keep subnormal numbers, and trap on nothing.
    const DEFAULT_MXCSR: u32 = 0x1f80;
    const DEFAULT_X87_CONTROL: u16 = 0x37f;
    /// Subnormal results become 0, and so do subnormal inputs.
    const MXCSR_FLUSH: u32 = 0x8040;
    /// The exceptions that have occurred, which change no result.
    const MXCSR_FLAGS: u32 = 0x3f;

    /// While this lives the thread has the device's floating-point state, and afterwards its own.
    pub struct FloatState {
        mxcsr: u32,
        /// The x87 unit's environment, if that was not the default.
        x87: Option<[u32; 7]>,
    }

    impl FloatState {
        /// Whether Rust code would already give the results that `enter` is for.
        #[inline]
        pub fn is_current(flushes: bool) -> bool {
            mxcsr() & !MXCSR_FLAGS == wanted(flushes)
        }

        #[inline]
        pub fn enter(flushes: bool) -> Self {
            let (mxcsr, mut control, mut x87) = (mxcsr(), 0_u16, None);
            if mxcsr & !MXCSR_FLAGS != wanted(flushes) {
                set_mxcsr(wanted(flushes));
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
    fn wanted(flushes: bool) -> u32 {
        DEFAULT_MXCSR | if flushes { MXCSR_FLUSH } else { 0 }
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
        // SAFETY: the value is the default, the one that the thread came with, or the default with
        // the flushing that the user asked for. The engine's own arithmetic has no subnormals.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod system {
    use std::arch::asm;

    /// The bit of the control register that flushes. All others are clear by default.
    const FLUSH: u64 = 1 << 24;

    pub struct FloatState(u64);

    impl FloatState {
        #[inline]
        pub fn is_current(flushes: bool) -> bool {
            control() == u64::from(flushes) * FLUSH
        }

        pub fn enter(flushes: bool) -> Self {
            let own = Self(control());
            set_control(u64::from(flushes) * FLUSH);
            own
        }
    }

    impl Drop for FloatState {
        fn drop(&mut self) {
            set_control(self.0);
        }
    }

    #[inline]
    fn control() -> u64 {
        let value;
        // SAFETY: it only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) value, options(nostack)) };
        value
    }

    fn set_control(value: u64) {
        // SAFETY: as on x86-64.
        unsafe { asm!("msr fpcr, {}", in(reg) value, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod system {
    pub struct FloatState;

    impl FloatState {
        pub fn is_current(_: bool) -> bool {
            true
        }

        pub fn enter(_: bool) -> Self {
            Self
        }
    }
}
