//! What is decided under the lock and done after it.

use std::task::Waker;
use std::thread::Thread;

use smallvec::SmallVec;

use super::wait::host_pool::Job;
use super::{Cargo, Timeline};
use crate::backend::{Alarm, UserCode};
use crate::signal::SignalRef;

pub(super) enum Chore {
    Unpark(Thread),
    Wake(Waker),
    Unload(SmallVec<[Box<Cargo>; 2]>),
    /// Something whose destructor may be the user's, or may take the lock.
    Drop(Box<dyn Send>),
    Start(Job),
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
pub(super) struct Chores {
    doorbell: Doorbell,
    /// None is the usual case, and costs nothing to make or drop.
    list: Option<SmallVec<[Chore; 4]>>,
}

impl Chores {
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

    pub fn push(&mut self, chore: Chore) {
        self.list.get_or_insert_default().push(chore);
    }

    pub fn discard(&mut self, garbage: impl Send + 'static) {
        self.push(Chore::Drop(Box::new(garbage)));
    }

    pub fn alarm(&mut self, track: u32, signal: SignalRef, count: u64) {
        self.push(Chore::Alarm(Alarm { id: track, signal, count }));
    }

    /// Leaves the chores that could run user code to a host thread.
    pub fn hand_over_user_code(&mut self) {
        let is_users =
            |chore: &Chore| matches!(chore, Chore::Wake(_) | Chore::Unload(_) | Chore::Drop(_));
        if let Some(list) = self.list.take_if(|list| list.iter().any(is_users)) {
            let (users, ours): (SmallVec<_>, _) = list.into_iter().partition(is_users);
            self.list = Some(ours);
            let users = Self { list: Some(users), ..Self::default() };
            self.push(Chore::Start(Job::Chores(Box::new(users))));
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
        for chore in self.list.take().unwrap_or_default() {
            match chore {
                Chore::Unpark(thread) => thread.unpark(),
                Chore::Wake(waker) => UserCode::run_detached(|| waker.wake()),
                Chore::Unload(cargo) => UserCode::run_detached(|| drop(cargo)),
                Chore::Drop(garbage) => UserCode::run_detached(|| drop(garbage)),
                Chore::Start(job) => timeline.start_job(job),
                Chore::Alarm(alarm) => timeline.backend.alarm(alarm),
                Chore::Stop => timeline.stop(false),
            }
        }
    }
}
