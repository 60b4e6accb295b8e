//! Wakes a thread when a signal reaches a count, by a handler on ROCr's own thread.
//!
//! `hsa_amd_signal_wait_any` would save that hop, but from ROCr 6.4 it writes out of bounds when any
//! signal but the first fires, and from 7.0 when it times out.

use std::ffi::c_void;
use std::thread::{self, Thread};

use hashbrown::HashMap;

use super::rocr::{LESS_THAN, Rocr, Status};
use crate::backend::Alarm;
use crate::signal::SignalRef;

/// The handlers that will unpark the thread that owns this.
pub(super) struct Interrupts {
    rocr: &'static Rocr,
    /// By handle and count. A handler cannot be withdrawn, so none is set twice.
    requested: HashMap<(u64, u64), SignalRef>,
}

/// It only unparks, since ROCr's thread also finds private memory for the queues, and must not wait.
unsafe extern "C" fn unpark_once(_: i64, thread: *mut c_void) -> bool {
    // SAFETY: it is the box that `request` made for this one call.
    unsafe { Box::from_raw(thread.cast::<Thread>()) }.unpark();
    false
}

impl Interrupts {
    pub fn new(rocr: &'static Rocr) -> Self {
        Self { rocr, requested: HashMap::new() }
    }

    /// Has the calling thread unparked when any of `alarms` is due. Returns false if some signal
    /// cannot interrupt, so that the caller must poll.
    pub fn request(&mut self, alarms: &[Alarm]) -> bool {
        let mut all_interrupt = true;
        for &Alarm { signal, count, .. } in alarms {
            if self.requested.contains_key(&(signal.handle(), count)) {
                continue;
            }
            if signal.has_mailbox() && self.set_handler(signal, count) {
                self.requested.insert((signal.handle(), count), signal);
            } else {
                all_interrupt = false;
            }
        }
        self.requested.retain(|&(_, count), signal| signal.count() < count);
        all_interrupt
    }

    fn set_handler(&self, signal: SignalRef, count: u64) -> bool {
        let thread = Box::into_raw(Box::new(thread::current()));
        // SAFETY: the signal is ROCr's, which keeps it for as long as it has a handler.
        let status = unsafe {
            (self.rocr.hsa_amd_signal_async_handler)(
                signal.handle(),
                LESS_THAN,
                1 - count as i64,
                unpark_once,
                thread.cast(),
            )
        };
        if status != Status::SUCCESS {
            // SAFETY: ROCr has not kept the box.
            drop(unsafe { Box::from_raw(thread) });
        }
        status == Status::SUCCESS
    }
}
