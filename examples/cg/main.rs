//! Solves A·x = A·1 by Jacobi-preconditioned conjugate gradients, in one launch.
//!
//! ```text
//! cargo run --release --example cg              # a Poisson problem on a 256 x 256 grid
//! cargo run --release --example cg -- FILE.mtx  # a Matrix Market file
//! ```
//!
//! The matrix should be symmetric and positive definite. The file may be `coordinate` or `array`,
//! `real` or `integer`, and `general` or `symmetric`. CRLF, tabs, blank lines and an upper-case
//! header are accepted. A file that is missing or malformed, a matrix that is not square or has a
//! zero on its diagonal, and a solve that does not converge each give one line on standard error
//! and exit status 1.

mod kernels;
mod market;
mod matrix;
mod solver;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use aqlgraph::Device;

use crate::kernels::Scalars;
use crate::matrix::{Matrix, System};
use crate::solver::Solve;

const USAGE: &str = "usage: cg [FILE.mtx]";
const TOLERANCE: f64 = 1e-8;
/// Exact arithmetic needs one iteration a row at most; rounding can multiply that.
const ITERATIONS_PER_ROW: u64 = 10;
/// The loop tests a residual that it updates, and rounding lets the true one drift from it.
const ALLOWED_DRIFT: f64 = 100.0;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("cg: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let system = match &Vec::from_iter(std::env::args_os().skip(1))[..] {
        [] => System::new(Matrix::poisson(256, 256))?,
        [flag] if flag == "-h" || flag == "--help" => {
            println!("{USAGE}");
            return Ok(());
        }
        [path] => {
            let path = Path::new(path);
            market::read(path).and_then(System::new).with_context(|| path.display().to_string())?
        }
        _ => bail!(USAGE),
    };
    let rows = system.b.len();
    let initial = Scalars::new(&system, TOLERANCE, ITERATIONS_PER_ROW * rows as u64);

    let device = Device::cpu()?;
    let solve = Solve::new(&device, &system, initial)?;
    let (exec, stream) = (solve.graph.instantiate()?, device.stream()?);
    let start = Instant::now();
    stream.run(&exec)?;
    let elapsed = start.elapsed();

    let iterations = solve.scalars.with(|scalars| scalars[0].iterations)?;
    let converged = solve.scalars.with(|scalars| scalars[0].residual <= TOLERANCE)?;
    let residual = solve.x.with(|x| true_residual(&system, x))?;
    ensure!(
        converged && residual <= ALLOWED_DRIFT * TOLERANCE,
        "did not converge: the residual is {residual:.3e} after {iterations} iterations; \
         is the matrix symmetric and positive definite?"
    );
    let plan = exec.plan()?;
    println!("rows: {rows}");
    println!("entries: {}", system.matrix.values.len());
    println!("iterations: {iterations}");
    println!("residual: {residual:.3e}");
    println!("time per iteration: {:.2} µs", elapsed.as_secs_f64() * 1e6 / iterations as f64);
    println!("nodes: {}", plan.node_count());
    println!("packets: {}", plan.packet_count());
    println!("barriers: {}", plan.barrier_count());
    Ok(())
}

/// ‖b − A·x‖₂ / ‖b‖₂, computed without the solver's kernels.
fn true_residual(system: &System, x: &[f64]) -> f64 {
    let product = system.matrix.rows().map(|row| row.map(|(column, a)| a * x[column]).sum::<f64>());
    let errors = product.zip(&system.b).map(|(ax, b)| b - ax);
    errors.fold(0.0, f64::hypot) / system.b.iter().copied().fold(0.0, f64::hypot)
}
