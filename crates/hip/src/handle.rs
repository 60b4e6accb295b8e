//! C handles. They are numbers rather than addresses, so that any value can be checked.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use slab::Slab;

const INDEX_BITS: u32 = 28;
/// Keeps a handle apart from every address.
const MARK: usize = 1 << (usize::BITS - 1);

/// Relaxed, with no partner: only uniqueness matters.
static SERIAL: AtomicUsize = AtomicUsize::new(0);

/// A serial number above an index. No two objects of any kind share a serial number, so a stale
/// handle, or one of another kind, matches nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);

    /// Whether it was once the handle of something.
    pub fn was_issued(self) -> bool {
        // Relaxed: see `SERIAL`.
        self.0 & MARK != 0 && (self.0 ^ MARK) >> INDEX_BITS < SERIAL.load(Ordering::Relaxed)
    }

    fn index(self) -> usize {
        self.0 & ((1 << INDEX_BITS) - 1)
    }
}

/// The live objects of one kind.
pub struct Table<T>(RwLock<Slab<(Handle, T)>>);

impl<T: Clone> Table<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(Slab::new()))
    }

    pub fn insert(&self, value: T) -> Handle {
        self.insert_with(|_| value)
    }

    pub fn insert_with(&self, make: impl FnOnce(Handle) -> T) -> Handle {
        // Relaxed: see `SERIAL`.
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let mut slab = write(&self.0);
        let handle = Handle(MARK | serial << INDEX_BITS | slab.vacant_key());
        slab.insert((handle, make(handle)));
        handle
    }

    #[inline]
    pub fn get(&self, handle: Handle) -> Option<T> {
        let slab = read(&self.0);
        slab.get(handle.index()).filter(|entry| entry.0 == handle).map(|entry| entry.1.clone())
    }

    pub fn remove(&self, handle: Handle) -> Option<T> {
        let mut slab = write(&self.0);
        slab.get(handle.index()).filter(|entry| entry.0 == handle)?;
        Some(slab.remove(handle.index()).1)
    }

    /// Those that `is_wanted`, which must take no lock.
    pub fn select(&self, is_wanted: impl Fn(&T) -> bool) -> Vec<T> {
        let slab = read(&self.0);
        slab.iter().map(|(_, entry)| &entry.1).filter(|value| is_wanted(value)).cloned().collect()
    }

    pub fn take_all(&self) -> Vec<T> {
        write(&self.0).drain().map(|entry| entry.1).collect()
    }
}

// A panic is reported by the call that it ends, so poisoning has nothing more to tell.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

pub fn write<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}
