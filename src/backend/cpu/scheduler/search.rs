//! How workers and helping threads find work, and when they give up.

use std::sync::atomic::Ordering;

use super::{HeldQueue, SlotGuard};
use crate::backend::cpu::Cpu;
use crate::backend::cpu::processor::Ending;
use crate::backend::{Client, Launch, UserCode, WaitTarget};
use crate::backoff::{Backoff, SPIN_NANOS};
use crate::queue::Ring;

/// How long to keep looking with empty queues: the gap between a user's launches.
pub(super) const IDLE_NANOS: u64 = 150_000;
/// How long to keep looking while a launch is running, since it will likely unblock a lane.
const BUSY_NANOS: u64 = 1_500_000;
/// How long a helping thread looks while every slot is taken, which may mean every core.
const CROWDED_NANOS: u64 = 30_000;

/// Something that a thread could run, on the `_`th opened queue.
#[derive(Clone, Copy)]
pub(in crate::backend::cpu) enum Work {
    Queue(usize),
    Groups(usize),
}

impl Work {
    /// Where to look first after this work. The last to leave a split has unblocked its queue, and
    /// whatever follows the dispatch would otherwise wait while the thread does another's.
    fn next_search(self, ending: Ending) -> usize {
        match self {
            Self::Groups(nth) if ending != Ending::TimeIsUp => nth,
            Self::Groups(nth) | Self::Queue(nth) => nth + 1,
        }
    }
}

