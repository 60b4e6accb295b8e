//! A tiled Cholesky factorisation, in place in a row-major matrix.

use std::sync::Arc;

use anyhow::{Result, ensure};
use aqlgraph::{Buffer, Device, Exec, Graph, Stream, Tile, TileMut};
use rayon::prelude::*;

use crate::engines::OURS;
use crate::plot::Plot;
use crate::race::Schedule;
use crate::table::{Table, figure, micros};
use crate::workload::{Workload, beside_rayon, compare_and_wipe};

const NOTES: &str = "\
Median µs to copy a matrix and factor the copy, in tiles of 64. We have a node for each step on a
tile; rayon has a parallel loop over the tiles of each phase. Above 1 we are ahead.";

const SIDE: usize = 64;

pub fn run(quick: bool, plot: &mut Plot) -> Result<()> {
    let mut table = Table::new("Cholesky", NOTES, 5, &["Rows", OURS, "   rayon", "x rayon"])?;
    for rows in [512, 1024] {
        let mut rng = fastrand::Rng::with_seed(1);
        let element = |at| if at % (rows + 1) == 0 { rows as f64 } else { rng.f64() - 0.5 };
        let input: Arc<[f64]> = (0..rows * rows).map(element).collect();
        let on_rayon = |expected: &Arc<Vec<f64>>| {
            let (input, expected) = (Arc::clone(&input), Arc::clone(expected));
            OnRayon { rows, matrix: vec![0.0; input.len()], input, expected }
        };
        let mut reference = on_rayon(&Arc::default());
        rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(|| reference.launch());
        check_last_row(rows, &input, &reference.matrix)?;
        let expected = Arc::new(reference.matrix);

        let ours = Replayed::new(rows, &input, &expected)?;
        let schedule = Schedule { warm_up: 32, fewest_samples: 3, ..Schedule::new(quick) };
        let [ours, rayon] = beside_rayon(ours, || on_rayon(&expected), schedule)?;
        plot.add_program(&format!("Cholesky, {rows}"), ours.median, rayon.median);
        table.row(&[
            rows.to_string(),
            micros(ours.median),
            format!("{} {:2}", micros(rayon.median), rayon.settings),
            figure(rayon.median / ours.median),
        ])?;
    }
    Ok(())
}

/// The last row of L·Lᵀ depends on all of L.
fn check_last_row(rows: usize, input: &[f64], factor: &[f64]) -> Result<()> {
    let last = (rows - 1) * rows;
    for j in 0..rows {
        let product = dot(&factor[last..][..=j], &factor[j * rows..][..=j]);
        ensure!((product - input[last + j]).abs() < 1e-9, "the reference is no factorisation");
    }
    Ok(())
}

/// A tile's rows. All the kernels take these, so both engines run the same machine code.
type Rows<'a> = [&'a [f64]; SIDE];
type RowsMut<'a> = &'a mut dyn FnMut(usize, &mut dyn FnMut(&mut [f64]));

fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, last_a), (b, last_b)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..sums.len()).for_each(|i| sums[i] += a[i] * b[i]);
    }
    let [s0, s1, s2, s3, s4, s5, s6, s7] = sums;
    let rest = last_a.iter().zip(last_b).map(|(a, b)| a * b).sum::<f64>();
    ((s0 + s2) + (s4 + s6)) + ((s1 + s3) + (s5 + s7)) + rest
}

/// Replaces the lower triangle of a diagonal tile by its factor.
#[inline(never)]
fn factor(with_row: RowsMut) {
    let mut done = vec![[0.0; SIDE]; SIDE];
    for i in 0..SIDE {
        with_row(i, &mut |row| {
            (0..i).for_each(|j| row[j] = (row[j] - dot(&row[..j], &done[j][..j])) / done[j][j]);
            row[i] = (row[i] - dot(&row[..i], &row[..i])).sqrt();
            done[i].copy_from_slice(row);
        });
    }
}

/// tile = tile·diagonal⁻ᵀ
#[inline(never)]
fn solve(diagonal: &Rows, with_row: RowsMut) {
    for i in 0..SIDE {
        with_row(i, &mut |row| {
            for (j, known) in diagonal.iter().enumerate() {
                row[j] = (row[j] - dot(&row[..j], &known[..j])) / known[j];
            }
        });
    }
}

/// tile -= a·bᵀ
#[inline(never)]
fn update(a: &Rows, b: &Rows, with_row: RowsMut) {
    for (i, a) in a.iter().enumerate() {
        with_row(i, &mut |row| {
            row.iter_mut().zip(b).for_each(|(out, b)| *out -= dot(&a[..SIDE], &b[..SIDE]));
        });
    }
}

