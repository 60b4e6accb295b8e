//! aqlgraph with its default settings, timed by `Stream::run`.

use std::sync::Arc;

use aqlgraph::{Device, Exec, Graph, Grid, Result, Stream, Workgroup};

use super::{Engine, Turn};
use crate::work::{Body, Work};

pub struct Replay {
    stream: Stream,
    exec: Exec,
}

impl Replay {
    pub fn new(device: &Device, graph: &Graph) -> Result<Self> {
        Ok(Self { stream: device.stream()?, exec: graph.instantiate()? })
    }

    pub fn of_work(device: &Device, work: &Arc<Work>) -> Result<Self> {
        Self::new(device, &graph_of_work(device, work)?)
    }
}

/// The bodies write their results outside any buffer, as in the peers, so all edges are explicit.
pub fn graph_of_work(device: &Device, work: &Arc<Work>) -> Result<Graph> {
    let shared = work.clone();
    let kernel = match work.body {
        Body::Trivial => device.kernel("store", move |_: &Workgroup, node: u32| shared.store(node)),
        _ => device.kernel("compute", move |_: &Workgroup, node: u32| shared.compute(node)),
    }?;
    let mut graph = Graph::new(device);
    let mut nodes = Vec::with_capacity(work.dag.nodes as usize);
    for node in 0..work.dag.nodes {
        nodes.push(graph.kernel(&kernel, Grid::single(), (node,))?);
    }
    for edge in &work.dag.edges {
        graph.add_edge(nodes[edge.from as usize], nodes[edge.to as usize])?;
    }
    Ok(graph)
}

impl Engine for Replay {
    fn enter(&mut self, turn: Turn) {
        turn(&mut || self.stream.run(&self.exec).expect("no body fails"));
    }
}
