//! Installs aqlgraph once, compiles HIP programs against it, and runs their cases.

#![allow(dead_code, unused_macros, unused_imports, reason = "each test binary uses a part")]

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

pub use assert_cmd::Command;

pub const STRICT: [&str; 3] = ["-Wall", "-Wextra", "-Werror"];

const RUN_TIMEOUT: Duration = Duration::from_secs(60);
const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A path under `crates/hip/tests`.
pub fn test_file(name: &str) -> PathBuf {
    repository().join("crates/hip/tests").join(name)
}

/// Where things are kept from one run of the tests to the next.
fn cache() -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip");
    fs::create_dir_all(&directory).unwrap();
    directory
}

/// Keeps out other threads and processes until it is dropped.
fn lock(path: &Path) -> File {
    let file = File::create(path.with_extension("lock")).unwrap();
    file.lock().unwrap();
    file
}

/// An up-to-date installation of a debug build.
pub fn prefix() -> &'static Path {
    static PREFIX: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    built(PREFIX.get_or_init(|| {
        let prefix = cache().join("prefix");
        let _lock = lock(&prefix);
        // Cargo holds no lock while tests run, so this can share its target directory.
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let mut install = Command::new(repository().join("scripts/install"));
        build(install.arg("--debug").arg(&prefix).env("CARGO_TARGET_DIR", target))?;
        Ok(prefix)
    }))
}

fn build(command: &mut Command) -> Result<(), String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    Err(format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr)))
}

fn built(outcome: &Result<PathBuf, String>) -> &Path {
    outcome.as_ref().unwrap_or_else(|error| panic!("the build failed: {error}"))
}

/// The directory of ROCm's device libraries. Without them the answer is `None`, or in CI a panic.
pub fn device_libraries() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let installed = || repository().join("target/rocm-device-libs-6.4.3");
    let prefix = variable("AQLGRAPH_TEST_DEVICE_LIBS").map_or_else(installed, PathBuf::from);
    let directory = prefix.join("lib/amdgcn/bitcode");
    if directory.exists() {
        return Some(directory);
    }
    let missing = "code for a GPU needs ROCm's device libraries, which scripts/test installs";
    assert!(variable("CI").is_none(), "{missing}");
    // Not `eprintln`, which the test runner would hide.
    std::io::stderr().write_all(format!("skipped: {missing}\n").as_bytes()).unwrap();
    None
}

/// A command with a timeout, which finds the library by itself and runs on the CPU device.
pub fn command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.timeout(RUN_TIMEOUT).env_remove("LD_LIBRARY_PATH").env("AQLGRAPH_DEVICE", "cpu");
    command.env("XDG_CACHE_HOME", cache());
    command
}

pub fn hipcc() -> Command {
    let mut command = command(prefix().join("bin/aqlgraph-hipcc"));
    command.timeout(COMPILE_TIMEOUT);
    command
}

/// A build tool, which finds `aqlgraph-hipcc` on its `PATH`.
pub fn builder(tool: &str) -> Command {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let directories = [prefix().join("bin")].into_iter().chain(std::env::split_paths(&path));
    let mut command = command(tool);
    command.timeout(COMPILE_TIMEOUT).env("PATH", std::env::join_paths(directories).unwrap());
    command
}

/// Runs a command that must succeed.
#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    String::from_utf8_lossy(&command.assert().success().get_output().stdout).into_owned()
}

/// Runs a command that must exit with status 1.
#[track_caller]
pub fn stderr_of_failure(command: &mut Command) -> String {
    String::from_utf8_lossy(&command.assert().code(1).get_output().stderr).into_owned()
}

/// What `aqlgraph-hipcc` makes of some sources. It is compiled again only when a file has changed.
pub struct Program {
    sources: &'static [&'static str],
    flags: &'static [&'static str],
    path: OnceLock<Result<PathBuf, String>>,
}

