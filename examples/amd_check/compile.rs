//! Compiles the kernels for the GPU at hand.

use std::env::var_os;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

#[derive(Clone)]
pub struct Code {
    pub image: Vec<u8>,
    /// Such as `Debian clang version 22.1.8`.
    pub compiler: String,
    pub has_device_libraries: bool,
}

fn rocm() -> PathBuf {
    var_os("ROCM_PATH").filter(|path| !path.is_empty()).unwrap_or("/opt/rocm".into()).into()
}

/// `AQLGRAPH_CLANG`, or else ROCm's or the newest on the path; and what it calls itself.
fn find_clang() -> Result<(PathBuf, String)> {
    let named = var_os("AQLGRAPH_CLANG").filter(|path| !path.is_empty()).map(PathBuf::from);
    let usual = (17..=40).rev().map(|version| format!("clang-{version}").into());
    let candidates: Vec<PathBuf> = match &named {
        Some(clang) => vec![clang.clone()],
        None => [rocm().join("llvm/bin/clang")]
            .into_iter()
            .chain(usual)
            .chain(["clang".into()])
            .collect(),
    };
    let ask = |clang: PathBuf| {
        let said = Command::new(&clang).arg("--version").output().ok()?.stdout;
        Some((clang, String::from_utf8_lossy(&said).lines().next()?.to_owned()))
    };
    candidates.into_iter().find_map(ask).with_context(|| match named {
        Some(clang) => format!("AQLGRAPH_CLANG is {}, which cannot be run", clang.display()),
        None => "there is no clang: install one with lld, or name it in AQLGRAPH_CLANG".into(),
    })
}

fn find_device_libraries() -> Option<PathBuf> {
    let under_rocm = ["amdgcn/bitcode", "lib/amdgcn/bitcode"].map(|place| rocm().join(place));
    let named = var_os("HIP_DEVICE_LIB_PATH").map(PathBuf::from);
    named.into_iter().chain(under_rocm).find(|folder| folder.join("ockl.bc").exists())
}

pub fn compile(target: &str) -> Result<Code> {
    let ((clang, compiler), libraries) = (find_clang()?, find_device_libraries());
    let folder = tempfile::tempdir()?;
    let [source, image] = ["kernels.hip", "kernels.hsaco"].map(|name| folder.path().join(name));
    std::fs::write(&source, include_str!("kernels.hip"))?;
    let mut command = Command::new(&clang);
    command.args(["-x", "hip", "-O2", "--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc"]);
    command.args(["-mcode-object-version=5", "-munsafe-fp-atomics", "-fno-offload-uniform-block"]);
    match libraries.as_deref().map(Path::display) {
        Some(path) => {
            command.arg(format!("--rocm-device-lib-path={path}")).arg("-DHAS_DEVICE_LIBRARIES")
        }
        None => command.arg("-nogpulib"),
    };
    let status = command
        .arg(format!("--offload-arch={target}"))
        .arg("-o")
        .args([&image, &source])
        .status()?;
    ensure!(
        status.success(),
        "{} cannot compile the kernels; AQLGRAPH_CLANG names another",
        clang.display()
    );
    Ok(Code { image: std::fs::read(image)?, compiler, has_device_libraries: libraries.is_some() })
}
