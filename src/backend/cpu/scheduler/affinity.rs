//! Waking a worker on another core than the waker's.
//!
//! Linux often wakes a thread on its waker's core, above all in a virtual machine, whose idle cores
//! look busy. The two then take turns for milliseconds. So the waker takes its own core out of the
//! sleeper's affinity, and the worker puts it back as soon as it runs. No thread stays pinned.

pub(in crate::backend::cpu) use system::WakeAffinity;

#[cfg(target_os = "linux")]
mod system {
    use std::os::unix::thread::{JoinHandleExt, RawPthread};
    use std::sync::Mutex;

    use libc::{cpu_set_t, pthread_t};

    use crate::sync::lock;

    pub struct WakeAffinity(Mutex<State>);

    struct State {
        /// Until the thread is told to stop, after which it may be gone.
        thread: Option<RawPthread>,
        /// A worker may claim its slot without having slept, and would then stay narrowed.
        is_parked: bool,
        /// Its affinity before it was narrowed.
        full: Option<cpu_set_t>,
    }

    impl WakeAffinity {
        pub fn new(worker: &std::thread::JoinHandle<()>) -> Self {
            let thread = Some(worker.as_pthread_t());
            Self(Mutex::new(State { thread, is_parked: false, full: None }))
        }

        /// The worker sleeps in `park`, and has its whole affinity again when this returns.
        pub fn while_parked<R>(&self, park: impl FnOnce() -> R) -> R {
            lock(&self.0).is_parked = true;
            let result = park();
            let mut state = lock(&self.0);
            state.is_parked = false;
            if let Some(cores) = state.full.take() {
                // SAFETY: it is about the calling thread, and the set is as large as is said.
                unsafe { libc::sched_setaffinity(0, size_of_val(&cores), &cores) };
            }
            result
        }

        /// For a thread that is about to wake the worker. A refusal leaves the choice to the system.
        pub fn avoid_this_core(&self) {
            // Whoever has the lock is not worth waiting for, least of all on a real-time thread.
            let Ok(mut state) = self.0.try_lock() else { return };
            let Some(thread) = state.thread.filter(|_| state.is_parked) else { return };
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

        /// Must come before the worker can end.
        pub fn forget_thread(&self) {
            lock(&self.0).thread = None;
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub struct WakeAffinity;

    impl WakeAffinity {
        pub fn new(_: &std::thread::JoinHandle<()>) -> Self {
            Self
        }

        pub fn while_parked<R>(&self, park: impl FnOnce() -> R) -> R {
            park()
        }

        pub fn avoid_this_core(&self) {}

        pub fn forget_thread(&self) {}
    }
}
