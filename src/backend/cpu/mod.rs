//! The CPU device: a packet processor whose workers serve all queues.
//!
//! It reads the rings, and obeys barrier packets and completion signals.
//!
//! - **Any worker serves any queue,** one at a time, so there can be more lanes than cores.
//! - **A queue's packets run in order,** even where the barrier bit is clear. That bit allows
//!   overlap without demanding it, and order lets one cursor record a queue's progress for the next
//!   thread.
//! - **A blocked lane polls for about 3 µs before it releases its queue,** since the other lane is
//!   often about to finish. It does so only while nothing else is runnable, and never with one
//!   worker.
//! - **A waiting thread helps,** from a sleeping worker's slot. It runs only work that it is
//!   waiting for, and none in a timed wait, so that it cannot be late.
//! - **With every slot taken, it goes on in an *overflow* slot,** since it has a core anyway, and
//!   keeps one worker asleep meanwhile. A worker count that the user chose is a cap, and has no
//!   such slot. Profiles show it as one worker past the last.
//! - **A worker is woken on another core than its waker's.** Linux would often choose the same one,
//!   so the waker takes its core out of the sleeper's affinity, and the worker puts it back as it
//!   wakes.
//! - **Consecutive nodes of one kernel run in that kernel's own loop,** without an indirect call
//!   each, where a plan is one lane of single workgroups. The loop checks for a failure after each
//!   node.
//! - **A launch narrows to one lane** if it is one block with an automatic plan, and as many other
//!   streams are running as there are workers. Spreading it would only add waits.
//! - **A long dispatch is split.** Threads in even slots take workgroups from the front and the
//!   others from the back, so each tends to meet the same data at the next dispatch, whichever
//!   holds the queue. While the system keeps preempting threads in mid-batch, dispatches under 10
//!   ms are not split.
//! - **Streams take turns.** A batch lasts about 100 µs. After one, or that far into a lane, a
//!   thread leaves if another stream has work and no thread.
//! - **A chain is split by bands** of workgroups. A thread sweeps its bands through all the
//!   dispatches, each lagging by its halo. Whoever ends second beside a boundary runs the triangle
//!   that is left there, so no thread waits. Chains are found from the packets' own arguments at
//!   each pass.
//! - **Workgroups that may wait** are taken in order, one at a time. One that keeps polling calls a
//!   *stand-in* thread for runnable queues, and for the rest of its grid if that is small enough to
//!   be resident.
//! - **The host completes a ticket itself** where its stream has nothing left on the device, as
//!   after a host function. A closing packet would wait for a worker.
//! - **Idle workers** spin, then yield, then sleep. Host functions and callbacks have threads of
//!   their own, which come on demand and go when idle.
//!
//! # Without indirect packets
//!
//! With `AQLGRAPH_INDIRECT=0`, a launch copies every packet through the rings, as a GPU needs.
//! Lanes then wait by barrier-AND packets on pool signals, and a block is cut into segments that
//! fit the ring and the pool. The device never sees the command buffer, so it can neither plan
//! again nor jump: the plan is fixed, and the host decides the branches.

mod builtins;
mod chain;
mod consumer;
mod host;
mod indirect;
#[cfg_attr(
    not(all(feature = "modules", target_os = "linux", target_arch = "x86_64")),
    path = "no_module.rs"
)]
mod module;
mod processor;
mod scheduler;
mod shares;
mod simple_lane;
mod slice;
mod split;
#[cfg(test)]
mod tests;
mod thread_state;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use crossbeam_utils::CachePadded;

use self::consumer::Consumer;
pub(crate) use self::scheduler::HeldQueue;
use self::scheduler::affinity::WakeAffinity;
use self::scheduler::slots::Slots;
use self::scheduler::stand_in::StandIns;
use self::split::Preemption;
use super::{
    Backend, Builtin, Client, HostExecutor, LoadedCode, MemoryKind, Properties, Queues, WaitTarget,
};
use crate::aql::{AgentDispatch, Body, Packet, Scope};
use crate::command_buffer::{Code, Failure, Tag};
use crate::config::{Settings, WorkerHook};
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::grid::Extent;
use crate::pages::{Advice, Pages};
use crate::sync::lock;

/// The agent function that stores the time at its return address.
const TIMESTAMP: u16 = 1;

/// As large as a main thread's usually is, since either may run a kernel.
const STACK_BYTES: usize = 8 << 20;

/// From this size on, huge pages save a buffer most of its page faults and TLB misses.
const HUGE_BYTES: usize = 4 << 20;

pub(crate) struct Cpu {
    queues: Arc<Queues>,
    consumers: Box<[Consumer]>,
    slots: Slots,
    /// Whether helping threads may run packets while every slot is taken.
    may_overflow: bool,
    /// A helping thread found no slot, so an idle worker should give up its own.
    is_crowded: CachePadded<AtomicBool>,
    workers: Box<[OnceLock<WakeAffinity>]>,
    /// Relaxed, with no partner: it is only a statistic.
    wake_ups: CachePadded<AtomicU64>,
    /// When a worker was last woken, if no timed pass has counted that. Relaxed, with no partner.
    last_wake_up: CachePadded<AtomicU64>,
    preemption: Preemption,
    flushes_denormals: bool,
    worker_hook: Option<WorkerHook>,
    joins: Mutex<Vec<JoinHandle<()>>>,
    stand_ins: StandIns,
    /// Relaxed: a module's kernels are published to the queues after this is set, which orders it.
    has_modules: AtomicBool,
    builtins: [Code; 6],
    properties: Properties,
    indirect: bool,
}

