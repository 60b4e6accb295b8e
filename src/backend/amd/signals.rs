//! ROCr's signals, and the times that a GPU notes in them.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::gpu::Gpu;
use super::rocr::Status;
use crate::clock;
use crate::error::Result;
use crate::signal::{Signal, SignalRef, SignalSource};
use crate::sync::lock;

/// Half of what the driver has for a process, so that ROCr and other libraries get theirs.
const MOST_INTERRUPTS: usize = 2048;

/// How many signals of streams have an interrupt. Relaxed, with no partner: it is only a budget.
static INTERRUPTS: AtomicUsize = AtomicUsize::new(0);

const _: () = assert!(size_of::<Signal>() == 64);

pub(super) struct OwnedSignal {
    gpu: &'static Gpu,
    signal: SignalRef,
}

impl OwnedSignal {
    /// A signal at 0. When interrupts have run out, ROCr makes one without, and says nothing.
    pub fn new(gpu: &'static Gpu, wants_interrupt: bool) -> Result<Self> {
        const GPU_ONLY: u64 = 1;
        let attributes = if wants_interrupt { 0 } else { GPU_ONLY };
        // SAFETY: with no list of consumers, any agent may wait for it.
        let handle = gpu.rocr.get("make a signal", |handle| unsafe {
            (gpu.rocr.hsa_amd_signal_create)(0, 0, std::ptr::null(), attributes, handle)
        })?;
        // SAFETY: the handle is the address of an `amd_signal_t`, which lasts until this is dropped.
        Ok(Self { gpu, signal: unsafe { SignalRef::from_handle(handle) } })
    }
}

impl Deref for OwnedSignal {
    type Target = Signal;

    fn deref(&self) -> &Signal {
        &self.signal
    }
}

impl Drop for OwnedSignal {
    fn drop(&mut self) {
        if self.gpu.may_free() {
            // SAFETY: no packet names it any more. If ROCr refuses, it is only lost.
            let _ = unsafe { (self.gpu.rocr.hsa_signal_destroy)(self.handle()) };
        }
    }
}

/// All the signals that the engine has asked for.
pub(super) struct Signals {
    gpu: &'static Gpu,
    made: Mutex<Vec<OwnedSignal>>,
}

impl Signals {
    pub fn new(gpu: &'static Gpu) -> Arc<Self> {
        Arc::new(Self { gpu, made: Mutex::default() })
    }
}

impl SignalSource for Signals {
    fn create(&self, is_for_host: bool) -> Result<SignalRef> {
        let wants_interrupt = is_for_host && INTERRUPTS.load(Ordering::Relaxed) < MOST_INTERRUPTS;
        let owned = OwnedSignal::new(self.gpu, wants_interrupt)?;
        INTERRUPTS.fetch_add(owned.has_mailbox().into(), Ordering::Relaxed);
        let signal = owned.signal;
        lock(&self.made).push(owned);
        Ok(signal)
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        let made = crate::sync::get_mut(&mut self.made);
        INTERRUPTS.fetch_sub(made.iter().filter(|s| s.has_mailbox()).count(), Ordering::Relaxed);
    }
}

/// Turns the times in signals into the engine's ticks.
pub(super) struct Times {
    gpu: &'static Gpu,
    /// One moment by the engine's clock and by ROCr's.
    anchor: Mutex<Option<(u64, u64)>>,
}

impl Times {
    /// The two clocks drift apart by about a microsecond in this time.
    const ANCHOR_NANOS: u64 = 10_000_000;

    pub fn new(gpu: &'static Gpu) -> Self {
        Self { gpu, anchor: Mutex::default() }
    }

    fn anchor(&self) -> (u64, u64) {
        let mut anchor = lock(&self.anchor);
        anchor.take_if(|(ticks, _)| clock::nanos_since(*ticks) > Self::ANCHOR_NANOS);
        *anchor.get_or_insert_with(|| {
            // The tightest of several brackets, since any one may be interrupted.
            let bracket =
                |_| (clock::ticks_in_order(), self.gpu.rocr.timestamp(), clock::ticks_in_order());
            let tightest =
                (0..4).map(bracket).min_by_key(|(before, _, after)| after.wrapping_sub(*before));
            tightest.map(|(before, theirs, after)| (before.midpoint(after), theirs)).expect("4")
        })
    }

    /// When each signal's packet began and ended. All have completed.
    pub fn read(&self, signals: &[SignalRef]) -> Vec<[u64; 2]> {
        let (rocr, (ours, theirs)) = (self.gpu.rocr, self.anchor());
        let nanos_per_tick = 1e9 / rocr.ticks_per_second() as f64;
        let convert = |time: u64| {
            let nanos = time.wrapping_sub(theirs) as i64 as f64 * nanos_per_tick;
            ours.saturating_add_signed(clock::from_nanos(nanos as i64))
        };
        let read = |signal: &SignalRef| {
            let mut times = [0; 2];
            // SAFETY: the agent and the signal are ROCr's, and it fails for no other reason.
            let status = unsafe {
                (rocr.hsa_amd_profiling_get_dispatch_time)(
                    self.gpu.agent,
                    signal.handle(),
                    &mut times,
                )
            };
            debug_assert_eq!(status, Status::SUCCESS);
            let [start, end] = times.map(convert);
            [start.min(end), end]
        };
        signals.iter().map(read).collect()
    }
}
