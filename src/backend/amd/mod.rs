//! The AMD device: the engine's packets in ROCr's queues. It has not run on hardware.
//!
//! A launch copies its packets, as on the CPU device without indirect ones, and the same publish
//! function writes into ROCr's rings. Code outside `backend` knows it only as `Hardware`, by what
//! it cannot do:
//!
//! | It cannot | So the engine |
//! |---|---|
//! | Read the host's ordinary memory | Takes rings, signals and argument blocks from the back end, and gives pageable copies to a host thread |
//! | Show the host its memory | Stages host access, gives host functions copies, and fetches a branch's condition by a copy packet in the stream's order |
//! | Run the host's code | Refuses Rust kernels, does not publish a launch that has failed, and hands alarms to the back end |
//! | Call a launch's traces | Gives each traced dispatch a signal. A host thread reads the times in them, and then completes the launch's ticket, while later work runs |
//!
//! - **One service thread** sleeps until ROCr's handler for an alarm wakes it, and then publishes
//!   what that releases. Wakers and destructors that this brings due go to a host thread. A waiter
//!   spins for 100 µs before it sets an alarm, and a launch wakes the thread only if the device has
//!   been idle.
//! - **Work whose ticket nobody holds has no closing barrier,** and the stream's counter skips it.
//!   It is *open* until a later barrier or an event's record ends it. Each open stream has a ring
//!   slot kept free, so closing it never waits. `timeline/gpu/runs.rs` maps tickets to counts.
//! - **A wait for open work closes that first,** so no ticket is done before one that it follows.
//! - **A stream's counter starts at -1,** so a barrier-value packet gets the same answer whether
//!   the hardware compares with a sign or without.
//! - **The write index moves and the doorbell rings after the packets are whole,** and under the
//!   lock, so both only rise.
//! - **All queues are made with the device,** so a launch cannot fail for want of one.
//! - **After an error** the queues are stopped, and the host completes each packet that would have
//!   been published. Failed work therefore still ends in order, after the host functions that it
//!   follows.
//! - **A generic code object is relabelled** with the GPU's own processor, since ROCr 6.3 refuses
//!   it.

mod builtins;
mod copy_engines;
mod executable;
mod gpu;
mod grid_barrier;
mod heap;
mod hostcall;
mod interrupts;
mod kernargs;
mod managed;
mod memory;
mod module;
mod names;
mod occupancy;
mod pool;
mod queue;
mod read_back;
mod rocr;
mod runtime;
mod service;
mod signals;
mod stack;
mod staging;

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

pub use runtime::{GpuInfo, gpus};

use self::builtins::Builtins;
use self::copy_engines::CopyEngines;
use self::grid_barrier::GridBarriers;
use self::heap::Heap;
use self::hostcall::HostCalls;
use self::kernargs::Kernargs;
use self::memory::Memory;
use self::module::{Context, Fences, Module};
use self::names::Names;
use self::queue::Queue;
use self::service::Service;
use self::signals::{Signals, Times};
use self::stack::Stack;
use super::{
    Alarm, Backend, Builtin, Client, EngineCopy, GpuFacts, Grain, Hardware, LoadedCode, MemoryKind,
    Properties, Queues,
};
use crate::aql::Packet;
use crate::command_buffer::{Code, Tag};
use crate::config::Settings;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::kernarg::KernargMemory;
use crate::pages::Pages;
use crate::signal::{SignalLease, SignalRef, SignalSource};
use crate::sync::lock;

pub(crate) struct Amd {
    rings: Arc<Queues>,
    queues: Vec<Arc<Queue>>,
    context: Arc<Context>,
    builtins: Builtins,
    memory: Arc<Memory>,
    copy_engines: CopyEngines,
    kernargs: Arc<Kernargs>,
    signals: Arc<Signals>,
    times: Times,
    service: Arc<Service>,
    join: Mutex<Option<JoinHandle<()>>>,
}

impl Amd {
    /// Makes all its queues at once, so that no launch can fail for want of one.
    pub fn new(index: usize, settings: &Settings) -> Result<Self> {
        let gpu = runtime::visible_gpu(index)?;
        let (service, memory, names) = (Service::new(gpu)?, Memory::new(gpu), Names::default());
        let builtins = Builtins::load(gpu, &memory, &names)?;
        // Side lanes end by dropping one signal, which takes atomics.
        let count = if gpu.has_atomics { settings.queues.min(gpu.most_queues) } else { 1 };
        let queues = (0..count).map(|_| Queue::new(&service, settings.queue_size));
        let queues = queues.collect::<Result<Vec<_>>>()?;
        // The host's stores to such a ring may arrive in any order.
        if memory.is_on_gpu(queues[0].ring_address())? {
            refuse!(
                Unsupported,
                "the AMD device needs its queues in the host's memory: unset HSA_ALLOCATE_QUEUE_DEV_MEM"
            );
        }
        let smallest = queues.iter().map(|queue| queue.size()).min().expect("there is a queue");
        let context = Context {
            gpu,
            names,
            heap: Heap::new(Arc::clone(&memory), settings.heap_size),
            grid_barriers: GridBarriers::new(&memory),
            host_calls: HostCalls::new(&memory, &service),
            stack: Stack::new(),
            queue_arguments: queues[0].hidden_arguments(),
            fences: match settings.agent_fences {
                false => Fences::System,
                true if gpu.info.target.processor().starts_with("gfx12") => Fences::SystemAcquire,
                true => Fences::Agent,
            },
        };
        Ok(Self {
            rings: Arc::new(Queues::of(queues.iter().map(Queue::ring).collect(), smallest)),
            queues,
            context: Arc::new(context),
            builtins,
            memory,
            copy_engines: CopyEngines::new(gpu),
            kernargs: Kernargs::new(gpu, settings),
            signals: Signals::new(gpu),
            times: Times::new(gpu),
            service,
            join: Mutex::default(),
        })
    }
}

