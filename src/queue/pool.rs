use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Ring;

/// A device's queues. A ring gets its memory when it is first used.
pub(crate) struct QueuePool<O> {
    rings: Box<[OnceLock<Ring<O>>]>,
    /// The queues that have a ring, oldest first, so that a search skips the others.
    opened: Box<[AtomicUsize]>,
    opened_count: AtomicUsize,
    ring_size: usize,
}

impl<O> QueuePool<O> {
    pub fn new(queues: usize, ring_size: usize) -> Self {
        Self {
            rings: (0..queues).map(|_| OnceLock::new()).collect(),
            opened: (0..queues).map(|_| AtomicUsize::new(0)).collect(),
            opened_count: AtomicUsize::new(0),
            ring_size,
        }
    }

    /// A pool of these rings, none of which is smaller than `ring_size`.
    pub fn of(rings: Vec<Ring<O>>, ring_size: usize) -> Self {
        Self {
            opened: (0..rings.len()).map(AtomicUsize::new).collect(),
            opened_count: AtomicUsize::new(rings.len()),
            rings: rings.into_iter().map(OnceLock::from).collect(),
            ring_size,
        }
    }

    pub fn ring_size(&self) -> usize {
        self.ring_size
    }

    pub fn len(&self) -> usize {
        self.rings.len()
    }

    /// The queue of lane `lane`, in a launch whose first lane is on `home`.
    #[inline]
    pub fn of_lane(&self, home: usize, lane: usize) -> usize {
        let queue = home + lane;
        if queue < self.len() { queue } else { queue - self.len() }
    }

    /// The ring of `queue`, made if need be. One thread at a time may call this.
    #[inline(always)]
    pub fn open(&self, queue: usize) -> &Ring<O> {
        self.get(queue).unwrap_or_else(|| self.make(queue))
    }

    #[cold]
    fn make(&self, queue: usize) -> &Ring<O> {
        let ring = self.rings[queue].get_or_init(|| Ring::new(self.ring_size));
        let count = self.opened_count();
        self.opened[count].store(queue, Ordering::Relaxed);
        // Release: pairs with `opened_count`, and covers the ring and the entry above.
        self.opened_count.store(count + 1, Ordering::Release);
        ring
    }

    #[inline(always)]
    pub fn get(&self, queue: usize) -> Option<&Ring<O>> {
        self.rings[queue].get()
    }

    #[inline]
    pub fn opened_count(&self) -> usize {
        // Acquire: pairs with `make`.
        self.opened_count.load(Ordering::Acquire)
    }

    /// The `nth` queue that was opened, below `opened_count`.
    #[inline]
    pub fn nth_opened(&self, nth: usize) -> (usize, &Ring<O>) {
        // Relaxed: covered by `opened_count`.
        let queue = self.opened[nth].load(Ordering::Relaxed);
        (queue, self.get(queue).expect("it was opened"))
    }

    #[inline]
    pub fn opened(&self) -> impl Iterator<Item = (usize, &Ring<O>)> {
        (0..self.opened_count()).map(|nth| self.nth_opened(nth))
    }
}
