//! Whether ten times the work costs at most 15 times the time, for each operation of the Rust API.
//!
//! `cargo bench --bench growth [-- WORD]` runs the cases whose names have the word, and fails if
//! any is over the limit.

mod captures;
mod execs;
mod graphs;
mod memory;
mod streams;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use aqlgraph::{Buffer, Device, Graph, Grid, Kernel, KernelNode, Result, Stream, Workgroup};

const SIZES: [usize; 2] = [1000, 10_000];
const LIMIT: f64 = 15.0;
/// Each size is timed on new devices for about this long in all, and its median counts.
const BUDGET: Duration = Duration::from_millis(60);
const LEAST_SAMPLES: usize = 3;

const ONE: Grid = Grid::single();

type Add = (u32, &'static mut [u32]);

/// A name, and a function that does `rig.size` of something and returns the time of that part.
type Case = (&'static str, fn(&Rig) -> Result<Duration>);

struct Rig {
    size: usize,
    device: Device,
    stream: Stream,
    add: Kernel<Add>,
    /// `size` zeros.
    cells: Buffer<u32>,
}

impl Rig {
    fn new(size: usize) -> Result<Self> {
        let device = Device::cpu()?;
        let add = device.kernel("add", |_: &Workgroup, n: u32, cell: &mut [u32]| cell[0] += n)?;
        Ok(Self { size, stream: device.stream()?, add, cells: device.zeros(size)?, device })
    }

    fn cell(&self, nth: usize) -> Buffer<u32> {
        self.cells.slice(nth..=nth).expect("it is below the size")
    }

    fn graph(&self) -> Graph {
        Graph::new(&self.device)
    }

    fn many<T>(&self, make: impl FnMut(usize) -> Result<T>) -> Result<Vec<T>> {
        (0..self.size).map(make).collect()
    }

    fn each<T>(&self, mut body: impl FnMut(usize) -> Result<T>) -> Result<()> {
        (0..self.size).try_for_each(|nth| body(nth).map(|it| drop(std::hint::black_box(it))))
    }

    fn time_each<T>(&self, body: impl FnMut(usize) -> Result<T>) -> Result<Duration> {
        time(|| self.each(body))
    }

    /// A graph that adds 1 to each cell, by a kernel each.
    fn adders(&self) -> Result<(Graph, Vec<KernelNode<Add>>)> {
        let mut graph = self.graph();
        let nodes = self.many(|nth| graph.kernel(&self.add, ONE, (1, self.cell(nth).whole())))?;
        Ok((graph, nodes))
    }

    /// Checks that the cells add up to `each` for each of them.
    #[track_caller]
    fn check(&self, each: usize) -> Result<()> {
        assert_eq!(self.cells.with(|all| all.iter().sum::<u32>())? as usize, each * self.size);
        Ok(())
    }
}

fn time<T>(body: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let start = Instant::now();
    body().map(|result| (start.elapsed(), std::hint::black_box(result)).0)
}

fn median(case: fn(&Rig) -> Result<Duration>, size: usize) -> Result<Duration> {
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < LEAST_SAMPLES || start.elapsed() < BUDGET {
        samples.push(case(&Rig::new(size)?)?);
    }
    samples.sort_unstable();
    Ok(samples[samples.len() / 2])
}

fn main() -> Result<ExitCode> {
    let word = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    let groups = [
        ("graph", graphs::CASES),
        ("exec", execs::CASES),
        ("capture", captures::CASES),
        ("stream", streams::CASES),
        ("memory", memory::CASES),
    ];
    println!("{:<64} {:>9} {:>9} {:>6}", "N =", SIZES[0], SIZES[1], "ratio");
    let mut over = 0;
    for (group, cases) in groups {
        for (name, case) in cases.iter().map(|(name, case)| (format!("{group}: {name}"), *case)) {
            if name.contains(&word) {
                let (small, large) = (median(case, SIZES[0])?, median(case, SIZES[1])?);
                let ratio = large.as_secs_f64() / small.as_secs_f64();
                let verdict = if ratio > LIMIT { "  over the limit" } else { "" };
                println!("{name:<64} {small:>9.1?} {large:>9.1?} {ratio:>6.1}{verdict}");
                over += usize::from(ratio > LIMIT);
            }
        }
    }
    Ok(if over == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
