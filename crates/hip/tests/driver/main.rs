//! Uses `aqlgraph-hipcc` and the installed prefix as a project would.

mod build_systems;
mod errors;
mod flags;
mod gpu;
mod install;
mod linking;
mod rocm;
#[path = "../../../../tests/simulated_driver/harness.rs"]
mod simulated_driver;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::{Path, PathBuf};

use support::{Command, stdout};
use tempfile::TempDir;

/// Defines `int NAME()`, which returns the `VALUE` that its kernel stored.
const UNIT: &str = r#"#include <hip/hip_runtime.h>

static __global__ void store(int* out) { *out = VALUE; }

extern "C" int NAME() {
    int *device, host = -1;
    if (hipMalloc(&device, sizeof host) != hipSuccess) return -2;
    store<<<1, 1>>>(device);
    if (hipMemcpy(&host, device, sizeof host, hipMemcpyDeviceToHost) != hipSuccess) return -3;
    return host;
}
"#;

/// C that prints what two such functions return.
const MAIN: &str = r#"#include <stdio.h>
int first(void), second(void);
int main(void) { printf("%d %d", first(), second()); }
"#;

fn unit(name: &str, value: &str) -> String {
    UNIT.replace("NAME", name).replace("VALUE", value)
}

/// A directory with a space in its name, whose `tmp` must stay empty.
struct Project(TempDir);

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::with_prefix("hip project ").unwrap());
        fs::create_dir(project.path("tmp")).unwrap();
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    /// A command line, quoted as for a shell, that is blind to any ROCm on this machine.
    fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let mut command = support::builder(&words[0]);
        command.args(&words[1..]).current_dir(self.0.path()).env("TMPDIR", self.path("tmp"));
        command.env("ROCM_PATH", self.path("no rocm")).env_remove("HIP_DEVICE_LIB_PATH");
        command
    }

    fn hipcc(&self, arguments: &str) -> Command {
        let mut command = self.command(&quoted(&support::prefix().join("bin/aqlgraph-hipcc")));
        command.args(shlex::split(arguments).unwrap());
        command
    }

    /// Compiles without a word, and leaves no temporary file.
    #[track_caller]
    fn compile(&self, arguments: &str) {
        self.hipcc(arguments).args(support::STRICT).assert().success().stderr("");
        self.assert_tidy();
    }

    #[track_caller]
    fn assert_tidy(&self) {
        assert_eq!(fs::read_dir(self.path("tmp")).unwrap().count(), 0);
    }

    #[track_caller]
    fn run(&self, program: &str) -> String {
        stdout(support::command(self.path(program)).current_dir(self.0.path()))
    }
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned()
}

#[track_caller]
fn stderr_of_success(command: &mut Command) -> String {
    String::from_utf8_lossy(&command.assert().success().get_output().stderr).into_owned()
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}
