//! Loom's atomics in place of the engine's, with a switch that weakens one kind of ordering.
//!
//! A model that still passed with its ordering weakened would prove nothing about that ordering.

use std::cell::Cell;

pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use loom::sync::{Condvar, Mutex, atomic};

/// What to turn into a relaxed operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weaken {
    Nothing,
    /// Stores of 32 bits, such as a packet's header.
    HeaderStore,
    /// Stores of 64 bits, such as a ring's read index.
    IndexStore,
    /// Additions to a signal and subtractions from it.
    SignalUpdate,
    Fence,
}

thread_local! {
    // Loom runs all of a model's threads on the test's own, so other tests are not affected.
    static WEAKENED: Cell<Weaken> = const { Cell::new(Weaken::Nothing) };
}

/// Runs `model` under every interleaving that has at most `preemptions`.
pub fn explore(weaken: Weaken, preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    WEAKENED.set(weaken);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(model);
}

fn unless(weakened: Weaken, order: Ordering) -> Ordering {
    if WEAKENED.get() == weakened { Ordering::Relaxed } else { order }
}

pub fn fence(order: Ordering) {
    if WEAKENED.get() != Weaken::Fence {
        atomic::fence(order);
    }
}

loom::lazy_static! {
    /// The system's side of every futex.
    static ref FUTEX: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
}

/// Sleeps if `word` is `seen`. As with a futex, no wake-up comes between the look and the sleep.
pub fn wait(word: &AtomicU32, seen: u32) {
    let held = FUTEX.0.lock().unwrap();
    if word.load(Ordering::Relaxed) == seen {
        drop(FUTEX.1.wait(held));
    }
}

/// Wakes the sleepers of other words too, which a futex's users must bear.
pub fn wake_one(_: &AtomicU32) {
    let _held = FUTEX.0.lock().unwrap();
    FUTEX.1.notify_all();
}

/// An atomic whose listed methods obey the switch. Its others are loom's.
macro_rules! weakenable {
    ($atomic:ident($number:ty), $weaken:ident: $($method:ident -> $result:ty),+) => {
        #[derive(Debug)]
        pub struct $atomic(atomic::$atomic);

        impl $atomic {
            pub fn new(value: $number) -> Self {
                Self(atomic::$atomic::new(value))
            }

            $(pub fn $method(&self, value: $number, order: Ordering) -> $result {
                self.0.$method(value, unless(Weaken::$weaken, order))
            })+
        }

        impl std::ops::Deref for $atomic {
            type Target = atomic::$atomic;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    };
}

weakenable!(AtomicU32(u32), HeaderStore: store -> ());
weakenable!(AtomicU64(u64), IndexStore: store -> ());
weakenable!(AtomicI64(i64), SignalUpdate: fetch_add -> i64, fetch_sub -> i64);
