//! A trace file, read back.

mod events;
mod file;
mod merge;
mod read;

use std::ops::Range;

use aqlgraph::raw::Resources;
use hashbrown::{HashMap, HashSet};

pub use merge::merge;

/// Times are nanoseconds. Whatever is a `u32` here indexes the table of that name.
#[derive(Default)]
pub struct Trace {
    /// Sorted by launch, then by start.
    pub records: Vec<Record>,
    /// Kernel names and node labels.
    pub texts: Vec<String>,
    pub launches: Vec<Launch>,
    pub graphs: Vec<Graph>,
    pub tracks: Vec<Track>,
    shares: Vec<Share>,
    /// By process and kernel.
    resources: HashMap<(u64, u64), Resources>,
    /// The first release did not record who shared a dispatch.
    processes_with_shares: HashSet<u64>,
    pub has_several_processes: bool,
    /// Records that a slow reader lost.
    pub lost: u64,
    /// The file stops in the middle, as it may after a kill.
    pub is_cut_short: bool,
}

pub struct Record {
    pub start: u64,
    pub end: u64,
    pub name: u32,
    pub label: u32,
    pub is_host: bool,
    pub is_on_gpu: bool,
    pub launch: u32,
    pub track: u32,
    pub node: u32,
    pub queue: u64,
    pub worker: u64,
    pub kernel: u64,
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub dynamic_shared_bytes: u32,
    shares: Range<u32>,
}

impl Record {
    pub fn duration(&self) -> u64 {
        self.end - self.start
    }

    pub fn groups(&self) -> u64 {
        let along = self.grid.iter().zip(self.workgroup).map(|(n, size)| n.div_ceil(size.max(1)));
        along.fold(1, |groups, along| groups.saturating_mul(along.max(1).into()))
    }
}

/// What one worker ran of a dispatch that several shared. It lies within its record.
#[derive(Clone, Copy)]
pub struct Share {
    pub start: u64,
    pub end: u64,
    pub worker: u64,
    pub workgroups: u64,
}

/// A share as a file has it: the worker, its start and duration in microseconds, its workgroups.
type ListedShare = (u64, f64, f64, u64);

/// The calls of all kernels that have one name.
#[derive(Clone, Default)]
pub struct Calls {
    pub durations: Vec<u64>,
    /// The sum over all workers.
    pub work: f64,
    /// That sum is not known.
    pub lacks_shares: bool,
}

#[derive(Default)]
pub struct Launch {
    pub process: u64,
    /// The correlation id.
    pub id: u64,
    pub device: u64,
    pub stream: u64,
    pub submitted: Option<u64>,
    /// `None` for work submitted to a stream without a graph.
    pub graph: Option<u32>,
}

#[derive(Default)]
pub struct Graph {
    pub process: u64,
    pub id: u64,
    pub nodes: usize,
    /// What each vertex depends on. Besides the nodes, some vertices only pass order on.
    pub predecessors: Vec<Vec<u32>>,
    pub name: Option<String>,
    /// The first node in each conditional, and the one after its last. The first release lacks
    /// this and the rest.
    pub bodies: Option<Vec<[u32; 2]>>,
    pub workers: Option<usize>,
    pub is_tuned: Option<bool>,
}

impl Graph {
    /// The last vertices stand for the ends of the conditionals.
    pub fn body_ending_at(&self, vertex: usize) -> Option<usize> {
        (vertex + self.bodies.as_ref()?.len()).checked_sub(self.predecessors.len())
    }
}

#[derive(Default)]
pub struct Track {
    pub process: u64,
    pub name: String,
}

impl Trace {
    pub fn text(&self, index: u32) -> &str {
        &self.texts[index as usize]
    }

    /// None if one worker ran it all.
    pub fn shares(&self, record: &Record) -> &[Share] {
        &self.shares[record.shares.start as usize..record.shares.end as usize]
    }

    /// Whether the trace says which workers ran it.
    pub fn knows_shares(&self, record: &Record) -> bool {
        !record.is_on_gpu && self.processes_with_shares.contains(&self.process(record))
    }

    /// The time that it took of all workers together.
    pub fn work(&self, record: &Record) -> f64 {
        match self.shares(record) {
            [] => record.duration() as f64,
            shares => shares.iter().map(|share| (share.end - share.start) as f64).sum(),
        }
    }

    pub fn resources(&self, record: &Record) -> Resources {
        self.resources.get(&(self.process(record), record.kernel)).copied().unwrap_or_default()
    }

    fn process(&self, record: &Record) -> u64 {
        self.launches[record.launch as usize].process
    }

    /// Each text, with the calls of the kernels of that name.
    pub fn calls(&self) -> impl Iterator<Item = (String, Calls)> {
        let mut all = vec![Calls::default(); self.texts.len()];
        for record in &self.records {
            let calls = &mut all[record.name as usize];
            calls.durations.push(record.duration());
            calls.work += self.work(record);
            calls.lacks_shares |= !self.knows_shares(record);
        }
        self.texts.iter().cloned().zip(all)
    }

    pub fn graph_title(&self, index: usize) -> String {
        let Graph { process, id, name, .. } = &self.graphs[index];
        let name = name.as_ref().map_or(id.to_string(), |name| format!("`{name}`"));
        match self.has_several_processes {
            true => format!("Graph {name} of process {process}"),
            false => format!("Graph {name}"),
        }
    }
}

/// The format counts in microseconds. The bound keeps a start plus a duration within a `u64`.
fn nanos(micros: f64) -> Option<u64> {
    (0.0..9e15).contains(&micros).then_some((micros * 1e3 + 0.5) as u64)
}
