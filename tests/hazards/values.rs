//! Waits for a flag or a word of memory, on streams and in graphs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use aqlgraph::ErrorKind::{Cancelled, InvalidArgument};
use aqlgraph::limits::MAX_HOST_THREADS;
use aqlgraph::raw::{MemoryKind, Region, ValueTest, ValueWait, Work};
use aqlgraph::{NodeKind, Result};

use crate::rig::*;

fn wait_for(word: &Arc<AtomicU64>, test: ValueTest, value: u64) -> ValueWait {
    let address = word.as_ptr().expose_provenance();
    ValueWait { kind: MemoryKind::Pinned, address, bytes: 8, test, value, mask: 0xFF }
}

fn work(rig: &Rig, word: &Arc<AtomicU64>, wait: ValueWait) -> Result<Work> {
    // SAFETY: the work keeps the word.
    unsafe { Work::wait_value(&rig.device, wait, Some(word.clone())) }
}

#[test]
fn more_streams_wait_for_values_than_there_could_be_threads() {
    once(|rig| {
        let (word, flag, mut tickets) = (Arc::default(), rig.device.flag()?, Vec::new());
        for nth in 0..2 * MAX_HOST_THREADS as u64 {
            let (stream, least) = (rig.device.stream()?, 1 + nth % 2);
            work(rig, &word, wait_for(&word, ValueTest::AtLeast, least))?.submit(&stream)?;
            stream.wait_flag(&flag, least)?;
            tickets.push(stream.ticket()?);
        }
        assert_eq!(rig.device.stats()?.host_threads, 0);
        // The host function that releases them needs a thread itself.
        let stored = Arc::clone(&word);
        rig.stream.host("release", move || stored.store(1, SeqCst), ())?;
        rig.stream.set_flag(&flag, 2)?;
        tickets.iter().step_by(2).try_for_each(|ticket| ticket.wait())?;
        assert!(!tickets.iter().skip(1).step_by(2).any(|ticket| ticket.is_done()));
        word.store(2, SeqCst);
        tickets.iter().try_for_each(|ticket| ticket.wait())
    });
}

#[test]
fn each_test_sees_only_the_masked_bits() {
    both_ways(|rig| {
        for (test, value, fails, passes) in [
            (ValueTest::AtLeast, 5, 0x104, 6),
            (ValueTest::Equal, 5, 6, 0x105),
            (ValueTest::AnySet, 0x103, 0x104, 2),
            (ValueTest::AnyClear, 0xF0, 0x0F, 0x107),
        ] {
            let word = Arc::new(AtomicU64::new(fails));
            work(rig, &word, wait_for(&word, test, value))?.submit(&rig.stream)?;
            stays_pending(&rig.stream);
            let address = word.as_ptr().expose_provenance();
            let region = Region { address, pitch: [0; 2], kind: Some(MemoryKind::Pinned) };
            // SAFETY: the word outlives the wait, which ends only once this has run.
            let write = unsafe { Work::fill(region, [8, 1, 1], &u64::to_ne_bytes(passes)) }?;
            write.submit(&rig.device.stream()?)?;
            rig.stream.synchronize()?;
        }
        let word = Arc::default();
        let misaligned = ValueWait { address: 4, ..wait_for(&word, ValueTest::Equal, 0) };
        refused(work(rig, &word, misaligned).map(drop), InvalidArgument, "aligned");
        Ok(())
    });
}

#[test]
fn waits_and_writes_are_captured_and_replayed() {
    both_ways(|rig| {
        let ([cell], word) = (rig.cells(), Arc::default());
        let (go, done) = (rig.device.flag()?, rig.device.flag()?);
        let graph = rig.stream.capture(|stream| {
            stream.wait_flag(&go, 1)?;
            stream.set_flag(&go, 0)?;
            work(rig, &word, wait_for(&word, ValueTest::Equal, 1))?.submit(stream)?;
            stream.task("count", |cell: &mut [u32]| cell[0] += 1, (cell.whole(),))?;
            stream.set_flag(&done, 1)
        })?;
        let waits: Vec<_> =
            graph.nodes().filter(|node| node.kind() == NodeKind::WaitValue).collect();
        let mut exec = graph.instantiate()?;
        for round in 1..4 {
            done.set(0)?;
            let ticket = rig.stream.launch(&exec)?;
            // The launch in flight keeps its own value.
            let next = work(rig, &word, wait_for(&word, ValueTest::Equal, round + 1))?;
            next.set_in_exec(&mut exec, waits[1].id())?;
            stays_pending(&rig.stream);
            go.set(1)?;
            stays_pending(&rig.stream);
            word.store(round, SeqCst);
            ticket.wait()?;
            assert_eq!((u64::from(value(&cell)), go.get(), done.get()), (round, 0, 1));
        }
        Ok(())
    });
}

#[test]
fn a_cancelled_wait_ends_and_lets_go_of_its_word() {
    both_ways(|rig| {
        let word = Arc::default();
        work(rig, &word, wait_for(&word, ValueTest::Equal, 1))?.submit(&rig.stream)?;
        stays_pending(&rig.stream);
        rig.stream.ticket()?.cancel()?;
        refused(rig.stream.synchronize(), Cancelled, "cancelled");
        eventually(|| Arc::strong_count(&word) == 1);
        Ok(())
    });
}

#[test]
fn a_node_s_wait_for_a_dropped_flag_is_cancelled_at_each_launch() {
    both_ways(|rig| {
        let (flag, mut graph) = (rig.device.flag()?, rig.graph());
        graph.wait_flag(&flag, 1)?;
        let exec = graph.instantiate()?;
        let ticket = rig.stream.launch(&exec)?;
        stays_pending(&rig.stream);
        drop(flag);
        refused(ticket.wait(), Cancelled, "dropped");
        refused(rig.stream.run(&exec), Cancelled, "dropped");
        Ok(())
    });
}

#[test]
fn a_loop_of_waits_that_are_met_can_be_cancelled() {
    both_ways(|rig| {
        let (flag, mut body, mut graph) = (rig.device.flag()?, rig.graph(), rig.graph());
        body.wait_flag(&flag, 0)?;
        graph.while_loop(&rig.device.upload(&[1])?, &body)?;
        let ticket = rig.stream.launch(&graph.instantiate()?)?;
        stays_pending(&rig.stream);
        ticket.cancel()?;
        refused(ticket.wait(), Cancelled, "cancelled");
        Ok(())
    });
}
