//! Reads a Matrix Market file.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::matrix::Matrix;

/// A row and a column, counted from 0, and the value there.
type Entry = (u32, u32, f64);

pub fn read(path: &Path) -> Result<Matrix> {
    let (rows, mut entries) = parse(&String::from_utf8_lossy(&fs::read(path)?))?;
    // Also keeps a wrong size line from costing memory, since each row takes some.
    let count = u32::try_from(entries.len()).context("the matrix has 2^32 entries or more")?;
    ensure!(count >= rows, "{count} entries cannot fill the diagonal of {rows} rows");

    entries.sort_by_key(|&(row, column, _)| (row, column));
    let mut matrix = Matrix { row_starts: vec![0], columns: Vec::new(), values: Vec::new() };
    let mut places = entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).peekable();
    for row in 0..rows {
        while let Some(repeats) = places.next_if(|repeats| repeats[0].0 == row) {
            matrix.columns.push(repeats[0].1);
            matrix.values.push(repeats.iter().map(|&(.., value)| value).sum());
        }
        matrix.row_starts.push(matrix.columns.len() as u32);
    }
    Ok(matrix)
}

/// Returns the number of rows, and the entries on both sides of the diagonal.
fn parse(text: &str) -> Result<(u32, Vec<Entry>)> {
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
    let (is_sparse, is_symmetric) = (format == "coordinate", symmetry == "symmetric");

    let mut lines = lines.filter(|(_, fields)| !fields[0].starts_with('%'));
    let (number, size) = lines.next().context("the file is truncated before its size line")?;
    let (rows, listed) = parse_size(&size, is_sparse).with_context(|| format!("line {number}"))?;
    let side = u64::from(rows);
    let expected = listed.unwrap_or(if is_symmetric { side * (side + 1) / 2 } else { side * side });

    // An array lists its columns in turn, and a symmetric one each from the diagonal down.
    let mut dense_places = (0..rows).flat_map(|column| {
        (if is_symmetric { column } else { 0 }..rows).map(move |row| (row, column))
    });
    let (mut entries, mut found) = (Vec::new(), 0);
    for (number, fields) in lines {
        let place = (!is_sparse).then(|| dense_places.next().unwrap_or_default());
        let (row, column, value) =
            parse_entry(&fields, place, rows).with_context(|| format!("line {number}"))?;
        ensure!(
            !is_symmetric || row >= column,
            "line {number}: the file is marked symmetric, but has an entry above the diagonal"
        );
        entries.push((row, column, value));
        entries.extend((is_symmetric && row != column).then_some((column, row, value)));
        found += 1;
    }
    ensure!(
        found == expected,
        "the file is truncated, or its size line is wrong: it has {found} entries, not {expected}"
    );
    Ok((rows, entries))
}

/// Returns the number of rows and, for a sparse file, of entries.
fn parse_size(fields: &[&str], is_sparse: bool) -> Result<(u32, Option<u64>)> {
    let numbers: Result<Vec<u32>, _> = fields.iter().map(|field| field.parse()).collect();
    let (rows, columns, entries) = match (numbers.as_deref(), is_sparse) {
        (Ok(&[rows, columns, entries]), true) => (rows, columns, Some(entries.into())),
        (Ok(&[rows, columns]), false) => (rows, columns, None),
        _ => {
            let expected = if is_sparse { "ROWS COLUMNS ENTRIES" } else { "ROWS COLUMNS" };
            bail!("expected `{expected}`, each below 2^32, but found {:?}", fields.join(" "));
        }
    };
    ensure!(rows == columns, "the matrix is not square: {rows} rows and {columns} columns");
    ensure!(rows > 0, "the matrix has no rows");
    Ok((rows, entries))
}

/// An array's line holds only the value, whose `place` follows from the order.
fn parse_entry(fields: &[&str], place: Option<(u32, u32)>, rows: u32) -> Result<Entry> {
    let index = |field: &str| {
        let index = field.parse().ok().filter(|index| (1..=rows).contains(index));
        index.map(|index| index - 1).with_context(|| {
            format!("the index {field:?} is out of range: it must be from 1 to {rows}")
        })
    };
    let ((row, column), value) = match (fields, place) {
        (&[row, column, value], None) => ((index(row)?, index(column)?), value),
        (&[value], Some(place)) => (place, value),
        _ => {
            let expected = if place.is_none() { "ROW COLUMN VALUE" } else { "VALUE" };
            bail!(
                "truncated or malformed: expected `{expected}`, but found {:?}",
                fields.join(" ")
            );
        }
    };
    let number = value.parse().ok().filter(|number: &f64| number.is_finite());
    Ok((row, column, number.with_context(|| format!("{value:?} is not a finite number"))?))
}
