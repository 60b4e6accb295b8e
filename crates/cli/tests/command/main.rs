//! The `aqlgraph` command, run as a user runs it.

mod conventions;
#[cfg(target_os = "linux")]
mod devices;
mod findings;
mod plan;
mod predictions;
mod profile;
mod report;
mod run;
mod trace_files;
mod traces;

use std::time::Duration;

use assert_cmd::Command;
use tempfile::TempDir;

const AQLGRAPH: &str = env!("CARGO_BIN_EXE_aqlgraph");

const DIAMOND: &str = "digraph { a -> {b c} -> d; b [cost=20]; c [cost=40 label=long] }";

/// A folder of files that commands run in.
struct Folder(TempDir);

impl Folder {
    fn with(name: &str, content: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        std::fs::write(folder.0.path().join(name), content).unwrap();
        folder
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(&self.0).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    fn aqlgraph(&self, args: &[&str]) -> Command {
        let mut command = Command::new(AQLGRAPH);
        command.args(args).current_dir(&self.0).timeout(Duration::from_secs(120));
        command.env_remove("CLICOLOR_FORCE");
        command
    }
}

fn stdout(command: &mut Command) -> String {
    String::from_utf8(command.assert().success().get_output().stdout.clone()).unwrap()
}

fn stderr(command: &mut Command, code: i32) -> String {
    String::from_utf8(command.assert().code(code).get_output().stderr.clone()).unwrap()
}

/// Checks for a line, whatever its padding.
#[track_caller]
fn assert_line(output: &str, start: &str) {
    let squeezed = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        output.lines().any(|line| squeezed(line).starts_with(start)),
        "no `{start}` in:\n{output}"
    );
}
