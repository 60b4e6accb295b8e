//! The host's side of the headers, under ordinary C and C++ compilers.

use std::collections::BTreeSet;
use std::fs;

use crate::support::{self, Command};

fn compiler(language: &str, standard: &str) -> Command {
    let mut command = support::command("cc");
    command.args(support::STRICT).args(["-pedantic", "-x", language, &format!("-std={standard}")]);
    // Not -isystem, which would hide the headers' warnings.
    command.arg("-I").arg(support::repository().join("crates/hip/include"));
    command
}

#[test]
fn layouts_and_values_are_those_of_hip_6() {
    for (language, standard) in [("c", "c11"), ("c++", "c++11")] {
        compiler(language, standard)
            .arg("-fsyntax-only")
            .args(["language/layouts.c", "language/values.c"].map(support::test_file))
            .assert()
            .success();
    }
}

#[test]
fn each_header_stands_alone_in_c_and_all_agree_in_cpp() {
    let entries = fs::read_dir(support::repository().join("crates/hip/include/hip")).unwrap();
    let includes: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| name.ends_with(".h"))
        .map(|name| format!("#include <hip/{name}>\n"))
        .collect();
    let check = |language, standard, text: &str| {
        let source = format!("{text}int main(void) {{ return 0; }}\n");
        compiler(language, standard)
            .args(["-fsyntax-only", "-"])
            .write_stdin(source)
            .assert()
            .success();
    };
    assert!(includes.len() > 10);
    includes.iter().for_each(|include| check("c", "c99", include));
    check("c++", "c++11", &includes.concat());
    check("c++", "c++20", &includes.concat());
}

#[test]
fn the_runtime_header_brings_what_programs_take_for_granted() {
    let source = "#include <hip/hip_hcc.h>
        #include <hip/amd_detail/amd_hip_runtime.h>
        #include <hip/amd_detail/host_defines.h>
        #ifndef HIP_INCLUDE_HIP_AMD_DETAIL_HOST_DEFINES_H
        #error rocThrust would undefine the qualifiers
        #endif
        std::array<int, CHAR_BIT> bits;
        auto launch = hipExtModuleLaunchKernel;\n";
    compiler("c++", "c++11").args(["-fsyntax-only", "-"]).write_stdin(source).assert().success();
}

#[test]
fn the_per_thread_macro_selects_the_spt_functions() {
    let source = "#include <hip/hip_runtime_api.h>
        int main(void) { return hipMemset(0, 0, 0) || hipStreamQuery_spt(0); }\n";
    for (language, standard) in [("c", "c99"), ("c++", "c++11")] {
        for (flag, is_selected) in [("-D", true), ("-U", false)] {
            let mut command = compiler(language, standard);
            command.args([flag, "HIP_API_PER_THREAD_DEFAULT_STREAM", "-S", "-o-", "-"]);
            let assembly = support::stdout(command.write_stdin(source));
            assert_eq!(assembly.contains("hipMemset_spt"), is_selected, "{assembly}");
        }
    }
}

#[test]
fn the_headers_declare_exactly_what_the_library_exports() {
    let mut preprocess = compiler("c", "c11");
    preprocess.args(["-E", "-P", "-"]);
    let headers = ["aqlgraph_ext", "hip_deprecated", "hip_ext", "hip_gl_interop"];
    preprocess.write_stdin(headers.map(|name| format!("#include <hip/{name}.h>\n")).concat());
    let text = support::stdout(&mut preprocess);
    let text = text.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join(" ");
    let is_ours =
        |name: &&str| ["hip", "__hip", "aqlgraph"].iter().any(|start| name.starts_with(start));
    // A function's name is the last word before its parameters, or ends a `__typeof__` line.
    let declared: BTreeSet<_> = text
        .split(';')
        .filter_map(|statement| match statement.split_once('(')? {
            (before, after) if before.ends_with("__typeof__") => after.rsplit(' ').next(),
            (before, _) => before.rsplit([' ', '*']).next(),
        })
        .filter(is_ours)
        .collect();

    let library = support::prefix().join("lib/aqlgraph/libamdhip64.so.6");
    let symbols =
        support::stdout(support::command("nm").args(["-D", "--defined-only"]).arg(library));
    let exported: BTreeSet<_> = symbols
        .lines()
        .filter_map(|line| line.split_once(" T ")?.1.split('@').next())
        // Only compilers and debuggers call these, and programs that were built before HIP 6.
        .filter(is_ours)
        .filter(|name| !name.starts_with("__hip") || name.ends_with("CallConfiguration"))
        .filter(|name| !["hipChooseDevice", "hipGetDeviceProperties"].contains(name))
        .collect();

    let (missing, undeclared) = (&declared - &exported, &exported - &declared);
    assert!(declared.contains("hipMalloc") && declared.contains("hipMemcpy_spt"));
    assert!(
        missing.is_empty() && undeclared.is_empty(),
        "not exported: {missing:?}\nnot declared: {undeclared:?}"
    );
}
