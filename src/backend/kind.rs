//! The two kinds of device, and what the engine can ask of either without knowing which it has.

use std::ops::{Deref, Range};
use std::sync::Arc;

use super::{Backend, Client, Grain, HeldQueue, MemoryKind, WaitTarget};
use crate::aql::Packet;
use crate::backoff::Backoff;
use crate::command_buffer::Code;
use crate::error::Result;
use crate::kernarg::KernargMemory;
use crate::pages::Pages;
use crate::signal::{SignalLease, SignalRef, SignalSource, Threshold};

/// How long a thread polls for hardware's work before it sleeps, as in AMD's HIP.
const HARDWARE_POLL_NANOS: u64 = 100_000;

/// A device whose packets run on the host's threads, in the host's memory.
///
/// So it takes Rust functions, skips the packets of a launch that has failed, raises the alarms in
/// signals, and hands samples to a launch's traces, all by itself.
pub(crate) trait HostExecutor: Backend {
    /// How many threads may run packets at once.
    fn workers(&self) -> usize;

    /// Whether it takes indirect packets, and so decides branches by itself.
    fn runs_indirect(&self) -> bool;

    /// How often it has woken a worker.
    fn wake_ups(&self) -> u64;

    /// Keeps other threads from `queue`, if it is free, so that the caller can publish to it and
    /// then run the packets without waking anyone.
    fn try_hold(&self, queue: usize) -> Option<HeldQueue<'_>>;

    /// Runs the packets that `target` needs on this thread, and returns when sleeping is better.
    fn help(&self, client: &dyn Client, target: &WaitTarget<'_>);
}

/// Asks for [`Client::interrupt`] with `id`, once `threshold` is reached.
#[derive(Clone)]
pub(crate) struct Alarm {
    pub id: u32,
    pub threshold: Threshold,
}

/// A copy between a GPU's own memory and the host's pinned memory, for a copy engine.
#[derive(Clone, Copy)]
pub(crate) struct EngineCopy {
    pub target: usize,
    pub source: usize,
    pub bytes: usize,
    pub is_to_device: bool,
}

/// A device with a packet processor and memory of its own. It runs none of the host's code, cannot
/// reach the host's pageable memory, and does not show the host its own.
pub(crate) trait Hardware: Backend {
    /// Whether it obeys barrier-value packets, so one stream's work can be queued behind another's.
    fn has_barrier_value(&self) -> bool;

    fn signal_source(&self) -> Arc<dyn SignalSource>;

    fn kernarg_memory(&self) -> Arc<dyn KernargMemory>;

    /// Like [`Backend::allocate`], which gives coarse device memory and fine host memory.
    fn allocate_with(
        &self,
        kind: MemoryKind,
        grain: Grain,
        bytes: usize,
        align: usize,
    ) -> Result<Pages>;

    /// Changes the grain of the pages that some managed memory lies in.
    fn set_grain(&self, range: Range<usize>, grain: Grain) -> Result<()>;

    /// What this process and others have left of its own memory.
    fn free_bytes(&self) -> Result<usize>;

    /// Tells it apart from the process's other GPUs.
    fn gpu_id(&self) -> u64;

    /// Whether its kernels can be given the memory of the GPU with this id.
    fn can_reach(&self, gpu_id: u64) -> bool;

    /// Gives the allocation of its own memory at `address` to each GPU that can reach it.
    fn share_with_peers(&self, address: usize) -> Result<()>;

    /// The private memory of each work-item of a kernel whose stack has no known bound.
    fn stack_bytes(&self) -> u32;

    /// Sets that for packets that are made from now on.
    fn set_stack_bytes(&self, bytes: usize) -> Result<()>;

    fn facts(&self) -> super::GpuFacts;

    /// Whether it has failed, and runs nothing more.
    fn is_lost(&self) -> bool;

    /// Zeroes the first `bytes` of new device memory.
    fn clear(&self, pages: &Pages, bytes: usize) -> Result<()>;

    /// Copies at once, in no stream's order, between any of its memory and the host's.
    ///
    /// # Safety
    /// Both ranges are live and apart, and no other work conflicts with the copy.
    unsafe fn copy(&self, target: usize, source: usize, bytes: usize) -> Result<()>;

    /// Has a copy engine make `copy` once the first of two `signals` is 0, and then drop the second.
    /// Returns false if none will just now.
    ///
    /// # Safety
    /// Both ranges stay live, and free of conflicts, until the second signal is 0.
    unsafe fn start_copy(&self, copy: EngineCopy, signals: &Arc<SignalLease>) -> bool;

