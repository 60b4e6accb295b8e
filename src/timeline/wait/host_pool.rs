//! The threads that run host functions and callbacks. They come on demand, and go when idle.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::aql::{Packet, PacketType};
use crate::backend::{Launch, UserCode};
use crate::clock;
use crate::command_buffer::{Code, Failure};
use crate::grid::Extent;
use crate::limits::MAX_HOST_THREADS;
use crate::profile::Sample;
use crate::sync::lock;
use crate::timeline::Timeline;
use crate::timeline::deferred::Deferred;
use crate::timeline::gpu::timestamps::Report;
use crate::timeline::op::Kept;

const IDLE_LIFETIME: Duration = Duration::from_secs(2);
const STACK_BYTES: usize = 8 << 20;

pub(in crate::timeline) enum Job {
    Dispatch { launch: Kept<Launch>, packet: [u64; 8], queue: usize },
    Callbacks { stream: u32 },
    Report(Report),
    Deferred(Box<Deferred>),
}

#[derive(Default)]
pub(in crate::timeline) struct HostPool {
    roster: Mutex<Roster>,
    has_job: Condvar,
}

#[derive(Default)]
struct Roster {
    jobs: VecDeque<Job>,
    threads: usize,
    /// Threads that are in user code. The others are about to look for a job.
    busy: usize,
    is_closed: bool,
}

impl HostPool {
    pub fn close(&self) {
        lock(&self.roster).is_closed = true;
        self.has_job.notify_all();
    }

    pub fn threads(&self) -> usize {
        lock(&self.roster).threads
    }

    /// The calling thread's next job. With none, the thread is no longer counted.
    fn next_job(&self) -> Option<Job> {
        let is_idle = |roster: &mut Roster| roster.jobs.is_empty() && !roster.is_closed;
        let waited = self.has_job.wait_timeout_while(lock(&self.roster), IDLE_LIFETIME, is_idle);
        let mut roster = waited.unwrap_or_else(PoisonError::into_inner).0;
        let job = roster.jobs.pop_front();
        match job {
            Some(_) => roster.busy += 1,
            None => roster.threads -= 1,
        }
        job
    }
}

impl Timeline {
    pub(in crate::timeline) fn start_job(&self, job: Job) {
        let mut roster = lock(&self.host_pool.roster);
        roster.jobs.push_back(job);
        if roster.jobs.len() <= roster.threads - roster.busy || roster.threads == MAX_HOST_THREADS {
            drop(roster);
            return self.host_pool.has_job.notify_one();
        }
        roster.threads += 1;
        drop(roster);
        let timeline = self.this.upgrade().expect("the caller has the timeline");
        let builder = std::thread::Builder::new().name("aql-host".into()).stack_size(STACK_BYTES);
        let work = move || {
            std::iter::from_fn(|| timeline.host_pool.next_job())
                .for_each(|job| timeline.run_job(job))
        };
        if builder.spawn(work).is_err() {
            // The job must not be lost, so this thread stands in.
            let mut roster = lock(&self.host_pool.roster);
            let job = roster.jobs.pop_front();
            roster.busy += usize::from(job.is_some());
            drop(roster);
            job.into_iter().for_each(|job| self.run_job(job));
            lock(&self.host_pool.roster).threads -= 1;
        }
    }

    fn run_job(&self, job: Job) {
        let _inside = UserCode::enter();
        // Before the stream goes on, so that its next host function needs no new thread.
        let leave = || lock(&self.host_pool.roster).busy -= 1;
        match job {
            Job::Callbacks { stream } => {
                self.run_callbacks(stream);
                leave();
            }
            Job::Deferred(mut deferred) => {
                deferred.run(self);
                leave();
            }
            Job::Dispatch { launch, packet, queue } => {
                self.dispatch_on_host(&launch, &Packet::from_words(packet), queue);
                leave();
                self.locked(|locked| locked.host_returned(launch.stream()));
            }
            Job::Report(report) => {
                let (stream, is_last) = (report.launch.stream(), report.is_last);
                self.report(report);
                leave();
                self.locked(|locked| locked.report_returned(stream, is_last));
            }
        }
    }

    fn dispatch_on_host(&self, launch: &Launch, packet: &Packet, queue: usize) {
        // A disabled node's packet is a barrier.
        if launch.is_failed() || !packet.is(PacketType::KernelDispatch) {
            return;
        }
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
            verdict.into_iter().for_each(|failure| self.fail_node(launch, packet, *failure));
        }
    }
}
