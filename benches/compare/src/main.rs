//! Times aqlgraph against Taskflow, oneTBB and rayon in one process, and checks every result.

mod engines;
mod machine;
mod race;
mod sections;
mod shape;
mod table;
mod work;

use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::sections::{build, cg, idle, shapes, while_loop};
use crate::shape::Shape;
use crate::work::Body;

/// Times aqlgraph against Taskflow, oneTBB and rayon, and checks every result.
#[derive(Parser)]
#[command(bin_name = "scripts/compare")]
struct Options {
    /// Sections to run [default: all, or `shapes` with --shape or --body]
    #[arg(value_delimiter = ',')]
    sections: Vec<Section>,
    /// Only these shapes, separated by commas
    #[arg(short, long, value_delimiter = ',')]
    shape: Vec<Shape>,
    /// Only these bodies, separated by commas
    #[arg(short, long, value_delimiter = ',')]
    body: Vec<Body>,
    /// Fewer and shorter rounds: for tuning, not for figures to publish
    #[arg(short, long)]
    quick: bool,
    #[command(flatten)]
    probe: build::Probe,
}

#[derive(Clone, Copy, ValueEnum)]
enum Section {
    /// Launch to completion of every shape with every body
    Shapes,
    /// Time and memory to build a million nodes
    Build,
    /// One pass of a loop
    While,
    /// One iteration of conjugate gradients
    Cg,
    /// CPU use with nothing to do
    Idle,
}

fn chosen_or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}

fn main() -> Result<()> {
    let Options { mut sections, shape, body, quick, probe } = Options::parse();
    if let Some(outcome) = probe.run_if_asked() {
        return outcome;
    }
    if sections.is_empty() && !(shape.is_empty() && body.is_empty()) {
        sections.push(Section::Shapes);
    }
    println!("# aqlgraph and its peers on {} core(s)", machine::cores());
    let (start, machine_before) = (Instant::now(), machine::machine_cpu_time()?);
    for section in chosen_or_all(&sections) {
        match section {
            Section::Shapes => shapes::run(chosen_or_all(&shape), chosen_or_all(&body), quick),
            Section::Build => build::run(quick),
            Section::While => while_loop::run(quick),
            Section::Cg => cg::run(quick),
            Section::Idle => idle::run(quick),
        }?;
    }
    let ours = machine::process_cpu_time() + machine::children_cpu_time()?;
    let others = (machine::machine_cpu_time()? - machine_before).saturating_sub(ours);
    println!(
        "\nAll results were right. In these {:.0?}, other processes kept {:.2} cores busy; \
         more than 0.1 spoils the times.",
        start.elapsed(),
        others.div_duration_f64(start.elapsed())
    );
    Ok(())
}
