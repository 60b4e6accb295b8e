//! Compares the length of `aqlgraph plan`, by stated costs, with a critical-path list schedule's.
//!
//! Arguments are graph files. Without any, it plans a random graph.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

#[derive(Deserialize)]
struct Plan {
    lanes: Vec<Vec<Step>>,
    length: f64,
}

#[derive(Deserialize)]
struct Step {
    node: String,
    cost: f64,
    predecessors: Vec<String>,
}

fn plan(graph: &Path, queues: usize) -> Plan {
    let mut command = Command::new(env!("CARGO_BIN_EXE_aqlgraph"));
    command.arg("plan").arg(graph).args(["--format=json", &format!("--queues={queues}")]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Whenever a processor is free, it takes the ready task with the longest path to the end.
/// Predecessors come first in `tasks`.
fn list_schedule_length(tasks: &[Step], processors: usize) -> f64 {
    let index: HashMap<&str, usize> = tasks.iter().map(|task| &*task.node).zip(0..).collect();
    let mut successors = vec![Vec::new(); tasks.len()];
    let mut ranks = vec![0.0f64; tasks.len()];
    for (place, task) in tasks.iter().enumerate().rev() {
        ranks[place] =
            task.cost + successors[place].iter().map(|&next| ranks[next]).fold(0.0, f64::max);
        task.predecessors.iter().for_each(|before| successors[index[&**before]].push(place));
    }
    let mut unfinished: Vec<usize> = tasks.iter().map(|task| task.predecessors.len()).collect();
    let mut ready: Vec<usize> = (0..tasks.len()).filter(|&task| unfinished[task] == 0).collect();
    let (mut running, mut now) = (Vec::new(), 0.0);
    loop {
        ready.sort_by(|&a, &b| ranks[a].total_cmp(&ranks[b]));
        let started = ready.drain(ready.len().saturating_sub(processors - running.len())..);
        running.extend(started.map(|task| (now + tasks[task].cost, task)));
        let Some(next_end) = running.iter().map(|&(end, _)| end).reduce(f64::min) else {
            return now;
        };
        now = next_end;
        for (_, task) in running.extract_if(.., |&mut (end, _)| end == now) {
            for &next in &successors[task] {
                unfinished[next] -= 1;
                ready.extend((unfinished[next] == 0).then_some(next));
            }
        }
    }
}

fn write_random_graph(folder: &Path) -> PathBuf {
    let (mut rng, mut dot) = (fastrand::Rng::with_seed(1), String::from("digraph {\n"));
    for node in 0..300 {
        dot += &format!("{node} [cost={}]\n", rng.u32(1..50));
        for _ in 0..rng.usize(..4).min(node) {
            dot += &format!("{} -> {node}\n", rng.usize(node.saturating_sub(20)..node));
        }
    }
    let path = folder.join("random.dot");
    std::fs::write(&path, dot + "}").unwrap();
    path
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let mut graphs: Vec<PathBuf> =
        std::env::args_os().skip(1).filter(|arg| arg != "--bench").map(Into::into).collect();
    if graphs.is_empty() {
        graphs.push(write_random_graph(folder.path()));
    }
    println!("| Graph | Queues | Plan | List schedule | Ratio |\n|---|--:|--:|--:|--:|");
    for graph in &graphs {
        let (name, serial) = (graph.file_name().unwrap().display(), plan(graph, 1));
        for queues in [2, 4] {
            let (ours, reference) =
                (plan(graph, queues).length, list_schedule_length(&serial.lanes[0], queues));
            println!("| {name} | {queues} | {ours} | {reference} | {:.3} |", ours / reference);
        }
    }
}
