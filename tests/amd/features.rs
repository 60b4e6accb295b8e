//! Updates in flight, host nodes, events, control flow and callbacks.

use std::future::Future;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

use aqlgraph::{Config, ErrorKind, Grid};

use crate::common::Gate;
use crate::log::logged;
use crate::rig::{Rig, SLOW, eventually, gpu_test, notes, paused};

gpu_test!(launches_in_flight_keep_their_arguments_and_updates_reuse_blocks, {
    let rig = Rig::new()?;
    let mut graph = rig.graph();
    let node = rig.note(&mut graph, 1)?;
    let mut exec = graph.instantiate()?;
    paused(|| {
        (0..100).try_for_each(|_| rig.stream.launch(&exec).map(drop))?;
        exec.set_args(node, (2,))?;
        (0..100).try_for_each(|_| rig.stream.launch(&exec).map(drop))
    })?;
    rig.stream.synchronize()?;
    assert_eq!(notes(), [[1; 100], [2; 100]].concat());

    for id in 0..20_000 {
        exec.set_args(node, (id,))?;
        rig.stream.launch(&exec)?;
    }
    rig.stream.synchronize()?;
    assert!(notes().into_iter().eq(0..20_000));
    // A block for each unretired launch, in a pool that grows by doubling.
    assert!(rig.device.stats()?.kernarg_bytes <= 4 * 1000 * 128);
    Ok(())
});

gpu_test!(a_host_node_gets_copies_of_device_memory_and_can_fail, {
    let rig = Rig::new()?;
    let (input, output, mut graph) =
        (rig.device.upload(&[1, 2, 3])?, rig.device.zeros(5)?, rig.graph());
    rig.add(&mut graph, &input, 10)?;
    let sum = |input: &[u32], out: &mut [u32]| match input.iter().sum() {
        total @ ..50 => {
            out[1] += total;
            Ok(())
        }
        _ => Err("too large"),
    };
    graph.host("sum", sum, (&input, output.slice(1..4)?.whole()))?;
    rig.add(&mut graph, &output, 100)?;
    let exec = graph.instantiate()?;
    rig.stream.run(&exec)?;
    assert_eq!(output.to_vec()?, [100, 100, 136, 100, 100]);

    let packets = logged(|| {
        let error = rig.stream.run(&exec).unwrap_err();
        assert!(
            error.kind() == ErrorKind::NodeFailed && error.to_string().contains("`sum`"),
            "{error}"
        );
        Ok(())
    })?;
    assert_eq!(packets.iter().filter(|packet| packet.is_dispatch()).count(), 1, "a dependent ran");
    assert_eq!(output.to_vec().unwrap_err().kind(), ErrorKind::NodeFailed);
    Ok(())
});

gpu_test!(work_behind_the_host_holds_up_no_other_stream_of_its_queue, {
    let rig = Rig::with(Config::new().queues(1))?;
    let (gate, flag, other) = (Gate::default(), rig.device.flag()?, rig.device.stream()?);
    let held = gate.clone();
    rig.stream.host("hold", move || held.wait(), ())?;
    rig.stream.wait_flag(&flag, 1)?;
    rig.stream.kernel(&rig.note, Grid::single(), (2,))?;
    other.kernel(&rig.note, Grid::single(), (1,))?;
    other.synchronize()?;
    gate.open();
    flag.set(1)?;
    rig.stream.synchronize()?;
    assert_eq!(notes(), [1, 2]);
    Ok(())
});

gpu_test!(a_cancelled_launch_that_is_not_yet_published_never_runs, {
    let rig = Rig::new()?;
    let flag = rig.device.flag()?;
    rig.stream.wait_flag(&flag, 1)?;
    let ticket = rig.stream.launch(&rig.chain(3)?.instantiate()?)?;
    ticket.cancel()?;
    flag.set(1)?;
    assert_eq!(ticket.wait().unwrap_err().kind(), ErrorKind::Cancelled);
    rig.stream.kernel(&rig.note, Grid::single(), (9,))?;
    rig.stream.synchronize()?;
    assert_eq!(notes(), [9]);
    Ok(())
});

