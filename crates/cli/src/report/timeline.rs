//! What `timeline.js` draws. Times are nanoseconds since the earliest of them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Report;
use super::graphs::LaunchReport;
use crate::text::{demangled, excerpt, printable};
use crate::trace::{Record, Share, Trace};

/// Browsers refuse a much taller canvas.
const MAX_TRACKS: usize = 400;
/// The page opens on this many records at most, so that their names can be read.
const OPENING_RECORDS: usize = 120;
/// Of a launch with more, on so many from its middle.
const EXCERPT_RECORDS: usize = 30;

#[derive(Serialize)]
pub struct Timeline {
    texts: Vec<String>,
    tracks: Vec<Track>,
    #[serde(skip)]
    pub tracks_left_out: usize,
    opening: Option<[u64; 2]>,
    #[serde(skip)]
    origin: u64,
}

/// A track's bars in order of start, a list for each field. A bar is a record, or a share of one.
#[derive(Default, Serialize)]
struct Track {
    title: String,
    /// Since the start before, which keeps the page small.
    steps: Vec<u64>,
    durations: Vec<u64>,
    names: Vec<u32>,
    labels: Vec<u32>,
    nodes: Vec<u32>,
    launches: Vec<u64>,
    queues: Vec<u64>,
    /// How many workgroups a share has, and 0 for a whole record.
    workgroups: Vec<u64>,
    /// 1 on the critical path, and 2 for the one bar of each record that its line passes through.
    critical: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Row {
    Worker {
        process: u64,
        device: u64,
        worker: u64,
    },
    /// One of the trace's own: a GPU's queue, or host functions.
    Track(u32),
}

impl Timeline {
    pub fn new(trace: &Trace, report: &Report) -> Self {
        let mut rows: BTreeMap<Row, Vec<(Share, &Record, u8)>> = BTreeMap::new();
        for (record, &is_critical) in trace.records.iter().zip(&report.is_critical) {
            let launch = &trace.launches[record.launch as usize];
            let (start, end, worker) = (record.start, record.end, record.worker);
            let whole = [Share { start, end, worker, workgroups: 0 }];
            let shares = Some(trace.shares(record)).filter(|it| !it.is_empty()).unwrap_or(&whole);
            for (place, &share) in shares.iter().enumerate() {
                let (process, device, worker) = (launch.process, launch.device, share.worker);
                let row = match record.is_host || !trace.knows_shares(record) {
                    true => Row::Track(record.track),
                    false => Row::Worker { process, device, worker },
                };
                let critical = u8::from(is_critical) << u8::from(place == 0);
                rows.entry(row).or_default().push((share, record, critical));
            }
        }
        let starts = trace.records.iter().map(|record| record.start);
        let submitted = trace.launches.iter().filter_map(|launch| launch.submitted);
        let mut timeline = Self {
            texts: trace.texts.iter().map(|text| printable(&demangled(text))).collect(),
            tracks: Vec::new(),
            tracks_left_out: rows.len().saturating_sub(MAX_TRACKS),
            opening: None,
            origin: starts.chain(submitted).min().unwrap_or(0),
        };
        let has_several_devices = trace.launches.windows(2).any(|it| it[0].device != it[1].device);
        for (row, mut bars) in rows.into_iter().take(MAX_TRACKS) {
            bars.sort_by_key(|(share, ..)| share.start);
            let title = title(trace, row, has_several_devices);
            timeline.tracks.push(Track::new(trace, title, &bars, timeline.origin));
        }
        let chosen = report.graphs.iter().find(|graph| graph.chosen_launch.is_some());
        let shown = chosen.or(report.graphs.first()).map(|graph| graph.shown_launch().0);
        timeline.opening = shown.map(|launch| timeline.opening_on(trace, launch, chosen.is_some()));
        timeline
    }

    pub fn range_of(&self, launch: &LaunchReport) -> [u64; 2] {
        [launch.when.start, launch.when.end].map(|time| time - self.origin)
    }

    fn opening_on(&self, trace: &Trace, launch: &LaunchReport, is_chosen: bool) -> [u64; 2] {
        let records = &trace.records[launch.records.clone()];
        if is_chosen || records.len() <= OPENING_RECORDS {
            return self.range_of(launch);
        }
        let middle = &records[records.len() / 2..];
        [middle[0].start, middle[EXCERPT_RECORDS].end].map(|time| time - self.origin)
    }
}

impl Track {
    fn new(trace: &Trace, title: String, bars: &[(Share, &Record, u8)], origin: u64) -> Self {
        let (mut track, mut previous) = (Self { title, ..Self::default() }, origin);
        for &(share, record, critical) in bars {
            track.steps.push(share.start - std::mem::replace(&mut previous, share.start));
            track.durations.push(share.end - share.start);
            track.names.push(record.name);
            track.labels.push(record.label);
            track.nodes.push(record.node);
            track.launches.push(trace.launches[record.launch as usize].id);
            track.queues.push(record.queue);
            track.workgroups.push(share.workgroups);
            track.critical.push(critical);
        }
        track
    }
}

fn title(trace: &Trace, row: Row, has_several_devices: bool) -> String {
    let (process, name) = match row {
        Row::Worker { process, device, worker } if has_several_devices => {
            (process, format!("worker {worker}, device {device}"))
        }
        Row::Worker { process, worker, .. } => (process, format!("worker {worker}")),
        Row::Track(track) => {
            let track = &trace.tracks[track as usize];
            (track.process, excerpt(&track.name))
        }
    };
    if trace.has_several_processes { format!("{process}: {name}") } else { name }
}
