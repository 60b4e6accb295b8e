//! A report's tables and sentences, as the terminal and the page both show them.

use super::findings::Finding;
use super::graphs::{GraphReport, LaunchReport};
use super::kernels::Kernel;
use super::launches::Times;
use super::path::Step;
use crate::text::{Table, count, duration, percent};
use crate::trace::Trace;

/// Of a longer path, the steps but these dearest are merged.
const STEPS_SHOWN: usize = 16;

pub fn kernels(kernels: &[Kernel]) -> Table {
    let row = |kernel: &Kernel| {
        vec![
            kernel.name.clone(),
            kernel.calls.to_string(),
            duration(kernel.total_ns),
            duration(kernel.mean_ns),
            duration(kernel.p50_ns as f64),
            duration(kernel.p99_ns as f64),
            percent(kernel.share, 1.0),
            kernel.cores.map_or("-".to_owned(), |cores| format!("{cores:.2}")),
        ]
    };
    let headings = ["kernel", "calls", "total", "mean", "p50", "p99", "share", "cores"];
    Table::of_figures(&headings, kernels.iter().map(row).collect())
}

pub(super) fn at_stake(finding: &Finding) -> String {
    format!("{} ({})", duration(finding.at_stake_ns), percent(finding.share, 1.0))
}

pub(super) fn title(trace: &Trace, graph: &GraphReport) -> String {
    format!(
        "{}: {}, {}",
        trace.graph_title(graph.index),
        count(graph.nodes, "node", "nodes"),
        count(graph.launches, "launch", "launches"),
    )
}

pub(super) fn times(graph: &GraphReport) -> Table {
    let chosen = graph.chosen_launch.as_ref().filter(|it| it.id != graph.slowest_launch.id);
    let (median, last) = (&graph.median_launch.times, chosen.unwrap_or(&graph.slowest_launch));
    let headings: &[&str] = match (graph.launches, chosen) {
        (1, _) => &["", "launch", "share"],
        (_, None) => &["", "median launch", "share", "mean", "slowest"],
        (_, Some(_)) => &["", "median launch", "share", "mean", "chosen"],
    };
    let row = |name: &str, part: fn(&Times) -> f64| {
        let cells = [
            name.to_owned(),
            duration(part(median)),
            percent(part(median), median.latency_ns),
            duration(part(&graph.mean)),
            duration(part(&last.times)),
        ];
        cells[..headings.len()].to_vec()
    };
    let rows = vec![
        row("latency", |times| times.latency_ns),
        row("  critical path", |times| times.critical_path_ns),
        row("  only other nodes", |times| times.other_nodes_ns),
        row("  no node running", |times| times.idle_ns),
        row("  lost to launching", |times| times.launching_ns),
        row("work on all cores", |times| times.work_ns),
    ];
    Table::of_figures(headings, rows)
}

pub(super) fn speed_up(graph: &GraphReport) -> Option<String> {
    let each =
        graph.speed_up.as_ref()?.iter().map(|(cores, gain)| format!("{gain:.2}x on {cores}"));
    Some(format!("Predicted speed-up over one core: {}", Vec::from_iter(each).join(", ")))
}

pub(super) fn latency(graph: &GraphReport) -> String {
    format!(
        "Latency: p50 {}, p99 {}, max {} (launch {})",
        duration(graph.latency.p50_ns as f64),
        duration(graph.latency.p99_ns as f64),
        duration(graph.latency.max_ns as f64),
        graph.slowest_launch.id,
    )
}

/// Each bin's end, its launches, and their share of the fullest bin's.
pub(super) fn histogram(graph: &GraphReport) -> impl Iterator<Item = (String, usize, f64)> {
    let bins = &graph.latency.histogram;
    let most = bins.iter().map(|bin| bin.launches).max().unwrap_or(1);
    bins.iter().map(move |bin| {
        (duration(bin.to_ns as f64), bin.launches, bin.launches as f64 / most as f64)
    })
}

pub(super) fn path_title(launch: &LaunchReport, which: &str) -> String {
    let steps = count(launch.path_len, "step", "steps");
    format!("Critical path of launch {}{which} ({steps})", launch.id)
}

pub(super) fn path(launch: &LaunchReport) -> Table {
    let mut totals = Vec::new();
    let mut unlisted: Vec<&Step> = launch.critical_path.iter().collect();
    while let Some(step) = unlisted.pop() {
        totals.push(step.total_ns);
        unlisted.extend(&step.steps);
    }
    totals.sort_by(|a, b| b.total_cmp(a));
    let mut rows = PathRows {
        rows: Vec::new(),
        merged_up_to: totals.get(STEPS_SHOWN).copied().unwrap_or(-1.0),
        whole: launch.times.critical_path_ns,
    };
    rows.add(&launch.critical_path, 1, "");
    Table::of_figures(&["step", "calls", "total", "mean", "share"], rows.rows)
}

struct PathRows {
    rows: Vec<Vec<String>>,
    /// Neighbours that each take no longer than this share a row.
    merged_up_to: f64,
    whole: f64,
}

impl PathRows {
    /// Adds steps that are inside `passes` repeats.
    fn add(&mut self, steps: &[Step], passes: usize, indent: &str) {
        let limit = self.merged_up_to;
        for alike in steps.chunk_by(|a, b| a.total_ns.max(b.total_ns) <= limit) {
            let total: f64 = alike.iter().map(|step| step.total_ns).sum();
            let (name, calls) = match alike {
                [Step { name: Some(name), count, .. }] => (name.clone(), *count),
                [run] => (format!("{} times:", run.count / passes), run.count),
                _ => (format!("({} cheaper steps)", calls_in(alike) / passes), calls_in(alike)),
            };
            self.rows.push(vec![
                format!("{indent}{name}"),
                calls.to_string(),
                duration(total),
                duration(total / calls as f64),
                percent(total, self.whole),
            ]);
            if let [run] = alike {
                self.add(&run.steps, run.count, &format!("{indent}  "));
            }
        }
    }
}

fn calls_in(steps: &[Step]) -> usize {
    steps.iter().map(|it| if it.steps.is_empty() { it.count } else { calls_in(&it.steps) }).sum()
}