struct Replayed {
    stream: Stream,
    exec: Exec,
    result: Buffer<f64>,
    expected: Arc<Vec<f64>>,
}

fn rows_of<'a>(tile: Tile<'a, f64>) -> Rows<'a> {
    std::array::from_fn(|row| tile.row(row))
}

impl Replayed {
    fn new(rows: usize, input: &Arc<[f64]>, expected: &Arc<Vec<f64>>) -> Result<Self> {
        let factor = |mut out: TileMut<f64>| factor(&mut |i, edit| edit(out.row_mut(i)));
        let solve = |diagonal: Tile<f64>, mut out: TileMut<f64>| {
            solve(&rows_of(diagonal), &mut |i, edit| edit(out.row_mut(i)));
        };
        let update = |a: Tile<f64>, b: Tile<f64>, mut out: TileMut<f64>| {
            update(&rows_of(a), &rows_of(b), &mut |i, edit| edit(out.row_mut(i)));
        };
        let device = Device::cpu()?;
        let (result, mut graph) = (device.adopt(vec![0.0; input.len()])?, Graph::new(&device));
        graph.copy(&result, &device.wrap(Arc::clone(input))?)?;
        let (matrix, count) = (result.matrix(rows, rows)?, rows / SIDE);
        let tile =
            |i: usize, j: usize| matrix.block(i * SIDE..(i + 1) * SIDE, j * SIDE..(j + 1) * SIDE);
        for k in 0..count {
            graph.task("factor", factor, (tile(k, k)?.whole(),))?;
            for i in k + 1..count {
                graph.task("solve", solve, (&tile(k, k)?, tile(i, k)?.whole()))?;
            }
            for (i, j) in trailing(k, count) {
                graph.task("update", update, (&tile(i, k)?, &tile(j, k)?, tile(i, j)?.whole()))?;
            }
        }
        let (stream, exec) = (device.stream()?, graph.instantiate()?);
        Ok(Self { stream, exec, result, expected: Arc::clone(expected) })
    }
}

/// The tiles that step `k` updates.
fn trailing(k: usize, count: usize) -> Vec<(usize, usize)> {
    (k + 1..count).flat_map(|i| (k + 1..=i).map(move |j| (i, j))).collect()
}

impl Workload for Replayed {
    fn launch(&mut self) {
        self.stream.run(&self.exec).expect("no task fails");
    }

    fn is_right(&mut self) -> Result<bool> {
        Ok(self.result.with_mut(|result| compare_and_wipe(result, &self.expected))?)
    }
}

struct OnRayon {
    rows: usize,
    input: Arc<[f64]>,
    matrix: Vec<f64>,
    expected: Arc<Vec<f64>>,
}

impl Workload for OnRayon {
    fn launch(&mut self) {
        let (rows, count) = (self.rows, self.rows / SIDE);
        let chunks =
            self.matrix.par_chunks_mut(SIDE * rows).zip(self.input.par_chunks(SIDE * rows));
        chunks.for_each(|(to, from)| to.copy_from_slice(from));
        let base = self.matrix.as_mut_ptr().expose_provenance();
        let row = move |i: usize, j: usize, row: usize| {
            let first = std::ptr::with_exposed_provenance_mut::<f64>(base);
            std::ptr::slice_from_raw_parts_mut(
                first.wrapping_add((i * SIDE + row) * rows + j * SIDE),
                SIDE,
            )
        };
        // SAFETY: the tiles are in the matrix. No phase writes one that it reads.
        let read = |i, j| -> Rows { std::array::from_fn(|nth| unsafe { &*row(i, j, nth) }) };
        let write = |i, j| {
            // SAFETY: the tile is in the matrix, and only one call in a phase uses it.
            move |nth, edit: &mut dyn FnMut(&mut [f64])| edit(unsafe { &mut *row(i, j, nth) })
        };
        for k in 0..count {
            factor(&mut write(k, k));
            (k + 1..count)
                .into_par_iter()
                .with_max_len(1)
                .for_each(|i| solve(&read(k, k), &mut write(i, k)));
            let tiles = trailing(k, count).into_par_iter().with_max_len(1);
            tiles.for_each(|(i, j)| update(&read(i, k), &read(j, k), &mut write(i, j)));
        }
    }

    fn is_right(&mut self) -> Result<bool> {
        Ok(compare_and_wipe(&mut self.matrix, &self.expected))
    }
}
