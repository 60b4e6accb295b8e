//! Builds and runs `examples/hip` by the commands of the manual.

mod support;

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use support::{Program, STRICT, command, prefix, repository, stdout};

static TIMED_GRAPH: Program = Program::new(&["../../../examples/hip/timed_graph.hip"], &[]);

#[test]
fn timed_graph_times_each_kernel() {
    let output = stdout(&mut command(TIMED_GRAPH.path()));
    for name in ["sawtooth", "window_sum<2>", "add_up"] {
        let line = output.lines().find_map(|line| line.strip_prefix(name)).expect(&output);
        let microseconds: f64 = line.trim_end_matches("us").trim().parse().unwrap();
        assert!(microseconds > 0.0, "{output}");
    }
}

#[test]
fn profile_shows_kernels_under_their_demangled_names() {
    let mut profile = command(prefix().join("bin/aqlgraph"));
    let output = stdout(profile.args(["profile", "--"]).arg(TIMED_GRAPH.path()));
    for name in ["sawtooth(int*)", "window_sum<2>(int const*, int*)", "add_up(int const*, int*)"] {
        let row = output.lines().find(|line| line.contains(name)).expect(&output);
        assert!(row.split_whitespace().any(|calls| calls == "20"), "{output}");
    }
    assert!(!output.contains("_Z"), "{output}");
}

/// Keeps Open MPI to this machine's shared memory and loopback interface.
fn mpirun(ranks: u32, program: &Path, size: &str) -> support::Command {
    let mut mpirun = command("mpirun");
    // A file that this process made belongs to its user.
    if program.metadata().unwrap().uid() == 0 {
        mpirun.arg("--allow-run-as-root");
    }
    mpirun.args(["--oversubscribe", "--bind-to", "none", "--timeout", "50"]).envs([
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
        ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ]);
    mpirun.args(["-n", &ranks.to_string()]).arg(program).arg(size);
    mpirun
}

#[test]
fn jacobi_gives_the_one_rank_result_on_two_and_three_ranks() {
    let directory = tempfile::tempdir().unwrap();
    let jacobi = directory.path().join("jacobi");
    let mut mpicxx = support::builder("mpicxx");
    mpicxx.env("OMPI_CXX", "aqlgraph-hipcc").args(STRICT);
    stdout(mpicxx.arg(repository().join("examples/hip/jacobi.hip")).arg("-o").arg(&jacobi));

    // 11 rows do not divide evenly. The program compares its result with the exact solution.
    let alone = stdout(&mut mpirun(1, &jacobi, "11"));
    assert!(alone.contains("sweeps, largest error"), "{alone}");
    assert_eq!(stdout(&mut mpirun(2, &jacobi, "11")), alone);
    assert_eq!(stdout(&mut mpirun(3, &jacobi, "11")), alone);

    let message = support::stderr_of_failure(&mut mpirun(2, &jacobi, "1"));
    assert!(message.contains("usage: jacobi [N]"), "{message}");
}
