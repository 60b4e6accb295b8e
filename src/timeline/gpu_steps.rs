//! Publishes the packets that only a GPU needs: its setup, read-backs, and timed dispatches.

use super::backlog::{Progress, Stall};
use super::deferred::DeferredAction;
use super::gpu::read_back::ReadBack;
use super::gpu::setup::Setup;
use super::gpu::timestamps::{Report, Timed, Timing};
use super::host_jobs::Job;
use super::op::Kept;
use super::stream_state::{Ending, Role};
use super::{Locked, StreamId, Timeline};
use crate::aql::{Packet, PacketType};
use crate::backend::Launch;

impl Timeline {
    /// Has the next launch run whatever setup the back end now needs.
    pub fn schedule_setup(&self) {
        self.locked(|locked| {
            if let Some(packet) = self.backend.hardware().and_then(|it| it.take_setup()) {
                locked.state.setup = Setup::Due(packet.to_words());
            }
        });
    }
}

impl Locked<'_> {
    /// Puts the device's setup, if it has one, before this operation and all that come later.
    #[inline]
    pub(super) fn await_setup(&mut self, index: StreamId, launch: Kept<Launch>) -> Progress {
        match self.state.setup {
            Setup::Due(words) => {
                let packet = Packet::from_words(words);
                self.publish_loose(index, launch, &[packet], Packet::CLOSING, Ending::Step)?;
                self.state.setup = Setup::Published(index, self.state.streams[index].steps);
            }
            Setup::Published(_, steps) if steps.has_caught_up() => self.state.setup = Setup::Done,
            Setup::Published(stream, steps) if stream != index => {
                return Err(Stall::Step(stream, steps.published));
            }
            _ => {}
        }
        Ok(())
    }

    fn read_back_of(&self, index: StreamId) -> &ReadBack {
        self.state.streams[index].read_back.as_ref().expect("the stream was given one")
    }

    /// Publishes a copy of the `u32` at `address` to where the host can see it.
    pub(super) fn read_back(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        address: usize,
    ) -> Progress {
        // SAFETY: a stream decides one branch at a time, so its last copy has been read.
        let copy = unsafe { self.read_back_of(index).packet(&*self.timeline.backend, address) };
        self.publish_loose(index, launch, &[copy], Packet::CLOSING, Ending::Step)
    }

    /// What the last `read_back` fetched, once the stream is quiet.
    pub(super) fn value_read_back(&self, index: StreamId) -> u32 {
        // SAFETY: the stream is quiet, so the copy has completed and its counter has acquired it.
        unsafe { self.read_back_of(index).value() }
    }

    /// Whether the engine, rather than the device, serves the launch's traces.
    #[inline]
    pub(super) fn is_timed(&self, launch: &Launch) -> bool {
        launch.is_traced() && self.timeline.backend.is_hardware()
    }

    /// Signals for the dispatches among `packets`, if the launch is timed.
    pub(super) fn begin_timing<'p>(
        &mut self,
        launch: &Launch,
        packets: impl Iterator<Item = &'p Packet>,
    ) -> Progress<Option<Box<Timed>>> {
        if !self.is_timed(launch) {
            return Ok(None);
        }
        let count = packets.filter(|packet| packet.is(PacketType::KernelDispatch)).count();
        let signals = self.timeline.target.signals.lease(count).map_err(Stall::Failed)?;
        Ok(Some(Timed::new(signals)))
    }

    /// Holds a timed launch back until its traces have all that is due, and their end if `is_last`.
    pub(super) fn await_report(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        is_last: bool,
    ) -> Progress {
        match self.state.streams[index].timing {
            Timing::Away => return Err(Stall::Host),
            Timing::Finished => return Ok(()),
            Timing::UpToDate if !is_last => return Ok(()),
            _ => self.when_quiet(index)?,
        }
        let timed = match std::mem::replace(&mut self.state.streams[index].timing, Timing::Away) {
            Timing::Due(timed) => Some(timed),
            _ => None,
        };
        let report = Report {
            stream: index,
            launch,
            timed,
            has_times: self.state.faults.loss().is_none(),
            is_last,
        };
        self.deferred.push(DeferredAction::Start(Job::Report(report)));
        Err(Stall::Host)
    }

    pub(super) fn report_returned(&mut self, index: StreamId, was_last: bool) {
        self.state.streams[index].timing =
            if was_last { Timing::Finished } else { Timing::UpToDate };
        self.wake(match self.state.streams[index].role {
            Role::Side(stream) => stream,
            _ => index,
        });
    }
}
