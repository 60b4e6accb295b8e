//! `aqlgraph run`.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::stand_in::{self, StandIn};
use crate::text::{Table, count, duration, printable};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const SIGNIFICANT_DIGITS: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    graph: stand_in::Args,
    /// How many times to replay it
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    launches: u64,
    /// The nanoseconds that a node computes for each unit of its cost
    #[arg(long, value_name = "N", default_value_t = 1000)]
    unit_ns: u64,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let graph = StandIn::load(&args.graph, args.unit_ns)?;
    let latencies = replay(&graph, args.launches)?;

    let (file, workers) = (&graph.file, graph.exec.device().workers());
    let time = |cost: f64| cost * args.unit_ns as f64;
    let limit = time(graph.limit(workers));
    writeln!(
        out,
        "{}: {}, {}\n{} on {}, ending with {}\n",
        printable(&args.graph.graph.to_string_lossy()),
        count(file.tasks.len(), "node", "nodes"),
        count(file.edges.len(), "edge", "edges"),
        count(latencies.len() as usize, "launch", "launches"),
        count(workers, "worker", "workers"),
        count(graph.exec.plan()?.lanes().len(), "lane", "lanes"),
    )?;
    let rows = [("min", 0.0), ("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("max", 1.0)].map(
        |(name, quantile)| {
            let latency = latencies.value_at_quantile(quantile) as f64;
            let ratio =
                if limit > 0.0 { format!("{:.2}x", latency / limit) } else { "-".to_owned() };
            vec![name.to_owned(), duration(latency), ratio]
        },
    );
    Table::of_figures(&["", "latency", "of limit"], rows.into()).print(out, "")?;
    writeln!(
        out,
        "\nlimit {}: the larger of the critical path ({}) and the work ({}) over {}",
        duration(limit),
        duration(time(file.critical_path)),
        duration(time(file.total_cost())),
        count(workers, "worker", "workers"),
    )?;
    Ok(())
}

fn replay(graph: &StandIn, launches: u64) -> Result<Histogram<u64>> {
    let stream = graph.exec.device().stream()?;
    let mut latencies = Histogram::new(SIGNIFICANT_DIGITS)?;
    // It draws only on a terminal, and has no thread of its own to disturb the timing.
    let progress = ProgressBar::new(launches)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} launches, {eta} left")?)
        .with_finish(ProgressFinish::AndClear);
    let mut shown = Instant::now();
    for launch in 1..=launches {
        let start = Instant::now();
        stream.run(&graph.exec)?;
        let end = Instant::now();
        latencies.record((end - start).as_nanos() as u64)?;
        if end - shown >= PROGRESS_INTERVAL {
            progress.set_position(launch);
            shown = end;
        }
    }
    Ok(latencies)
}
