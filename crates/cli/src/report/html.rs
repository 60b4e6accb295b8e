//! The report as one offline page, with a zoomable timeline.

use std::io::{self, Write};

use html_escape::encode_text;

use super::graphs::{GraphReport, LaunchReport};
use super::timeline::Timeline;
use super::{Report, tables};
use crate::text::{Table, count, printable};
use crate::trace::Trace;

/// Browsers lay out longer tables slowly; the terminal's report is complete.
const ROWS_SHOWN: usize = 1000;
const GRAPHS_SHOWN: usize = 100;

pub fn write(mut out: impl Write, title: &str, trace: &Trace, report: &Report) -> io::Result<()> {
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
    let timeline = Timeline::new(trace, report);
    let left_out = count(timeline.tracks_left_out, "track", "tracks");
    let left_out = (timeline.tracks_left_out > 0).then(|| format!("the timeline lacks {left_out}"));
    for warning in report.warnings.iter().chain(&left_out) {
        writeln!(out, "<p class=\"warning\">Incomplete: {warning}.</p>")?;
    }
    writeln!(out, "<ul id=\"findings\">")?;
    for finding in &report.findings {
        let at_stake = tables::at_stake(finding);
        writeln!(out, "<li><b>{at_stake} at stake.</b> {}</li>", sentence(&finding.text))?;
    }
    writeln!(out, "</ul>")?;
    out.write_all(include_bytes!("timeline.html"))?;

    for graph in report.graphs.iter().take(GRAPHS_SHOWN) {
        writeln!(out, "<h2>{}</h2>", sentence(&tables::title(trace, graph)))?;
        write_graph(&mut out, graph, &timeline)?;
    }
    write_left_out(&mut out, report.graphs.len().saturating_sub(GRAPHS_SHOWN))?;
    writeln!(out, "<h2>Kernels</h2>")?;
    write_table(&mut out, &tables::kernels(&report.kernels))?;

    // JSON holds `<` only in strings, where an escape keeps a name from ending the script.
    let data = serde_json::to_string(&timeline)?.replace('<', "\\u003c");
    writeln!(out, "<script type=\"application/json\" id=\"data\">{data}</script>")?;
    writeln!(out, "<script>\n{}</script>\n</html>", include_str!("timeline.js"))?;
    out.flush()
}

fn text(text: &str) -> String {
    encode_text(&printable(text)).into_owned()
}

/// Sets the names between backticks as code.
fn sentence(sentence: &str) -> String {
    let parts = sentence.split('`').map(text).enumerate();
    parts
        .map(|(nth, part)| if nth % 2 == 1 { format!("<code>{part}</code>") } else { part })
        .collect()
}

fn write_graph(out: &mut impl Write, graph: &GraphReport, timeline: &Timeline) -> io::Result<()> {
    let button = |launch: &LaunchReport, text: &str| {
        let [start, end] = timeline.range_of(launch);
        format!("<button data-start=\"{start}\" data-end=\"{end}\">{text}</button>")
    };
    writeln!(out, "<article>\n<section>")?;
    write_table(out, &tables::times(graph))?;
    if let Some(speed_up) = tables::speed_up(graph) {
        writeln!(out, "<p>{speed_up}</p>")?;
    }
    if graph.launches > 1 {
        let slowest = button(&graph.slowest_launch, "Show the slowest");
        writeln!(out, "<p>{} {slowest}</p>\n<table class=\"histogram\">", tables::latency(graph))?;
        for (end, launches, height) in tables::histogram(graph) {
            let bar = format!("<i style=\"width: {}%\"></i>", (100.0 * height).ceil());
            writeln!(out, "<tr><td>up to {end}</td><td>{launches}</td><td>{bar}</td></tr>")?;
        }
        writeln!(out, "</table>")?;
    }
    let (launch, which) = graph.shown_launch();
    let title = tables::path_title(launch, which);
    writeln!(out, "</section>\n<section>\n<p>{title} {}</p>", button(launch, "Show"))?;
    write_table(out, &tables::path(launch))?;
    writeln!(out, "</section>\n</article>")
}

fn write_table(out: &mut impl Write, table: &Table) -> io::Result<()> {
    write!(out, "<table>\n<tr>")?;
    for (heading, _) in &table.columns {
        write!(out, "<th>{heading}</th>")?;
    }
    for row in table.rows.iter().take(ROWS_SHOWN) {
        write!(out, "</tr>\n<tr>")?;
        for cell in row {
            write!(out, "<td>{}</td>", text(cell))?;
        }
    }
    writeln!(out, "</tr>\n</table>")?;
    write_left_out(out, table.rows.len().saturating_sub(ROWS_SHOWN))
}

fn write_left_out(out: &mut impl Write, others: usize) -> io::Result<()> {
    if others > 0 {
        writeln!(out, "<p><code>aqlgraph report</code> prints the other {others}.</p>")?;
    }
    Ok(())
}
