//! Opening the device, its threads and signals, idling, exit and fork.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use aqlgraph::{Config, Device, ErrorKind, Grid, Result, Stream};

use crate::harness::SimulatedDriver;
use crate::log::logged;
use crate::rig::{Rig, SLOW, eventually, gpu_test, notes, paused};

const IS_CHILD: &str = "AMD_TEST_CHILD";
/// Not 0, which is also the status of a child that found no test of its name.
const PASSED: i32 = 42;

/// Calls `body` in a process that `prepare` sets up and that exits as soon as it returns. Gives
/// what that wrote to standard error.
fn in_child(prepare: impl FnOnce(&mut Command), body: fn() -> Result<()>) -> Option<String> {
    let driver = SimulatedDriver::get()?;
    if std::env::var_os(IS_CHILD).is_some() {
        body().unwrap();
        std::process::exit(PASSED);
    }
    let mut command = driver.command(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
    prepare(command.env(IS_CHILD, "1").env_remove("ROCM_PATH"));
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(PASSED), "{}\n{said}", output.status);
    Some(said)
}

pub fn output_of(variables: &[(&str, &str)], body: fn() -> Result<()>) -> Option<String> {
    in_child(|command| _ = command.envs(variables.iter().copied()), body)
}

fn say_how_opening_goes() -> Result<()> {
    eprintln!("{:?}", Device::amd(0).map(drop));
    Ok(())
}

#[test]
fn a_missing_runtime_or_gpu_is_a_clear_error() {
    let Some(driver) = SimulatedDriver::get() else { return };
    let open = |prepare: &dyn Fn(&mut Command)| in_child(prepare, say_how_opening_goes).unwrap();
    let assert_says = |said: String, words: &str| assert!(said.contains(words), "{said}");
    // On a machine with ROCm and a GPU of its own, neither can be taken away.
    if !Path::new("/dev/kfd").exists() {
        assert_says(
            open(&|c| _ = c.env_remove("LD_PRELOAD")),
            "NotFound: there is no AMD GPU that",
        );
        assert_says(
            open(&|c| _ = c.env_remove("LD_LIBRARY_PATH")),
            "NotFound: the AMD device needs ROCr",
        );
    }
    assert_says(
        open(&|c| _ = c.env("HIP_VISIBLE_DEVICES", "1")),
        "HIP_VISIBLE_DEVICES leaves 0 of 1",
    );
    assert_says(
        open(&|c| _ = c.env("MOCK_KFD_GFX", "80003")),
        "Unsupported: the AMD device has no built-in kernels for gfx803",
    );
    assert_says(
        open(&|c| _ = c.env("GPU_MAX_HW_QUEUES", "0")),
        "InvalidSetting: GPU_MAX_HW_QUEUES",
    );
    assert_says(
        open(&|c| _ = c.env("HSA_ALLOCATE_QUEUE_DEV_MEM", "1")),
        "Unsupported: the AMD device needs its queues in the host's memory",
    );
    assert_says(open(&|c| _ = c.env("MOCK_KFD_BUSY_OPENS", "6")), "Ok(())");

    let library = driver.file("rocr/libhsa-runtime64.so.1").canonicalize().unwrap();
    let rocm = library.ancestors().nth(2).unwrap();
    assert_says(open(&|c| _ = c.env_remove("LD_LIBRARY_PATH").env("ROCM_PATH", rocm)), "Ok(())");
}

gpu_test!(a_device_has_hips_defaults_and_takes_what_the_gpu_grants, {
    let device = Device::amd(0)?;
    assert!(device.workers() == 4 && format!("{device:?}").contains("queue_size: 16384"));
    assert_eq!(Device::amd(1).unwrap_err().to_string(), "there is no AMD GPU 1: ROCr finds 1");
    let rig = Rig::with(Config::new().queues(1).queue_size(1 << 20))?;
    rig.stream.run(&rig.chain(3)?.instantiate()?)?;
    // Past the driver's limit. The queues that it did make are destroyed again.
    assert_eq!(
        Device::amd_with(0, Config::new().queues(200)).unwrap_err().kind(),
        ErrorKind::OutOfMemory
    );
    // More queues in all than the driver has at once.
    (0..40).try_for_each(|_| Device::amd_with(0, Config::new().queue_size(64)).map(drop))
});

