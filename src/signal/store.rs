use std::collections::VecDeque;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use super::Signal;
use crate::error::Result;
use crate::process;
use crate::sync::lock;

/// The most leased signals that have an interrupt. A process has few, and streams need theirs.
const MOST_INTERRUPTING: usize = 512;

/// Makes signals that a back end's device can reach. They last as long as it does.
pub(crate) trait SignalSource: Send + Sync {
    /// A signal at 0. One that the host waits for gets an interrupt, while those last.
    fn create(&self, is_for_host: bool) -> Result<SignalRef>;
}

/// The memory of a device's signals.
///
/// Nothing is freed before the store is, so a thread that looks for work may read a signal that
/// was given back a moment ago. It then sees a meaningless value, but valid memory.
pub(crate) struct SignalStore {
    source: Option<Arc<dyn SignalSource>>,
    shelves: Mutex<Shelves>,
    generation: u32,
}

#[derive(Default)]
struct Shelves {
    /// Never pushed to, so their elements never move.
    blocks: Vec<Vec<Signal>>,
    free: Vec<SignalRef>,
    /// Given back above 0, so a packet has yet to drop each. The oldest is first.
    undropped: VecDeque<SignalRef>,
    free_interrupting: Vec<SignalRef>,
    interrupting: usize,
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

impl Shelves {
    fn put(&mut self, signal: SignalRef) {
        match signal.load() {
            1.. => self.undropped.push_back(signal),
            _ if signal.has_mailbox() => self.free_interrupting.push(signal),
            _ => self.free.push(signal),
        }
    }
}

impl SignalStore {
    /// With no `source`, its signals are in the host's ordinary memory.
    pub fn new(source: Option<Arc<dyn SignalSource>>) -> Arc<Self> {
        Arc::new(Self { source, shelves: Mutex::default(), generation: process::generation() })
    }

    /// Takes `count` signals, all at 0. Only packets wait for them.
    pub fn lease(self: &Arc<Self>, count: usize) -> Result<SignalLease> {
        let mut signals = Vec::new();
        if count > 0 {
            let shelves = &mut *lock(&self.shelves);
            while let Some(signal) = shelves.undropped.pop_front_if(|it| it.load() <= 0) {
                shelves.put(signal);
            }
            let missing = count.saturating_sub(shelves.free.len());
            if let Some(source) = &self.source {
                for _ in 0..missing {
                    shelves.free.push(source.create(false)?);
                }
            } else if missing > 0 {
                let block: Vec<Signal> = (0..missing).map(|_| Signal::new(0)).collect();
                shelves.free.extend(block.iter().map(|signal| SignalRef(signal.into())));
                shelves.blocks.push(block);
            }
            signals = shelves.free.split_off(shelves.free.len() - count);
        }
        signals.iter().for_each(|signal| signal.store(0));
        Ok(SignalLease { store: Arc::clone(self), signals })
    }

    /// Takes one signal at 0 that wakes the host as it drops, while there are such.
    pub fn lease_interrupting(self: &Arc<Self>) -> Option<SignalLease> {
        let shelves = &mut *lock(&self.shelves);
        if shelves.free_interrupting.is_empty() && shelves.interrupting < MOST_INTERRUPTING {
            shelves.interrupting += 1;
            shelves.put(self.source.as_ref()?.create(true).ok()?);
        }
        let signal = shelves.free_interrupting.pop()?;
        signal.store(0);
        Some(SignalLease { store: Arc::clone(self), signals: vec![signal] })
    }

    /// A signal at 0 that the host may wait for, whose interrupts carry `id`. It is never reused.
    pub fn counter(&self, id: u32) -> Result<SignalRef> {
        if let Some(source) = &self.source {
            return source.create(true);
        }
        let block = vec![Signal::new(0)];
        let signal = SignalRef((&block[0]).into());
        signal.set_event_id(id);
        lock(&self.shelves).blocks.push(block);
        Ok(signal)
    }
}

/// Signals that go back to their store when this is dropped. One that is above 0 then is not used
/// again until it has dropped.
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
        // A child of `fork` may have inherited the lock held.
        if !self.signals.is_empty() && self.store.generation == process::generation() {
            let mut shelves = lock(&self.store.shelves);
            self.signals.drain(..).for_each(|signal| shelves.put(signal));
        }
    }
}
