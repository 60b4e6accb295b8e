//! What `fork` and `exit` mean for devices.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, Weak};
use std::time::{Duration, Instant};

use once_cell::race::OnceBox;

use crate::sync::lock;

const EXIT_GRACE: Duration = Duration::from_secs(1);

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Something that has work in flight when the process exits.
pub(crate) trait Draining: Send + Sync {
    fn is_drained(&self) -> bool;

    /// Called once all are drained, or the time for that is up.
    fn finish(&self) {}
}

/// How many forks lie between the first process and this one.
#[inline]
pub(crate) fn generation() -> u32 {
    // Relaxed, with no partner: it changes only while the child has a single thread.
    FORKS.load(Ordering::Relaxed)
}

/// A static that starts afresh after `fork`, because a child may inherit its parent's locked.
pub(crate) struct PerProcess<T> {
    value: OnceBox<T>,
    child: OnceBox<PerProcess<T>>,
}

impl<T: Default> PerProcess<T> {
    pub const fn new() -> Self {
        Self { value: OnceBox::new(), child: OnceBox::new() }
    }

    pub fn get(&self) -> &T {
        let own =
            (0..generation()).fold(self, |at, _| at.child.get_or_init(|| Box::new(Self::new())));
        own.value.get_or_init(Box::default)
    }
}

fn devices() -> &'static Mutex<Vec<Weak<dyn Draining>>> {
    static DEVICES: PerProcess<Mutex<Vec<Weak<dyn Draining>>>> = PerProcess::new();
    DEVICES.get()
}

/// Makes [`generation`] count from now on.
pub(crate) fn watch_forks() {
    static HOOKED: AtomicBool = AtomicBool::new(false);
    // Relaxed, with no partner: it only picks the thread that installs the hooks.
    if !HOOKED.swap(true, Ordering::Relaxed) {
        install_hooks();
    }
}

/// Makes `exit` wait for `device`, and `fork` disown it.
pub(crate) fn register(device: Weak<dyn Draining>) {
    watch_forks();
    let mut devices = lock(devices());
    devices.retain(|device| device.strong_count() > 0);
    devices.push(device);
}

#[cfg(unix)]
fn install_hooks() {
    extern "C" fn in_child() {
        // Relaxed: see `generation`.
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    extern "C" fn at_exit() {
        drain();
    }
    // SAFETY: both hooks are functions of this library that take nothing and do not unwind.
    unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
        libc::atexit(at_exit);
    }
}

#[cfg(not(unix))]
fn install_hooks() {}

#[cfg_attr(not(unix), expect(dead_code))]
fn drain() {
    let deadline = Instant::now() + EXIT_GRACE;
    let devices: Vec<_> = lock(devices()).iter().filter_map(Weak::upgrade).collect();
    while !devices.iter().all(|device| device.is_drained()) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_micros(200));
    }
    devices.iter().for_each(|device| device.finish());
}
