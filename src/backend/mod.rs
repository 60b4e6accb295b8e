//! The narrow interface between the engine and whatever consumes its queues.
//!
//! Every device is a [`Backend`], and also one of two kinds: a [`HostExecutor`], whose packets run
//! on the host's threads, or [`Hardware`]. The engine checks all that users give it, so a back end
//! checks only what it alone can know, such as the contents of a code object.

#[cfg(feature = "amd")]
pub(crate) mod amd;
mod builtin;
pub(crate) mod cpu;
mod float_state;
mod kind;
mod launch;
mod native;
mod properties;
mod user_code;

use std::sync::Arc;

pub(crate) use builtin::{BUILTIN_GROUP_BYTES, Builtin, PitchedTransfer, Transfer};
pub(crate) use cpu::HeldQueue;
pub(crate) use float_state::FloatState;
pub(crate) use kind::{Alarm, AnyBackend, EngineCopy, Hardware, HostExecutor};
pub(crate) use launch::Launch;
pub use native::{KernelLayout, Registers};
pub(crate) use native::{LoadedCode, NativeKernel};
pub use properties::{GpuFacts, Grain, MemoryKind, Properties};
pub(crate) use user_code::UserCode;

use crate::aql::Packet;
use crate::command_buffer::{Failure, Tag};
use crate::error::{Error, Result};
use crate::pages::Pages;
use crate::queue::QueuePool;
use crate::signal::Signal;

pub(crate) type Queues = QueuePool<Launch>;

/// The ticket that a thread is waiting for.
#[derive(Clone, Copy)]
pub(crate) struct WaitTarget<'a> {
    pub stream: u32,
    pub number: u64,
    /// The ticket is done once this has dropped to `value`.
    pub signal: &'a Signal,
    pub value: i64,
}

impl WaitTarget<'_> {
    #[inline]
    pub fn is_reached(&self) -> bool {
        self.signal.load() <= self.value
    }
}

/// What both kinds of device do.
pub(crate) trait Backend: Send + Sync {
    fn properties(&self) -> &Properties;

    fn queues(&self) -> &Arc<Queues>;

    /// Memory that kernels can use. It is zeroed, unless the host cannot see it.
    fn allocate(&self, kind: MemoryKind, bytes: usize, align: usize) -> Result<Pages>;

    /// Whether an image is well-formed and has code for it. None of the image is run or loaded.
    fn check_image(&self, image: &[u8]) -> Result<()>;

    /// Loads its own code from an offload bundle or a bare code object.
    fn load(&self, image: &[u8]) -> Result<Arc<dyn LoadedCode>>;

    /// A dispatch of a builtin over this many workgroups.
    fn builtin(&self, builtin: Builtin, tag: Tag, groups: u32, kernarg: u64) -> Packet;

    /// A packet that notes the time: on hardware in the signal whose handle is `address`, and
    /// otherwise in the `AtomicU64` there.
    fn timestamp_packet(&self, address: usize) -> Packet;

    fn start(self: Arc<Self>, client: Arc<dyn Client>) -> Result<()>;

    /// Ends the back end's threads, once the queues are empty.
    fn stop(&self, wait: bool);

    /// Says that packets have been published. A ring with a doorbell of its own has had it rung.
    fn doorbell(&self);
}

/// What a back end tells the engine. The caller holds no lock.
pub(crate) trait Client: Send + Sync {
    /// A signal with this event id reached its alarm.
    fn interrupt(&self, event_id: u32);

    /// `packet` of `launch`, which has not completed yet, failed.
    fn fail(&self, launch: &Launch, packet: &Packet, failure: Failure);

    /// The device can run nothing more. `halt` stops its queues and frees their rings. It is
    /// called at most once, when nothing will touch those again.
    fn lose(&self, error: Error, halt: &dyn Fn());

    /// There has been nothing to do for a while.
    fn idle(&self);
}
