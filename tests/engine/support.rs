//! Devices and small graphs that several topics use.

use aqlgraph::{Buffer, Config, Device, Graph, Grid, NodeId, Result, Workgroup};

use crate::common::within;

/// Runs a test body under a deadline that only a hang can miss.
#[track_caller]
pub fn test(body: impl FnOnce() -> Result<()> + Send + 'static) {
    within(120, body).unwrap();
}

/// A device whose size does not depend on the machine's.
pub fn device(workers: usize, indirect: bool) -> Result<Device> {
    Device::cpu_with(Config::new().workers(workers).indirect(indirect))
}

/// Adds one node for each element of `counts`, which adds one to it. They are independent.
pub fn add_counters(graph: &mut Graph, counts: &Buffer<u32>) -> Result<Vec<NodeId>> {
    let count = graph.device().kernel("count", |_: &Workgroup, n: &mut [u32]| n[0] += 1)?;
    let add = |n| Ok(graph.kernel(&count, Grid::single(), (counts.slice(n..=n)?.whole(),))?.id());
    (0..counts.len()).map(add).collect()
}

/// Adds a node that stores the sum of `parts` in `total`.
pub fn add_sum(graph: &mut Graph, parts: &Buffer<u32>, total: &Buffer<u32>) -> Result<NodeId> {
    let sum = |_: &Workgroup, parts: &[u32], total: &mut [u32]| total[0] = parts.iter().sum();
    let sum = graph.device().kernel("sum", sum)?;
    Ok(graph.kernel(&sum, Grid::single(), (parts, total.whole()))?.id())
}

/// `width` counters, and a node that adds them up in the buffer that is returned.
pub fn fan_in(device: &Device, width: usize) -> Result<(Graph, Buffer<u32>)> {
    let (mut graph, counts, total) = (Graph::new(device), device.zeros(width)?, device.zeros(1)?);
    add_counters(&mut graph, &counts)?;
    add_sum(&mut graph, &counts, &total)?;
    Ok((graph, total))
}
