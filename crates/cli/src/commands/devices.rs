//! `aqlgraph devices`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use aqlgraph::{Device, raw};
use console::Alignment::{Left, Right};

use crate::text::Table;
use crate::{target_list, warn};

#[derive(clap::Args)]
pub struct Args {
    /// Print only each GPU's target, one a line, as rocm_agent_enumerator does
    ///
    /// The first of these sources that names a GPU is used:
    ///
    /// 1. The file that ROCM_TARGET_LST names, else target.lst beside this program. Each line that
    ///    starts with a target counts, and all other text is ignored.
    /// 2. /sys/class/kfd/kfd/topology: nodes/N/properties in numeric order, by gfx_target_version
    ///    or else device_id. A damaged node is skipped with a warning.
    /// 3. /sys/bus/pci/devices, by a built-in table of AMD's ids. Unknown ones are skipped.
    /// 4. ROCr. Only this opens the GPU.
    ///
    /// HSA_OVERRIDE_GFX_VERSION=10.3.0 makes every GPU of the topology a gfx1030. Its numbers are
    /// decimal, and at most 63.255.255. Any other value gives a warning and gfx000.
    #[arg(long, verbatim_doc_comment)]
    targets: bool,
    /// Read this folder, which holds nodes/, in place of the driver's topology
    #[arg(long, value_name = "DIR", requires = "targets")]
    topology: Option<PathBuf>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    if !args.targets {
        return Ok(devices()?.print(out, "")?);
    }
    for target in targets(args.topology.as_deref())? {
        writeln!(out, "{target}")?;
    }
    Ok(())
}

/// The CPU, and the GPUs that a program may use, by the numbers that it knows them by.
fn devices() -> Result<Table> {
    let gibibytes = |bytes: f64| format!("{:.1} GiB", bytes / f64::from(1 << 30));
    let cpu = Device::cpu()?;
    let cpu = raw::properties(&cpu);
    let (units, memory) = (cpu.compute_units.to_string(), gibibytes(cpu.total_bytes as f64));
    let mut rows = vec![vec!["cpu".into(), cpu.target.clone(), units, memory, cpu.name.clone()]];

    let gpus = opened_gpus(!raw::discover(None)?.targets.is_empty());
    let uuids: Vec<_> = gpus.iter().map(|gpu| gpu.uuid.clone()).collect();
    for (number, gpu) in raw::visible(&uuids).into_iter().map(|nth| &gpus[nth]).enumerate() {
        rows.push(vec![
            format!("amd {number}"),
            gpu.target.to_string(),
            gpu.compute_units.to_string(),
            gibibytes(gpu.memory_bytes as f64),
            format!("{} ({})", gpu.name, gpu.uuid),
        ]);
    }
    let columns =
        [("device", Left), ("target", Left), ("units", Right), ("memory", Right), ("name", Left)];
    Ok(Table { columns: columns.into(), rows })
}

/// From the first source that names any, the cheapest first.
fn targets(topology: Option<&Path>) -> Result<Vec<String>> {
    let listed = target_list::read();
    if !listed.is_empty() {
        return Ok(listed);
    }
    let found = raw::discover(topology)?;
    found.warnings.iter().for_each(|warning| warn(warning));
    if !found.targets.is_empty() {
        return Ok(found.targets);
    }
    Ok(opened_gpus(false).iter().map(|gpu| gpu.target.processor().to_owned()).collect())
}

/// A failure is worth a word only on a machine that has a GPU or its driver.
fn opened_gpus(is_one_known: bool) -> Vec<raw::GpuInfo> {
    raw::gpus().unwrap_or_else(|error| {
        if is_one_known || Path::new("/dev/kfd").exists() {
            warn(&error.to_string());
        }
        Vec::new()
    })
}
