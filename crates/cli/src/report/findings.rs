//! The few things in a trace that are most worth changing.

use hashbrown::HashMap;
use serde::Serialize;

use super::graphs::GraphReport;
use super::launches::Run;
use super::prediction::WORTH_SHARING_NANOS;
use crate::text::{count, demangled, duration, excerpt, percent};
use crate::trace::{Record, Trace};

/// At most so many are reported, of one kind and in all.
const MOST_OF_A_KIND: usize = 2;
const MOST_FINDINGS: usize = 6;

/// A kernel of one workgroup is dear if it has this share of all time, and is long enough for
/// sharing to pay well.
const DEAR_SHARE: f64 = 0.1;
const DEAR_NANOS: f64 = 5.0 * WORTH_SHARING_NANOS;
const FIBERS_SHARE: f64 = 0.01;

/// Stalls are reported if they have this share of all time, or the worst takes this long.
const STALLS_SHARE: f64 = 0.01;
const LONG_STALL_NANOS: u64 = 1_000_000;

/// A launch ran on one lane if a queue had this share of its work.
const ONE_LANE_SHARE: f64 = 0.9;
const LANES_SPEED_UP: f64 = 1.2;
/// Time in which no node runs is reported from this share of a launch, and this length.
const IDLE_SHARE: f64 = 0.3;
const IDLE_NANOS: f64 = 20_000.0;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    OneWorkgroup,
    Fibers,
    Stall,
    OneLane,
    Idle,
}

#[derive(Serialize)]
pub struct Finding {
    pub kind: Kind,
    /// The kernel, node or graph.
    pub name: String,
    pub text: String,
    /// How much of the trace's time it accounts for.
    pub at_stake_ns: f64,
    /// The same, as a share of the time of all launches.
    pub share: f64,
}

pub struct Evidence<'a> {
    pub trace: &'a Trace,
    /// Each record's duration without any stall.
    pub usual: &'a [u64],
    pub runs: &'a [Run<'a>],
    pub graphs: &'a [GraphReport],
    pub is_critical: &'a [bool],
    /// The sum of all latencies.
    pub total: f64,
}

