//! `aqlgraph profile`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, Result};
use hashbrown::HashMap;

use super::write_file;
use crate::report::{kernels, tables};
use crate::trace::merge;
use crate::{child, fail, warn};

#[derive(clap::Args)]
pub struct Args {
    /// Keep the trace in this file, for `aqlgraph report` or Perfetto; %p becomes the program's
    /// process id
    #[arg(short, long, value_name = "TRACE")]
    output: Option<PathBuf>,
    /// The program to run
    program: OsString,
    /// Its arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<ExitCode> {
    if let Some(output) = &args.output {
        check_writable(output).with_context(|| format!("cannot write {}", output.display()))?;
    }
    // A file for each process, since the program may be a script that starts several.
    let parts = tempfile::tempdir().context("cannot make a temporary directory")?;
    let mut command = std::process::Command::new(&args.program);
    command
        .args(&args.args)
        .env("AQLGRAPH_TRACE", std::path::absolute(parts.path())?.join("%p.json"));
    let (process, status) = match child::run(&mut command) {
        Ok(ended) => ended,
        Err(error) => {
            let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
            fail(
                &anyhow::Error::from(error)
                    .context(format!("cannot run {}", args.program.display())),
            );
            return Ok(ExitCode::from(code));
        }
    };

    let reported = report(args, parts.path(), process, out);
    // The program's own failure matters more than ours.
    let is_reported = reported.map_or_else(|error| fail(&error) == ExitCode::SUCCESS, |()| true);
    Ok(if status.success() && !is_reported { ExitCode::FAILURE } else { exit_code(status) })
}

/// Finds a bad path before the program runs, and leaves what is there alone.
fn check_writable(output: &Path) -> io::Result<()> {
    match File::create_new(output) {
        Ok(_) => fs::remove_file(output),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            if output.is_file() || output.is_dir() {
                File::options().append(true).open(output)?;
            }
            Ok(())
        }
        Err(error) => Err(error),
    }
}

fn report(args: &Args, parts: &Path, process: u32, out: &mut impl Write) -> Result<()> {
    let parts =
        fs::read_dir(parts)?.map(|part| Ok(part?.path())).collect::<io::Result<Vec<_>>>()?;
    let mut calls = HashMap::new();
    match &args.output {
        Some(output) => {
            let path = aqlgraph::raw::trace_path(output, process);
            write_file(&path, |file| merge(&parts, file, &mut calls))?;
        }
        None => merge(&parts, io::sink(), &mut calls).context("cannot read the program's trace")?,
    }
    if calls.is_empty() {
        warn(&format!("{} ran no aqlgraph kernels", args.program.display()));
    } else {
        tables::kernels(&kernels::summarise(calls)).print(out, "")?;
    }
    Ok(out.flush()?)
}

/// The status as a shell reports it.
fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        warn(&format!(
            "the program was ended by signal {signal}, so its last records may be missing"
        ));
        return ExitCode::from(128 + signal as u8);
    }
    status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}
