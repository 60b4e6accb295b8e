//! Times aqlgraph against Taskflow, oneTBB and rayon in one process, and checks every result.

mod crowd;
mod engines;
mod graph_bench;
mod machine;
mod plot;
mod race;
mod sections;
mod shape;
mod table;
mod work;
mod workload;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::plot::Plot;
use crate::sections::{
    amd, build, cg, cholesky, hip, idle, paced, passes, pipeline, profile, shapes, strain, token,
    while_loop,
};
use crate::shape::Shape;
use crate::work::Body;

/// Times aqlgraph against Taskflow, oneTBB, rayon and AMD's HIP, and checks every result.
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
    /// Only these strains, separated by commas
    #[arg(long, value_delimiter = ',')]
    under: Vec<strain::Strain>,
    /// Fewer and shorter rounds: for tuning, not for figures to publish
    #[arg(short, long)]
    quick: bool,
    /// Where to draw the shapes and the whole programs beside their peers
    #[arg(long, value_name = "FILE.svg", default_value = "target/compare/speed.svg")]
    plot: PathBuf,
    #[command(flatten)]
    probe: build::Probe,
    #[command(flatten)]
    roles: strain::Roles,
}

#[derive(Clone, Copy, ValueEnum)]
enum Section {
    /// Launch to completion of every shape with every body
    Shapes,
    /// The same asleep, from four threads, on one core, and beside a busy process
    Strain,
    /// A launch through HIP's C ABI
    Hip,
    /// Time and memory to build a million nodes
    Build,
    /// One pass of a loop
    While,
    /// One iteration of conjugate gradients
    Cg,
    /// Read, compute and write over three buffers in rotation
    Pipeline,
    /// A stencil and a chain of element-wise kernels, in and out of the cache
    Passes,
    /// A tiled factorisation of a row-major matrix
    Cholesky,
    /// One token of a language model, also beside a busy process
    Token,
    /// An audio graph, launched every 1.3 ms
    Paced,
    /// CPU use with nothing to do
    Idle,
    /// What profiling adds to a kernel
    Profile,
    /// Host costs of the AMD device beside AMD's HIP, on the simulated driver
    Amd,
}

fn chosen_or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}

fn main() -> Result<()> {
    let Options { mut sections, shape, body, under, quick, plot: picture, probe, roles } =
        Options::parse();
    if let Some(outcome) = probe.run_if_asked().or_else(|| roles.play_if_asked(quick)) {
        return outcome;
    }
    if sections.is_empty() && !(shape.is_empty() && body.is_empty()) {
        sections.push(Section::Shapes);
    }
    println!("# aqlgraph and its peers on {} core(s)", machine::cores());
    let (start, disturbance) = (Instant::now(), machine::Disturbance::start()?);
    let mut plot = Plot::default();
    for section in chosen_or_all(&sections) {
        match section {
            Section::Shapes => {
                shapes::run(chosen_or_all(&shape), chosen_or_all(&body), quick, &mut plot)
            }
            Section::Strain => strain::run(chosen_or_all(&under), quick),
            Section::Hip => hip::run(quick),
            Section::Build => build::run(quick),
            Section::While => while_loop::run(quick),
            Section::Cg => cg::run(quick, &mut plot),
            Section::Pipeline => pipeline::run(quick),
            Section::Passes => passes::run(quick, &mut plot),
            Section::Cholesky => cholesky::run(quick, &mut plot),
            Section::Token => token::run(quick, &mut plot),
            Section::Paced => paced::run(quick),
            Section::Idle => idle::run(quick),
            Section::Profile => profile::run(quick),
            Section::Amd => amd::run(chosen_or_all(&shape), quick),
        }?;
        // After each, so that a later failure does not lose the picture.
        plot.write_svg(&picture)?;
    }
    let (elapsed, others) = (start.elapsed(), disturbance.cores()?);
    println!(
        "\nAll results were right. In {elapsed:.0?}, other processes kept {others:.2} cores busy."
    );
    Ok(())
}
