//! Sets the speed-up on two cores that `aqlgraph report` predicts from one worker's trace beside the
//! speed-up that two workers give.
//!
//! The arguments are a program and its own. Without any, it replays a small graph.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

const AQLGRAPH: &str = env!("CARGO_BIN_EXE_aqlgraph");
const ROUNDS: usize = 7;

/// The report on the program's dearest graph.
fn profile(program: &[OsString], workers: &str, trace: &Path) -> Value {
    let mut run = Command::new(&program[0]);
    run.args(&program[1..]).env("AQLGRAPH_WORKERS", workers).env("AQLGRAPH_TRACE", trace);
    assert!(run.stdout(Stdio::null()).status().unwrap().success());
    let report = Command::new(AQLGRAPH).args(["report", "--json"]).arg(trace).output().unwrap();
    serde_json::from_slice::<Value>(&report.stdout).unwrap()["graphs"][0].take()
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let mut program = Vec::from_iter(std::env::args_os().skip(1).filter(|arg| arg != "--bench"));
    if program.is_empty() {
        let graph = folder.path().join("graph.dot");
        std::fs::write(&graph, "digraph { node [cost=50] a -> {b c d} -> e }").unwrap();
        program = vec![AQLGRAPH.into(), "run".into(), graph.into()];
    }
    let trace = folder.path().join("trace.json");
    let rounds = [(); ROUNDS].map(|()| {
        let [one, two] = ["1", "2"].map(|workers| profile(&program, workers, &trace));
        [&one["speed_up"]["2"], &one["latency"]["p50_ns"], &two["latency"]["p50_ns"]]
            .map(|figure| figure.as_f64().unwrap())
    });
    let [predicted, on_one, on_two] = [0, 1, 2].map(|figure| {
        let mut values = rounds.map(|round| round[figure]);
        values.sort_by(f64::total_cmp);
        values[ROUNDS / 2]
    });
    let measured = on_one / on_two;
    println!(
        "predicted {predicted:.2}x, measured {measured:.2}x ({on_one} and {on_two} ns), off by {:+.0}%",
        100.0 * (predicted / measured - 1.0)
    );
}
