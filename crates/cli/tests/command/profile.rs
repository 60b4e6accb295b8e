//! `aqlgraph profile`.
#![cfg(unix)]

use crate::{AQLGRAPH, DIAMOND, Folder, assert_line, stderr, stdout};

#[test]
fn it_prints_each_kernel_and_keeps_a_trace_only_if_asked() {
    let folder = Folder::with("g.dot", DIAMOND);
    let program = ["--", AQLGRAPH, "run", "g.dot", "--launches", "5"];
    let output = stdout(folder.aqlgraph(&["profile"]).args(program));
    assert_line(&output, "5 launches");
    assert_line(&output, "kernel calls total mean p50 p99 share");
    assert_line(&output, "long 5");
    assert_eq!(folder.names(), ["g.dot"]);

    let output = stdout(folder.aqlgraph(&["profile", "-o", "t.json"]).args(program));
    let report = stdout(&mut folder.aqlgraph(&["report", "t.json"]));
    let table = report.find("kernel  ").unwrap()..report.find("\nGraph").unwrap();
    assert!(output.ends_with(&report[table]));
    assert_line(&report, "Graph `g.dot`: 4 nodes, 5 launches");
}

#[test]
fn it_covers_every_process_of_a_script_and_passes_on_its_status() {
    let folder = Folder::with("g.dot", DIAMOND);
    let script = r#""$0" run g.dot --launches 2 & "$0" run g.dot --launches 3; wait; exit 42"#;
    let ran = folder
        .aqlgraph(&["profile", "-o", "t.json", "sh", "-c", script, AQLGRAPH])
        .assert()
        .code(42);
    assert_line(&String::from_utf8_lossy(&ran.get_output().stdout), "long 5");
    assert_eq!(
        stdout(&mut folder.aqlgraph(&["report", "t.json"]))
            .matches("\nGraph `g.dot` of process ")
            .count(),
        2
    );
}

#[test]
fn a_signal_to_it_ends_the_program_and_leaves_a_whole_trace() {
    let folder = Folder::with("g.dot", DIAMOND);
    let script = r#""$0" run g.dot --launches 2; kill -TERM $PPID; exec sleep 100"#;
    let mut profile =
        folder.aqlgraph(&["profile", "-o", "t.json", "--", "sh", "-c", script, AQLGRAPH]);
    assert!(stderr(&mut profile, 128 + 15).contains("signal 15"));
    assert_line(&stdout(&mut folder.aqlgraph(&["report", "t.json"])), "long 2");
}

#[test]
fn programs_that_cannot_be_profiled_are_explained() {
    let folder = Folder::with("text", "");
    assert!(
        stderr(&mut folder.aqlgraph(&["profile", "--", "true"]), 0)
            .contains("ran no aqlgraph kernels")
    );
    assert!(
        stderr(&mut folder.aqlgraph(&["profile", "--", "./none"]), 127)
            .contains("cannot run ./none")
    );
    assert!(
        stderr(&mut folder.aqlgraph(&["profile", "--", "./text"]), 126)
            .contains("cannot run ./text")
    );
    let mut misplaced = folder.aqlgraph(&["profile", "-o", "none/t.json", "--", "touch", "ran"]);
    assert!(stderr(&mut misplaced, 1).contains("cannot write none/t.json"));
    assert_eq!(folder.names(), ["text"]);
}
