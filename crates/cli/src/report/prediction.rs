//! How long a launch would take on some number of cores, found by scheduling its measured work.
//!
//! It follows the CPU device. Idle cores begin the ready node with the longest path ahead of it, or
//! else take workgroups from a running dispatch. Host functions have threads of their own.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::dependencies::Dependencies;
use crate::trace::{Record, Trace};

/// The device does not share a dispatch with less work.
pub const WORTH_SHARING_NANOS: f64 = 4_000.0;
/// What sharing a dispatch adds to it, and how long a second core then takes to join in.
const SHARING_NANOS: f64 = 400.0;
const JOINING_NANOS: f64 = 400.0;
/// What several lanes add to each node in waits, and to the launch.
const WAIT_NANOS: f64 = 100.0;
const LANES_NANOS: f64 = 600.0;
/// A shared dispatch is cut into this many batches for each core, if it has the workgroups.
const BATCHES_PER_CORE: u64 = 4;

#[derive(Clone, Copy, Default)]
struct Job {
    /// The time before it in which no node ran: the engine's own, which more cores do not shorten.
    delay: f64,
    work: f64,
    /// How many cores could share it.
    groups: u64,
    needs_core: bool,
}

/// A launch's work, with a job for each vertex of its dependencies.
pub struct Model {
    jobs: Vec<Job>,
    successors: Vec<Vec<u32>>,
    predecessor_counts: Vec<u32>,
    /// The longest path from each job's start to the end.
    ranks: Vec<f64>,
    /// The time before its first record.
    launching: f64,
}

impl Model {
    /// Each record counts as if it had taken its `usual` duration.
    pub fn new(
        trace: &Trace,
        records: &[Record],
        usual: &[u64],
        graph: &Dependencies,
        launching: f64,
    ) -> Self {
        let mut reach = records[0].start;
        let job = |(record, &usual): (&Record, &u64)| {
            let delay = record.start.saturating_sub(reach) as f64;
            reach = reach.max(record.end);
            let work = trace.work(record) * (usual as f64 / record.duration().max(1) as f64);
            let is_shared = !record.is_host && work >= WORTH_SHARING_NANOS;
            let groups = if is_shared { record.groups() } else { 1 };
            Job { delay, work, groups, needs_core: !record.is_host }
        };
        let of_records: Vec<Job> = records.iter().zip(usual).map(job).collect();
        let jobs = graph.records.iter().map(|it| it.map_or(Job::default(), |it| of_records[it]));
        let mut model = Self {
            jobs: jobs.collect(),
            successors: vec![Vec::new(); graph.len()],
            predecessor_counts: vec![0; graph.len()],
            ranks: vec![0.0; graph.len()],
            launching,
        };
        for vertex in (0..graph.len()).rev() {
            model.ranks[vertex] += model.jobs[vertex].delay + model.jobs[vertex].work;
            for before in graph.of(vertex) {
                model.successors[before].push(vertex as u32);
                model.predecessor_counts[vertex] += 1;
                model.ranks[before] = model.ranks[before].max(model.ranks[vertex]);
            }
        }
        model
    }

    /// The latency by the better of the two plans below, as the tuner would choose.
    pub fn latency(&self, cores: usize) -> f64 {
        let one_lane = self.latency_on_one_lane(cores);
        if cores == 1 { one_lane } else { one_lane.min(self.latency_on_lanes(cores)) }
    }

    pub fn latency_on_one_lane(&self, cores: usize) -> f64 {
        self.launching + Schedule::new(self, cores, 1).length()
    }

    pub fn latency_on_lanes(&self, cores: usize) -> f64 {
        self.launching + LANES_NANOS + Schedule::new(self, cores, cores).length()
    }
}

/// How far a job that needs a core has come.
#[derive(Clone, Copy, Default)]
struct Progress {
    began: f64,
    groups_left: u64,
    batches_left: u64,
    cores: usize,
}

