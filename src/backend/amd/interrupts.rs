//! Wakes a thread when a signal drops to a value, by a handler on ROCr's own thread.
//!
//! `hsa_amd_signal_wait_any` would save that hop, but from ROCr 6.4 it writes out of bounds when any
//! signal but the first fires, and from 7.0 when it times out.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};

use hashbrown::HashMap;

use super::rocr::{LESS_THAN, Rocr, Status};
use crate::signal::Threshold;

/// The handlers that will unpark the thread that owns this.
pub(super) struct Interrupts {
    rocr: &'static Rocr,
    /// By the signal's handle and value. A handler cannot be withdrawn, so none is set twice.
    handlers: HashMap<(u64, i64), Arc<Handler>>,
}

struct Handler {
    thread: Thread,
    /// Relaxed: unparking the thread publishes it.
    has_run: AtomicBool,
}

/// It only unparks, since ROCr's thread also finds private memory for the queues, and must not wait.
unsafe extern "C" fn unpark_once(_: i64, handler: *mut c_void) -> bool {
    // SAFETY: it is the reference that `set_handler` made for this one call.
    let handler = unsafe { Arc::from_raw(handler.cast::<Handler>()) };
    handler.has_run.store(true, Ordering::Relaxed);
    handler.thread.unpark();
    false
}

impl Interrupts {
    pub fn new(rocr: &'static Rocr) -> Self {
        Self { rocr, handlers: HashMap::new() }
    }

    /// Has the calling thread unparked when any of `thresholds` is reached. Returns false if some
    /// signal cannot interrupt, so that the caller must poll.
    pub fn request(&mut self, thresholds: &[Threshold]) -> bool {
        self.handlers.retain(|_, handler| !handler.has_run.load(Ordering::Relaxed));
        let mut all_interrupt = true;
        for threshold in thresholds {
            let key = (threshold.signal.handle(), threshold.value);
            if !self.handlers.contains_key(&key) {
                let handler =
                    threshold.signal.has_mailbox().then(|| self.set_handler(key)).flatten();
                all_interrupt &= handler.is_some();
                self.handlers.extend(handler.map(|handler| (key, handler)));
            }
        }
        all_interrupt
    }

    fn set_handler(&self, (signal, value): (u64, i64)) -> Option<Arc<Handler>> {
        let handler = Arc::new(Handler { thread: thread::current(), has_run: false.into() });
        let (set, lent) = (self.rocr.hsa_amd_signal_async_handler, Arc::into_raw(handler.clone()));
        // SAFETY: the signal is ROCr's, which keeps it for as long as it has a handler.
        let status =
            unsafe { set(signal, LESS_THAN, value + 1, unpark_once, lent.cast_mut().cast()) };
        if status != Status::SUCCESS {
            // SAFETY: ROCr has not kept that reference.
            drop(unsafe { Arc::from_raw(lent) });
        }
        (status == Status::SUCCESS).then_some(handler)
    }
}