    /// Counts the times that the host has written its memory, past its caches. After each, a
    /// dispatch must acquire at system scope.
    fn host_writes(&self) -> u64;

    /// Memory of the host's for arguments of the engine's own, which need no flush.
    fn allocate_arguments(&self, bytes: usize) -> Result<Pages>;

    /// Lets kernels use some of the host's memory, at the address that it returns.
    fn pin(&self, range: Range<usize>, grain: Grain) -> Result<usize>;

    /// Undoes the `pin` of the range that begins at `address`.
    fn unpin(&self, address: usize);

    /// When the packet of each completion signal began and ended, in the clock's ticks.
    fn read_times(&self, signals: &[SignalRef]) -> Vec<[u64; 2]>;

    /// The name and the id of the kernel at `address`, which is loaded.
    fn kernel_at(&self, address: u64) -> Arc<Code>;

    /// A dispatch that the kernels found so far need before they run. It is handed over once.
    fn take_setup(&self) -> Option<Packet>;

    fn alarm(&self, alarm: Alarm);
}

/// A back end, with its kind. It dereferences to what both kinds do.
#[derive(Clone)]
pub(crate) enum AnyBackend {
    Host(Arc<dyn HostExecutor>),
    Hardware(Arc<dyn Hardware>),
}

impl Deref for AnyBackend {
    type Target = dyn Backend;

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::Host(executor) => &**executor,
            Self::Hardware(hardware) => &**hardware,
        }
    }
}

impl AnyBackend {
    #[inline]
    pub fn host_executor(&self) -> Option<&dyn HostExecutor> {
        match self {
            Self::Host(executor) => Some(&**executor),
            Self::Hardware(_) => None,
        }
    }

    #[inline]
    pub fn hardware(&self) -> Option<&dyn Hardware> {
        match self {
            Self::Host(_) => None,
            Self::Hardware(hardware) => Some(&**hardware),
        }
    }

    #[inline]
    pub fn is_hardware(&self) -> bool {
        matches!(self, Self::Hardware(_))
    }

    /// How many queues it can run at once.
    pub fn workers(&self) -> usize {
        self.host_executor().map_or(self.queues().len(), HostExecutor::workers)
    }

    pub fn start(&self, client: Arc<dyn Client>) -> Result<()> {
        match self.clone() {
            Self::Host(executor) => executor.start(client),
            Self::Hardware(hardware) => hardware.start(client),
        }
    }

    /// Makes sure that the first `bytes` of new device memory are zeros.
    pub fn clear(&self, pages: &Pages, bytes: usize) -> Result<()> {
        self.hardware().map_or(Ok(()), |hardware| hardware.clear(pages, bytes))
    }

    /// See [`Hardware::copy`].
    ///
    /// # Safety
    /// Both ranges are live and apart, and no other work conflicts with the copy.
    pub unsafe fn copy(&self, target: usize, source: usize, bytes: usize) -> Result<()> {
        if let Self::Hardware(hardware) = self {
            // SAFETY: the ranges are live, apart and undisturbed, as this function requires.
            return unsafe { hardware.copy(target, source, bytes) };
        }
        let source = std::ptr::with_exposed_provenance(source);
        // SAFETY: as above, and a host executor's memory is the host's.
        unsafe { std::ptr::with_exposed_provenance_mut::<u8>(target).copy_from(source, bytes) };
        Ok(())
    }

    /// See [`Hardware::pin`].
    pub fn pin(&self, range: Range<usize>, grain: Grain) -> Result<usize> {
        self.hardware().map_or(Ok(range.start), |hardware| hardware.pin(range, grain))
    }

    /// See [`Hardware::unpin`].
    pub fn unpin(&self, address: usize) {
        self.hardware().inspect(|hardware| hardware.unpin(address));
    }

    /// See [`HostExecutor::try_hold`].
    #[inline(always)]
    pub fn try_hold(&self, queue: usize) -> Option<HeldQueue<'_>> {
        self.host_executor()?.try_hold(queue)
    }

    /// Works or polls towards `target` on this thread, and returns when sleeping is better.
    #[inline(always)]
    pub fn help(&self, client: &dyn Client, target: &WaitTarget<'_>, held: Option<HeldQueue<'_>>) {
        match (held, self) {
            (Some(held), _) => held.help(client, target),
            (None, Self::Host(executor)) => executor.help(client, target),
            (None, Self::Hardware(_)) => {
                Backoff::poll(HARDWARE_POLL_NANOS, || target.is_reached());
            }
        }
    }
}
