//! A context is all that the library keeps for one device. Each thread has a current one.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use aqlgraph::{Device, raw};

use crate::abi::Location;
use crate::code::binary;
use crate::driver_context;
use crate::error::{Code, Error, Result, demangled, require};
use crate::handle::Handle;
use crate::memory::graph_owned::GraphPool;
use crate::memory::peers::Peers;
use crate::memory::pool::Pools;
use crate::runtime::Runtime;
use crate::settings::Settings;
use crate::stream::event::Event;
use crate::stream::{Stream, Streams};

thread_local!(static CURRENT: Cell<usize> = const { Cell::new(0) });

/// Its atomics are relaxed, with no partner: none carries other data.
pub struct Context {
    pub ordinal: usize,
    pub device: Device,
    pub runtime: &'static Runtime,
    pub settings: &'static Settings,
    pub streams: Streams,
    pub pools: Pools,
    pub graph_pool: GraphPool,
    /// The device's memory that is in the table of addresses.
    pub allocated_bytes: AtomicUsize,
    /// From `hipSetDeviceFlags`. They say how to wait, which the engine decides for itself.
    pub flags: AtomicU32,
    /// From `hipDeviceSetLimit`. A GPU's is the engine's.
    pub cpu_stack_bytes: AtomicUsize,
    /// The driver-style context that always stands for it.
    pub primary: Handle,
    pub peers: Peers,
    properties: raw::Properties,
    /// Set once the context has its address, which the stream keeps.
    null_stream: OnceLock<Arc<Stream>>,
    /// What a reset has put in its place, after its GPU was lost.
    successor: OnceLock<&'static Context>,
    /// The code of the first launch that failed, which every call returns until a reset.
    fault: AtomicU32,
    /// The code for a kernel that the device cannot run, which the next wait returns.
    refusal: AtomicU32,
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
    }
}

impl Context {
    pub fn create(
        runtime: &'static Runtime,
        ordinal: usize,
        device: &Device,
    ) -> Result<&'static Self> {
        let (stream, mut properties) = (device.stream()?, raw::properties(device).clone());
        if runtime.is_cpu {
            // Programs tell devices apart by these.
            properties.pci_address[1] = ordinal as u32;
            properties.uuid.copy_from_slice(format!("{ordinal:016x}").as_bytes());
        }
        let context: &'static Self = Box::leak(Box::new(Self {
            ordinal,
            device: device.clone(),
            runtime,
            settings: &runtime.settings,
            streams: Streams::default(),
            pools: Pools::new(ordinal),
            graph_pool: GraphPool::default(),
            allocated_bytes: AtomicUsize::new(0),
            flags: AtomicU32::new(0),
            cpu_stack_bytes: AtomicUsize::new(1024),
            primary: driver_context::create(ordinal),
            peers: Peers::default(),
            properties,
            null_stream: OnceLock::new(),
            successor: OnceLock::new(),
            fault: AtomicU32::new(0),
            refusal: AtomicU32::new(0),
        }));
        context.null_stream.get_or_init(|| Stream::null(context, stream));
        Ok(context)
    }

    /// This thread's current context.
    #[inline]
    pub fn get() -> Result<&'static Self> {
        Runtime::get()?.context(CURRENT.get())
    }

    pub fn if_open() -> Option<&'static Self> {
        Runtime::if_open()?.open_context(CURRENT.get())
    }

    /// The context of the device with this number.
    pub fn of(device: i32) -> Result<&'static Self> {
        Runtime::get()?.context(check_device(device)?)
    }

    /// Like [`Context::of`], where HIP takes a bad device for a bad value.
    pub fn at(location: Location) -> Result<&'static Self> {
        require(location.kind == Location::DEVICE && check_device(location.id).is_ok())?;
        Self::of(location.id)
    }

    #[inline]
    pub fn latest(&'static self) -> &'static Self {
        let mut latest = self;
        while let Some(successor) = latest.successor.get() {
            latest = successor;
        }
        latest
    }

    pub fn make_current(&self) {
        CURRENT.set(self.ordinal);
    }

    pub fn properties(&self) -> &raw::Properties {
        &self.properties
    }

    #[inline]
    pub fn null_stream(&self) -> &Arc<Stream> {
        self.null_stream.get().expect("`create` has set it")
    }

    /// Whether the engine knows both as one device, so that they can share work and tickets.
    pub fn shares_engine_with(&self, other: &Self) -> bool {
        self.runtime.is_cpu || self == other
    }

    #[inline]
    pub fn fault(&self) -> Code {
        Code(self.fault.load(Ordering::Relaxed))
    }

    /// Refuses a device on which a launch has failed.
    #[inline]
    pub fn check_fault(&self) -> Result {
        let fault = self.fault();
        fault.unless(fault == Code::SUCCESS)
    }

    /// Tells of a launch whose kernel the device cannot run. `<<<>>>` has no result, so the program
    /// could otherwise go on as if it had run.
    #[cold]
    pub fn note_refusal(&self, kernel: &CStr, why: &Error) {
        if self.refusal.swap(why.code.0, Ordering::Relaxed) == 0 {
            let kernel = demangled(&kernel.to_string_lossy());
            let cause = why.cause.as_deref().unwrap_or_default();
            why.code.because(format_args!("cannot launch `{kernel}`: {cause}")).announce();
        }
    }

    /// Turns the outcome of a wait into HIP's, where a failed launch becomes the device's fault.
    #[inline]
    pub fn waited(&self, outcome: aqlgraph::Result<()>) -> Result {
        outcome.map_err(Error::from).inspect_err(|error| {
            let first = |code: Code| {
                self.fault.compare_exchange(0, code.0, Ordering::Relaxed, Ordering::Relaxed).is_ok()
            };
            if matches!(error.code, Code::Assert | Code::LaunchFailure) && first(error.code) {
                error.announce();
            }
        })?;
        if self.refusal.load(Ordering::Relaxed) != 0
            && let code @ 1.. = self.refusal.swap(0, Ordering::Relaxed)
        {
            return Err(Code(code).because("an earlier launch was refused"));
        }
        Ok(())
    }

    /// Waits for all the device's streams.
    pub fn synchronize(&self) -> Result {
        // Even with no stream to wait for, a refusal is reported.
        self.streams.synchronize().and_then(|()| self.waited(Ok(())))
    }

    /// Waits for the device, and destroys all that the program has made on it.
    pub fn reset(&'static self) -> Result {
        raw::check_may_wait()?;
        // A failure is what a reset is for.
        drop(self.streams.synchronize());
        Stream::destroy_all(self);
        crate::graph::destroy_all(self);
        Event::destroy_all(self);
        crate::memory::free_all(self);
        binary::reset_all(self);
        self.peers.disable_all();
        if raw::is_lost(&self.device) {
            let successor = Self::create(self.runtime, self.ordinal, &Device::amd(self.ordinal)?)?;
            self.successor.get_or_init(|| successor);
        }
        self.fault.store(0, Ordering::Relaxed);
        self.refusal.store(0, Ordering::Relaxed);
        Ok(())
    }
}

/// Refuses a number that no device has. It does not open the device.
pub fn check_device(device: i32) -> Result<usize> {
    let count = Runtime::get()?.device_count();
    Ok(usize::try_from(device).ok().filter(|&it| it < count).ok_or(Code::InvalidDevice)?)
}
