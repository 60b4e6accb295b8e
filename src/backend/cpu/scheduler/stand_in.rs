//! Threads that take the place of one whose workgroup is waiting.
//!
//! A workgroup that polls keeps its thread and that thread's slot, and may be waiting for work that
//! then has no thread: a copy on another stream, or a later workgroup. So it calls a *stand-in*, which
//! runs such work from the overflow slot. The caller looks again and again for as long as it waits, so
//! a call that is lost, or a thread that the system refuses, only delays it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use super::search::{IDLE_NANOS, Work};
use crate::backend::cpu::{Cpu, STACK_BYTES};
use crate::backend::{Client, FloatState, UserCode};
use crate::backoff::Backoff;
use crate::sync::lock;

/// A stand-in's thread ends when it has not been called for this long.
const KEPT_FOR: Duration = Duration::from_secs(1);

/// A waiting workgroup and its stand-in each hold a copy, and so see whether the other is there.
#[derive(Clone, Default)]
pub(in crate::backend::cpu) struct Call(Arc<()>);

impl Call {
    fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

#[derive(Default)]
pub(in crate::backend::cpu) struct StandIns {
    /// Set when the device starts.
    pub owners: OnceLock<(Weak<Cpu>, Weak<dyn Client>)>,
    /// Relaxed, with no partner: it only tells waiting workgroups to yield.
    at_work: AtomicUsize,
    /// The threads that wait for a call. Some may have ended.
    idle: Mutex<Vec<Sender<Call>>>,
}

impl StandIns {
    /// Whether the device may be running more threads than it has cores.
    pub fn are_at_work(&self) -> bool {
        self.at_work.load(Ordering::Relaxed) > 0
    }

    /// Ends the idle threads. The slots must have been stopped, so that no more become idle.
    pub fn dismiss(&self) {
        lock(&self.idle).clear();
    }
}

impl Cpu {
    /// Finds a thread for work that may be held up by the caller's workgroup.
    pub(in crate::backend::cpu) fn relieve(&self, call: &Call) {
        if call.is_shared() || self.held_up_work().is_none() {
            return;
        }
        if self.slots.has_idle_worker() {
            return self.notify();
        }
        let next_idle = || lock(&self.stand_ins.idle).pop();
        if !std::iter::from_fn(next_idle).any(|thread| thread.send(call.clone()).is_ok()) {
            self.start_stand_in(call.clone());
        }
    }

    /// Other dispatches' workgroups do not count: the thread that split each will get to them all.
    fn held_up_work(&self) -> Option<Work> {
        (0..self.queues.opened_count()).find_map(|nth| {
            let split = &self.consumers[self.queues.nth_opened(nth).0].split;
            let (work, _) = self.work_on(nth)?;
            (matches!(work, Work::Queue(_)) || split.lacks_threads()).then_some(work)
        })
    }

    fn start_stand_in(&self, call: Call) -> Option<()> {
        let (cpu, client) = self.stand_ins.owners.get()?;
        let (cpu, client) = (cpu.upgrade()?, client.upgrade()?);
        let builder = thread::Builder::new().name("aql-stand-in".into()).stack_size(STACK_BYTES);
        let join = builder.spawn(move || cpu.run_stand_in(&*client, call)).ok()?;
        let mut joins = lock(&self.joins);
        joins.retain(|join| !join.is_finished());
        joins.push(join);
        Some(())
    }

    fn run_stand_in(&self, client: &dyn Client, first: Call) {
        let (_inside, _floats) = (UserCode::enter(), FloatState::enter(self.flushes_denormals));
        let mut next = Some(first);
        while let Some(call) = next {
            self.stand_in(client, call);
            let (sender, receiver) = mpsc::channel();
            let mut idle = lock(&self.stand_ins.idle);
            if self.slots.is_stopping() {
                return;
            }
            idle.push(sender);
            drop(idle);
            next = receiver.recv_timeout(KEPT_FOR).ok();
        }
    }

    fn stand_in(&self, client: &dyn Client, call: Call) {
        self.stand_ins.at_work.fetch_add(1, Ordering::Relaxed);
        let mut backoff = Backoff::default();
        while call.is_shared() {
            if let Some(work) = self.held_up_work() {
                self.attempt(client, self.slots.len(), work, None);
                self.notify();
                backoff = Backoff::default();
            } else if backoff.pause() > IDLE_NANOS {
                break;
            }
        }
        self.stand_ins.at_work.fetch_sub(1, Ordering::Relaxed);
        drop(call);
        client.idle();
    }
}
