//! The devices that the process sees. They open at the first call that needs them and are never
//! dropped, so static constructors and destructors may call in any order.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use aqlgraph::{Device, ErrorKind, raw};

use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::memory::mapping::available_bytes;
use crate::settings::{DeviceKind, MAX_DEVICES, Settings};

static RUNTIME: Opening<Runtime> = Opening::new();

pub struct Runtime {
    pub settings: Settings,
    pub is_cpu: bool,
    /// The host's memory that was in use when the program began to use HIP.
    pub taken_host_bytes: usize,
    /// Device 0. All CPU devices are contexts over this one, and so share its workers.
    first: Device,
    slots: Box<[Slot]>,
}

struct Slot {
    gpu: Opening<Device>,
    context: OnceLock<Result<&'static Context>>,
}

impl Runtime {
    #[inline]
    pub fn get() -> Result<&'static Self> {
        let runtime = RUNTIME.get_or_open(Self::open)?;
        // Before any lock is taken, since a forked child may have inherited it locked.
        raw::check_process(&runtime.first)?;
        Ok(runtime)
    }

    pub fn if_open() -> Option<&'static Self> {
        RUNTIME.outcome.get()?.as_ref().ok()
    }

    fn open() -> Result<Self> {
        let settings = Settings::read()?;
        let gpu = match settings.device {
            Some(DeviceKind::Cpu) => None,
            wanted => match (Device::amd(0), wanted) {
                (Err(why), None) if why.kind() == ErrorKind::NotFound => None,
                (Err(why), _) if why.kind() == ErrorKind::NotFound => {
                    return Err(Code::NoDevice.because(why));
                }
                (opened, _) => Some(opened?),
            },
        };
        let is_cpu = gpu.is_none();
        let (first, count) = match gpu {
            None => {
                // A list that hides them all was meant for GPUs, and so asks for the CPU.
                let visible = raw::visible(&vec![String::new(); settings.cpu_devices]);
                (Device::cpu()?, visible.len().max(1))
            }
            Some(gpu) => {
                let uuids: Vec<_> = raw::gpus()?.into_iter().map(|gpu| gpu.uuid).collect();
                (gpu, raw::visible(&uuids).len().min(MAX_DEVICES))
            }
        };
        let slots = (0..count).map(|_| Slot { gpu: Opening::new(), context: OnceLock::new() });
        let available = is_cpu.then(available_bytes).flatten().unwrap_or(usize::MAX);
        let taken_host_bytes = raw::properties(&first).total_bytes.saturating_sub(available);
        Ok(Self { settings, is_cpu, taken_host_bytes, first, slots: slots.collect() })
    }

    pub fn device_count(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn context(&'static self, ordinal: usize) -> Result<&'static Context> {
        self.open_context(ordinal).map_or_else(|| self.first_use(ordinal), Ok)
    }

    /// The device's context, if a call has used that device.
    #[inline]
    pub fn open_context(&self, ordinal: usize) -> Option<&'static Context> {
        Some(self.slots.get(ordinal)?.context.get()?.as_ref().ok()?.latest())
    }

    pub fn open_contexts(&self) -> impl Iterator<Item = &'static Context> {
        (0..self.slots.len()).filter_map(|ordinal| self.open_context(ordinal))
    }

    #[cold]
    fn first_use(&'static self, ordinal: usize) -> Result<&'static Context> {
        let slot = self.slots.get(ordinal).ok_or(Code::InvalidDevice)?;
        let device = match self.is_cpu || ordinal == 0 {
            true => &self.first,
            false => slot.gpu.get_or_open(|| Ok(Device::amd(ordinal)?))?,
        };
        slot.context.get_or_init(|| Context::create(self, ordinal, device)).clone()
    }
}

/// Something whose opening enters the system's loader, as loading ROCr or starting a thread does.
///
/// A thread in a library's constructor holds the loader's lock, so it would deadlock if it waited
/// for another thread's opening. A latecomer therefore waits only for a while, and then tries too.
/// The first attempt to end is kept.
struct Opening<T> {
    outcome: OnceLock<Result<T>>,
    /// Relaxed, with no partner: it only picks the thread that tries next.
    attempts: AtomicU32,
}

impl<T> Opening<T> {
    const POLL_PERIOD: Duration = Duration::from_micros(500);
    const POLLS_BEFORE_TRYING: u32 = 500;

    const fn new() -> Self {
        Self { outcome: OnceLock::new(), attempts: AtomicU32::new(0) }
    }

    #[inline]
    fn get_or_open(&self, open: impl FnOnce() -> Result<T>) -> Result<&T> {
        self.outcome.get().unwrap_or_else(|| self.race(open)).as_ref().map_err(Error::clone)
    }

    #[cold]
    fn race(&self, open: impl FnOnce() -> Result<T>) -> &Result<T> {
        crate::sync::assert_unlocked();
        let mut seen = 0;
        while let Err(attempts) =
            self.attempts.compare_exchange(seen, seen + 1, Ordering::Relaxed, Ordering::Relaxed)
        {
            seen = attempts;
            for _ in 0..Self::POLLS_BEFORE_TRYING {
                if let Some(outcome) = self.outcome.get() {
                    return outcome;
                }
                std::thread::sleep(Self::POLL_PERIOD);
            }
        }
        let mut opened = Some(open());
        self.outcome
            .get_or_init(|| opened.take().expect("it runs once").inspect_err(Error::announce))
    }
}
