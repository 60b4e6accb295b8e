//! The GPUs to compile for, ROCm's device libraries, and what older clangs get wrong for them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::driver::Session;
use crate::request::Request;
use crate::target;
use crate::toolchain::{self, Prefix};

/// Stands for the GPUs of this machine.
const NATIVE: &str = "native";
/// What ROCm's tools call the host's processor.
pub const HOST_AGENT: &str = "gfx000";

/// Clangs before it do some 64-bit unsigned divisions in 32 bits, in the pass that these flags spare them.
const FIRST_RIGHT_DIVISION: u32 = 20;
const WHOLE_DIVISIONS: &[&str] = &["-mllvm", "-amdgpu-codegenprepare-disable-idiv-expansion"];

/// A target with its features in the order that bundles use.
pub fn canonical_target(target: &str) -> Result<String> {
    let lower_case = target.trim().to_ascii_lowercase();
    let mut parts: Vec<_> = lower_case.split(':').collect();
    ensure!(
        lower_case == NATIVE || parts[0].starts_with("gfx"),
        "--offload-arch: `{target}` is not an AMD GPU, such as gfx90a or gfx942:xnack-. \
         Code for the CPU needs no flag"
    );
    parts[1..].sort_unstable();
    Ok(parts.join(":"))
}

#[derive(Default)]
pub struct Gpus {
    pub targets: Vec<String>,
    /// `None` under `-nogpulib`.
    pub libraries: Option<PathBuf>,
    /// Flags that keep this clang from a fault of its own.
    pub work_rounds: &'static [&'static str],
}

impl Gpus {
    /// Without device libraries there are none, so that a Makefile for a GPU builds for the CPU.
    pub fn choose(session: &Session) -> Result<Self> {
        let Session { request, prefix, clang, .. } = session;
        let mut targets = request.gpus.clone();
        if targets.iter().any(|target| target == NATIVE) {
            targets.retain(|target| target != NATIVE);
            targets.extend(native_targets(prefix)?);
        }
        targets.sort_unstable();
        targets.dedup();
        if targets.is_empty() {
            return Ok(Self::default());
        }
        let wants_libraries = !request.has("-nogpulib");
        let libraries = if wants_libraries { find_libraries(request)? } else { None };
        let lacks_libraries = wants_libraries && libraries.is_none();
        // A build that asked which device there is, and named that, gets what it asked for.
        if lacks_libraries && targets == [target::ARCHITECTURE] {
            return Ok(Self::default());
        } else if lacks_libraries {
            let message = format!(
                "compiling for the CPU only: code for {} needs ROCm's device libraries. \
                 Name their directory with --rocm-device-lib-path or HIP_DEVICE_LIB_PATH",
                targets.join(", ")
            );
            crate::tell("warning", &message);
            return Ok(Self::default());
        }
        let version = toolchain::major_version(clang)?;
        if let Some(target) = targets.iter().find(|target| target.starts_with("gfx12")) {
            ensure!(
                waits_for_scalar_registers(session)?,
                "--offload-arch={target}: clang {version} leaves out waits that this GPU needs, so its \
                 code can give wrong results. Use clang 22 (on Debian: `apt install clang-22 lld-22 \
                 llvm-22`) or ROCm's own, by setting AQLGRAPH_CLANG"
            );
        }
        Ok(Self { targets, libraries, work_rounds: work_rounds(version) })
    }
}

pub fn work_rounds(clang_version: u32) -> &'static [&'static str] {
    if clang_version < FIRST_RIGHT_DIVISION { WHOLE_DIVISIONS } else { &[] }
}

/// Whether clang knows of gfx12's hazard with scalar registers. Its version does not say, since
/// ROCm's clang had that early.
fn waits_for_scalar_registers(session: &Session) -> Result<bool> {
    let source = session.scratch.join("hazard.c");
    std::fs::write(&source, "int other(void); int hazard(int a) { return other() / a; }")?;
    let mut clang = Command::new(&session.clang);
    clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1200", "-nogpulib", "-O1", "-S", "-o-"]);
    let output = clang.arg(source).output().context("cannot run clang")?;
    Ok(String::from_utf8_lossy(&output.stdout).contains("s_wait_alu"))
}

pub fn native_targets(prefix: &Prefix) -> Result<Vec<String>> {
    let context = "--offload-arch=native: `aqlgraph devices --targets` failed";
    let output =
        Command::new(prefix.command()).args(["devices", "--targets"]).output().context(context)?;
    ensure!(output.status.success(), "{context}: {}", String::from_utf8_lossy(&output.stderr));
    let list = String::from_utf8_lossy(&output.stdout);
    list.lines().filter(|&target| target != HOST_AGENT).map(canonical_target).collect()
}

fn find_libraries(request: &Request) -> Result<Option<PathBuf>> {
    let variable = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let holds_them = |directory: &Path| directory.join("ocml.bc").exists();
    let named = |directory: PathBuf| {
        ensure!(
            holds_them(&directory),
            "{} does not hold ROCm's device libraries: it has no ocml.bc",
            directory.display()
        );
        Ok(Some(directory))
    };
    let under = |rocm: &Path| {
        let places = ["amdgcn/bitcode", "lib/amdgcn/bitcode"];
        places.into_iter().map(|place| rocm.join(place)).find(|place| holds_them(place))
    };

    if let Some(directory) = &request.device_library_path {
        named(directory.clone())
    } else if let Some(directory) = request.rocm_path.as_deref().and_then(under) {
        Ok(Some(directory))
    } else if let Some(directory) = variable("HIP_DEVICE_LIB_PATH") {
        named(directory).context("HIP_DEVICE_LIB_PATH")
    } else {
        Ok(under(&variable("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into())))
    }
}
