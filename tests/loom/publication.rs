//! A consumer sees only whole packets, and a slot is reused only once it has been read.

use std::ptr;
use std::sync::Arc;

use loom::thread;

use crate::aql::{Body, Packet, Scope};
use crate::ring::Ring;
use crate::sync::{AtomicBool, Ordering, Weaken, explore};

fn packet(number: usize) -> Packet {
    Packet::new(Body::BarrierAnd([number as u64; 5]), Scope::None).with_completion(number as u64)
}

/// Publishes a packet that is its own owner's number, if there is room.
fn publish(ring: &Ring<u8>, number: usize) -> bool {
    let batch = ring.reserve(1, ptr::without_provenance(number));
    batch.map(|mut batch| batch.publish(&packet(number))).is_some()
}

/// The next packet's number, if one is published.
fn peek(ring: &Ring<u8>) -> Option<usize> {
    let (seen, owner) = ring.peek()?;
    assert!(seen == packet(owner.addr()) && !owner.is_null(), "a torn packet");
    Some(owner.addr())
}

fn take(ring: &Ring<u8>) -> Option<usize> {
    peek(ring).inspect(|_| ring.pop())
}

/// Runs `produce` on another thread.
fn producer<T: 'static>(
    ring: &Arc<Ring<u8>>,
    produce: fn(&Ring<u8>) -> T,
) -> thread::JoinHandle<T> {
    let ring = Arc::clone(ring);
    thread::spawn(move || produce(&ring))
}

fn one_packet() {
    let ring = Arc::new(Ring::new(1));
    let sender = producer(&ring, |ring| publish(ring, 1));
    // On a thread of its own, so that loom also tries it after the header is stored.
    let early = producer(&ring, take).join().unwrap();
    assert!(sender.join().unwrap());
    assert_eq!(early.or_else(|| take(&ring)), Some(1));
}

#[test]
fn a_polling_consumer_sees_the_whole_packet_or_none() {
    explore(Weaken::Nothing, 3, one_packet);
}

#[test]
#[should_panic(expected = "a torn packet")]
fn a_relaxed_header_store_tears_the_packet() {
    explore(Weaken::HeaderStore, 3, one_packet);
}

#[test]
fn two_producers_get_a_slot_each() {
    explore(Weaken::Nothing, 2, || {
        let ring = Arc::new(Ring::new(2));
        let senders =
            [producer(&ring, |ring| publish(ring, 1)), producer(&ring, |r| publish(r, 2))];
        let early = producer(&ring, take).join().unwrap();
        assert_eq!(senders.map(|sender| sender.join().unwrap()), [true; 2]);
        let mut taken: Vec<_> =
            early.into_iter().chain(std::iter::from_fn(|| take(&ring))).collect();
        taken.sort_unstable();
        assert_eq!(taken, [1, 2]);
    });
}

/// Producers race for the only slot while the consumer frees it. One may learn of that from the
/// other, through their cached read index.
fn slot_recycling() {
    let (ring, was_read) = (Arc::new(Ring::new(1)), Arc::new(AtomicBool::new(false)));
    assert!(publish(&ring, 1));
    let senders = [2, 3].map(|number| {
        let (ring, was_read) = (Arc::clone(&ring), Arc::clone(&was_read));
        thread::spawn(move || {
            // Relaxed on purpose, here and below: only the ring may order these two.
            publish(&ring, number).then(|| (number, was_read.load(Ordering::Relaxed)))
        })
    });
    assert_eq!(peek(&ring), Some(1));
    was_read.store(true, Ordering::Relaxed);
    ring.pop();
    let sent: Vec<_> = senders.into_iter().filter_map(|sender| sender.join().unwrap()).collect();
    assert!(sent.iter().all(|sent| sent.1), "a slot was reused while it could still be read");
    let taken: Vec<_> = std::iter::from_fn(|| take(&ring)).map(|number| (number, true)).collect();
    assert!(taken == sent && sent.len() <= 1, "{sent:?} were sent, and {taken:?} arrived");
}

#[test]
fn a_slot_is_reused_only_after_it_was_read() {
    explore(Weaken::Nothing, 2, slot_recycling);
}

#[test]
#[should_panic(expected = "a slot was reused")]
fn a_relaxed_read_index_frees_the_slot_too_early() {
    explore(Weaken::IndexStore, 2, slot_recycling);
}
