use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::backend::WaitTarget;
use crate::error::Result;
use crate::signal::SignalRef;
use crate::timeline::fault::outcome::Outcome;
use crate::timeline::wait::watch::{Wake, WatchId};
use crate::timeline::{Handle, TimelinePoint};

/// A ticket without its device, which whoever has it must keep.
#[derive(Clone)]
pub(crate) struct Fence {
    pub point: TimelinePoint,
    /// The stream's counter, which lasts as long as the device.
    pub(in crate::timeline) tickets: SignalRef,
    /// How many loans had begun when the ticket was taken.
    pub(in crate::timeline) loans: u64,
    pub(in crate::timeline) outcome: Arc<Outcome>,
}

impl Fence {
    #[inline]
    pub(in crate::timeline) fn target(&self) -> WaitTarget<'_> {
        WaitTarget { stream: self.point.stream, number: self.point.number, tickets: &self.tickets }
    }

    #[inline]
    pub(in crate::timeline) fn result(&self) -> Result<()> {
        self.outcome.of(self.point.number)
    }

    /// The ticket `count` before this one, of the same launch.
    pub fn earlier(&self, count: usize) -> Self {
        Self {
            point: TimelinePoint { number: self.point.number - count as u64, ..self.point },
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
    mark: Fence,
    watch: Option<WatchId>,
    device: Handle,
}

impl Ticket {
    #[inline]
    pub(crate) fn new(device: &Handle, mark: Fence) -> Self {
        Self { mark, watch: None, device: device.clone() }
    }

    pub(crate) fn point(&self) -> TimelinePoint {
        self.mark.point
    }

    pub(crate) fn outcome(&self) -> Option<Result<()>> {
        self.mark.target().is_reached().then(|| self.mark.result())
    }

    /// Waits for the work, running some of it on this thread, and reports its failure if any.
    pub fn wait(&self) -> Result<()> {
        self.device.wait(&self.mark, None)
    }

    /// Like [`Ticket::wait`], but gives [`TimedOut`](crate::ErrorKind::TimedOut) after `timeout`.
    /// The work then goes on. It runs nothing on this thread.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<()> {
        self.device.wait(&self.mark, Some(timeout))
    }

    /// Whether a wait would return at once, with success or not.
    pub fn is_done(&self) -> bool {
        self.mark.target().is_reached() || self.device.is_inherited()
    }

    /// Calls `callback` on a host thread once the work is over. Later work does not wait for it.
    ///
    /// A stream's callbacks run one at a time. This call waits if the stream already has
    /// [`max_batch_size`](crate::Config::max_batch_size) of them pending.
    pub fn on_complete(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        let (outcome, number) = (Arc::clone(&self.mark.outcome), self.mark.point.number);
        self.device.on_complete(&self.mark, Box::new(move || callback(outcome.of(number))))
    }

    /// Fails the work with [`Cancelled`](crate::ErrorKind::Cancelled), unless it is over. Nodes
    /// that are running finish, and no others start. It does not wait.
    pub fn cancel(&self) -> Result<()> {
        self.device.cancel(self.mark.point)
    }

    fn stop_watching(&mut self) {
        if let Some(watch) = self.watch.take().filter(|_| !self.device.is_inherited()) {
            // Returned, so that the waker is dropped outside the lock.
            self.device.locked(|locked| locked.unwatch(self.mark.point, watch));
        }
    }
}

impl Future for Ticket {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.device.check_process()?;
        self.stop_watching();
        if self.is_done() {
            return Poll::Ready(self.device.conclude(&self.mark));
        }
        let wake = Wake::Task(context.waker().clone());
        self.watch = Some(self.device.locked(|locked| locked.watch(self.mark.point, wake)));
        Poll::Pending
    }
}

impl Clone for Ticket {
    fn clone(&self) -> Self {
        Self::new(&self.device, self.mark.clone())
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
        let TimelinePoint { stream, number } = self.mark.point;
        f.debug_struct("Ticket").field("stream", &stream).field("number", &number).finish()
    }
}
