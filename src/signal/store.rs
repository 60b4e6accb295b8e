use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use super::Signal;
use crate::sync::lock;

/// The memory of a device's signals.
///
/// Nothing is freed before the store is, so a thread that looks for work may read a signal that
/// was given back a moment ago. It then sees a meaningless value, but valid memory.
#[derive(Default)]
pub(crate) struct SignalStore(Mutex<Shelves>);

#[derive(Default)]
struct Shelves {
    /// Never pushed to, so their elements never move.
    blocks: Vec<Vec<Signal>>,
    free: Vec<SignalRef>,
}

/// A signal in a [`SignalStore`]. Whoever keeps one also keeps the store or its device.
#[derive(Clone, Copy)]
pub(crate) struct SignalRef(NonNull<Signal>);

// SAFETY: it stands for a `&Signal`, and a signal is all atomics.
unsafe impl Send for SignalRef {}
// SAFETY: as for `Send`.
unsafe impl Sync for SignalRef {}

impl SignalRef {
    /// # Safety
    /// `handle` is that of a signal that outlives the result.
    #[inline]
    pub unsafe fn from_handle(handle: u64) -> Self {
        // SAFETY: the caller's signal has an address.
        Self(unsafe {
            NonNull::new_unchecked(std::ptr::with_exposed_provenance_mut(handle as usize))
        })
    }
}

impl Deref for SignalRef {
    type Target = Signal;

    #[inline]
    fn deref(&self) -> &Signal {
        // SAFETY: the store outlives its references, and frees nothing before it is dropped.
        unsafe { self.0.as_ref() }
    }
}

impl SignalStore {
    /// Takes `count` signals, all at 0.
    pub fn lease(self: &Arc<Self>, count: usize) -> SignalLease {
        let mut signals = Vec::new();
        if count > 0 {
            let shelves = &mut *lock(&self.0);
            let missing = count.saturating_sub(shelves.free.len());
            if missing > 0 {
                let block: Vec<Signal> = (0..missing).map(|_| Signal::new(0)).collect();
                shelves.free.extend(block.iter().map(|signal| SignalRef(signal.into())));
                shelves.blocks.push(block);
            }
            signals = shelves.free.split_off(shelves.free.len() - count);
        }
        signals.iter().for_each(|signal| signal.store(0));
        SignalLease { store: Arc::clone(self), signals }
    }
}

/// Signals that go back to their store when this is dropped.
pub(crate) struct SignalLease {
    store: Arc<SignalStore>,
    signals: Vec<SignalRef>,
}

impl Deref for SignalLease {
    type Target = [SignalRef];

    #[inline]
    fn deref(&self) -> &[SignalRef] {
        &self.signals
    }
}

impl Drop for SignalLease {
    fn drop(&mut self) {
        if !self.signals.is_empty() {
            lock(&self.store.0).free.append(&mut self.signals);
        }
    }
}
