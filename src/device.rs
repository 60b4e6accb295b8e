use std::fmt;
use std::sync::Arc;

use crate::backend::AnyBackend;
#[cfg(feature = "amd")]
use crate::backend::amd::Amd;
use crate::backend::cpu::Cpu;
use crate::config::Config;
use crate::error::Result;
use crate::timeline::{Event, Flag, Handle, Stats};

/// A shared handle to a device: its queues, its signals, and the threads that serve them.
///
/// Buffers, graphs, streams and tickets keep their device. When the last of them is dropped, work
/// in flight finishes and the threads end.
///
/// ```
/// # use aqlgraph::Device;
/// let device = Device::cpu()?;
/// let (stream, buffer) = (device.stream()?, device.zeros(3)?);
/// stream.fill(&buffer, 7u32)?;
/// assert_eq!(buffer.to_vec()?, [7, 7, 7]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(pub(crate) Handle);

impl Device {
    /// A new CPU device, with the environment's settings.
    pub fn cpu() -> Result<Self> {
        Self::cpu_with(Config::new())
    }

    /// A new CPU device with these settings.
    pub fn cpu_with(config: Config) -> Result<Self> {
        let settings = config.check()?;
        let backend = AnyBackend::Host(Arc::new(Cpu::new(&settings)));
        Handle::open(settings, backend).map(Self)
    }

    /// A new device on the `index`th AMD GPU that `HIP_VISIBLE_DEVICES` leaves, with the
    /// environment's settings. This path has run only on a simulated driver, never on hardware.
    ///
    /// It opens ROCr. Without that, or without the GPU, it gives
    /// [`NotFound`](crate::ErrorKind::NotFound).
    ///
    /// # Packets
    ///
    /// The fences are those of AMD's HIP 7. A *closing* barrier shows the host what was written,
    /// and interrupts it.
    ///
    /// | Packet | Acquire | Release |
    /// |---|---|---|
    /// | A kernel, fill or copy | agent; on gfx12 system | agent |
    /// | A queue's first dispatch after the host has written the GPU's memory | system | agent |
    /// | A barrier between lanes or streams | none | none |
    /// | A closing barrier, or an event's record | system | system |
    /// | The barriers before and after a copy engine's work | none, then system | system, then none |
    ///
    /// A stream is closed only when something needs that: a ticket, a wait, host access to a
    /// buffer, a host function, or another stream that follows it without an event. So 100 plain
    /// launches and a wait are 101 packets. It is also closed after work on a `host_zeros` buffer
    /// or a stage, every 256 operations, and once the device has been idle for 50 to 100 ms.
    /// `Stream::launch` returns a ticket, so it always closes.
    ///
    /// | A stream follows | It waits by |
    /// |---|---|
    /// | Work in its own queue | Nothing but the queue's order |
    /// | An event's record | A barrier-AND packet, or on gfx90a to gfx950 a barrier-value packet if the record was a graph's or was held back |
    /// | Other work, on gfx90a to gfx950 | A barrier-value packet |
    /// | Another stream's latest work, on other GPUs | A barrier-AND packet, on a second barrier in that stream's queue |
    /// | Anything else, or work that is itself held back | The host |
    ///
    /// Signals between lanes are GPU-only. A stream has two signals with interrupts. Records get
    /// one once a thread or a callback has had to wait for a record; past 512 on a device, they
    /// then take two barriers. Past 2,048 of those signals in a process, further streams' signals
    /// are polled every 200 µs while something waits for them.
    ///
    /// # Arguments
    ///
    /// A graph's arguments go in the GPU's own memory, and so do those of plain launches on gfx940
    /// to gfx950, wherever the first matching row allows. `HIP_FORCE_DEV_KERNARG` asks for that for
    /// both, or for neither. Each instantiation, update and plain launch flushes once, which
    /// `Stats::kernarg_flushes` counts.
    ///
    /// | The GPU | A graph's | A plain launch's |
    /// |---|---|---|
    /// | Has no large BAR | In the host's memory | The same |
    /// | Is linked to the CPU by XGMI | On the GPU, with no flush | The same |
    /// | Has an HDP register, is gfx908 or later but not gfx101x, and `DEBUG_CLR_KERNARG_HDP_FLUSH_WA=1` | On the GPU, with an HDP flush | The same |
    /// | Is gfx90a, or gfx940 to gfx950 | On the GPU, with a read-back | The same |
    /// | Is any other | On the GPU, with a read-back | In the host's memory |
    ///
    /// # Copies
    ///
    /// A copy with a pageable side is made by a host thread, in stream order: it fills one stage of
    /// 1 MiB while a copy engine empties another. `Stream::upload` of up to 1 MiB returns once it
    /// is staged. Stages are reused: a device keeps up to 64 of each size, by powers of two.
    ///
    /// A stream's copy of over 16 KiB between the GPU's memory and pinned memory goes to a copy
    /// engine, unless it is profiled or 32 are unfinished. Other fills and copies, and those in
    /// graphs, are dispatches of our own kernels. An unaligned fill is up to three packets of one
    /// node. The library embeds them, compiled, and `scripts/build-builtins` compiles them again,
    /// with clang 22.
    #[cfg(feature = "amd")]
    pub fn amd(index: usize) -> Result<Self> {
        Self::amd_with(index, Config::new())
    }

    /// Like [`Device::amd`], with these settings.
    #[cfg(feature = "amd")]
    pub fn amd_with(index: usize, config: Config) -> Result<Self> {
        let settings = config.check_for_gpu()?;
        let backend = AnyBackend::Hardware(Arc::new(Amd::new(index, &settings)?));
        Handle::open(settings, backend).map(Self)
    }

    /// How many threads may run kernels at once or, on a GPU, how many queues.
    pub fn workers(&self) -> usize {
        self.0.target.workers
    }

    /// A new event, which has no record yet.
    pub fn event(&self) -> Result<Event> {
        self.0.check_process().map(|()| Event::new(&self.0))
    }

    /// A new flag, at 0.
    pub fn flag(&self) -> Result<Flag> {
        self.0.check_process().map(|()| Flag::new(&self.0))
    }

    /// The device's counters.
    pub fn stats(&self) -> Result<Stats> {
        self.0.stats()
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device")
            .field("id", &self.0.id)
            .field("settings", &self.0.settings)
            .finish()
    }
}
