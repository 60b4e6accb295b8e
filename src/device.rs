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
