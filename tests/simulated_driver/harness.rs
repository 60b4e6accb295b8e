//! The simulated driver, for the Rust tests of any crate. Include it with `#[path]`.
#![allow(dead_code, reason = "each test binary uses its own part of this module")]

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, thread};

/// How long a process on the simulated driver may run, in seconds.
const TIMEOUT: &str = "120";

/// Set in a test binary that [`inside`] has started again.
const IS_INSIDE: &str = "AQLGRAPH_TEST_ON_SIMULATED_DRIVER";

pub struct SimulatedDriver {
    rocm: PathBuf,
    out: PathBuf,
}

impl SimulatedDriver {
    /// Builds it at the first call. Without ROCm the answer is `None`, or in CI a panic.
    pub fn get() -> Option<&'static Self> {
        static DRIVER: OnceLock<Option<SimulatedDriver>> = OnceLock::new();
        DRIVER.get_or_init(Self::build).as_ref()
    }

    fn build() -> Option<Self> {
        let target = repository().join("target");
        let rocm = match env::var_os("AQLGRAPH_TEST_ROCM").filter(|path| !path.is_empty()) {
            Some(rocm) => PathBuf::from(rocm),
            None if target.join("rocm-6.3.3").exists() => target.join("rocm-6.3.3"),
            None => {
                let missing = "the AMD device's tests need ROCr, which scripts/test installs";
                assert!(env::var_os("CI").is_none_or(|ci| ci.is_empty()), "{missing}");
                // Not `eprintln`, which the test runner would hide.
                io::stderr().write_all(format!("skipped: {missing}\n").as_bytes()).unwrap();
                return None;
            }
        };
        let out = target.join("simulated-driver");
        let mut build = Command::new(repository().join("tests/simulated_driver/build"));
        succeed(build.arg(&rocm).arg(&out).env_remove("LD_PRELOAD").env_remove("LD_LIBRARY_PATH"));
        Some(Self { rocm, out })
    }

    /// Something that `build` made, such as `graph_bench` or `kernels-gfx90a.hsaco`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.out.join(name)
    }

    /// Runs `program` with a time limit, where it finds the simulated GPU and ROCr.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("timeout");
        command.args(["--verbose", "--kill-after=5", TIMEOUT]);
        command.args(newer_rocm().map(|rocm| rocm.join("run"))).arg(program);
        command.env("LD_PRELOAD", self.file("libmock_kfd.so"));
        command.env("LD_LIBRARY_PATH", newer_rocm().unwrap_or(self.out.clone()).join("rocr"));
        command
    }

    /// [`Self::command`], with AMD's `libamdhip64.so.6` in place of ours.
    pub fn command_on_amd_hip(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.command(program);
        command.env("LD_LIBRARY_PATH", newer_rocm().unwrap_or(self.rocm.clone()).join("lib"));
        command
    }

    /// The variables that make the driver the GPU `processor`, such as `gfx90a`, and have it run
    /// kernels' machine code. The first call builds the emulator.
    pub fn emulator(&self, processor: &str) -> [(&'static str, &'static str); 2] {
        static BUILT: OnceLock<String> = OnceLock::new();
        BUILT.get_or_init(|| {
            let mut build =
                Command::new(repository().join("tests/simulated_driver/build-emulator"));
            build.args([&self.rocm, &self.out, &newer_clang()]);
            succeed(build.env_remove("LD_PRELOAD").env_remove("LD_LIBRARY_PATH"))
        });
        let (major, rest) = processor["gfx".len()..].split_at(processor.len() - "gfx00".len());
        let rest = u8::from_str_radix(rest, 16).unwrap();
        let version = format!("{major}{:02}{:02}", rest >> 4, rest & 15);
        [("MOCK_KFD_EMULATOR", "1"), ("MOCK_KFD_GFX", version.leak())]
    }
}

/// Where `scripts/test-newest-rocm` has unpacked the ROCm to run on, if it started the tests.
pub fn newer_rocm() -> Option<PathBuf> {
    env::var_os("AQLGRAPH_TEST_NEWER_ROCM").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// The clang that knows every GPU, if `scripts/test` has installed it, or else the usual one.
pub fn newer_clang() -> PathBuf {
    let named = env::var_os("AQLGRAPH_TEST_GPU_LLVM").filter(|path| !path.is_empty());
    match named.map(PathBuf::from) {
        Some(prefix) => prefix.join("bin/clang"),
        None => Some(repository().join("target/llvm-22/bin/clang"))
            .filter(|clang| clang.exists())
            .unwrap_or_else(|| env::var_os("AQLGRAPH_CLANG").unwrap_or("clang-19".into()).into()),
    }
}

/// Runs the calling test again in a process of its own, on the simulated driver and with
/// `variables` set, and returns `None` once it has passed. In that process it returns the driver.
///
/// ```text
/// let Some(driver) = inside(&[("MOCK_KFD_GFX", "90402")]) else { return };
/// ```
pub fn inside(variables: &[(&str, &str)]) -> Option<&'static SimulatedDriver> {
    let driver = SimulatedDriver::get()?;
    if is_inside() {
        return Some(driver);
    }
    let said = succeed(again(driver).envs(variables.iter().copied()));
    assert!(said.contains("1 passed"), "the test did not run again:\n{said}");
    None
}

/// The command that runs the calling test again, on the simulated driver.
pub fn again(driver: &SimulatedDriver) -> Command {
    let mut command = driver.command(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]).env(IS_INSIDE, "1");
    command
}

/// Whether this process is one that [`again`] has made.
pub fn is_inside() -> bool {
    env::var_os(IS_INSIDE).is_some()
}

/// Where `scripts/test` puts ROCm's device libraries.
pub fn device_libraries() -> PathBuf {
    let named = env::var_os("AQLGRAPH_TEST_DEVICE_LIBS").filter(|path| !path.is_empty());
    let installed = || repository().join("target/rocm-device-libs-6.4.3");
    named.map_or_else(installed, PathBuf::from).join("lib/amdgcn/bitcode")
}

/// [`inside`], on [the emulator](SimulatedDriver::emulator).
pub fn on_emulator(
    processor: &str,
    variables: &[(&str, &str)],
) -> Option<&'static SimulatedDriver> {
    inside(&[&SimulatedDriver::get()?.emulator(processor), variables].concat())
}

/// Compiles HIP source that needs no headers for the GPUs that `flags` name.
pub fn compile_for_gpu(source: &Path, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let mut clang = Command::new(env::var_os("AQLGRAPH_CLANG").unwrap_or("clang-19".into()));
    clang.args(["-x", "hip", "-O2", "--cuda-device-only", "-nogpulib", "-nogpuinc"]).args(flags);
    clang.env_remove("LD_PRELOAD").env_remove("LD_LIBRARY_PATH");
    succeed(clang.arg(source).arg("-o").arg(folder.path().join("code")));
    std::fs::read(folder.path().join("code")).unwrap()
}

/// What `command` prints, given that it succeeds.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{command:?}: {}\n{out}\n{err}", output.status);
    out.into_owned()
}

pub fn repository() -> &'static Path {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.find(|folder| folder.join("tests/simulated_driver").exists()).unwrap()
}
