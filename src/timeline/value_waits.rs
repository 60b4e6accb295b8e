//! Parks the host steps that wait for a value, and finds out when they may go on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::awaited::Awaited;
use super::deferred::DeferredAction;
use super::handles::flag::FlagWord;
use super::host_jobs::no_thread;
use super::op::HostStep;
use super::wait::values::WaitId;
use super::{Locked, Timeline, TimelinePoint};
use crate::backend::UserCode;
use crate::error::{Error, ErrorKind, Result};

/// The poller's pauses double from the first to the longest, and start again after any change.
const FIRST_PAUSE: Duration = Duration::from_micros(1);
const LONGEST_PAUSE: Duration = Duration::from_micros(500);

fn abandoned() -> Error {
    Error::new(ErrorKind::Cancelled, "a flag was dropped while a stream waited for it")
}

impl Locked<'_> {
    /// Holds `step` back until its value has come.
    pub(super) fn await_value(&mut self, step: HostStep, awaited: Arc<Awaited>) {
        let backend = &self.timeline.backend;
        let is_over = match &*awaited {
            _ if step.launch.is_failed() => true,
            Awaited::Flag(flag, least) if flag.get() >= *least => true,
            Awaited::Flag(flag, _) if flag.is_abandoned() => {
                self.fail_from(TimelinePoint::end_of(&step.launch), &abandoned());
                true
            }
            Awaited::Flag(..) => false,
            Awaited::Word { wait, .. } => {
                // SAFETY: `awaited` keeps the word.
                !wait.is_hidden(backend)
                    && unsafe { wait.read(backend) }.is_ok_and(|word| wait.is_met_by(word))
            }
        };
        // The launch has `awaited` too, so nothing of the user's is dropped under the lock.
        if is_over {
            return self.state.values.pass(step);
        }
        if matches!(*awaited, Awaited::Word { .. }) {
            // What a kernel has written there may stay in the GPU's cache until its stream closes.
            self.close_all();
        }
        if self.state.values.park(step, awaited) {
            self.deferred.push(DeferredAction::StartPoller);
        }
    }

    /// Ends a wait, and with an error fails its launch.
    fn end_wait(&mut self, id: WaitId, result: Result<()>) {
        if let (Some(launch), Err(error)) = (self.state.values.launch_of(id), result) {
            self.fail_from(launch, &error);
        }
        self.state.values.release(id);
    }

    fn fail_waits_for(&mut self, flag: Option<&FlagWord>, error: &Error) {
        for id in self.state.values.waits_for(flag) {
            self.end_wait(id, Err(error.clone()));
        }
    }
}

impl Timeline {
    pub(super) fn set_flag(&self, flag: &FlagWord, value: u64) {
        self.locked(|locked| {
            flag.set(value);
            locked.state.values.release_flag(flag, value);
        });
    }

    /// Cancels the waits for a flag that nobody can set any more.
    pub(super) fn abandon_flag(&self, flag: &FlagWord) {
        self.locked(|locked| {
            flag.abandon();
            locked.fail_waits_for(Some(flag), &abandoned());
        });
    }

    pub(super) fn start_poller(&self) {
        if let Err(refusal) = self.spawn("aql-poll", Self::poll_words) {
            let error = no_thread("a wait for a value", &refusal);
            self.locked(|locked| {
                locked.fail_waits_for(None, &error);
                locked.deferred.discard(locked.state.values.take_changes());
            });
        }
    }

    /// The poller's life. It takes the lock only to hear and bring news.
    fn poll_words(&self) {
        let _engine = UserCode::enter();
        let (mut waits, mut ended, mut pause) = (BTreeMap::new(), Vec::new(), FIRST_PAUSE);
        loop {
            let (changes, goes_on) = self.locked(|locked| {
                ended.drain(..).for_each(|(id, result)| locked.end_wait(id, result));
                locked.state.values.take_changes()
            });
            if !goes_on {
                return;
            }
            pause = if changes.is_empty() { LONGEST_PAUSE.min(2 * pause) } else { FIRST_PAUSE };
            for (id, awaited) in changes {
                match awaited {
                    Some(awaited) => waits.insert(id, awaited),
                    None => waits.remove(&id),
                };
            }
            self.find_ended(&waits, &mut ended);
            if ended.is_empty() {
                std::thread::sleep(pause);
            }
        }
    }

    /// Reads each word once, and notes the waits that it meets, or fails by being unreadable.
    fn find_ended(
        &self,
        waits: &BTreeMap<WaitId, Arc<Awaited>>,
        ended: &mut Vec<(WaitId, Result<()>)>,
    ) {
        let mut last_read = None;
        for (&id, awaited) in waits {
            let Awaited::Word { wait, .. } = &**awaited else { continue };
            let place = (wait.address, wait.bytes);
            last_read.take_if(|(last, _)| *last != place);
            // SAFETY: `awaited` keeps the word.
            match &last_read.get_or_insert_with(|| (place, unsafe { wait.read(&self.backend) })).1 {
                Ok(word) if !wait.is_met_by(*word) => {}
                read => ended.push((id, read.clone().map(drop))),
            }
        }
    }
}
