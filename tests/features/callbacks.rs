//! Completion callbacks, and the settings that bound what a stream holds.

use std::sync::mpsc::channel;
use std::thread;

use aqlgraph::ErrorKind::{NodeFailed, WouldDeadlock};
use aqlgraph::{Config, Result};

use crate::common::Gate;
use crate::rig::*;

/// Adds callbacks that block until the gate opens.
fn stall(rig: &Rig, count: usize) -> Result<Gate> {
    let (gate, exec) = (Gate::new(), rig.empty_exec()?);
    for _ in 0..count {
        let gate = gate.clone();
        rig.stream.launch(&exec)?.on_complete(move |_| gate.wait())?;
    }
    Ok(gate)
}

/// Checks that `call` returns only after `release`.
fn blocks_until(release: impl FnOnce(), call: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    thread::scope(|scope| {
        let caller = scope.spawn(call);
        thread::sleep(3 * GLANCE);
        let has_returned = caller.is_finished();
        release();
        assert!(!has_returned, "it did not block");
        caller.join().unwrap()
    })
}

fn pending(rig: &Rig) -> usize {
    rig.device.stats().unwrap().pending_callbacks
}

#[test]
fn synchronize_leaves_callbacks_alone_at_the_limit() {
    for (limit, count) in [(1, 1), (50, 50), (0, 200)] {
        both_ways_with(Config::new().block_sync(limit), move |rig| {
            let gate = stall(rig, count)?;
            rig.stream.synchronize()?;
            assert_eq!(pending(rig), count);
            gate.open();
            Ok(())
        });
    }
}

#[test]
fn synchronize_waits_for_callbacks_one_past_the_limit() {
    for limit in [1, 50] {
        both_ways_with(Config::new().block_sync(limit), move |rig| {
            let gate = stall(rig, limit + 1)?;
            rig.device.stream()?.synchronize()?;
            blocks_until(|| gate.open(), || rig.stream.synchronize())?;
            assert_eq!(pending(rig), 0);
            Ok(())
        });
    }
}

#[test]
fn many_callbacks_and_host_functions_each_run_once_and_in_order() {
    both_ways(|rig| {
        let (callbacks, functions) = (Log::default(), Log::default());
        for number in 0..1000 {
            rig.stream.host("note", functions.writer(number), ())?;
            let note = callbacks.writer(number);
            rig.stream.ticket()?.on_complete(move |_| note())?;
            if number % 100 == 99 {
                rig.stream.synchronize()?;
                assert!(functions.entries().into_iter().eq(0..=number));
            }
        }
        eventually(|| pending(rig) == 0);
        assert!(callbacks.entries().into_iter().eq(0..1000));
        Ok(())
    });
}

#[test]
fn a_callback_gets_the_fault_and_its_own_panic_stops_nothing() {
    once(|rig| {
        let (sender, receiver) = channel();
        rig.stream.task("doomed", || Err("on purpose"), ())?;
        let ticket = rig.stream.ticket()?;
        ticket.on_complete(|_| panic!("in a callback"))?;
        ticket.on_complete(move |result| sender.send(result).unwrap())?;
        refused(receiver.recv().unwrap(), NodeFailed, "`doomed`");
        Ok(())
    });
}

#[test]
fn a_callback_past_the_batch_size_waits_for_room() {
    once_with(Config::new().max_batch_size(3), |rig| {
        let (gate, ticket) = (stall(rig, 3)?, rig.stream.ticket()?);
        assert_eq!(pending(rig), 3);
        blocks_until(|| gate.open(), || ticket.on_complete(drop))
    });
}

#[test]
fn a_launch_past_the_batch_size_waits_for_room() {
    both_ways_with(Config::new().max_batch_size(3), |rig| {
        let [cell] = rig.cells();
        let (exec, flag) = (rig.counting(&cell)?.instantiate()?, rig.hold()?);
        let launch = || rig.stream.launch(&exec).map(drop);
        launch().and(launch())?;
        assert_eq!(rig.device.stats()?.unretired_launches, 3);
        // The blocked call holds no lock, or the flag could not be set.
        blocks_until(|| flag.set(1).unwrap(), launch)?;
        assert_eq!(value(&cell), 3);
        Ok(())
    });
}

#[test]
fn user_code_may_submit_but_is_refused_at_a_limit() {
    both_ways_with(Config::new().max_batch_size(2), |rig| {
        let ([cell], flag, (sender, results)) = (rig.cells(), rig.device.flag()?, channel());
        let (full, exec) = (rig.device.stream()?, rig.counting(&cell)?.instantiate()?);
        full.wait_flag(&flag, 1)?;
        let submit = move || {
            let ticket = full.launch(&exec)?;
            ticket.on_complete(drop).and(ticket.on_complete(drop))?;
            sender.send([full.launch(&exec).map(drop), ticket.on_complete(drop)]).unwrap();
            Result::<()>::Ok(())
        };
        rig.stream.task("submit", submit, ())?;
        rig.stream.synchronize()?;
        for result in results.recv().unwrap() {
            refused(result, WouldDeadlock, "DEBUG_CLR_MAX_BATCH_SIZE");
        }
        flag.set(1)?;
        assert_eq!(value(&cell), 1);
        Ok(())
    });
}

#[test]
fn finished_launches_are_retired_within_the_drain_interval() {
    for interval in [1, 7] {
        both_ways_with(Config::new().workers(2).drain_interval(interval), move |rig| {
            // A busy device cannot retire them by going idle.
            let (gate, busy, exec) = (Gate::new(), rig.device.stream()?, rig.empty_exec()?);
            let held = gate.clone();
            busy.task("busy", move || held.wait(), ())?;
            gate.await_arrivals(1);
            for _ in 0..100 {
                rig.stream.run(&exec)?;
                assert!(rig.device.stats()?.unretired_launches <= interval + 1);
            }
            gate.open();
            Ok(())
        });
    }
}
