//! Sparse matrices, and the linear system that is solved for one.

use anyhow::{Result, bail, ensure};

/// A square matrix in compressed sparse rows.
pub struct Matrix {
    /// Where each row begins in `columns` and `values`, and where the last one ends.
    pub row_starts: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl Matrix {
    /// The five-point Laplacian of a grid whose boundary is held at zero.
    pub fn poisson(width: u32, height: u32) -> Self {
        let (mut row_starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in 0..width * height {
            let (x, y) = (row % width, row / width);
            let stencil = [
                (y > 0).then(|| (row - width, -1.0)),
                (x > 0).then(|| (row - 1, -1.0)),
                Some((row, 4.0)),
                (x + 1 < width).then_some((row + 1, -1.0)),
                (y + 1 < height).then_some((row + width, -1.0)),
            ];
            for (column, value) in stencil.into_iter().flatten() {
                columns.push(column);
                values.push(value);
            }
            row_starts.push(columns.len() as u32);
        }
        Self { row_starts, columns, values }
    }

    /// Each row's columns and values.
    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = (usize, f64)>> {
        self.row_starts.windows(2).map(|ends| {
            let entries = ends[0] as usize..ends[1] as usize;
            entries.map(|entry| (self.columns[entry] as usize, self.values[entry]))
        })
    }
}

/// A·x = b with b = A·1, so that the exact solution is all ones.
pub struct System {
    pub matrix: Matrix,
    pub b: Vec<f64>,
    /// The Jacobi preconditioner.
    pub inverse_diagonal: Vec<f64>,
}

impl System {
    pub fn new(matrix: Matrix) -> Result<Self> {
        let b: Vec<f64> = matrix.rows().map(|row| row.map(|(_, value)| value).sum()).collect();
        let mut inverse_diagonal = Vec::with_capacity(b.len());
        for (index, mut row) in matrix.rows().enumerate() {
            match row.find(|&(column, _)| column == index) {
                Some((_, value)) if value != 0.0 => inverse_diagonal.push(value.recip()),
                _ => bail!("row {} has a zero on the diagonal", index + 1),
            }
        }
        ensure!(b.iter().any(|&b| b != 0.0), "every row adds up to zero: the matrix is singular");
        let squares: f64 = b.iter().map(|b| b * b).sum();
        ensure!(squares.is_normal(), "the values are too large or too small to square; scale them");
        Ok(Self { matrix, b, inverse_diagonal })
    }
}
