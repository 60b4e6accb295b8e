//! The primitives under the lock-free code. `tests/loom.rs` compiles that code over loom's instead.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use std::sync::atomic::{
    AtomicBool, AtomicI64, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence,
};

pub(crate) use atomic_wait::{wait, wake_one};

/// No user code runs under an engine lock, so poisoning has nothing to tell.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Like [`lock`], for a caller who has the mutex to itself.
pub(crate) fn get_mut<T>(mutex: &mut Mutex<T>) -> &mut T {
    mutex.get_mut().unwrap_or_else(PoisonError::into_inner)
}