impl Program {
    /// The sources are relative to `crates/hip/tests`, and may include `check.h`.
    pub const fn new(sources: &'static [&'static str], flags: &'static [&'static str]) -> Self {
        Self { sources, flags, path: OnceLock::new() }
    }

    pub fn path(&self) -> &Path {
        built(self.path.get_or_init(|| compile_or_explain(self.sources, self.flags)))
    }

    /// The command that runs one `CASE`.
    pub fn case(&self, name: &str) -> Command {
        let mut command = command(self.path());
        command.arg(name);
        command
    }

    /// Fails unless the program's cases are `names`, so that none is left without a test.
    pub fn assert_cases(&self, names: &[&str]) {
        let listing = stdout(&mut command(self.path()));
        let missing: Vec<_> = listing.lines().filter(|name| !names.contains(name)).collect();
        assert!(missing.is_empty(), "no test runs the cases {missing:?}");
    }
}

/// As [`Program::path`], for flags that are known only at run time.
pub fn compile(sources: &[&str], flags: &[&str]) -> PathBuf {
    built(&compile_or_explain(sources, flags)).to_owned()
}

fn compile_or_explain(sources: &[&str], flags: &[&str]) -> Result<PathBuf, String> {
    let mut hasher = DefaultHasher::new();
    (repository(), sources, flags, std::env::var_os("AQLGRAPH_CLANG")).hash(&mut hasher);
    let stem = Path::new(sources[0]).file_stem().unwrap().display();
    let path = cache().join(format!("{stem}-{:x}", hasher.finish()));
    let compiler = prefix().join("bin/aqlgraph-hipcc");
    let _lock = lock(&path);

    let make = |output: &Path, inputs: &[PathBuf], more: &[&str]| {
        let mut command = hipcc();
        command.args(STRICT).arg("-I").arg(test_file("support")).args(inputs);
        build(command.args(flags).args(more).arg("-o").arg(output))
    };
    let is_linked = !flags.contains(&"--genco") && !flags.contains(&"-c");
    let mut objects = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let object =
            if is_linked { path.with_extension(format!("{index}.o")) } else { path.clone() };
        let inputs = read_depfile(&object.with_extension("d"));
        if !inputs.is_some_and(|inputs| is_newer(&object, inputs.iter().chain([&compiler]))) {
            make(&object, &[test_file(source)], &["-c", "-MD", "-MT", "object"])?;
        }
        objects.push(object);
    }
    if is_linked && !is_newer(&path, objects.iter()) {
        make(&path, &objects, &[])?;
    }
    Ok(path)
}

fn read_depfile(path: &Path) -> Option<Vec<PathBuf>> {
    let words = shlex::split(&fs::read_to_string(path).ok()?.replace("\\\n", " "))?;
    Some(words.into_iter().filter(|word| word != "object:").map(PathBuf::from).collect())
}

fn is_newer<'a>(output: &Path, mut inputs: impl Iterator<Item = &'a PathBuf>) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let Some(made) = modified(output) else { return false };
    inputs.all(|input| modified(input).is_some_and(|changed| changed <= made))
}

/// Makes a test of each case of a program, and one more that fails if a case is not listed.
///
/// `cases!(PROGRAM: plain, blocking("HIP_LAUNCH_BLOCKING" = "1"); elsewhere: aborts)` also sets a
/// variable for `blocking`, and leaves `aborts` to a test that calls [`Program::case`].
macro_rules! cases {
    ($program:ident: $($case:ident $(($($name:literal = $value:literal),+))?),+ $(,)?
        $(; elsewhere: $($other:ident),+ $(,)?)?) => {
        $(
            #[test]
            fn $case() {
                $program.case(stringify!($case))$($(.env($name, $value))+)?.assert().success();
            }
        )+

        #[test]
        fn every_case_has_a_test() {
            $program.assert_cases(&[$(stringify!($case),)+ $($(stringify!($other),)+)?]);
        }
    };
}
pub(crate) use cases;
