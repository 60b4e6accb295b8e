//! One module for each subcommand.

pub mod devices;
pub mod env;
pub mod plan;
pub mod profile;
pub mod report;
pub mod run;

use std::fs::File;
use std::io::BufWriter;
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
