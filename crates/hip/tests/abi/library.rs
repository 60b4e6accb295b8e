//! The shared library as a file, and as C sees it.

use std::collections::BTreeSet;

use crate::support::{self, STRICT, command, prefix, stdout};

fn read_elf(flag: &str) -> String {
    stdout(
        command("readelf").args([flag, "--wide"]).arg(prefix().join("lib/aqlgraph/libamdhip64.so")),
    )
}

#[test]
fn it_has_hips_soname() {
    assert!(read_elf("--dynamic").contains("[libamdhip64.so.6]"));
}

#[test]
fn it_exports_exactly_its_map() {
    let map =
        std::fs::read_to_string(support::repository().join("crates/hip/exports.map")).unwrap();
    let (mut version, mut listed) = ("", BTreeSet::new());
    for line in map.lines() {
        version = line.strip_suffix(" {").unwrap_or(version);
        let name = line.strip_prefix("    ").and_then(|line| line.strip_suffix(';'));
        listed.extend(name.filter(|&name| name != "*").map(|name| format!("{name}@@{version}")));
    }
    assert!(listed.contains("hipGraphLaunch@@hip_4.3"));

    let symbols = read_elf("--dyn-syms");
    let defined =
        symbols.lines().filter_map(|line| match *line.split_whitespace().collect::<Vec<_>>() {
            [.., "GLOBAL" | "WEAK", _, section, name] if !matches!(section, "UND" | "ABS") => {
                Some(name.into())
            }
            _ => None,
        });
    let differences: Vec<String> =
        defined.collect::<BTreeSet<_>>().symmetric_difference(&listed).cloned().collect();
    assert!(differences.is_empty(), "{differences:?}");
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
    let (program, libraries) = (folder.path().join("plain"), prefix().join("lib/aqlgraph"));
    let mut cc = command("cc");
    cc.args(STRICT).args(["-std=c99", "-pedantic", "-D__HIP_PLATFORM_AMD__", "-I"]);
    cc.arg(prefix().join("include/aqlgraph")).arg(support::test_file("abi/plain.c"));
    cc.arg("-L").arg(&libraries).args(["-lamdhip64", "-o"]).arg(&program).assert().success();
    command(program).env("LD_LIBRARY_PATH", libraries).assert().success().stdout("42\n");
}
