//! Time and memory to build very large graphs. Each figure comes from a fresh process, since an
//! allocator that has been used before needs neither new pages nor a new peak.

use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use aqlgraph::{Device, Graph, Grid, Workgroup};
use clap::{Args, ValueEnum};

use crate::engines::ours::{Replay, graph_of_work};
use crate::engines::{Engine, OURS, TASKFLOW, cpp};
use crate::machine::{self, Threads};
use crate::race::{Job, median};
use crate::shape::Dag;
use crate::table::{Table, figure, label};
use crate::work::{Body, Work};

const NOTES: &str = "\
Median ms to build and instantiate, and for Taskflow to build (a chain, for one-buffer). Bytes are
the growth of peak resident memory a node, by then and after 40 launches, by when aqlgraph has
chosen its plan. The last column is the time for a million nodes over that for 100,000.";

const SETTLING_LAUNCHES: u32 = 40;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum LargeShape {
    Chain,
    Fan,
    Wavefront,
    /// No explicit edges: all nodes write one buffer.
    OneBuffer,
}

/// The hidden options with which this program runs itself.
#[derive(Args)]
pub struct Probe {
    #[arg(long, hide = true)]
    probe_shape: Option<LargeShape>,
    #[arg(long, hide = true, default_value_t = 0)]
    probe_nodes: u32,
    #[arg(long, hide = true, default_value_t = 1)]
    probe_launches: u32,
    #[arg(long, hide = true, default_value = OURS)]
    probe_engine: String,
}

/// Seconds, and peak bytes after building and after launching, each for one node.
type Cost = [f64; 3];

pub fn run(quick: bool) -> Result<()> {
    let headings = [
        "Shape",
        OURS,
        TASKFLOW,
        "Over Taskflow",
        "Our bytes",
        "After launches",
        "Taskflow's bytes",
        "Ten times the nodes",
    ];
    let mut table = Table::new("A million nodes", NOTES, 10, &headings)?;
    for &shape in LargeShape::value_variants() {
        let mut rounds = Vec::new();
        for round in 0..if quick { 1 } else { 3 } {
            let launches = if round == 0 { SETTLING_LAUNCHES } else { 1 };
            rounds.push([
                spawn(OURS, shape, 1_000_000, launches)?,
                spawn(TASKFLOW, shape, 1_000_000, 1)?,
                spawn(OURS, shape, 100_000, 1)?,
            ]);
        }
        let typical = |probe: usize, field: usize| median(rounds.iter().map(|r| r[probe][field]));
        let [ours, taskflow, tenth] = [0, 1, 2].map(|probe| typical(probe, 0));
        let [[_, _, settled_bytes], ..] = rounds[0];
        let figures = [
            ours * 1e9,
            taskflow * 1e9,
            ours / taskflow,
            typical(0, 1),
            settled_bytes,
            typical(1, 1),
            10.0 * ours / tenth,
        ];
        table.row(&[&[label(&shape)][..], &figures.map(figure)].concat())?;
    }
    Ok(())
}

fn spawn(engine: &str, shape: LargeShape, nodes: u32, launches: u32) -> Result<Cost> {
    let output = Command::new(std::env::current_exe()?)
        .arg(format!("--probe-engine={engine}"))
        .arg(format!("--probe-shape={}", label(&shape)))
        .arg(format!("--probe-nodes={nodes}"))
        .arg(format!("--probe-launches={launches}"))
        .output()?;
    let (status, errors) = (output.status, String::from_utf8_lossy(&output.stderr));
    ensure!(status.success(), "{engine}, {}, {nodes} nodes: {status}: {errors}", label(&shape));
    let fields = str::from_utf8(&output.stdout)?.split_whitespace().map(str::parse);
    fields.collect::<Result<Vec<f64>, _>>()?.try_into().ok().context("a probe prints three figures")
}

impl Probe {
    pub fn run_if_asked(&self) -> Option<Result<()>> {
        self.probe_shape.map(|shape| self.run(shape))
    }

    fn run(&self, shape: LargeShape) -> Result<()> {
        let dag = match shape {
            LargeShape::Chain | LargeShape::OneBuffer => Dag::chain(self.probe_nodes),
            LargeShape::Fan => Dag::fan(self.probe_nodes),
            LargeShape::Wavefront => Dag::wavefront(self.probe_nodes.isqrt()),
        };
        let work = Arc::new(Work::new(dag, Body::Trivial));
        // Touches the results now, so that their pages do not count as the engine's.
        Job::<()>::reset(&*work, 1);
        if self.probe_engine == TASKFLOW {
            let executor = cpp::Taskflow::new(Threads::ONE);
            self.measure(work.dag.nodes, || Ok((executor.with_graph(&work), ())))?;
            return work.check(&mut ());
        }
        let device = Device::cpu()?;
        if shape == LargeShape::OneBuffer {
            return self.measure_one_buffer(&device);
        }
        self.measure(work.dag.nodes, || {
            let graph = graph_of_work(&device, &work)?;
            Ok((Replay::new(&device, &graph)?, graph))
        })?;
        work.check(&mut ())
    }

    fn measure_one_buffer(&self, device: &Device) -> Result<()> {
        let count = device.zeros::<u32>(1)?;
        let increment = device.kernel("increment", |_: &Workgroup, n: &mut [u32]| n[0] += 1)?;
        self.measure(self.probe_nodes, || {
            let mut graph = Graph::new(device);
            for _ in 0..self.probe_nodes {
                graph.kernel(&increment, Grid::single(), (count.whole(),))?;
            }
            Ok((Replay::new(device, &graph)?, graph))
        })?;
        let (found, expected) = (count.to_vec()?[0], self.probe_nodes * self.probe_launches);
        ensure!(found == expected, "the nodes counted to {found}, not {expected}");
        Ok(())
    }

    /// Prints the `Cost`. `build` also returns its graph, since no engine is timed freeing one.
    fn measure<E: Engine, G>(
        &self,
        nodes: u32,
        build: impl FnOnce() -> Result<(E, G)>,
    ) -> Result<()> {
        let (before, start) = (machine::resident_bytes()?, Instant::now());
        let (mut engine, _graph) = build()?;
        let (time, built) = (start.elapsed().as_secs_f64(), machine::peak_resident_bytes()?);
        engine.enter(&mut |launch| (0..self.probe_launches).for_each(|_| launch()));
        let cost: Cost = [time, built - before, machine::peak_resident_bytes()? - before];
        cost.iter().for_each(|total| println!("{}", total / f64::from(nodes)));
        Ok(())
    }
}
