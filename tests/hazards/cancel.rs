//! Cancelling a launch that is about to end, and how far a fault spreads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use aqlgraph::ErrorKind::Cancelled;
use aqlgraph::{Config, Result, Workgroup};

use crate::common::Rng;
use crate::rig::*;

#[test]
fn a_cancelled_launch_is_whole_or_failed_and_stays_so() {
    const NODES: usize = 20;
    once_with(Config::new().workers(1), |rig| {
        let ([cell], mut graph, other) = (rig.cells(), rig.graph(), rig.device.stream()?);
        let (go, ran) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
        let (has_go, count) = (Arc::clone(&go), Arc::clone(&ran));
        let step = rig.device.kernel("step", move |_: &Workgroup, _: &mut [u32]| {
            while !has_go.load(SeqCst) {
                thread::yield_now();
            }
            count.fetch_add(1, SeqCst);
            (0..200).for_each(|_| std::hint::spin_loop());
        })?;
        (0..NODES).try_for_each(|_| graph.kernel(&step, ONE, (cell.whole(),)).map(drop))?;
        let (exec, empty, mut rng) = (graph.instantiate()?, rig.empty_exec()?, Rng::new(1));
        // Plain replays only: other work makes a wait take the lock, which would hide the race.
        let (mut graph, seen, log) = (rig.graph(), Arc::clone(&ran), Log::default());
        let saw = log.clone();
        graph.task("follower", move |_: &[u32]| saw.push(seen.load(SeqCst) as u32), (&cell,))?;
        let follower = graph.instantiate()?;
        for _ in 0..100 {
            go.store(false, SeqCst);
            ran.store(0, SeqCst);
            let ticket = rig.stream.launch(&exec)?;
            // These give the cancellation much to do while the launch runs on.
            (0..900).try_for_each(|_| rig.stream.launch(&empty).map(drop))?;
            other.launch(&follower)?;
            let delay = rng.below(4000);
            let first = thread::scope(|scope| {
                scope.spawn(|| {
                    go.store(true, SeqCst);
                    (0..delay).for_each(|_| std::hint::spin_loop());
                    ticket.cancel().unwrap();
                });
                ticket.wait().is_ok()
            });
            assert_eq!(first, ticket.wait().is_ok(), "the result changed");
            assert!(ticket.wait().is_err() || ran.load(SeqCst) == NODES, "nodes were skipped");
            let _ = (rig.stream.synchronize(), other.synchronize());
            assert!(log.entries().iter().all(|&n| n as usize == NODES), "a follower ran early");
        }
        Ok(())
    });
}

#[test]
fn a_fault_follows_a_chain_through_many_streams_and_spares_what_is_before_it() {
    both_ways(|rig| {
        let streams = (0..200).map(|_| rig.device.stream()).collect::<Result<Vec<_>>>()?;
        let ([cell, spared], flag) = (rig.cells(), rig.hold()?);
        let mut before = Vec::new();
        for stream in &streams {
            stream.wait_flag(&flag, 1)?;
            stream.fill(&spared, 1)?;
            before.push(stream.ticket()?);
        }
        rig.stream.fill(&cell, 1)?;
        let (root, log) = (rig.stream.ticket()?, Log::default());
        for stream in streams.iter().rev().chain(&streams) {
            let log = log.clone();
            stream.task("link", move |_: &mut [u32]| log.push(1), (cell.whole(),))?;
        }
        root.cancel()?;
        flag.set(1)?;
        before.iter().try_for_each(|ticket| ticket.wait())?;
        streams.iter().for_each(|stream| refused(stream.synchronize(), Cancelled, "cancelled"));
        assert_eq!((log.entries(), value(&spared)), (vec![], 1));
        Ok(())
    });
}

#[test]
fn work_that_uses_one_buffer_twice_does_not_follow_itself() {
    once(|rig| {
        let (both, flag) = (rig.device.zeros::<u32>(2)?, rig.hold()?);
        rig.stream.copy(&both.slice(..1)?, &both.slice(1..)?)?;
        rig.stream.ticket()?.cancel()?;
        flag.set(1)?;
        refused(rig.stream.synchronize(), Cancelled, "cancelled");
        Ok(())
    });
}
