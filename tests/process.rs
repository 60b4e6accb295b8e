//! Exit, fork, idling and the end of a device's threads.
//!
//! Each test runs its body in child processes, by starting this binary again with its own name.
#![cfg(target_os = "linux")]

mod common;

use std::process::{Command, Stdio, exit};
use std::sync::mpsc::channel;
use std::thread;
use std::time::{Duration, Instant};

use aqlgraph::{Buffer, Config, Device, ErrorKind, Exec, Graph, Grid, Result, Workgroup, raw};

use common::Gate;

const CHILD_NUMBER: &str = "PROCESS_TEST_CHILD";
/// Not 0, which is also the status of a child that found no test of its name.
const PASSED: i32 = 42;

/// Makes the system end this process if it hangs.
fn set_deadline() {
    // SAFETY: it only arms a timer.
    unsafe { libc::alarm(60) };
}

/// Calls `body` in `count` new processes, which exit as soon as it returns. Gives what each printed.
fn in_children(count: usize, body: fn(usize) -> Result<()>) -> Vec<String> {
    if let Ok(number) = std::env::var(CHILD_NUMBER) {
        set_deadline();
        body(number.parse().unwrap()).unwrap();
        exit(PASSED);
    }
    let test = thread::current().name().unwrap().to_owned();
    let run = |number: usize| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([&test, "--exact", "--nocapture"]).env(CHILD_NUMBER, number.to_string());
        let output = command.stdin(Stdio::null()).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(
            output.status.code(),
            Some(PASSED),
            "child {number}: {}\n{errors}",
            output.status
        );
        errors
    };
    (0..count).map(run).collect()
}

/// Odd numbers copy their packets through the rings.
fn device(number: usize) -> Result<Device> {
    Device::cpu_with(Config::new().workers(2).indirect(number.is_multiple_of(2)))
}

/// Two branches and a host node. Each launch adds 2 to the buffer's first element.
fn workload(device: &Device) -> Result<(Exec, Buffer<u32>)> {
    let (cells, mut graph) = (device.zeros(2)?, Graph::new(device));
    let count = device.kernel("count", |_: &Workgroup, cell: &mut [u32]| cell[0] += 1)?;
    for at in 0..2 {
        graph.kernel(&count, Grid::single(), (cells.slice(at..=at)?.whole(),))?;
    }
    graph.host("count", |cells: &mut [u32]| cells[0] += 1, (cells.whole(),))?;
    Ok((graph.instantiate_with(2)?, cells))
}

/// Keeps launching, and so keeps taking the device's locks, for as long as the process lasts.
fn keep_busy(device: &Device) -> Result<()> {
    let (stream, (exec, _)) = (device.stream()?, workload(device)?);
    stream.run(&exec)?;
    thread::spawn(move || while stream.run(&exec).is_ok() {});
    Ok(())
}

fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn exit_right_after_dropping_every_handle_is_clean() {
    in_children(200, |number| {
        let device = device(number)?;
        let (stream, (exec, _)) = (device.stream()?, workload(&device)?);
        (0..number % 7).try_for_each(|_| stream.launch(&exec)?.on_complete(drop))
    });
}

#[test]
fn exit_lets_work_in_flight_finish() {
    // Exit waits only a second, which a loaded machine may miss now and then. So one will do.
    let printed = in_children(4, |number| {
        let stream = device(number)?.stream()?;
        stream.task("slow", || thread::sleep(Duration::from_millis(50)), ())?;
        stream.ticket()?.on_complete(|_| eprint!("finished"))?;
        exit(PASSED)
    });
    assert!(printed.iter().any(|text| text == "finished"), "{printed:?}");
}

#[test]
fn exit_does_not_wait_for_work_that_never_ends() {
    in_children(2, |number| {
        let device = device(number)?;
        let (mut endless, flag, gate) = (Graph::new(&device), device.flag()?, Gate::new());
        endless.while_loop(&device.upload(&[1])?, &Graph::new(&device))?;
        device.stream()?.launch(&endless.instantiate()?)?;
        device.stream()?.wait_flag(&flag, 1)?;
        let arrived = gate.clone();
        let stuck = move || (arrived.meet(1), thread::sleep(Duration::MAX)).1;
        device.stream()?.host("stuck", stuck, ())?;
        gate.await_arrivals(1);
        keep_busy(&device)?;
        exit(PASSED)
    });
}

