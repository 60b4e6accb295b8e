//! Work is never left unattended while a worker sleeps.
//!
//! The threads here use `Places` and a ring as the CPU device does, but end where it would sleep.
//! So afterwards the packet must have been seen, or a worker must have been woken for it.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use loom::thread;

use crate::aql::{Body, Packet, Scope};
use crate::places::Places;
use crate::ring::Ring;
use crate::sync::{Weaken, explore};

struct Cpu {
    places: Places,
    ring: Ring<()>,
    /// A bit for each worker that was woken. Loom does not see it, so it orders nothing.
    woken: AtomicUsize,
}

impl Cpu {
    fn asleep(workers: usize) -> Arc<Self> {
        Arc::new(Self { places: Places::new(workers), ring: Ring::new(1), woken: 0.into() })
    }

    fn offer(&self) {
        let count_work = || usize::from(self.ring.next_owner().is_some());
        self.places.offer(count_work, |place| _ = self.woken.fetch_or(1 << place, SeqCst));
    }

    fn submit(&self) {
        let packet = Packet::new(Body::BarrierAnd([0; 5]), Scope::None);
        self.ring.reserve(1, ptr::null()).unwrap().publish(&packet);
        self.offer();
    }

    /// Calls workers for work that is gone by the time they arrive.
    fn call_in_vain(&self, workers: usize) {
        self.places.offer(|| workers, |_| {});
    }

    /// A worker's last look before it sleeps. Returns whether it found the packet.
    fn look_and_leave(&self, place: usize) -> bool {
        self.ring.next_owner().is_some() || {
            self.places.set_searching(place, false);
            self.places.leave(place);
            self.offer();
            false
        }
    }

    fn assert_attended(&self, was_seen: bool) {
        let is_coming =
            |place| self.woken.load(SeqCst) >> place & 1 == 1 && self.places.answer(place);
        assert!(was_seen || (0..self.places.len()).any(is_coming), "a lost wake-up");
    }
}

fn spawn<T: 'static>(
    cpu: &Arc<Cpu>,
    body: impl FnOnce(&Cpu) -> T + 'static,
) -> thread::JoinHandle<T> {
    let cpu = Arc::clone(cpu);
    thread::spawn(move || body(&cpu))
}

/// Of all the `places`, `awake` have a worker that is about to give up when a packet arrives.
fn workers_fall_asleep(places: usize, awake: usize) {
    let cpu = Cpu::asleep(places);
    cpu.call_in_vain(awake);
    let called: Vec<usize> = (0..places).filter(|&place| cpu.places.answer(place)).collect();
    assert_eq!(called.len(), awake);
    let workers: Vec<_> =
        called.into_iter().map(|place| spawn(&cpu, move |cpu| cpu.look_and_leave(place))).collect();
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
fn a_sleeper_is_called_if_the_searching_worker_gives_up() {
    explore(Weaken::Nothing, 3, || workers_fall_asleep(2, 1));
}

#[test]
fn two_workers_do_not_each_leave_a_packet_to_the_other() {
    explore(Weaken::Nothing, 2, || workers_fall_asleep(2, 2));
}

/// A waiting thread takes the only place, perhaps from its waking worker, and leaves again without
/// running the packet, which is another stream's.
fn a_helper_passes_through() {
    let cpu = Cpu::asleep(1);
    let helper = spawn(&cpu, |cpu| {
        if let Some(place) = cpu.places.borrow() {
            cpu.places.leave(place);
            cpu.offer();
        }
    });
    spawn(&cpu, Cpu::submit).join().unwrap();
    helper.join().unwrap();
    cpu.assert_attended(false);
}

#[test]
fn a_helper_that_leaves_wakes_the_worker_whose_place_it_had() {
    explore(Weaken::Nothing, 4, a_helper_passes_through);
}

#[test]
fn a_place_that_a_guest_kept_free_is_called_when_it_leaves() {
    explore(Weaken::Nothing, 3, || {
        let cpu = Cpu::asleep(1);
        let seats = [cpu.places.borrow().unwrap(), cpu.places.admit_guest()];
        let leaving = seats.map(|place| {
            spawn(&cpu, move |cpu| {
                cpu.places.leave(place);
                cpu.offer();
            })
        });
        cpu.submit();
        leaving.into_iter().for_each(|thread| thread.join().unwrap());
        cpu.assert_attended(false);
    });
}

#[test]
fn a_place_goes_to_its_worker_or_to_one_helper() {
    explore(Weaken::Nothing, 3, || {
        let cpu = Cpu::asleep(1);
        cpu.call_in_vain(1);
        let helpers = [(); 2].map(|()| spawn(&cpu, |cpu| cpu.places.borrow().is_some()));
        let answered = cpu.places.answer(0);
        let borrowed = helpers.map(|helper| usize::from(helper.join().unwrap()));
        assert_eq!(usize::from(answered) + borrowed[0] + borrowed[1], 1);
    });
}
