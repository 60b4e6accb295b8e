//! A signal carries its packets' writes, loses no interrupt, and can be used again.

use std::sync::Arc;

use loom::thread;

use crate::cell::Signal;
use crate::sync::{AtomicBool, Ordering, Weaken, explore};

/// Drops `signal` on another thread, which returns whether it must interrupt the host.
fn complete(signal: &Arc<Signal>) -> thread::JoinHandle<bool> {
    let signal = Arc::clone(signal);
    thread::spawn(move || signal.subtract(1))
}

fn two_lanes_join() {
    let signal = Arc::new(Signal::new(2));
    let results = Arc::new([AtomicBool::new(false), AtomicBool::new(false)]);
    for lane in 0..2 {
        let (signal, results) = (Arc::clone(&signal), Arc::clone(&results));
        thread::spawn(move || {
            // Relaxed on purpose, here and below: only the signal may order these two.
            results[lane].store(true, Ordering::Relaxed);
            signal.subtract(1);
        });
    }
    let sees_all = move || signal.load() != 0 || results.iter().all(|r| r.load(Ordering::Relaxed));
    assert!(thread::spawn(sees_all).join().unwrap(), "a stale result");
}

#[test]
fn whoever_sees_zero_sees_every_lane_s_writes() {
    explore(Weaken::Nothing, 3, two_lanes_join);
}

#[test]
#[should_panic(expected = "a stale result")]
fn a_relaxed_subtraction_hides_a_lane_s_writes() {
    explore(Weaken::SignalUpdate, 3, two_lanes_join);
}

fn arming_races_completion() {
    let signal = Arc::new(Signal::new(0));
    let packets = [complete(&signal), complete(&signal)];
    let sleeps = signal.arm(2);
    let interrupts = packets.map(|packet| packet.join().unwrap());
    assert!(!sleeps || interrupts.contains(&true), "a lost interrupt");
    assert_ne!(interrupts, [true; 2], "an interrupt before the count was reached");
}

#[test]
fn a_host_that_sleeps_is_interrupted() {
    explore(Weaken::Nothing, 3, arming_races_completion);
}

#[test]
#[should_panic(expected = "a lost interrupt")]
fn relaxed_arming_loses_an_interrupt() {
    explore(Weaken::SignalUpdate, 3, arming_races_completion);
}

#[test]
fn a_later_alarm_does_not_hide_an_earlier_one() {
    explore(Weaken::Nothing, 3, || {
        let signal = Arc::new(Signal::new(0));
        let packet = complete(&signal);
        let sleeps = signal.arm(1);
        assert!(signal.arm(2));
        assert!(packet.join().unwrap() || !sleeps, "a lost interrupt");
    });
}

/// The pool takes a signal back once the launch's counter shows that its last waiter has passed.
#[test]
fn a_recycled_signal_keeps_its_new_value() {
    explore(Weaken::Nothing, 3, || {
        let (pooled, launches) = (Arc::new(Signal::new(1)), Arc::new(Signal::new(0)));
        let producer = complete(&pooled);
        let (awaited, counter) = (Arc::clone(&pooled), Arc::clone(&launches));
        let barrier = thread::spawn(move || (awaited.load() == 0).then(|| counter.subtract(1)));
        let reused = Arc::clone(&pooled);
        let pool = thread::spawn(move || (launches.count() == 1).then(|| reused.store(1)));
        let is_recycled = pool.join().unwrap().is_some();
        producer.join().unwrap();
        barrier.join().unwrap();
        assert_eq!(pooled.load(), i64::from(is_recycled));
    });
}
