//! Completion callbacks. A stream's run one at a time, in order of their tickets, on a host thread.

use std::collections::VecDeque;
use std::sync::PoisonError;

use super::host_pool::Job;
use super::watch::Wake;
use crate::backend::UserCode;
use crate::error::Result;
use crate::sync::lock;
use crate::timeline::deferred::DeferredAction;
use crate::timeline::{Fence, Locked, Timeline, wait};

pub(in crate::timeline) type Callback = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(in crate::timeline) struct Callbacks {
    ready: VecDeque<Callback>,
    registered: u64,
    readied: u64,
    returned: u64,
}

impl Callbacks {
    pub fn pending(&self) -> usize {
        (self.registered - self.returned) as usize
    }

    pub fn readied(&self) -> u64 {
        self.readied
    }

    pub fn returned(&self) -> u64 {
        self.returned
    }
}

impl Locked<'_> {
    pub(in crate::timeline) fn ready_callback(&mut self, stream: u32, callback: Callback) {
        let callbacks = &mut self.state.streams[stream as usize].callbacks;
        if callbacks.readied == callbacks.returned {
            self.deferred.push(DeferredAction::Start(Job::Callbacks { stream }));
        }
        callbacks.readied += 1;
        callbacks.ready.push_back(callback);
    }
}

impl Timeline {
    pub(in crate::timeline) fn on_complete(&self, mark: &Fence, callback: Callback) -> Result<()> {
        self.check_process()?;
        let (stream, limit) = (mark.point.stream, self.settings.max_batch_size);
        let mut callback = Some(callback);
        loop {
            self.locked(|locked| {
                let callbacks = &mut locked.state.streams[stream as usize].callbacks;
                if let Some(callback) = callback.take_if(|_| callbacks.pending() < limit) {
                    callbacks.registered += 1;
                    locked.watch(mark.point, Wake::Callback(callback));
                }
            });
            if callback.is_none() {
                return Ok(());
            }
            wait::check_may_wait(u64::MAX, "adding a callback past DEBUG_CLR_MAX_BATCH_SIZE")?;
            self.await_callbacks(stream, |callbacks| callbacks.pending() < limit);
        }
    }

    pub(in crate::timeline) fn await_callbacks(
        &self,
        stream: u32,
        until: impl Fn(&Callbacks) -> bool,
    ) {
        let waiting =
            |state: &mut crate::timeline::State| !until(&state.streams[stream as usize].callbacks);
        drop(
            self.callback_returned
                .wait_while(lock(&self.state), waiting)
                .unwrap_or_else(PoisonError::into_inner),
        );
    }

    /// Runs the stream's ready callbacks until there are none.
    pub(in crate::timeline) fn run_callbacks(&self, stream: u32) {
        let mut next =
            self.locked(|locked| locked.state.streams[stream as usize].callbacks.ready.pop_front());
        while let Some(callback) = next {
            UserCode::run_detached(callback);
            next = self.locked(|locked| {
                locked.state.streams[stream as usize].callbacks.returned += 1;
                locked.free_if_spent(stream);
                locked.state.streams[stream as usize].callbacks.ready.pop_front()
            });
            self.callback_returned.notify_all();
        }
    }
}