impl Cpu {
    pub fn new(settings: &Settings) -> Self {
        Self {
            queues: Arc::new(Queues::new(settings.queues, settings.queue_size)),
            consumers: (0..settings.queues).map(Consumer::new).collect(),
            slots: Slots::new(settings.workers),
            may_overflow: settings.may_overflow,
            is_crowded: CachePadded::default(),
            workers: (0..settings.workers).map(|_| OnceLock::new()).collect(),
            wake_ups: CachePadded::default(),
            last_wake_up: CachePadded::default(),
            preemption: Preemption::default(),
            flushes_denormals: settings.flush_denormals,
            worker_hook: settings.worker_hook.clone(),
            joins: Mutex::default(),
            stand_ins: StandIns::default(),
            has_modules: AtomicBool::new(false),
            builtins: builtins::all(),
            properties: host::properties(settings.workers),
            indirect: settings.indirect,
        }
    }
}

impl HostExecutor for Cpu {
    fn workers(&self) -> usize {
        self.slots.len()
    }

    fn runs_indirect(&self) -> bool {
        self.indirect
    }

    fn wake_ups(&self) -> u64 {
        self.wake_ups.load(Ordering::Relaxed)
    }

    fn try_hold(&self, queue: usize) -> Option<HeldQueue<'_>> {
        self.hold_queue(queue)
    }

    fn help(&self, client: &dyn Client, target: &WaitTarget<'_>) {
        self.help_any(client, target);
    }
}

impl Backend for Cpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn queues(&self) -> &Arc<Queues> {
        &self.queues
    }

    fn allocate(&self, _: MemoryKind, bytes: usize, align: usize) -> Result<Pages> {
        let pages = Pages::zeroed(bytes, align)?;
        if bytes >= HUGE_BYTES {
            pages.advise(bytes, Advice::Huge);
        }
        Ok(pages)
    }

    fn check_image(&self, image: &[u8]) -> Result<()> {
        module::check(image)
    }

    fn load(&self, image: &[u8]) -> Result<Arc<dyn LoadedCode>> {
        self.has_modules.store(true, Ordering::Relaxed);
        let (cpu, _) = self.stand_ins.owners.get().expect("the device has started");
        module::load(cpu, image)
    }

    fn builtin(&self, builtin: Builtin, tag: Tag, groups: u32, kernarg: u64) -> Packet {
        let code = std::ptr::from_ref(&self.builtins[builtin as usize]).expose_provenance();
        tag.dispatch(
            code as u64,
            [0; 2],
            Extent { items: [groups, 1, 1], ..Extent::SINGLE },
            kernarg,
        )
    }

    fn timestamp_packet(&self, address: usize) -> Packet {
        let call = AgentDispatch {
            function: TIMESTAMP,
            return_address: address as u64,
            arguments: [0; 4],
        };
        Packet::new(Body::AgentDispatch(call), Scope::System)
    }

    fn start(self: Arc<Self>, client: Arc<dyn Client>) -> Result<()> {
        self.stand_ins.owners.get_or_init(|| (Arc::downgrade(&self), Arc::downgrade(&client)));
        let (hook_sender, hook_verdicts) = std::sync::mpsc::channel();
        for (slot, worker) in self.workers.iter().enumerate() {
            let (cpu, client) = (Arc::clone(&self), Arc::clone(&client));
            let hook = self.worker_hook.clone().map(|hook| (hook, hook_sender.clone()));
            let life = move || {
                if let Some((hook, verdicts)) = hook {
                    _ = verdicts.send(Failure::guard(|| {
                        hook.call(slot);
                        Ok(())
                    }));
                }
                cpu.run_worker(&*client, slot);
            };
            let builder = thread::Builder::new().name(format!("aql-worker-{slot}"));
            let join = (builder.stack_size(STACK_BYTES).spawn(life)).map_err(|why| {
                Error::new(ErrorKind::System, format!("cannot start a worker: {why}"))
            })?;
            worker.get_or_init(|| WakeAffinity::new(&join));
            lock(&self.joins).push(join);
        }
        drop(hook_sender);
        match hook_verdicts.iter().flatten().last() {
            Some(failure) => refuse!(System, "the hook for a worker's start {}", failure.message),
            None => Ok(()),
        }
    }

    fn stop(&self, wait: bool) {
        self.workers.iter().filter_map(OnceLock::get).for_each(WakeAffinity::forget_thread);
        self.slots.stop();
        self.stand_ins.dismiss();
        let joins = std::mem::take(&mut *lock(&self.joins));
        if wait {
            // A worker catches every panic of user code, so there is nothing to report.
            joins.into_iter().for_each(|join| drop(join.join()));
        }
    }

    #[inline]
    fn doorbell(&self) {
        self.notify();
    }
}
