//! The bounded channel between the threads that run nodes and a reader.
//!
//! Senders append to one batch, which the reader takes whole. So a launch costs no message, and
//! wakes the reader only when a batch begins or is worth taking.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{LaunchInfo, LaunchTrace, Observer, Profile, Sample};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

/// The records that a lossless reader may fall behind by, under a megabyte.
const LOSSLESS_CAPACITY: usize = 16_384;
/// The longest that a record waits for its batch to fill before a lossless reader gets it.
const LOSSLESS_DELAY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// Records past this many are counted and dropped.
    Lossy(usize),
    /// Senders wait for room.
    Lossless,
    /// Lossless, and no record waits in its queue while a later node runs, so `exit` loses none.
    Prompt,
}

#[derive(Clone)]
pub(crate) struct Mailbox(Arc<Shared>);

struct Shared {
    device: u64,
    delivery: Delivery,
    state: Mutex<State>,
    /// Tells the reader of records, or of closing.
    filled: Condvar,
    /// Tells senders of room or closing, and closers that the reader's thread is done.
    emptied: Condvar,
}

#[derive(Default)]
struct State {
    batch: Profile,
    is_closed: bool,
    has_thread: bool,
}

impl Shared {
    fn capacity(&self) -> usize {
        if let Delivery::Lossy(capacity) = self.delivery { capacity } else { LOSSLESS_CAPACITY }
    }

    /// Half the capacity, so that senders go on while the reader wakes.
    fn is_worth_taking(&self, records: usize) -> bool {
        records >= self.capacity().div_ceil(2)
    }

    fn wait_while(
        &self,
        signal: &Condvar,
        holds: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'_, State> {
        signal.wait_while(lock(&self.state), holds).unwrap_or_else(PoisonError::into_inner)
    }
}

impl Mailbox {
    pub fn new(device: u64, delivery: Delivery) -> Self {
        let (state, filled, emptied) = Default::default();
        Self(Arc::new(Shared { device, delivery, state, filled, emptied }))
    }

    /// Waits up to `timeout` for the batch to be worth taking, then takes it as it is.
    pub fn take(&self, timeout: Duration) -> Profile {
        let mut batch = Profile::default();
        self.exchange(&mut batch, timeout);
        batch
    }

    /// Returns whether more may come.
    fn exchange(&self, empty: &mut Profile, timeout: Duration) -> bool {
        let shared = &*self.0;
        let is_early =
            |state: &mut State| !state.is_closed && !shared.is_worth_taking(state.batch.len());
        let waited = shared.filled.wait_timeout_while(lock(&shared.state), timeout, is_early);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        std::mem::swap(&mut state.batch, empty);
        empty.device = shared.device;
        shared.emptied.notify_all();
        !state.is_closed
    }

    /// Starts a thread that hands each batch to `read`, which must not unwind, until closing.
    pub fn serve(&self, mut read: impl FnMut(&Profile) + Send + 'static) -> Result<()> {
        let mailbox = self.clone();
        let work = move || {
            let (shared, mut batch, mut is_open) = (&*mailbox.0, Profile::default(), true);
            while is_open {
                drop(shared.wait_while(&shared.filled, |state| {
                    !state.is_closed && state.batch.is_empty()
                }));
                is_open = mailbox.exchange(&mut batch, LOSSLESS_DELAY);
                read(&batch);
                batch.clear();
            }
            // Whoever closed may rely on what it owns being dropped, even if that panics.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(read)));
            lock(&shared.state).has_thread = false;
            shared.emptied.notify_all();
        };
        let mut state = lock(&self.0.state);
        let spawned = std::thread::Builder::new().name("aql-profiler".into()).spawn(work);
        state.has_thread = spawned.is_ok();
        spawned.map(drop).map_err(|why| {
            Error::new(ErrorKind::System, format!("cannot start the profiler's thread: {why}"))
        })
    }

    /// Refuses further records. Those that it has can still be read.
    pub fn close(&self) {
        lock(&self.0.state).is_closed = true;
        self.0.filled.notify_all();
        self.0.emptied.notify_all();
    }

    /// Closes, and waits until the reader's thread has had every record.
    pub fn drain(&self) {
        self.close();
        drop(self.0.wait_while(&self.0.emptied, |state| state.has_thread));
    }
}

impl Observer for Mailbox {
    fn begin(&self, launch: &LaunchInfo) -> Box<dyn LaunchTrace> {
        let (shared, launch) = (Arc::clone(&self.0), launch.clone());
        Box::new(Sender { shared, launch, has_sent: AtomicBool::new(false) })
    }
}

struct Sender {
    shared: Arc<Shared>,
    launch: LaunchInfo,
    /// Relaxed, with no partner: the engine orders `finish` after every `record`.
    has_sent: AtomicBool,
}

impl LaunchTrace for Sender {
    fn record(&self, samples: &[Sample]) {
        let shared = &*self.shared;
        let is_lossy = matches!(shared.delivery, Delivery::Lossy(_));
        let must_wait = |state: &mut State| {
            !is_lossy && !state.is_closed && state.batch.len() >= shared.capacity()
        };
        let mut state = shared.wait_while(&shared.emptied, must_wait);
        if state.is_closed {
            return;
        }
        let before = state.batch.len();
        let room = if is_lossy { shared.capacity() - before } else { usize::MAX };
        let (kept, lost) = split_after_records(samples, room);
        state.batch.lost += lost.iter().filter(|sample| !sample.is_share).count() as u64;
        if !kept.is_empty() {
            state.batch.append(&self.launch, kept);
            let after = state.batch.len();
            drop(state);
            self.has_sent.store(true, Ordering::Relaxed);
            if before == 0 && !is_lossy
                || !shared.is_worth_taking(before) && shared.is_worth_taking(after)
            {
                shared.filled.notify_all();
            }
        }
    }

    fn finish(&self) {
        // Only a trace file, which is written as launches go by, needs to know.
        if self.is_prompt() && self.has_sent.load(Ordering::Relaxed) {
            lock(&self.shared.state).batch.ended.push(self.launch.correlation);
        }
    }

    fn is_prompt(&self) -> bool {
        self.shared.delivery == Delivery::Prompt
    }
}

/// Cuts `samples` after so many records, with their shares.
fn split_after_records(samples: &[Sample], records: usize) -> (&[Sample], &[Sample]) {
    if samples.len() <= records {
        return (samples, &[]);
    }
    let ends = (1..).zip(samples).filter(|(_, sample)| !sample.is_share);
    samples.split_at(ends.take(records).last().map_or(0, |(end, _)| end))
}
