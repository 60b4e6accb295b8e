//! Compares everything that users can depend on with `public-surface.txt`.

mod commands;
mod library;
mod symbols;
mod variables;

use std::path::{Path, PathBuf};

use assert_cmd::Command;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

fn aqlgraph(args: &[&str]) -> String {
    let run = Command::new(env!("CARGO_BIN_EXE_aqlgraph")).env_clear().args(args).assert();
    String::from_utf8(run.success().get_output().stdout.clone()).unwrap()
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

const PREAMBLE: &str = "\
# The public surface. It may grow, but docs/compatibility.md promises that what was released stays.
# To update this file:
#
#     UPDATE_EXPECT=1 cargo test -p aqlgraph-cli --test surface
";

#[test]
fn the_snapshot_is_the_public_surface() {
    let mut text = PREAMBLE.to_owned();
    for (title, lines) in [
        ("The aqlgraph crate", library::items()),
        ("Its limits", library::limits()),
        ("The aqlgraph command", commands::aqlgraph_arguments()),
        ("The flags of aqlgraph-hipcc that are not simply clang's", commands::hipcc_flags()),
        ("Environment variables, and their defaults", variables::with_defaults()),
        ("hip/aqlgraph_ext.h", symbols::extension_header()),
        ("The symbols of libamdhip64.so.6", symbols::exported()),
    ] {
        assert!(!lines.is_empty(), "nothing was found for: {title}");
        text += &format!("\n## {title}\n\n{}\n", lines.join("\n"));
    }
    expect_test::expect_file![repository().join("public-surface.txt")].assert_eq(&text);
}

#[test]
fn no_other_crate_is_a_rust_library() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args(["metadata", "--no-deps", "--format-version=1"]);
    let metadata: serde_json::Value =
        serde_json::from_slice(&cargo.assert().success().get_output().stdout).unwrap();
    let list = |value: &serde_json::Value| value.as_array().unwrap().clone();
    let targets = list(&metadata["packages"]).into_iter().flat_map(|it| list(&it["targets"]));
    let importable = |kind: &serde_json::Value| {
        matches!(kind.as_str(), Some("lib" | "rlib" | "dylib" | "proc-macro"))
    };
    let libraries = targets.filter(|target| list(&target["kind"]).iter().any(importable));
    assert_eq!(Vec::from_iter(libraries.map(|target| target["name"].clone())), ["aqlgraph"]);
}
