//! Profilers that attach to a running device.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::backend::UserCode;
use crate::command_buffer::Failure;
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::profile::{Delivery, Mailbox, Observer, Profile};

impl Device {
    /// Records the work that is submitted from now on, and never holds it back: while `capacity`
    /// records are unread, further ones are lost and counted. Each takes about 70 bytes.
    pub fn attach_profiler(&self, capacity: usize) -> Result<Profiler> {
        if capacity == 0 {
            refuse!(InvalidArgument, "a profiler needs room for at least one record");
        }
        Attachment::new(self, Delivery::Lossy(capacity)).map(Profiler)
    }

    /// Records the work that is submitted from now on, and calls `callback` with each batch on the
    /// profiler's own thread. No record is lost: if the callback falls behind, launches wait for it.
    /// A batch comes at 8,192 records or after 20 ms, and launches wait at 16,384.
    ///
    /// The callback must not wait for the device's work, and calls that would do so return
    /// [`WouldDeadlock`](crate::ErrorKind::WouldDeadlock).
    pub fn attach_lossless_profiler(
        &self,
        mut callback: impl FnMut(&Profile) + Send + 'static,
    ) -> Result<LosslessProfiler> {
        let attachment = Attachment::new(self, Delivery::Lossless)?;
        let failure = Arc::new(OnceLock::new());
        let first_failure = Arc::clone(&failure);
        attachment.mailbox.serve(move |batch| {
            if !batch.is_empty() && first_failure.get().is_none() {
                let _inside = UserCode::enter();
                let verdict = Failure::guard(|| {
                    callback(batch);
                    Ok(())
                });
                if let Some(failure) = verdict {
                    first_failure.get_or_init(|| failure.message);
                }
            }
        })?;
        Ok(LosslessProfiler { attachment, failure })
    }
}

/// A bounded channel of a device's records. Dropping it detaches it.
///
/// It may come and go while other threads launch. A launch that is submitted after it is attached,
/// and finishes before it is detached, is recorded whole.
///
/// ```
/// # use aqlgraph::Device;
/// let device = Device::cpu()?;
/// let (stream, buffer) = (device.stream()?, device.zeros(8)?);
/// let profiler = device.attach_profiler(3)?;
/// for value in 0..5u8 {
///     stream.fill(&buffer, value)?;
/// }
/// stream.synchronize()?;
/// let batch = profiler.detach()?;
/// assert_eq!((batch.len(), batch.lost()), (3, 2));
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping a profiler detaches it"]
pub struct Profiler(Attachment);

impl Profiler {
    /// Waits until the channel is half full or `timeout` has passed, and takes what is there.
    pub fn read(&self, timeout: Duration) -> Result<Profile> {
        self.0.device.0.check_process()?;
        if !timeout.is_zero() && UserCode::is_running() {
            refuse!(
                WouldDeadlock,
                "`read` would block inside a kernel, a host function or a callback"
            );
        }
        Ok(self.0.mailbox.take(timeout))
    }

    /// Stops recording, without waiting for work in flight, and returns what was unread.
    pub fn detach(self) -> Result<Profile> {
        self.0.device.0.check_process()?;
        self.0.mailbox.close();
        self.read(Duration::ZERO)
    }
}

/// A callback that gets every record of a device. Dropping it detaches it.
///
/// ```
/// # use aqlgraph::Device;
/// let device = Device::cpu()?;
/// let (stream, buffer) = (device.stream()?, device.zeros(8)?);
/// let (sender, counts) = std::sync::mpsc::channel();
/// let profiler = device.attach_lossless_profiler(move |batch| sender.send(batch.len()).unwrap())?;
/// for value in 0..5u8 {
///     stream.fill(&buffer, value)?;
/// }
/// stream.synchronize()?;
/// profiler.detach()?;
/// assert_eq!(counts.iter().sum::<usize>(), 5);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping a profiler detaches it"]
pub struct LosslessProfiler {
    attachment: Attachment,
    failure: Arc<OnceLock<String>>,
}

impl LosslessProfiler {
    /// Stops recording, and waits until the callback has had the records of all finished launches.
    ///
    /// A callback that panics is not called again, and its panic is reported here.
    pub fn detach(self) -> Result<()> {
        self.attachment.device.0.check_process()?;
        if UserCode::is_running() {
            refuse!(
                WouldDeadlock,
                "the profiler is detached, but a kernel or a callback cannot wait for it"
            );
        }
        drop(self.attachment);
        match self.failure.get() {
            Some(message) => refuse!(NodeFailed, "the profiler's callback {message}"),
            None => Ok(()),
        }
    }
}

struct Attachment {
    device: Device,
    mailbox: Mailbox,
    observer: Arc<dyn Observer>,
}

impl Attachment {
    fn new(device: &Device, delivery: Delivery) -> Result<Self> {
        device.0.check_process()?;
        let mailbox = Mailbox::new(device.0.id, delivery);
        let observer: Arc<dyn Observer> = Arc::new(mailbox.clone());
        device.0.observers.attach(Arc::clone(&observer));
        Ok(Self { device: device.clone(), mailbox, observer })
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        if !self.device.0.is_inherited() {
            self.device.0.observers.detach(&self.observer);
            // The callback itself may be what drops it.
            if UserCode::is_running() { self.mailbox.close() } else { self.mailbox.drain() }
        }
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").field("device", &self.device.0.id).finish_non_exhaustive()
    }
}
