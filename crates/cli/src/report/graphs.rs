//! What each graph's launches took, why, and what more cores would make of them.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use super::dependencies::Unroller;
use super::launches::{Run, Times};
use super::path::{self, Step};
use super::percentile;
use super::prediction::Model;
use crate::trace::{Graph, Trace};

const CORE_COUNTS: [usize; 4] = [2, 4, 8, 16];
const HISTOGRAM_BINS: usize = 8;

/// Predictions add up this many launches around the median, or fewer if they have that many records.
const PREDICTED_LAUNCHES: usize = 9;
const PREDICTED_RECORDS: usize = 100_000;

/// The steps that finding a graph's critical paths may take, for each of its records and edges.
const STEPS_PER_ITEM: usize = 32;

#[derive(Serialize)]
pub struct GraphReport {
    #[serde(skip)]
    pub index: usize,
    pub id: u64,
    pub name: Option<String>,
    pub process: u64,
    pub nodes: usize,
    pub launches: usize,
    pub latency: Latency,
    /// The launch with the median latency, which no stalled launch skews.
    pub median_launch: LaunchReport,
    pub slowest_launch: LaunchReport,
    /// The one that `--launch` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chosen_launch: Option<LaunchReport>,
    /// Over the launches whose critical paths were found.
    pub mean: Times,
    #[serde(skip)]
    pub launches_without_path: usize,
    /// By the number of cores. A graph that ran on a GPU has none.
    pub speed_up: Option<BTreeMap<usize, f64>>,
    /// How much faster several lanes would be than one, on the workers that it had.
    #[serde(skip)]
    pub lanes_speed_up: f64,
}

#[derive(Serialize)]
pub struct Latency {
    pub total_ns: f64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
    pub histogram: Vec<Bin>,
}

/// Both ends belong to it.
#[derive(Serialize)]
pub struct Bin {
    pub from_ns: u64,
    pub to_ns: u64,
    pub launches: usize,
}

#[derive(Serialize)]
pub struct LaunchReport {
    /// The correlation id.
    pub id: u64,
    #[serde(flatten)]
    pub times: Times,
    pub critical_path: Vec<Step>,
    #[serde(skip)]
    pub path_len: usize,
    #[serde(skip)]
    pub when: Range<u64>,
    #[serde(skip)]
    pub records: Range<usize>,
}

impl GraphReport {
    /// Explains the `index`th graph by its `runs`, and marks their records in `is_critical`.
    /// `usual` has each record's duration without any stall.
    pub fn new(
        trace: &Trace,
        usual: &[u64],
        (index, runs): (usize, &mut [&Run]),
        chosen: Option<u64>,
        spare_steps: usize,
        is_critical: &mut [bool],
    ) -> Self {
        let graph = &trace.graphs[index];
        runs.sort_by_key(|run| run.latency());
        let (median, slowest) = ((runs.len() - 1) / 2, runs.len() - 1);
        let chosen = runs.iter().position(|run| Some(run.launch.id) == chosen);
        let shown = [Some(median), Some(slowest), chosen];

        let edges: usize = graph.predecessors.iter().map(|before| 1 + before.len()).sum();
        let records: usize = runs.iter().map(|run| run.records.len()).sum();
        let mut unroller = Unroller::new(graph, spare_steps + STEPS_PER_ITEM * (edges + records));
        // The steps may run out, so the launches that matter most come first.
        let mut order: Vec<usize> = (0..runs.len()).collect();
        order.sort_by_key(|&rank| (!shown.contains(&Some(rank)), rank.abs_diff(median)));

        let (mut prediction, mut all_times) = (Prediction::default(), Vec::new());
        let mut paths: [Vec<usize>; 3] = Default::default();
        for rank in order {
            let (run, records) = (runs[rank], &trace.records[runs[rank].records.clone()]);
            let Some(dependencies) = unroller.unroll(records) else { break };
            let mut path = dependencies.critical_path(records);
            path.iter_mut().for_each(|place| *place += run.records.start);
            path.iter().for_each(|&place| is_critical[place] = true);
            let times = Times::of(trace, run, &path);
            let is_typical = rank.abs_diff(median) <= (PREDICTED_LAUNCHES / 2).min(runs.len() / 4);
            let is_on_cores = !records.iter().any(|record| record.is_on_gpu);
            if is_typical && is_on_cores && prediction.records < PREDICTED_RECORDS {
                let usual = &usual[run.records.clone()];
                let model = Model::new(trace, records, usual, &dependencies, times.launching_ns);
                prediction.add(graph, &model, records.len());
            }
            all_times.push(times);
            let wanted = paths.iter_mut().zip(shown).filter(|(_, shown)| *shown == Some(rank));
            wanted.for_each(|(kept, _)| kept.clone_from(&path));
        }

        let explain = |rank: usize, path| LaunchReport::new(trace, runs[rank], path);
        let median_launch = explain(median, &paths[0]);
        Self {
            index,
            id: graph.id,
            name: graph.name.clone(),
            process: graph.process,
            nodes: graph.nodes,
            launches: runs.len(),
            latency: Latency::of(&Vec::from_iter(runs.iter().map(|run| run.latency()))),
            slowest_launch: explain(slowest, &paths[1]),
            chosen_launch: chosen.map(|chosen| explain(chosen, &paths[2])),
            mean: if all_times.is_empty() { median_launch.times } else { Times::mean(&all_times) },
            median_launch,
            launches_without_path: runs.len() - all_times.len(),
            speed_up: (prediction.records > 0).then(|| prediction.speed_up()),
            lanes_speed_up: ratio(prediction.on_one_lane, prediction.on_lanes),
        }
    }

