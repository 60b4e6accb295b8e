//! Rings on real threads. `tests/loom.rs` explores their memory orderings.

use std::sync::Arc;
use std::{ptr, thread};

use aqlgraph::aql::{Packet, PacketType};
use aqlgraph::raw::Ring;

use crate::common::{Rng, within};

/// Every half-word depends on `number`, so no mix of two packets equals a third.
fn numbered(number: u32) -> Packet {
    let word = |n: usize| (u64::from(number) << 32 | u64::from(number)) + n as u64;
    let mut words: [u64; 8] = std::array::from_fn(word);
    words[0] = words[0] & !0xffff_ffff | u64::from(number << 16) | PacketType::BarrierAnd as u64;
    Packet::from_words(words)
}

fn take<O>(ring: &Ring<O>) -> Option<[u64; 8]> {
    ring.peek().map(|(packet, _)| packet.to_words()).inspect(|_| ring.pop())
}

#[test]
#[should_panic(expected = "is_power_of_two")]
fn a_ring_s_size_is_a_power_of_two() {
    Ring::<()>::new(48);
}

#[test]
fn a_reservation_takes_all_its_slots_or_none() {
    let ring = Ring::<()>::new(4);
    assert!(ring.reserve(5, ptr::null()).is_none());
    let mut batch = ring.reserve(3, ptr::null()).unwrap();
    assert!(ring.reserve(2, ptr::null()).is_none());
    assert_eq!((ring.write_index(), ring.has_room(1), ring.has_room(2)), (3, true, false));
    batch.publish(&numbered(1));
    ring.peek().unwrap();
    assert!(!ring.has_room(2), "a slot that is being read is not free");
    ring.pop();
    assert!(ring.reserve(2, ptr::null()).is_some());
}

#[test]
fn the_consumer_stops_at_the_first_unpublished_slot() {
    let ring = Ring::<()>::new(4);
    let mut first = ring.reserve(1, ptr::null()).unwrap();
    ring.reserve(1, ptr::null()).unwrap().publish(&numbered(2));
    assert_eq!(take(&ring), None);
    first.publish(&numbered(1));
    assert_eq!(take(&ring), Some(numbered(1).to_words()));
    assert_eq!(take(&ring), Some(numbered(2).to_words()));
    assert_eq!(take(&ring), None);
}

#[test]
fn batches_wrap_around_and_leave_no_stale_packet() {
    let ring = Ring::<()>::new(8);
    let mut next = 0;
    for count in (1..=8).cycle().take(40) {
        let numbers = next..next + count;
        let mut batch = ring.reserve(numbers.len(), ptr::null()).unwrap();
        numbers.clone().for_each(|number| batch.publish(&numbered(number)));
        numbers.for_each(|number| assert_eq!(take(&ring), Some(numbered(number).to_words())));
        assert_eq!(take(&ring), None);
        next += count;
    }
    assert_eq!((ring.read_index(), ring.write_index()), (next.into(), next.into()));
}

#[test]
fn a_polling_consumer_sees_every_producer_s_packets_whole_and_in_order() {
    const PRODUCERS: u32 = 4;
    const EACH: u32 = 2000;
    within(120, || {
        let ring = Arc::new(Ring::<u8>::new(64));
        for producer in 0..PRODUCERS {
            let ring = Arc::downgrade(&ring);
            thread::spawn(move || {
                let (mut rng, mut sent) = (Rng::new(producer.into()), 0);
                // The ring goes when the consumer fails, so nobody is left spinning.
                while let Some(ring) = ring.upgrade().filter(|_| sent < EACH) {
                    let count = (rng.range(1..8) as u32).min(EACH - sent);
                    let owner = ptr::without_provenance(producer as usize);
                    if let Some(mut batch) = ring.reserve(count as usize, owner) {
                        (sent..sent + count)
                            .for_each(|n| batch.publish(&numbered(producer * EACH + n)));
                        sent += count;
                    } else {
                        drop(ring);
                        thread::yield_now();
                    }
                }
            });
        }
        let mut received = [0; PRODUCERS as usize];
        while received != [EACH; PRODUCERS as usize] {
            let Some((packet, owner)) = ring.peek() else {
                thread::yield_now();
                continue;
            };
            let expected = numbered(owner.addr() as u32 * EACH + received[owner.addr()]);
            assert_eq!(packet.to_words(), expected.to_words());
            received[owner.addr()] += 1;
            ring.pop();
        }
        assert_eq!(take(&ring), None);
    });
}
