//! `aqlgraph report`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{write_file, write_json};
use crate::report::{Choice, Report, csv, html, terminal};
use crate::trace::Trace;
use crate::warn;

#[derive(clap::Args)]
pub struct Args {
    /// A trace from `aqlgraph profile -o` or AQLGRAPH_TRACE, which may be gzipped
    trace: PathBuf,
    /// Explain this launch in place of the median one: `slowest`, or a launch's number
    #[arg(long, value_name = "LAUNCH", value_parser = parse_choice)]
    launch: Option<Choice>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report as one offline page, with a zoomable timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write every record, with the columns of rocprofv3's kernel trace
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

fn parse_choice(text: &str) -> Result<Choice, &'static str> {
    match text {
        "slowest" => Ok(Choice::Slowest),
        _ => text.parse().map(Choice::Id).or(Err("expected `slowest` or a number")),
    }
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let trace = Trace::load(&args.trace)?;
    for output in [&args.html, &args.csv].into_iter().flatten() {
        let is_input =
            output.canonicalize().is_ok_and(|path| Some(path) == args.trace.canonicalize().ok());
        ensure!(!is_input, "cannot write {}: it is the trace being read", output.display());
    }
    let report = Report::new(&trace, args.launch)?;
    report.warnings.iter().for_each(|warning| warn(warning));

    // Files come first, so that a closed pipe does not lose them.
    if let Some(path) = &args.html {
        let title = args.trace.file_name().unwrap_or_default().to_string_lossy();
        write_file(path, |file| html::write(file, &title, &trace, &report))?;
    }
    if let Some(path) = &args.csv {
        write_file(path, |file| csv::write(file, &trace))?;
    }
    Ok(if args.json { write_json(out, &report) } else { terminal::write(out, &trace, &report) }?)
}
