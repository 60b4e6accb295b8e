//! Times `aqlgraph report` on a million records, beside reading the same file as plain JSON.

use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const SIDE: usize = 32;
const LAUNCHES: usize = 1000;
const ROUNDS: usize = 5;

fn aqlgraph(command: &mut Command) {
    assert!(command.stdout(Stdio::null()).status().unwrap().success());
}

fn write_wavefront_trace(folder: &Path, trace: &Path) {
    let mut dot = String::from("digraph {\n");
    for node in 0..SIDE * SIDE {
        if node % SIDE > 0 {
            dot += &format!("n{} -> n{node}\n", node - 1);
        }
        if node >= SIDE {
            dot += &format!("n{} -> n{node}\n", node - SIDE);
        }
    }
    let graph = folder.join("wavefront.dot");
    std::fs::write(&graph, dot + "}").unwrap();
    let mut run = Command::new(env!("CARGO_BIN_EXE_aqlgraph"));
    run.arg("run").arg(graph).arg(format!("--launches={LAUNCHES}"));
    aqlgraph(run.env("AQLGRAPH_TRACE", trace));
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let result = black_box(work());
    let elapsed = start.elapsed();
    drop(result);
    elapsed.as_secs_f64()
}

fn parse<T: serde::de::DeserializeOwned>(trace: &Path) -> T {
    serde_json::from_str(&std::fs::read_to_string(trace).unwrap()).unwrap()
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace.json");
    write_wavefront_trace(folder.path(), &trace);
    let megabytes = trace.metadata().unwrap().len() / 1_000_000;
    println!("{} records, {megabytes} MB; medians of {ROUNDS} rounds", SIDE * SIDE * LAUNCHES);

    let mut rounds = [[0.0; 3]; ROUNDS];
    for round in &mut rounds {
        *round = [
            seconds(|| {
                aqlgraph(Command::new(env!("CARGO_BIN_EXE_aqlgraph")).arg("report").arg(&trace))
            }),
            seconds(|| parse::<serde::de::IgnoredAny>(&trace)),
            seconds(|| parse::<serde_json::Value>(&trace)),
        ];
    }
    let [report, checked, built] = [0, 1, 2].map(|case| {
        let mut times = rounds.map(|round| round[case]);
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("aqlgraph report              {report:6.2} s");
    println!("serde_json, keeping nothing  {checked:6.2} s  report takes {:.2}x", report / checked);
    println!("serde_json, into a Value     {built:6.2} s  report takes {:.2}x", report / built);
}
