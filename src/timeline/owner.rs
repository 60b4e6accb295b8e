//! Who keeps a timeline, and how its threads end.

use std::ops::Deref;
use std::sync::Arc;

use super::deferred::DeferredAction;
use super::wait::watch::Wake;
use super::{Locked, State, Timeline};
use crate::backend::{AnyBackend, UserCode};
use crate::clock;
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::process::{self, Draining};
use crate::sync::lock;

/// What users' handles keep. The engine's own threads keep only the timeline, so when the last of
/// these goes, they finish the work in flight and end.
#[derive(Clone)]
pub(crate) struct Handle(Arc<Owner>);

struct Owner(Arc<Timeline>);

impl Handle {
    pub fn open(settings: Settings, backend: AnyBackend) -> Result<Self> {
        // Calibrates the clock now, rather than in the first launch.
        clock::ticks();
        let timeline = Timeline::new(settings, backend.clone())?;
        timeline.observers.attach_configured(timeline.id, &timeline.settings)?;
        process::register(Arc::downgrade(&timeline) as _);
        let handle = Self(Arc::new(Owner(Arc::clone(&timeline))));
        backend.start(timeline)?;
        Ok(handle)
    }

    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Refuses `what` unless it was made by this device, whose id is `device`.
    #[inline]
    pub fn check_own(&self, device: u64, what: &str) -> Result<()> {
        if device != self.id {
            refuse!(ForeignHandle, "the {what} belongs to another device");
        }
        Ok(())
    }
}

impl Deref for Handle {
    type Target = Timeline;

    #[inline]
    fn deref(&self) -> &Timeline {
        &self.0.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let timeline = &self.0;
        if timeline.is_inherited() {
            return std::mem::forget(Arc::clone(timeline));
        }
        let is_idle = timeline.locked(|locked| {
            locked.retire_all();
            let busy = locked.state.streams.iter().filter(|stream| !stream.ops.is_empty());
            let ends: Vec<_> = busy.map(|stream| stream.latest()).collect();
            if !ends.is_empty() {
                locked.state.closing = Some(ends.iter().map(|end| end.stream).collect());
            }
            for &end in &ends {
                locked.watch(end, Wake::Nobody);
            }
            ends.is_empty()
        });
        if is_idle {
            // One of the engine's own threads must not join itself.
            timeline.stop(!UserCode::is_running());
        }
    }
}

impl Timeline {
    pub(super) fn stop(&self, wait: bool) {
        self.host_pool.close();
        self.backend.stop(wait);
    }
}

impl Locked<'_> {
    /// Ends the threads of a device that has no handles, once its last work is retired.
    pub(super) fn stop_if_closed(&mut self) {
        let State { closing, streams, .. } = &mut *self.state;
        let Some(busy) = closing else { return };
        while busy.pop_if(|id| streams[*id].ops.is_empty()).is_some() {}
        if busy.is_empty() {
            *closing = None;
            self.deferred.push(DeferredAction::Stop);
        }
    }
}

impl Draining for Timeline {
    fn is_drained(&self) -> bool {
        self.locked(|locked| locked.close_all());
        let state = lock(&self.state);
        let is_drained = |stream: &super::stream_state::StreamState| {
            (stream.ops.is_empty() || stream.is_done(stream.submitted))
                && stream.callbacks.pending() == 0
        };
        state.streams.iter().all(is_drained)
    }
}
