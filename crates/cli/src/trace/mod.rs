//! A trace file, read back.

mod events;
mod merge;
mod read;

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
    pub launch: u32,
    pub track: u32,
    pub node: u32,
    pub queue: u64,
    pub worker: u64,
    pub kernel: u64,
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
}

impl Record {
    pub fn duration(&self) -> u64 {
        self.end - self.start
    }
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

    /// Each kernel's name, with how long each of its calls took.
    pub fn durations(&self) -> impl Iterator<Item = (String, Vec<u64>)> {
        let mut durations = vec![Vec::new(); self.texts.len()];
        for record in &self.records {
            durations[record.name as usize].push(record.duration());
        }
        self.texts.iter().cloned().zip(durations).filter(|(_, calls)| !calls.is_empty())
    }

    pub fn has_several_processes(&self) -> bool {
        self.tracks.iter().any(|track| track.process != self.tracks[0].process)
    }
}

/// The format counts in microseconds. The bound keeps a start plus a duration within a `u64`.
fn nanos(micros: f64) -> Option<u64> {
    (0.0..9e15).contains(&micros).then_some((micros * 1e3 + 0.5) as u64)
}
