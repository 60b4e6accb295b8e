//! The emulator as a second witness for the CPU's kernel compiler: one program of random kernels
//! prints the same on the CPU device and on a GPU. `AQLGRAPH_TEST_SEED` chooses other kernels.

#[path = "../kernels/lockstep/mod.rs"]
mod lockstep;
#[path = "../kernels/random.rs"]
mod random;

use crate::harness::succeed;
use crate::support::{self, test_file};
use crate::{GPUS, Program};

fn number(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |number| number.parse().unwrap())
}

/// What `source` prints, given that the CPU device and each of `gpus` agree.
fn agreed_output(source: &str, gpus: &[&str], flags: &[&str]) -> Option<String> {
    let (driver, libraries) = (crate::SimulatedDriver::get()?, support::device_libraries()?);
    let folder = tempfile::tempdir().unwrap();
    let program = Program { driver, path: folder.path().join("random") };
    let mut hipcc = support::hipcc();
    hipcc
        .args(["-w", "-Xarch_host", "-O0", "-I"])
        .arg(test_file(""))
        .arg("-I")
        .arg(test_file("support"));
    hipcc.arg(format!("--offload-arch={}", gpus.join(","))).args(flags);
    hipcc.arg(format!("--rocm-device-lib-path={}", libraries.display()));
    hipcc.args(["-x", "hip", "-", "-o"]).arg(&program.path).write_stdin(source).assert().success();
    let on_cpu = support::stdout(&mut program.on_cpu("all"));
    gpus.iter().for_each(|gpu| assert_eq!(succeed(&mut program.on(gpu, "all")), on_cpu, "{gpu}"));
    Some(on_cpu)
}

#[test]
fn kernels_with_loops_and_barriers() {
    let count = number("AQLGRAPH_TEST_KERNELS", 8);
    let source = random::program(number("AQLGRAPH_TEST_SEED", 2) as u64, count);
    // Only the CPU's code has a schedule.
    let source = source.replace("described(name).schedule", "0u");
    let Some(output) = agreed_output(&source, &GPUS, &[]) else { return };
    assert_eq!(output.lines().count(), count);
}

/// The CPU device's warps have 64 lanes. A GPU's compiler keeps only volatile accesses in step.
#[test]
fn kernels_whose_lanes_part_and_exchange_values() {
    let (seed, count) = (number("AQLGRAPH_TEST_SEED", 2), number("AQLGRAPH_TEST_KERNELS", 21));
    let suite = lockstep::Suite::new(seed as u64, count, &lockstep::Theme::ALL);
    let flags = ["-DCELL=volatile unsigned"];
    let Some(output) = agreed_output(&suite.source(), &GPUS[..1], &flags) else { return };
    assert_eq!(output, suite.output());
}
