//! The narrow interface between the engine and whatever consumes its queues.

pub(crate) mod amd;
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
use crate::command_buffer::{Code, Failure, Tag};
use crate::error::{Error, Result};
use crate::kernarg::KernargMemory;
use crate::pages::Pages;
use crate::queue::QueuePool;
use crate::signal::{Signal, SignalRef, SignalSource};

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
    /// The host's loads and stores reach all its memory.
    pub host_visible: bool,
    /// Its queues run the host's code. So they take Rust functions, skip the packets of a launch
    /// that has failed, and raise the alarms in signals. Otherwise alarms go to [`Backend::alarm`].
    pub host_code: bool,
    /// How many queues it can run at once.
    pub workers: usize,
}

/// The ticket that a thread is waiting for.
#[derive(Clone, Copy)]
pub(crate) struct WaitTarget<'a> {
    pub stream: u32,
    pub number: u64,
    pub tickets: &'a Signal,
}

impl WaitTarget<'_> {
    #[inline]
    pub fn is_reached(&self) -> bool {
        self.tickets.count() >= self.number
    }
}

/// Asks for [`Client::interrupt`] with `id`, once the count of `signal` is `count`.
#[derive(Clone, Copy)]
pub(crate) struct Alarm {
    pub id: u32,
    pub signal: SignalRef,
    pub count: u64,
}

/// Reads the times that a device notes in the completion signals of its packets.
pub(crate) trait Timer {
    /// When the packet of each signal began and ended, in the clock's ticks.
    fn read(&self, signals: &[SignalRef]) -> Vec<[u64; 2]>;

    /// The name and the id of the kernel at `address`, which is loaded.
    fn kernel_at(&self, address: u64) -> Arc<Code>;
}

/// A queue, and the right to run it, that a thread took ahead of publishing to it.
#[must_use]
pub(crate) struct Hold(std::num::NonZeroU32);

pub(crate) trait Backend: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    fn properties(&self) -> &Properties;

    fn queues(&self) -> &Arc<Queues>;

    /// Where its signals are made, unless the host's ordinary memory will do.
    fn signal_source(&self) -> Option<Arc<dyn SignalSource>> {
        None
    }

    /// Where arguments go, unless the host's ordinary memory will do.
    fn kernarg_memory(&self) -> Option<Arc<dyn KernargMemory>> {
        None
    }

    /// Memory that kernels can use. It is zeroed, unless the host cannot see it.
    fn allocate(&self, kind: MemoryKind, bytes: usize, align: usize) -> Result<Pages>;

    /// Makes sure that the first `bytes` of new device memory are zeros.
    fn clear(&self, _pages: &Pages, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// Copies at once, in no stream's order, between any of its memory and the host's.
    ///
    /// # Safety
    /// Both ranges are live and apart, and no other work conflicts with the copy.
    unsafe fn copy(&self, target: usize, source: usize, bytes: usize) -> Result<()> {
        let source = std::ptr::with_exposed_provenance(source);
        // SAFETY: the caller's promise.
        unsafe { std::ptr::with_exposed_provenance_mut::<u8>(target).copy_from(source, bytes) };
        Ok(())
    }

    /// Lets kernels use some of the host's memory, at the address that it returns.
    fn pin(&self, range: Range<usize>) -> Result<usize>;

    /// Undoes the `pin` of the range that begins at `address`.
    fn unpin(&self, address: usize);

    /// Whether an image is well-formed and has code for it. None of the image is run or loaded.
    fn check_image(&self, image: &[u8]) -> Result<()>;

    /// Loads its own code from an offload bundle or a bare code object.
    fn load(&self, image: &[u8]) -> Result<Arc<dyn LoadedCode>>;

    /// A dispatch of a builtin over this many workgroups.
    fn builtin(&self, builtin: Builtin, tag: Tag, groups: u32, kernarg: u64) -> Packet;

    /// Without a timer, it hands samples to a launch's traces itself.
    fn timer(&self) -> Option<&dyn Timer> {
        None
    }

    /// A packet that notes the time: with a timer, in the signal whose handle is `address`, and
    /// otherwise in the `AtomicU64` there.
    fn timestamp_packet(&self, address: usize) -> Packet;

    /// A dispatch that the kernels found so far need before they run. It is handed over once.
    fn take_setup(&self) -> Option<Packet> {
        None
    }

    /// See [`Capabilities::host_code`].
    fn alarm(&self, _alarm: Alarm) {}

    fn start(self: Arc<Self>, client: Arc<dyn Client>) -> Result<()>;

    /// Ends the back end's threads, once the queues are empty.
    fn stop(&self, wait: bool);

    /// Says that packets have been published. A ring with a doorbell of its own has had it rung.
    fn doorbell(&self);

    /// How often it has woken a worker.
    fn wake_ups(&self) -> u64 {
        0
    }

    /// Keeps others from `queue`, if it is free, until `help` or `let_go`.
    fn hold(&self, queue: usize) -> Option<Hold>;

    fn let_go(&self, hold: Hold);

    /// Works or spins towards `goal` on the calling thread, and returns when sleeping is better.
    fn help(&self, client: &dyn Client, goal: &WaitTarget<'_>, hold: Option<Hold>);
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
