//! What the host's threads do for the timeline, and what happens if the system refuses one.

use std::io;

use super::awaited::Awaited;
use super::deferred::{Deferred, DeferredAction};
use super::gpu::timestamps::Report;
use super::op::HostStep;
use super::wait::host_pool::Inbox;
use super::{Locked, StreamId, Timeline, TimelinePoint};
use crate::aql::{Packet, PacketType};
use crate::backend::{FloatState, UserCode};
use crate::clock;
use crate::command_buffer::{Code, Failure};
use crate::error::{Error, ErrorKind};
use crate::grid::Extent;
use crate::profile::Sample;

/// As large as a main thread's usually is.
const STACK_BYTES: usize = 8 << 20;

pub(super) enum Job {
    Step(HostStep),
    /// The stream's ready callbacks.
    Callbacks(StreamId),
    /// The times of a segment that was published on this stream, and that its launch waits for.
    Report(StreamId, Report),
    /// What is to be told before some of the stream's [owed](super::gpu::reports) tickets complete.
    LastReports(StreamId, Vec<Report>),
    /// Wakers and destructors, which a GPU's service thread does not run.
    Deferred(Box<Deferred>),
}

pub(super) fn no_thread(purpose: &str, refusal: &io::Error) -> Error {
    Error::new(ErrorKind::System, format!("cannot start a thread for {purpose}: {refusal}"))
}

/// Has the system run this thread as soon as it wakes, and not once a busy worker's time slice has
/// ended. Its share of the cores stays the same. Linux before 6.12 ignores this.
fn ask_for_short_slices() {
    #[cfg(target_os = "linux")]
    // SAFETY: the calls are about this thread, and the struct is plain numbers of the size given.
    unsafe {
        const SLICE_NANOS: u64 = 100_000;
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let size = size_of_val(&attributes);
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0
            && attributes.sched_policy == libc::SCHED_OTHER as u32
        {
            attributes.sched_runtime = SLICE_NANOS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

impl Locked<'_> {
    /// Starts a step that the host takes. `host_returned` is called when it is over, and never
    /// from within this call.
    pub(super) fn start_on_host(&mut self, step: HostStep) {
        // SAFETY: the launch waits for this step.
        match unsafe { Awaited::of(&Packet::from_words(step.packet)) } {
            Some(awaited) => self.await_value(step, awaited),
            None => self.deferred.push(DeferredAction::Start(Job::Step(step))),
        }
    }
}

impl Timeline {
    /// Runs `life` on a new thread, which keeps the timeline.
    pub(super) fn spawn(
        &self,
        name: &str,
        life: impl FnOnce(&Self) + Send + 'static,
    ) -> io::Result<()> {
        let timeline = self.this.upgrade().expect("the caller has the timeline");
        let builder = std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES);
        builder.spawn(move || life(&timeline)).map(drop)
    }

    pub(super) fn spawn_host_thread(&self, inbox: Inbox<Job>) -> io::Result<()> {
        self.spawn("aql-host", move |timeline| {
            ask_for_short_slices();
            timeline.host_pool.serve(&inbox, |job, finish| timeline.run_job(job, finish));
        })
    }

    pub(super) fn start_job(&self, job: Job) {
        match self.host_pool.submit(job, |inbox| self.spawn_host_thread(inbox)) {
            Ok(()) => {}
            // A host function may wait for this very thread, so it cannot be run here.
            Err((Job::Step(step), refusal)) => self.locked(|locked| {
                let error = no_thread("a host function", &refusal);
                locked.fail_from(TimelinePoint::end_of(&step.launch), &error);
                locked.state.values.pass(step);
            }),
            // These have nobody to fail, and must not be lost.
            Err((job, _)) => self.run_job(job, &|| {}),
        }
    }

    /// Calls `finish` after the user's code and before the stream goes on, so that its next host
    /// function needs no new thread.
    fn run_job(&self, job: Job, finish: &dyn Fn()) {
        let _inside = UserCode::enter();
        match job {
            Job::Step(step) => {
                self.run_step(&step);
                finish();
                self.locked(|locked| locked.host_returned(step.stream(), step.strand));
            }
            Job::Callbacks(stream) => {
                self.run_callbacks(stream);
                finish();
            }
            Job::Report(stream, report) => {
                self.report(report);
                finish();
                self.locked(|locked| locked.report_returned(stream));
            }
            Job::LastReports(stream, reports) => {
                reports.into_iter().for_each(|report| self.report(report));
                finish();
                self.locked(|locked| locked.last_reports_returned(stream));
            }
            Job::Deferred(mut deferred) => {
                deferred.run(self);
                finish();
            }
        }
    }

    fn run_step(&self, &HostStep { launch, packet, queue, .. }: &HostStep) {
        let packet = &Packet::from_words(packet);
        // A disabled node's packet is a barrier.
        if launch.is_failed() || !packet.is(PacketType::KernelDispatch) {
            return;
        }
        let _floats = FloatState::enter(self.settings.flush_denormals);
        // SAFETY: the launch waits for this job.
        unsafe { launch.show(packet, queue) };
        let (code, start) = (Code::of(packet), clock::ticks_in_order());
        // SAFETY: the launch waits for this job, so it keeps the kernel, its arguments and its
        // traces.
        unsafe {
            let run =
                |packet: &_| ((*code).run_groups)(code, packet, 0..Extent::of(packet).groups());
            let verdict = match packet.dispatch().private_bytes {
                0 => run(packet),
                _ => (self.with_staging(packet, run))
                    .unwrap_or_else(|error| Failure::guard(|| Err(error.into()))),
            };
            launch.record(&[Sample::new(packet, queue, None, [start, clock::ticks().max(start)])]);
            verdict.into_iter().for_each(|failure| self.fail_node(&launch, packet, *failure));
        }
    }
}
