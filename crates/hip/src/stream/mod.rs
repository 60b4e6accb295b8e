//! HIP's streams: the null stream, each thread's own, and those that programs create.

pub mod capture;
pub mod event;
pub mod order;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aqlgraph::{Device, Ticket, raw};

pub use self::order::outcome_of;
use crate::context::Context;
use crate::error::{Code, Result};
use crate::graph::Params;
use crate::handle::{Handle, Table};
use crate::memory::pool;

/// `hipStreamLegacy`, another name for the null stream.
pub const LEGACY: Handle = Handle(1);
/// `hipStreamPerThread`.
pub const PER_THREAD: Handle = Handle(2);

pub const NON_BLOCKING: u32 = 1;

/// All but the null stream.
pub static STREAMS: Table<Arc<Stream>> = Table::new();

thread_local!(static OWN_STREAM: OwnStream = const { OwnStream(Cell::new(Handle::NULL)) });

struct OwnStream(Cell<Handle>);

impl Drop for OwnStream {
    fn drop(&mut self) {
        // Its work may go on, and a thread must be able to end without waiting for that.
        if let Some(stream) = Context::get().ok().and_then(|_| STREAMS.get(self.0.get())) {
            // No other thread could end its capture.
            capture::leave(&stream);
            // Relaxed, with no partner: seeing it late only delays the clean-up.
            stream.is_orphan.store(true, Ordering::Relaxed);
        }
    }
}

pub struct Stream {
    pub handle: Handle,
    inner: aqlgraph::Stream,
    pub flags: u32,
    pub priority: i32,
    order: order::Order,
    /// It was the own stream of a thread that has ended.
    is_orphan: AtomicBool,
}

impl Stream {
    fn new(handle: Handle, inner: aqlgraph::Stream, flags: u32, priority: i32) -> Self {
        let (order, is_orphan) = Default::default();
        Self { handle, inner, flags, priority, order, is_orphan }
    }

    pub fn null(device: &Device) -> Result<Self> {
        Ok(Self::new(Handle::NULL, device.stream()?, 0, 0))
    }

    pub fn create(context: &Context, flags: u32, priority: i32) -> Result<Handle> {
        let inner = context.device.stream()?;
        Ok(STREAMS.insert_with(|handle| Arc::new(Self::new(handle, inner, flags, priority))))
    }

    #[inline]
    pub fn of(context: &Context, handle: Handle) -> Result<Arc<Self>> {
        match handle {
            Handle::NULL | LEGACY => Ok(Arc::clone(&context.null_stream)),
            PER_THREAD => Self::of_this_thread(context),
            _ => Ok(STREAMS.get(handle).ok_or(Code::ContextIsDestroyed)?),
        }
    }

    fn of_this_thread(context: &Context) -> Result<Arc<Self>> {
        // Once the thread's own is gone, the null stream keeps its work in order.
        let Ok(handle) = OWN_STREAM.try_with(|own| own.0.get()) else {
            return Self::of(context, Handle::NULL);
        };
        STREAMS.get(handle).map(Ok).unwrap_or_else(|| {
            // Relaxed: see `OwnStream`.
            for orphan in STREAMS.select(|stream| stream.is_orphan.load(Ordering::Relaxed)) {
                let ticket = orphan.inner.ticket()?;
                if ticket.is_done() {
                    STREAMS.remove(orphan.handle);
                    order::outcome_of(context, &ticket)?;
                }
            }
            let handle = Self::create(context, 0, 0)?;
            OWN_STREAM.with(|own| own.0.set(handle));
            Self::of(context, handle)
        })
    }

    pub fn is_null(&self) -> bool {
        self.handle == Handle::NULL
    }

    /// Whether it is ordered against the null stream.
    fn is_blocking(&self) -> bool {
        self.flags & NON_BLOCKING == 0
    }

    /// Captures or runs what `params` describes. Says whether it will run.
    pub fn enqueue(&self, context: &Context, params: Params) -> Result<bool> {
        let Some(params) = capture::offer(context, self, params)? else { return Ok(false) };
        crate::check::of_call(context, &params)?;
        self.run(context, &params).map(|()| true)
    }

    /// Runs what `params` describes, unchecked, on a stream that is not capturing.
    pub fn run(&self, context: &Context, params: &Params) -> Result {
        match params.work(context)? {
            Some(work) => self.submit(context, |stream| work.submit(stream)),
            None => Ok(()),
        }
    }

    pub fn wait_for_room(&self) -> Result {
        Ok(raw::wait_for_room(&self.inner)?)
    }

    /// Waits for this stream and, if it is the null stream, for all that it follows.
    #[inline]
    pub fn synchronize(&self, context: &Context) -> Result {
        if self.is_null() {
            for stream in self.unfollowed() {
                context.waited(stream.inner.synchronize())?;
            }
        }
        context.waited(self.inner.synchronize())?;
        pool::trim_if_due();
        Ok(())
    }

    /// Waits for every stream, and returns the first failure.
    pub fn synchronize_all(context: &Context) -> Result {
        raw::check_may_wait()?;
        let streams = STREAMS.select(|_| true).into_iter().chain([context.null_stream.clone()]);
        let outcomes = streams.map(|stream| context.waited(stream.inner.synchronize()));
        let outcome = outcomes.collect::<Vec<_>>().into_iter().collect();
        pool::trim_if_due();
        outcome
    }

    /// Drops `kept` once all the work so far is over, without waiting for that.
    pub fn outlast_all(context: &Context, kept: impl Send + Sync + 'static) {
        let kept = Arc::new(kept);
        let streams = STREAMS.select(|_| true).into_iter().chain([context.null_stream.clone()]);
        for ticket in streams.filter_map(|stream| stream.inner.ticket().ok()) {
            let kept = Arc::clone(&kept);
            release_after(&ticket, move || drop(kept));
        }
    }

    pub fn destroy_all() {
        capture::abandon_all();
        STREAMS.take_all();
    }
}

/// Calls `release` once `ticket` is done, without waiting for that.
pub fn release_after(ticket: &Ticket, release: impl FnOnce() + Send + 'static) {
    if ticket.is_done() {
        return release();
    }
    // If nothing can run later, what it holds is better leaked than freed under the work.
    let release = ManuallyDrop::new(release);
    drop(ticket.on_complete(move |_| ManuallyDrop::into_inner(release)()));
}
