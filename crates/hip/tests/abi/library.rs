//! The shared library as a file, and as C sees it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::support::{self, STRICT, command, prefix, stdout};

fn library(major: u32) -> PathBuf {
    prefix().join(format!("lib/aqlgraph/libamdhip64.so.{major}"))
}

fn read_elf(flag: &str, library: &Path) -> String {
    stdout(command("readelf").args([flag, "--wide"]).arg(library))
}

/// Each as `name@@version`.
fn exported(library: &Path) -> BTreeSet<String> {
    let symbols = read_elf("--dyn-syms", library);
    let defined =
        symbols.lines().filter_map(|line| match *line.split_whitespace().collect::<Vec<_>>() {
            [.., "GLOBAL" | "WEAK", _, section, name] if !matches!(section, "UND" | "ABS") => {
                Some(name.into())
            }
            _ => None,
        });
    defined.collect()
}

fn read(path: &str) -> String {
    std::fs::read_to_string(support::repository().join(path)).unwrap()
}

#[test]
fn each_has_hips_soname_and_exports_exactly_the_map() {
    let map = read("crates/hip/exports.map");
    let (mut version, mut listed) = ("", BTreeSet::new());
    for line in map.lines() {
        version = line.strip_suffix(" {").unwrap_or(version);
        let name = line.strip_prefix("    ").and_then(|line| line.strip_suffix(';'));
        listed.extend(name.filter(|&name| name != "*").map(|name| format!("{name}@@{version}")));
    }
    assert!(listed.contains("hipGraphLaunch@@hip_4.3"));
    for major in [6, 7] {
        assert!(
            read_elf("--dynamic", &library(major)).contains(&format!("[libamdhip64.so.{major}]"))
        );
        let exported = exported(&library(major));
        let differences: Vec<_> = exported.symmetric_difference(&listed).collect();
        assert!(differences.is_empty(), "{differences:?}");
    }
}

#[test]
fn it_exports_all_that_amds_library_does() {
    let Some(_) = crate::harness::SimulatedDriver::get() else { return };
    let installed = || support::repository().join("target/rocm-6.3.3");
    let rocm = std::env::var_os("AQLGRAPH_TEST_ROCM").map_or_else(installed, PathBuf::from);
    let theirs = exported(&rocm.join("lib/libamdhip64.so.6"));
    assert!(theirs.len() > 400);
    let mut missing = &theirs - &exported(&library(6));
    missing.retain(|name| !name.starts_with("hiprtc"));
    assert!(missing.is_empty(), "{missing:?}");
}

/// Builds a C program of this folder against one of the sonames, and returns a command to run it.
fn c_program(source: &str, major: u32, folder: &Path) -> support::Command {
    let (program, mut cc) = (folder.join("program"), command("cc"));
    cc.args(STRICT).args(["-std=c99", "-pedantic", "-D__HIP_PLATFORM_AMD__", "-I"]);
    cc.arg(prefix().join("include/aqlgraph")).arg(support::test_file(source));
    cc.arg(library(major)).arg("-o").arg(&program).assert().success();
    let mut command = command(program);
    command.env("LD_LIBRARY_PATH", prefix().join("lib/aqlgraph"));
    command
}

#[test]
fn each_soname_has_its_own_version_and_structs() {
    let folder = tempfile::tempdir().unwrap();
    for major in [6, 7] {
        c_program("abi/versions.c", major, folder.path())
            .assert()
            .success()
            .stdout(format!("{major} 42\n"));
    }
}

/// Set `UPDATE_EXPECT` to write the table.
#[test]
fn the_manual_lists_what_is_not_supported() {
    let source = read("crates/hip/src/api/unsupported.rs");
    let list = source.split_once("\nunsupported! {").unwrap().1;
    let (mut table, mut names) = (String::from("| Why | Functions |\n|---|---|\n"), Vec::new());
    for (why, functions) in list.split(';').filter_map(|group| group.split_once("=>")) {
        let quoted: Vec<_> = functions.split_whitespace().map(|name| format!("`{name}`")).collect();
        table += &format!("| {} | {} |\n", why.trim().trim_matches('"'), quoted.join(", "));
        names.extend(functions.split_whitespace());
    }
    let folder = tempfile::tempdir().unwrap();
    assert!(names.contains(&"hipCreateTextureObject"));
    c_program("abi/unsupported.c", 6, folder.path()).args(names).assert().success();

    let (path, page) = ("docs/hip-unsupported.md", read("docs/hip-unsupported.md"));
    let expected = page[..page.find("| Why |").unwrap_or(page.len())].to_owned() + &table;
    if std::env::var_os("UPDATE_EXPECT").is_some() {
        std::fs::write(support::repository().join(path), &expected).unwrap();
    }
    assert!(read(path) == expected, "run this test with UPDATE_EXPECT=1");
}

#[test]
fn a_plugin_may_wait_while_it_is_opened_and_closed() {
    let plugin = support::compile(&["abi/plugin.hip"], &["-shared", "-fPIC"]);
    let folder = tempfile::tempdir().unwrap();
    let (host, mut cc) = (folder.path().join("host"), command("cc"));
    cc.args(STRICT).arg(support::test_file("abi/host.c")).args(["-ldl", "-o"]).arg(&host);
    cc.assert().success();
    command(host).arg(plugin).assert().success().stdout("o.c.o.c.");
}

#[test]
fn a_c_compiler_builds_a_program() {
    let folder = tempfile::tempdir().unwrap();
    c_program("abi/plain.c", 6, folder.path()).assert().success().stdout("42\n");
}