impl Cpu {
    /// The work on the `nth` opened queue, and the launch that it probably belongs to.
    #[inline(always)]
    pub(super) fn work_on(&self, nth: usize) -> Option<(Work, &Launch)> {
        let (queue, ring) = self.queues.nth_opened(nth);
        // SAFETY: launches last as long as the device, and a published packet has one.
        let launch = unsafe { &*ring.next_owner()? };
        let consumer = &self.consumers[queue];
        if consumer.is_runnable() {
            return Some((Work::Queue(nth), launch));
        }
        consumer.split.has_groups().then_some((Work::Groups(nth), launch))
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
                    self.consumers[self.queues.nth_opened(nth).0].split.helpers_wanted()
                }
            };
        }
        count
    }

    /// Whether the thread in `slot` should leave `launch`, since another stream has no thread.
    pub(in crate::backend::cpu) fn owes_a_turn(&self, slot: usize, launch: &Launch) -> bool {
        let is_unattended = |work| match work {
            Work::Queue(_) => true,
            Work::Groups(nth) => self.consumers[self.queues.nth_opened(nth).0].split.is_deserted(),
        };
        let mut all = (0..self.queues.opened_count()).filter_map(|nth| self.work_on(nth));
        // Leaving the overflow slot would free no other.
        slot < self.slots.len()
            && self.slots.spare() == 0
            && all.any(|(work, other)| other.stream() != launch.stream() && is_unattended(work))
    }

    fn patience(&self) -> u64 {
        let is_busy = |(_, ring): (usize, &Ring<Launch>)| ring.next_owner().is_some();
        if self.queues.opened().any(is_busy) { BUSY_NANOS } else { IDLE_NANOS }
    }

    /// Takes `work` and runs it, unless another thread is quicker.
    pub(super) fn attempt(
        &self,
        client: &dyn Client,
        slot: usize,
        work: Work,
        target: Option<&WaitTarget<'_>>,
    ) -> Option<Ending> {
        let (Work::Queue(nth) | Work::Groups(nth)) = work;
        let (queue, ring) = self.queues.nth_opened(nth);
        let consumer = &self.consumers[queue];
        let stop_searching = || {
            self.slots.set_searching(slot, false);
            self.notify();
        };
        let (ending, _guard) = match work {
            Work::Queue(_) => {
                let mut guard = consumer.try_lock()?;
                stop_searching();
                (self.drain(client, slot, &mut guard, target), Some(guard))
            }
            Work::Groups(_) => {
                let batch = consumer.split.take(self.slots.len(), slot)?;
                stop_searching();
                (self.run_split(client, &consumer.split, ring, (slot, batch)), None)
            }
        };
        // Before the guard is dropped, or a producer would wake another worker for the next packet.
        self.slots.set_searching(slot, target.is_none());
        Some(ending)
    }

    /// A worker's time awake.
    pub(super) fn serve(&self, client: &dyn Client, slot: SlotGuard<'_>) {
        let _inside = UserCode::enter();
        let (mut backoff, mut from) = (Backoff::default(), 0);
        loop {
            if let Some(work) = self.find(from, |_| true) {
                if let Some(ending) = self.attempt(client, slot.index, work, None) {
                    (backoff, from) = (Backoff::default(), work.next_search(ending));
                }
                continue;
            }
            // Relaxed, with no partner: it is a hint.
            let is_crowded = &self.is_crowded;
            if self.slots.is_stopping()
                || is_crowded.load(Ordering::Relaxed) && is_crowded.swap(false, Ordering::Relaxed)
            {
                break;
            }
            let nanos = backoff.pause();
            // One core is left for the thread that will submit the next launch.
            let is_spare = || slot.index == 0 && self.slots.all_searching();
            if nanos > SPIN_NANOS && is_spare() || nanos > IDLE_NANOS && nanos > self.patience() {
                break;
            }
        }
        self.slots.set_searching(slot.index, false);
        drop(slot);
        client.idle();
    }

    /// A helping thread's time awake, if it holds no queue.
    pub(in crate::backend::cpu) fn help_any(&self, client: &dyn Client, target: &WaitTarget<'_>) {
        if self.may_help() {
            let (_inside, _floats) = (UserCode::enter(), self.floats_for_helper());
            self.help_from(client, target, None, Ending::Stalled);
        }
    }

    /// Runs what `target` needs. `ending` is how the thread's last drain ended.
    #[inline(never)]
    fn help_from<'a>(
        &'a self,
        client: &dyn Client,
        target: &WaitTarget<'_>,
        mut slot: Option<SlotGuard<'a>>,
        mut ending: Ending,
    ) {
        let (mut backoff, mut from) = (Backoff::default(), 0);
        let others_wait =
            || self.slots.spare() == 0 && self.find(0, |l| !l.serves(target)).is_some();
        while !target.is_reached() {
            if ending == Ending::TimeIsUp && others_wait() {
                return;
            }
            let found = self.find(from, |l| l.serves(target));
            if let Some(work) = found {
                slot = slot.or_else(|| self.acquire_slot());
                if let Some(slot) = &slot {
                    if let Some(ended) = self.attempt(client, slot.index, work, Some(target)) {
                        (backoff, from) = (Backoff::default(), work.next_search(ended));
                        ending = ended;
                    }
                    continue;
                }
            }
            match slot {
                Some(_) if others_wait() => slot = None,
                // It has let go of a queue, or taken a waking worker's slot, and may have left
                // work behind.
                Some(_) if !backoff.has_paused() => self.notify(),
                // Relaxed: see `serve`.
                None if !backoff.has_paused() && !self.slots.any_free() => {
                    self.is_crowded.store(true, Ordering::Relaxed);
                }
                _ => {}
            }
            let nanos = backoff.pause();
            let is_crowding = || slot.is_none() && !self.slots.any_free();
            // Its work waits for a busy worker's turn, and a yield would give that a time slice.
            let is_queued = || found.is_some() && !self.slots.has_idle_worker();
            if nanos > SPIN_NANOS / 2 && is_queued()
                || nanos > CROWDED_NANOS && is_crowding()
                || nanos > IDLE_NANOS && nanos > self.patience()
            {
                return;
            }
        }
    }
}

impl HeldQueue<'_> {
    /// Drains the queue, helps with whatever else `target` needs, and returns when sleeping is
    /// better.
    #[inline(never)]
    pub fn help(self, client: &dyn Client, target: &WaitTarget<'_>) {
        let Self { slot, mut queue } = self;
        let (_inside, _floats) = (UserCode::enter(), slot.cpu.floats_for_helper());
        let ending = slot.cpu.drain(client, slot.index, &mut queue, Some(target));
        drop(queue);
        if !target.is_reached() {
            slot.cpu.help_from(client, target, Some(slot), ending);
        }
    }
}
