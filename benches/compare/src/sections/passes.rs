//! Several passes over the same data, which rayon must run one after another.

use std::sync::Arc;

use anyhow::Result;
use aqlgraph::{Buffer, Device, Exec, Graph, Grid, Stream, Window, Workgroup};
use rayon::prelude::*;

use crate::engines::OURS;
use crate::plot::Plot;
use crate::race::{Schedule, Timing};
use crate::table::{Table, figure, micros};
use crate::workload::{Workload, beside_rayon, compare_and_wipe, few_launches};

const NOTES: &str = "\
Median µs for all passes, by the size of one buffer. The stencil has five points and 16 passes. The
chain is eight element-wise kernels, in place or each into a new scratch buffer, where rayon swaps
two. Above 1 we are ahead.";

const STENCIL_PASSES: usize = 16;
const ROWS_IN_A_CHUNK: usize = 4;
const LINKS: u32 = 8;
const CHUNK: usize = 4096;

pub fn run(quick: bool, plot: &mut Plot) -> Result<()> {
    let headings = ["Work", OURS, "    rayon", "x rayon"];
    let mut table = Table::new("Passes over the same data", NOTES, 24, &headings)?;
    let schedule = |len| if len > 1 << 22 { few_launches(quick) } else { Schedule::new(quick) };
    let mut row = |name: &str, len: usize, [ours, rayon]: [Timing; 2]| {
        let case = format!("{name}, {} MiB", (4 * len) as f64 / f64::from(1 << 20));
        plot.add_program(&case, ours.median, rayon.median);
        table.row(&[
            case,
            micros(ours.median),
            format!("{} {:2}", micros(rayon.median), rayon.settings),
            figure(rayon.median / ours.median),
        ])
    };
    for side in [256, 1024, 4096] {
        row("stencil", side * side, stencil(side, schedule(side * side))?)?;
    }
    for len in [1 << 16, 1 << 20, 1 << 25] {
        row("chain in place", len, in_place(len, schedule(len))?)?;
    }
    for len in [1 << 20, 1 << 25] {
        row("chain by scratch", len, through_scratch(len, schedule(len))?)?;
    }
    Ok(())
}

struct Replayed<T> {
    stream: Stream,
    exec: Exec,
    result: Buffer<T>,
    expected: Arc<Vec<T>>,
}

impl<T: bytemuck::Pod + PartialEq + Default + Send + Sync> Workload for Replayed<T> {
    fn launch(&mut self) {
        self.stream.run(&self.exec).expect("no kernel fails");
    }

    fn is_right(&mut self) -> Result<bool> {
        Ok(self.result.with_mut(|result| compare_and_wipe(result, &self.expected))?)
    }
}

/// Passes from `input` to one buffer, and then back and forth between two.
struct Swapped<T, F> {
    input: Arc<[T]>,
    buffers: [Vec<T>; 2],
    passes: usize,
    pass: F,
    expected: Arc<Vec<T>>,
}

impl<T: Copy + Default, F: Fn(usize, &[T], &mut [T])> Swapped<T, F> {
    fn new(input: &Arc<[T]>, passes: usize, pass: F, expected: &Arc<Vec<T>>) -> Self {
        let buffers = [(); 2].map(|()| vec![T::default(); input.len()]);
        Self { input: Arc::clone(input), buffers, passes, pass, expected: Arc::clone(expected) }
    }

    fn run(&mut self) -> &mut Vec<T> {
        let [last, next] = &mut self.buffers;
        for pass in 0..self.passes {
            (self.pass)(pass, if pass == 0 { &self.input } else { last }, next);
            std::mem::swap(last, next);
        }
        last
    }
}

impl<T, F> Workload for Swapped<T, F>
where
    T: Copy + Default + PartialEq + Send + Sync,
    F: Fn(usize, &[T], &mut [T]) + Send,
{
    fn launch(&mut self) {
        self.run();
    }

    fn is_right(&mut self) -> Result<bool> {
        Ok(compare_and_wipe(&mut self.buffers[0], &self.expected))
    }
}

/// Writes the rows from `first` on. `row` gives one of the plate, whose edge stays as it is.
#[inline]
fn relax<'a>(side: usize, first: usize, row: impl Fn(usize) -> &'a [f32], out: &mut [f32]) {
    for (y, out) in (first..).zip(out.chunks_mut(side)) {
        if y == 0 || y + 1 == side {
            out.copy_from_slice(row(y));
        } else {
            relax_row([row(y - 1), row(y), row(y + 1)], out);
        }
    }
}

#[inline(never)]
fn relax_row([above, here, below]: [&[f32]; 3], out: &mut [f32]) {
    let last = out.len() - 1;
    (out[0], out[last]) = (here[0], here[last]);
    let around = above[1..].iter().zip(&below[1..]).zip(here.array_windows());
    for (out, ((above, below), [left, centre, right])) in out[1..last].iter_mut().zip(around) {
        *out = 0.2 * (above + below + left + right + centre);
    }
}

