//! The threads that run host functions and callbacks. A job never waits for another while a thread
//! can be had for it. The threads come on demand, and go when idle.

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use crate::limits::MAX_HOST_THREADS;
use crate::sync::lock;

const IDLE_LIFETIME: Duration = Duration::from_secs(2);

pub(crate) struct HostPool<J> {
    /// `None` has a thread check whether the pool is closed.
    sender: Sender<Option<J>>,
    receiver: Receiver<Option<J>>,
    /// Locked while a thread is started, so that it never counts one that the system then refuses.
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    threads: usize,
    /// Threads without a job, less jobs without a thread.
    spare: isize,
    /// While there are any, the last thread stays.
    reservations: usize,
    is_closed: bool,
}

impl Counts {
    fn add_thread(&mut self, spawn: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        spawn()?;
        self.threads += 1;
        self.spare += 1;
        Ok(())
    }
}

// Each `spawn` starts a thread that calls `next_job` until there is none, and `finish` for each.
impl<J> HostPool<J> {
    pub fn new() -> Self {
        let (sender, receiver) = crossbeam_channel::unbounded();
        Self { sender, receiver, counts: Mutex::default() }
    }

    pub fn threads(&self) -> usize {
        lock(&self.counts).threads
    }

    /// Hands `job` to a thread. If no more can be had, it waits for one of those that there are.
    /// With none at all, it comes back.
    pub fn submit(
        &self,
        job: J,
        spawn: impl FnOnce() -> io::Result<()>,
    ) -> Result<(), (J, io::Error)> {
        let mut counts = lock(&self.counts);
        if counts.spare <= 0
            && counts.threads < MAX_HOST_THREADS
            && let Err(refusal) = counts.add_thread(spawn)
            && counts.threads == 0
        {
            return Err((job, refusal));
        }
        // From here on no thread leaves that the job needs.
        counts.spare -= 1;
        drop(counts);
        self.send(Some(job));
        Ok(())
    }

    fn send(&self, message: Option<J>) {
        self.sender.send(message).expect("the pool has a receiver");
    }

    /// Keeps a thread until `unreserve`, for a job that is still to come and has no way to fail.
    /// The reservation counts even on error.
    pub fn reserve(&self, spawn: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut counts = lock(&self.counts);
        counts.reservations += 1;
        if counts.threads == 0 { counts.add_thread(spawn) } else { Ok(()) }
    }

    pub fn unreserve(&self) {
        lock(&self.counts).reservations -= 1;
    }

    /// The calling thread's next job. With none, the thread is no longer counted.
    pub fn next_job(&self) -> Option<J> {
        let mut may_leave = false;
        loop {
            let mut counts = lock(&self.counts);
            let is_reserved = counts.threads == 1 && counts.reservations > 0;
            if counts.spare > 0 && (counts.is_closed || may_leave && !is_reserved) {
                counts.threads -= 1;
                counts.spare -= 1;
                return None;
            }
            drop(counts);
            match self.receiver.recv_timeout(IDLE_LIFETIME) {
                Ok(Some(job)) => return Some(job),
                _ => may_leave = true,
            }
        }
    }

    /// Counts the calling thread as free. It runs no user code before its next `next_job`.
    pub fn finish(&self) {
        lock(&self.counts).spare += 1;
    }

    /// Has each thread end as soon as no job needs it.
    pub fn close(&self) {
        let mut counts = lock(&self.counts);
        counts.is_closed = true;
        (0..counts.threads).for_each(|_| self.send(None));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refuse() -> io::Result<()> {
        Err(io::ErrorKind::WouldBlock.into())
    }

    #[test]
    fn a_job_comes_back_unless_there_is_a_thread_to_wait_for() {
        let pool = HostPool::new();
        assert_eq!(pool.submit(1, refuse).unwrap_err().0, 1);
        // This thread plays the one that was started.
        pool.submit(2, || Ok(())).unwrap();
        pool.submit(3, refuse).unwrap();
        pool.close();
        let jobs = std::iter::from_fn(|| pool.next_job().inspect(|_| pool.finish()));
        assert_eq!((jobs.collect::<Vec<_>>(), pool.threads()), (vec![2, 3], 0));
    }
}
