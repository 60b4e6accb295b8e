//! `aqlgraph devices`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{target_list, warn};

#[derive(clap::Args)]
pub struct Args {
    /// Print only each GPU's target, one a line, as rocm_agent_enumerator does
    #[arg(long)]
    targets: bool,
    /// Read this folder, which holds nodes/, in place of the driver's topology
    #[arg(long, value_name = "DIR", requires = "targets")]
    topology: Option<PathBuf>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    for target in targets(args.topology.as_deref())? {
        writeln!(out, "{target}")?;
    }
    Ok(())
}

/// From the first source that names any, the cheapest first.
fn targets(topology: Option<&Path>) -> Result<Vec<String>> {
    let listed = target_list::read();
    if !listed.is_empty() {
        return Ok(listed);
    }
    let found = aqlgraph::raw::discover(topology)?;
    found.warnings.iter().for_each(|warning| warn(warning));
    Ok(found.targets)
}
