use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::error::Result;
use crate::timeline::Handle;

/// A number that streams can wait on, and that any thread, kernel or callback can set. Clones are
/// the same flag. If the last is dropped, waits that it has not satisfied are cancelled.
///
/// ```
/// # use aqlgraph::Device;
/// let device = Device::cpu()?;
/// let (stream, go) = (device.stream()?, device.flag()?);
/// stream.wait_flag(&go, 1)?;
/// assert!(!stream.ticket()?.is_done());
/// go.set(1)?;
/// stream.synchronize()?;
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone)]
pub struct Flag(Arc<Owner>);

struct Owner {
    word: Arc<FlagWord>,
    device: Handle,
}

/// What a wait keeps of a flag.
#[derive(Default)]
pub(crate) struct FlagWord {
    value: AtomicU64,
    is_abandoned: AtomicBool,
}

impl FlagWord {
    pub(crate) fn get(&self) -> u64 {
        // Acquire: pairs with `set`.
        self.value.load(Ordering::Acquire)
    }

    pub(crate) fn set(&self, value: u64) {
        // Release: pairs with `get`.
        self.value.store(value, Ordering::Release);
    }

    pub(crate) fn abandon(&self) {
        // Relaxed: see `is_abandoned`.
        self.is_abandoned.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        // Relaxed: written and read under the timeline's lock.
        self.is_abandoned.load(Ordering::Relaxed)
    }
}

impl Flag {
    pub(crate) fn new(device: &Handle) -> Self {
        Self(Arc::new(Owner { word: Arc::default(), device: device.clone() }))
    }

    pub(crate) fn word(&self, device: &Handle) -> Result<Arc<FlagWord>> {
        device.check_own(self.0.device.id, "flag").map(|()| Arc::clone(&self.0.word))
    }

    /// The value, which starts at 0.
    pub fn get(&self) -> u64 {
        self.0.word.get()
    }

    /// Sets the value, and releases the streams that have reached a wait which it satisfies.
    pub fn set(&self, value: u64) -> Result<()> {
        self.0.device.check_process()?;
        self.0.device.set_flag(&self.0.word, value);
        Ok(())
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if Arc::strong_count(&self.word) > 1 && !self.device.is_inherited() {
            self.device.abandon_flag(&self.word);
        }
    }
}

impl fmt::Debug for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Flag").field(&self.get()).finish()
    }
}
