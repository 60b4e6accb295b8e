//! Order between streams, and between them and the caller.

use crate::device::Device;
use crate::error::Result;
use crate::exec::Exec;
use crate::stream::Stream;
use crate::timeline::{self, Ticket};

/// Makes the stream's later work wait for `ticket`, which is of the same device.
pub fn follow(stream: &Stream, ticket: &Ticket) -> Result<()> {
    stream.wait_point(ticket.point_on(&stream.device().0)?)
}

/// Like [`Stream::launch`], after the tickets `after` too. If the stream is full, it returns `None`
/// instead of waiting.
#[inline]
pub fn try_launch(stream: &Stream, exec: &Exec, after: &[Ticket]) -> Result<Option<Ticket>> {
    stream.try_launch(exec, after)
}

/// Like [`try_launch`], with no ticket, which spares a GPU a barrier and an interrupt. Says whether
/// the stream had room.
#[inline]
pub fn try_launch_unticketed(stream: &Stream, exec: &Exec) -> Result<bool> {
    stream.try_launch_unticketed(exec)
}

/// Whether a submission to `stream` would go ahead now, without waiting.
pub fn has_room(stream: &Stream) -> Result<bool> {
    stream.has_room()
}

/// Runs `calls`, whose submissions go ahead even on a stream that is full.
pub fn without_limit<R>(calls: impl FnOnce() -> R) -> R {
    timeline::without_limit(calls)
}

/// Like [`Ticket::on_complete`], with no limit, so it neither waits nor fails.
pub fn release_after(ticket: &Ticket, release: impl FnOnce(Result<()>) + Send + 'static) {
    ticket.on_complete_regardless(release);
}

/// What waiting for `ticket` would return, if that is known. Kernels and callbacks may ask too.
pub fn outcome(ticket: &Ticket) -> Option<Result<()>> {
    ticket.outcome()
}

/// How often the device has woken a worker.
pub fn wake_ups(device: &Device) -> u64 {
    device.0.backend.host_executor().map_or(0, |executor| executor.wake_ups())
}

/// How often the device has looked at a stream's backlog.
pub fn backlog_visits(device: &Device) -> u64 {
    device.0.backlog_visits()
}

/// Refuses a thread that no wait would be allowed on.
pub fn check_may_wait() -> Result<()> {
    timeline::check_may_wait(u64::MAX, "the call")
}

/// Returns at a moment when a submission to `stream` would not wait.
pub fn wait_for_room(stream: &Stream) -> Result<()> {
    stream.wait_for_room()
}

/// Refuses a device that was inherited through `fork`.
#[inline]
pub fn check_process(device: &Device) -> Result<()> {
    device.0.check_process()
}
