//! Copies that a copy engine makes in a stream's order, between two barriers of its queue.

use std::sync::{Arc, Mutex};

use super::gpu::Gpu;
use super::rocr::Status;
use crate::backend::EngineCopy;
use crate::signal::SignalLease;
use crate::sync::lock;

/// ROCr would spin, under the engine's lock, if its own queue for them were full.
const MOST_UNFINISHED: usize = 32;

pub(super) struct CopyEngines {
    gpu: &'static Gpu,
    /// The two signals of each copy that may be unfinished, the oldest first.
    started: Mutex<Vec<Arc<SignalLease>>>,
}

impl CopyEngines {
    pub fn new(gpu: &'static Gpu) -> Self {
        Self { gpu, started: Mutex::default() }
    }

    /// # Safety
    /// As for [`Hardware::start_copy`](crate::backend::Hardware::start_copy).
    pub unsafe fn start(&self, copy: EngineCopy, signals: &Arc<SignalLease>) -> bool {
        let (Gpu { rocr, agent, host, .. }, mut started) = (self.gpu, lock(&self.started));
        started.retain(|signals| signals[1].load() > 0);
        if started.len() == MOST_UNFINISHED {
            return false;
        }
        let EngineCopy { target, source, bytes, is_to_device } = copy;
        let [to, from] = if is_to_device { [*agent, *host] } else { [*host, *agent] };
        let (start, [ready, done]) =
            (rocr.hsa_amd_memory_async_copy, [0, 1].map(|nth| signals[nth].handle()));
        // SAFETY: the caller vouches for the ranges, and `started` keeps the signals.
        let is_started =
            unsafe { start(target, to, source, from, bytes, 1, &ready, done) } == Status::SUCCESS;
        started.extend(is_started.then(|| Arc::clone(signals)));
        is_started
    }

    /// Lets them all run, now that the queues that would have are gone. The engines are the whole
    /// process's, and must not stay blocked, nor write later to memory that has been freed.
    pub fn flush(&self) {
        let started = std::mem::take(&mut *lock(&self.started));
        started.iter().for_each(|signals| signals[0].store(0));
        // It fails only after a fault, when the engines have stopped and nothing is freed.
        let _ = started.iter().try_for_each(|signals| self.gpu.await_zero(&signals[1]));
    }
}
