//! `AQLGRAPH_TRACE`, in processes that end in every way.
#![cfg(unix)]

mod common;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use aqlgraph::{Config, Device, ErrorKind, Exec, Graph, Grid, Workgroup};
use common::{Gate, within};
use serde_json::Value;
use tempfile::TempDir;

/// Runs the calling test again in a process that traces to `trace`, and there runs `program`.
fn traced(trace: &Path, indirect: bool, program: fn()) -> Output {
    const IS_CHILD: &str = "AQLGRAPH_TEST_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        program();
        std::process::exit(0);
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env(IS_CHILD, "1");
    child.env("AQLGRAPH_TRACE", trace).env("AQLGRAPH_INDIRECT", if indirect { "1" } else { "0" });
    within(120, move || child.output().unwrap())
}

/// A folder for traces. A child, which exits without cleaning up, makes none.
fn folder() -> (PathBuf, Option<TempDir>) {
    let folder = std::env::var_os("AQLGRAPH_TEST_CHILD").is_none().then(|| TempDir::new().unwrap());
    (folder.as_ref().map(|folder| folder.path().into()).unwrap_or_default(), folder)
}

fn names(json: &str) -> Vec<String> {
    let events: Vec<Value> = serde_json::from_str(json).unwrap();
    let records = events.iter().filter(|event| event["ph"] == "X");
    records.map(|record| record["name"].as_str().unwrap().to_owned()).collect()
}

fn names_in(trace: &Path) -> Vec<String> {
    names(&std::fs::read_to_string(trace).unwrap())
}

/// `quick` nodes in a row, and then `last`.
fn chain(device: &Device, quick: usize, last: impl FnMut() + Send + 'static) -> Exec {
    let (mut graph, cell) = (Graph::new(device), device.zeros(1).unwrap());
    let kernel = device.kernel("quick", |_: &Workgroup, cell: &mut [u32]| cell[0] += 1).unwrap();
    let nodes = (0..quick).map(|_| graph.kernel(&kernel, Grid::single(), (cell.whole(),)).unwrap());
    let before = nodes.last().unwrap();
    let last = graph.task("last", last, ()).unwrap();
    graph.add_edge(before, last).unwrap();
    graph.instantiate().unwrap()
}

#[test]
fn exit_with_launches_in_flight_keeps_their_records() {
    let (path, _folder) = folder();
    let output = traced(&path.join("t.json"), true, || {
        let device = Device::cpu().unwrap();
        let (exec, stream) = (chain(&device, 9, || {}), device.stream().unwrap());
        (0..200).for_each(|_| drop(stream.launch(&exec).unwrap()));
        std::process::exit(3);
    });
    assert_eq!((output.status.code(), names_in(&path.join("t.json")).len()), (Some(3), 2000));
}

#[test]
fn exit_during_a_node_that_never_ends_keeps_the_nodes_before_it() {
    let (path, _folder) = folder();
    for indirect in [true, false] {
        let output = traced(&path.join("t.json"), indirect, || {
            let (device, gate) = (Device::cpu().unwrap(), Gate::new());
            let held = gate.clone();
            device.stream().unwrap().launch(&chain(&device, 5, move || held.wait())).unwrap();
            gate.await_arrivals(1);
        });
        assert!(output.status.success());
        assert_eq!(names_in(&path.join("t.json")), ["quick"; 5]);
    }
}

#[test]
fn a_node_may_exit() {
    let (path, _folder) = folder();
    let output = traced(&path.join("t.json"), true, || {
        let device = Device::cpu().unwrap();
        device.stream().unwrap().run(&chain(&device, 5, || std::process::exit(4))).unwrap();
    });
    assert_eq!((output.status.code(), names_in(&path.join("t.json")).len()), (Some(4), 5));
}

#[test]
fn after_a_kill_every_line_but_the_last_is_whole() {
    let (path, _folder) = folder();
    let output = traced(&path.join("t.json"), true, || {
        let device = Device::cpu().unwrap();
        let (exec, stream) = (chain(&device, 99, || {}), device.stream().unwrap());
        (0..600).for_each(|_| stream.run(&exec).unwrap());
        // SAFETY: `raise` touches no memory.
        unsafe { libc::raise(libc::SIGKILL) };
    });
    assert_eq!(output.status.code(), None);
    let text = std::fs::read_to_string(path.join("t.json")).unwrap();
    let whole_lines = text[..text.trim_end().rfind('\n').unwrap()].trim_end_matches(',');
    // Memory is bounded, so all but the last two batches must have been written.
    assert!(names(&format!("{whole_lines}]")).len() > 60_000 - 2 * 16_384 - 2);
}

#[test]
fn a_forked_child_never_writes_its_parents_file() {
    for (pattern, has_plain_name) in [("t-%p.json", false), ("t.json", true)] {
        let (path, _folder) = folder();
        let output = traced(&path.join(pattern), true, || {
            let run = |quick| {
                let device = Device::cpu().unwrap();
                device.stream().unwrap().run(&chain(&device, quick, || {})).unwrap();
                device
            };
            let _parents = run(1);
            // SAFETY: the child uses only a device of its own, and `wait` takes a null status.
            unsafe {
                if libc::fork() == 0 {
                    run(5);
                    libc::exit(0);
                }
                libc::wait(std::ptr::null_mut());
            }
            run(1);
        });
        assert!(output.status.success());
        let files: Vec<_> = path.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
        let mut counts: Vec<_> = files.iter().map(|file| names_in(file).len()).collect();
        counts.sort_unstable();
        assert_eq!((counts, path.join(pattern).exists()), (vec![4, 6], has_plain_name));
    }
}

#[test]
fn a_pipe_gets_a_whole_trace() {
    let output = traced(Path::new("/dev/stderr"), true, || {
        let device = Device::cpu().unwrap();
        device.stream().unwrap().run(&chain(&device, 2, || {})).unwrap();
    });
    assert_eq!(names(&String::from_utf8(output.stderr).unwrap()), ["quick", "quick", "last"]);
}

#[test]
fn the_file_follows_a_running_device_and_is_complete_when_it_closes() {
    within(60, || {
        let folder = TempDir::new().unwrap();
        let trace = folder.path().join("t.json");
        std::fs::write(&trace, "stale ".repeat(10_000)).unwrap();
        let device = Device::cpu_with(Config::new().trace(&trace)).unwrap();
        assert!(names_in(&trace).is_empty());
        let (stream, buffer) = (device.stream().unwrap(), device.zeros(4).unwrap());
        stream.fill(&buffer, 1u8).unwrap();
        while !std::fs::read_to_string(&trace).unwrap().contains("fill") {
            std::thread::sleep(Duration::from_millis(5));
        }
        stream.run(&chain(&device, 1, || {})).unwrap();
        drop((device, stream, buffer));
        assert_eq!(names_in(&trace), ["fill", "quick", "last"]);
    });
}

#[test]
fn a_path_that_cannot_be_written_fails_the_device() {
    let folder = TempDir::new().unwrap();
    let error =
        Device::cpu_with(Config::new().trace(folder.path().join("none/t.json"))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::System);
    assert!(
        error.to_string().contains("AQLGRAPH_TRACE") && error.to_string().contains("none/t.json")
    );
}
