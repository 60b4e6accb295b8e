//! GPU code beside the CPU's. It is loaded and dispatched on the simulated driver, and never run.

use std::path::{Path, PathBuf};

use crate::simulated_driver::{self, SimulatedDriver, succeed};
use crate::support::{Command, device_libraries, stderr_of_failure};
use crate::{Project, assert_contains, quoted};

/// `sinf` comes from the device libraries. AMD's library aborts if `scale` is registered twice.
const PROGRAM: &str = r#"#include <hip/hip_runtime.h>
#include <cstdio>

__device__ float scale = 1;

__global__ void sine(float* value) {
    if (threadIdx.x == 0) *value = scale * sinf(*value);
}

int main() {
    float* value;
    if (hipHostMalloc(&value, sizeof *value) != hipSuccess) return 2;
    *value = 1;
    sine<<<1, 37>>>(value);
    if (hipGetLastError() != hipSuccess || hipDeviceSynchronize() != hipSuccess) return 3;
    std::printf("%.3f", *value);
}
"#;

#[test]
fn one_program_runs_on_the_cpu_and_is_dispatched_by_amds_library() {
    let Some(libraries) = device_libraries() else { return };
    let project = Project::with(&[("sine.hip", PROGRAM)]);
    project.compile(&format!(
        "sine.hip -o sine --offload-arch=gfx942:xnack-:sramecc+,gfx90a \
         --offload-arch=gfx90a --rocm-device-lib-path={}",
        quoted(&libraries)
    ));
    assert_eq!(project.run("sine"), "0.841");
    let program = project.read("sine");
    for target in ["gfx90a", "gfx942:sramecc+:xnack-"] {
        let id = format!("hipv4-amdgcn-amd-amdhsa--{target}");
        assert_eq!(program.matches(&id).count(), 1, "{id}");
    }

    let Some(driver) = SimulatedDriver::get() else { return };
    // AMD's library finds no code in a program whose path has a space.
    let plain = tempfile::tempdir().unwrap();
    std::fs::rename(project.path("sine"), plain.path().join("sine")).unwrap();
    let mut on_amd = driver.command_on_amd_hip(plain.path().join("sine"));
    // The value stays as it was, which shows that our library did not run the CPU's code.
    assert_eq!(succeed(on_amd.env("MOCK_KFD_LOG", project.path("log"))), "1.000");
    assert_contains(&project.read("log"), "grid=37,1,1");
}

#[test]
fn device_libraries_are_found_by_each_flag_and_variable() {
    let project = Project::with(&[("rocm/amdgcn/bitcode/ocml.bc", ""), ("empty.hip", "")]);
    let (rocm, bitcode) = (PathBuf::from("rocm"), PathBuf::from("rocm/amdgcn/bitcode"));
    let chosen = |flag: &str, variable: Option<(&str, &PathBuf)>| {
        let mut hipcc =
            project.hipcc(&format!("-v -E --genco --offload-arch=gfx90a empty.hip {flag}"));
        // Clang itself then misses the other libraries, which ends the run early.
        stderr_of_failure(hipcc.envs(variable))
    };
    for messages in [
        chosen("--rocm-path=rocm", None),
        chosen("--hip-device-lib-path=rocm/amdgcn/bitcode", None),
        chosen("--rocm-device-lib-path rocm/amdgcn/bitcode", None),
        chosen("", Some(("ROCM_PATH", &rocm))),
        chosen("", Some(("HIP_DEVICE_LIB_PATH", &bitcode))),
    ] {
        assert_contains(&messages, "\"--rocm-device-lib-path=rocm/amdgcn/bitcode\"");
    }
    assert_contains(&chosen("--rocm-device-lib-path=tmp", None), "tmp does not hold ROCm's device");
}

#[test]
fn rocm_path_brings_its_own_headers() {
    let header = ("rocm/include/hip/hip_runtime.h", "int from_rocm;");
    let project = Project::with(&[header, ("a.c", "#include <hip/hip_runtime.h>")]);
    project.compile("--rocm-path=rocm -E a.c -o text");
    assert_contains(&project.read("text"), "int from_rocm;");
}

/// A command that writes a GPU's assembly to `out`, without the device libraries.
fn assemble(project: &Project, clang: &Path, gpu: &str) -> Command {
    let mut hipcc =
        project.hipcc(&format!("--genco -S -nogpulib --offload-arch={gpu} a.hip -o out"));
    hipcc.env("AQLGRAPH_CLANG", clang);
    hipcc
}

/// A clang with both faults, and one with neither.
fn clangs() -> Option<[PathBuf; 2]> {
    SimulatedDriver::get().map(|_| ["clang-19".into(), simulated_driver::newer_clang()])
}

const DIVISION: &str = "#include <hip/hip_runtime.h>
    __global__ void divide(unsigned long long* out, unsigned by) { *out = ~0ull / by + 1; }";

#[test]
fn a_long_division_keeps_its_width_with_any_clang() {
    let project = Project::with(&[("a.hip", DIVISION)]);
    for clang in clangs().into_iter().flatten() {
        assemble(&project, &clang, "gfx90a").assert().success();
        // 2^32 as a float, by which a 64-bit reciprocal is scaled. The narrow one has 2^32 - 512.
        assert_contains(&project.read("out"), "0x4f800000");
    }
}

#[test]
fn gfx12_gets_its_waits_or_is_refused() {
    let Some([old, new]) = clangs() else { return };
    let project = Project::with(&[("a.hip", DIVISION)]);
    let refusal = stderr_of_failure(&mut assemble(&project, &old, "gfx1201"));
    assert_contains(&refusal, "--offload-arch=gfx1201: clang 19 leaves out waits");
    assemble(&project, &new, "gfx1201").assert().success();
    assert_contains(&project.read("out"), "s_wait_alu");
}
