//! Locks with ranks. A thread takes them in the order of [`Rank`], which debug builds check.
//!
//! A panic is reported by the call that it ends, so poisoning is ignored.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::{MutexGuard, PoisonError, RwLockReadGuard, RwLockWriteGuard};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    Captures,
    Exec,
    /// The only rank that nests: a graph is locked before its children and its new copies.
    Graph,
    /// Held by a launch of a graph that allocates or frees.
    GraphLaunch,
    Binary,
    /// The reserved addresses.
    VirtualMemory,
    Pool,
    GraphMemory,
    /// Guards a few fields, and covers no other lock but the tables below.
    Field,
    Addresses,
    Handles,
}

thread_local! {
    /// A bit for each rank that this thread holds.
    static HELD: Cell<u32> = const { Cell::new(0) };
}

/// Checks that the thread holds no lock, as it must before it waits for work or enters the loader.
#[track_caller]
pub fn assert_unlocked() {
    debug_assert!(HELD.get() == 0, "locks of the ranks {:#b} are held", HELD.get());
}

pub struct Guard<G> {
    inner: G,
    /// The bit of `HELD` that this guard set, if any.
    bit: u32,
}

impl<G> Guard<G> {
    #[inline]
    #[track_caller]
    fn new(rank: Rank, acquire: impl FnOnce() -> std::sync::LockResult<G>) -> Self {
        let mut bit = 0;
        if cfg!(debug_assertions) {
            let (held, first_later) = (HELD.get(), rank as u32 + u32::from(rank == Rank::Graph));
            assert!(held >> first_later == 0, "{rank:?} is locked after the ranks {held:#b}");
            bit = 1 << rank as u32 & !held;
            HELD.set(held | bit);
        }
        Self { inner: acquire().unwrap_or_else(PoisonError::into_inner), bit }
    }
}

impl<G> Drop for Guard<G> {
    #[inline]
    fn drop(&mut self) {
        if cfg!(debug_assertions) {
            HELD.set(HELD.get() & !self.bit);
        }
    }
}

impl<G: Deref> Deref for Guard<G> {
    type Target = G::Target;

    fn deref(&self) -> &G::Target {
        &self.inner
    }
}

impl<G: DerefMut> DerefMut for Guard<G> {
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.inner
    }
}

pub type Locked<'a, T> = Guard<MutexGuard<'a, T>>;

pub struct Mutex<T>(Rank, std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(rank: Rank, value: T) -> Self {
        Self(rank, std::sync::Mutex::new(value))
    }

    #[inline]
    #[track_caller]
    pub fn lock(&self) -> Locked<'_, T> {
        Guard::new(self.0, || self.1.lock())
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(Rank::Field, T::default())
    }
}

pub struct RwLock<T>(Rank, std::sync::RwLock<T>);

impl<T> RwLock<T> {
    pub const fn new(rank: Rank, value: T) -> Self {
        Self(rank, std::sync::RwLock::new(value))
    }

    #[inline]
    #[track_caller]
    pub fn read(&self) -> Guard<RwLockReadGuard<'_, T>> {
        Guard::new(self.0, || self.1.read())
    }

    #[track_caller]
    pub fn write(&self) -> Guard<RwLockWriteGuard<'_, T>> {
        Guard::new(self.0, || self.1.write())
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::*;

    fn nest(ranks: &[Rank]) {
        let Some((&first, rest)) = ranks.split_first() else { return };
        let mutex = Mutex::new(first, ());
        let _held = mutex.lock();
        nest(rest);
    }

    #[test]
    fn ranks_rise_and_only_graphs_nest() {
        nest(&[Rank::Exec, Rank::Graph, Rank::Graph, Rank::Handles]);
        for wrong in [[Rank::Graph, Rank::Exec], [Rank::Pool, Rank::Pool]] {
            assert!(std::panic::catch_unwind(|| nest(&wrong)).is_err());
        }
        assert_unlocked();
    }
}
