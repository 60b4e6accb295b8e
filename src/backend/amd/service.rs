//! The device's one thread. It turns alarms into interrupts, passes errors on, and says when the
//! device is idle. It runs no user code, and with nothing to watch it sleeps for good.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::gpu::Gpu;
use super::interrupts::Interrupts;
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
    /// What a kernel has said before it trapped.
    explanation: Mutex<Option<String>>,
    thread: OnceLock<Thread>,
    /// Falls by one each period. Relaxed: the timeline's lock orders what `idle` looks at.
    activity: AtomicU8,
    /// Relaxed: whatever tells others that work has failed comes after, and orders it.
    has_failed: AtomicBool,
    /// Relaxed: a kick follows the store, and orders it.
    is_stopping: AtomicBool,
}

impl Service {
    pub fn new(gpu: &'static Gpu) -> Result<Arc<Self>> {
        let service = Arc::new(Self {
            gpu,
            alarms: Mutex::default(),
            error: Mutex::default(),
            explanation: Mutex::default(),
            thread: OnceLock::new(),
            activity: AtomicU8::new(IDLE),
            has_failed: AtomicBool::new(false),
            is_stopping: AtomicBool::new(false),
        });
        gpu.report_faults_to(&service).map(|()| service)
    }

    /// Has the thread look at everything again.
    fn kick(&self) {
        // Pairs with the fence in `run`: either this finds the thread, or that sees the news.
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
        let (handle, value) = (alarm.threshold.signal.handle(), alarm.threshold.value);
        if alarms.get(&handle).is_none_or(|earliest| value > earliest.threshold.value) {
            alarms.insert(handle, alarm);
        } else if !alarm.threshold.is_reached() {
            return;
        }
        drop(alarms);
        self.kick();
    }

    pub fn explain_next_failure(&self, explanation: &str) {
        lock(&self.explanation).get_or_insert_with(|| explanation.to_owned());
    }

    pub fn fail(&self, mut error: Error) {
        if let Some(explanation) = &*lock(&self.explanation) {
            error = Error::new(error.kind(), explanation.as_str());
        }
        self.has_failed.store(true, Ordering::Relaxed);
        lock(&self.error).get_or_insert(error);
        self.kick();
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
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
        let (mut due, mut pending, mut period_began) = (Vec::new(), Vec::new(), Instant::now());
        let mut interrupts = Interrupts::new(self.gpu.rocr);
        // `client` may park the thread too, and so use up a kick. No sleep follows a call of it
        // without another look at everything.
        while !self.is_stopping.load(Ordering::Relaxed) {
            let error = lock(&self.error).take();
            if let Some(error) = error {
                client.lose(error, halt);
                continue;
            }
            pending.clear();
            lock(&self.alarms).retain(|_, alarm| {
                let is_pending = !alarm.threshold.is_reached();
                if is_pending {
                    pending.push(alarm.threshold.clone())
                } else {
                    due.push(alarm.id)
                }
                is_pending
            });
            let mut sleep = |longest: Option<Duration>| match longest {
                _ if !interrupts.request(&pending) => thread::park_timeout(POLL_PERIOD),
                Some(longest) => thread::park_timeout(longest),
                None => thread::park(),
            };
            if !due.is_empty() {
                self.activity.store(BUSY, Ordering::Relaxed);
                due.drain(..).for_each(|id| client.interrupt(id));
            } else if self.activity.load(Ordering::Relaxed) == IDLE {
                sleep(None);
                period_began = Instant::now();
            } else if let Some(left) = IDLE_PERIOD.checked_sub(period_began.elapsed()) {
                sleep(Some(left));
            } else {
                period_began = Instant::now();
                if self.activity.fetch_sub(1, Ordering::Relaxed) == QUIET {
                    client.idle();
                }
            }
        }
    }
}
