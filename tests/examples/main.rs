//! Runs the examples as a user would, each in a process of its own.

mod cg;

use std::time::Duration;

use assert_cmd::Command;
use escargot::CargoBuild;

const TIMEOUT: Duration = Duration::from_secs(300);

/// Builds first, instead of `cargo run`, so that standard error holds only the example's words.
fn example(name: &str) -> Command {
    // With the features that `scripts/test` has built the dependencies for.
    let build = CargoBuild::new().arg("--workspace").example(name).current_release();
    let built = build.run().unwrap();
    let mut command = Command::new(built.path());
    command.timeout(TIMEOUT);
    command
}

/// It compares itself with a plain implementation, and fails if that differs.
#[test]
fn heat_matches_a_plain_stencil() {
    example("heat").assert().success();
}
