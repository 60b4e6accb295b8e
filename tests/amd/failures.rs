//! Errors of the GPU's fail launches, and hang none.

use std::sync::mpsc::channel;
use std::time::Duration;

use aqlgraph::{Config, Device, ErrorKind, Grid, Result};

use crate::common::Gate;
use crate::rig::{
    MEMORY_FAULT, QUEUE_ERROR, Rig, SLOW, compile, control, eventually, gpu_test, notes, paused,
};

#[track_caller]
fn assert_lost<T: std::fmt::Debug>(result: Result<T>, cause: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == ErrorKind::DeviceLost && error.to_string().contains(cause),
        "{error:?}"
    );
}

gpu_test!(a_queue_error_fails_all_unfinished_work_and_a_new_device_works, {
    const CAUSE: &str = "ILLEGAL_INSTRUCTION";
    let rig = Rig::with(Config::new().queue_size(64))?;
    let (kept, spoilt) = (rig.device.upload(&[1u32])?, rig.device.zeros(1)?);
    let (follower, event) = (rig.device.stream()?, rig.device.event()?);
    let (bad, long) =
        (rig.fan([2, QUEUE_ERROR, 3, 4])?.instantiate_with(4)?, rig.chain(500)?.instantiate()?);
    let (sender, results) = channel();
    let before = rig.stream.launch(&long)?;
    before.wait()?;
    let [failed, backlogged] = paused(|| {
        let failed = rig.stream.launch(&bad)?;
        rig.stream.fill(&spoilt, 1u32)?;
        rig.stream.record_event(&event)?;
        follower.wait_event(&event)?;
        follower.host("never", || panic!("it ran"), ())?;
        let backlogged = rig.stream.launch(&long)?;
        backlogged.on_complete(move |result| sender.send(result).unwrap())?;
        Result::Ok([failed, backlogged])
    })?;
    notes();
    assert_lost(results.recv().unwrap(), CAUSE);
    for result in [failed.wait(), backlogged.wait(), event.wait(), follower.synchronize()] {
        assert_lost(result, CAUSE);
    }
    assert!(!notes().contains(&1), "the sink ran");
    assert_lost(spoilt.to_vec(), CAUSE);
    before.wait()?;
    assert_eq!(kept.to_vec()?, [1]);
    assert_lost(rig.device.stream()?.run(&long), CAUSE);
    assert_lost(rig.stream.profile(&bad), CAUSE);
    drop((rig, follower, bad, long));

    let rig = Rig::new()?;
    rig.stream.run(&rig.chain(2)?.instantiate()?)?;
    assert_eq!(notes(), [0, 1]);
    Ok(())
});

gpu_test!(failed_work_still_ends_after_the_host_function_before_it, {
    let rig = Rig::new()?;
    let (gate, other) = (Gate::default(), rig.device.stream()?);
    let held = gate.clone();
    rig.stream.host("hold", move || held.wait(), ())?;
    let behind = rig.stream.launch(&rig.chain(2)?.instantiate()?)?;
    gate.await_arrivals(1);
    let profiler = rig.device.attach_profiler(10)?;
    other.kernel(&rig.note, Grid::single(), (QUEUE_ERROR,))?;
    assert_lost(other.synchronize(), "queue");
    assert!(!behind.is_done() && profiler.detach()?.is_empty());
    gate.open();
    assert_lost(behind.wait(), "queue");
    Ok(())
});

gpu_test!(a_memory_fault_fails_every_device_of_the_gpu_and_aborts_nothing, {
    const CAUSE: &str = "memory fault at 0xdead0000";
    let (rig, bystander) = (Rig::new()?, Rig::new()?);
    let buffer = rig.device.upload(&[1u32])?;
    rig.stream.kernel(&rig.note, Grid::single(), (MEMORY_FAULT,))?;
    assert_lost(rig.stream.synchronize(), CAUSE);
    assert_lost(bystander.stream.run(&bystander.chain(1)?.instantiate()?), CAUSE);
    assert_lost(buffer.to_vec(), CAUSE);
    assert_lost(rig.device.zeros::<u8>(1), CAUSE);
    assert_lost(Device::amd(0), CAUSE);
    Ok(())
});

gpu_test!(errors_of_other_queues_are_harmless_while_the_device_stops, {
    let (device, code) = (Device::amd(0)?, compile(&["--offload-arch=gfx90a"]));
    let rig = Rig::of(device, &code)?;
    // SAFETY: that is its type.
    unsafe { control::<extern "C" fn(u32)>("mock_kfd_parting_error")(0x4000_0000) };
    rig.stream.kernel(&rig.note, Grid::single(), (QUEUE_ERROR,))?;
    assert_lost(rig.stream.synchronize(), "queue");
    // For ROCr's thread to act on them.
    std::thread::sleep(Duration::from_millis(100));
    // The queues are gone, and nothing looks at them.
    let rig = Rig::of(rig.device, &code)?;
    assert_lost(rig.stream.run(&rig.fan(2..6)?.instantiate_with(4)?), "queue");
    Ok(())
});

gpu_test!(calls_that_wait_inside_rocr_return_after_a_memory_fault, {
    let (device, code) = (Device::amd(0)?, compile(&["--offload-arch=gfx90a"]));
    let rig = Rig::of(device.clone(), &code)?;
    std::thread::scope(|scope| {
        let calls = scope.spawn(|| {
            eventually(|| notes() == [1]);
            let loading = scope.spawn(|| Rig::of(device.clone(), &code).map(drop));
            [device.zeros::<u8>(1).map(drop), loading.join().unwrap()]
        });
        // The GPU does nothing else between these, so the fault comes while both calls wait.
        let ids = [1, SLOW + 200_000, MEMORY_FAULT];
        let launch = |id| rig.stream.kernel(&rig.note, Grid::single(), (id,));
        paused(|| ids.into_iter().try_for_each(launch))?;
        calls.join().unwrap().into_iter().for_each(|result| assert_lost(result, "memory fault"));
        Ok(())
    })
});
