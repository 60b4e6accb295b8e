//! The graph that the benchmarks share: trivial kernels, each after the one before.

use aqlgraph::{Buffer, Device, Exec, Graph, Grid, Kernel, KernelNode, Result, Stream, Workgroup};

/// Twice what an exec needs to settle on its plan.
const WARM_UP_LAUNCHES: usize = 64;

pub type Add = (u32, &'static mut [u32]);

fn add(_: &Workgroup, amount: u32, total: &mut [u32]) {
    total[0] = total[0].wrapping_add(amount);
}

pub struct Chain {
    pub device: Device,
    pub stream: Stream,
    pub add: Kernel<Add>,
    /// Every node writes this, which is what orders them.
    pub total: Buffer<u32>,
}

impl Chain {
    pub fn new() -> Result<Self> {
        let device = Device::cpu()?;
        let (stream, add, total) = (device.stream()?, device.kernel("add", add)?, device.zeros(1)?);
        Ok(Self { device, stream, add, total })
    }

    /// Returns the graph and its middle node.
    pub fn graph(&self, nodes: u32, amount: u32) -> Result<(Graph, KernelNode<Add>)> {
        let mut graph = Graph::new(&self.device);
        let add_node = |_| graph.kernel(&self.add, Grid::single(), (amount, self.total.whole()));
        let handles = (0..nodes).map(add_node).collect::<Result<Vec<_>>>()?;
        Ok((graph, handles[handles.len() / 2]))
    }

    /// An exec in steady replay.
    pub fn instantiate(&self, graph: &Graph) -> Result<Exec> {
        let exec = graph.instantiate()?;
        (0..WARM_UP_LAUNCHES).try_for_each(|_| self.stream.run(&exec))?;
        Ok(exec)
    }

    /// Panics unless one launch of `exec` adds `expected` to the total.
    pub fn check(&self, exec: &Exec, expected: u32) -> Result<()> {
        self.total.write(&[0])?;
        self.stream.run(exec)?;
        assert_eq!(self.total.to_vec()?, [expected]);
        Ok(())
    }
}
