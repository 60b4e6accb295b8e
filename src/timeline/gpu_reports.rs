//! Times the dispatches of a GPU's traced launches, and has a host thread tell their traces.

use super::backlog::{Progress, Stall};
use super::deferred::DeferredAction;
use super::gpu::timestamps::{Report, Timed, Timing};
use super::host_jobs::Job;
use super::op::Kept;
use super::stream_state::{Ending, Role};
use super::{Locked, StreamId};
use crate::aql::{Packet, PacketType};
use crate::backend::Launch;

impl Locked<'_> {
    /// Whether the engine, rather than the device, serves the launch's traces.
    #[inline]
    pub(super) fn is_timed(&self, launch: &Launch) -> bool {
        launch.is_traced() && self.timeline.backend.is_hardware()
    }

    /// Signals for the dispatches among `packets`, if the launch is timed.
    pub(super) fn begin_timing<'p>(
        &mut self,
        id: StreamId,
        launch: &Launch,
        packets: impl Iterator<Item = &'p Packet>,
    ) -> Progress<Option<Box<Timed>>> {
        if !self.is_timed(launch) {
            return Ok(None);
        }
        if self.state.streams[id].owed.is_full() {
            return Err(Stall::Host);
        }
        let count = packets.filter(|packet| packet.is(PacketType::KernelDispatch)).count();
        let signals = self.timeline.target.signals.lease(count).map_err(Stall::Failed)?;
        Ok(Some(Timed::new(signals)))
    }

    /// Holds a timed launch back until its traces have all that it has published on this stream.
    pub(super) fn await_report(&mut self, id: StreamId, launch: Kept<Launch>) -> Progress {
        match self.state.streams[id].timing {
            Timing::UpToDate => return Ok(()),
            Timing::Away => return Err(Stall::Host),
            Timing::Due(_) => self.when_quiet(id)?,
        }
        let timed = self.state.streams[id].timing.replace(Timing::Away);
        let report = Report { launch, timed, is_last: false };
        self.deferred.push(DeferredAction::Start(Job::Report(id, report)));
        Err(Stall::Host)
    }

    pub(super) fn report_returned(&mut self, id: StreamId) {
        self.state.streams[id].timing = Timing::UpToDate;
        self.wake(match self.state.streams[id].role {
            Role::Side(stream) => stream,
            _ => id,
        });
    }

    /// Ends a timed launch, whose tickets are then [owed](super::gpu::reports).
    pub(super) fn end_timed(&mut self, id: StreamId, launch: Kept<Launch>) -> Progress {
        match self.state.streams[id].timing {
            Timing::Away => return Err(Stall::Host),
            // Its last packet drops the step counter already.
            Timing::Due(_) => {}
            Timing::UpToDate => {
                self.publish_loose(id, launch, &[], Packet::CLOSING, Ending::Step)?
            }
        }
        let timed = self.state.streams[id].timing.replace(Timing::UpToDate);
        let mut report = Some(Report { launch, timed, is_last: true });
        while self.owe_ticket(id, report.take()) < launch.last_ticket() {}
        Ok(())
    }

    /// Publishes the stream's next ticket as one that is over with its latest step. Returns its number.
    pub(super) fn owe_ticket(&mut self, id: StreamId, report: Option<Report>) -> u64 {
        let number = self.state.streams.count_ending(id, Ending::Ticket).published;
        self.end_run(id);
        let stream = &mut self.state.streams[id];
        stream.owed.push(stream.steps.published, report);
        self.start_due_reports(id);
        number
    }

    /// Starts a host thread on the owed tickets whose work is over, or asks to be told of the first.
    #[inline]
    pub(super) fn start_due_reports(&mut self, id: StreamId) {
        if let Some(step) = self.state.streams[id].owed.next_due()
            && !self.arm(id, Ending::Step, step)
        {
            let stream = &mut self.state.streams[id];
            let reports = stream.owed.take_due(stream.steps.signal.count());
            self.deferred.push(DeferredAction::Start(Job::LastReports(id, reports)));
        }
    }

    pub(super) fn last_reports_returned(&mut self, id: StreamId) {
        let stream = &mut self.state.streams[id];
        stream.tickets.signal.subtract(stream.owed.take_reported() as i64);
        self.wake(id);
        self.on_progress(id);
    }
}
