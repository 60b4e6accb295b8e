//! Streams: launching execs, work outside graphs, and capturing that work as a graph.

mod capture;
mod direct;
mod events;
mod frontier;
mod profile;

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

pub use frontier::{Frontier, Frontiers};

use crate::command_buffer::Catalog;
use crate::device::Device;
use crate::error::Result;
use crate::exec::{Exec, Records};
use crate::profile::Observer;
use crate::timeline::{StreamSlot, Submission, Ticket};

/// Ordered submission: each piece of work starts when the one before it has finished.
///
/// Work on different streams may overlap, unless it uses the same bytes and one side writes
/// them; then it runs in the order of submission. Dropping a stream lets its work finish.
///
/// If work fails, later work on the stream is skipped with the same error, until a wait or
/// [`Stream::synchronize`] has reported it.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let (stream, a, b) = (device.stream()?, device.zeros(2)?, device.zeros(2)?);
/// let mut graph = Graph::new(&device);
/// graph.copy(&b, &a)?;
/// let exec = graph.instantiate()?;
///
/// stream.upload(&a, &[3, 4])?;
/// stream.launch(&exec)?;
/// stream.synchronize()?;
/// assert_eq!(b.to_vec()?, [3, 4]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
pub struct Stream {
    device: Device,
    slot: StreamSlot,
    /// Whether `capture` is worth locking.
    may_be_capturing: AtomicBool,
    capture: Mutex<Option<Arc<capture::Capture>>>,
}

impl Device {
    /// A new stream. Streams share the device's fixed pool of queues.
    pub fn stream(&self) -> Result<Stream> {
        let slot = self.0.open_stream()?;
        Ok(Stream {
            device: self.clone(),
            slot,
            may_be_capturing: AtomicBool::new(false),
            capture: Mutex::new(None),
        })
    }
}

impl Stream {
    /// The device that it is on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Submits one run of `exec`, and does not wait for it.
    ///
    /// It blocks only while the stream holds [`max_batch_size`](crate::Config::max_batch_size)
    /// unfinished launches.
    pub fn launch(&self, exec: &Exec) -> Result<Ticket> {
        match self.plain_launch(exec) {
            Some(submission) => {
                Ok(Ticket::new(&self.device.0, self.device.0.submit(self.slot, submission)?))
            }
            None => self.launch_prepared(exec),
        }
    }

    #[inline(never)]
    fn launch_prepared(&self, exec: &Exec) -> Result<Ticket> {
        let (submission, records) = self.prepare(exec, "launch", None)?;
        let fence = self.device.0.submit(self.slot, submission)?;
        records.bind(&fence);
        Ok(Ticket::new(&self.device.0, fence))
    }

    /// Launches `exec` with no ticket or, if the stream is full, returns false.
    #[inline]
    pub(crate) fn try_launch_unticketed(&self, exec: &Exec) -> Result<bool> {
        match self.plain_launch(exec) {
            Some(submission) => self.device.0.try_submit_unticketed(self.slot, submission),
            None => self.try_launch(exec, &[]).map(|ticket| ticket.is_some()),
        }
    }

    /// Launches `exec` after the tickets `after` or, if the stream is full, does nothing.
    #[inline]
    pub(crate) fn try_launch(&self, exec: &Exec, after: &[Ticket]) -> Result<Option<Ticket>> {
        let (mut submission, records) = match self.plain_launch(exec) {
            Some(submission) => (submission, Records::default()),
            None => self.prepare(exec, "launch", None)?,
        };
        for ticket in after {
            submission.follow(ticket.point_on(&self.device.0)?);
        }
        let fence = self.device.0.try_submit(self.slot, submission)?;
        Ok(fence.inspect(|it| records.bind(it)).map(|it| Ticket::new(&self.device.0, it)))
    }

    /// Launches `exec` and waits for it. This is faster than the two calls, because this thread
    /// runs the packets, and wakes a worker only for what it cannot run itself.
    pub fn run(&self, exec: &Exec) -> Result<()> {
        match self.plain_launch(exec) {
            Some(submission) => self.device.0.run(self.slot, submission, |_| {}),
            None => self.run_observed(exec, "run", None),
        }
    }

    /// What `prepare` would return, if it has nothing to do.
    #[inline(always)]
    fn plain_launch(&self, exec: &Exec) -> Option<Submission> {
        let is_plain = !self.may_be_capturing()
            && !self.device.0.observers.any()
            && self.device.0.is(&exec.device().0);
        exec.as_it_is().filter(|_| is_plain)
    }

    #[inline(never)]
    fn run_observed(&self, exec: &Exec, call: &str, observer: Option<&dyn Observer>) -> Result<()> {
        let (submission, records) = self.prepare(exec, call, observer)?;
        self.device.0.run(self.slot, submission, |fence| records.bind(fence))
    }

    #[inline]
    fn prepare(
        &self,
        exec: &Exec,
        call: &str,
        observer: Option<&dyn Observer>,
    ) -> Result<(Submission, Records)> {
        self.refuse_under_capture(call)?;
        self.device.0.check_own(exec.device().0.id, "exec")?;
        let (mut submission, records) = exec.prepare(self.slot)?;
        self.trace(&mut submission, observer, || Some(exec.catalog()));
        Ok((submission, records))
    }

    #[inline]
    fn trace(
        &self,
        submission: &mut Submission,
        observer: Option<&dyn Observer>,
        catalog: impl FnOnce() -> Option<Arc<Catalog>>,
    ) {
        let traces = self.device.0.observers.begin(observer, self.slot.stream.into(), catalog);
        if !traces.is_empty() {
            submission.retained.get_or_insert_default().traces = traces;
        }
    }

    pub(crate) fn has_room(&self) -> Result<bool> {
        self.device.0.has_room(self.slot)
    }

    pub(crate) fn wait_for_room(&self) -> Result<()> {
        self.device.0.wait_for_room(self.slot)
    }

    /// The ticket of all that has been submitted so far.
    pub fn ticket(&self) -> Result<Ticket> {
        self.refuse_under_capture("ticket")?;
        self.device.0.latest(self.slot).map(|fence| Ticket::new(&self.device.0, fence))
    }

    /// Waits for all that has been submitted so far, and reports its failure if any.
    ///
    /// With more than [`block_sync`](crate::Config::block_sync) completion callbacks outstanding,
    /// it waits for those too.
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_under_capture("synchronize")?;
        self.device.0.synchronize(self.slot)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.abandon_capture();
        self.device.0.close_stream(self.slot);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("id", &u32::from(self.slot.stream)).finish_non_exhaustive()
    }
}
