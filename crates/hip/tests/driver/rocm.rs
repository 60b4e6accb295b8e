//! After `activate`, builds that were written for ROCm need no flag of ours.

use crate::support::{prefix, stderr_of_failure, stdout};
use crate::{Command, Project, assert_contains, quoted};

/// Runs a script in a shell that has been activated twice.
fn activated(project: &Project, script: &str) -> Command {
    let activate = quoted(&prefix().join("lib/aqlgraph/activate"));
    let mut command = project.command("bash -euc");
    command.arg(format!("source {activate}; source {activate}; {script}"));
    command
}

#[test]
fn every_place_gives_one_version_and_one_device() {
    let asks = r#"#include <hip/hip_runtime_api.h>
        #include <stdio.h>
        int main(void) {
            int version;
            hipDeviceProp_t device;
            if (hipRuntimeGetVersion(&version) || version != HIP_VERSION) return 1;
            if (hipGetDeviceProperties(&device, 0)) return 1;
            printf("%d.%d.%d-%s %s", HIP_VERSION_MAJOR, HIP_VERSION_MINOR, HIP_VERSION_PATCH,
                   HIP_VERSION_GITHASH, device.gcnArchName);
        }"#;
    let project = Project::with(&[("asks.c", asks)]);
    let answer = |script| stdout(&mut activated(&project, script));
    let built = answer(r#"cc asks.c -I"$ROCM_PATH/include" -L"$HIP_PATH/lib" -lamdhip64; ./a.out"#);
    let (version, device) = built.split_once(' ').unwrap();
    assert_eq!(answer("hipconfig --version"), version);
    assert!(answer("hipcc --version").starts_with(&format!("HIP version: {version}\n")));
    assert_eq!(answer("rocm_agent_enumerator"), format!("gfx000\n{device}\n"));
    assert_eq!(answer("rocm_agent_enumerator -t GPU"), format!("{device}\n"));

    // With ROCm's clang first on the path, the driver must still find the real one.
    let clang = answer(r#"PATH=$(hipconfig -l):$PATH; clang -v -print-targets 2>&1"#);
    let (numbers, hash) = version.split_once('-').unwrap();
    assert!(!hash.is_empty());
    assert_contains(&clang, &format!("{}, version {numbers}", answer("hipconfig -R")));
    assert_eq!(answer("echo $PATH").matches("aqlgraph/rocm/bin").count(), 1);
    assert_contains(&stderr_of_failure(&mut activated(&project, "hipconfig -z")), "no option -z");
}

#[test]
fn the_preprocessor_reads_a_file_of_any_kind() {
    let project = Project::with(&[("list", "#ifdef CHOSEN\n[NAME]\n#endif\n")]);
    let script = "$ROCM_PATH/llvm/bin/clang-cpp -P -DCHOSEN -DNAME=7 list";
    assert_eq!(stdout(&mut activated(&project, script)).trim(), "[7]");
}

const CMAKE_LISTS: &str = "\
cmake_minimum_required(VERSION 3.21)
project(demo CXX HIP)
find_package(hip 6.3 REQUIRED)
if(NOT hip-lang_VERSION VERSION_EQUAL hip_VERSION)
  message(FATAL_ERROR ${hip-lang_VERSION})
endif()
find_package(hiprtc 6.3 REQUIRED)
find_package(hipblas REQUIRED)
find_package(rocblas REQUIRED)
add_compile_options(-Wall -Wextra -Werror $<$<COMPILE_LANGUAGE:HIP>:-fgpu-rdc>)
add_library(parts STATIC kernel.hip helper.hip)
add_executable(program main.cpp)
target_link_libraries(program parts hip::host hiprtc::hiprtc roc::hipblas roc::rocblas)
";

/// `first()` gives 42, by a function and a variable of [`HELPER`].
const KERNEL: &str = r#"#include <hip/hip_runtime.h>
__device__ int scaled(int);
extern __device__ int factor;
static __device__ int own = 6;
static __global__ void store(int* out) { *out = scaled(own); }
extern "C" int first() {
    int *out, seven = 7;
    if (hipMallocManaged(&out, 4) || hipMemcpyToSymbol(factor, &seven, 4)) return -1;
    store<<<1, 1>>>(out);
    return hipDeviceSynchronize() ? -2 : *out;
}
"#;

const HELPER: &str = r#"#include <hip/hip_runtime.h>
__device__ int factor;
static __device__ int own = 0;
__device__ int scaled(int x) { return x * factor + own + int(sinf(own)); }
"#;

#[test]
fn cmakes_hip_language_builds_relocatable_code_and_finds_the_libraries() {
    let main = r#"#include <hip/hiprtc.h>
        #include <hipblas/hipblas.h>
        #include <cstdio>
        extern "C" int first();
        int main() {
            hipblasHandle_t handle;
            std::printf("%d %d %s", first(), hipblasCreate(&handle), hiprtcGetErrorString({}));
        }"#;
    let project = Project::with(&[
        ("CMakeLists.txt", CMAKE_LISTS),
        ("kernel.hip", KERNEL),
        ("helper.hip", HELPER),
        ("main.cpp", main),
    ]);
    activated(&project, "cmake -S . -B build; cmake --build build").assert().success().stderr("");
    assert_eq!(project.run("build/program"), "42 0 HIPRTC_SUCCESS");
}

#[test]
fn relocatable_code_links_from_archives_for_the_cpu_and_a_gpu() {
    let main = "#include <stdio.h>\nint first(void);\nint main(void) { printf(\"%d\", first()); }";
    let project =
        Project::with(&[("kernel.hip", KERNEL), ("helper.hip", HELPER), ("main.c", main)]);
    let gpu = crate::support::device_libraries()
        .map(|at| format!("--offload-arch=gfx90a:xnack- --rocm-device-lib-path={}", quoted(&at)));
    project.compile(&format!(
        "-c -fPIC -fgpu-rdc kernel.hip helper.hip {}",
        gpu.as_deref().unwrap_or("")
    ));
    let alone = stderr_of_failure(&mut project.hipcc("-fgpu-rdc main.c kernel.o"));
    assert_contains(&alone, "`scaled(int)`");

    stdout(&mut project.command("ar rc libhelper.a helper.o"));
    project.compile("-fgpu-rdc main.c kernel.o -L . -lhelper libhelper.a -o archived");
    assert_eq!(project.run("archived"), "42");
    let has_gpu_code = project.read("archived").contains("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-");
    assert_eq!(has_gpu_code, gpu.is_some());

    project.compile("-r kernel.o helper.o -o both.o");
    project.compile("-shared --hip-link both.o -o libboth.so");
    stdout(&mut project.command("cc main.c -L. -lboth -Wl,-rpath,$ORIGIN -o shared"));
    assert_eq!(project.run("shared"), "42");
}