gpu_test!(without_atomics_a_device_has_one_queue["MOCK_KFD_NO_ATOMICS" = "1"], {
    let rig = Rig::new()?;
    let exec = rig.fan(2..6)?.instantiate_with(4)?;
    let packets = logged(|| rig.stream.run(&exec))?;
    assert!(packets.iter().all(|packet| packet.get("q") == packets[0].get("q")));
    assert_eq!((rig.device.workers(), notes().len()), (1, 6));
    Ok(())
});

/// The context switches and the processor's nanoseconds of each thread of this name.
fn threads_named(name: &str) -> Vec<(String, String)> {
    let read = |task: &Path, file| std::fs::read_to_string(task.join(file)).unwrap_or_default();
    let tasks = std::fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path());
    let switches =
        |task: &Path| read(task, "status").lines().filter(|line| line.contains("ctxt")).collect();
    tasks
        .filter(|task| read(task, "comm").trim() == name)
        .map(|task| (switches(&task), read(&task, "schedstat")))
        .collect()
}

gpu_test!(the_one_thread_sleeps_for_good_when_idle_and_ends_with_the_device, {
    let rig = Rig::new()?;
    let is_asleep = || {
        let before = threads_named("aql-service");
        std::thread::sleep(Duration::from_millis(200));
        before.len() == 1 && before == threads_named("aql-service")
    };
    let exec = rig.fan([2, SLOW + 1000, 3])?.instantiate_with(4)?;
    rig.stream.run(&exec)?;
    eventually(is_asleep);
    // It sleeps, too, while it waits for a GPU that takes its time.
    paused(|| rig.stream.launch(&exec).map(|_| eventually(is_asleep)))?;
    eventually(|| rig.device.stats().unwrap().unretired_launches == 0);

    // The last handle goes while work is in flight, which still finishes.
    notes();
    paused(|| rig.stream.launch(&exec).map(drop).map(|()| drop((rig, exec))))?;
    eventually(|| threads_named("aql-service").is_empty());
    assert_eq!(notes().last(), Some(&1));
    Ok(())
});

gpu_test!(signals_between_lanes_are_few_and_have_no_interrupts, {
    let rig = Rig::with(Config::new().max_signals(64))?;
    let exec = rig.fan(2..10)?.instantiate_with(4)?;
    let packets = logged(|| {
        paused(|| (0..500).try_for_each(|_| rig.stream.launch(&exec).map(drop)))?;
        rig.stream.synchronize()
    })?;
    let signals: std::collections::HashSet<u64> =
        packets.iter().map(|p| p.address("signal")).filter(|&s| s != 0).collect();
    // SAFETY: a handle is the address of an `amd_signal_t`, with its mailbox at byte 16.
    let interrupting =
        signals.iter().filter(|&&signal| unsafe { *((signal + 16) as *const u64) } != 0);
    assert!(interrupting.count() == 1 && signals.len() <= 65, "{}", signals.len());
    assert_eq!((notes().len(), rig.device.stats()?.live_signals), (5000, 0));
    Ok(())
});

gpu_test!(streams_beyond_the_drivers_interrupts_still_wake_their_waiters["MOCK_KFD_LOG" = ""], {
    let rig = Rig::with(Config::new().max_batch_size(4))?;
    let streams = (0..2500).map(|_| rig.device.stream()).collect::<Result<Vec<_>>>()?;
    for stream in [&streams[0], &streams[2499]] {
        stream.kernel(&rig.note, Grid::single(), (SLOW + 5000,))?;
        stream.synchronize()?;
    }
    Ok(())
});

