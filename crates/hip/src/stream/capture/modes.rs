//! The calls that a capture forbids, by its mode and that of the calling thread. Such a call fails,
//! and invalidates the capture.

use std::cell::Cell;

use super::{Capture, Captures, with_any};
use crate::context::Context;
use crate::error::{Code, Result};
use crate::handle::unique_id;
use crate::stream::Stream;

/// `hipStreamCaptureMode`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Global,
    ThreadLocal,
    Relaxed,
}

thread_local! {
    static THREAD_MODE: Cell<Mode> = const { Cell::new(Mode::Global) };
    static THREAD: Cell<u64> = const { Cell::new(0) };
}

/// Sets this thread's mode, and returns the one before.
pub fn exchange_mode(mode: Mode) -> Mode {
    THREAD_MODE.replace(mode)
}

pub(super) fn this_thread() -> u64 {
    if THREAD.get() == 0 {
        THREAD.set(unique_id());
    }
    THREAD.get()
}

impl Capture {
    /// Whether this thread may not, meanwhile, make calls that a graph could not replay.
    fn binds_this_thread(&self) -> bool {
        let is_own = self.thread == this_thread() && self.mode != Mode::Relaxed;
        match THREAD_MODE.get() {
            Mode::Global => is_own || self.mode == Mode::Global,
            Mode::ThreadLocal => is_own,
            Mode::Relaxed => false,
        }
    }
}

impl Captures {
    /// Invalidates those that `is_hit`, and returns `code` if there are any.
    fn invalidate(&mut self, code: Code, is_hit: impl Fn(&Capture) -> bool) -> Result {
        let hit = self.by_id.values_mut().filter(|capture| is_hit(capture));
        code.unless(hit.map(|capture| capture.is_valid = false).count() == 0)
    }
}

/// Refuses a null stream while a capture that it would depend on is going on.
pub(super) fn check_implicit(captures: &mut Captures, stream: &Stream) -> Result {
    if !stream.is_null() {
        return Ok(());
    }
    captures.invalidate(Code::StreamCaptureImplicit, |capture| {
        capture.blocks(stream.context) && capture.binds_this_thread()
    })
}

/// Refuses work that cannot be captured.
#[inline]
pub fn refuse(stream: &Stream) -> Result {
    with_any(|captures| match captures.of(stream) {
        Some(capture) => {
            capture.check_valid().and(capture.invalidate(Code::StreamCaptureUnsupported))
        }
        None => check_implicit(captures, stream),
    })
}

/// Refuses a wait for `stream` that a capture would make meaningless.
#[inline]
pub fn check_wait(stream: &Stream) -> Result {
    with_any(|captures| {
        let own = captures.members.get(&stream.handle).copied();
        captures.invalidate(Code::StreamCaptureUnsupported, |capture| {
            Some(capture.id) == own || !stream.is_null() && capture.binds_this_thread()
        })?;
        check_implicit(captures, stream)
    })
}

/// Refuses a call that a graph would not replay, unless the modes allow it.
pub fn check_unsafe_call() -> Result {
    with_any(|captures| {
        captures.invalidate(Code::StreamCaptureUnsupported, Capture::binds_this_thread)
    })
}

/// Refuses a wait for a whole device, if a capture began there or binds this thread.
pub fn check_none(context: &Context) -> Result {
    with_any(|captures| {
        captures.invalidate(Code::StreamCaptureUnsupported, |capture| {
            capture.graph.context == context || capture.binds_this_thread()
        })
    })
}
