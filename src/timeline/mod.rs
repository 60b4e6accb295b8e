//! Everything between submitting work and forgetting it: order, the backlog, tickets, retirement.
//!
//! One lock guards a device's bookkeeping, so work enters all queues in one order and can wait
//! only for earlier work. Whatever could run user code, block or make a system call is noted as a
//! deferred action, and done after the lock is released.

mod backlog;
mod deferred;
mod fault;
mod gpu;
mod handles;
mod hazard;
mod op;
mod owner;
mod program;
mod publish;
mod retire;
mod stats;
mod steps;
mod stream_state;
mod submit;
mod wait;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Condvar, Mutex, Weak};

use hashbrown::HashMap;
use slab::Slab;

pub(crate) use gpu::staging::StagingCopy;
pub(crate) use gpu::timestamps::Stamp;
pub use handles::event::Event;
pub(crate) use handles::event::{CapturedRecord, Latest};
pub use handles::flag::Flag;
pub(crate) use handles::ticket::Fence;
pub use handles::ticket::Ticket;
pub(crate) use hazard::host_access::Intent;
pub(crate) use op::{Direct, DirectWork, Retained};
pub(crate) use owner::Handle;
pub(crate) use program::{Program, ProgramId};
pub use stats::Stats;
pub(crate) use stream_state::{StreamSlot, TimelinePoint};
pub(crate) use submit::Submission;
pub(crate) use wait::check_may_wait;

use self::deferred::Deferred;
use self::fault::poison;
use self::gpu::setup;
use self::hazard::claims;
use self::wait::host_pool;
use crate::aql::Packet;
use crate::backend::{AnyBackend, Capabilities, Client, Hardware, Launch, Queues};
use crate::command_buffer::{Failure, Target};
use crate::config::Settings;
use crate::error::{Error, Result, refuse};
use crate::kernarg::KernargStore;
use crate::process;
use crate::profile::Observers;
use crate::signal::{SignalPool, SignalRef, SignalStore};
use crate::sync::lock;

pub(crate) struct Timeline {
    pub settings: Settings,
    pub backend: AnyBackend,
    pub target: Target,
    pub kernargs: Arc<KernargStore>,
    pub observers: Observers,
    /// Unique in the process.
    pub id: u64,
    pub capabilities: Capabilities,
    queues: Arc<Queues>,
    generation: u32,
    this: Weak<Timeline>,
    state: Mutex<State>,
    /// Notified whenever a callback returns.
    callback_returned: Condvar,
    /// How many unretired operations have retained resources. Written only under the lock.
    laden_ops: AtomicUsize,
    host_pool: host_pool::HostPool,
}

struct State {
    streams: Vec<stream_state::StreamState>,
    free_streams: Vec<u32>,
    /// How many streams call each queue home.
    tenants: Vec<u32>,
    stream_count: usize,
    /// The streams that have work which is not wholly published.
    backlogged: Vec<u32>,
    programs: Slab<Program>,
    usages: HashMap<u64, claims::Usage>,
    poison: poison::Poison,
    /// How many streams have a fault that no wait has reported.
    faults: usize,
    signals: SignalPool,
    /// 0, and then the handles of the pool signals that were last taken.
    handles: Vec<u64>,
    packets_published: u64,
    next_watch: u64,
    is_closing: bool,
    setup: setup::Setup,
    /// Why the device runs nothing more.
    loss: Option<Error>,
}

/// The timeline while its lock is held.
struct Locked<'a> {
    timeline: &'a Timeline,
    state: &'a mut State,
    deferred: &'a mut Deferred,
}

impl Timeline {
    fn new(settings: Settings, backend: AnyBackend) -> Result<Arc<Self>> {
        let (capabilities, queues) = (backend.capabilities(), Arc::clone(backend.queues()));
        let signals = SignalStore::new(backend.hardware().map(Hardware::signal_source));
        let state = State {
            streams: Vec::new(),
            free_streams: Vec::new(),
            tenants: vec![0; queues.len()],
            stream_count: 0,
            backlogged: Vec::with_capacity(16),
            programs: Slab::new(),
            usages: HashMap::new(),
            poison: poison::Poison::default(),
            faults: 0,
            signals: SignalPool::new(
                Arc::clone(&signals),
                settings.signal_pool_size,
                settings.max_signals,
            )?,
            handles: vec![0],
            packets_published: 0,
            next_watch: 0,
            is_closing: false,
            setup: setup::Setup::Done,
            loss: None,
        };
        let target = Target {
            indirect: capabilities.indirect,
            cheap_waits: capabilities.cheap_waits,
            workers: capabilities.workers,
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
            capabilities,
            queues,
            generation: process::generation(),
            this: Weak::clone(this),
            state: Mutex::new(state),
            callback_returned: Condvar::new(),
            laden_ops: AtomicUsize::new(0),
            host_pool: host_pool::HostPool::default(),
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

    #[inline]
    fn locked<R>(&self, body: impl FnOnce(&mut Locked<'_>) -> R) -> R {
        let mut deferred = Deferred::default();
        let result = body(&mut Locked {
            timeline: self,
            state: &mut lock(&self.state),
            deferred: &mut deferred,
        });
        deferred.run(self);
        result
    }

    /// Like `locked`, for a back end's thread. One that runs no kernels runs no other user code.
    fn locked_for_backend(&self, body: impl FnOnce(&mut Locked<'_>)) {
        self.locked(|locked| {
            body(locked);
            if !self.capabilities.host_code {
                locked.deferred.hand_over_user_code();
            }
        });
    }
}

impl Client for Timeline {
    fn interrupt(&self, event_id: u32) {
        self.locked_for_backend(|locked| locked.on_progress(event_id));
    }

    fn fail(&self, launch: &Launch, packet: &Packet, failure: Failure) {
        self.fail_node(launch, packet, failure);
    }

    fn lose(&self, error: Error, halt: &dyn Fn()) {
        self.locked_for_backend(|locked| locked.lose(error, halt));
    }

    fn idle(&self) {
        self.locked_for_backend(|locked| {
            if !self.capabilities.host_code {
                locked.watch_published();
                // A GPU may free a slot only after it has signalled the packet's completion.
                locked.pump();
            }
            locked.retire_all();
        });
    }
}

impl Locked<'_> {
    /// Acts on whatever `stream` has completed.
    fn on_progress(&mut self, stream: u32) {
        if self.timeline.capabilities.host_code {
            let counters = &self.state.streams[stream as usize];
            counters.tickets.signal.disarm();
            counters.steps.signal.disarm();
        }
        self.notice(stream);
        self.pump();
    }

    /// Asks for an interrupt once `counter`, which is the stream's, is at `count`. Returns false if
    /// it is there already.
    fn arm(&mut self, stream: u32, counter: SignalRef, count: u64) -> bool {
        if self.timeline.capabilities.host_code {
            return counter.arm(count);
        }
        let is_pending = counter.count() < count;
        if is_pending {
            self.deferred.alarm(stream, counter, count);
        }
        is_pending
    }

    /// Asks for an interrupt when each stream has finished what it has published.
    fn watch_published(&mut self) {
        for index in 0..self.state.streams.len() {
            let stream_state::Counter { signal, published } = self.state.streams[index].tickets;
            self.arm(index as u32, signal, published);
        }
    }
}