impl Backend for Amd {
    fn properties(&self) -> &Properties {
        &self.context.gpu.properties
    }

    fn queues(&self) -> &Arc<Queues> {
        &self.rings
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize, align: usize) -> Result<Pages> {
        self.memory.allocate(kind, bytes, align)
    }

    fn check_image(&self, image: &[u8]) -> Result<()> {
        Module::code_in(&self.context, image).map(drop)
    }

    fn load(&self, image: &[u8]) -> Result<Arc<dyn LoadedCode>> {
        Ok(Module::load(&self.context, image)?)
    }

    fn builtin(&self, builtin: Builtin, tag: Tag, groups: u32, kernarg: u64) -> Packet {
        self.context.fences.apply(self.builtins.dispatch(builtin, tag, groups, kernarg))
    }

    fn timestamp_packet(&self, address: usize) -> Packet {
        Packet::NO_OP.with_completion(address as u64)
    }

    fn start(self: Arc<Self>, client: Arc<dyn Client>) -> Result<()> {
        let amd = Arc::clone(&self);
        let halt = |amd: &Self| {
            // SAFETY: `Client::lose` promises what `halt` asks.
            amd.queues.iter().for_each(|queue| unsafe { queue.halt() });
            amd.copy_engines.flush();
        };
        let serve = move || amd.service.run(&*client, &|| halt(&amd));
        let join =
            thread::Builder::new().name("aql-service".into()).spawn(serve).map_err(|why| {
                Error::new(ErrorKind::System, format!("cannot start the device's thread: {why}"))
            })?;
        *lock(&self.join) = Some(join);
        Ok(())
    }

    fn stop(&self, wait: bool) {
        self.service.stop();
        let join = lock(&self.join).take();
        // It runs no user code, so it has no panic to report.
        join.filter(|_| wait).map(JoinHandle::join);
    }

    #[inline]
    fn doorbell(&self) {
        self.service.note_activity();
    }
}

impl Hardware for Amd {
    fn has_barrier_value(&self) -> bool {
        self.context.gpu.info.target.is_mi200_or_later()
    }

    fn signal_source(&self) -> Arc<dyn SignalSource> {
        Arc::clone(&self.signals) as _
    }

    fn kernarg_memory(&self) -> Arc<dyn KernargMemory> {
        Arc::clone(&self.kernargs) as _
    }

    fn allocate_with(
        &self,
        kind: MemoryKind,
        grain: Grain,
        bytes: usize,
        align: usize,
    ) -> Result<Pages> {
        self.memory.allocate_with(kind, grain, bytes, align)
    }

    fn set_grain(&self, range: Range<usize>, grain: Grain) -> Result<()> {
        managed::set_grain(self.context.gpu, range, grain)
    }

    fn free_bytes(&self) -> Result<usize> {
        self.context.gpu.free_bytes()
    }

    fn gpu_id(&self) -> u64 {
        self.context.gpu.agent
    }

    fn can_reach(&self, gpu_id: u64) -> bool {
        runtime::opened()
            .iter()
            .any(|owner| owner.agent == gpu_id && self.context.gpu.can_reach(owner))
    }

    fn share_with_peers(&self, address: usize) -> Result<()> {
        self.memory.share_with_peers(address)
    }

    fn stack_bytes(&self) -> u32 {
        self.context.stack.bytes()
    }

    fn set_stack_bytes(&self, bytes: usize) -> Result<()> {
        self.context.stack.set(bytes)
    }

    fn facts(&self) -> GpuFacts {
        let gpu = self.context.gpu;
        GpuFacts {
            rocr_version: gpu.rocr.version(),
            has_atomics: gpu.has_atomics,
            has_large_bar: gpu.has_large_bar,
            has_arguments_on_gpu: self.kernargs.are_replayed_from_gpu(),
        }
    }

    fn is_lost(&self) -> bool {
        self.service.has_failed()
    }

    fn clear(&self, pages: &Pages, bytes: usize) -> Result<()> {
        self.memory.clear(pages, bytes)
    }

    unsafe fn copy(&self, target: usize, source: usize, bytes: usize) -> Result<()> {
        // SAFETY: the same contract.
        unsafe { self.memory.copy_rows([[target, source]].into_iter(), bytes) }
    }

    unsafe fn start_copy(&self, copy: EngineCopy, signals: &Arc<SignalLease>) -> bool {
        // SAFETY: the same contract.
        unsafe { self.copy_engines.start(copy, signals) }
    }

    #[inline]
    fn host_writes(&self) -> u64 {
        staging::writes()
    }

    fn allocate_arguments(&self, bytes: usize) -> Result<Pages> {
        self.memory.arguments.allocate(bytes, kernargs::ALIGN)
    }

    fn pin(&self, range: Range<usize>, grain: Grain) -> Result<usize> {
        self.memory.pin(range, grain)
    }

    fn unpin(&self, address: usize) {
        self.memory.unpin(address);
    }

    fn take_setup(&self) -> Option<Packet> {
        self.context.heap.take_init().map(|kernarg| self.builtins.init_heap(kernarg))
    }

    fn alarm(&self, alarm: Alarm) {
        self.service.watch(alarm);
    }

    fn read_times(&self, signals: &[SignalRef]) -> Vec<[u64; 2]> {
        self.times.read(signals)
    }

    fn kernel_at(&self, address: u64) -> Arc<Code> {
        self.context.names.get(address)
    }
}
