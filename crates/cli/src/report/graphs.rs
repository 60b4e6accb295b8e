//! Where the time of each graph's launches goes.

use std::ops::Range;

use hashbrown::HashMap;

use super::critical_path::Finder;
use crate::text::{Table, count, demangled, duration, percent};
use crate::trace::Trace;

/// A longer path is shown by its first and last steps.
const STEPS_SHOWN: usize = 60;

pub struct Analysis {
    /// The graphs that ran, the dearest first.
    pub graphs: Vec<GraphReport>,
    /// Each launch's critical path, one after another, as places in the trace's records.
    pub critical: Vec<usize>,
}

pub struct GraphReport {
    pub title: String,
    /// Of the launch with the median latency, which no stalled launch skews, and the means.
    pub times: Table,
    pub speed_up: String,
    /// The critical path of that launch.
    pub path_title: String,
    pub path: String,
    /// When that launch ran.
    pub typical: Range<u64>,
}

struct LaunchTimes {
    id: u64,
    /// When it was submitted, or when the work ahead of it ended.
    ready: u64,
    start: u64,
    end: u64,
    work: f64,
    critical: f64,
    /// Its part of [`Analysis::critical`].
    path: Range<usize>,
}

impl LaunchTimes {
    fn running(&self) -> f64 {
        (self.end - self.start) as f64
    }
}

pub fn analyse(trace: &Trace) -> Analysis {
    let mut finder = Finder::default();
    let mut critical = Vec::new();
    let mut launches = Vec::new();
    let mut first = 0;
    for records in trace.records.chunk_by(|a, b| a.launch == b.launch) {
        let launch = &trace.launches[records[0].launch as usize];
        let path = launch.graph.map_or(Vec::new(), |graph| {
            finder.find(&trace.graphs[graph as usize].predecessors, records)
        });
        let start = records[0].start;
        let times = LaunchTimes {
            id: launch.id,
            ready: launch.submitted.map_or(start, |submitted| submitted.min(start)),
            start,
            end: records.iter().map(|record| record.end).max().unwrap_or(start),
            work: records.iter().map(|record| record.duration() as f64).sum(),
            critical: path.iter().map(|&place| records[place].duration() as f64).sum(),
            path: critical.len()..critical.len() + path.len(),
        };
        critical.extend(path.iter().map(|place| first + place));
        launches.push((launch, times));
        first += records.len();
    }

    // A launch queued behind its stream's work, or behind itself, is not yet being launched.
    launches.sort_by_key(|(_, times)| times.start);
    let mut stream_ends = HashMap::new();
    let mut by_graph: Vec<Vec<LaunchTimes>> = trace.graphs.iter().map(|_| Vec::new()).collect();
    for (launch, mut times) in launches {
        let stream_end =
            stream_ends.insert((launch.process, launch.device, launch.stream), times.end);
        let Some(graph) = launch.graph else { continue };
        let earlier = &mut by_graph[graph as usize];
        let ahead = stream_end.max(earlier.last().map(|last| last.end)).unwrap_or(0);
        times.ready = times.ready.max(ahead).min(times.start);
        earlier.push(times);
    }

    let several_processes = trace.has_several_processes();
    let mut graphs: Vec<(f64, GraphReport)> = (trace.graphs.iter().zip(by_graph))
        .filter(|(graph, launches)| !launches.is_empty() && !graph.predecessors.is_empty())
        .map(|(graph, mut launches)| {
            let title = format!(
                "Graph {}{}: {}, {}",
                graph.id,
                if several_processes {
                    format!(" of process {}", graph.process)
                } else {
                    String::new()
                },
                count(graph.nodes, "node", "nodes"),
                count(launches.len(), "launch", "launches"),
            );
            let total = launches.iter().map(|launch| (launch.end - launch.ready) as f64).sum();
            (total, summarise(title, &mut launches, &critical, trace))
        })
        .collect();
    graphs.sort_by(|a, b| b.0.total_cmp(&a.0));
    Analysis { graphs: graphs.into_iter().map(|(_, graph)| graph).collect(), critical }
}

fn summarise(
    title: String,
    launches: &mut [LaunchTimes],
    critical: &[usize],
    trace: &Trace,
) -> GraphReport {
    let median = (launches.len() - 1) / 2;
    launches.select_nth_unstable_by_key(median, |launch| launch.end - launch.ready);
    let typical = &launches[median];
    let row = |name: &str, part: fn(&LaunchTimes) -> f64| {
        let mean = launches.iter().map(part).sum::<f64>() / launches.len() as f64;
        let share = percent(part(typical), (typical.end - typical.ready) as f64);
        vec![name.to_owned(), duration(part(typical)), share, duration(mean)]
    };
    let rows = vec![
        row("latency", |launch| (launch.end - launch.ready) as f64),
        row("  critical path", |launch| launch.critical),
        row("  lost to waits", |launch| (launch.running() - launch.critical).max(0.0)),
        row("  lost to launching", |launch| (launch.start - launch.ready) as f64),
        row("work in all nodes", |launch| launch.work),
    ];
    // More cores overlap kernels; they do not close the gaps between those of a chain.
    let path = typical.critical;
    let over_path = |time: f64| if path > 0.0 { (time / path).max(1.0) } else { 1.0 };
    let speed_up = format!(
        "Best speed-up with more cores: {:.2}x ({:.2}x over one core)",
        over_path(typical.running().min(typical.work)),
        over_path(typical.work)
    );

    let steps = &critical[typical.path.clone()];
    GraphReport {
        title,
        times: Table::of_figures(&["", "median launch", "share", "mean"], rows),
        speed_up,
        path_title: format!(
            "Critical path of launch {}, the median one ({})",
            typical.id,
            count(steps.len(), "step", "steps")
        ),
        path: describe_path(steps, trace),
        typical: typical.ready..typical.end,
    }
}

fn describe_path(steps: &[usize], trace: &Trace) -> String {
    let describe = |steps: &[usize]| {
        let labels = steps.iter().map(|&place| demangled(trace.text(trace.records[place].label)));
        labels.collect::<Vec<_>>().join(" → ")
    };
    if steps.len() <= STEPS_SHOWN {
        return describe(steps);
    }
    let (head, tail) = (&steps[..STEPS_SHOWN / 2], &steps[steps.len() - STEPS_SHOWN / 2..]);
    format!("{} → ({} more) → {}", describe(head), steps.len() - STEPS_SHOWN, describe(tail))
}
