//! Flags reach the passes that they are for.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::support::stdout;
use crate::{Project, assert_contains, stderr_of_success};

const CHECKS_ITS_FLAGS: &str = r#"#include "user.h"
#include <system.h>
#if !defined(__HIP__) || !defined(__HIP_PLATFORM_AMD__) || !defined(FORCED) || defined(GONE)
#error language or macros
#endif
#if !defined(__OPTIMIZE__) || __cplusplus != 201703L || !defined(__FAST_MATH__)
#error defaults or modes
#endif
#ifndef HIP_API_PER_THREAD_DEFAULT_STREAM
#error default stream
#endif
#ifdef __HIP_DEVICE_COMPILE__
static_assert(SIDE == 2);
#else
static_assert(SIDE == 1 && _OPENMP > 0);
#endif
static_assert(sizeof TEXT == sizeof "two words");
"#;

#[test]
fn flags_in_nested_response_files_reach_both_sides() {
    let project = Project::with(&[
        ("source.txt", CHECKS_ITS_FLAGS),
        ("my headers/user.h", ""),
        ("system/system.h", "static int unused_but_in_a_system_header;"),
        ("forced.h", "#define FORCED"),
        ("outer", "\u{feff}-I \"my headers\"\r\n\r\n\t'-DTEXT=\"two words\"'\r\n@inner\r\n"),
        ("inner", "-isystem system -include forced.h -DGONE -U GONE -ffast-math -fopenmp -pthread"),
    ]);
    project.compile(
        "@outer -Xarch_host -DSIDE=1 -Xarch_device -DSIDE=2 -march=native \
         -parallel-jobs=4 --offload-compress -fgpu-default-stream=per-thread -c -xhip source.txt",
    );
    assert!(project.path("source.o").exists());
}

#[test]
fn a_sanitizer_applies_to_host_code_without_a_warning() {
    let source = "#if __has_feature(address_sanitizer) == defined(__HIP_DEVICE_COMPILE__)\n\
                  #error wrong side\n#endif\n";
    let project = Project::with(&[("s.hip", source)]);
    project.compile("-Werror -fsanitize=address,undefined -fsyntax-only s.hip");
}

#[test]
fn a_warning_is_shown_once_and_one_side_alone_is_heard() {
    let source = "#warning everywhere\n#ifdef __HIP_DEVICE_COMPILE__\n#warning device\n\
                  #else\n#warning host\n#endif\n";
    let project = Project::with(&[("w.hip", "#include \"w.h\"\n"), ("w.h", source)]);
    let messages = stderr_of_success(&mut project.hipcc("-fsyntax-only w.hip"));
    for word in ["everywhere", "device", "host"] {
        assert_eq!(messages.matches(&format!("warning: {word}")).count(), 1, "{messages}");
    }
    assert_contains(&messages, "In file included from w.hip:1");
    assert!(!messages.contains("gfx"), "{messages}");
    assert!(!project.path("w.o").exists() && !project.path("a.out").exists());
}

#[test]
fn a_depfile_names_the_headers_of_both_sides() {
    let source = "#ifdef __HIP_DEVICE_COMPILE__\n#include \"device.h\"\n\
                  #else\n#include \"host side.h\"\n#endif\n";
    let project = Project::with(&[("d.cc", source), ("device.h", ""), ("host side.h", "")]);
    project.compile("-c d.cc -MMD -MP -MT target -MFrules");
    let rules = project.read("rules");
    assert_contains(&rules, "target: d.cc");
    assert_contains(&rules, "\ndevice.h:");
    assert_contains(&rules, "\nhost\\ side.h:");
    assert!(!rules.contains("aqlgraph-hipcc-"), "{rules}");
}

#[test]
fn depfiles_are_named_as_clang_names_them() {
    let project = Project::with(&[("src/m.c", "int main(void) {}"), ("out/keep", "")]);
    for (arguments, file, rule) in [
        ("-MMD -c src/m.c", "m.d", "m.o: src/m.c\n"),
        ("-MMD -c src/m.c -o out/x.c.o", "out/x.c.d", "out/x.c.o: src/m.c\n"),
        ("-MMD src/m.c -o program", "program.d", "program: src/m.c\n"),
        ("-MM src/m.c -MF only", "only", "m.o: src/m.c\n"),
    ] {
        project.compile(arguments);
        assert_eq!(project.read(file), rule);
    }
}

#[test]
fn it_stops_early_and_reads_standard_input() {
    let project = Project::with(&[("c.c", "int in_assembly;")]);
    let source = "#ifdef __HIP_DEVICE_COMPILE__\nint on_device;\n#else\nint on_host;\n#endif\n";
    let text = stdout(project.hipcc("-E -x hip -").write_stdin(source));
    assert!(text.contains("int on_host;") && !text.contains("int on_device;"));
    let text = stdout(project.hipcc("-E --cuda-device-only -x hip -").write_stdin(source));
    assert!(text.contains("int on_device;") && !text.contains("int on_host;"));
    project.compile("-S c.c");
    assert_contains(&project.read("c.s"), "in_assembly:");
}

#[test]
fn it_answers_questions() {
    let project = Project::with(&[]);
    let version = stdout(&mut project.hipcc("--version"));
    assert_contains(&version, "HIP version: 6.");
    assert_contains(&version, "clang version");
    assert_contains(&stdout(&mut project.hipcc("--help")), "--offload-arch");
    assert_contains(&stdout(&mut project.hipcc("-dumpmachine")), "linux");
}

#[test]
fn the_support_code_is_kept_between_runs_and_a_damaged_copy_is_replaced() {
    let project = Project::with(&[("k.hip", "__attribute__((global)) void k(int* p) { *p = 1; }")]);
    let compile = |cache: &str| {
        stdout(project.hipcc("--genco k.hip").env("XDG_CACHE_HOME", project.path(cache)));
        project.read("k.hsaco")
    };
    let code = compile("cache");
    let kept =
        fs::read_dir(project.path("cache/aqlgraph")).unwrap().next().unwrap().unwrap().path();
    let file = || kept.metadata().map(|it| (it.ino(), it.len())).unwrap();
    let first = file();
    assert!(compile("cache") == code && file() == first);

    fs::write(&kept, &fs::read(&kept).unwrap()[..5000]).unwrap();
    assert!(compile("cache") == code && file().1 == first.1);
    assert!(compile("k.hip/cannot be made") == code);
}
