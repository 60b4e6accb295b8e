//! `aqlgraph report`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use console::style;

use super::write_file;
use crate::report::{caveats, csv, graphs, html, kernels};
use crate::text::printable;
use crate::trace::Trace;
use crate::warn;

#[derive(clap::Args)]
pub struct Args {
    /// A trace from `aqlgraph profile -o` or AQLGRAPH_TRACE
    trace: PathBuf,
    /// Also write the report as one offline page, with a zoomable timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write every record, with the columns of rocprofv3's kernel trace
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let trace = Trace::load(&args.trace)?;
    for output in [&args.html, &args.csv].into_iter().flatten() {
        let is_input =
            output.canonicalize().is_ok_and(|path| Some(path) == args.trace.canonicalize().ok());
        ensure!(!is_input, "cannot write {}: it is the trace being read", output.display());
    }
    caveats(&trace).iter().for_each(|caveat| warn(caveat));
    let kernels = kernels::table(trace.durations());
    let analysis = graphs::analyse(&trace);

    // Files come first, so that a closed pipe does not lose them.
    if let Some(path) = &args.html {
        let title = args.trace.file_name().unwrap_or_default().to_string_lossy();
        write_file(path, |file| html::write(file, &title, &trace, &kernels, &analysis))?;
    }
    if let Some(path) = &args.csv {
        write_file(path, |file| csv::write(file, &trace))?;
    }

    if trace.records.is_empty() {
        writeln!(out, "The trace holds no records.")?;
        return Ok(());
    }
    kernels.print(out, "")?;
    for graph in &analysis.graphs {
        writeln!(out, "\n{}", style(&graph.title).bold())?;
        graph.times.print(out, "  ")?;
        writeln!(
            out,
            "  {}\n  {}:\n    {}",
            graph.speed_up,
            graph.path_title,
            printable(&graph.path)
        )?;
    }
    Ok(())
}
