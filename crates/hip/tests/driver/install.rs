//! The prefix that `scripts/install` makes.

use std::fs;
use std::path::Path;

use crate::support::{repository, stderr_of_failure, stdout};
use crate::{Project, assert_contains, quoted};

const COUNTS_DEVICES: &str = r#"#include <hip/hip_runtime_api.h>
#include <stdio.h>
int main(void) {
    int count = 0;
    return hipGetDeviceCount(&count) || printf("%d", count) < 0;
}
"#;

fn install(project: &Project, arguments: &str) -> crate::Command {
    // The harness builds first, so that this finds nothing left to build or link.
    crate::support::prefix();
    let script = quoted(&repository().join("scripts/install"));
    let mut command = project.command(&format!("{script} {arguments}"));
    command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    command
}

#[test]
fn a_prefix_replaces_an_older_one_shadows_nothing_and_can_move() {
    let project = Project::with(&[
        ("count.c", COUNTS_DEVICES),
        ("my prefix/bin/aqlgraph-hipcc", "older"),
        ("my prefix/bin/other", "not ours"),
        ("my prefix/include/aqlgraph/hip/retired.h", ""),
    ]);
    stdout(&mut install(&project, "--debug 'my prefix'"));
    fs::rename(project.path("my prefix"), project.path("moved, away")).unwrap();

    let names = |directory| stdout(&mut project.command(&format!("ls 'moved, away/{directory}'")));
    assert_eq!(names("bin"), "aqlgraph\naqlgraph-hipcc\nother\n");
    assert_eq!(names("lib"), "aqlgraph\n");
    assert_eq!(names("include"), "aqlgraph\n");
    assert!(!names("include/aqlgraph/hip").contains("retired.h"));

    let (driver, link) = (project.path("moved, away/bin/aqlgraph-hipcc"), project.path("hipcc"));
    std::os::unix::fs::symlink(&driver, &link).unwrap();
    stdout(&mut project.command(&format!("{} count.c -o count", quoted(&link))));
    assert_eq!(project.run("count"), "1");
    let found = stdout(&mut project.command("ldd count"));
    assert_contains(&found, "moved, away/lib/aqlgraph/libamdhip64.so.6");

    fs::remove_file(&link).unwrap();
    fs::rename(&driver, &link).unwrap();
    let alone = stderr_of_failure(&mut project.command(&format!("{} count.c", quoted(&link))));
    assert_contains(&alone, "include/hip is missing. Run `scripts/install PREFIX`");
}

#[test]
fn a_bad_prefix_is_refused_before_the_build() {
    let project = Project::with(&[("file", "")]);
    for (arguments, message) in [
        ("", "usage: "),
        ("--prefix", "usage: "),
        ("a b", "usage: "),
        ("a:b", "the path has a colon"),
        ("file", "cannot write to"),
    ] {
        assert_contains(&stderr_of_failure(&mut install(&project, arguments)), message);
    }
}
