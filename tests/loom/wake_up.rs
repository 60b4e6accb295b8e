//! Work is never left unattended while a worker sleeps.
//!
//! The threads here use `Slots` and a ring as the CPU device does, and most end where it would
//! sleep. So afterwards the packet must have been seen, or a worker must have been woken for it. The
//! last models do sleep, and loom reports a deadlock if one never wakes.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use loom::thread;

use crate::aql::{Body, Packet, Scope};
use crate::ring::Ring;
use crate::slots::Slots;
use crate::sync::{Weaken, explore};

struct Cpu {
    slots: Slots,
    ring: Ring<()>,
    /// A bit for each worker that was woken. Loom does not see it, so it orders nothing.
    woken: AtomicUsize,
}

impl Cpu {
    fn asleep(workers: usize) -> Arc<Self> {
        Arc::new(Self { slots: Slots::new(workers), ring: Ring::new(1), woken: 0.into() })
    }

    fn notify(&self) {
        let count_work = || usize::from(self.ring.next_owner().is_some());
        self.slots.notify(count_work, |slot| _ = self.woken.fetch_or(1 << slot, SeqCst));
    }

    fn submit(&self) {
        let packet = Packet::new(Body::BarrierAnd([0; 5]), Scope::None);
        self.ring.reserve(1, ptr::null()).unwrap().publish(&packet);
        self.notify();
    }

    /// Unparks workers for work that is gone by the time they arrive.
    fn unpark_in_vain(&self, workers: usize) {
        self.slots.notify(|| workers, |_| {});
    }

    /// A worker's last look before it sleeps. Returns whether it found the packet.
    fn look_and_leave(&self, slot: usize) -> bool {
        self.ring.next_owner().is_some() || {
            self.slots.set_searching(slot, false);
            self.slots.release(slot);
            self.notify();
            false
        }
    }

    fn assert_attended(&self, was_seen: bool) {
        let is_coming = |slot| self.woken.load(SeqCst) >> slot & 1 == 1 && self.slots.claim(slot);
        assert!(was_seen || (0..self.slots.len()).any(is_coming), "a lost wake-up");
    }
}

fn spawn<T: 'static>(
    cpu: &Arc<Cpu>,
    body: impl FnOnce(&Cpu) -> T + 'static,
) -> thread::JoinHandle<T> {
    let cpu = Arc::clone(cpu);
    thread::spawn(move || body(&cpu))
}

/// Of all the `slots`, `awake` have a worker that is about to give up when a packet arrives.
fn workers_fall_asleep(slots: usize, awake: usize) {
    let cpu = Cpu::asleep(slots);
    cpu.unpark_in_vain(awake);
    let unparked: Vec<usize> = (0..slots).filter(|&slot| cpu.slots.claim(slot)).collect();
    assert_eq!(unparked.len(), awake);
    let workers: Vec<_> =
        unparked.into_iter().map(|slot| spawn(&cpu, move |cpu| cpu.look_and_leave(slot))).collect();
    cpu.submit();
    let seen: Vec<bool> = workers.into_iter().map(|worker| worker.join().unwrap()).collect();
    cpu.assert_attended(seen.contains(&true));
}

#[test]
fn a_packet_that_arrives_as_the_only_worker_falls_asleep_is_run() {
    explore(Weaken::Nothing, 4, || workers_fall_asleep(1, 1));
}

#[test]
#[should_panic(expected = "a lost wake-up")]
fn without_the_fence_the_wake_up_is_lost() {
    explore(Weaken::Fence, 4, || workers_fall_asleep(1, 1));
}

#[test]
fn a_sleeper_is_unparked_if_the_searching_worker_gives_up() {
    explore(Weaken::Nothing, 3, || workers_fall_asleep(2, 1));
}

#[test]
fn two_workers_do_not_each_leave_a_packet_to_the_other() {
    explore(Weaken::Nothing, 2, || workers_fall_asleep(2, 2));
}

/// A waiting thread takes the only slot, perhaps from its waking worker, and leaves again without
/// running the packet, which is another stream's.
fn a_helper_passes_through() {
    let cpu = Cpu::asleep(1);
    let helper = spawn(&cpu, |cpu| {
        if let Some(slot) = cpu.slots.acquire() {
            cpu.slots.release(slot);
            cpu.notify();
        }
    });
    spawn(&cpu, Cpu::submit).join().unwrap();
    helper.join().unwrap();
    cpu.assert_attended(false);
}

#[test]
fn a_helper_that_leaves_wakes_the_worker_whose_slot_it_had() {
    explore(Weaken::Nothing, 4, a_helper_passes_through);
}

#[test]
fn a_slot_that_an_overflowing_helper_kept_free_is_unparked_when_it_leaves() {
    explore(Weaken::Nothing, 3, || {
        let cpu = Cpu::asleep(1);
        let taken = [cpu.slots.acquire().unwrap(), cpu.slots.acquire_overflow()];
        let leaving = taken.map(|slot| {
            spawn(&cpu, move |cpu| {
                cpu.slots.release(slot);
                cpu.notify();
            })
        });
        cpu.submit();
        leaving.into_iter().for_each(|thread| thread.join().unwrap());
        cpu.assert_attended(false);
    });
}

#[test]
fn a_slot_goes_to_its_worker_or_to_one_helper() {
    explore(Weaken::Nothing, 3, || {
        let cpu = Cpu::asleep(1);
        cpu.unpark_in_vain(1);
        let helpers = [(); 2].map(|()| spawn(&cpu, |cpu| cpu.slots.acquire().is_some()));
        let claimed = cpu.slots.claim(0);
        let acquired = helpers.map(|helper| usize::from(helper.join().unwrap()));
        assert_eq!(usize::from(claimed) + acquired[0] + acquired[1], 1);
    });
}

/// A worker that really sleeps. Returns once it has seen the packet, or has been told to end.
fn park_until_packet(cpu: &Cpu) -> bool {
    std::iter::repeat_with(|| cpu.slots.park(0).then(|| cpu.look_and_leave(0)))
        .map_while(|seen| seen)
        .any(|seen| seen)
}

#[test]
fn a_parked_worker_wakes_although_a_helper_takes_its_slot_meanwhile() {
    explore(Weaken::Nothing, 2, || {
        let cpu = Cpu::asleep(1);
        let worker = spawn(&cpu, park_until_packet);
        cpu.submit();
        if let Some(slot) = cpu.slots.acquire() {
            cpu.slots.release(slot);
            cpu.notify();
        }
        assert!(worker.join().unwrap());
    });
}

#[test]
fn a_worker_ends_whether_it_is_awake_or_falling_asleep() {
    explore(Weaken::Nothing, 3, || {
        let cpu = Cpu::asleep(1);
        cpu.unpark_in_vain(1);
        let worker = spawn(&cpu, park_until_packet);
        cpu.slots.stop();
        assert!(!worker.join().unwrap());
    });
}
