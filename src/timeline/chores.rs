//! What is decided under the lock and done after it.

use std::task::Waker;
use std::thread::Thread;

use smallvec::SmallVec;

use super::host_pool::Job;
use super::{Cargo, Timeline};
use crate::backend::UserCode;

pub(super) enum Chore {
    Unpark(Thread),
    Wake(Waker),
    Unload(SmallVec<[Box<Cargo>; 2]>),
    /// Something whose destructor may be the user's, or may take the lock.
    Drop(Box<dyn Send>),
    Start(Job),
    Stop,
}

#[derive(Default)]
pub(super) struct Chores {
    has_published: bool,
    list: SmallVec<[Chore; 4]>,
}

impl Chores {
    #[inline]
    pub fn ring_doorbell(&mut self) {
        self.has_published = true;
    }

    pub fn push(&mut self, chore: Chore) {
        self.list.push(chore);
    }

    pub fn discard(&mut self, garbage: impl Send + 'static) {
        self.push(Chore::Drop(Box::new(garbage)));
    }

    #[inline]
    pub fn run(&mut self, timeline: &Timeline) {
        if self.has_published {
            timeline.backend.doorbell();
        }
        if !self.list.is_empty() {
            self.run_list(timeline);
        }
    }

    fn run_list(&mut self, timeline: &Timeline) {
        for chore in self.list.drain(..) {
            match chore {
                Chore::Unpark(thread) => thread.unpark(),
                Chore::Wake(waker) => UserCode::run_detached(|| waker.wake()),
                Chore::Unload(cargo) => UserCode::run_detached(|| drop(cargo)),
                Chore::Drop(garbage) => UserCode::run_detached(|| drop(garbage)),
                Chore::Start(job) => timeline.start_job(job),
                Chore::Stop => timeline.stop(false),
            }
        }
    }
}
