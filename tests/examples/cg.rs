//! The `cg` example, on good files, untidy files and bad files.

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::Command;

use crate::example;

const GENERAL: &str = "%%MatrixMarket matrix coordinate real general\n";
const SYMMETRIC: &str = "%%MatrixMarket matrix coordinate real symmetric\n";

/// The 1-D Laplacian. Its b is mirror-symmetric, so it takes exactly half as many iterations as it
/// has rows: a misread entry would show in the count.
fn laplacian(rows: usize) -> String {
    let diagonal = (1..=rows).map(|row| format!("{row} {row} 2.0\n"));
    let below = (2..=rows).map(|row| format!("{row} {} -1.0\n", row - 1));
    let entries = String::from_iter(diagonal.chain(below));
    format!("{SYMMETRIC}% a comment\n{rows} {rows} {}\n{entries}", 2 * rows - 1)
}

fn file(name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cg-{name}.mtx"));
    fs::write(&path, contents).unwrap();
    path
}

/// The standard output of a run that must succeed.
fn stdout_of(command: &mut Command) -> String {
    String::from_utf8_lossy(&command.assert().success().get_output().stdout).into_owned()
}

/// The number in the line `name: number`.
fn figure(output: &str, name: &str) -> f64 {
    let value = output.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let number = value.and_then(|value| value.split(' ').next()?.parse().ok());
    number.unwrap_or_else(|| panic!("no number after `{name}:` in:\n{output}"))
}

fn iterations(command: &mut Command) -> f64 {
    let output = stdout_of(command);
    assert!(figure(&output, "residual") <= 1e-8, "{output}");
    figure(&output, "iterations")
}

fn assert_fails(command: &mut Command, reason: &str) {
    let failure = command.assert().code(1).stdout("");
    let message = String::from_utf8_lossy(&failure.get_output().stderr);
    assert!(message.lines().count() == 1 && message.contains(reason), "not {reason:?}: {message}");
}

#[test]
fn solves_the_built_in_problem() {
    // SciPy's `cg` on the same system, with the same preconditioner and tolerance.
    const SCIPY_ITERATIONS: f64 = 454.0;
    let output = stdout_of(&mut example("cg"));
    assert!((figure(&output, "iterations") / SCIPY_ITERATIONS - 1.0).abs() <= 0.02, "{output}");
    assert!(figure(&output, "residual") <= 1e-8, "{output}");
    assert!(figure(&output, "time per iteration") > 0.0);
    assert!(figure(&output, "nodes") >= 5.0);
    assert!(figure(&output, "packets") >= 5.0);
    assert!(figure(&output, "barriers") <= figure(&output, "packets"));
}

#[test]
fn settings_do_not_change_the_solve() {
    // More rows than one workgroup takes.
    let path = file("settings", laplacian(1100));
    for (variable, value) in [
        ("AQLGRAPH_WORKERS", "1"),
        ("AQLGRAPH_INDIRECT", "0"),
        ("DEBUG_HIP_FORCE_GRAPH_QUEUES", "4"),
        ("DEBUG_HIP_FORCE_ASYNC_QUEUE", "1"),
        ("DEBUG_CLR_GRAPH_PACKET_CAPTURE", "0"),
    ] {
        assert_eq!(iterations(example("cg").arg(&path).env(variable, value)), 550.0, "{variable}");
    }
}

#[test]
fn spelling_does_not_change_the_solve() {
    let plain = laplacian(10);
    for (name, contents) in [
        ("plain", plain.clone()),
        ("crlf", plain.replace('\n', "\r\n")),
        ("tabs", plain.replace(' ', "\t")),
        ("upper-case", plain.to_uppercase()),
        ("blank-lines", format!("\n{}", plain.replace('\n', "\n \n\n"))),
        ("padded", plain.replace(' ', "   ").replace('\n', " \n ")),
        ("bom", format!("\u{feff}{plain}")),
        ("no-last-newline", plain.trim_end().to_owned()),
        ("late-comment", format!("{plain}% the end\n")),
        ("integer", plain.replace("real", "integer").replace(".0", "")),
        ("exponents", plain.replace("2.0", "+.2E+01")),
        ("repeated-entry", plain.replace("19\n1 1 2.0", "20\n1 1 1.5\n1 1 0.5")),
    ] {
        assert_eq!(iterations(example("cg").arg(file(name, contents))), 5.0, "{name}");
    }
}

