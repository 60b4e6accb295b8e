//! The device's one thread. It turns alarms into interrupts, passes errors on, and says when the
//! device is idle. It runs no user code, and with nothing to watch it sleeps for good.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::gpu::Gpu;
use super::rocr::{BLOCKED, LESS_THAN};
use super::signals::OwnedSignal;
use crate::backend::{Alarm, Client, UserCode};
use crate::error::{Error, Result};
use crate::sync::lock;

/// The device is idle after one to two of these with no doorbell and no interrupt.
const IDLE_PERIOD: Duration = Duration::from_millis(50);
/// How often signals that have no interrupt are looked at.
const POLL_PERIOD: Duration = Duration::from_micros(200);

/// Values of [`Service::activity`].
const BUSY: u8 = 2;
const QUIET: u8 = 1;
const IDLE: u8 = 0;

pub(super) struct Service {
    pub gpu: &'static Gpu,
    /// The earliest for each signal, by its handle.
    alarms: Mutex<HashMap<u64, Alarm>>,
    error: Mutex<Option<Error>>,
    /// Drops whenever the thread has something new to look at.
    kicks: OwnedSignal,
    thread: OnceLock<Thread>,
    /// Falls by one each period. Relaxed: the timeline's lock orders what `idle` looks at.
    activity: AtomicU8,
    /// Relaxed: a kick follows the store, and orders it.
    is_stopping: AtomicBool,
}

impl Service {
    pub fn new(gpu: &'static Gpu) -> Result<Arc<Self>> {
        let service = Arc::new(Self {
            gpu,
            alarms: Mutex::default(),
            error: Mutex::default(),
            kicks: OwnedSignal::new(gpu, true)?,
            thread: OnceLock::new(),
            activity: AtomicU8::new(IDLE),
            is_stopping: AtomicBool::new(false),
        });
        gpu.report_faults_to(&service).map(|()| service)
    }

    /// The thread reads `kicks` before it looks at anything, and sleeps only while that is unchanged.
    fn kick(&self) {
        // SAFETY: the signal is ROCr's.
        unsafe { (self.gpu.rocr.hsa_signal_subtract_screlease)(self.kicks.handle(), 1) };
        // Pairs with the fence in `run`: either this finds the thread, or that sees the kick.
        std::sync::atomic::fence(Ordering::SeqCst);
        self.thread.get().inspect(|thread| thread.unpark());
    }

    #[inline]
    pub fn note_activity(&self) {
        if self.activity.load(Ordering::Relaxed) != BUSY
            && self.activity.swap(BUSY, Ordering::Relaxed) == IDLE
        {
            self.kick();
        }
    }

    pub fn watch(&self, alarm: Alarm) {
        let mut alarms = lock(&self.alarms);
        if alarms.get(&alarm.signal.handle()).is_none_or(|earliest| alarm.count < earliest.count) {
            alarms.insert(alarm.signal.handle(), alarm);
        } else if alarm.signal.count() < alarm.count {
            return;
        }
        drop(alarms);
        self.kick();
    }

    pub fn fail(&self, error: Error) {
        lock(&self.error).get_or_insert(error);
        self.kick();
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        self.kick();
    }

    /// The thread's life. `halt` stops the device's queues.
    pub fn run(&self, client: &dyn Client, halt: &dyn Fn()) {
        // So that it never waits for itself.
        let _engine = UserCode::enter();
        self.thread.get_or_init(thread::current);
        std::sync::atomic::fence(Ordering::SeqCst);
        let (mut due, mut waits, mut period_began) = (Vec::new(), Waits::default(), Instant::now());
        loop {
            waits.clear();
            waits.push(&self.kicks, self.kicks.count() + 1);
            if self.is_stopping.load(Ordering::Relaxed) {
                return;
            }
            let error = lock(&self.error).take();
            error.into_iter().for_each(|error| client.lose(error, halt));
            lock(&self.alarms).retain(|_, alarm| {
                let is_pending = alarm.signal.count() < alarm.count;
                if is_pending {
                    waits.push(&alarm.signal, alarm.count)
                } else {
                    due.push(alarm.id)
                }
                is_pending
            });
            if !due.is_empty() {
                self.activity.store(BUSY, Ordering::Relaxed);
                due.drain(..).for_each(|id| client.interrupt(id));
            } else if self.activity.load(Ordering::Relaxed) == IDLE {
                waits.sleep(self.gpu, None);
                period_began = Instant::now();
            } else if let Some(left) = IDLE_PERIOD.checked_sub(period_began.elapsed()) {
                waits.sleep(self.gpu, Some(left));
            } else {
                period_began = Instant::now();
                if self.activity.fetch_sub(1, Ordering::Relaxed) == QUIET {
                    client.idle();
                }
            }
        }
    }
}

/// What the thread sleeps on: its kicks first, and then the alarms.
#[derive(Default)]
struct Waits {
    signals: Vec<u64>,
    conditions: Vec<u32>,
    values: Vec<i64>,
    must_poll: bool,
}

impl Waits {
    fn clear(&mut self) {
        self.signals.clear();
        self.conditions.clear();
        self.values.clear();
        self.must_poll = false;
    }

    fn push(&mut self, signal: &crate::signal::Signal, count: u64) {
        self.signals.push(signal.handle());
        self.conditions.push(LESS_THAN);
        self.values.push(1 - count as i64);
        self.must_poll |= !signal.has_mailbox();
    }

    /// It may return early. ROCr's own wait spins at first, and throughout without interrupts.
    fn sleep(&self, gpu: &Gpu, timeout: Option<Duration>) {
        match (self.signals.len(), timeout) {
            (1, None) => thread::park(),
            (1, Some(timeout)) => thread::park_timeout(timeout),
            _ if self.must_poll => thread::park_timeout(POLL_PERIOD),
            (count, _) => {
                let per_second = gpu.rocr.ticks_per_second() as f64;
                let ticks =
                    timeout.map_or(u64::MAX, |left| (left.as_secs_f64() * per_second) as u64);
                let (signals, conditions) = (self.signals.as_ptr(), self.conditions.as_ptr());
                // SAFETY: the three lists are that long, and the signals last as long as the device.
                unsafe {
                    (gpu.rocr.hsa_amd_signal_wait_any)(
                        count as u32,
                        signals,
                        conditions,
                        self.values.as_ptr(),
                        ticks,
                        BLOCKED,
                        &mut 0,
                    );
                }
            }
        }
    }
}
