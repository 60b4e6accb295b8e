//! The report as one offline page, with a zoomable timeline.

use std::io::{self, Write};

use html_escape::encode_text;
use serde::Serialize;

use super::caveats;
use super::graphs::Analysis;
use crate::text::{Table, count, demangled, printable};
use crate::trace::Trace;

/// Browsers lay out longer tables slowly; the terminal's report is complete.
const ROWS_SHOWN: usize = 1000;

/// What `timeline.js` draws. Times are nanoseconds since the earliest of them.
#[derive(Serialize)]
struct Timeline {
    texts: Vec<String>,
    tracks: Vec<Track>,
    /// When the median launch of each graph ran.
    typical: Vec<[u64; 2]>,
}

/// A track's records in order of start, a list for each field.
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
    workers: Vec<u64>,
    /// 1 on the critical path.
    critical: Vec<u8>,
}

pub fn write(
    mut out: impl Write,
    title: &str,
    trace: &Trace,
    kernels: &Table,
    analysis: &Analysis,
) -> io::Result<()> {
    let title = encode_text(title);
    write!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>{title} - aqlgraph</title>\n<link rel=\"icon\" href=\"data:,\">\n\
         <style>{}</style>\n<h1>{title} <small>{}</small></h1>\n",
        include_str!("page.css"),
        count(trace.records.len(), "record", "records"),
    )?;
    for caveat in caveats(trace) {
        writeln!(out, "<p class=\"caveat\">Incomplete: {caveat}.</p>")?;
    }
    out.write_all(include_bytes!("timeline.html"))?;

    writeln!(out, "<main>\n<section>")?;
    for (index, graph) in analysis.graphs.iter().take(ROWS_SHOWN).enumerate() {
        writeln!(out, "<h2>{}</h2>", graph.title)?;
        write_table(&mut out, &graph.times)?;
        writeln!(
            out,
            "<p>{}</p>\n<p>{} <button data-graph=\"{index}\">Show</button></p>\n<p class=\"path\">{}</p>",
            graph.speed_up,
            graph.path_title,
            encode_text(&printable(&graph.path))
        )?;
    }
    write_left_out(&mut out, analysis.graphs.len())?;
    writeln!(out, "</section>\n<section>\n<h2>Kernels</h2>")?;
    write_table(&mut out, kernels)?;
    writeln!(out, "</section>\n</main>")?;

    // JSON holds `<` only in strings, where an escape keeps a name from ending the script.
    let data = serde_json::to_string(&timeline(trace, analysis))?.replace('<', "\\u003c");
    writeln!(out, "<script type=\"application/json\" id=\"data\">{data}</script>")?;
    writeln!(out, "<script>\n{}</script>\n</html>", include_str!("timeline.js"))?;
    out.flush()
}

fn write_table(out: &mut impl Write, table: &Table) -> io::Result<()> {
    write!(out, "<table>\n<tr>")?;
    for (heading, _) in &table.columns {
        write!(out, "<th>{heading}</th>")?;
    }
    for row in table.rows.iter().take(ROWS_SHOWN) {
        write!(out, "</tr>\n<tr>")?;
        for cell in row {
            write!(out, "<td>{}</td>", encode_text(&printable(cell)))?;
        }
    }
    writeln!(out, "</tr>\n</table>")?;
    write_left_out(out, table.rows.len())
}

fn write_left_out(out: &mut impl Write, total: usize) -> io::Result<()> {
    if total > ROWS_SHOWN {
        writeln!(
            out,
            "<p><code>aqlgraph report</code> prints the other {}.</p>",
            total - ROWS_SHOWN
        )?;
    }
    Ok(())
}

fn timeline(trace: &Trace, analysis: &Analysis) -> Timeline {
    let mut is_critical = vec![false; trace.records.len()];
    for &place in &analysis.critical {
        is_critical[place] = true;
    }
    let mut records: Vec<_> = trace.records.iter().zip(is_critical).collect();
    records.sort_by_key(|(record, _)| (record.track, record.start));
    let starts = trace.records.iter().map(|record| record.start);
    let origin =
        starts.chain(analysis.graphs.iter().map(|graph| graph.typical.start)).min().unwrap_or(0);

    let several_processes = trace.has_several_processes();
    let mut tracks = Vec::new();
    for records in records.chunk_by(|(a, _), (b, _)| a.track == b.track) {
        let source = &trace.tracks[records[0].0.track as usize];
        let mut track = Track { title: source.name.clone(), ..Track::default() };
        if several_processes {
            track.title = format!("{}: {}", source.process, source.name);
        }
        let mut previous = origin;
        for &(record, is_critical) in records {
            track.steps.push(record.start - std::mem::replace(&mut previous, record.start));
            track.durations.push(record.duration());
            track.names.push(record.name);
            track.labels.push(record.label);
            track.nodes.push(record.node);
            track.launches.push(trace.launches[record.launch as usize].id);
            track.workers.push(record.worker);
            track.critical.push(is_critical.into());
        }
        tracks.push(track);
    }
    let typical = analysis
        .graphs
        .iter()
        .take(ROWS_SHOWN)
        .map(|graph| [graph.typical.start, graph.typical.end].map(|time| time - origin));
    Timeline {
        texts: trace.texts.iter().map(|text| printable(&demangled(text))).collect(),
        tracks,
        typical: typical.collect(),
    }
}
