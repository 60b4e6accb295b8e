//! The narrow interface between the engine and whatever consumes its queues.

mod builtin;
pub(crate) mod cpu;
mod launch;
mod native;
mod properties;
mod user_code;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use builtin::{BUILTIN_GROUP_BYTES, Builtin, PitchedTransfer, Transfer};
pub(crate) use launch::Launch;
pub use native::KernelLayout;
pub(crate) use native::{LoadedCode, NativeKernel};
pub use properties::{MemoryKind, Properties};
pub(crate) use user_code::UserCode;

use crate::aql::Packet;
use crate::error::Result;
use crate::image::Failure;
use crate::pages::Pages;
use crate::queue::QueuePool;

pub(crate) type Queues = QueuePool<Launch>;

#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    /// It runs indirect packets, and so decides branches by itself.
    pub indirect: bool,
    /// A wait between its queues costs far less than a typical kernel.
    pub cheap_waits: bool,
    /// It obeys barrier-value packets, so one stream's work can be queued behind another's.
    pub barrier_value: bool,
    /// Its packets reach the host's pageable memory.
    pub pageable: bool,
    /// How many queues it can run at once.
    pub workers: usize,
}

/// The ticket that a thread is waiting for.
#[derive(Clone, Copy)]
pub(crate) struct Goal<'a> {
    pub stream: u32,
    pub number: u64,
    pub tickets: &'a crate::signal::Signal,
}

impl Goal<'_> {
    #[inline]
    pub fn is_reached(&self) -> bool {
        self.tickets.count() >= self.number
    }
}

/// A queue, and the right to run it, that a thread took ahead of publishing to it.
#[must_use]
pub(crate) struct Hold(std::num::NonZeroU32);

pub(crate) trait Backend: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    fn properties(&self) -> &Properties;

    fn queues(&self) -> &Arc<Queues>;

    /// Zeroed memory that kernels can use.
    fn allocate(&self, kind: MemoryKind, bytes: usize, align: usize) -> Result<Pages>;

    /// Lets kernels use some of the host's memory, at the address that it returns.
    fn pin(&self, range: Range<usize>) -> Result<usize>;

    /// Undoes the `pin` of the range that begins at `address`.
    fn unpin(&self, address: usize);

    /// Loads its own code from an offload bundle or a bare code object.
    fn load(&self, image: &[u8]) -> Result<Arc<dyn LoadedCode>>;

    /// The kernel address of a builtin.
    fn builtin(&self, builtin: Builtin) -> u64;

    /// A packet that stores the clock's ticks in the `AtomicU64` at `address`.
    fn timestamp_packet(&self, address: usize) -> Packet;

    fn start(self: Arc<Self>, client: Arc<dyn Client>) -> Result<()>;

    /// Ends the back end's threads, once the queues are empty.
    fn stop(&self, wait: bool);

    /// Announces all that has been published since the last call.
    fn doorbell(&self);

    /// Keeps others from `queue`, if it is free, until `help` or `let_go`.
    fn hold(&self, queue: usize) -> Option<Hold>;

    fn let_go(&self, hold: Hold);

    /// Works or spins towards `goal` on the calling thread, and returns when sleeping is better.
    fn help(&self, client: &dyn Client, goal: &Goal<'_>, hold: Option<Hold>);
}

/// What a back end tells the engine. The caller holds no lock.
pub(crate) trait Client: Send + Sync {
    /// A signal with this event id reached its alarm.
    fn interrupt(&self, event_id: u32);

    /// `packet` of `launch`, which has not completed yet, failed.
    fn fail(&self, launch: &Launch, packet: &Packet, failure: Failure);

    /// There has been nothing to do for a while.
    fn idle(&self);
}
