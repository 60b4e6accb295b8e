//! Runs real kernels on an AMD GPU, and compares their results with the host's.
//!
//! `cargo run --release --example amd_check [GPU]`. It compiles its kernels with `AQLGRAPH_CLANG`,
//! or else with `clang-19`.

mod checks;

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use aqlgraph::Device;

fn main() -> ExitCode {
    let index = std::env::args().nth(1).map_or(Ok(0), |index| index.parse());
    match index.context("the argument is a GPU's number").and_then(check_gpu) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("amd_check: {error:#}");
            ExitCode::FAILURE
        }
    }
}

pub(crate) fn check_gpu(index: usize) -> Result<()> {
    let device = Device::amd(index)?;
    let properties = aqlgraph::raw::properties(&device);
    println!("{} ({})", properties.name, properties.target);
    let gpu = checks::Gpu::new(&device, &compile(&properties.target)?)?;
    let mut failures = 0;
    for (name, check) in checks::ALL {
        let result = check(&gpu);
        failures += usize::from(result.is_err());
        match result {
            Ok(()) => println!("ok      {name}"),
            Err(error) => println!("FAILED  {name}: {error:#}"),
        }
    }
    ensure!(failures == 0, "{failures} of {} checks failed", checks::ALL.len());
    Ok(())
}

fn compile(target: &str) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let (source, code) = (folder.path().join("kernels.hip"), folder.path().join("kernels.hsaco"));
    std::fs::write(&source, include_str!("kernels.hip"))?;
    let clang = std::env::var_os("AQLGRAPH_CLANG").unwrap_or("clang-19".into());
    let status = Command::new(&clang)
        .args(["-x", "hip", "-O2", "--cuda-device-only", "-nogpulib", "-nogpuinc"])
        .arg("--no-gpu-bundle-output")
        .args(["-mcode-object-version=5", &format!("--offload-arch={target}"), "-o"])
        .args([&code, &source])
        .status()
        .with_context(|| format!("cannot run {}; AQLGRAPH_CLANG names another", clang.display()))?;
    ensure!(status.success(), "{} cannot compile the kernels", clang.display());
    Ok(std::fs::read(code)?)
}
