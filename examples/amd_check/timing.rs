//! Times the GPU's side of some launches. The GPU is held until all their packets are in its queues,
//! so the host's side is not in the time.

use std::time::Duration;

use anyhow::Result;
use aqlgraph::{Config, Graph, Grid, Lanes, NodeId};

use super::gpu::Gpu;

const KERNELS: usize = 100;
const RUNS: usize = 5;

#[derive(Clone, Copy)]
enum Shape {
    Plain,
    /// So many chains, between one first and one last kernel.
    Graph {
        branches: usize,
    },
}

/// With the naps that each kernel takes.
const ROWS: [(&str, Shape, u64); 5] = [
    ("plain launches, empty", Shape::Plain, 0),
    ("a chain, empty", Shape::Graph { branches: 1 }, 0),
    ("a fork of 4, empty", Shape::Graph { branches: 4 }, 0),
    ("a chain, 5 naps each", Shape::Graph { branches: 1 }, 5),
    ("a fork of 4, 5 naps each", Shape::Graph { branches: 4 }, 5),
];

fn fork(gpu: &Gpu, branches: usize, naps: u64) -> Result<Graph> {
    let (nap, mut graph) = (gpu.plain("nap")?, Graph::new(&gpu.device));
    let mut add = |after: &[NodeId]| {
        let node = graph.kernel(&nap, Grid::single(), (naps,))?;
        after.iter().try_for_each(|&before| graph.add_edge(before, node))?;
        anyhow::Ok(NodeId::from(node))
    };
    let mut ends = vec![add(&[])?; branches];
    for branch in (0..branches).cycle().take(KERNELS - 2) {
        ends[branch] = add(&[ends[branch]])?;
    }
    add(&ends)?;
    Ok(graph)
}

fn median(gpu: &Gpu, shape: Shape, naps: u64) -> Result<Duration> {
    let exec = match shape {
        Shape::Graph { branches } => {
            Some(fork(gpu, branches, naps)?.instantiate_with(Lanes::AtMost(gpu.device.workers()))?)
        }
        Shape::Plain => None,
    };
    let (nap, start, end) = (gpu.plain("nap")?, gpu.device.event()?, gpu.device.event()?);
    let time = |_| {
        let gate = gpu.hold(&gpu.stream)?;
        gpu.stream.record_event(&start)?;
        match &exec {
            Some(exec) => gpu.stream.launch(exec).map(drop)?,
            None => {
                (0..KERNELS).try_for_each(|_| gpu.stream.kernel(&nap, Grid::single(), (naps,)))?
            }
        }
        gpu.stream.record_event(&end)?;
        gate.set();
        end.wait()?;
        Ok(end.elapsed_since(&start)?)
    };
    let mut times = (0..RUNS).map(time).collect::<Result<Vec<_>>>()?;
    times.sort_unstable();
    Ok(times[RUNS / 2])
}

pub fn table(gpu: &Gpu) -> Result<String> {
    let devices = [gpu.reopen(Config::new().queues(1))?, gpu.reopen(Config::new().queues(4))?];
    let mut table = format!("{:<40}", format!("us for {KERNELS} kernels, median of {RUNS}"));
    for gpu in &devices {
        table += &format!("{:>12}", format!("queues: {}", gpu.device.workers()));
    }
    for (name, shape, naps) in ROWS {
        table += &format!("\n{name:<40}");
        for gpu in &devices {
            table += &format!("{:>12.1}", median(gpu, shape, naps)?.as_secs_f64() * 1e6);
        }
    }
    Ok(table)
}
