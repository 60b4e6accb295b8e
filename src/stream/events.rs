//! Ordering a stream after events and flags.

use std::sync::Arc;

use super::Stream;
use crate::action::Action;
use crate::error::Result;
use crate::timeline::{Event, Flag, Latest, Submission, TimelinePoint};

impl Stream {
    /// Makes `event` stand for all that has been submitted so far, and notes when that finishes.
    /// Under capture it marks a point for other streams to fork from or join.
    pub fn record_event(&self, event: &Event) -> Result<()> {
        let is_own = self.device.0.check_own(event.device_id(), "event");
        if let Some(capture) = self.current_capture()? {
            return capture.record(self.slot.stream, is_own.map(|()| event));
        }
        is_own?;
        let stamp = Arc::default();
        let fence = self.device.0.record(self.slot, Arc::clone(&stamp))?;
        event.set_latest(Latest::Submitted(fence, stamp));
        Ok(())
    }

    /// Makes later work wait for `event`'s latest record, if it has one. If that was made under a
    /// capture, this stream joins the capture until it ends.
    pub fn wait_event(&self, event: &Event) -> Result<()> {
        let capture = self.current_capture()?;
        if let Err(error) = self.device.0.check_own(event.device_id(), "event") {
            return Err(
                capture.map_or(error.clone(), |capture| capture.fail("Stream::wait_event", error))
            );
        }
        match (event.latest(), capture) {
            (Latest::Nothing, _) => Ok(()),
            (Latest::Captured(record), _) => self.join_capture(record),
            (Latest::Submitted(..), Some(capture)) => {
                Err(capture
                    .misuse("Stream::wait_event", "the event was recorded outside the capture"))
            }
            (Latest::Submitted(fence, _), None) => self.wait_point(fence.point()),
        }
    }

    pub(crate) fn wait_point(&self, point: TimelinePoint) -> Result<()> {
        let mut submission = Submission::default();
        submission.follow(point);
        self.device.0.submit_unticketed(self.slot, submission)
    }

    /// Makes later work wait until the stream has got this far and `flag` is at least `least`.
    /// Meanwhile that work holds up no other stream, unless it is ordered after it.
    pub fn wait_flag(&self, flag: &Flag, least: u64) -> Result<()> {
        self.enqueue("wait_flag", Action::wait_flag(&self.device, flag, least))
    }

    /// Sets `flag` to `value` once the stream has got this far.
    pub fn set_flag(&self, flag: &Flag, value: u64) -> Result<()> {
        self.enqueue("set_flag", Action::set_flag(&self.device, flag, value))
    }
}
