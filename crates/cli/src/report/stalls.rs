//! Records that took far longer than their nodes do as a rule.

use hashbrown::HashMap;

use super::percentile;
use crate::trace::{Record, Trace};

/// A record is a stall if it is above its node's median by this factor and by this time.
const STALL_FACTOR: u64 = 4;
const STALL_NANOS: u64 = 100_000;
const RUNS_FOR_A_MEDIAN: usize = 3;

/// Each record's duration or, for a stall, its node's median.
pub fn usual_durations(trace: &Trace) -> Vec<u64> {
    let node_of = |record: &Record| {
        let graph = trace.launches[record.launch as usize].graph;
        (graph, record.node, record.name, record.grid)
    };
    let long = trace.records.iter().filter(|record| record.duration() >= STALL_NANOS);
    let mut durations: HashMap<_, Vec<u64>> = long.map(|it| (node_of(it), Vec::new())).collect();
    for record in &trace.records {
        if let Some(durations) = durations.get_mut(&node_of(record)) {
            durations.push(record.duration());
        }
    }
    durations.values_mut().for_each(|durations| durations.sort_unstable());
    let usual = |record: &Record| {
        let took = record.duration();
        let runs = (took >= STALL_NANOS).then(|| &durations[&node_of(record)]);
        let median = runs.filter(|it| it.len() >= RUNS_FOR_A_MEDIAN).map(|it| percentile(it, 50));
        median.filter(|&it| it <= (took / STALL_FACTOR).min(took - STALL_NANOS)).unwrap_or(took)
    };
    trace.records.iter().map(usual).collect()
}
