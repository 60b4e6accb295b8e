//! Reads a Matrix Market file.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use nalgebra_sparse::CsrMatrix;
use nalgebra_sparse::io::{
    MatrixMarketError, MatrixMarketErrorKind, load_coo_from_matrix_market_str,
};

use super::matrix::Matrix;

pub fn read(path: &Path) -> Result<Matrix> {
    let text = tidy(&String::from_utf8_lossy(&fs::read(path)?))?;
    let entries = load_coo_from_matrix_market_str::<f64>(&text).map_err(explain)?;
    // Also keeps a wrong size line from costing memory, since conversion allocates for each row.
    let (rows, count) = (entries.nrows(), entries.nnz());
    ensure!(count >= rows, "{count} entries cannot fill the diagonal of {rows} rows");
    let (row_starts, columns, values) = CsrMatrix::from(&entries).disassemble();
    let narrow = |indices: Vec<usize>| -> Result<Vec<u32>> {
        let indices = indices.into_iter().map(u32::try_from);
        indices.collect::<Result<_, _>>().context("the matrix has 2^32 entries or more")
    };
    Ok(Matrix { row_starts: narrow(row_starts)?, columns: narrow(columns)?, values })
}

/// Rewrites the file in the one spelling that `nalgebra-sparse` accepts. The numbers are checked on
/// the way, because it gives no line for a bad one and panics on one that overflows.
fn tidy(text: &str) -> Result<String> {
    let numbered = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let mut lines = numbered
        .map(|(number, line)| (number, Vec::from_iter(line.split_whitespace())))
        .filter(|(_, fields)| !fields.is_empty());

    let header = lines.next().context("the file is empty")?.1.join(" ").to_lowercase();
    let ["%%matrixmarket", "matrix", format, field, symmetry] =
        Vec::from_iter(header.split(' '))[..]
    else {
        bail!("the file does not begin with `%%MatrixMarket matrix FORMAT FIELD SYMMETRY`");
    };
    ensure!(matches!(format, "coordinate" | "array"), "the format {format:?} is unknown");
    ensure!(matches!(field, "real" | "integer"), "the values are {field:?}, not real or integer");
    ensure!(
        matches!(symmetry, "general" | "symmetric"),
        "the matrix is {symmetry:?}, not general or symmetric"
    );
    let sparse = format == "coordinate";

    let mut lines = lines.filter(|(_, fields)| !fields[0].starts_with('%'));
    let (number, size) = lines.next().context("the file is truncated before its size line")?;
    let rows = check_size(&size, sparse).with_context(|| format!("line {number}"))?;
    let mut tidied = format!("%%matrixmarket matrix {format} real {symmetry}\n{}", size.join(" "));
    for (number, entry) in lines {
        check_entry(&entry, sparse, rows).with_context(|| format!("line {number}"))?;
        tidied.extend(["\n", &entry.join(" ")]);
    }
    Ok(tidied)
}

/// Returns the number of rows.
fn check_size(fields: &[&str], sparse: bool) -> Result<u32> {
    let numbers: Result<Vec<u32>, _> = fields.iter().map(|field| field.parse()).collect();
    let ((Ok(&[rows, columns, _]), true) | (Ok(&[rows, columns]), false)) =
        (numbers.as_deref(), sparse)
    else {
        let expected = if sparse { "ROWS COLUMNS ENTRIES" } else { "ROWS COLUMNS" };
        bail!("expected `{expected}`, each below 2^32, but found {:?}", fields.join(" "));
    };
    ensure!(rows == columns, "the matrix is not square: {rows} rows and {columns} columns");
    ensure!(rows > 0, "the matrix has no rows");
    Ok(rows)
}

fn check_entry(fields: &[&str], sparse: bool, rows: u32) -> Result<()> {
    let (([indices @ .., value], true, 3) | ([indices @ .., value], false, 1)) =
        (fields, sparse, fields.len())
    else {
        let expected = if sparse { "ROW COLUMN VALUE" } else { "VALUE" };
        bail!("truncated or malformed: expected `{expected}`, but found {:?}", fields.join(" "));
    };
    for index in indices {
        let in_range = index.parse().is_ok_and(|index| (1..=rows).contains(&index));
        ensure!(in_range, "the index {index:?} is out of range: it must be from 1 to {rows}");
    }
    ensure!(value.parse().is_ok_and(f64::is_finite), "{value:?} is not a finite number");
    Ok(())
}

fn explain(error: MatrixMarketError) -> anyhow::Error {
    let message = Vec::from_iter(error.message().split_whitespace()).join(" ");
    match error.kind() {
        MatrixMarketErrorKind::EntryMismatch => {
            anyhow!("the file is truncated, or its size line is wrong: {message}")
        }
        MatrixMarketErrorKind::NotLowerTriangle => {
            anyhow!("the file is marked symmetric, but has an entry above the diagonal")
        }
        _ => anyhow!(message),
    }
}
