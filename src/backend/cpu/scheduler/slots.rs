//! Who may run packets, and why no wake-up is lost.
//!
//! There is one *place* for each worker. A thread runs packets only from a place: worker `n` from
//! place `n`, and a waiting thread from any whose worker is asleep.
//!
//! When all are taken, a waiting thread may run its own work as a *guest*: it has a core anyway, and
//! handing the work over would only add switches. Each guest keeps one free place from being called.
//!
//! Two things can leave work unattended beside a free place: making work runnable, and ceasing
//! to look for it. Whoever does either then calls [`Places::offer`], which fences and looks at
//! both. Of two such threads, the one whose fence comes second sees the other's change. A thread that is
//! about to run the work itself may put its offer off, but makes it before it sleeps or returns.

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicBool, AtomicU8, AtomicUsize, Ordering, fence};

const FREE: u8 = 0;
/// Its worker is waking up.
const CALLED: u8 = 1;
const TAKEN: u8 = 2;

/// Two, so that a wake-up spreads as a tree.
const CALLS_AT_ONCE: usize = 2;

pub(crate) struct Places {
    /// Seldom written, so they share cache lines.
    states: Box<[AtomicU8]>,
    /// Whether the worker in each place is looking for work.
    searching: Box<[CachePadded<AtomicBool>]>,
    guests: AtomicUsize,
}

impl Places {
    pub fn new(count: usize) -> Self {
        Self {
            states: (0..count).map(|_| AtomicU8::new(FREE)).collect(),
            searching: (0..count).map(|_| CachePadded::new(AtomicBool::new(false))).collect(),
            guests: AtomicUsize::new(0),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.states.len()
    }

    // Places guard no data, so their own orderings are relaxed. The fence in `offer` is the partner
    // of every store here.
    #[inline]
    fn is(&self, place: usize, state: u8) -> bool {
        self.states[place].load(Ordering::Relaxed) == state
    }

    #[inline]
    fn change(&self, place: usize, from: u8, to: u8) -> bool {
        let swap =
            || self.states[place].compare_exchange(from, to, Ordering::Relaxed, Ordering::Relaxed);
        self.is(place, from) && swap().is_ok()
    }

    #[inline]
    pub fn any_free(&self) -> bool {
        self.states.iter().any(|state| state.load(Ordering::Relaxed) == FREE)
    }

    /// How many workers could be called.
    pub fn spare(&self) -> usize {
        let free = (0..self.len()).filter(|&place| self.is(place, FREE)).count();
        free.saturating_sub(self.guests.load(Ordering::Relaxed))
    }

    /// Takes a place for a waiting thread, if need be from a worker that is still waking.
    /// The caller must then `offer`, as that worker would have.
    #[inline]
    pub fn borrow(&self) -> Option<usize> {
        self.borrow_free()
            .or_else(|| (0..self.len()).find(|&place| self.change(place, CALLED, TAKEN)))
    }

    /// Takes a place that nobody was counting on, so the caller owes no `offer`.
    #[inline]
    pub fn borrow_free(&self) -> Option<usize> {
        self.states.iter().position(|state| {
            state.load(Ordering::Relaxed) == FREE
                && state.compare_exchange(FREE, TAKEN, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        })
    }

    /// The place of every guest, which is one past the last.
    pub fn admit_guest(&self) -> usize {
        self.guests.fetch_add(1, Ordering::Relaxed);
        self.len()
    }

    /// Takes worker `place`'s own place, if it has been called to it. The worker is then searching.
    pub fn answer(&self, place: usize) -> bool {
        let is_called = self.change(place, CALLED, TAKEN);
        if is_called {
            self.set_searching(place, true);
        }
        is_called
    }

    /// After clearing this, the worker must `offer`.
    #[inline]
    pub fn set_searching(&self, place: usize, is_searching: bool) {
        self.searching.get(place).inspect(|flag| flag.store(is_searching, Ordering::Relaxed));
    }

    fn is_searching(&self, place: usize) -> bool {
        self.searching[place].load(Ordering::Relaxed)
    }

    pub fn all_searching(&self) -> bool {
        (0..self.len()).all(|place| self.is_searching(place))
    }

    /// Frees a place that is not marked as searching. The caller must then `offer`.
    #[inline]
    pub fn leave(&self, place: usize) {
        match self.states.get(place) {
            Some(state) => state.store(FREE, Ordering::Relaxed),
            None => _ = self.guests.fetch_sub(1, Ordering::Relaxed),
        }
    }

    /// Wakes workers if there is more work, by `count_work`, than workers on their way to it.
    #[inline]
    pub fn offer(&self, count_work: impl FnOnce() -> usize, wake: impl Fn(usize)) {
        // SeqCst: pairs with the same fence in other threads.
        fence(Ordering::SeqCst);
        self.offer_unfenced(count_work, wake);
    }

    /// May miss a worker that is just falling asleep, so the caller must `offer` before it stops.
    #[inline]
    pub fn offer_unfenced(&self, count_work: impl FnOnce() -> usize, wake: impl Fn(usize)) {
        let work = if self.any_free() { count_work() } else { 0 };
        if work > 0 {
            self.call(work, wake);
        }
    }

    #[inline(never)]
    fn call(&self, work: usize, wake: impl Fn(usize)) {
        let places = 0..self.len();
        let coming = places.clone().filter(|&p| self.is(p, CALLED) || self.is_searching(p));
        let wanted = self.spare().min(work - coming.take(work).count());
        // From the last place down, as waiting threads borrow from the first up.
        let called = places.rev().filter(|&place| self.change(place, FREE, CALLED));
        called.take(wanted.min(CALLS_AT_ONCE)).for_each(wake);
    }
}
