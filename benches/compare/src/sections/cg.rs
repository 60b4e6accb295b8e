//! The kernels of the `cg` example, run by aqlgraph, by a plain loop and by rayon.

#[path = "../../../../examples/cg/kernels.rs"]
mod kernels;
#[path = "../../../../examples/cg/matrix.rs"]
mod matrix;
#[path = "../../../../examples/cg/solver.rs"]
mod solver;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use aqlgraph::Device;
use rayon::ThreadPool;
use rayon::prelude::*;

use self::kernels::{CHUNK_ROWS, Scalars};
use self::matrix::{Matrix, System};
use self::solver::Solve;
use crate::engines::ours::Replay;
use crate::engines::{self, Contender, Engine, OURS, PLAIN, RAYON, Turn};
use crate::machine::Threads;
use crate::plot::Plot;
use crate::race::{Job, Schedule, race};
use crate::table::{Table, figure, micros};

const NOTES: &str = "\
Median µs an iteration on a 2-D Poisson problem, in solves cut off after a fixed number of them.
All three give the same bits. Above 1 we are ahead.";

/// Width and height of the grid, and iterations in one solve.
const CASES: [(u32, u32, u64); 3] = [(40, 25, 64), (400, 250, 16), (1000, 1000, 8)];

pub fn run(quick: bool, plot: &mut Plot) -> Result<()> {
    let headings = ["Rows", OURS, PLAIN, "   rayon", "x plain", "x rayon", "x best"];
    let mut table = Table::new("Conjugate gradients", NOTES, 7, &headings)?;
    for (width, height, iterations) in CASES {
        let system = Arc::new(System::new(Matrix::poisson(width, height))?);
        let start = Scalars::new(&system, 0.0, iterations);
        let mut reference = Vectors::new(&system, start);
        reference.solve_in_a_loop();

        let device = Device::cpu()?;
        let solve = Solve::new(&device, &system, start)?;
        let ours = Solver::Ours(Box::new(Replay::new(&device, &solve.graph)?), solve);
        let plain = Solver::Plain(Vectors::new(&system, start));
        let mut contenders = vec![
            Contender::new(OURS, "", Box::new(ours)),
            Contender::new(PLAIN, "", Box::new(plain)),
        ];
        for threads in Threads::choices() {
            let solver =
                Solver::Rayon(Vectors::new(&system, start), engines::rayon::pool(threads)?);
            contenders.push(Contender::new(RAYON, threads, Box::new(solver)));
        }
        // Loop passes count as launches when aqlgraph chooses its plan.
        let mut schedule = Schedule::new(quick);
        schedule.warm_up = schedule.warm_up.div_ceil(iterations as usize);
        schedule.fewest_samples = 2;
        let expected = Expected { x: reference.x, iterations };
        let names = [OURS, PLAIN, RAYON];
        let [ours, plain, rayon] = race(names, contenders, &expected, schedule)?;

        let [our_time, rayons] = [&ours, &rayon].map(|timing| timing.median / iterations as f64);
        plot.add_program(&format!("cg, {} rows", width * height), our_time, rayons);
        let per_iteration = |seconds| micros(seconds / iterations as f64);
        table.row(&[
            (width * height).to_string(),
            per_iteration(ours.median),
            per_iteration(plain.median),
            format!("{} {:2}", per_iteration(rayon.median), rayon.settings),
            figure(plain.median / ours.median),
            figure(rayon.median / ours.median),
            figure(plain.median.min(rayon.median) / ours.median),
        ])?;
    }
    Ok(())
}

enum Solver {
    Ours(Box<Replay>, Solve),
    Plain(Vectors),
    Rayon(Vectors, ThreadPool),
}

impl Engine for Solver {
    fn enter(&mut self, turn: Turn) {
        match self {
            Self::Ours(replay, _) => replay.enter(turn),
            Self::Plain(vectors) => turn(&mut || vectors.solve_in_a_loop()),
            Self::Rayon(vectors, pool) => pool.install(|| turn(&mut || vectors.solve_on_rayon())),
        }
    }
}

struct Expected {
    x: Vec<f64>,
    iterations: u64,
}

impl Job<Solver> for Expected {
    fn check(&self, solver: &mut Solver) -> Result<()> {
        let compare_and_wipe = |x: &mut [f64]| {
            let same = x == self.x;
            x.fill(f64::NAN);
            same
        };
        let same = match solver {
            Solver::Ours(_, solve) => {
                let iterations = solve.scalars.with(|scalars| scalars[0].iterations)?;
                ensure!(iterations == self.iterations, "the loop made {iterations} iterations");
                solve.x.with_mut(compare_and_wipe)?
            }
            Solver::Plain(vectors) | Solver::Rayon(vectors, _) => compare_and_wipe(&mut vectors.x),
        };
        ensure!(same, "the solution differs from a serial run's");
        Ok(())
    }
}

struct Vectors {
    system: Arc<System>,
    start: Scalars,
    x: Vec<f64>,
    r: Vec<f64>,
    p: Vec<f64>,
    q: Vec<f64>,
    curvatures: Vec<f64>,
    norms: Vec<[f64; 2]>,
}

fn rows_of(chunk: usize, values: &[f64]) -> Range<usize> {
    chunk * CHUNK_ROWS..chunk * CHUNK_ROWS + values.len()
}

/// Both solvers are this code: they differ only in the methods that cut a vector into chunks.
macro_rules! solve_with {
    ($name:ident, $chunks:ident) => {
        fn $name(&mut self) {
            let Self { system, start, x, r, p, q, curvatures, norms } = self;
            let (a, b, scale) = (&system.matrix, &system.b, &system.inverse_diagonal);
            let mut scalars = *start;
            let chunks =
                x.$chunks(CHUNK_ROWS).zip(r.$chunks(CHUNK_ROWS)).zip(p.$chunks(CHUNK_ROWS));
            chunks.enumerate().for_each(|(chunk, ((x, r), p))| {
                kernels::start(rows_of(chunk, x), b, scale, x, r, p);
            });
            loop {
                let chunks = q.$chunks(CHUNK_ROWS).zip(curvatures.$chunks(1));
                chunks.enumerate().for_each(|(chunk, (q, sum))| {
                    let rows = rows_of(chunk, q);
                    sum[0] = kernels::multiply(rows, &a.row_starts, &a.columns, &a.values, p, q);
                });
                kernels::choose_step(curvatures, &mut scalars);
                let chunks = x.$chunks(CHUNK_ROWS).zip(r.$chunks(CHUNK_ROWS)).zip(norms.$chunks(1));
                chunks.enumerate().for_each(|(chunk, ((x, r), sums))| {
                    sums[0] = kernels::take_step(rows_of(chunk, x), &scalars, p, q, scale, x, r);
                });
                let go_on = kernels::conclude(norms, &mut scalars);
                p.$chunks(CHUNK_ROWS).enumerate().for_each(|(chunk, p)| {
                    kernels::turn(rows_of(chunk, p), &scalars, r, scale, p);
                });
                if !go_on {
                    return;
                }
            }
        }
    };
}

impl Vectors {
    fn new(system: &Arc<System>, start: Scalars) -> Self {
        let rows = system.b.len();
        let [x, r, p, q] = [(); 4].map(|()| vec![0.0; rows]);
        let chunks = rows.div_ceil(CHUNK_ROWS);
        let (curvatures, norms) = (vec![0.0; chunks], vec![[0.0; 2]; chunks]);
        Self { system: system.clone(), start, x, r, p, q, curvatures, norms }
    }

    solve_with!(solve_in_a_loop, chunks_mut);
    solve_with!(solve_on_rayon, par_chunks_mut);
}
