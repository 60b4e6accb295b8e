//! Pushes the host's writes through to a GPU's memory. It imports nothing, so that a test can
//! compile it alone and read the instructions.

/// Rewrites `last` and reads it back. A read over PCIe cannot pass the writes before it.
#[inline(never)]
pub fn read_back(last: &mut u8) {
    let last = std::ptr::from_mut(last);
    // SAFETY: it comes from a reference.
    unsafe {
        let value = last.read_volatile();
        store_fence();
        last.write_volatile(value);
        full_fence();
        last.read_volatile();
    }
}

/// Empties the processor's write-combining buffers, which no atomic ordering is sure to do.
#[inline(always)]
pub fn store_fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
    #[cfg(not(target_arch = "x86_64"))]
    full_fence();
}

#[inline(always)]
fn full_fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2.
    unsafe {
        std::arch::x86_64::_mm_mfence();
    }
    // Its partner is the GPU.
    #[cfg(not(target_arch = "x86_64"))]
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}
