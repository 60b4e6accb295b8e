//! How workers and waiting threads find work, and when they give up.

use std::sync::atomic::Ordering;

use crate::backend::cpu::Cpu;
use crate::backend::cpu::processor::Ending;
use crate::backend::{Client, Hold, Launch, UserCode, WaitTarget};
use crate::clock;
use crate::queue::Ring;

/// Spinning covers a hand-over between two running threads. After it, a thread yields.
const SPIN_NANOS: u64 = 4_000;
/// How long to keep looking with empty queues: the gap between a user's launches.
const IDLE_NANOS: u64 = 150_000;
/// How long to keep looking while a launch is running, since it will likely unblock a lane.
const BUSY_NANOS: u64 = 1_500_000;
/// How long a waiting thread looks while every place is taken, which may mean every core.
const CROWDED_NANOS: u64 = 30_000;

/// Something that a thread could run, on the `_`th opened queue.
#[derive(Clone, Copy)]
pub(in crate::backend::cpu) enum Work {
    Queue(usize),
    Groups(usize),
}

/// The time that a thread has spent finding nothing.
#[derive(Default)]
struct Idleness {
    since: Option<u64>,
}

impl Idleness {
    /// Pauses a moment, and returns the nanoseconds so far.
    fn pause(&mut self) -> u64 {
        let nanos = clock::nanos_since(*self.since.get_or_insert_with(clock::ticks));
        if nanos < SPIN_NANOS {
            std::hint::spin_loop();
        } else {
            std::thread::yield_now();
        }
        nanos
    }
}

impl Cpu {
    /// The work on the `nth` opened queue, and the launch that it probably belongs to.
    #[inline(always)]
    fn work_on(&self, nth: usize) -> Option<(Work, &Launch)> {
        let (queue, ring) = self.queues.nth_opened(nth);
        // SAFETY: launches last as long as the device, and a published packet has one.
        let launch = unsafe { &*ring.next_owner()? };
        let consumer = &self.consumers[queue];
        if consumer.is_open() {
            return Some((Work::Queue(nth), launch));
        }
        consumer.share.has_groups().then_some((Work::Groups(nth), launch))
    }

    /// The first work from the `from`th opened queue on whose launch is `wanted`.
    #[inline]
    pub(in crate::backend::cpu) fn find(
        &self,
        from: usize,
        wanted: impl Fn(&Launch) -> bool,
    ) -> Option<Work> {
        let count = self.queues.opened_count();
        let mut all = (from..count).chain(0..from.min(count)).filter_map(|nth| self.work_on(nth));
        all.find(|(_, launch)| wanted(launch)).map(|(work, _)| work)
    }

    /// How many more threads could be busy.
    #[inline(always)]
    pub(in crate::backend::cpu) fn count_work(&self) -> usize {
        let mut count = 0;
        for nth in 0..self.queues.opened_count() {
            count += match self.work_on(nth) {
                None => 0,
                Some((Work::Queue(_), _)) => 1,
                Some((Work::Groups(_), _)) => {
                    self.consumers[self.queues.nth_opened(nth).0].share.helpers_wanted()
                }
            };
        }
        count
    }

    fn patience(&self) -> u64 {
        let is_busy = |(_, ring): (usize, &Ring<Launch>)| ring.next_owner().is_some();
        if self.queues.opened().any(is_busy) { BUSY_NANOS } else { IDLE_NANOS }
    }

    #[inline]
    pub(in crate::backend::cpu) fn leave(&self, place: usize) {
        self.places.leave(place);
        self.offer();
    }

    /// Takes `work` and runs it, unless another thread is quicker.
    fn attempt(
        &self,
        client: &dyn Client,
        place: usize,
        work: Work,
        goal: Option<&WaitTarget<'_>>,
    ) -> Option<Ending> {
        let (Work::Queue(nth) | Work::Groups(nth)) = work;
        let (queue, ring) = self.queues.nth_opened(nth);
        let consumer = &self.consumers[queue];
        let batch = match work {
            Work::Queue(_) => consumer.try_hold().then_some(None)?,
            Work::Groups(_) => Some(consumer.share.take(self.places.len(), place)?),
        };
        self.places.set_searching(place, false);
        self.offer();
        let ending = match batch {
            Some(batch) => {
                self.run_shared(client, &consumer.share, ring, (place, batch));
                Ending::Stalled
            }
            // SAFETY: the queue was just taken.
            None => unsafe { self.take_turn(client, place, queue, goal) },
        };
        // Before the release, or a producer would wake another worker for the next packet.
        self.places.set_searching(place, goal.is_none());
        if let Work::Queue(_) = work {
            consumer.release();
        }
        Some(ending)
    }