gpu_test!(events_have_the_gpus_times_whenever_they_are_read, {
    let rig = Rig::new()?;
    let [start, middle, end] = [rig.device.event()?, rig.device.event()?, rig.device.event()?];
    let mut graph = rig.graph();
    let (kernel, record) = (rig.note(&mut graph, SLOW + 3000)?, graph.record_event(&end)?);
    graph.add_edge(kernel, record)?;
    let began = Instant::now();
    paused(|| {
        rig.stream.record_event(&start)?;
        rig.stream.kernel(&rig.note, Grid::single(), (SLOW + 5000,))?;
        rig.stream.record_event(&middle)?;
        assert_eq!(middle.elapsed_since(&start).unwrap_err().kind(), ErrorKind::NotReady);
        rig.stream.launch(&graph.instantiate()?)
    })?;
    end.wait()?;
    let whole = began.elapsed();
    std::thread::sleep(Duration::from_millis(30));
    let (first, second) = (middle.elapsed_since(&start)?, end.elapsed_since(&middle)?);
    // The clocks are matched to within microseconds.
    let [five, three, slack] = [4990, 2950, 100].map(Duration::from_micros);
    assert!(
        first >= five && second >= three && first + second <= whole + slack,
        "{first:?} {second:?}"
    );
    Ok(())
});

gpu_test!(records_reuse_their_signals, {
    let rig = Rig::with(Config::new().max_batch_size(100))?;
    let event = rig.device.event()?;
    let packets = logged(|| (0..10_000).try_for_each(|_| rig.stream.record_event(&event)))?;
    let signals: std::collections::HashSet<_> =
        packets.iter().map(|packet| packet.get("signal")).collect();
    assert!(packets.len() == 10_000 && signals.len() < 1000, "{} {}", packets.len(), signals.len());
    Ok(())
});

gpu_test!(the_host_decides_loops_and_branches_from_device_memory, {
    let rig = Rig::new()?;
    let (left, total) = (rig.device.upload(&[5u32])?, rig.device.zeros(1)?);
    let cases = [10, 11, 12].map(|id| {
        let mut case = rig.graph();
        rig.note(&mut case, id).map(|_| case).unwrap()
    });
    let (mut body, mut graph) = (rig.graph(), rig.graph());
    rig.add(&mut body, &left, u32::MAX)?;
    body.switch(&left, &cases.each_ref())?;
    rig.add(&mut body, &total, 7)?;
    graph.while_loop(&left, &body)?;
    let exec = graph.instantiate()?;
    rig.stream.launch(&exec)?;
    rig.stream.launch(&exec)?;
    rig.stream.upload(&left, &[1])?;
    rig.stream.run(&exec)?;
    assert_eq!((notes(), total.to_vec()?), (vec![12, 11, 10, 10], vec![42]));

    // A loop that never ends can be cancelled, and other streams go on meanwhile.
    let (mut endless, other) = (rig.graph(), rig.device.stream()?);
    endless.while_loop(&total, &rig.graph())?;
    let ticket = rig.stream.launch(&endless.instantiate()?)?;
    other.run(&cases[0].instantiate()?)?;
    ticket.cancel()?;
    assert_eq!(ticket.wait().unwrap_err().kind(), ErrorKind::Cancelled);
    Ok(())
});

/// Sends the name of the thread that wakes it or drops it.
struct Witness(Mutex<Sender<String>>);

impl Wake for Witness {
    fn wake(self: Arc<Self>) {}
}

impl Drop for Witness {
    fn drop(&mut self) {
        let thread = std::thread::current().name().unwrap().to_owned();
        self.0.lock().unwrap().send(thread).unwrap();
    }
}

gpu_test!(work_that_nobody_waits_for_is_retired_and_no_user_code_runs_on_the_service_thread, {
    let rig = Rig::new()?;
    let (sender, threads) = channel();
    let witness = || Witness(Mutex::new(sender.clone()));
    let (dropped, called, mut graph) = (witness(), witness(), rig.graph());
    let host = graph.host("keep", move || _ = &dropped, ())?;
    let slow = rig.note(&mut graph, SLOW + 150_000)?;
    graph.add_edge(host, slow)?;
    let _ticket = paused(|| {
        let mut ticket = Box::pin(rig.stream.launch(&graph.instantiate()?)?);
        drop(graph);
        ticket.on_complete(move |_| drop(called))?;
        let waker = Waker::from(Arc::new(witness()));
        assert!(ticket.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        aqlgraph::Result::Ok(ticket)
    })?;
    assert_eq!(threads.iter().take(3).collect::<Vec<_>>(), ["aql-host"; 3]);

    // With no alarm of anybody's, and longer than the device takes to go idle.
    rig.stream.kernel(&rig.note, Grid::single(), (SLOW + 150_000,))?;
    eventually(|| rig.device.stats().unwrap().unretired_launches == 0);
    Ok(())
});