fn stencil(side: usize, schedule: Schedule) -> Result<[Timing; 2]> {
    let (len, chunk, mut rng) = (side * side, ROWS_IN_A_CHUNK * side, fastrand::Rng::with_seed(1));
    let input: Arc<[f32]> = (0..len).map(|_| rng.f32()).collect();
    let serial =
        |_, from: &[f32], to: &mut [f32]| relax(side, 0, |y| &from[y * side..][..side], to);
    let expected =
        Arc::new(Swapped::new(&input, STENCIL_PASSES, serial, &Arc::default()).run().clone());

    let device = Device::cpu()?;
    let step =
        device.kernel("relax", move |wg: &Workgroup, from: Window<f32>, to: &mut [f32]| {
            relax(side, wg.items().start, |y| &from[y * side..(y + 1) * side], to);
        })?;
    let (mut graph, mut last) = (Graph::new(&device), device.wrap(Arc::clone(&input))?);
    for next in [device.zeros(len)?, device.zeros(len)?].iter().cycle().take(STENCIL_PASSES) {
        let grid = Grid::items(side, ROWS_IN_A_CHUNK);
        graph.kernel(&step, grid, (last.windows(chunk, side), next.chunks(chunk)))?;
        last = next.clone();
    }
    let (stream, exec) = (device.stream()?, graph.instantiate()?);
    let ours = Replayed { stream, exec, result: last, expected: Arc::clone(&expected) };

    let parallel = move |_, from: &[f32], to: &mut [f32]| {
        to.par_chunks_mut(chunk).enumerate().for_each(|(nth, to)| {
            relax(side, nth * ROWS_IN_A_CHUNK, |y| &from[y * side..][..side], to);
        });
    };
    beside_rayon(ours, || Swapped::new(&input, STENCIL_PASSES, parallel, &expected), schedule)
}

/// One link of the chain. No two commute, so a wrong order shows.
fn link(nth: u32, x: u32) -> u32 {
    (x ^ (0x9e37 << nth)).wrapping_add(0x1234_5677 + nth)
}

#[inline(never)]
fn link_in_place(nth: u32, x: &mut [u32]) {
    x.iter_mut().for_each(|x| *x = link(nth, *x));
}

#[inline(never)]
fn link_into(nth: u32, from: &[u32], to: &mut [u32]) {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = link(nth, from));
}

/// Elements begin as their positions. One of each chunk is followed through all launches.
struct Followed(Vec<u32>);

impl Followed {
    const STRIDE: usize = CHUNK - 1;

    fn new(len: usize) -> Self {
        Self((0..len as u32).step_by(Self::STRIDE).collect())
    }

    fn agree_after(&mut self, launches: usize, all: &[u32]) -> bool {
        for nth in (0..launches).flat_map(|_| 0..LINKS) {
            link_in_place(nth, &mut self.0);
        }
        all.iter().step_by(Self::STRIDE).eq(&self.0)
    }
}

enum Elements {
    Ours(Stream, Box<Exec>, Buffer<u32>),
    Rayon(Vec<u32>),
}

struct InPlace {
    elements: Elements,
    followed: Followed,
    unchecked: usize,
}

impl Workload for InPlace {
    fn launch(&mut self) {
        self.unchecked += 1;
        match &mut self.elements {
            Elements::Ours(stream, exec, _) => stream.run(exec).expect("no kernel fails"),
            Elements::Rayon(all) => (0..LINKS)
                .for_each(|nth| all.par_chunks_mut(CHUNK).for_each(|x| link_in_place(nth, x))),
        }
    }

    fn is_right(&mut self) -> Result<bool> {
        let launches = std::mem::take(&mut self.unchecked);
        Ok(match &self.elements {
            Elements::Ours(.., all) => all.with(|all| self.followed.agree_after(launches, all))?,
            Elements::Rayon(all) => self.followed.agree_after(launches, all),
        })
    }
}

fn in_place(len: usize, schedule: Schedule) -> Result<[Timing; 2]> {
    let (device, positions) = (Device::cpu()?, || Vec::from_iter(0..len as u32));
    let step =
        device.kernel("link", |_: &Workgroup, nth: u32, x: &mut [u32]| link_in_place(nth, x))?;
    let (all, mut graph) = (device.adopt(positions())?, Graph::new(&device));
    for nth in 0..LINKS {
        graph.kernel(&step, Grid::items(len, CHUNK), (nth, all.chunks(CHUNK)))?;
    }
    let of = |elements| InPlace { elements, followed: Followed::new(len), unchecked: 0 };
    let ours = Elements::Ours(device.stream()?, Box::new(graph.instantiate()?), all);
    beside_rayon(of(ours), || of(Elements::Rayon(positions())), schedule)
}

fn through_scratch(len: usize, schedule: Schedule) -> Result<[Timing; 2]> {
    // The fills make branches, so the plan has trials too.
    let schedule = Schedule { warm_up: schedule.warm_up.max(36), ..schedule };
    let input: Arc<[u32]> = (0..len as u32).collect();
    let through_all = |&x: &u32| (0..LINKS).fold(x, |x, nth| link(nth, x));
    let expected = Arc::new(Vec::from_iter(input.iter().map(through_all)));

    let device = Device::cpu()?;
    let step = |wg: &Workgroup, nth: u32, from: Window<u32>, to: &mut [u32]| {
        link_into(nth, &from[wg.items()], to);
    };
    let step = device.kernel("link", step)?;
    let (mut graph, mut last) = (Graph::new(&device), device.wrap(Arc::clone(&input))?);
    for nth in 0..LINKS {
        let next = if nth + 1 < LINKS { graph.scratch(len)? } else { device.zeros(len)? };
        let args = (nth, last.windows(CHUNK, 0), next.chunks(CHUNK));
        graph.kernel(&step, Grid::items(len, CHUNK), args)?;
        last = next;
    }
    let (stream, exec) = (device.stream()?, graph.instantiate()?);
    let ours = Replayed { stream, exec, result: last, expected: Arc::clone(&expected) };

    let parallel = |nth: usize, from: &[u32], to: &mut [u32]| {
        let chunks = to.par_chunks_mut(CHUNK).zip(from.par_chunks(CHUNK));
        chunks.for_each(|(to, from)| link_into(nth as u32, from, to));
    };
    beside_rayon(ours, || Swapped::new(&input, LINKS as usize, parallel, &expected), schedule)
}
