//! What a waiter looks at to know that something is done.

use std::sync::Arc;

use super::{SignalLease, SignalRef};

/// It is reached once `signal` has dropped to `value`.
#[derive(Clone)]
pub(crate) struct Threshold {
    pub signal: SignalRef,
    pub value: i64,
    /// Keeps a signal that is no counter from being used again.
    pub lease: Option<Arc<SignalLease>>,
}

impl Threshold {
    /// A counter's having dropped `count` times.
    #[inline]
    pub fn counted(signal: SignalRef, count: u64) -> Self {
        Self { signal, value: (count as i64).wrapping_neg(), lease: None }
    }

    /// The one drop of a signal that was set to 1, which is what barrier-AND packets wait for.
    pub fn zero_of(lease: &Arc<SignalLease>) -> Self {
        Self { signal: lease[0], value: 0, lease: Some(Arc::clone(lease)) }
    }

    #[inline]
    pub fn is_reached(&self) -> bool {
        self.signal.load() <= self.value
    }

    /// The count at which a counter reaches it.
    #[inline]
    pub fn count(&self) -> u64 {
        self.value.wrapping_neg() as u64
    }
}