    /// A worker's time awake.
    pub(in crate::backend::cpu) fn serve(&self, client: &dyn Client, place: usize) {
        let _inside = UserCode::enter();
        let (mut idleness, mut from) = (Idleness::default(), 0);
        loop {
            if let Some(work @ (Work::Queue(nth) | Work::Groups(nth))) = self.find(from, |_| true) {
                if self.attempt(client, place, work, None).is_some() {
                    (idleness, from) = (Idleness::default(), nth + 1);
                }
                continue;
            }
            // Relaxed, with no partner: both are hints.
            let is_crowded = &self.is_crowded;
            if self.is_stopping.load(Ordering::Relaxed)
                || is_crowded.load(Ordering::Relaxed) && is_crowded.swap(false, Ordering::Relaxed)
            {
                break;
            }
            let nanos = idleness.pause();
            // One core is left for the thread that will submit the next launch.
            let is_spare = || place == 0 && self.places.all_searching();
            if nanos > SPIN_NANOS && is_spare() || nanos > IDLE_NANOS && nanos > self.patience() {
                break;
            }
        }
        self.places.set_searching(place, false);
        self.leave(place);
        client.idle();
    }

    /// A waiting thread's time awake.
    #[inline]
    pub(in crate::backend::cpu) fn assist(
        &self,
        client: &dyn Client,
        goal: &WaitTarget<'_>,
        hold: Option<Hold>,
    ) {
        let _inside = UserCode::enter();
        let (mut place, mut ending) = (None, Ending::Stalled);
        if let Some(hold) = hold {
            let (held, queue) = hold.parts();
            // SAFETY: a hold is on its queue.
            ending = unsafe { self.take_turn(client, held, queue, Some(goal)) };
            self.consumers[queue].release();
            place = Some(held);
        }
        if !goal.is_reached() {
            self.pursue(client, goal, &mut place, ending);
        }
        if let Some(place) = place {
            self.leave(place);
        }
    }

    #[inline(never)]
    fn pursue(
        &self,
        client: &dyn Client,
        goal: &WaitTarget<'_>,
        place: &mut Option<usize>,
        mut ending: Ending,
    ) {
        let (mut idleness, mut from) = (Idleness::default(), 0);
        let others_wait =
            || self.places.spare() == 0 && self.find(0, |l| !l.serves(goal)).is_some();
        while !goal.is_reached() {
            if ending == Ending::TimeIsUp && others_wait() {
                return;
            }
            if let Some(work @ (Work::Queue(nth) | Work::Groups(nth))) =
                self.find(from, |l| l.serves(goal))
            {
                *place = place.or_else(|| self.seat());
                if let Some(place) = *place {
                    if let Some(ended) = self.attempt(client, place, work, Some(goal)) {
                        (idleness, from, ending) = (Idleness::default(), nth + 1, ended);
                    }
                    continue;
                }
            }
            match *place {
                Some(held) if others_wait() => {
                    *place = None;
                    self.leave(held);
                }
                // This thread has released a queue, or stolen a call, and may have left work
                // behind.
                Some(_) if idleness.since.is_none() => self.offer(),
                // Relaxed: see `serve`.
                None if idleness.since.is_none() && !self.places.any_free() => {
                    self.is_crowded.store(true, Ordering::Relaxed);
                }
                _ => {}
            }
            let nanos = idleness.pause();
            let is_crowding = || place.is_none() && !self.places.any_free();
            if nanos > CROWDED_NANOS && is_crowding()
                || nanos > IDLE_NANOS && nanos > self.patience()
            {
                return;
            }
        }
    }
}