#[test]
fn a_task_a_host_function_or_a_callback_may_exit() {
    in_children(3, |number| {
        let stream = device(number)?.stream()?;
        match number {
            0 => stream.task("exit", || exit(PASSED), ()),
            1 => stream.host("exit", || exit(PASSED), ()),
            _ => stream.ticket()?.on_complete(|_| exit(PASSED)),
        }?;
        loop {
            thread::park();
        }
    });
}

/// Runs `body` in a forked copy of this process, which then exits with its hooks.
fn in_fork(body: impl FnOnce() -> Result<()>) {
    // SAFETY: the copy uses only the allocator, which the C library resets, and the engine, whose
    // promise this is.
    let child = unsafe { libc::fork() };
    assert!(child >= 0);
    if child == 0 {
        set_deadline();
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| body().unwrap()));
        exit(if result.is_ok() { PASSED } else { 1 });
    }
    let mut status = 0;
    // SAFETY: `status` is a live integer.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert!(libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == PASSED, "status {status:#x}");
}

#[test]
fn after_fork_inherited_handles_are_refused_and_a_new_device_works() {
    in_children(2, |number| {
        let parent = device(number)?;
        keep_busy(&parent)?;
        for _ in 0..20 {
            let (stream, (exec, cells)) = (parent.stream()?, workload(&parent)?);
            let (event, flag, graph) = (parent.event()?, parent.flag()?, Graph::new(&parent));
            stream.launch(&exec)?;
            stream.wait_flag(&flag, 1)?;
            stream.record_event(&event)?;
            let ticket = stream.launch(&exec)?;
            let mut handles = Some((stream, exec, cells, event, flag, graph, ticket));
            in_fork(|| {
                let (stream, mut exec, cells, event, flag, mut graph, ticket) =
                    handles.take().unwrap();
                for result in [
                    parent.stream().map(drop),
                    parent.zeros::<u8>(1).map(drop),
                    parent.stats().map(drop),
                    parent.event().map(drop),
                    parent.flag().map(drop),
                    stream.run(&exec),
                    stream.fill(&cells, 1),
                    stream.record_event(&event),
                    stream.begin_capture(),
                    stream.synchronize(),
                    exec.update(&graph),
                    graph.empty().map(drop),
                    graph.instantiate().map(drop),
                    cells.to_vec().map(drop),
                    event.wait(),
                    flag.set(1),
                    ticket.wait(),
                    ticket.cancel(),
                    ticket.on_complete(drop),
                ] {
                    assert_eq!(result.unwrap_err().kind(), ErrorKind::Forked);
                }
                drop((stream, exec, cells, event, flag, graph, ticket));
                let own = device(number)?;
                let (exec, cells) = workload(&own)?;
                own.stream()?.launch(&exec)?;
                assert_eq!(cells.to_vec()?, [2, 1]);
                Ok(())
            });
            let (_, _, cells, _, flag, ..) = handles.unwrap();
            flag.set(1)?;
            assert_eq!(cells.to_vec()?, [4, 2]);
        }
        Ok(())
    });
}

#[test]
fn a_host_function_or_a_borrower_may_fork() {
    in_children(2, |number| {
        let device = device(number)?;
        let (stream, cell) = (device.stream()?, device.upload(&[7])?);
        stream.host("fork", || in_fork(|| Ok(())), ())?;
        stream.synchronize()?;
        cell.with(|values| {
            in_fork(|| {
                assert_eq!(values, [7]);
                Ok(())
            });
        })
    });
}