gpu_test!(any_of_many_streams_wakes_the_host_even_after_a_long_kernel, {
    let rig = Rig::new()?;
    let streams = (0..16).map(|_| rig.device.stream()).collect::<Result<Vec<_>>>()?;
    let calls = Arc::new(AtomicUsize::new(0));
    for round in 0..50 {
        for (nth, stream) in streams.iter().enumerate() {
            // One kernel outlasts the timed sleeps of the device's thread.
            let micros = if (round, nth) == (25, 7) { 200_000 } else { 10 };
            stream.kernel(&rig.note, Grid::single(), (SLOW + micros,))?;
            let calls = Arc::clone(&calls);
            // Relaxed: `synchronize` orders it.
            stream.host("count", move || _ = calls.fetch_add(1, Ordering::Relaxed), ())?;
        }
    }
    streams.iter().try_for_each(Stream::synchronize)?;
    assert_eq!(calls.load(Ordering::Relaxed), 800);
    Ok(())
});

/// It crashes from ROCr 6.4 on, so on 6.3 the test above would pass with it.
#[test]
fn rocrs_wait_for_any_signal_is_never_looked_up() {
    let bindings = include_str!("../../src/backend/amd/rocr.rs");
    assert!(
        bindings.contains("hsa_signal_wait_scacquire") && !bindings.contains("signal_wait_any")
    );
}

gpu_test!(memory_stays_flat_over_launches_that_nobody_waits_for ["MOCK_KFD_LOG" = "", "MOCK_KFD_HOOK" = ""], {
    let rig = Rig::new()?;
    let exec = rig.fan(2..6)?.instantiate_with(2)?;
    let resident_after = |launches| -> Result<usize> {
        (0..launches).try_for_each(|_| rig.stream.launch(&exec).map(drop))?;
        Ok(memory_stats::memory_stats().unwrap().physical_mem)
    };
    let warm = resident_after(10_000)?;
    let grown = resident_after(90_000)?.saturating_sub(warm);
    assert!(grown < 2 << 20, "{grown} bytes more");

    let tiny = (0..1000).map(|_| rig.chain(1)?.instantiate()).collect::<Result<Vec<_>>>()?;
    assert_eq!(rig.device.stats()?.kernarg_bytes, (tiny.len() + 6) * 128);
    assert!(resident_after(0)?.saturating_sub(warm) < 8 << 20);
    Ok(())
});

#[test]
fn a_process_exits_promptly_with_work_in_flight() {
    fn leave_work_behind() -> Result<()> {
        let (device, number) = (Device::amd(0)?, std::env::var("NUMBER").unwrap());
        let (stream, buffer) = (device.stream()?, device.zeros(64)?);
        (0..20u8).try_for_each(|value| stream.fill(&buffer, value))?;
        stream.host("last", || eprintln!("finished"), ())?;
        if number.ends_with(['0', '2', '4', '6', '8']) {
            std::mem::forget((device, stream, buffer));
        }
        Ok(())
    }
    for number in 0..20 {
        let variables = [("MOCK_KFD_KERNEL_NS", "100000"), ("NUMBER", &number.to_string())];
        let Some(said) = output_of(&variables, leave_work_behind) else { return };
        assert_eq!(said, "finished\n");
    }
}

gpu_test!(a_forked_child_gets_errors_and_leaves_the_parents_gpu_alone, {
    let rig = Rig::new()?;
    let (buffer, event, mut graph) =
        (rig.device.upload(&[1u32; 1 << 20])?, rig.device.event()?, rig.graph());
    rig.add(&mut graph, &buffer, 1)?;
    let exec = graph.instantiate()?;
    rig.stream.record_event(&event)?;
    // SAFETY: the child runs only this test's code, and exits.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let results = [
            rig.stream.launch(&exec).map(drop),
            rig.stream.fill(&buffer, 9),
            rig.stream.record_event(&event),
            buffer.to_vec().map(drop),
            graph.instantiate().map(drop),
            Device::amd(0).map(drop),
        ];
        let all_refused =
            results.iter().all(|r| r.as_ref().is_err_and(|e| e.kind() == ErrorKind::Forked));
        drop((rig, buffer, event, graph, exec));
        std::process::exit(if all_refused && Device::cpu().is_ok() { PASSED } else { 1 });
    }
    let mut status = 0;
    // SAFETY: it waits for our own child.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert!(libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == PASSED, "{status:#x}");
    rig.stream.run(&exec)?;
    assert!(buffer.with(|all| all.iter().all(|&value| value == 2))?);
    Ok(())
});