impl Evidence<'_> {
    /// The one with the most at stake comes first.
    pub fn findings(&self) -> Vec<Finding> {
        let most = |mut findings: Vec<Finding>, count: usize| {
            findings.sort_by(|a, b| b.at_stake_ns.total_cmp(&a.at_stake_ns));
            findings.truncate(count);
            findings
        };
        let kinds =
            [self.one_workgroup(), self.fibers(), self.stalls(), self.one_lane(), self.idle()];
        most(kinds.into_iter().flat_map(|kind| most(kind, MOST_OF_A_KIND)).collect(), MOST_FINDINGS)
    }

    fn finding(&self, kind: Kind, name: String, at_stake_ns: f64, text: String) -> Finding {
        Finding { kind, name, text, at_stake_ns, share: (at_stake_ns / self.total).min(1.0) }
    }

    fn name(&self, text: u32) -> String {
        excerpt(&demangled(self.trace.text(text)))
    }

    /// The kernels whose `chosen` records take `share` of all time, with that time and their number.
    fn kernels(
        &self,
        share: f64,
        chosen: impl Fn(usize, &Record) -> bool,
    ) -> impl Iterator<Item = (String, f64, usize)> {
        let mut sums = vec![(0.0, 0); self.trace.texts.len()];
        let records = self.trace.records.iter().enumerate();
        for (place, record) in records.filter(|it| chosen(it.0, it.1)) {
            sums[record.name as usize].0 += self.usual[place] as f64;
            sums[record.name as usize].1 += 1;
        }
        let dear = (0..).zip(sums).filter(move |(_, (nanos, _))| *nanos >= share * self.total);
        dear.map(|(name, (nanos, calls))| (self.name(name), nanos, calls))
    }

    /// Whether its launch would have ended sooner if the record had.
    fn holds_up(&self, place: usize) -> bool {
        let launch = &self.trace.launches[self.trace.records[place].launch as usize];
        self.is_critical[place] || launch.graph.is_none()
    }

    fn one_workgroup(&self) -> Vec<Finding> {
        let holds_up = |place: usize, record: &Record| {
            !record.is_host && record.groups() == 1 && self.holds_up(place)
        };
        let dear = self.kernels(DEAR_SHARE, holds_up);
        let long = dear.filter(|&(_, nanos, calls)| nanos >= DEAR_NANOS * calls as f64);
        let finding = |(name, nanos, calls): (String, f64, usize)| {
            let text = format!(
                "`{name}` has one workgroup, so it takes {} a call on the critical path, however \
                 many cores there are. Give it more workgroups.",
                duration(nanos / calls as f64)
            );
            self.finding(Kind::OneWorkgroup, name, nanos, text)
        };
        long.map(finding).collect()
    }

    fn fibers(&self) -> Vec<Finding> {
        let is_on_fibers = |_, record: &Record| self.trace.resources(record).is_on_fibers;
        let finding = |(name, nanos, _)| {
            let text = format!(
                "`{name}` runs on fibers, the CPU's slowest way to run a HIP kernel. Compile it \
                 with `aqlgraph-hipcc --report-schedules` to see why."
            );
            self.finding(Kind::Fibers, name, nanos, text)
        };
        self.kernels(FIBERS_SHARE, is_on_fibers).map(finding).collect()
    }

    /// One finding for all of them, since a busy machine stalls any node.
    fn stalls(&self) -> Vec<Finding> {
        let excess = |place: usize| self.trace.records[place].duration() - self.usual[place];
        let stalls = Vec::from_iter((0..self.usual.len()).filter(|&place| excess(place) > 0));
        let dear = stalls.iter().filter(|&&place| self.holds_up(place));
        let nanos = dear.fold(0.0, |sum, &place| sum + excess(place) as f64);
        let worst = stalls.iter().copied().max_by_key(|&place| excess(place));
        let matters = |&place: &usize| {
            excess(place) >= LONG_STALL_NANOS || nanos >= STALLS_SHARE * self.total
        };
        let finding = |place: usize| {
            let (record, median) = (&self.trace.records[place], self.usual[place]);
            let name = self.name(record.label);
            let others = match stalls.len() - 1 {
                0 => String::new(),
                others => format!(" The trace has {}.", count(others, "more stall", "more stalls")),
            };
            let text = format!(
                "`{name}` stalled in launch {}: it took {}, and its median is {}.{others} Unless \
                 the work varies, a thread was preempted or met page faults.",
                self.trace.launches[record.launch as usize].id,
                duration(record.duration() as f64),
                duration(median as f64),
            );
            self.finding(Kind::Stall, name, nanos, text)
        };
        worst.filter(matters).map(finding).into_iter().collect()
    }

    fn one_lane(&self) -> Vec<Finding> {
        let mut on_one_lane = vec![(0.0, 0); self.trace.graphs.len()];
        for run in self.runs {
            if let Some(graph) = run.launch.graph.filter(|_| self.is_on_one_lane(run)) {
                on_one_lane[graph as usize].0 += run.latency() as f64;
                on_one_lane[graph as usize].1 += 1;
            }
        }
        let finding = |report: &GraphReport| {
            let ((nanos, launches), gain) = (on_one_lane[report.index], report.lanes_speed_up);
            // A trial of one lane takes a few launches of any graph.
            if gain < LANES_SPEED_UP || nanos < 0.25 * report.latency.total_ns {
                return None;
            }
            let name = self.trace.graph_title(report.index);
            let advice = match self.trace.graphs[report.index].is_tuned {
                Some(true) => "The tuner kept that plan, as it does when the other cores are busy.",
                Some(false) => "Its plan is fixed: let the engine choose the lanes.",
                None => "Its plan is fixed, or the other cores were busy.",
            };
            let text = format!(
                "{name} ran on one lane in {launches} of {}, and its branches would run {gain:.1} \
                 times as fast on free cores. {advice}",
                count(report.launches, "launch", "launches"),
            );
            Some(self.finding(Kind::OneLane, name, nanos * (1.0 - 1.0 / gain), text))
        };
        self.graphs.iter().filter_map(finding).collect()
    }

    fn is_on_one_lane(&self, run: &Run) -> bool {
        let mut by_queue: HashMap<u64, f64> = HashMap::new();
        let on_queues = self.trace.records[run.records.clone()].iter().filter(|it| !it.is_host);
        for record in on_queues {
            *by_queue.entry(record.queue).or_default() += record.duration() as f64;
        }
        let whole: f64 = by_queue.values().sum();
        by_queue.values().any(|&nanos| nanos >= ONE_LANE_SHARE * whole)
    }

    fn idle(&self) -> Vec<Finding> {
        let finding = |report: &GraphReport| {
            let (mean, name) = (&report.mean, self.trace.graph_title(report.index));
            let nanos = mean.idle_ns * report.launches as f64;
            let is_large = mean.idle_ns >= IDLE_NANOS.max(IDLE_SHARE * mean.latency_ns);
            (is_large && nanos >= DEAR_SHARE * self.total).then(|| {
                let text = format!(
                    "{name} runs no node for {} of its time: it waits for a thread to wake or to \
                     get a core, for an event, or for the trace to be written.",
                    percent(mean.idle_ns, mean.latency_ns)
                );
                self.finding(Kind::Idle, name, nanos, text)
            })
        };
        self.graphs.iter().filter_map(finding).collect()
    }
}
