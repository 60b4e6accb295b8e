//! The `aqlgraph` command.

mod child;
mod commands;
mod graph_file;
mod report;
mod stand_in;
mod target_list;
mod text;
mod trace;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use console::style;

/// See when each kernel ran, and why a graph is as slow as it is.
#[derive(Parser)]
#[command(name = "aqlgraph", version, propagate_version = true, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program, and print the time that each of its kernels took
    Profile(commands::profile::Args),
    /// Explain a trace: each kernel's time, each graph's critical path, and the time lost
    Report(commands::report::Args),
    /// Show the lanes, waits and captured packets that the engine makes of a graph file
    Plan(commands::plan::Args),
    /// Replay a graph file, and print its latency beside the limit
    Run(commands::run::Args),
    /// List the CPU and the GPUs, or just the GPUs' targets
    Devices(commands::devices::Args),
    /// List every setting with its value, default and meaning
    Env,
}

fn main() -> ExitCode {
    run(&Cli::parse().command).unwrap_or_else(|error| fail(&error))
}

fn run(command: &Command) -> Result<ExitCode> {
    let mut out = BufWriter::new(io::stdout());
    match command {
        Command::Profile(args) => return commands::profile::run(args, &mut out),
        Command::Report(args) => commands::report::run(args, &mut out)?,
        Command::Plan(args) => commands::plan::run(args, &mut out)?,
        Command::Run(args) => commands::run::run(args, &mut out)?,
        Command::Devices(args) => commands::devices::run(args, &mut out)?,
        Command::Env => commands::env::run(&mut out)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// Reports an error, unless it only means that the reader of our output has seen enough.
fn fail(error: &anyhow::Error) -> ExitCode {
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    tell(style("error:").red(), &format!("{error:#}"));
    ExitCode::FAILURE
}

fn warn(message: &str) {
    tell(style("warning:").yellow(), message);
}

fn tell(level: console::StyledObject<&str>, message: &str) {
    // With standard error closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{} {}", level.bold().for_stderr(), text::printable(message));
}
