//! What a trace says: the time of each kernel, and why each graph takes as long as it does.

pub mod csv;
mod dependencies;
mod findings;
mod graphs;
pub mod html;
pub mod kernels;
mod launches;
mod path;
mod prediction;
mod stalls;
pub mod tables;
pub mod terminal;
mod timeline;

use anyhow::{Result, ensure};
use serde::Serialize;

use self::findings::{Evidence, Finding};
use self::graphs::GraphReport;
use self::kernels::Kernel;
use crate::text::count;
use crate::trace::Trace;

/// Steps of finding critical paths that a trace gets whatever its size.
const SPARE_STEPS: usize = 20_000_000;

/// A launch to explain in place of the median one.
#[derive(Clone, Copy)]
pub enum Choice {
    Slowest,
    Id(u64),
}

/// This is also the layout of `--json`.
#[derive(Serialize)]
pub struct Report {
    pub records: usize,
    /// What the trace or the report lacks, a sentence each.
    pub warnings: Vec<String>,
    pub findings: Vec<Finding>,
    pub kernels: Vec<Kernel>,
    /// The graphs that ran, the dearest first.
    pub graphs: Vec<GraphReport>,
    /// For each of the trace's records, whether it is on its launch's critical path.
    #[serde(skip)]
    is_critical: Vec<bool>,
}

impl Report {
    pub fn new(trace: &Trace, choice: Option<Choice>) -> Result<Self> {
        let runs = launches::runs(trace);
        let usual = &stalls::usual_durations(trace);
        let mut by_graph = vec![Vec::new(); trace.graphs.len()];
        for run in &runs {
            run.launch.graph.inspect(|&graph| by_graph[graph as usize].push(run));
        }
        let spare_steps = SPARE_STEPS / by_graph.len().max(1);
        let mut is_critical = vec![false; trace.records.len()];
        let mut graphs = Vec::new();
        for (index, runs) in by_graph.iter_mut().enumerate() {
            let slowest = runs.iter().max_by_key(|run| run.latency()).map(|run| run.launch.id);
            let chosen = choice.and_then(|choice| match choice {
                Choice::Slowest => slowest,
                Choice::Id(id) => Some(id),
            });
            if !runs.is_empty() && !trace.graphs[index].predecessors.is_empty() {
                let runs = (index, &mut runs[..]);
                graphs.push(GraphReport::new(
                    trace,
                    usual,
                    runs,
                    chosen,
                    spare_steps,
                    &mut is_critical,
                ));
            }
        }
        if let Some(Choice::Id(id)) = choice {
            let is_found = graphs.iter().any(|graph| graph.chosen_launch.is_some());
            ensure!(is_found, "the trace has no launch {id} of a graph");
        }
        graphs.sort_by(|a, b| b.latency.total_ns.total_cmp(&a.latency.total_ns));

        let total = runs.iter().map(|run| run.latency() as f64).sum::<f64>().max(1.0);
        let evidence = Evidence {
            trace,
            usual,
            runs: &runs,
            graphs: &graphs,
            is_critical: &is_critical,
            total,
        };
        Ok(Self {
            records: trace.records.len(),
            warnings: warnings(trace, &graphs),
            findings: evidence.findings(),
            kernels: kernels::summarise(trace.calls()),
            graphs,
            is_critical,
        })
    }
}

fn warnings(trace: &Trace, graphs: &[GraphReport]) -> Vec<String> {
    let mut warnings = Vec::new();
    if trace.is_cut_short {
        warnings.push("the trace is cut short; the records before the cut are reported".to_owned());
    }
    if trace.lost > 0 {
        let lost = count(trace.lost as usize, "record", "records");
        warnings.push(format!("the profiler lost {lost}, because its reader was too slow"));
    }
    let without_path = graphs.iter().map(|graph| graph.launches_without_path).sum();
    if without_path > 0 {
        warnings.push(format!(
            "the critical paths of {} are left out, because their graphs have far more edges \
             than records",
            count(without_path, "launch", "launches")
        ));
    }
    warnings
}

/// The smallest value that `percent` in a hundred do not exceed.
fn percentile(sorted: &[u64], percent: usize) -> u64 {
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}
