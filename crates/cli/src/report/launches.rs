//! When each launch was under way, and where its time went.

use std::ops::Range;

use hashbrown::HashMap;
use serde::Serialize;

use crate::trace::{Launch, Trace};

/// A launch that left records.
pub struct Run<'a> {
    pub launch: &'a Launch,
    /// Its part of the trace's records.
    pub records: Range<usize>,
    /// When it was submitted, or when the work ahead of it ended.
    pub ready: u64,
    pub start: u64,
    pub end: u64,
}

impl Run<'_> {
    pub fn latency(&self) -> u64 {
        self.end - self.ready
    }
}

/// The launches, in order of start.
pub fn runs(trace: &Trace) -> Vec<Run<'_>> {
    let mut runs: Vec<Run> = Vec::new();
    for records in trace.records.chunk_by(|a, b| a.launch == b.launch) {
        let launch = &trace.launches[records[0].launch as usize];
        let (first, start) = (runs.last().map_or(0, |last| last.records.end), records[0].start);
        runs.push(Run {
            launch,
            records: first..first + records.len(),
            ready: launch.submitted.unwrap_or(start),
            start,
            end: records.iter().map(|record| record.end).max().unwrap_or(start),
        });
    }
    // A launch queued behind its stream's work, or behind itself, is not yet being launched.
    runs.sort_by_key(|run| run.start);
    let (mut stream_ends, mut graph_ends) = (HashMap::new(), HashMap::new());
    for Run { launch, ready, start, end, .. } in &mut runs {
        let stream_end = stream_ends.insert((launch.process, launch.device, launch.stream), *end);
        let graph_end = launch.graph.and_then(|graph| graph_ends.insert(graph, *end));
        *ready = stream_end.max(graph_end).unwrap_or(0).max(*ready).min(*start);
    }
    runs
}

/// The parts of a latency, which add up to it, and the work done meanwhile.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Times {
    pub latency_ns: f64,
    pub critical_path_ns: f64,
    /// Only nodes off the critical path were running.
    pub other_nodes_ns: f64,
    /// No node was running, though the launch had begun.
    pub idle_ns: f64,
    pub launching_ns: f64,
    /// The sum over all workers and host threads.
    pub work_ns: f64,
}

impl Times {
    /// `path` is the run's critical path, as places among the trace's records.
    pub fn of(trace: &Trace, run: &Run, path: &[usize]) -> Self {
        let records = &trace.records[run.records.clone()];
        let (mut idle, mut reach) = (0, run.start);
        for record in records {
            idle += record.start.saturating_sub(reach);
            reach = reach.max(record.end);
        }
        let critical_path_ns =
            path.iter().fold(0.0, |sum, &place| sum + trace.records[place].duration() as f64);
        Self {
            latency_ns: run.latency() as f64,
            critical_path_ns,
            other_nodes_ns: ((run.end - run.start - idle) as f64 - critical_path_ns).max(0.0),
            idle_ns: idle as f64,
            launching_ns: (run.start - run.ready) as f64,
            work_ns: records.iter().map(|record| trace.work(record)).sum(),
        }
    }

    pub fn mean(all: &[Self]) -> Self {
        let mean = |part: fn(&Self) -> f64| all.iter().map(part).sum::<f64>() / all.len() as f64;
        Self {
            latency_ns: mean(|it| it.latency_ns),
            critical_path_ns: mean(|it| it.critical_path_ns),
            other_nodes_ns: mean(|it| it.other_nodes_ns),
            idle_ns: mean(|it| it.idle_ns),
            launching_ns: mean(|it| it.launching_ns),
            work_ns: mean(|it| it.work_ns),
        }
    }
}