    /// The launch whose critical path is shown, and what to call it.
    pub fn shown_launch(&self) -> (&LaunchReport, &'static str) {
        let launch = self.chosen_launch.as_ref().unwrap_or(&self.median_launch);
        match launch.id {
            _ if self.launches == 1 => (launch, ""),
            id if id == self.median_launch.id => (launch, ", the median one"),
            id if id == self.slowest_launch.id => (launch, ", the slowest one"),
            _ => (launch, ""),
        }
    }
}

impl LaunchReport {
    fn new(trace: &Trace, run: &Run, path: &[usize]) -> Self {
        Self {
            id: run.launch.id,
            times: Times::of(trace, run, path),
            critical_path: path::fold(trace, path),
            path_len: path.len(),
            when: run.ready..run.end,
            records: run.records.clone(),
        }
    }
}

impl Latency {
    /// The bins' ends rise by a constant factor, so that a few stalls leave room for the rest.
    fn of(sorted: &[u64]) -> Self {
        let (least, max_ns) = (sorted[0], sorted[sorted.len() - 1]);
        let span = max_ns as f64 / least.max(1) as f64;
        let (mut histogram, mut from_ns, mut rest) = (Vec::new(), least, sorted);
        let bins = HISTOGRAM_BINS.min(sorted.len());
        for bin in 1..=bins {
            let end = least.max(1) as f64 * span.powf(bin as f64 / bins as f64);
            let to_ns = if bin == bins { max_ns } else { (end as u64).min(max_ns) };
            if to_ns >= from_ns {
                let launches = rest.partition_point(|&latency| latency <= to_ns);
                histogram.push(Bin { from_ns, to_ns, launches });
                (from_ns, rest) = (to_ns + 1, &rest[launches..]);
            }
        }
        Self {
            total_ns: sorted.iter().map(|&nanos| nanos as f64).sum(),
            p50_ns: percentile(sorted, 50),
            p99_ns: percentile(sorted, 99),
            max_ns,
            histogram,
        }
    }
}

/// Predicted latencies, summed over some launches.
#[derive(Default)]
struct Prediction {
    records: usize,
    on_one_core: f64,
    on_cores: [f64; CORE_COUNTS.len()],
    on_one_lane: f64,
    on_lanes: f64,
}

impl Prediction {
    fn add(&mut self, graph: &Graph, model: &Model, records: usize) {
        self.records += records;
        let mut best = model.latency(1);
        self.on_one_core += best;
        for (sum, cores) in self.on_cores.iter_mut().zip(CORE_COUNTS) {
            // A list schedule may come out longer on more cores, which the device need not use.
            best = best.min(model.latency(cores));
            *sum += best;
        }
        let workers = graph.workers.unwrap_or(2).clamp(1, CORE_COUNTS[CORE_COUNTS.len() - 1]);
        self.on_one_lane += model.latency_on_one_lane(workers);
        self.on_lanes += model.latency_on_lanes(workers);
    }

    fn speed_up(&self) -> BTreeMap<usize, f64> {
        let speed_ups = self.on_cores.map(|nanos| ratio(self.on_one_core, nanos));
        CORE_COUNTS.into_iter().zip(speed_ups).collect()
    }
}

fn ratio(before: f64, after: f64) -> f64 {
    if after > 0.0 { before / after } else { 1.0 }
}
