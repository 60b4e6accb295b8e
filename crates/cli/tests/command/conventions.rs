//! Help, exit codes, pipes, colour, and `aqlgraph env`.

use crate::{AQLGRAPH, DIAMOND, Folder, assert_line, stderr, stdout};

#[test]
fn help_and_version_succeed_and_bad_usage_exits_with_2() {
    let folder = Folder::with("g.dot", DIAMOND);
    assert_line(&stdout(&mut folder.aqlgraph(&["--help"])), "Usage: aqlgraph");
    let version = stdout(&mut folder.aqlgraph(&["--version"]));
    assert_eq!(version.trim(), concat!("aqlgraph ", env!("CARGO_PKG_VERSION")));
    for args in [
        &[][..],
        &["plan"],
        &["plan", "g.dot", "--format", "png"],
        &["run", "g.dot", "--launches", "0"],
    ] {
        assert!(stderr(&mut folder.aqlgraph(args), 2).contains("--help"));
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::with("g.dot", DIAMOND);
    for args in [&["env"][..], &["plan", "g.dot", "--format", "json"], &["run", "g.dot"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(AQLGRAPH);
        let output = command.args(args).current_dir(&folder.0).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn a_pipe_gets_colour_only_on_request() {
    let folder = Folder::with("g.dot", DIAMOND);
    assert!(!stdout(&mut folder.aqlgraph(&["env"])).contains('\u{1b}'));
    assert!(stdout(folder.aqlgraph(&["env"]).env("CLICOLOR_FORCE", "1")).contains('\u{1b}'));
}

#[test]
fn env_lists_values_beside_defaults_and_names_a_bad_one() {
    let folder = Folder::with("t.json", "kept");
    let listed = stdout(
        folder.aqlgraph(&["env"]).env("DEBUG_HIP_BLOCK_SYNC", "7").env("AQLGRAPH_TRACE", "t.json"),
    );
    assert_line(&listed, "DEBUG_HIP_BLOCK_SYNC 7 50 With more callbacks");
    assert_line(&listed, "AQLGRAPH_TRACE t.json unset Writes");
    assert_eq!(folder.read("t.json"), "kept");
    let listed = stdout(folder.aqlgraph(&["env"]).env("AQLGRAPH_DEVICE", "cpu"));
    assert_line(&listed, "AQLGRAPH_DEVICE cpu unset HIP programs");
    let error = stderr(folder.aqlgraph(&["env"]).env("AMD_LOG_LEVEL", "loud"), 1);
    assert!(error.contains("AMD_LOG_LEVEL is \"loud\""), "{error}");
}
