//! Mistakes get a message that names them, and damage nothing.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use crate::support::{stderr_of_failure, stdout};
use crate::{Project, assert_contains};

#[test]
fn bad_command_lines_are_explained() {
    let project =
        Project::with(&[("a.c", "int a;"), ("b.c", ""), ("loop", "@loop"), ("open", "\"a.c")]);
    for (arguments, message) in [
        ("", "no input files"),
        ("a.c -o", "-o needs a value"),
        ("missing.hip", "cannot read missing.hip: No such file"),
        ("tmp", "tmp is a directory"),
        ("-c a.c b.c -o both.o", "-o names one file, but 2 would be made"),
        ("-c a.c -o ./a.c", "a.c is both an input and the output"),
        ("-c a.c -o nowhere/a.o", "nowhere/a.o"),
        ("-c a.c --no-such-flag", "--no-such-flag"),
        ("-c loop", "no source files"),
        ("--genco loop", "no input has device code that was compiled with -fgpu-rdc"),
        ("a.c -static", "-static is not supported"),
        ("a.c --offload-arch=sm_80", "`sm_80` is not an AMD GPU"),
        ("--genco a.c", "a.c has no device code"),
        ("-", "name the language of standard input"),
        ("@missing", "cannot read the response file missing"),
        ("@loop", "response files nest more than 16 deep"),
        ("@open", "the response file open ends inside a quotation"),
        ("a.c", "main"),
    ] {
        assert_contains(&stderr_of_failure(&mut project.hipcc(arguments)), message);
    }
    assert_eq!(project.read("a.c"), "int a;");
    assert!(!project.path("a.out").exists());
    project.assert_tidy();
}

#[test]
fn an_error_is_shown_once_and_the_old_output_stays() {
    let project = Project::with(&[("bad.hip", "int x = undeclared;"), ("bad.hsaco", "old")]);
    let messages = stderr_of_failure(&mut project.hipcc("--genco -MD bad.hip"));
    assert_eq!(messages.matches("error").count(), 1, "{messages}");
    assert_contains(&messages, "bad.hip:1:9");
    assert_eq!(project.read("bad.hsaco"), "old");
    assert!(!project.path("bad.d").exists());
    project.assert_tidy();
}

/// Puts a script in `bin` that tells its version, and otherwise does `action`.
fn fake_clang(project: &Project, name: &str, version: &str, action: &str) {
    let script = format!("#!/bin/sh\n[ $1 = -dumpversion ] && echo {version} && exit\n{action}\n");
    // Another thread's fork could keep a file that this process wrote busy, so `cp` writes it.
    project.write("script", &script);
    fs::set_permissions(project.path("script"), Permissions::from_mode(0o755)).unwrap();
    stdout(&mut project.command(&format!("cp script bin/{name}")));
}

#[test]
fn it_finds_a_new_enough_clang_or_says_what_to_install() {
    let project = Project::with(&[("bin/keep", "")]);
    let version = |chosen: &str| {
        let mut command = project.hipcc("--version");
        command.env("PATH", project.path("bin")).env("AQLGRAPH_CLANG", chosen);
        command
    };
    let add = |name, number| fake_clang(&project, name, number, &format!("echo using {name}."));
    assert_contains(&stderr_of_failure(&mut version("")), "apt install clang-22 lld-22 llvm-22");
    add("clang", "14.0.6");
    add("clang-15", "15.0.6");
    assert_contains(&stderr_of_failure(&mut version("")), "its version is 14");
    add("clang-16", "16.0.6");
    assert_contains(&stdout(&mut version("")), "using clang-16.");
    add("clang-21", "21.1.0");
    assert_contains(&stdout(&mut version("")), "using clang-21.");
    add("clang", "18.1.8");
    assert_contains(&stdout(&mut version("")), "using clang.");

    assert_contains(&stdout(&mut version("clang-16")), "using clang-16.");
    assert_contains(&stderr_of_failure(&mut version("clang-15")), "its version is 15");
    assert_contains(&stderr_of_failure(&mut version("absent")), "AQLGRAPH_CLANG is absent");
}

#[test]
fn a_clang_without_its_tools_is_explained() {
    let project = Project::with(&[("bin/keep", ""), ("a.hip", "")]);
    fake_clang(&project, "clang", "19.1.7", "echo absent");
    for (flags, tool) in [("", "opt"), ("--offload-arch=gfx90a -nogpulib", "lld")] {
        let mut hipcc = project.hipcc(&format!("-c a.hip {flags}"));
        let message = stderr_of_failure(hipcc.env("AQLGRAPH_CLANG", project.path("bin/clang")));
        assert_contains(&message, &format!("`{tool}` is not beside"));
        assert_contains(&message, "apt install");
    }
}

#[test]
fn a_signal_ends_it_after_it_has_tidied_up() {
    let project = Project::with(&[("bin/keep", ""), ("a.c", "")]);
    fake_clang(&project, "clang", "19.1.7", "kill -TERM $PPID");
    let mut hipcc = project.hipcc("a.c");
    let output = hipcc.env("AQLGRAPH_CLANG", project.path("bin/clang")).output().unwrap();
    assert_eq!(output.status.signal(), Some(15));
    project.assert_tidy();
}
