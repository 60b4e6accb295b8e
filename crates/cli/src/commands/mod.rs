//! One module for each subcommand.

pub mod devices;
pub mod env;
pub mod plan;
pub mod profile;
pub mod report;
pub mod run;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// Creates a file and fills it, naming it in any error.
fn write_file<E: Into<anyhow::Error>>(
    path: &Path,
    fill: impl FnOnce(BufWriter<File>) -> Result<(), E>,
) -> Result<()> {
    let file = File::create(path).map_err(anyhow::Error::from);
    let written = file.and_then(|file| fill(BufWriter::new(file)).map_err(Into::into));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a value on one line. The error is an `io::Error`, so that a closed pipe is known for one.
fn write_json(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}
