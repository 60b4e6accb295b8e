//! The device behind the library. It opens at the first call that needs it and is never dropped,
//! so static constructors and destructors may call in any order.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use aqlgraph::{Device, ErrorKind, raw};

use crate::error::{Code, Error, Result};
use crate::settings::{Settings, Wanted};
use crate::stream::Stream;

static CONTEXT: OnceLock<Result<Context>> = OnceLock::new();

pub struct Context {
    pub device: Device,
    pub settings: Settings,
    pub null_stream: Arc<Stream>,
    /// The code of the first launch that failed, which every call returns until a reset.
    fault: AtomicU32,
}

impl Context {
    #[inline]
    pub fn get() -> Result<&'static Self> {
        let opened = CONTEXT.get_or_init(|| Self::open().inspect_err(Error::announce));
        let context = opened.as_ref().map_err(Error::clone)?;
        // Before any lock is taken, since a forked child may have inherited it locked.
        raw::check_process(&context.device)?;
        Ok(context)
    }

    pub fn if_open() -> Option<&'static Self> {
        CONTEXT.get()?.as_ref().ok()
    }

    fn open() -> Result<Self> {
        let settings = Settings::read()?;
        let device = match settings.device {
            Wanted::Cpu => Device::cpu()?,
            wanted => match (Device::amd(0), wanted) {
                (Err(why), Wanted::Any) if why.kind() == ErrorKind::NotFound => Device::cpu()?,
                (Err(why), _) if why.kind() == ErrorKind::NotFound => {
                    return Err(Code::NoDevice.because(why));
                }
                (opened, _) => opened?,
            },
        };
        let null_stream = Arc::new(Stream::null(&device)?);
        Ok(Self { device, settings, null_stream, fault: AtomicU32::new(0) })
    }

    pub fn properties(&self) -> &raw::Properties {
        raw::properties(&self.device)
    }

    #[inline]
    pub fn fault(&self) -> Code {
        // Relaxed, with no partner, here and below: it carries no other data.
        Code(self.fault.load(Ordering::Relaxed))
    }

    /// Turns the outcome of a wait into HIP's, where a failed launch spoils the device.
    #[inline]
    pub fn waited(&self, outcome: aqlgraph::Result<()>) -> Result {
        outcome.map_err(Error::from).inspect_err(|error| {
            let first = |code: Code| {
                self.fault.compare_exchange(0, code.0, Ordering::Relaxed, Ordering::Relaxed).is_ok()
            };
            if matches!(error.code, Code::Assert | Code::LaunchFailure) && first(error.code) {
                error.announce();
            }
        })
    }

    pub fn clear_fault(&self) {
        self.fault.store(0, Ordering::Relaxed);
    }
}

/// Refuses any device number but the one that there is.
pub fn check_device(device: i32) -> Result {
    Code::InvalidDevice.unless(device == 0)
}
