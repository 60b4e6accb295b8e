//! What every test binary shares: a deadline, a seeded generator and a gate.
#![allow(dead_code, reason = "each test binary uses its own part of this module")]

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

/// Runs `body` on a thread of its own and fails if it takes longer than `seconds`, so that a
/// deadlock fails one test instead of hanging the run. A panic in `body` is passed on.
#[track_caller]
pub fn within<T: Send + 'static>(seconds: u64, body: impl FnOnce() -> T + Send + 'static) -> T {
    let (running, ended) = channel::<()>();
    let name = thread::current().name().unwrap_or("test").to_owned();
    let runner = thread::Builder::new().name(name).spawn(move || {
        // Dropped on return and on panic alike.
        let _running = running;
        body()
    });
    let runner = runner.expect("a thread for the test");
    if ended.recv_timeout(Duration::from_secs(seconds)) == Err(RecvTimeoutError::Timeout) {
        panic!("still running after {seconds} s");
    }
    runner.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// A small generator (SplitMix64) whose sequence depends only on its seed.
#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    /// A number in `0..bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        (self.next_u64() % bound as u64) as usize
    }

    /// A number in `range`, which must not be empty.
    pub fn range(&mut self, range: Range<usize>) -> usize {
        range.start + self.below(range.len())
    }

    /// True about once in `n` calls.
    pub fn one_in(&mut self, n: usize) -> bool {
        self.below(n) == 0
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }
}

/// Holds kernels or host functions until the test opens it. Clones are the same gate.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<GateState>, Condvar)>);

#[derive(Default)]
struct GateState {
    open: bool,
    arrivals: usize,
}

impl Gate {
    /// How long any wait on a gate lasts before it panics, so no thread is stuck for good.
    pub const TIMEOUT: Duration = Duration::from_secs(30);

    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts an arrival, then blocks until the gate is open.
    pub fn wait(&self) {
        self.change(|state| state.arrivals += 1);
        self.block_until("the gate to open", |state| state.open);
    }

    /// Counts an arrival, then blocks until there have been `count`: a rendezvous.
    pub fn meet(&self, count: usize) {
        self.change(|state| state.arrivals += 1);
        self.await_arrivals(count);
    }

    /// Lets everyone through, now and later.
    pub fn open(&self) {
        self.change(|state| state.open = true);
    }

    /// How many calls of `wait` and `meet` have begun.
    pub fn arrivals(&self) -> usize {
        self.0.0.lock().unwrap().arrivals
    }

    /// Blocks until `count` calls of `wait` or `meet` have begun.
    pub fn await_arrivals(&self, count: usize) {
        self.block_until("arrivals at the gate", |state| state.arrivals >= count);
    }

    fn change(&self, change: impl FnOnce(&mut GateState)) {
        let (state, changed) = &*self.0;
        change(&mut state.lock().unwrap());
        changed.notify_all();
    }

    fn block_until(&self, what: &str, ready: impl Fn(&GateState) -> bool) {
        let (state, changed) = &*self.0;
        let waited =
            changed.wait_timeout_while(state.lock().unwrap(), Self::TIMEOUT, |s| !ready(s));
        // The lock is released first, so that the panic does not poison it.
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "timed out waiting for {what}");
    }
}
