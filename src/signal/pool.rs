use std::sync::Arc;
use std::vec::Drain;

use super::{SignalLease, SignalRef, SignalStore};
use crate::error::Result;

/// The signals that order the lanes of launches in flight. It doubles up to its cap.
pub(crate) struct SignalPool {
    store: Arc<SignalStore>,
    leases: Vec<SignalLease>,
    /// All at 1.
    free: Vec<SignalRef>,
    size: usize,
    cap: usize,
    peak: usize,
}

impl SignalPool {
    pub fn new(store: Arc<SignalStore>, first_size: usize, cap: usize) -> Result<Self> {
        let mut pool = Self { store, leases: Vec::new(), free: Vec::new(), size: 0, cap, peak: 0 };
        pool.grow_to(first_size)?;
        Ok(pool)
    }

    fn grow_to(&mut self, size: usize) -> Result<()> {
        let lease = self.store.lease(size - self.size)?;
        self.free.reserve_exact(size - self.free.len());
        self.give_back(lease.iter().copied());
        self.leases.push(lease);
        self.size = size;
        Ok(())
    }

    /// Whether `count` signals can be taken without growing.
    pub fn has_free(&self, count: usize) -> bool {
        count <= self.free.len()
    }

    /// Takes `count` signals, each at 1, or none if that would pass the cap.
    pub fn take(&mut self, count: usize) -> Result<Option<Drain<'_, SignalRef>>> {
        let live = self.live() + count;
        if live > self.cap {
            return Ok(None);
        }
        if live > self.size {
            self.grow_to(live.max(2 * self.size).min(self.cap))?;
        }
        self.peak = self.peak.max(live);
        let first = self.free.len() - count;
        Ok(Some(self.free.drain(first..)))
    }

    /// Recycles signals whose last waiter has passed.
    pub fn give_back(&mut self, signals: impl Iterator<Item = SignalRef>) {
        self.free.extend(signals.inspect(|signal| signal.store(1)));
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn live(&self) -> usize {
        self.size - self.free.len()
    }

    pub fn peak(&self) -> usize {
        self.peak
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grows_to_its_cap_and_recycles() {
        let mut pool = SignalPool::new(SignalStore::new(None), 64, 4094).unwrap();
        assert_eq!(pool.size(), 64);
        let mut held: Vec<_> = pool.take(65).unwrap().unwrap().collect();
        assert_eq!(pool.size(), 128);
        held.extend(pool.take(4094 - 65).unwrap().unwrap());
        assert!(pool.take(1).unwrap().is_none());

        held[0].store(0);
        let handle = held[0].handle();
        pool.give_back(held.drain(..1));
        let again = pool.take(1).unwrap().unwrap().next().unwrap();
        assert_eq!((again.handle(), again.load()), (handle, 1));
        assert_eq!((pool.size(), pool.live(), pool.peak()), (4094, 4094, 4094));
    }
}