#[test]
fn threads_end_wherever_the_last_handle_is_dropped() {
    in_children(8, |number| {
        let before = threads();
        let (device, gate, (sender, finished)) = (device(number)?, Gate::new(), channel());
        let (stream, (exec, cells)) = (device.stream()?, workload(&device)?);
        stream.run(&exec)?;
        assert!(threads() > before);

        let (mut handle, held) = (Some(device), gate.clone());
        let mut let_go = move || {
            held.wait();
            drop(handle.take());
            sender.send(()).unwrap();
        };
        let mut on_this_thread = None;
        match number / 2 {
            0 => stream.task("let go", let_go, ())?,
            1 => stream.host("let go", let_go, ())?,
            2 => stream.ticket()?.on_complete(move |_| let_go())?,
            _ => on_this_thread = Some(let_go),
        }
        drop((stream, exec, cells));
        gate.open();
        on_this_thread.into_iter().for_each(|mut let_go| let_go());
        finished.recv().unwrap();
        let deadline = Instant::now() + Duration::from_secs(30);
        while threads() > before {
            assert!(Instant::now() < deadline, "{} threads are left", threads() - before);
            thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    });
}

/// Whether all other threads are asleep, and how often they have been scheduled out.
fn activity() -> (bool, Vec<String>) {
    let own = std::fs::canonicalize("/proc/thread-self").unwrap();
    let tasks = std::fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path());
    let others = tasks.filter(|task| task.file_name() != own.file_name());
    let status: String =
        others.filter_map(|task| std::fs::read_to_string(task.join("status")).ok()).collect();
    let switches = status.lines().filter(|line| line.contains("ctxt_switches"));
    (!status.contains("State:\tR"), switches.map(String::from).collect())
}

#[test]
fn an_idle_device_sleeps_and_the_next_launch_wakes_it() {
    in_children(2, |number| {
        let device = device(number)?;
        let (stream, (exec, cells), flag) = (device.stream()?, workload(&device)?, device.flag()?);
        stream.run(&exec)?;
        // Work that is held back must not be polled either.
        stream.wait_flag(&flag, 1)?;
        // A thread that spins or polls never leaves a quiet half second, and meets the deadline.
        loop {
            let before = activity();
            thread::sleep(Duration::from_millis(500));
            if before.0 && activity() == before {
                break;
            }
        }
        flag.set(1)?;
        // A timed wait does not help, so a worker has to wake.
        stream.launch(&exec)?.wait_timeout(Duration::from_secs(30))?;
        assert_eq!(cells.to_vec()?, [4, 2]);
        Ok(())
    });
}

/// Leaves the process too little address space for a host thread's stack, until `allow_threads`.
fn refuse_threads() -> libc::rlimit {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: libc::rlim_t = statm.split(' ').next().unwrap().parse().unwrap();
    let mut before = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the calls only read and set the limit, through pointers to live structs.
    unsafe {
        libc::getrlimit(libc::RLIMIT_AS, &mut before);
        let rlim_cur = pages * libc::sysconf(libc::_SC_PAGESIZE) as libc::rlim_t + (4 << 20);
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur, ..before }), 0);
    }
    before
}

fn allow_threads(limit: libc::rlimit) {
    // SAFETY: it only sets the limit, from a live struct.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

#[test]
fn work_runs_or_fails_when_the_system_refuses_a_thread() {
    in_children(2, |number| {
        let device = device(number)?;
        let (streams, (exec, cells)) = ([device.stream()?, device.stream()?], workload(&device)?);
        // The workers have made their first allocations once they have gone to sleep.
        thread::sleep(Duration::from_millis(100));
        let limit = refuse_threads();
        let (sender, released) = channel();
        let ticket = streams[0].launch(&exec)?;
        raw::release_after(&ticket, move |result| sender.send(result).unwrap());
        for result in [ticket.wait(), released.recv().unwrap(), ticket.on_complete(drop)] {
            let error = result.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::System);
            assert!(error.to_string().contains("cannot start a thread"), "{error}");
        }

        // With one thread, two streams take turns on it.
        allow_threads(limit);
        cells.write(&[0, 0])?;
        let gate = Gate::default();
        let held = gate.clone();
        streams[0].host("hold", move || held.wait(), ())?;
        thread::sleep(Duration::from_millis(100));
        refuse_threads();
        streams[1].launch(&exec)?;
        thread::sleep(Duration::from_millis(20));
        gate.open();
        assert_eq!(cells.to_vec()?[0], 2);
        Ok(())
    });
}
