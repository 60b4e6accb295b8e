use std::sync::atomic::{AtomicU64, Ordering};

/// A number above 0 that no other call in this process returns.
pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    // Relaxed, with no partner: only uniqueness matters.
    NEXT.fetch_add(1, Ordering::Relaxed)
}
