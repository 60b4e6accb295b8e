//! Work outside graphs.

use aqlgraph::ErrorKind::{Cancelled, ForeignHandle, InvalidArgument};
use aqlgraph::limits::MAX_STAGED_BYTES;
use aqlgraph::{Config, Device};

use crate::common::Gate;
use crate::rig::*;

#[test]
fn each_kind_of_work_follows_the_one_before() {
    both_ways(|rig @ Rig { stream, .. }| {
        let ([a, b, c], log) = (rig.cells(), Log::default());
        stream.host("first", log.slow_writer(1), ())?;
        stream.task("second", log.slow_writer(2), ())?;
        stream.host("third", log.writer(3), ())?;
        stream.fill(&a, 4)?;
        stream.kernel(&rig.add, ONE, (1, &a, b.whole()))?;
        stream.copy(&c, &b)?;
        let mut out = [0];
        stream.download(&c, &mut out)?;
        assert_eq!((out, log.entries()), ([5], vec![1, 2, 3]));
        Ok(())
    });
}

#[test]
fn a_small_upload_returns_once_it_is_staged() {
    once(|rig| {
        let (flag, mut source) = (rig.hold()?, vec![7u8; MAX_STAGED_BYTES]);
        let target = rig.device.zeros(source.len())?;
        rig.stream.upload(&target, &source)?;
        source.fill(9);
        flag.set(1)?;
        assert!(target.to_vec()? == vec![7; MAX_STAGED_BYTES]);
        Ok(())
    });
}

#[test]
fn a_larger_upload_and_a_download_wait_for_the_stream() {
    once(|rig| {
        let (log, mut data) = (Log::default(), vec![7u8; MAX_STAGED_BYTES + 1]);
        let buffer = rig.device.zeros(data.len())?;
        rig.stream.host("slow", log.slow_writer(1), ())?;
        rig.stream.upload(&buffer, &data)?;
        assert_eq!(log.entries(), [1]);
        rig.stream.host("slow", log.slow_writer(2), ())?;
        data.fill(0);
        rig.stream.download(&buffer, &mut data)?;
        assert_eq!(log.entries(), [1, 2]);
        assert!(data == vec![7; MAX_STAGED_BYTES + 1]);
        Ok(())
    });
}

#[test]
fn a_host_to_host_copy_follows_the_kernel_and_has_no_packet() {
    both_ways(|rig @ Rig { device, stream, .. }| {
        let (source, target) = (device.host_zeros(4)?, device.host_zeros(4)?);
        let slow = |out: &mut [u32]| (std::thread::sleep(GLANCE), out.fill(3)).1;
        stream.task("slow", slow, (source.whole(),))?;
        stream.copy(&target, &source)?;
        assert_eq!(target.to_vec()?, [3; 4]);

        let dispatches = |target| {
            let plan = stream.capture(|s| s.copy(target, &source))?.instantiate()?.plan()?;
            aqlgraph::Result::Ok(plan.packet_count() - plan.barrier_count())
        };
        let on_device = rig.device.zeros(4)?;
        assert_eq!((dispatches(&target)?, dispatches(&on_device)?), (0, 1));
        Ok(())
    });
}

#[test]
fn a_flag_holds_only_its_stream_and_only_until_it_is_high_enough() {
    both_ways_with(Config::new().workers(1).queues(1), |rig| {
        let ([held, free], flag, other) = (rig.cells(), rig.device.flag()?, rig.device.stream()?);
        rig.stream.wait_flag(&flag, 2)?;
        rig.stream.fill(&held, 1)?;
        other.run(&rig.counting(&free)?.instantiate()?)?;
        flag.set(1)?;
        stays_pending(&rig.stream);
        other.task("release", move || flag.set(3), ())?;
        assert_eq!((value(&held), value(&free)), (1, 1));
        Ok(())
    });
}

#[test]
fn dropping_a_flag_cancels_its_waiters() {
    once(|rig| {
        drop(rig.hold()?);
        refused(rig.stream.synchronize(), Cancelled, "a flag was dropped");
        rig.stream.synchronize()
    });
}

#[test]
fn a_blocked_host_function_holds_no_worker_and_no_queue() {
    both_ways_with(Config::new().workers(1).queues(1), |rig| {
        let ([cell], gate, other) = (rig.cells(), Gate::new(), rig.device.stream()?);
        let held = gate.clone();
        rig.stream.host("blocked", move || held.wait(), ())?;
        rig.stream.launch(&rig.empty_exec()?)?;
        gate.await_arrivals(1);
        other.run(&rig.counting(&cell)?.instantiate()?)?;
        assert_eq!(value(&cell), 1);
        gate.open();
        rig.stream.synchronize()
    });
}

#[test]
fn host_functions_of_different_streams_run_together() {
    once_with(Config::new().workers(1), |rig| {
        let (gate, streams) = (Gate::new(), [(); 8].map(|()| rig.device.stream().unwrap()));
        for stream in &streams {
            let gate = gate.clone();
            stream.host("meet", move || gate.meet(8), ())?;
        }
        streams.iter().try_for_each(|stream| stream.synchronize())?;
        assert_eq!(gate.arrivals(), 8);
        Ok(())
    });
}

#[test]
fn lengths_must_match() {
    once(|Rig { device, stream, .. }| {
        let (two, three) = (device.zeros::<u8>(2)?, device.zeros(3)?);
        let words = "the buffer has 2 elements, but the other side has 3";
        refused(stream.copy(&two, &three), InvalidArgument, words);
        refused(stream.upload(&two, &[0; 3]), InvalidArgument, words);
        refused(stream.download(&two, &mut [0; 3]), InvalidArgument, words);
        refused(two.write(&[0; 3]), InvalidArgument, words);
        stream.synchronize()
    });
}

#[test]
fn handles_of_another_device_are_refused() {
    once(|rig @ Rig { stream, .. }| {
        let other: Device = Device::cpu_with(Config::new().workers(1))?;
        let (buffer, graph) = (other.zeros::<u32>(1)?, aqlgraph::Graph::new(&other));
        for result in [
            stream.fill(&buffer, 1),
            stream.upload(&buffer, &[1]),
            stream.download(&buffer, &mut [1]),
            other.stream()?.kernel(&rig.store, ONE, (1, buffer.whole())),
            stream.record_event(&other.event()?),
            stream.wait_event(&other.event()?),
            stream.wait_flag(&other.flag()?, 1),
            stream.run(&graph.instantiate()?),
            stream.begin_capture_into(&graph, &[]),
            rig.graph().child(&graph).map(drop),
            rig.graph().record_event(&other.event()?).map(drop),
            rig.empty_exec()?.update(&graph),
        ] {
            refused(result, ForeignHandle, "another device");
        }
        Ok(())
    });
}