struct Schedule<'a> {
    model: &'a Model,
    cores: usize,
    idle_cores: usize,
    idle_lanes: usize,
    wait: f64,
    now: f64,
    unfinished_predecessors: Vec<u32>,
    progress: Vec<Progress>,
    /// Times and ranks are not negative, so their bits sort as they do.
    ready: BinaryHeap<(u64, Reverse<usize>)>,
    /// When each running batch ends, with its job.
    ends: BinaryHeap<Reverse<(u64, usize)>>,
    /// The jobs that may have batches left.
    shared: Vec<usize>,
}

impl<'a> Schedule<'a> {
    fn new(model: &'a Model, cores: usize, lanes: usize) -> Self {
        Self {
            model,
            cores,
            idle_cores: cores,
            idle_lanes: lanes,
            wait: if lanes > 1 { WAIT_NANOS } else { 0.0 },
            now: 0.0,
            unfinished_predecessors: model.predecessor_counts.clone(),
            progress: vec![Progress::default(); model.jobs.len()],
            ready: BinaryHeap::new(),
            ends: BinaryHeap::new(),
            shared: Vec::new(),
        }
    }

    fn length(mut self) -> f64 {
        for (job, _) in self.model.predecessor_counts.iter().enumerate().filter(|it| *it.1 == 0) {
            self.release(job);
        }
        loop {
            // All that ends now comes first, since it may make a more urgent job ready.
            if self.ends.peek().is_none_or(|end| end.0.0 != self.now.to_bits()) {
                self.fill_idle_cores();
            }
            let Some(Reverse((time, job))) = self.ends.pop() else { return self.now };
            self.now = f64::from_bits(time);
            self.end_batch(job);
        }
    }

    fn release(&mut self, job: usize) {
        let Job { delay, work, needs_core, .. } = self.model.jobs[job];
        if needs_core {
            self.ready.push((self.model.ranks[job].to_bits(), Reverse(job)));
        } else {
            self.ends.push(Reverse(((self.now + delay + work).to_bits(), job)));
        }
    }

    fn fill_idle_cores(&mut self) {
        while self.idle_cores > 0 {
            while self.shared.pop_if(|job| self.progress[*job].batches_left == 0).is_some() {}
            let next = if self.idle_lanes > 0 { self.ready.pop() } else { None };
            let (job, start) = match (next, self.shared.last()) {
                (Some((_, Reverse(job))), _) => (job, self.begin(job)),
                (None, Some(&job)) => (job, self.now.max(self.progress[job].began) + JOINING_NANOS),
                (None, None) => return,
            };
            self.idle_cores -= 1;
            self.progress[job].cores += 1;
            self.begin_batch(job, start);
        }
    }

    /// Returns when its work starts.
    fn begin(&mut self, job: usize) -> f64 {
        let Job { delay, groups, .. } = self.model.jobs[job];
        let most_batches = if self.cores > 1 { BATCHES_PER_CORE * self.cores as u64 } else { 1 };
        let batches = groups.min(most_batches);
        let began = self.now + delay + self.wait + if batches > 1 { SHARING_NANOS } else { 0.0 };
        self.progress[job] =
            Progress { began, groups_left: groups, batches_left: batches, cores: 0 };
        self.idle_lanes -= 1;
        self.shared.extend((batches > 1).then_some(job));
        began
    }

    fn begin_batch(&mut self, job: usize, start: f64) {
        let (Job { work, groups, .. }, progress) = (self.model.jobs[job], &mut self.progress[job]);
        let batch = progress.groups_left.div_ceil(progress.batches_left);
        progress.groups_left -= batch;
        progress.batches_left -= 1;
        let end = start + work * (batch as f64 / groups as f64);
        self.ends.push(Reverse((end.to_bits(), job)));
    }

    fn end_batch(&mut self, job: usize) {
        if self.model.jobs[job].needs_core {
            if self.progress[job].batches_left > 0 {
                return self.begin_batch(job, self.now);
            }
            self.idle_cores += 1;
            self.progress[job].cores -= 1;
            if self.progress[job].cores > 0 {
                return;
            }
            self.idle_lanes += 1;
        }
        for &next in &self.model.successors[job] {
            self.unfinished_predecessors[next as usize] -= 1;
            if self.unfinished_predecessors[next as usize] == 0 {
                self.release(next as usize);
            }
        }
    }
}
