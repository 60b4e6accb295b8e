//! The graphs' shapes. Every edge points from a lower node to a higher one.

use clap::ValueEnum;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
}

/// A graph whose edges are sorted by their target.
pub struct Dag {
    pub nodes: u32,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Shape {
    Single,
    Chain10,
    Chain100,
    Chain1000,
    Fan,
    Diamonds,
    Wavefront,
    Layered,
    Dense,
}

impl Shape {
    pub fn dag(self) -> Dag {
        match self {
            Self::Single => Dag::chain(1),
            Self::Chain10 => Dag::chain(10),
            Self::Chain100 => Dag::chain(100),
            Self::Chain1000 => Dag::chain(1000),
            Self::Fan => Dag::fan(66),
            Self::Diamonds => Dag::diamonds(100),
            Self::Wavefront => Dag::wavefront(32),
            Self::Layered => Dag::layers(20, 8, 2),
            Self::Dense => Dag::layers(16, 8, 8),
        }
    }
}

impl Dag {
    fn from_predecessors<I>(nodes: u32, predecessors: impl Fn(u32) -> I) -> Self
    where
        I: IntoIterator<Item = u32>,
    {
        let edges_into = |to| predecessors(to).into_iter().map(move |from| Edge { from, to });
        let edges = (0..nodes).flat_map(edges_into).collect();
        Self { nodes, edges }
    }

    pub fn chain(nodes: u32) -> Self {
        Self::from_predecessors(nodes, |node| node.checked_sub(1))
    }

    /// One root, one sink, and all other nodes side by side between them.
    pub fn fan(nodes: u32) -> Self {
        Self::from_predecessors(nodes, |node| match node {
            0 => 0..0,
            _ if node == nodes - 1 => 1..node,
            _ => 0..1,
        })
    }

    fn diamonds(count: u32) -> Self {
        Self::from_predecessors(3 * count + 1, |node| match node % 3 {
            0 => node.saturating_sub(2)..node,
            branch => node - branch..node - branch + 1,
        })
    }

    pub fn wavefront(side: u32) -> Self {
        Self::from_predecessors(side * side, |node| {
            let left = (node % side > 0).then(|| node - 1);
            node.checked_sub(side).into_iter().chain(left)
        })
    }

    /// Node `i` of a layer follows `inputs` nodes of the layer before, from `i` on, wrapping.
    fn layers(depth: u32, width: u32, inputs: u32) -> Self {
        Self::from_predecessors(depth * width, |node| {
            let layer = node / width;
            let inputs = if layer == 0 { 0 } else { inputs };
            (0..inputs).map(move |input| (layer - 1) * width + (node + input) % width)
        })
    }

    pub fn predecessors(&self, node: u32) -> impl Iterator<Item = u32> {
        let first = self.edges.partition_point(|edge| edge.to < node);
        let edges = self.edges[first..].iter();
        edges.map_while(move |edge| (edge.to == node).then_some(edge.from))
    }

    /// The cost of the dearest path.
    pub fn critical_path(&self, costs: &[u32]) -> u64 {
        let mut finish = Vec::with_capacity(costs.len());
        for (node, &cost) in (0..).zip(costs) {
            let ready = self.predecessors(node).map(|from| finish[from as usize]);
            finish.push(ready.max().unwrap_or(0) + u64::from(cost));
        }
        finish.into_iter().max().unwrap_or(0)
    }
}
