//! Finds out that work has completed, and tells those who watch it.
//!
//! A counter has one *alarm*, which is set for the least count that is watched. When the device
//! reaches it, the back end *interrupts* the timeline, which fires the watches that are due and
//! sets the alarm for the next.

use std::sync::PoisonError;

use super::deferred::DeferredAction;
use super::host_jobs::{Job, no_thread};
use super::stream_state::{Counter, Ending};
use super::wait::callbacks::{Callback, Callbacks};
use super::wait::watch::{Wake, WatchId};
use super::{Locked, State, StreamId, Timeline, TimelinePoint, wait};
use crate::backend::UserCode;
use crate::error::Result;
use crate::signal::Threshold;
use crate::sync::lock;

impl Locked<'_> {
    /// Acts on an interrupt from one of the stream's counters.
    pub(super) fn on_progress(&mut self, id: StreamId) {
        if !self.timeline.backend.is_hardware() {
            let stream = &self.state.streams[id];
            stream.tickets.signal.disarm();
            stream.steps.signal.disarm();
        }
        self.state.streams.note_progress(id);
        self.process_completions(id);
    }

    /// Completes the next ticket of a stream that has nothing unfinished on the device.
    pub(super) fn complete_on_host(&mut self, id: StreamId) {
        let tickets = &mut self.state.streams[id].tickets;
        tickets.published += 1;
        // A GPU's alarms are kept outside its signals.
        if tickets.signal.subtract(1) || self.timeline.backend.is_hardware() {
            self.on_progress(id);
        }
    }

    /// Asks for an interrupt once one of the stream's counters is at `count`. Returns false if it
    /// is there already.
    pub(super) fn arm(&mut self, id: StreamId, counter: Ending, count: u64) -> bool {
        let signal = self.state.streams[id].counter(counter).signal;
        if !self.timeline.backend.is_hardware() {
            return signal.arm(count);
        }
        let threshold = match counter {
            Ending::Ticket => self.threshold(TimelinePoint { stream: id, number: count }),
            Ending::Step => Threshold::counted(signal, count),
        };
        let is_pending = !threshold.is_reached();
        if is_pending {
            self.deferred.alarm(id, threshold);
        }
        is_pending
    }

    /// Asks for an interrupt when each stream has finished what it has published.
    pub(super) fn watch_published(&mut self) {
        for nth in 0..self.state.streams.in_flight().len() {
            let id = self.state.streams.in_flight()[nth];
            let Counter { published, .. } = self.state.streams[id].tickets;
            self.arm(id, Ending::Ticket, published);
        }
    }

    /// Wakes `wake` when `point` is done, which may be at once.
    pub(super) fn watch(&mut self, point: TimelinePoint, wake: Wake) -> WatchId {
        let id = self.state.streams[point.stream].watches(Ending::Ticket).add(point.number, wake);
        if !self.arm(point.stream, Ending::Ticket, point.number) {
            self.process_completions(point.stream);
        } else if self.state.streams[point.stream].threshold(point.number).lease.is_some() {
            self.state.records_are_watched = true;
        }
        id
    }

    /// Fires the watches that are due on the stream's counters, and retires its finished work.
    pub(super) fn process_completions(&mut self, id: StreamId) {
        for counter in [Ending::Ticket, Ending::Step] {
            while let Some(count) = self.state.streams[id].watches(counter).first()
                && !self.arm(id, counter, count)
            {
                let wake = self.state.streams[id].watches(counter).take_first();
                self.fire(id, wake.expect("it is there"));
            }
        }
        self.start_due_reports(id);
        self.retire(id);
    }

    fn fire(&mut self, id: StreamId, wake: Wake) {
        match wake {
            Wake::Nobody => {}
            Wake::Thread(thread) => self.deferred.push(DeferredAction::Unpark(thread)),
            Wake::Task(waker) => self.deferred.push(DeferredAction::Wake(waker)),
            Wake::Stream(waiter) => self.wake(waiter),
            Wake::Strand(stream, strand) => self.wake_strand(stream, strand),
            Wake::Callback(callback) => {
                if self.state.streams[id].callbacks.make_ready(callback) {
                    self.deferred.push(DeferredAction::Start(Job::Callbacks(id)));
                }
            }
        }
    }
}

impl Timeline {
    pub(super) fn watch(&self, point: TimelinePoint, wake: Wake) -> WatchId {
        self.locked(|locked| locked.watch(point, wake))
    }

    /// Withdraws a watch, unless it has fired.
    pub(super) fn unwatch(&self, stream: StreamId, id: WatchId) {
        // Returned, so that a waker is dropped outside the lock.
        self.locked(|locked| locked.state.streams[stream].watches(Ending::Ticket).remove(id));
    }

    /// Has a host thread call `callback` when `point` is done. It waits while the stream has too
    /// many callbacks.
    pub(super) fn on_complete(&self, point: TimelinePoint, callback: Callback) -> Result<()> {
        self.check_process()?;
        let reserved = self.host_pool.reserve(|inbox| self.spawn_host_thread(inbox));
        (reserved.map_err(|refusal| no_thread("a callback", &refusal)))
            .and_then(|()| self.add_callback(point, callback, self.settings.max_batch_size))
            .inspect_err(|_| self.host_pool.unreserve())
    }

    /// Like `on_complete`, but it neither waits nor fails. If the system has no thread to give,
    /// whichever thread finds `point` done calls back.
    pub(super) fn on_complete_regardless(&self, point: TimelinePoint, callback: Callback) {
        _ = self.host_pool.reserve(|inbox| self.spawn_host_thread(inbox));
        self.add_callback(point, callback, usize::MAX).expect("it has no limit to wait for");
    }

    fn add_callback(&self, point: TimelinePoint, callback: Callback, limit: usize) -> Result<()> {
        let mut callback = Some(callback);
        loop {
            self.locked(|locked| {
                let callbacks = &mut locked.state.streams[point.stream].callbacks;
                if let Some(callback) = callback.take_if(|_| callbacks.pending() < limit) {
                    callbacks.register();
                    locked.state.pending_callbacks += 1;
                    locked.watch(point, Wake::Callback(callback));
                }
            });
            if callback.is_none() {
                return Ok(());
            }
            wait::check_may_wait(u64::MAX, "adding a callback past DEBUG_CLR_MAX_BATCH_SIZE")?;
            self.await_callbacks(point.stream, |callbacks| callbacks.pending() < limit);
        }
    }

    pub(super) fn await_callbacks(&self, stream: StreamId, until: impl Fn(&Callbacks) -> bool) {
        let must_wait = |state: &mut State| !until(&state.streams[stream].callbacks);
        let waited = self.callback_returned.wait_while(lock(&self.state), must_wait);
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }

    /// Runs the stream's ready callbacks until there are none.
    pub(super) fn run_callbacks(&self, stream: StreamId) {
        let mut next = self.locked(|locked| locked.state.streams[stream].callbacks.take_ready());
        while let Some(callback) = next {
            UserCode::run_detached(callback);
            self.host_pool.unreserve();
            next = self.locked(|locked| {
                locked.state.streams[stream].callbacks.note_return();
                locked.state.pending_callbacks -= 1;
                locked.free_if_spent(stream);
                locked.state.streams[stream].callbacks.take_ready()
            });
            self.callback_returned.notify_all();
        }
    }
}
