//! Where the engine hands its timestamps to whoever is profiling.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::aql::Packet;
use crate::clock;
use crate::command_buffer::{Catalog, Code, Tag};
use crate::grid::Extent;
use crate::sync::lock;

/// Watches a device's launches, or one launch. It is never called under an engine lock.
pub(crate) trait Observer: Send + Sync {
    /// Called on the submitting thread. If the launch is then refused, the trace is just dropped.
    fn begin(&self, launch: &LaunchInfo) -> Box<dyn LaunchTrace>;
}

/// Takes one launch's samples. Blocking here holds the launch back.
pub(crate) trait LaunchTrace: Send + Sync {
    /// Called by any thread that ran nodes, with samples in the order of its queue.
    fn record(&self, samples: &[Sample]);

    /// Called once, after the last `record` and before the launch's ticket completes.
    fn finish(&self);

    /// Whether it wants each sample before the queue runs or waits for anything else, and each
    /// packet, although that costs more than batches do.
    fn is_prompt(&self) -> bool {
        false
    }

    /// Shows a prompt trace a dispatch before it runs, or another packet once it has passed.
    fn packet(&self, _packet: &Packet, _kernel: Option<&Code>, _queue: usize) {}
}

/// The traces of one launch, usually none.
pub(crate) type Traces = Vec<Box<dyn LaunchTrace>>;

#[derive(Clone)]
pub(crate) struct LaunchInfo {
    /// Unique in the process.
    pub correlation: u64,
    pub stream: u32,
    pub submitted_ticks: u64,
    /// None for work outside a graph.
    pub catalog: Option<Arc<Catalog>>,
}

/// One run of one node, or one worker's share of that. Shares come just before their run.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    code: *const Code,
    /// The node's number in the catalog.
    pub node: Option<u32>,
    /// Its shared memory is the sum of static and dynamic.
    pub extent: Extent,
    /// A host node counts under its stream's own queue.
    pub queue: u16,
    /// None on a host thread.
    pub worker: Option<u16>,
    pub is_share: bool,
    pub start_ticks: u64,
    pub end_ticks: u64,
}

impl Sample {
    /// # Safety
    /// The packet's kernel outlives every use of the sample's methods.
    #[inline]
    pub unsafe fn new(
        packet: &Packet,
        queue: usize,
        worker: Option<usize>,
        ticks: [u64; 2],
    ) -> Self {
        Self {
            code: Code::of(packet),
            node: Tag::of(packet).node,
            extent: Extent { shared_bytes: packet.dispatch().group_bytes, ..Extent::of(packet) },
            queue: queue as u16,
            worker: worker.map(|worker| worker as u16),
            is_share: false,
            start_ticks: ticks[0],
            end_ticks: ticks[1],
        }
    }

    /// The share of this run in which `worker` ran `groups` workgroups, which are its extent.
    pub fn share(self, worker: usize, groups: u32, ticks: [u64; 2]) -> Self {
        // Cores' clocks may differ a little.
        let start_ticks = ticks[0].clamp(self.start_ticks, self.end_ticks);
        Self {
            extent: Extent { items: [groups, 1, 1], ..Extent::SINGLE },
            worker: Some(worker as u16),
            is_share: true,
            start_ticks,
            end_ticks: ticks[1].clamp(start_ticks, self.end_ticks),
            ..self
        }
    }

    /// This sample, for a packet that does not point at its kernel's [`Code`].
    ///
    /// # Safety
    /// As for [`Sample::new`].
    pub unsafe fn of_kernel(self, code: &Code) -> Self {
        Self { code, ..self }
    }

    /// The kernel, with its name and id. Call this only inside [`LaunchTrace::record`].
    #[inline]
    pub fn code(&self) -> &Code {
        // SAFETY: the launch keeps its kernels alive until after `record` returns.
        unsafe { &*self.code }
    }
}

/// A device's observers.
#[derive(Default)]
pub(crate) struct Observers {
    any: AtomicBool,
    list: Mutex<Arc<[Arc<dyn Observer>]>>,
}

impl Observers {
    pub fn attach(&self, observer: Arc<dyn Observer>) {
        self.edit(|list| list.push(observer));
    }

    /// Launches that have begun keep their traces.
    pub fn detach(&self, observer: &Arc<dyn Observer>) {
        self.edit(|list| list.retain(|other| !Arc::ptr_eq(other, observer)));
    }

    fn edit(&self, change: impl FnOnce(&mut Vec<Arc<dyn Observer>>)) {
        let mut current = lock(&self.list);
        let mut list = current.to_vec();
        change(&mut list);
        // Relaxed: it only says whether to take the lock, which orders the list.
        self.any.store(!list.is_empty(), Ordering::Relaxed);
        *current = list.into();
    }

    #[inline]
    pub fn any(&self) -> bool {
        // Relaxed: see `edit`.
        self.any.load(Ordering::Relaxed)
    }

    /// Begins a trace for each observer, and for `extra`.
    #[inline]
    pub fn begin(
        &self,
        extra: Option<&dyn Observer>,
        stream: u32,
        catalog: impl FnOnce() -> Option<Arc<Catalog>>,
    ) -> Traces {
        match self.any() || extra.is_some() {
            true => self.begin_all(extra, stream, catalog()),
            false => Traces::new(),
        }
    }

    #[cold]
    fn begin_all(
        &self,
        extra: Option<&dyn Observer>,
        stream: u32,
        catalog: Option<Arc<Catalog>>,
    ) -> Traces {
        static NEXT_CORRELATION: AtomicU64 = AtomicU64::new(1);
        // Relaxed, with no partner: only uniqueness matters.
        let correlation = NEXT_CORRELATION.fetch_add(1, Ordering::Relaxed);
        let launch = LaunchInfo { correlation, stream, submitted_ticks: clock::ticks(), catalog };
        let list = Arc::clone(&lock(&self.list));
        list.iter().map(|observer| &**observer).chain(extra).map(|o| o.begin(&launch)).collect()
    }
}
