//! Make and CMake projects that were written for hipcc.

use crate::support::{prefix, stdout};
use crate::{MAIN, Project, assert_contains, stderr_of_success, unit};

fn project(build_file: &str, text: &str) -> Project {
    let kernel = format!("#include \"value.h\"\n{}", unit("first", "value"));
    Project::with(&[
        (build_file, text),
        ("kernel.cpp", &kernel),
        ("value.h", "constexpr int value = 5;"),
        ("main.c", &format!("{MAIN}int second(void) {{ return 0; }}")),
    ])
}

const MAKEFILE: &str = "\
CXXFLAGS = -O2 -Wall -Wextra -Werror -MMD -MP --offload-arch=gfx90a
program: main.o kernel.o
\t$(CXX) $(CXXFLAGS) $^ -o $@
-include kernel.d
";

#[test]
fn a_makefile_for_a_gpu_builds_for_the_cpu_and_tracks_headers() {
    let project = project("Makefile", MAKEFILE);
    let warnings = stderr_of_success(&mut project.command("make CXX=aqlgraph-hipcc"));
    assert_eq!(warnings.lines().count(), 1, "{warnings}");
    assert_contains(&warnings, "warning: compiling for the CPU only: code for gfx90a needs");
    assert_eq!(project.run("program"), "5 0");

    project.command("make --question").assert().success();
    project.command("make --question --what-if value.h").assert().code(1);
}

const CMAKE_LISTS: &str = "\
cmake_minimum_required(VERSION 3.16)
project(demo C CXX)
find_package(hip 6.0 REQUIRED)
add_compile_options(-Wall -Wextra -Werror)
add_library(kernel SHARED kernel.cpp)
target_link_libraries(kernel PRIVATE hip::device)
add_executable(program main.c count.c)
target_link_libraries(program PRIVATE kernel hip::host)
";

#[test]
fn cmake_takes_it_as_the_compiler_and_finds_the_package() {
    let project = project("CMakeLists.txt", CMAKE_LISTS);
    let uses_hip = "#include <hip/hip_runtime_api.h>\n\
                    int count(int* devices) { return hipGetDeviceCount(devices); }";
    project.write("count.c", uses_hip);
    let mut configure = project.command(
        "cmake -S . -B build -DCMAKE_CXX_COMPILER=aqlgraph-hipcc -DCMAKE_BUILD_TYPE=Release",
    );
    stdout(configure.env("CMAKE_PREFIX_PATH", prefix().join("lib/aqlgraph")));
    stdout(&mut project.command("cmake --build build"));
    assert_eq!(project.run("build/program"), "5 0");
}
