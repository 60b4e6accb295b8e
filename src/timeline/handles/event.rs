use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::clock;
use crate::error::{Error, Result, refuse};
use crate::sync::lock;
use crate::timeline::{Fence, Handle, Stamp, Ticket};

/// A point in a stream's work that others can wait for. It can be recorded again and again, and
/// always stands for the latest record. Clones are the same event.
///
/// ```
/// # use aqlgraph::Device;
/// let device = Device::cpu()?;
/// let (stream, start, end) = (device.stream()?, device.event()?, device.event()?);
/// stream.record_event(&start)?;
/// stream.fill(&device.zeros(1 << 16)?, 1u8)?;
/// stream.record_event(&end)?;
/// end.wait()?;
/// println!("the fill took {:?}", end.elapsed_since(&start)?);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone)]
pub struct Event(Arc<Shared>);

struct Shared {
    latest: Mutex<Latest>,
    device: Handle,
}

#[derive(Clone)]
pub(crate) enum Latest {
    Nothing,
    Submitted(Fence, Arc<Stamp>),
    Captured(Arc<dyn CapturedRecord>),
}

/// A record that was made under stream capture.
pub(crate) trait CapturedRecord: Any + Send + Sync {
    /// Invalidates the capture, if it is still going on, and returns why `call` is refused.
    fn refuse(&self, call: &str) -> Error;
}

impl Event {
    pub(crate) fn new(device: &Handle) -> Self {
        Self(Arc::new(Shared { latest: Mutex::new(Latest::Nothing), device: device.clone() }))
    }

    pub(crate) fn device_id(&self) -> u64 {
        self.0.device.id
    }

    /// The same for all clones.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn latest(&self) -> Latest {
        lock(&self.0.latest).clone()
    }

    pub(crate) fn set_latest(&self, latest: Latest) {
        let _old = std::mem::replace(&mut *lock(&self.0.latest), latest);
    }

    fn submitted(&self, call: &str) -> Result<Option<(Fence, Arc<Stamp>)>> {
        self.0.device.check_process()?;
        match self.latest() {
            Latest::Nothing => Ok(None),
            Latest::Submitted(fence, stamp) => Ok(Some((fence, stamp))),
            Latest::Captured(record) => Err(record.refuse(call)),
        }
    }

    /// The ticket of the latest record, if there is one.
    pub fn ticket(&self) -> Result<Option<Ticket>> {
        Ok(self.submitted("Event::wait")?.map(|(fence, _)| Ticket::new(&self.0.device, fence)))
    }

    /// Waits for the latest record, if there is one.
    pub fn wait(&self) -> Result<()> {
        self.ticket()?.map_or(Ok(()), |ticket| ticket.wait())
    }

    /// Whether [`Event::wait`] would return at once.
    pub fn is_done(&self) -> bool {
        self.0.device.is_inherited()
            || !matches!(self.latest(), Latest::Submitted(fence, _) if !fence.target().is_reached())
    }

    /// The time from `start`'s record to this event's, or zero if that came later.
    ///
    /// It does not wait: a record that has not happened yet gives
    /// [`NotReady`](crate::ErrorKind::NotReady).
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        let ticks = self.ticks()?.saturating_sub(start.ticks()?);
        Ok(Duration::from_nanos(clock::to_nanos(ticks)))
    }

    fn ticks(&self) -> Result<u64> {
        let Some((fence, stamp)) = self.submitted("Event::elapsed_since")? else {
            refuse!(InvalidArgument, "the event has never been recorded");
        };
        if !fence.target().is_reached() {
            refuse!(NotReady, "the event's record has not happened yet");
        }
        fence.result().map(|()| self.0.device.ticks_of(&stamp))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}
