//! An exec that stands in for a graph file: each task is a kernel that computes for its cost.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use aqlgraph::{Device, Exec, Graph, Grid, NodeId, Workgroup};
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::graph_file::{Task, TaskGraph};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A Standard Task Graph or Graphviz DOT file
    pub graph: PathBuf,
    /// Spread branches over N queues, at most GPU_MAX_HW_QUEUES; 0 means one for each branch
    /// [default: the engine chooses]
    #[arg(long, value_name = "N")]
    queues: Option<usize>,
}

pub struct StandIn {
    pub file: TaskGraph,
    pub exec: Exec,
}

impl StandIn {
    /// Each unit of cost takes `unit_nanos`.
    pub fn load(args: &Args, unit_nanos: u64) -> Result<Self> {
        let file = TaskGraph::load(&args.graph)?;
        if let Some(warning) = &file.warning {
            crate::warn(&format!("{}: {warning}", args.graph.display()));
        }
        let device = Device::cpu()?;
        let exec = instantiate(&device, &file, args, unit_nanos)
            .with_context(|| args.graph.display().to_string())?;
        Ok(Self { file, exec })
    }

    pub fn task(&self, node: NodeId) -> &Task {
        &self.file.tasks[node.index()]
    }

    /// The cost that no schedule on so many cores can beat.
    pub fn limit(&self, cores: usize) -> f64 {
        self.file.critical_path.max(self.file.total_cost() / cores as f64)
    }
}

fn instantiate(
    device: &Device,
    file: &TaskGraph,
    args: &Args,
    unit_nanos: u64,
) -> aqlgraph::Result<Exec> {
    let mut graph = Graph::new(device);
    graph.set_graph_name(&args.graph.file_name().unwrap_or_default().to_string_lossy());
    let mut kernels = HashMap::new();
    let mut nodes = Vec::with_capacity(file.tasks.len());
    for task in &file.tasks {
        let kernel = match kernels.entry(&task.name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(device.kernel(&task.name, compute)?),
        };
        let node =
            graph.kernel(kernel, Grid::single(), ((task.cost * unit_nanos as f64) as u64,))?;
        graph.set_cost(node, task.cost)?;
        nodes.push(node);
    }
    for &(from, to) in &file.edges {
        graph.add_edge(nodes[from], nodes[to])?;
    }
    args.queues.map_or_else(|| graph.instantiate(), |queues| graph.instantiate_with(queues))
}

/// Goes by the clock, because a fixed amount of arithmetic would drift with the processor's speed.
fn compute(_: &Workgroup, nanos: u64) {
    if nanos > 0 {
        let (start, mut value) = (Instant::now(), 1.0f64);
        while start.elapsed() < Duration::from_nanos(nanos) {
            value = black_box(1.0 + 1.0 / value);
        }
    }
}