#[test]
fn reads_general_and_dense_files() {
    let general = [GENERAL.as_bytes(), b"% Latin-1: \xe9\n2 2 4\n1 1 4\n1 2 1\n2 1 1\n2 2 3\n"];
    assert_eq!(iterations(example("cg").arg(file("general", general.concat()))), 2.0);
    let dense = "%%MatrixMarket matrix array real symmetric\n2 2\n4\n1\n3\n";
    assert_eq!(iterations(example("cg").arg(file("dense", dense))), 2.0);
}

#[test]
fn the_preconditioner_solves_a_diagonal_matrix_at_once() {
    let path = file("diagonal", format!("{GENERAL}3 3 3\n1 1 1\n2 2 30\n3 3 900\n"));
    assert_eq!(iterations(example("cg").arg(path)), 1.0);
}

#[test]
fn stops_at_the_iteration_limit() {
    let path = file("asymmetric", format!("{GENERAL}2 2 4\n1 1 1\n1 2 3\n2 1 -3\n2 2 1\n"));
    assert_fails(example("cg").arg(&path), "did not converge");
    assert_fails(example("cg").arg(&path), "after 20 iterations");
}

#[test]
fn a_bad_header_gets_a_reason() {
    for (contents, reason) in [
        ("\n", "empty"),
        ("1 1 1\n1 1 1\n", "does not begin with"),
        ("%%MatrixMarket matrix coordinate complex general\n", "\"complex\", not real"),
        ("%%MatrixMarket matrix coordinate pattern general\n", "\"pattern\", not real"),
        ("%%MatrixMarket matrix coordinate real skew-symmetric\n", "not general or symmetric"),
        ("%%MatrixMarket matrix rows real general\n", "\"rows\" is unknown"),
        ("%%MatrixMarket matrix array real general\n4000000000 4000000000\n1\n", "truncated"),
    ] {
        assert_fails(example("cg").arg(file("bad-header", contents)), reason);
    }
}

#[test]
fn a_bad_matrix_gets_a_reason() {
    for (body, reason) in [
        ("% only a comment\n", "truncated before its size line"),
        ("2 2\n", "line 2: expected `ROWS COLUMNS ENTRIES`"),
        ("2 3 1\n1 1 1\n", "not square"),
        ("0 0 0\n", "no rows"),
        ("2 2 3\n1 1 1\n2 2 1\n", "truncated"),
        ("2 2 1\n1 1 1\n2 2 1\n", "size line is wrong"),
        ("2 2 2\n1 1 1\n2 2.5", "line 4: truncated"),
        ("2 2 2\n1 1 1\n3 2 1\n", "line 4: the index \"3\" is out of range"),
        ("2 2 2\n1 0 1\n2 2 1\n", "line 3: the index \"0\" is out of range"),
        ("1 1 1\n1 99999999999999999999999 1\n", "out of range"),
        ("1 1 1\n1 1 nan\n", "not a finite number"),
        ("1 1 1\n1 1 1,5\n", "\"1,5\" is not a finite number"),
        ("1 1 1\n1 1 1e200\n", "too large"),
        ("1 1 99999999999999999999999\n", "below 2^32"),
        ("1 1 4000000000\n1 1 1\n", "truncated"),
        ("4000000000 4000000000 1\n1 1 1\n", "cannot fill the diagonal"),
        ("2 2 3\n1 1 1\n1 2 1\n2 2 1\n", "above the diagonal"),
        ("2 2 2\n1 1 1\n2 1 1\n", "row 2 has a zero on the diagonal"),
        ("2 2 3\n1 1 1\n2 1 -1\n2 2 1\n", "singular"),
        ("2 2 2\n1 1 1\n2 2 -1\n", "did not converge"),
    ] {
        assert_fails(example("cg").arg(file("bad-matrix", format!("{SYMMETRIC}{body}"))), reason);
    }
}

#[test]
fn a_bad_command_line_gets_a_reason() {
    assert_fails(example("cg").arg("missing.mtx"), "missing.mtx: ");
    assert_fails(example("cg").args(["a.mtx", "b.mtx"]), "usage");
    assert_fails(example("cg").env("AQLGRAPH_WORKERS", "many"), "AQLGRAPH_WORKERS");
}
