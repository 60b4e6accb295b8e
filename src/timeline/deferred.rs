//! What is decided under the lock and done after it.

use std::task::Waker;
use std::thread::Thread;

use smallvec::SmallVec;

use super::host_jobs::Job;
use super::{Retained, StreamId, Timeline};
use crate::backend::{Alarm, UserCode};
use crate::signal::Threshold;

pub(super) enum DeferredAction {
    Unpark(Thread),
    Wake(Waker),
    Release(SmallVec<[Box<Retained>; 2]>),
    /// Something whose destructor may be the user's, or may take the lock.
    Drop(Box<dyn Send>),
    Start(Job),
    StartPoller,
    Alarm(Alarm),
    Stop,
}

/// The queues that have been published to.
#[derive(Clone, Copy, Default)]
enum Doorbell {
    #[default]
    Silent,
    Only(u16),
    Several,
}

#[derive(Default)]
pub(super) struct Deferred {
    doorbell: Doorbell,
    /// None is the usual case, and costs nothing to make or drop.
    list: Option<SmallVec<[DeferredAction; 4]>>,
}

impl Deferred {
    #[inline]
    pub fn ring_doorbell(&mut self, queue: usize) {
        self.doorbell = match self.doorbell {
            Doorbell::Silent => Doorbell::Only(queue as u16),
            Doorbell::Only(only) if usize::from(only) == queue => return,
            _ => Doorbell::Several,
        };
    }

    /// Spares the doorbell of a queue that the caller holds, and is about to run.
    #[inline]
    pub fn will_run(&mut self, queue: usize) {
        if matches!(self.doorbell, Doorbell::Only(only) if usize::from(only) == queue) {
            self.doorbell = Doorbell::Silent;
        }
    }

    pub fn push(&mut self, action: DeferredAction) {
        self.list.get_or_insert_default().push(action);
    }

    pub fn discard(&mut self, garbage: impl Send + 'static) {
        self.push(DeferredAction::Drop(Box::new(garbage)));
    }

    pub fn alarm(&mut self, stream: StreamId, threshold: Threshold) {
        self.push(DeferredAction::Alarm(Alarm { id: stream.into(), threshold }));
    }

    /// Leaves the deferred actions that could run user code to a host thread.
    pub fn hand_over_user_code(&mut self) {
        let is_users = |action: &DeferredAction| {
            matches!(
                action,
                DeferredAction::Wake(_) | DeferredAction::Release(_) | DeferredAction::Drop(_)
            )
        };
        if let Some(list) = self.list.take_if(|list| list.iter().any(is_users)) {
            let (users, ours): (SmallVec<_>, _) = list.into_iter().partition(is_users);
            self.list = Some(ours);
            let users = Self { list: Some(users), ..Self::default() };
            self.push(DeferredAction::Start(Job::Deferred(Box::new(users))));
        }
    }

    #[inline]
    pub fn run(&mut self, timeline: &Timeline) {
        if !matches!(self.doorbell, Doorbell::Silent) {
            timeline.backend.doorbell();
        }
        if self.list.is_some() {
            self.run_list(timeline);
        }
    }

    #[inline(never)]
    fn run_list(&mut self, timeline: &Timeline) {
        for action in self.list.take().unwrap_or_default() {
            match action {
                DeferredAction::Unpark(thread) => thread.unpark(),
                DeferredAction::Wake(waker) => UserCode::run_detached(|| waker.wake()),
                DeferredAction::Release(retained) => {
                    UserCode::run_detached(|| retained.into_iter().for_each(Retained::release));
                }
                DeferredAction::Drop(garbage) => UserCode::run_detached(|| drop(garbage)),
                DeferredAction::Start(job) => timeline.start_job(job),
                DeferredAction::Alarm(alarm) => {
                    timeline.backend.hardware().inspect(|hardware| hardware.alarm(alarm));
                }
                DeferredAction::StartPoller => timeline.start_poller(),
                DeferredAction::Stop => timeline.stop(false),
            }
        }
    }
}
