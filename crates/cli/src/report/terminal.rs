//! The report as text.

use std::io::{self, Write};

use console::{Alignment, style};

use super::graphs::GraphReport;
use super::{Report, tables};
use crate::text::{Table, printable};
use crate::trace::Trace;

const BAR_COLUMNS: f64 = 40.0;

pub fn write(out: &mut impl Write, trace: &Trace, report: &Report) -> io::Result<()> {
    if report.records == 0 {
        return writeln!(out, "The trace holds no records.");
    }
    if !report.findings.is_empty() {
        writeln!(out, "{}", style("Findings, with the time at stake").bold())?;
        for finding in &report.findings {
            writeln!(out, "- {}: {}", tables::at_stake(finding), printable(&finding.text))?;
        }
        writeln!(out)?;
    }
    tables::kernels(&report.kernels).print(out, "")?;
    report.graphs.iter().try_for_each(|graph| write_graph(out, trace, graph))
}

fn write_graph(out: &mut impl Write, trace: &Trace, graph: &GraphReport) -> io::Result<()> {
    writeln!(out, "\n{}", style(printable(&tables::title(trace, graph))).bold())?;
    tables::times(graph).print(out, "  ")?;
    if let Some(speed_up) = tables::speed_up(graph) {
        writeln!(out, "\n  {speed_up}")?;
    }
    if graph.launches > 1 {
        writeln!(out, "\n  {}", tables::latency(graph))?;
        let rows = tables::histogram(graph).map(|(end, launches, height)| {
            vec![end, launches.to_string(), "█".repeat((height * BAR_COLUMNS).ceil() as usize)]
        });
        let (left, right) = (Alignment::Left, Alignment::Right);
        let columns = vec![("up to", right), ("launches", right), ("", left)];
        Table { columns, rows: rows.collect() }.print(out, "    ")?;
    }
    let (launch, which) = graph.shown_launch();
    writeln!(out, "\n  {}", tables::path_title(launch, which))?;
    tables::path(launch).print(out, "    ")
}
