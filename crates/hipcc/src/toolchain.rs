//! Finds clang, and the headers and library that are installed beside the driver.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

const CLANG_VARIABLE: &str = "AQLGRAPH_CLANG";
const OLDEST_CLANG: u32 = 16;
/// The highest suffix that is looked for. At two releases a year, it lasts for decades.
const NEWEST_CLANG: u32 = 80;
const ADVICE: &str = "Install clang, lld and LLVM (on Debian or Ubuntu: \
    `apt install clang-22 lld-22 llvm-22`), or set AQLGRAPH_CLANG to the path of clang";

/// As `major.minor.patch`.
pub fn hip_version() -> String {
    ["MAJOR", "MINOR", "PATCH"].map(version_part).join(".")
}

/// As ROCm's programs print it. Builds split it at the dash, and fail without one.
pub fn hip_version_with_hash() -> String {
    format!("{}-{}", hip_version(), version_part("GITHASH").trim_matches('"'))
}

fn version_part(name: &str) -> &'static str {
    let header = include_str!("../../hip/include/hip/hip_version.h");
    let start = format!("#define HIP_VERSION_{name} ");
    header.lines().find_map(|line| line.strip_prefix(&start)).expect("the header defines it")
}

/// Whether `program` is this driver under another name, as the clang of the ROCm directory is.
fn is_driver(program: &Path) -> bool {
    program.canonicalize().is_ok_and(|real| real.ends_with(env!("CARGO_PKG_NAME")))
}

/// The clang that the user chose, else the plain one if it is new enough, else the newest.
pub fn find_clang() -> Result<PathBuf> {
    if let Some(name) = std::env::var_os(CLANG_VARIABLE).filter(|name| !name.is_empty()) {
        let context = || format!("{CLANG_VARIABLE} is {}", name.display());
        let path = which::which(&name).with_context(context)?;
        ensure!(!is_driver(&path), "{}, which is this driver and not clang", context());
        check_version(&path).with_context(context)?;
        return Ok(path);
    }
    let mut found = String::new();
    if let Some(path) = which::which_all("clang").into_iter().flatten().find(|it| !is_driver(it)) {
        match check_version(&path) {
            Ok(()) => return Ok(path),
            Err(error) => found = format!(" ({}: {error:#})", path.display()),
        }
    }
    (OLDEST_CLANG..=NEWEST_CLANG)
        .rev()
        .find_map(|version| which::which(format!("clang-{version}")).ok())
        .with_context(|| format!("no clang {OLDEST_CLANG} or later is on PATH{found}. {ADVICE}"))
}

pub fn major_version(clang: &Path) -> Result<u32> {
    let output = Command::new(clang).arg("-dumpversion").output().context("cannot run it")?;
    let version = String::from_utf8_lossy(&output.stdout);
    let major = version.trim().split('.').next().and_then(|major| major.parse().ok());
    major.context("it does not print a version as clang does")
}

fn check_version(clang: &Path) -> Result<()> {
    match major_version(clang)? {
        OLDEST_CLANG.. => Ok(()),
        major => bail!("its version is {major}, and {OLDEST_CLANG} is the oldest that works"),
    }
}

/// One of LLVM's tools, of the same version as `clang`.
pub fn find_tool(clang: &Path, name: &str) -> Result<PathBuf> {
    let beside = clang.canonicalize()?.with_file_name(name);
    if beside.exists() {
        return Ok(beside);
    }
    // A wrapper such as ccache hides the real clang's directory.
    let answer = Command::new(clang).arg(format!("-print-prog-name={name}")).output()?;
    which::which(String::from_utf8_lossy(&answer.stdout).trim())
        .ok()
        .with_context(|| format!("LLVM's `{name}` is not beside {}. {ADVICE}", clang.display()))
}

/// The directory that `scripts/install` filled.
pub struct Prefix(PathBuf);

impl Prefix {
    pub fn of_this_program() -> Result<Self> {
        let program = std::env::current_exe()?.canonicalize()?;
        Ok(Self(program.ancestors().nth(2).unwrap_or(Path::new("/")).to_owned()))
    }

    pub fn command(&self) -> PathBuf {
        self.0.join("bin/aqlgraph")
    }

    pub fn headers(&self) -> Result<PathBuf> {
        self.directory("include/aqlgraph", "hip/hip_runtime.h")
    }

    pub fn libraries(&self) -> Result<PathBuf> {
        self.directory("lib/aqlgraph", "libamdhip64.so")
    }

    /// Laid out as ROCm is. Only here are the libraries that stand for AMD's own, such as hipBLAS.
    pub fn rocm(&self) -> Result<PathBuf> {
        self.directory("lib/aqlgraph/rocm", "include/hip")
    }

    fn directory(&self, name: &str, witness: &str) -> Result<PathBuf> {
        let directory = self.0.join(name);
        ensure!(
            directory.join(witness).exists(),
            "{} is missing. Run `scripts/install PREFIX` in aqlgraph's sources, \
             and use PREFIX/bin/aqlgraph-hipcc or a symbolic link to it",
            directory.join(witness).display()
        );
        Ok(directory)
    }
}
