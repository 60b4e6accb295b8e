//! Everything between submitting work and forgetting it: order, the backlog, tickets, retirement.
//!
//! One lock guards a device's bookkeeping, so work enters all queues in one order and can wait
//! only for earlier work. Whatever could run user code, block or make a system call is noted as a
//! [deferred action](deferred), and done after the lock is released.
//!
//! The files here are the *core*, which alone takes the lock and publishes packets. Each folder is
//! a *room* that answers one question, with private state: the core gives it the streams, and does
//! what it returns. `tests/structure.rs` checks that.

mod arenas;
mod awaited;
mod backlog;
mod blocking;
mod completion;
mod deferred;
mod detours;
mod failure;
mod forked_records;
mod forks;
mod gpu_closing;
mod gpu_reports;
mod gpu_steps;
mod gpu_waits;
mod host_access;
mod host_jobs;
mod op;
mod owner;
mod program;
mod publish;
mod retire;
mod spares;
mod stats;
mod steps;
mod stream_state;
mod submit;
mod value_waits;

mod fault;
mod gpu;
mod handles;
mod hazard;
mod wait;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Condvar, Mutex, Weak};

pub(crate) use arenas::{Lease, Tenant};
pub(crate) use awaited::Awaited;
pub use awaited::{ValueTest, ValueWait};
pub(crate) use fault::Intent;
pub(crate) use forked_records::ForkedRecord;
pub(crate) use gpu::staging::StagingCopy;
pub(crate) use gpu::timestamps::Stamp;
pub use handles::event::Event;
pub(crate) use handles::event::{CapturedRecord, Latest};
pub use handles::flag::Flag;
pub(crate) use handles::ticket::Fence;
pub use handles::ticket::Ticket;
pub(crate) use op::{Direct, DirectWork, Retained};
pub(crate) use owner::Handle;
pub(crate) use program::{Program, ProgramId};
pub(crate) use spares::Spares;
pub use stats::Stats;
pub(crate) use stream_state::{StreamId, StreamSlot, TimelinePoint};
pub(crate) use submit::{Submission, without_limit};
pub(crate) use wait::check_may_wait;

use self::deferred::Deferred;
use self::fault::Faults;
use self::gpu::queues::QueueNotes;
use self::gpu::setup::Setup;
use self::hazard::Hazards;
use self::host_jobs::Job;
use self::program::Programs;
use self::stream_state::Streams;
use self::wait::host_pool::HostPool;
use self::wait::stalls::Stalls;
use self::wait::values::ValueWaits;
use crate::aql::Packet;
use crate::backend::{AnyBackend, Client, Hardware, Launch, Queues};
use crate::backoff::spin_lock;
use crate::command_buffer::{Failure, Target};
use crate::config::Settings;
use crate::error::{Error, Result, refuse};
use crate::kernarg::KernargStore;
use crate::process;
use crate::profile::Observers;
use crate::signal::{SignalPool, SignalStore};

pub(crate) struct Timeline {
    pub settings: Settings,
    pub backend: AnyBackend,
    pub target: Target,
    pub kernargs: Arc<KernargStore>,
    pub observers: Observers,
    /// Unique in the process.
    pub id: u64,
    queues: Arc<Queues>,
    generation: u32,
    this: Weak<Timeline>,
    state: Mutex<State>,
    /// Notified whenever a callback returns.
    callback_returned: Condvar,
    /// How many unretired operations have retained resources. Written only under the lock.
    retaining_ops: AtomicUsize,
    host_pool: HostPool<Job>,
    arenas: arenas::Arenas,
}

struct State {
    streams: Streams,
    programs: Programs,
    hazards: Hazards,
    faults: Faults,
    stalls: Stalls,
    detours: detours::Detours,
    values: ValueWaits,
    signals: SignalPool,
    /// 0, and then the handles of the pool signals that were last taken.
    handles: Vec<u64>,
    packets_published: u64,
    /// The sums over all streams, kept up so that reading them costs nothing for idle ones.
    unretired_ops: usize,
    pending_callbacks: usize,
    /// How often a stream's backlog has been looked at. Tests of growth read it.
    backlog_visits: u64,
    /// Once the device has no handles, the streams that may still have work.
    closing: Option<Vec<StreamId>>,
    setup: Setup,
    /// Whether anyone has had to be woken for a GPU's record. Most are only for other streams or for
    /// their times, so until then they raise no interrupt, and that first one is polled.
    records_are_watched: bool,
    /// By queue.
    queue_notes: Vec<QueueNotes>,
}

