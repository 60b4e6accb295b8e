//! HIP's streams: each device's null stream, each thread's own, and those that programs create.

mod active;
pub mod capture;
pub mod event;
mod fence;
mod order;
mod per_thread;
pub mod values;

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use aqlgraph::{Ticket, raw};

use self::active::{ActiveSet, Activity, UNFOLLOWED, UNSYNCHRONIZED};
pub use self::fence::Fence;
use crate::context::Context;
use crate::error::{Code, Result};
use crate::graph::Params;
use crate::handle::{Handle, Table, unique_id};
use crate::sync::Mutex;

/// `hipStreamLegacy`, another name for the null stream.
pub const LEGACY: Handle = Handle(1);
/// `hipStreamPerThread`.
pub const PER_THREAD: Handle = Handle(2);

pub const NON_BLOCKING: u32 = 1;

/// All but the null streams.
static STREAMS: Table<Arc<Stream>> = Table::new();

/// Unlike a handle, it tells the devices' null streams apart.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(pub u64);

pub struct Stream {
    pub handle: Handle,
    pub id: StreamId,
    pub context: &'static Context,
    pub flags: u32,
    pub priority: i32,
    inner: aqlgraph::Stream,
    this: Weak<Self>,
    activity: Activity,
    null_submissions_followed: AtomicU64,
}

/// What a context knows about its streams.
#[derive(Default)]
pub struct Streams {
    /// Those with work that no wait for the whole device has covered.
    unsynchronized: ActiveSet<UNSYNCHRONIZED>,
    /// The blocking streams with work that the null stream does not follow yet.
    unfollowed: ActiveSet<UNFOLLOWED>,
    /// The own streams of threads that have ended, oldest first.
    orphans: Mutex<VecDeque<Handle>>,
}

impl Streams {
    /// Waits for all of them, and returns the first failure.
    pub fn synchronize(&self) -> Result {
        raw::check_may_wait()?;
        let mut first_failure = None;
        self.unsynchronized.drain(|stream| {
            first_failure = first_failure.take().or(stream.wait_for_own_work().err());
            Ok(())
        })?;
        crate::memory::pool::trim_after_wait(None);
        first_failure.map_or(Ok(()), Err)
    }

    /// Keeps `kept` until all their work so far is over, without waiting for that.
    pub fn keep_alive(&self, kept: &Arc<impl Send + Sync + 'static>) {
        drop(self.unsynchronized.drain(|stream| {
            // Only a stream whose work has succeeded may leave the set.
            stream.own_fence().and_then(|fence| fence.query())
        }));
        for stream in self.unsynchronized.members() {
            stream.own_fence().iter().for_each(|fence| fence.keep_alive(Arc::clone(kept)));
        }
    }
}

impl Stream {
    fn new(
        context: &'static Context,
        handle: Handle,
        inner: aqlgraph::Stream,
        flags: u32,
        priority: i32,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            handle,
            id: StreamId(unique_id()),
            context,
            flags,
            priority,
            inner,
            this: Weak::clone(this),
            activity: Activity::default(),
            null_submissions_followed: AtomicU64::new(0),
        })
    }

    pub fn null(context: &'static Context, inner: aqlgraph::Stream) -> Arc<Self> {
        Self::new(context, Handle::NULL, inner, 0, 0)
    }

    pub fn create(context: &'static Context, flags: u32, priority: i32) -> Result<Arc<Self>> {
        let inner = context.device.stream()?;
        Ok(STREAMS.insert_with(|handle| Self::new(context, handle, inner, flags, priority)))
    }

    /// The default streams are those of `context`. Any other may be of another device.
    #[inline]
    pub fn of(context: &'static Context, handle: Handle) -> Result<Arc<Self>> {
        match handle {
            Handle::NULL | LEGACY => Ok(Arc::clone(context.null_stream())),
            PER_THREAD => per_thread::stream(context),
            _ => {
                let stream = STREAMS.get(handle).ok_or(Code::ContextIsDestroyed)?;
                stream.context.check_fault().map(|()| stream)
            }
        }
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("a stream is only ever in an `Arc`")
    }

    pub fn is_null(&self) -> bool {
        self.handle == Handle::NULL
    }

    /// Whether it is ordered against the null stream.
    fn is_blocking(&self) -> bool {
        self.flags & NON_BLOCKING == 0
    }

    pub fn fence_of(&self, ticket: Ticket) -> Fence {
        Fence { context: self.context, stream: self.id, ticket }
    }

    /// Captures or runs what `params` describes. Says whether it will run.
    pub fn enqueue(&self, params: Params) -> Result<bool> {
        let Some(params) = capture::offer(self, params)? else { return Ok(false) };
        crate::check::of_call(self.context, &params)?;
        self.run(&params).map(|()| true)
    }

    /// Runs what `params` describes, unchecked, on a stream that is not capturing.
    pub fn run(&self, params: &Params) -> Result {
        if let Params::Batch(batch) = params {
            return batch.params().try_for_each(|op| self.run(&op));
        }
        match params.work(self.context)? {
            Some(work) => self.submit(|stream| work.submit(stream)),
            None => Ok(()),
        }
    }

    pub fn has_room(&self) -> Result<bool> {
        Ok(raw::has_room(&self.inner)?)
    }

    pub fn wait_for_room(&self) -> Result {
        crate::sync::assert_unlocked();
        Ok(raw::wait_for_room(&self.inner)?)
    }

    pub fn destroy(&self) -> Result {
        raw::check_may_wait()?;
        capture::leave(self);
        // Programs count on this wait, which AMD's runtime makes too.
        let outcome = self.synchronize();
        Code::ContextIsDestroyed.unless(self.forget()).and(outcome)
    }

    /// Makes its handle stale, when its work is over. Says whether the handle was still good.
    fn forget(&self) -> bool {
        self.context.streams.unsynchronized.remove(self);
        self.context.streams.unfollowed.remove(self);
        STREAMS.remove(self.handle).is_some()
    }

    pub fn destroy_all(context: &Context) {
        for stream in STREAMS.select(|stream| stream.context == context) {
            capture::leave(&stream);
            stream.forget();
        }
    }
}
