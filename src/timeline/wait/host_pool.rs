//! The threads that run host functions and callbacks. A job never waits for another while a thread
//! can be had for it. The threads come on demand, and go when idle.
//!
//! Each thread has a channel of its own. The one that was busy last gets the next job, so its cache
//! is warm and those that are not needed stay idle until they go.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use crossbeam_utils::sync::{Parker, Unparker};

use crate::backoff::{Backoff, SPIN_NANOS};
use crate::limits::MAX_HOST_THREADS;
use crate::sync::lock;

const IDLE_LIFETIME: Duration = Duration::from_secs(2);

/// Locked while a thread is started, so that it never counts one that the system then refuses.
pub(crate) struct HostPool<J>(Mutex<PoolState<J>>);

struct PoolState<J> {
    threads: usize,
    /// The threads that have no job, the latest last. Sending one `None` ends it.
    idle: Vec<Address<J>>,
    /// The jobs that no thread could be had for.
    queued: VecDeque<J>,
    /// While there are any, the last thread stays.
    reservations: usize,
    is_closed: bool,
}

/// One thread's channel. The thread passes it to [`HostPool::serve`].
pub(crate) struct Inbox<J> {
    address: Address<J>,
    receiver: Receiver<Option<J>>,
    parker: Parker,
}

/// The sending end of an [`Inbox`].
struct Address<J>(Sender<Option<J>>, Unparker);

// A derived one would need the jobs to be `Clone`.
impl<J> Clone for Address<J> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), self.1.clone())
    }
}

impl<J> Address<J> {
    fn send(&self, message: Option<J>) {
        assert!(self.0.try_send(message).is_ok(), "an idle thread's channel is open and empty");
        self.1.unpark();
    }
}

impl<J> Inbox<J> {
    /// The next message, unless none comes within [`IDLE_LIFETIME`].
    ///
    /// The channel's own waits would yield first, which beside a busy worker costs a time slice.
    /// They also need the sender's `thread::current`, which panics in a pthread key's destructor.
    fn receive(&self) -> Option<Option<J>> {
        if !Backoff::poll(SPIN_NANOS, || !self.receiver.is_empty()) {
            let deadline = Instant::now() + IDLE_LIFETIME;
            while self.receiver.is_empty() && Instant::now() < deadline {
                self.parker.park_deadline(deadline);
            }
        }
        self.receiver.try_recv().ok()
    }
}

impl<J> PoolState<J> {
    fn add_thread(&mut self, spawn: impl FnOnce(Inbox<J>) -> io::Result<()>) -> io::Result<()> {
        let ((sender, receiver), parker) = (crossbeam_channel::bounded(1), Parker::new());
        let address = Address(sender, parker.unparker().clone());
        spawn(Inbox { address: address.clone(), receiver, parker })?;
        self.threads += 1;
        self.idle.push(address);
        Ok(())
    }
}

impl<J> HostPool<J> {
    pub fn new() -> Self {
        let (idle, queued) = Default::default();
        Self(Mutex::new(PoolState { threads: 0, idle, queued, reservations: 0, is_closed: false }))
    }

    pub fn threads(&self) -> usize {
        lock(&self.0).threads
    }

    /// Hands `job` to a thread. If no more can be had, it waits for one of those that there are.
    /// With none at all, it comes back.
    pub fn submit(
        &self,
        job: J,
        spawn: impl FnOnce(Inbox<J>) -> io::Result<()>,
    ) -> Result<(), (J, io::Error)> {
        let mut pool = lock(&self.0);
        if pool.idle.is_empty()
            && pool.threads < MAX_HOST_THREADS
            && let Err(refusal) = pool.add_thread(spawn)
            && pool.threads == 0
        {
            return Err((job, refusal));
        }
        match pool.idle.pop() {
            Some(thread) => {
                drop(pool);
                thread.send(Some(job));
            }
            None => pool.queued.push_back(job),
        }
        Ok(())
    }

    /// Keeps a thread until `unreserve`, for a job that is still to come and has no way to fail.
    /// The reservation counts even on error.
    pub fn reserve(&self, spawn: impl FnOnce(Inbox<J>) -> io::Result<()>) -> io::Result<()> {
        let mut pool = lock(&self.0);
        pool.reservations += 1;
        if pool.threads == 0 { pool.add_thread(spawn) } else { Ok(()) }
    }

    pub fn unreserve(&self) {
        lock(&self.0).reservations -= 1;
    }

    /// A thread's life. `run` gets each job, and a function to call once when the user's code has
    /// returned: from then on the thread counts as idle.
    pub fn serve(&self, inbox: &Inbox<J>, mut run: impl FnMut(J, &dyn Fn())) {
        loop {
            match inbox.receive() {
                Some(Some(job)) => run(job, &|| self.make_idle(inbox)),
                Some(None) => return,
                None if self.leave(inbox) => return,
                None => {}
            }
        }
    }

    fn make_idle(&self, inbox: &Inbox<J>) {
        let mut pool = lock(&self.0);
        match pool.queued.pop_front() {
            None if !pool.is_closed => pool.idle.push(inbox.address.clone()),
            next => {
                pool.threads -= usize::from(next.is_none());
                inbox.address.send(next);
            }
        }
    }

    /// Takes an idle thread out of the pool, unless it is reserved or has just been given a job.
    fn leave(&self, inbox: &Inbox<J>) -> bool {
        let mut pool = lock(&self.0);
        let is_reserved = pool.threads == 1 && pool.reservations > 0;
        let position = pool.idle.iter().position(|idle| idle.0.same_channel(&inbox.address.0));
        let Some(position) = position.filter(|_| !is_reserved) else { return false };
        pool.idle.remove(position);
        pool.threads -= 1;
        true
    }

    /// Has each thread end as soon as no job needs it.
    pub fn close(&self) {
        let mut pool = lock(&self.0);
        pool.is_closed = true;
        pool.threads -= pool.idle.len();
        pool.idle.drain(..).for_each(|thread| thread.send(None));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refuse(_: Inbox<u32>) -> io::Result<()> {
        Err(io::ErrorKind::WouldBlock.into())
    }

    #[test]
    fn a_job_comes_back_unless_there_is_a_thread_to_wait_for() {
        let (pool, mut inbox, mut jobs) = (HostPool::new(), None, Vec::new());
        assert_eq!(pool.submit(1, refuse).unwrap_err().0, 1);
        // This thread plays the one that is started.
        pool.submit(2, |given| (inbox = Some(given), Ok(())).1).unwrap();
        pool.submit(3, refuse).unwrap();
        pool.close();
        pool.serve(&inbox.unwrap(), |job, finish| (jobs.push(job), finish()).1);
        assert_eq!((jobs, pool.threads()), (vec![2, 3], 0));
    }
}
