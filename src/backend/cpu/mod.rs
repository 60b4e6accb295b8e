//! The CPU device: a packet processor whose workers serve all queues.

mod builtins;
mod consumer;
mod host;
mod indirect;
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), path = "no_module.rs")]
mod module;
mod processor;
mod scheduler;
mod simple_lane;
mod slice;
mod split;
#[cfg(test)]
mod tests;

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use crossbeam_utils::CachePadded;

use self::consumer::Consumer;
use self::scheduler::park::Parker;
use self::scheduler::slots::Places;
use super::{
    Backend, Builtin, Capabilities, Client, Hold, LoadedCode, MemoryKind, Properties, Queues,
    WaitTarget,
};
use crate::aql::{AgentDispatch, Body, Packet, Scope};
use crate::command_buffer::{Code, Tag};
use crate::config::Settings;
use crate::error::{Error, ErrorKind, Result};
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
    places: Places,
    admits_guests: bool,
    /// A waiting thread found no place, so an idle worker should give up its own.
    is_crowded: CachePadded<AtomicBool>,
    is_stopping: AtomicBool,
    workers: Box<[OnceLock<Parker>]>,
    /// Relaxed, with no partner: it is only a statistic.
    wake_ups: CachePadded<AtomicU64>,
    joins: Mutex<Vec<JoinHandle<()>>>,
    builtins: [Code; 6],
    properties: Properties,
    indirect: bool,
}

impl Hold {
    #[inline]
    fn new(place: usize, queue: usize) -> Self {
        Self(NonZeroU32::MIN | (place << 16 | queue << 1) as u32)
    }

    /// Its place and its queue.
    #[inline]
    fn parts(self) -> (usize, usize) {
        (self.0.get() as usize >> 16, self.0.get() as u16 as usize >> 1)
    }
}

impl Cpu {
    pub fn new(settings: &Settings) -> Self {
        Self {
            queues: Arc::new(Queues::new(settings.queues, settings.queue_size)),
            consumers: (0..settings.queues).map(|_| Consumer::default()).collect(),
            places: Places::new(settings.workers),
            admits_guests: settings.admits_guests,
            is_crowded: CachePadded::default(),
            is_stopping: AtomicBool::new(false),
            workers: (0..settings.workers).map(|_| OnceLock::new()).collect(),
            wake_ups: CachePadded::default(),
            joins: Mutex::default(),
            builtins: builtins::all(),
            properties: host::properties(settings.workers),
            indirect: settings.indirect,
        }
    }

    fn wake(&self, place: usize) {
        if let Some(worker) = self.workers[place].get() {
            self.wake_ups.fetch_add(1, Ordering::Relaxed);
            worker.wake_elsewhere();
        }
    }

    /// A place for a waiting thread, who must then `offer`.
    #[inline(never)]
    fn seat(&self) -> Option<usize> {
        self.places.borrow().or_else(|| self.admits_guests.then(|| self.places.admit_guest()))
    }

    /// Wakes workers for whatever is runnable and unattended.
    #[inline]
    fn offer(&self) {
        self.places.offer(|| self.count_work(), |place| self.wake(place));
    }

    fn work(&self, client: &dyn Client, place: usize) {
        let sleeper = self.workers[place].wait();
        // Relaxed: `stop` unparks after its store, which orders it.
        while !self.is_stopping.load(Ordering::Relaxed) {
            if self.places.answer(place) {
                self.serve(client, place);
            } else {
                sleeper.sleep();
            }
        }
    }
}

impl Backend for Cpu {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            indirect: self.indirect,
            cheap_waits: true,
            barrier_value: true,
            pageable: true,
            host_visible: true,
            host_code: true,
            workers: self.places.len(),
        }
    }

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

    fn pin(&self, range: Range<usize>) -> Result<usize> {
        Ok(range.start)
    }

    fn unpin(&self, _: usize) {}

    fn check_image(&self, image: &[u8]) -> Result<()> {
        module::check(image)
    }

    fn load(&self, image: &[u8]) -> Result<Arc<dyn LoadedCode>> {
        module::load(image)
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
        for (place, worker) in self.workers.iter().enumerate() {
            let (cpu, client) = (Arc::clone(&self), Arc::clone(&client));
            let builder = thread::Builder::new().name(format!("aql-worker-{place}"));
            let join = (builder.stack_size(STACK_BYTES).spawn(move || cpu.work(&*client, place)))
                .map_err(|why| {
                Error::new(ErrorKind::System, format!("cannot start a worker: {why}"))
            })?;
            worker.get_or_init(|| Parker::new(&join));
            lock(&self.joins).push(join);
        }
        Ok(())
    }

    fn stop(&self, wait: bool) {
        let workers = || self.workers.iter().filter_map(OnceLock::get);
        workers().for_each(Parker::stop_steering);
        // Relaxed: see `work`.
        self.is_stopping.store(true, Ordering::Relaxed);
        workers().for_each(Parker::wake);
        let joins = std::mem::take(&mut *lock(&self.joins));
        if wait {
            // A worker catches every panic of user code, so there is nothing to report.
            joins.into_iter().for_each(|join| drop(join.join()));
        }
    }

    #[inline]
    fn doorbell(&self) {
        self.offer();
    }

    fn wake_ups(&self) -> u64 {
        self.wake_ups.load(Ordering::Relaxed)
    }

    fn hold(&self, queue: usize) -> Option<Hold> {
        let place = self.places.borrow_free().or_else(|| self.seat().inspect(|_| self.offer()))?;
        if self.consumers[queue].try_hold() {
            return Some(Hold::new(place, queue));
        }
        self.leave(place);
        None
    }

    fn let_go(&self, hold: Hold) {
        let (place, queue) = hold.parts();
        self.consumers[queue].release();
        self.leave(place);
    }

    fn help(&self, client: &dyn Client, goal: &WaitTarget<'_>, hold: Option<Hold>) {
        self.assist(client, goal, hold);
    }
}
