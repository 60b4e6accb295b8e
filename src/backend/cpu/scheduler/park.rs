//! Waking a worker on another core than the waker's.
//!
//! Linux often wakes a thread on its waker's core, above all in a virtual machine, whose idle cores
//! look busy. The two then take turns for milliseconds. So the waker takes its own core out of the
//! sleeper's affinity, and the worker puts it back as soon as it runs. No thread stays pinned.

use std::thread::Thread;

pub(in crate::backend::cpu) struct Parker {
    thread: Thread,
    steering: steering::Steering,
}

impl Parker {
    pub fn new(worker: &std::thread::JoinHandle<()>) -> Self {
        Self { thread: worker.thread().clone(), steering: steering::Steering::new(worker) }
    }

    /// For work that the caller will run beside it.
    pub fn wake_elsewhere(&self) {
        self.steering.avoid_this_core();
        self.wake();
    }

    pub fn wake(&self) {
        self.thread.unpark();
    }

    /// Must come before the worker can end.
    pub fn stop_steering(&self) {
        self.steering.end();
    }

    /// The worker calls this to wait for a wake-up. It returns with its whole affinity.
    pub fn sleep(&self) {
        self.steering.allow();
        std::thread::park();
        self.steering.restore();
    }
}

#[cfg(target_os = "linux")]
mod steering {
    use std::os::unix::thread::{JoinHandleExt, RawPthread};
    use std::sync::Mutex;

    use libc::{cpu_set_t, pthread_t};

    use crate::sync::lock;

    pub struct Steering(Mutex<State>);

    struct State {
        /// Until the thread is told to stop, after which it may be gone.
        thread: Option<RawPthread>,
        /// A worker may answer its call before it has slept, and would then stay narrowed.
        is_asleep: bool,
        /// Its affinity before it was narrowed.
        full: Option<cpu_set_t>,
    }

    impl Steering {
        pub fn new(worker: &std::thread::JoinHandle<()>) -> Self {
            let thread = Some(worker.as_pthread_t());
            Self(Mutex::new(State { thread, is_asleep: false, full: None }))
        }

        pub fn allow(&self) {
            lock(&self.0).is_asleep = true;
        }

        /// A refusal leaves the choice of core to the system.
        pub fn avoid_this_core(&self) {
            let mut state = lock(&self.0);
            let Some(thread) = state.thread.filter(|_| state.is_asleep) else { return };
            // With musl it is a pointer, which `State` could not hold and still be `Send`.
            let thread = thread as pthread_t;
            // SAFETY: the thread has not been told to stop, and each set is as large as is said.
            unsafe {
                let mut cores = state.full.unwrap_or(std::mem::zeroed());
                let is_known = state.full.is_some()
                    || libc::pthread_getaffinity_np(thread, size_of_val(&cores), &mut cores) == 0;
                let here = libc::sched_getcpu() as usize;
                if is_known && here < libc::CPU_SETSIZE as usize && libc::CPU_COUNT(&cores) > 1 {
                    state.full = Some(cores);
                    libc::CPU_CLR(here, &mut cores);
                    libc::pthread_setaffinity_np(thread, size_of_val(&cores), &cores);
                }
            }
        }

        pub fn restore(&self) {
            let mut state = lock(&self.0);
            state.is_asleep = false;
            if let Some(cores) = state.full.take() {
                // SAFETY: it is about the calling thread, and the set is as large as is said.
                unsafe { libc::sched_setaffinity(0, size_of_val(&cores), &cores) };
            }
        }

        pub fn end(&self) {
            lock(&self.0).thread = None;
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod steering {
    pub struct Steering;

    impl Steering {
        pub fn new(_: &std::thread::JoinHandle<()>) -> Self {
            Self
        }

        pub fn allow(&self) {}

        pub fn avoid_this_core(&self) {}

        pub fn restore(&self) {}

        pub fn end(&self) {}
    }
}