/// The timeline while its lock is held.
struct Locked<'a> {
    timeline: &'a Timeline,
    state: &'a mut State,
    deferred: &'a mut Deferred,
}

impl Timeline {
    fn new(settings: Settings, backend: AnyBackend) -> Result<Arc<Self>> {
        let queues = Arc::clone(backend.queues());
        let signals = SignalStore::new(backend.hardware().map(Hardware::signal_source));
        let state = State {
            streams: Streams::new(queues.len()),
            programs: Programs::default(),
            hazards: Hazards::default(),
            faults: Faults::default(),
            stalls: Stalls::new(queues.len()),
            detours: detours::Detours::default(),
            values: ValueWaits::default(),
            signals: SignalPool::new(
                Arc::clone(&signals),
                settings.signal_pool_size,
                settings.max_signals,
            )?,
            handles: vec![0],
            packets_published: 0,
            unretired_ops: 0,
            pending_callbacks: 0,
            backlog_visits: 0,
            closing: None,
            setup: Setup::Done,
            records_are_watched: false,
            queue_notes: vec![QueueNotes::NEW; queues.len()],
        };
        let target = Target {
            indirect: backend.host_executor().is_some_and(|executor| executor.runs_indirect()),
            cheap_waits: !backend.is_hardware(),
            workers: backend.workers(),
            queues: queues.len(),
            ring_size: queues.ring_size(),
            max_signals: settings.max_signals,
            signals,
        };
        Ok(Arc::new_cyclic(|this| Self {
            settings,
            kernargs: KernargStore::new(backend.hardware().map(Hardware::kernarg_memory)),
            backend,
            target,
            observers: Observers::default(),
            id: crate::unique::unique_id(),
            queues,
            generation: process::generation(),
            this: Weak::clone(this),
            state: Mutex::new(state),
            callback_returned: Condvar::new(),
            retaining_ops: AtomicUsize::new(0),
            host_pool: HostPool::new(),
            arenas: arenas::Arenas::default(),
        }))
    }

    /// Whether this is a copy made by `fork`, which has no threads and may be locked for good.
    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.generation != process::generation()
    }

    #[inline]
    pub fn check_process(&self) -> Result<()> {
        if self.is_inherited() {
            refuse!(
                Forked,
                "the device belongs to the parent process; make a new one after `fork`"
            );
        }
        Ok(())
    }

    /// Runs `body` under the lock, and then publishes whatever it has released.
    #[inline]
    fn locked<R>(&self, body: impl FnOnce(&mut Locked<'_>) -> R) -> R {
        let mut deferred = Deferred::default();
        let result = {
            let state = &mut *spin_lock(&self.state);
            let mut locked = Locked { timeline: self, state, deferred: &mut deferred };
            let result = body(&mut locked);
            locked.flush_backlog();
            result
        };
        deferred.run(self);
        result
    }

    /// Like `locked`, for a back end's thread. One that runs no kernels runs no other user code.
    fn locked_for_backend(&self, body: impl FnOnce(&mut Locked<'_>)) {
        self.locked(|locked| {
            body(locked);
            if self.backend.is_hardware() {
                locked.flush_backlog();
                locked.deferred.hand_over_user_code();
            }
        });
    }
}

impl Client for Timeline {
    fn interrupt(&self, event_id: u32) {
        self.locked_for_backend(|locked| locked.on_progress(event_id.into()));
    }

    fn fail(&self, launch: &Launch, packet: &Packet, failure: Failure) {
        self.fail_node(launch, packet, failure);
    }

    fn lose(&self, error: Error, halt: &dyn Fn()) {
        self.locked_for_backend(|locked| locked.lose(error, halt));
    }

    fn idle(&self) {
        self.locked_for_backend(|locked| {
            if self.backend.is_hardware() {
                locked.watch_published();
                // A GPU may free a slot only after it has signalled the packet's completion.
                locked.offer_room();
            }
            locked.retire_all();
        });
    }
}
