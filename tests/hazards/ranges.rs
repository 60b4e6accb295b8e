//! Streams and the host are ordered by the bytes that they use, and by no others.

use aqlgraph::{Buffer, Exec, Result};

use crate::common::Rng;
use crate::heap::bytes_kept_by;
use crate::rig::*;

/// An exec that fills each of these elements with 1.
fn filling(rig: &Rig, all: &Buffer<u32>, elements: impl Iterator<Item = usize>) -> Result<Exec> {
    let mut graph = rig.graph();
    for at in elements {
        graph.fill(&all.slice(at..=at)?, 1)?;
    }
    graph.instantiate()
}

#[test]
fn disjoint_slices_of_a_ring_buffer_overlap() {
    both_ways(|rig| {
        let (ring, other) = (rig.device.zeros::<u32>(3 << 12)?, rig.device.stream()?);
        let slot = |nth: usize| ring.slice(nth << 12..(nth + 1) << 12).unwrap();
        let flag = rig.hold()?;
        rig.stream.fill(&slot(1), 1)?;
        rig.stream.launch(&filling(rig, &slot(1), 0..1 << 12)?)?;

        other.fill(&slot(0), 2)?;
        other.run(&filling(rig, &slot(2), 0..4)?)?;
        slot(2).slice(4..5)?.write(&[3])?;
        slot(0).with_mut(|values| values[0] += 2)?;
        assert_eq!((value(&slot(0)), value(&slot(2).slice(4..)?)), (4, 3));
        stays_pending(&rig.stream);

        // One shared element is enough.
        other.fill(&ring.slice(..=1 << 12)?, 5)?;
        stays_pending(&other);
        flag.set(1)?;
        assert_eq!(slot(1).slice(..2)?.to_vec()?, [5, 1]);
        Ok(())
    });
}

#[test]
fn execs_with_interleaved_slices_overlap() {
    once(|rig| {
        for count in [3, 300] {
            let (all, other) = (rig.device.zeros(2 * count)?, rig.device.stream()?);
            let (evens, odds) = ((0..2 * count).step_by(2), (1..2 * count).step_by(2));
            let flag = rig.hold()?;
            rig.stream.launch(&filling(rig, &all, evens.clone())?)?;
            other.run(&filling(rig, &all, odds.clone())?)?;
            assert_eq!(value(&all.slice(1..2)?), 1);

            let mut later = vec![other.launch(&filling(rig, &all, odds.chain([2]))?)?];
            for at in evens {
                let stream = rig.device.stream()?;
                later.push(stream.fill(&all.slice(at..=at)?, 2).and_then(|()| stream.ticket())?);
            }
            std::thread::sleep(GLANCE);
            assert!(!later.iter().any(|ticket| ticket.is_done()));
            flag.set(1)?;
        }
        Ok(())
    });
}

#[test]
fn an_update_moves_the_claim_within_an_allocation() {
    both_ways(|rig| {
        let (all, mut graph) = (rig.device.zeros::<u32>(3)?, rig.graph());
        let part = |at: usize| all.slice(at..=at).unwrap();
        let (moved, _shares) = (graph.fill(&part(0), 1)?, graph.fill(&part(1), 1)?);
        let (mut exec, other) = (graph.instantiate()?, rig.device.stream()?);
        for (at, free) in [(1, 0), (2, 0), (0, 2)] {
            exec.set_fill(moved, &part(at), 2)?;
            let flag = rig.hold()?;
            rig.stream.launch(&exec)?;
            part(free).write(&[7])?;
            for used in [at, 1] {
                let stream = rig.device.stream()?;
                stream.fill(&part(used), 3)?;
                stays_pending(&stream);
            }
            flag.set(1)?;
            other.fill(&all, 0)?;
            other.synchronize()?;
        }
        Ok(())
    });
}

/// Each operation has a stream of its own, so it must wait exactly if it follows the held one.
#[test]
fn random_work_waits_exactly_for_what_it_conflicts_with() {
    once(|rig| {
        let (all, mut rng) = (rig.device.zeros::<u32>(400)?, Rng::new(1));
        for _ in 0..10 {
            let (flag, mut held, mut tickets) = (rig.device.flag()?, Vec::new(), Vec::new());
            for nth in 0..60 {
                let (stream, start) = (rig.device.stream()?, rng.below(360));
                let longest = *rng.pick(&[3, 40]);
                let (range, writes) = (start..start + rng.range(1..longest), rng.one_in(2));
                let conflicts = |(other, wrote): &(std::ops::Range<usize>, bool)| {
                    (writes || *wrote) && other.start < range.end && range.start < other.end
                };
                let (is_root, slice) = (nth % 10 == 0, all.slice(range.clone())?);
                let waits = is_root || held.iter().any(conflicts);
                stream.wait_flag(&flag, u64::from(is_root))?;
                let submit = || match writes {
                    true => stream.fill(&slice, 1),
                    false => stream.task("read", |_: &[u32]| (), (&slice,)),
                };
                match rng.one_in(2) {
                    true => submit()?,
                    false => drop(stream.launch(&stream.capture(|_| submit())?.instantiate()?)?),
                }
                match waits {
                    true => tickets.push(stream.ticket()?),
                    false => stream.synchronize()?,
                }
                held.extend(waits.then_some((range, writes)));
            }
            std::thread::sleep(GLANCE);
            assert!(!tickets.iter().any(|ticket| ticket.is_done()));
            flag.set(1)?;
            tickets.iter().try_for_each(|ticket| ticket.wait())?;
        }
        Ok(())
    });
}

#[test]
fn ranges_that_nothing_overlaps_again_are_forgotten() {
    once(|rig| {
        let all = rig.device.zeros::<u32>(20_000)?;
        let read_each = || (0..all.len()).try_for_each(|at| all.slice(at..=at)?.with(|_| ()));
        let kept = bytes_kept_by(read_each)?;
        assert!(kept < all.len() as isize, "{kept} bytes");
        Ok(())
    });
}
