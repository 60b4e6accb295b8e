//! Several sources, objects, archives, shared libraries and modules.

use crate::support::{stdout, test_file};
use crate::{MAIN, Project, UNIT, assert_contains, quoted, unit};

#[test]
fn sources_of_one_name_keep_their_own_static_kernels() {
    // One is saved as Windows editors do.
    let windows = format!("\u{feff}{}", unit("second", "2").replace('\n', "\r\n"));
    let project =
        Project::with(&[("a/k.cu", &unit("first", "1")), ("b c/k.cpp", &windows), ("m.c", MAIN)]);
    project.compile("a/k.cu 'b c/k.cpp' m.c -std=c++20 -std=c99 -g -O0");
    assert_eq!(project.run("a.out"), "1 2");

    let dynamic = stdout(&mut project.command("readelf -d a.out"));
    assert_contains(&dynamic, "(RUNPATH)");
    assert_contains(&dynamic, "[libamdhip64.so.6]");
}

#[test]
fn one_source_compiled_twice_links_from_an_archive_and_a_shared_library() {
    let project = Project::with(&[("unit.hip", UNIT), ("main.c", MAIN)]);
    let first = "-c -fPIC -DNAME=first -D VALUE=3 unit.hip";
    project.compile(first);
    let object = std::fs::read(project.path("unit.o")).unwrap();
    project.compile(first);
    assert!(object == std::fs::read(project.path("unit.o")).unwrap(), "it is not reproducible");
    project.compile("-c -fPIC -DNAME=second -DVALUE=4 unit.hip -osecond.o");

    stdout(&mut project.command("ar rc libsecond.a second.o"));
    project.compile("main.c unit.o -L . -l second -o static");
    assert_eq!(project.run("static"), "3 4");

    // The program that uses the library needs no HIP compiler.
    project.compile(
        "-shared unit.o -Wl,--whole-archive libsecond.a -Wl,--no-whole-archive -o libboth.so",
    );
    stdout(&mut project.command("cc main.c -L. -lboth -Wl,-rpath,$ORIGIN -o shared"));
    assert_eq!(project.run("shared"), "3 4");

    project.compile("-r unit.o second.o -o both.o");
    project.compile("main.c both.o -o partial");
    assert_eq!(project.run("partial"), "3 4");
}

#[test]
fn a_static_constructor_launches_kernels_of_its_own_source_and_of_a_later_one() {
    let early = r#"
        extern "C" int second();
        template <int> int in_template = first();
        static int value = 10 * first() + second();
        int main() { printf("%d %d", value, in_template<0>); }"#;
    let early = format!("#include <cstdio>\n{}{early}", unit("first", "6"));
    let project = Project::with(&[("early.hip", &early), ("late.hip", &unit("second", "7"))]);
    project.compile("early.hip late.hip -O1 -ffunction-sections -Wl,--gc-sections");
    assert_eq!(project.run("a.out"), "67 6");
}

const MODULE: &str = r#"extern "C" __global__ void triple(int* value) { *value *= 3; }"#;

const LOADER: &str = r#"#include <hip/hip_runtime_api.h>
#include <stdio.h>
int main(void) {
    hipModule_t module;
    hipFunction_t triple;
    int* value;
    void* arguments[] = {&value};
    if (hipHostMalloc((void**)&value, sizeof *value, 0)) return 2;
    *value = 14;
    if (hipModuleLoad(&module, "module.hsaco")) return 3;
    if (hipModuleGetFunction(&triple, module, "triple")) return 4;
    if (hipModuleLaunchKernel(triple, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL)) return 5;
    if (hipDeviceSynchronize()) return 6;
    printf("%d", *value);
}
"#;

#[test]
fn genco_writes_a_module_that_a_c_program_loads() {
    let source = format!("#include <hip/hip_runtime.h>\n{MODULE}");
    let project = Project::with(&[("module.hip", &source), ("loader.c", LOADER)]);
    project.compile("--genco module.hip");
    project.compile("loader.c -o loader");
    assert_eq!(project.run("loader"), "42");
}

/// `released.hip` says how the object was made.
#[test]
fn an_object_of_the_first_release_links_and_runs() {
    let project = Project::with(&[]);
    project.compile(&quoted(&test_file("driver/released.o")));
    assert_eq!(project.run("a.out"), "shared 32640, shuffled 2016, chained 500, counted 3\n");
}
