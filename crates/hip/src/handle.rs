//! C handles. They are numbers rather than addresses, so that any value can be checked.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use slab::Slab;

use crate::sync::{Rank, RwLock};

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

/// Never 0, and higher than all before it.
pub fn unique_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    // Relaxed, with no partner: only uniqueness matters.
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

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
        Self(RwLock::new(Rank::Handles, Slab::new()))
    }

    pub fn insert(&self, value: T) -> Handle {
        self.insert_entry(|_| value).0
    }

    /// For a value that keeps its own handle. Returns a clone of it.
    pub fn insert_with(&self, make: impl FnOnce(Handle) -> T) -> T {
        self.insert_entry(make).1
    }

    fn insert_entry(&self, make: impl FnOnce(Handle) -> T) -> (Handle, T) {
        // Relaxed: see `SERIAL`.
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let mut slab = self.0.write();
        let handle = Handle(MARK | serial << INDEX_BITS | slab.vacant_key());
        let value = make(handle);
        slab.insert((handle, value.clone()));
        (handle, value)
    }

    #[inline]
    pub fn get(&self, handle: Handle) -> Option<T> {
        let slab = self.0.read();
        slab.get(handle.index()).filter(|entry| entry.0 == handle).map(|entry| entry.1.clone())
    }

    pub fn remove(&self, handle: Handle) -> Option<T> {
        let mut slab = self.0.write();
        slab.get(handle.index()).filter(|entry| entry.0 == handle)?;
        Some(slab.remove(handle.index()).1)
    }

    /// Those that `is_wanted`, which must take no lock.
    pub fn select(&self, is_wanted: impl Fn(&T) -> bool) -> Vec<T> {
        let slab = self.0.read();
        slab.iter().map(|(_, entry)| &entry.1).filter(|value| is_wanted(value)).cloned().collect()
    }

    /// Removes those that `is_wanted`, which must take no lock. They are dropped after the table's lock.
    pub fn remove_all(&self, is_wanted: impl Fn(&T) -> bool) {
        let mut removed = Vec::new();
        self.0.write().retain(|_, (_, value)| {
            let goes = is_wanted(value);
            removed.extend(goes.then(|| value.clone()));
            !goes
        });
    }
}
