//! Records as a Chrome trace, one event a line.
//!
//! The trace is a bare list, because viewers open a list that is cut short, but not an object.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use hashbrown::HashMap;

use super::arrows::{self, Span};
use super::json::{Json, Micros, Quoted, put};
use super::{LaunchInfo, Profile, Record};
use crate::clock;
use crate::command_buffer::{Catalog, Resources};
use crate::plan::Dag;

/// Rises when a change would make an older `aqlgraph report` misread a trace.
pub const TRACE_VERSION: u32 = 1;
/// What comes before a trace's first event.
pub const TRACE_OPENING: &str = "[";
/// What comes after its last.
pub const TRACE_CLOSING: &str = "\n]\n";

/// Text is handed on in pieces of about this size.
const PIECE_BYTES: usize = 1 << 18;
/// A loop's arrows are found among this many records at a time, beyond twice the graph's size.
const ARROW_WINDOW: usize = 1 << 16;
/// Past this many, the described kernels are forgotten, since a program may go on making new ones.
const MAX_KNOWN_KERNELS: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Track {
    Launches,
    Queue(u16),
    /// Host functions that overlap are in different rows, or viewers would nest them.
    Host {
        stream: u32,
        row: usize,
    },
}

/// A launch that may have more records to come.
struct OpenLaunch {
    graph: Option<Arc<Dag>>,
    spans: Vec<Span>,
}

pub(super) struct TraceEncoder {
    text: Vec<u8>,
    process: u32,
    /// By device.
    tracks: HashMap<(u64, Track), usize>,
    /// The graphs that have been described, by id.
    graphs: HashMap<u64, (Weak<Catalog>, Arc<Dag>)>,
    /// The kernels that have been described, by id, and whether each runs on a GPU.
    kernels: HashMap<u64, bool>,
    /// When the last host function of each row ended, by device and stream.
    host_rows: HashMap<(u64, u32), Vec<u64>>,
    launches: HashMap<u64, OpenLaunch>,
    last_arrow: u64,
}

