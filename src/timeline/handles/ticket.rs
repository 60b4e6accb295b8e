use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::backend::WaitTarget;
use crate::error::Result;
use crate::signal::Threshold;
use crate::timeline::fault::Outcome;
use crate::timeline::wait::callbacks::Callback;
use crate::timeline::wait::watch::{Wake, WatchId};
use crate::timeline::{Handle, TimelinePoint};

/// A ticket without its device, which whoever has it must keep.
#[derive(Clone)]
pub(crate) struct Fence {
    point: TimelinePoint,
    done: Threshold,
    epoch: u64,
    outcome: Arc<Outcome>,
}

impl Fence {
    #[inline(always)]
    pub fn new(point: TimelinePoint, done: Threshold, epoch: u64, outcome: &Arc<Outcome>) -> Self {
        Self { point, done, epoch, outcome: Arc::clone(outcome) }
    }

    #[inline]
    pub fn point(&self) -> TimelinePoint {
        self.point
    }

    /// The [epoch](crate::timeline::hazard::epoch) in which the ticket was taken.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    #[inline]
    pub fn target(&self) -> WaitTarget<'_> {
        self.point.as_target(&self.done)
    }

    /// How it went, once it is done.
    #[inline]
    pub fn result(&self) -> Result<()> {
        self.outcome.of(self.point.number)
    }

    /// The ticket `count` before this one, of the same launch.
    pub fn earlier(&self, count: usize) -> Self {
        Self {
            point: TimelinePoint { number: self.point.number - count as u64, ..self.point },
            done: Threshold::counted(self.done.signal, self.done.count() - count as u64),
            ..self.clone()
        }
    }
}

/// Stands for submitted work and all before it on its stream. Wait for it, or await it on any
/// executor. Dropping it leaves the work running.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let exec = Graph::new(&device).instantiate()?;
/// let ticket = device.stream()?.launch(&exec)?;
/// ticket.on_complete(|result| println!("finished: {result:?}"))?;
/// ticket.wait()?;
/// assert!(ticket.is_done());
/// # Ok::<(), aqlgraph::Error>(())
/// ```
pub struct Ticket {
    fence: Fence,
    watch: Option<WatchId>,
    device: Handle,
}

impl Ticket {
    #[inline]
    pub(crate) fn new(device: &Handle, fence: Fence) -> Self {
        Self { fence, watch: None, device: device.clone() }
    }

    /// Its point on the timeline of `device`, which must be its own.
    pub(crate) fn point_on(&self, device: &Handle) -> Result<TimelinePoint> {
        device.check_own(self.device.id, "ticket").map(|()| self.fence.point)
    }

    pub(crate) fn outcome(&self) -> Option<Result<()>> {
        self.fence.target().is_reached().then(|| self.fence.result())
    }

    /// Waits for the work, running some of it on this thread, and reports its failure if any.
    pub fn wait(&self) -> Result<()> {
        self.device.wait(&self.fence, None)
    }

    /// Like [`Ticket::wait`], but gives [`TimedOut`](crate::ErrorKind::TimedOut) after `timeout`.
    /// The work then goes on. It runs nothing on this thread.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<()> {
        self.device.wait(&self.fence, Some(timeout))
    }

    /// Whether a wait would return at once, with success or not.
    pub fn is_done(&self) -> bool {
        self.fence.target().is_reached() || self.device.is_inherited()
    }

    /// Calls `callback` on a host thread once the work is over. Later work does not wait for it.
    ///
    /// A stream's callbacks run one at a time. This call waits if the stream already has
    /// [`max_batch_size`](crate::Config::max_batch_size) of them pending.
    pub fn on_complete(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        self.device.on_complete(self.fence.point, self.with_result(callback))
    }

    /// Like [`Ticket::on_complete`], with no limit, so it neither waits nor fails.
    pub(crate) fn on_complete_regardless(
        &self,
        callback: impl FnOnce(Result<()>) + Send + 'static,
    ) {
        if self.device.is_inherited() {
            // The work never ends here, so what the callback would release must stay.
            return std::mem::forget(callback);
        }
        self.device.on_complete_regardless(self.fence.point, self.with_result(callback));
    }

    fn with_result(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Callback {
        let (outcome, number) = (Arc::clone(&self.fence.outcome), self.fence.point.number);
        Box::new(move || callback(outcome.of(number)))
    }

    /// Fails the work with [`Cancelled`](crate::ErrorKind::Cancelled), unless it is over. Nodes
    /// that are running finish, and no others start. It does not wait.
    ///
    /// ```
    /// # use aqlgraph::{Device, ErrorKind, Graph};
    /// # use std::time::Duration;
    /// let device = Device::cpu()?;
    /// let mut endless = Graph::new(&device);
    /// endless.while_loop(&device.upload(&[1])?, &Graph::new(&device))?;
    ///
    /// let ticket = device.stream()?.launch(&endless.instantiate()?)?;
    /// let waited = ticket.wait_timeout(Duration::from_millis(10));
    /// assert_eq!(waited.unwrap_err().kind(), ErrorKind::TimedOut);
    /// ticket.cancel()?;
    /// assert_eq!(ticket.wait().unwrap_err().kind(), ErrorKind::Cancelled);
    /// # Ok::<(), aqlgraph::Error>(())
    /// ```
    pub fn cancel(&self) -> Result<()> {
        self.device.cancel(self.fence.point)
    }

    fn stop_watching(&mut self) {
        if let Some(watch) = self.watch.take().filter(|_| !self.device.is_inherited()) {
            self.device.unwatch(self.fence.point.stream, watch);
        }
    }
}

impl Future for Ticket {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.device.check_process()?;
        self.stop_watching();
        if self.is_done() {
            return Poll::Ready(self.device.finish_wait(&self.fence));
        }
        let wake = Wake::Task(context.waker().clone());
        self.watch = Some(self.device.watch(self.fence.point, wake));
        Poll::Pending
    }
}

impl Clone for Ticket {
    fn clone(&self) -> Self {
        Self::new(&self.device, self.fence.clone())
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        if self.watch.is_some() {
            self.stop_watching();
        }
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TimelinePoint { stream, number } = self.fence.point;
        f.debug_struct("Ticket")
            .field("stream", &u32::from(stream))
            .field("number", &number)
            .finish()
    }
}
