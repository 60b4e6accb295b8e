//! The benchmark's cases that once grew faster than their work, in instructions rather than time.

use crate::support::{Program, command, stdout};

static PROGRAM: Program = Program::new(&["../benches/growth.hip"], &["-O0"]);

/// Each case's name, and the instructions of its measured part on the calling thread.
fn instructions(size: usize) -> Vec<(String, u64)> {
    let folder = tempfile::tempdir().unwrap();
    let mut valgrind = command("valgrind");
    valgrind.args(["--tool=callgrind", "--fair-sched=yes", "--callgrind-out-file=counts"]);
    valgrind.args(["--toggle-collect=measured", "--dump-after=measured"]).arg(PROGRAM.path());
    valgrind.args(["--once", &size.to_string(), "*"]).env("AQLGRAPH_CHECK", "1");
    let names = stdout(valgrind.current_dir(&folder).timeout(std::time::Duration::from_secs(300)));
    let count = |nth: usize| {
        let dump = std::fs::read_to_string(folder.path().join(format!("counts.{nth}"))).unwrap();
        dump.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap().parse().unwrap()
    };
    names.lines().map(String::from).zip((1..).map(count)).collect()
}

#[test]
fn ten_times_the_work_takes_at_most_15_times_the_instructions() {
    let (small, large) = (instructions(50), instructions(500));
    assert!(small.len() > 10 && small.len() == large.len());
    let ratios = small
        .iter()
        .zip(&large)
        .map(|((name, small), (_, large))| (name, *large as f64 / *small as f64));
    let ratios: Vec<_> = ratios.collect();
    assert!(ratios.iter().all(|(_, ratio)| (2.0..=15.0).contains(ratio)), "{ratios:#?}");
}