impl TraceEncoder {
    pub fn new() -> Self {
        let (mut text, process) = (Vec::from(TRACE_OPENING), std::process::id());
        put!(&mut text, "\n", r#"{"ph":"M","name":"aqlgraph_format","pid":"#, process);
        put!(&mut text, r#","args":{"version":"#, TRACE_VERSION, r#","records_shares":true}}"#);
        let (tracks, graphs, kernels, host_rows, launches) = Default::default();
        // Arrows keep their numbers when the traces of several processes are joined.
        let last_arrow = u64::from(process) << 31;
        let mut encoder =
            Self { text, process, tracks, graphs, kernels, host_rows, launches, last_arrow };
        let program = std::env::current_exe().unwrap_or_default();
        let program = program.file_name().unwrap_or_default().to_string_lossy();
        put!(encoder.event("M", "process_name"), r#","args":{"name":"#, Quoted(&program), "}}");
        encoder
    }

    /// Hands `write` the batch's events, in pieces that each end after an event.
    pub fn encode(
        &mut self,
        batch: &Profile,
        mut write: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut hand_on = |text: &mut Vec<u8>, least: usize| {
            if text.len() >= least {
                write(text)?;
                text.clear();
            }
            io::Result::Ok(())
        };
        if batch.lost > 0 {
            put!(self.event("M", "aqlgraph_lost"), r#","args":{"records":"#, batch.lost, "}}");
        }
        for record in batch.records() {
            self.record(batch.device, record);
            hand_on(&mut self.text, PIECE_BYTES)?;
        }
        for launch in &batch.ended {
            self.end_launch(*launch);
            hand_on(&mut self.text, PIECE_BYTES)?;
        }
        hand_on(&mut self.text, 1)
    }

    /// The events that were waiting for launches to end.
    pub fn finish(mut self) -> Vec<u8> {
        let open: Vec<u64> = self.launches.keys().copied().collect();
        open.into_iter().for_each(|launch| self.end_launch(launch));
        self.text
    }

    /// Begins an event, whose other fields and closing brace the caller adds.
    #[inline]
    fn event(&mut self, phase: &'static str, name: &str) -> &mut Vec<u8> {
        put!(
            &mut self.text,
            ",\n{\"ph\":\"",
            phase,
            r#"","name":"#,
            Quoted(name),
            r#","pid":"#,
            self.process
        );
        &mut self.text
    }

    fn record(&mut self, device: u64, record: Record<'_>) {
        let (launch, entry) = (record.info(), record.entry);
        if !self.launches.contains_key(&launch.correlation) {
            self.begin_launch(device, launch);
        }
        let (start, end, extent) = (record.start_ns(), record.end_ns(), record.extent());
        let (category, track) = match record.worker() {
            Some(_) => ("kernel", self.track(device, Track::Queue(entry.queue))),
            None => ("host", self.host_track(device, launch.stream, start..end)),
        };
        let is_on_gpu = match self.kernels.get(&entry.kernel) {
            Some(&is_on_gpu) => is_on_gpu,
            None => self.describe_kernel(record),
        };
        let text = self.event("X", record.name());
        put!(text, r#","tid":"#, track, r#","cat":""#, category, r#"","ts":"#, Micros(start));
        put!(text, r#","dur":"#, Micros(end - start), r#","args":{"launch":"#, launch.correlation);
        if let Some(node) = entry.node {
            put!(text, r#","node":"#, node);
        }
        if let Some(label) = record.own_label() {
            put!(text, r#","label":"#, Quoted(label));
        }
        if let Some(worker) = record.worker() {
            put!(text, r#","worker":"#, worker);
        }
        put!(text, r#","queue":"#, entry.queue, r#","kernel":"#, entry.kernel);
        if !record.shares().is_empty() {
            put!(text, r#","shares":"#, *record.shares());
        }
        if is_on_gpu {
            put!(text, r#","gpu":true"#);
        }
        if extent.shared_bytes > 0 {
            put!(text, r#","dynamic_shared_bytes":"#, extent.shared_bytes);
        }
        put!(text, r#","grid":"#, extent.items[..], r#","workgroup":"#, extent.group[..], "}}");

        if let Some(OpenLaunch { graph: Some(graph), spans }) =
            self.launches.get_mut(&launch.correlation)
        {
            spans.extend(entry.node.map(|node| Span {
                node,
                queue: entry.queue,
                track,
                start,
                end,
            }));
            if spans.len() > ARROW_WINDOW + 2 * graph.len() {
                let (mut spans, graph) = (std::mem::take(spans), Arc::clone(graph));
                self.arrows(&mut spans, &graph);
            }
        }
    }

    /// Returns whether it runs on a GPU.
    fn describe_kernel(&mut self, record: Record<'_>) -> bool {
        let resources @ Resources { shared_bytes, private_bytes, registers, .. } =
            record.resources();
        if self.kernels.len() == MAX_KNOWN_KERNELS {
            self.kernels.clear();
        }
        self.kernels.insert(record.entry.kernel, resources.is_on_gpu);
        if resources != Resources::default() {
            let text = self.event("M", "aqlgraph_kernel");
            put!(text, r#","args":{"kernel":"#, record.entry.kernel);
            put!(text, r#","shared_bytes":"#, shared_bytes, r#","private_bytes":"#, private_bytes);
            put!(text, r#","registers":"#, registers[..], r#","gpu":"#, resources.is_on_gpu);
            put!(text, r#","fibers":"#, resources.is_on_fibers, "}}");
        }
        resources.is_on_gpu
    }

    fn host_track(&mut self, device: u64, stream: u32, time: Range<u64>) -> usize {
        let ends = self.host_rows.entry((device, stream)).or_default();
        let row = ends.iter().position(|&end| end <= time.start).unwrap_or(ends.len());
        ends.resize(ends.len().max(row + 1), 0);
        ends[row] = time.end;
        self.track(device, Track::Host { stream, row })
    }

    fn begin_launch(&mut self, device: u64, launch: &LaunchInfo) {
        let graph = launch.catalog.as_ref().map(|catalog| self.graph(catalog));
        self.launches.insert(launch.correlation, OpenLaunch { graph, spans: Vec::new() });
        let track = self.track(device, Track::Launches);
        let submitted = Micros(clock::to_nanos(launch.submitted_ticks));
        let text = self.event("i", "launch");
        put!(text, r#","tid":"#, track, r#","cat":"launch","s":"t","ts":"#, submitted);
        put!(text, r#","args":{"launch":"#, launch.correlation);
        if let Some(catalog) = &launch.catalog {
            put!(text, r#","graph":"#, catalog.graph);
        }
        put!(text, r#","device":"#, device, r#","stream":"#, launch.stream, "}}");
    }

    fn end_launch(&mut self, correlation: u64) {
        if let Some(OpenLaunch { graph: Some(graph), mut spans }) =
            self.launches.remove(&correlation)
        {
            self.arrows(&mut spans, &graph);
        }
    }

    /// Describes a graph when it first runs, and again when an update has changed its edges.
    fn graph(&mut self, catalog: &Arc<Catalog>) -> Arc<Dag> {
        if let Some((described, edges)) = self.graphs.get(&catalog.graph)
            && std::ptr::eq(described.as_ptr(), &**catalog)
        {
            return Arc::clone(edges);
        }
        // Only when the table would grow, so that the sweep costs a constant for each graph.
        if self.graphs.len() == self.graphs.capacity() {
            self.graphs.retain(|_, (catalog, _)| catalog.strong_count() > 0);
            self.graphs.reserve(self.graphs.len());
        }
        let edges = Arc::new(catalog.all_edges());
        self.graphs.insert(catalog.graph, (Arc::downgrade(catalog), Arc::clone(&edges)));

        let text = self.event("M", "aqlgraph_graph");
        put!(
            text,
            r#","args":{"graph":"#,
            catalog.graph,
            r#","nodes":"#,
            catalog.ids.iter().flatten().count()
        );
        if let Some(name) = &catalog.name {
            put!(text, r#","name":"#, Quoted(name));
        }
        put!(text, r#","workers":"#, catalog.workers, r#","tuned":"#, catalog.is_tuned);
        put!(text, r#","bodies":"#, catalog.bodies[..], r#","predecessors":["#);
        for vertex in 0..edges.len() as u32 {
            put!(text, if vertex > 0 { "," } else { "" }, *edges.of(vertex));
        }
        put!(text, "]}}");
        edges
    }

    fn track(&mut self, device: u64, track: Track) -> usize {
        if let Some(&id) = self.tracks.get(&(device, track)) {
            return id;
        }
        let mut name = match track {
            Track::Launches => "launches".to_owned(),
            Track::Queue(queue) => format!("queue {queue}"),
            Track::Host { stream, row: 0 } => format!("host, stream {stream}"),
            Track::Host { stream, row } => format!("host, stream {stream} ({})", row + 1),
        };
        if self.tracks.keys().any(|&(other, _)| other != device) {
            name += &format!(", device {device}");
        }
        let id = self.tracks.len() + 1;
        self.tracks.insert((device, track), id);
        put!(
            self.event("M", "thread_name"),
            r#","tid":"#,
            id,
            r#","args":{"name":"#,
            Quoted(&name),
            "}}"
        );
        id
    }

    fn arrows(&mut self, spans: &mut [Span], graph: &Dag) {
        arrows::find(spans, graph, |from, to| {
            self.last_arrow += 1;
            let id = self.last_arrow;
            // An end binds to the record around it, and the next record may start as this one ends.
            let tail = from.end.saturating_sub(1).max(from.start);
            for (phase, track, time) in [("s", from.track, tail), ("f", to.track, to.start)] {
                let text = self.event(phase, "wait");
                put!(
                    text,
                    r#","tid":"#,
                    track,
                    r#","cat":"wait","bp":"e","id":"#,
                    id,
                    r#","ts":"#,
                    Micros(time),
                    "}"
                );
            }
        });
    }
}
