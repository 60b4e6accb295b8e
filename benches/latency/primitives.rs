//! Rings and signals, below the safe API.

use std::hint::black_box;
use std::thread;
use std::time::Instant;

use aqlgraph::aql::{Body, Packet, Scope};
use aqlgraph::raw::{Ring, Signal};
use criterion::{Criterion, Throughput};

/// Reserves, publishes and consumes on one thread, so no cache line moves between cores.
pub fn publish(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("publish and consume");
    let ring = Ring::<()>::new(1024);
    let packet = Packet::new(Body::BarrierAnd([0; 5]), Scope::None);
    for packets in [1, 64] {
        group.throughput(Throughput::Elements(packets as u64));
        group.bench_function(packets.to_string(), |b| {
            b.iter(|| {
                let mut batch = ring.reserve(packets, &()).expect("the ring is empty");
                (0..packets).for_each(|_| batch.publish(black_box(&packet)));
                for _ in 0..packets {
                    black_box(ring.peek().expect("it was published"));
                    ring.pop();
                }
            });
        });
    }
}

/// One thread drops a signal, and another answers by dropping a second.
pub fn signal_round_trip(criterion: &mut Criterion) {
    criterion.bench_function("signal round trip", |b| {
        b.iter_custom(|trips| {
            let (ping, pong) = (Signal::new(0), Signal::new(0));
            thread::scope(|scope| {
                scope.spawn(|| {
                    for count in 1..=trips + 1 {
                        wait_for(&ping, count);
                        pong.subtract(1);
                    }
                });
                let trip = |count| {
                    ping.subtract(1);
                    wait_for(&pong, count);
                };
                trip(1); // Waits for the thread to start.
                let start = Instant::now();
                (2..=trips + 1).for_each(trip);
                start.elapsed()
            })
        });
    });
}

fn wait_for(signal: &Signal, count: u64) {
    // Yielding now and then lets the two threads share one core.
    while !(0..1000).any(|_| signal.count() >= count) {
        thread::yield_now();
    }
}
