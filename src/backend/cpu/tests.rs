//! Barrier packets that no plan has, put straight into a ring. No worker is started.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::Cpu;
use crate::aql::{Body, Packet, Scope};
use crate::backend::{Client, HostExecutor, Launch, WaitTarget};
use crate::command_buffer::Failure;
use crate::config::Config;
use crate::error::Error;
use crate::signal::SignalStore;

/// Relaxed, with no partner: there is one thread.
#[derive(Default)]
struct Failures(AtomicUsize);

impl Client for Failures {
    fn interrupt(&self, _: u32) {}

    fn fail(&self, _: &Launch, _: &Packet, _: Failure) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    fn lose(&self, _: Error, _: &dyn Fn()) {}

    fn idle(&self) {}
}

/// How many of three signals drop, last first, before `barrier` passes; and whether it failed.
fn drops_until_passed(barrier: fn([u64; 3]) -> Body) -> (Option<usize>, bool) {
    let (cpu, store) = (Cpu::new(&Config::new().check().unwrap()), SignalStore::new(None));
    let (tickets, signals) = (store.counter(0).unwrap(), store.lease(3).unwrap());
    signals.iter().for_each(|signal| signal.store(1));
    let (launch, failures) = (Launch::new(0, tickets), Failures::default());
    let packet = Packet::new(barrier([0, 1, 2].map(|nth| signals[nth].handle())), Scope::None);
    let mut batch = cpu.queues.open(0).reserve(1, &launch).unwrap();
    batch.publish(&packet.with_completion(tickets.handle()));

    let target = WaitTarget { stream: 0, number: 1, signal: &tickets, value: -1 };
    let drops = (0..=3).find(|&drops| {
        signals[3 - drops..].iter().for_each(|signal| signal.store(0));
        cpu.help(&failures, &target);
        target.is_reached()
    });
    (drops, failures.0.into_inner() > 0)
}

#[test]
fn a_barrier_or_passes_on_any_signal_but_a_null_one() {
    assert_eq!(drops_until_passed(|[a, b, c]| Body::BarrierOr([0, a, b, 0, c])), (Some(1), false));
    assert_eq!(drops_until_passed(|[a, b, _]| Body::BarrierOr([a, 0, b, 0, 0])), (Some(2), false));
}

#[test]
fn a_barrier_or_with_no_signal_fails_rather_than_hangs() {
    assert_eq!(drops_until_passed(|_| Body::BarrierOr([0; 5])), (Some(0), true));
}

#[test]
fn a_barrier_and_skips_null_signals_between_the_others() {
    assert_eq!(drops_until_passed(|[a, b, c]| Body::BarrierAnd([0, c, b, 0, a])), (Some(3), false));
}
