//! Who may run packets, and why no wake-up is lost.
//!
//! There is one *slot* for each worker, and a thread runs packets from a slot. A slot is
//!
//! - *free* while its worker sleeps and nobody uses it;
//! - *unparking* from when its worker is told to wake until a thread claims it;
//! - *taken* by its worker, or by a *helping thread*: a user's thread that runs what it waits for.
//!
//! When all are taken, a helping thread may go on in the *overflow* slot: it has a core anyway, and
//! handing the work over would only add switches. Each such thread keeps one free slot's worker
//! asleep.
//!
//! Two things can leave work unattended beside a free slot: making work runnable, and ceasing to
//! look for it. Whoever does either then calls [`Slots::notify`], which fences and looks at both
//! the work and the slots. Of two such threads, the one whose fence comes second sees the other's
//! change. A thread that is about to run the work itself may put its call off, but makes it before
//! it sleeps or returns.
//!
//! A worker sleeps on its slot's state, as a futex. The system puts it to sleep only if the state
//! is still what it last saw, and whoever makes the slot unparking wakes it afterwards.

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicBool, AtomicU32, AtomicUsize, Ordering, fence, wait, wake_one};

const FREE: u32 = 0;
const UNPARKING: u32 = 1;
const TAKEN: u32 = 2;
/// Only ends a worker's sleep. A worker that was awake may overwrite it.
const STOPPED: u32 = 3;

/// Two, so that a wake-up spreads as a tree.
const UNPARKED_AT_ONCE: usize = 2;

/// Slots guard no data, so all their orderings are relaxed. The fences in `notify` and `stop` are
/// the partners of every store here.
pub(crate) struct Slots {
    /// Seldom written, so they share cache lines.
    states: Box<[AtomicU32]>,
    /// Whether the worker in each slot is looking for work.
    searching: Box<[CachePadded<AtomicBool>]>,
    /// How many threads are in the overflow slot.
    overflow: AtomicUsize,
    is_stopping: AtomicBool,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self {
            states: (0..count).map(|_| AtomicU32::new(FREE)).collect(),
            searching: (0..count).map(|_| CachePadded::new(AtomicBool::new(false))).collect(),
            overflow: AtomicUsize::new(0),
            is_stopping: AtomicBool::new(false),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.states.len()
    }

    #[inline]
    fn is(&self, slot: usize, state: u32) -> bool {
        self.states[slot].load(Ordering::Relaxed) == state
    }

    #[inline]
    fn change(&self, slot: usize, from: u32, to: u32) -> bool {
        let swap =
            || self.states[slot].compare_exchange(from, to, Ordering::Relaxed, Ordering::Relaxed);
        self.is(slot, from) && swap().is_ok()
    }

    #[inline]
    pub fn any_free(&self) -> bool {
        self.states.iter().any(|state| state.load(Ordering::Relaxed) == FREE)
    }

    /// How many workers could be unparked.
    pub fn spare(&self) -> usize {
        let free = (0..self.len()).filter(|&slot| self.is(slot, FREE)).count();
        free.saturating_sub(self.overflow.load(Ordering::Relaxed))
    }

    /// Takes a slot for a helping thread, if need be from a worker that is still waking.
    /// The caller must then `notify`, as that worker would have.
    #[inline]
    pub fn acquire(&self) -> Option<usize> {
        self.acquire_free()
            .or_else(|| (0..self.len()).find(|&slot| self.change(slot, UNPARKING, TAKEN)))
    }

    /// Takes a slot that nobody was counting on, so the caller need not `notify`.
    #[inline]
    pub fn acquire_free(&self) -> Option<usize> {
        self.states.iter().position(|state| {
            state.load(Ordering::Relaxed) == FREE
                && state.compare_exchange(FREE, TAKEN, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        })
    }

    /// Enters the overflow slot, whose number is one past the last.
    pub fn acquire_overflow(&self) -> usize {
        self.overflow.fetch_add(1, Ordering::Relaxed);
        self.len()
    }

    /// Takes a worker's own slot, if that is unparking. The worker is then searching.
    pub fn claim(&self, slot: usize) -> bool {
        let is_claimed = self.change(slot, UNPARKING, TAKEN);
        if is_claimed {
            self.set_searching(slot, true);
        }
        is_claimed
    }

    /// Puts a worker to sleep until it has claimed its slot. Returns false if it is to end instead.
    pub fn park(&self, slot: usize) -> bool {
        loop {
            let seen = self.states[slot].load(Ordering::Relaxed);
            if seen == STOPPED || self.is_stopping() {
                return false;
            }
            if seen != UNPARKING {
                wait(&self.states[slot], seen);
            } else if self.claim(slot) {
                return true;
            }
        }
    }

    /// Ends every worker's `park`, now or later. No helping thread has a slot, or will take one.
    ///
    /// A worker that is awake overwrites `STOPPED` when it frees its slot. But its fence in
    /// `notify` then comes after the one here, so it sees the flag.
    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        // SeqCst: pairs with the fence in `notify`.
        fence(Ordering::SeqCst);
        for state in &self.states {
            state.swap(STOPPED, Ordering::Relaxed);
            wake_one(state);
        }
    }

    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    /// After clearing this, the worker must `notify`.
    #[inline]
    pub fn set_searching(&self, slot: usize, is_searching: bool) {
        self.searching.get(slot).inspect(|flag| flag.store(is_searching, Ordering::Relaxed));
    }

    fn is_searching(&self, slot: usize) -> bool {
        self.searching[slot].load(Ordering::Relaxed)
    }

    /// Whether work that is runnable will get a worker, once somebody has called `notify`.
    pub fn has_idle_worker(&self) -> bool {
        self.spare() > 0 || (0..self.len()).any(|s| self.is(s, UNPARKING) || self.is_searching(s))
    }

    pub fn all_searching(&self) -> bool {
        (0..self.len()).all(|slot| self.is_searching(slot))
    }

    /// Frees a slot that is not marked as searching. The caller must then `notify`.
    #[inline]
    pub fn release(&self, slot: usize) {
        match self.states.get(slot) {
            Some(state) => state.store(FREE, Ordering::Relaxed),
            None => _ = self.overflow.fetch_sub(1, Ordering::Relaxed),
        }
    }

    /// Unparks workers if there is more work, by `count_work`, than workers on their way to it.
    /// `before_waking` gets the slot of each.
    #[inline]
    pub fn notify(&self, count_work: impl FnOnce() -> usize, before_waking: impl Fn(usize)) {
        // SeqCst: pairs with the same fence in other threads.
        fence(Ordering::SeqCst);
        self.notify_unfenced(count_work, before_waking);
    }

    /// May miss a worker that is just falling asleep, so the caller must `notify` before it stops.
    #[inline]
    pub fn notify_unfenced(
        &self,
        count_work: impl FnOnce() -> usize,
        before_waking: impl Fn(usize),
    ) {
        let work = if self.any_free() { count_work() } else { 0 };
        if work > 0 {
            self.unpark(work, before_waking);
        }
    }

    #[inline(never)]
    fn unpark(&self, work: usize, before_waking: impl Fn(usize)) {
        let slots = 0..self.len();
        let coming = slots.clone().filter(|&s| self.is(s, UNPARKING) || self.is_searching(s));
        let wanted = self.spare().min(work - coming.take(work).count());
        // From the last slot down, as helping threads acquire from the first up.
        let chosen = slots.rev().filter(|&slot| self.change(slot, FREE, UNPARKING));
        for slot in chosen.take(wanted.min(UNPARKED_AT_ONCE)) {
            before_waking(slot);
            wake_one(&self.states[slot]);
        }
    }
}
