//! Builds a [`Trace`] from its events, which may come in any order.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use aqlgraph::raw::{Resources, TRACE_VERSION};
use hashbrown::HashMap;
use serde::Deserialize;

use super::events::for_each_event;
use super::{Graph, ListedShare, Record, Share, Trace, file, nanos};
use crate::text::excerpt;

#[derive(Deserialize)]
#[serde(expecting = "a trace event")]
struct Event<'a> {
    ph: char,
    #[serde(borrow, default)]
    name: Cow<'a, str>,
    #[serde(borrow, default)]
    cat: Cow<'a, str>,
    #[serde(default)]
    pid: u64,
    #[serde(default)]
    tid: u64,
    ts: Option<f64>,
    dur: Option<f64>,
    #[serde(borrow, default)]
    args: Args<'a>,
}

/// The arguments of every kind of event, so that each is parsed once.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Args<'a> {
    launch: u64,
    node: u32,
    queue: u64,
    worker: u64,
    kernel: u64,
    grid: [u32; 3],
    workgroup: [u32; 3],
    #[serde(borrow)]
    label: Cow<'a, str>,
    graph: Option<u64>,
    device: u64,
    stream: u64,
    nodes: usize,
    predecessors: Vec<Vec<u32>>,
    name: String,
    version: u32,
    records: u64,
    records_shares: bool,
    shares: Vec<ListedShare>,
    gpu: bool,
    dynamic_shared_bytes: u32,
    bodies: Option<Vec<[u32; 2]>>,
    workers: Option<usize>,
    tuned: Option<bool>,
    shared_bytes: u32,
    private_bytes: u32,
    registers: [u32; 3],
    fibers: bool,
}

impl Trace {
    pub fn load(path: &Path) -> Result<Self> {
        let json = file::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        if let Some(kind) = file::other_kind(&json) {
            bail!(
                "{} is not an aqlgraph trace: {kind}. `aqlgraph profile -o` writes one",
                path.display()
            );
        }
        Self::parse(&json).with_context(|| format!("cannot read {} as a trace", path.display()))
    }

    fn parse(json: &[u8]) -> Result<Self> {
        let mut reader = Reader::default();
        let is_cut_short = for_each_event(json, |event| reader.take(event))?;
        let mut trace = Self { is_cut_short, ..reader.trace };
        trace.records.sort_unstable_by_key(|it| (it.launch, it.start, it.end, it.node));
        trace.has_several_processes =
            trace.tracks.windows(2).any(|pair| pair[0].process != pair[1].process);
        Ok(trace)
    }
}

/// Where each thing that a process numbers is in its table.
type Places = HashMap<(u64, u64), u32>;

#[derive(Default)]
struct Reader {
    trace: Trace,
    texts: HashMap<String, u32>,
    launches: Places,
    graphs: Places,
    tracks: Places,
}

impl Reader {
    fn take(&mut self, event: Event) -> Result<()> {
        let (process, args) = (event.pid, event.args);
        match (event.ph, &*event.name) {
            ('X', name) => {
                let start = time(event.ts, "ts")?;
                let end = start + time(event.dur, "dur")?;
                let name = self.text(name);
                let record = Record {
                    start,
                    end,
                    name,
                    label: if args.label.is_empty() { name } else { self.text(&args.label) },
                    is_host: event.cat == "host",
                    launch: self.launch(process, args.launch),
                    track: self.track(process, event.tid),
                    node: args.node,
                    queue: args.queue,
                    worker: args.worker,
                    kernel: args.kernel,
                    grid: args.grid,
                    workgroup: args.workgroup,
                    is_on_gpu: args.gpu,
                    dynamic_shared_bytes: args.dynamic_shared_bytes,
                    shares: self.shares(&args.shares, start..end)?,
                };
                self.trace.records.push(record);
            }
            ('i', "launch") => {
                let graph = args.graph.map(|id| self.graph(process, id));
                let launch = self.launch(process, args.launch);
                let launch = &mut self.trace.launches[launch as usize];
                launch.submitted = Some(time(event.ts, "ts")?);
                (launch.graph, launch.device, launch.stream) = (graph, args.device, args.stream);
            }
            ('M', "aqlgraph_graph") => {
                let graph = self.graph(process, args.graph.context("a graph has no number")?);
                let vertices = args.predecessors.len();
                ensure!(
                    args.predecessors.iter().flatten().all(|&node| (node as usize) < vertices),
                    "a graph has an edge from a node that it lacks"
                );
                let graph = &mut self.trace.graphs[graph as usize];
                *graph = Graph {
                    nodes: args.nodes,
                    predecessors: args.predecessors,
                    // Every row of the CSV repeats it.
                    name: Some(excerpt(&args.name)).filter(|name| !name.is_empty()),
                    bodies: args.bodies,
                    workers: args.workers,
                    is_tuned: args.tuned,
                    ..*graph
                };
            }
            ('M', "aqlgraph_kernel") => {
                let Args { shared_bytes, private_bytes, registers, fibers, gpu, .. } = args;
                let (is_on_fibers, is_on_gpu) = (fibers, gpu);
                let resources =
                    Resources { shared_bytes, private_bytes, registers, is_on_fibers, is_on_gpu };
                self.trace.resources.insert((process, args.kernel), resources);
            }
            ('M', "thread_name") => {
                let track = self.track(process, event.tid);
                self.trace.tracks[track as usize].name = args.name;
            }
            ('M', "aqlgraph_lost") => {
                self.trace.lost = self.trace.lost.saturating_add(args.records)
            }
            ('M', "aqlgraph_format") => {
                ensure!(
                    args.version <= TRACE_VERSION,
                    "its format is version {}, and this aqlgraph reads up to version \
                     {TRACE_VERSION}",
                    args.version
                );
                self.trace.processes_with_shares.extend(args.records_shares.then_some(process));
            }
            _ => {}
        }
        Ok(())
    }

    fn shares(&mut self, listed: &[ListedShare], record: Range<u64>) -> Result<Range<u32>> {
        let first = self.trace.shares.len() as u32;
        for &(worker, start, duration, workgroups) in listed {
            let start = time(Some(start), "shares")?.clamp(record.start, record.end);
            let end = start.saturating_add(time(Some(duration), "shares")?).min(record.end);
            self.trace.shares.push(Share { start, end, worker, workgroups });
        }
        Ok(first..self.trace.shares.len() as u32)
    }

    fn text(&mut self, text: &str) -> u32 {
        *self
            .texts
            .entry_ref(text)
            .or_insert_with(|| append(&mut self.trace.texts, text.to_owned()))
    }

    fn launch(&mut self, process: u64, id: u64) -> u32 {
        let new = || super::Launch { process, id, ..Default::default() };
        *self
            .launches
            .entry((process, id))
            .or_insert_with(|| append(&mut self.trace.launches, new()))
    }

    fn graph(&mut self, process: u64, id: u64) -> u32 {
        let new = || Graph { process, id, ..Default::default() };
        *self.graphs.entry((process, id)).or_insert_with(|| append(&mut self.trace.graphs, new()))
    }

    fn track(&mut self, process: u64, id: u64) -> u32 {
        let new = || super::Track { process, name: format!("track {id}") };
        *self.tracks.entry((process, id)).or_insert_with(|| append(&mut self.trace.tracks, new()))
    }
}

fn append<T>(table: &mut Vec<T>, item: T) -> u32 {
    table.push(item);
    (table.len() - 1) as u32
}

fn time(micros: Option<f64>, field: &str) -> Result<u64> {
    micros
        .and_then(nanos)
        .with_context(|| format!("an event's `{field}` is missing or out of range"))
}
