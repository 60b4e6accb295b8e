//! Turns recipes into graphs, by hand and by capture, and leaves into stream work and updates.

use aqlgraph::{
    Buffer, Device, Event, Exec, Graph, Grid, Kernel, NodeId, Result, Shared, Stream, Workgroup,
};

use crate::common::Rng;
use crate::recipe::{EVENTS, Kind, LEN, Leaf, Mix, Nesting, Node, Recipe, decide, mix};

const STREAMS: usize = 3;

pub struct Builder {
    pub device: Device,
    pub streams: Vec<Stream>,
    pub events: Vec<Event>,
    mix: Kernel<Mix>,
    scatter: Kernel<(u32, &'static [u32], Shared<'static, u32>)>,
}

fn mix_group(group: &Workgroup, salt: u32, source: &[u32], target: &mut [u32]) {
    mix(salt, source, target, group.items().start);
}

fn mix_whole(salt: u32, source: &[u32], target: &mut [u32]) {
    mix(salt, source, target, 0);
}

fn scatter(group: &Workgroup, salt: u32, source: &[u32], target: Shared<u32>) {
    for &value in &source[group.items()] {
        target.fetch_add(value as usize % target.len(), salt);
    }
}

/// Graphs and streams take the same calls, but share no trait.
macro_rules! add_leaf {
    ($builder:expr, $to:expr, $leaf:expr, $buffers:expr, $finish:expr) => {{
        let Leaf { kind, salt, group_size, .. } = *$leaf;
        let (source, target) = (&$leaf.source.of($buffers), &$leaf.target.of($buffers));
        match kind {
            Kind::Kernel => {
                let args = (salt, source, target.chunks(group_size));
                $to.kernel(&$builder.mix, Grid::items(target.len(), group_size), args).map($finish)
            }
            Kind::Scatter => {
                let grid = Grid::items(source.len(), group_size);
                $to.kernel(&$builder.scatter, grid, (salt, source, target)).map($finish)
            }
            Kind::Task => $to.task("task", mix_whole, (salt, source, target.whole())).map($finish),
            Kind::Host => $to.host("host", mix_whole, (salt, source, target.whole())).map($finish),
            Kind::Fill => $to.fill(target, salt).map($finish),
            Kind::Copy => $to.copy(target, source).map($finish),
        }
    }};
}

impl Builder {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            streams: (0..STREAMS).map(|_| device.stream()).collect::<Result<_>>()?,
            events: (0..EVENTS).map(|_| device.event()).collect::<Result<_>>()?,
            mix: device.kernel("mix", mix_group)?,
            scatter: device.kernel("scatter", scatter)?,
        })
    }

    pub fn submit(&self, stream: &Stream, leaf: &Leaf, buffers: &[Buffer<u32>]) -> Result<()> {
        add_leaf!(self, stream, leaf, buffers, drop)
    }

    /// Gives the exec's node all of `leaf`'s arguments.
    pub fn set(&self, exec: &mut Exec, leaf: &mut Leaf, buffers: &[Buffer<u32>]) -> Result<()> {
        let (salt, group_size, id) = (leaf.salt, leaf.group_size, leaf.id.unwrap());
        let (source, target) = (&leaf.source.of(buffers), &leaf.target.of(buffers));
        match leaf.kind {
            Kind::Kernel => {
                let grid = Grid::items(target.len(), group_size);
                let args = (salt, source, target.chunks(group_size));
                leaf.typed = Some(exec.set_kernel(id, &self.mix, grid, args)?);
                Ok(())
            }
            Kind::Scatter => {
                let grid = Grid::items(source.len(), group_size);
                exec.set_kernel(id, &self.scatter, grid, (salt, source, target)).map(drop)
            }
            Kind::Task | Kind::Host if salt % 2 == 0 => {
                exec.set_function(id, mix_whole, (salt, source, target.whole())).map(drop)
            }
            Kind::Task | Kind::Host => {
                exec.set_args(leaf.typed.unwrap(), (salt, source, target.whole()))
            }
            Kind::Fill => exec.set_fill(id, target, salt),
            Kind::Copy => exec.set_copy(id, target, source),
        }
    }

    /// Every build of a recipe has the same shape. Its nodes keep their handles from the first.
    pub fn build(&self, recipe: &mut Recipe, outer: &[Buffer<u32>]) -> Result<Graph> {
        let (mut graph, rng) = (Graph::new(&self.device), &mut Rng::new(recipe.shape_seed));
        let scratch = (0..recipe.scratch_count).map(|_| graph.scratch(LEN));
        recipe.scratch = scratch.collect::<Result<_>>()?;
        let buffers = [outer, &recipe.scratch].concat();

        let is_leaf = |node: &&Node| matches!(node, Node::Leaf(_));
        let last_leaves = recipe.nodes.iter().rev().take_while(is_leaf).count();
        let by_hand = recipe.nodes.len() - if rng.one_in(2) { last_leaves } else { 0 };
        let mut ids = Vec::new();
        for node in &mut recipe.nodes[..by_hand] {
            let decoy = rng.one_in(8).then(|| graph.fill(&buffers[0], 0)).transpose()?;
            let id = self.add(&mut graph, node, &buffers)?;
            if !ids.is_empty() && rng.one_in(3) {
                graph.add_edge(*rng.pick(&ids), id)?;
            }
            if let Some(decoy) = decoy {
                graph.add_edge(decoy, id)?;
                graph.remove_node(decoy)?;
            }
            ids.push(id);
        }
        if by_hand < recipe.nodes.len() {
            self.streams[0].begin_capture_into(&graph, &ids[..ids.len().min(1)])?;
            ids.extend(self.capture(&recipe.nodes[by_hand..], &buffers, rng)?);
            graph = self.streams[0].end_capture()?;
        }
        for (node, new) in recipe.nodes.iter_mut().zip(ids) {
            match node {
                Node::Leaf(leaf) if leaf.id.is_none() => {
                    let typed = graph.kernel_node(new, &self.mix).or(graph.function_node(new));
                    (leaf.id, leaf.typed) = (Some(new), typed.ok());
                }
                Node::Nest { id: id @ None, .. } => *id = Some(new),
                _ => {}
            }
        }
        Ok(graph)
    }

    /// Spreads leaves over the streams, with random waits between those, and joins them all.
    fn capture(
        &self,
        leaves: &[Node],
        buffers: &[Buffer<u32>],
        rng: &mut Rng,
    ) -> Result<Vec<NodeId>> {
        let (event, origin, mut ids) = (self.device.event()?, &self.streams[0], Vec::new());
        let order =
            |a: &Stream, b: &Stream| a.record_event(&event).and_then(|()| b.wait_event(&event));
        self.streams[1..].iter().try_for_each(|side| order(origin, side))?;
        for node in leaves {
            let (Node::Leaf(leaf), stream) = (node, rng.pick(&self.streams)) else {
                unreachable!()
            };
            if rng.one_in(4) {
                order(rng.pick(&self.streams), stream)?;
            }
            self.submit(stream, leaf, buffers)?;
            ids.extend(stream.captured_nodes()?);
        }
        self.streams[1..].iter().try_for_each(|side| order(side, origin))?;
        Ok(ids)
    }

    fn add(&self, graph: &mut Graph, node: &mut Node, buffers: &[Buffer<u32>]) -> Result<NodeId> {
        let (nesting, decider, bodies) = match node {
            Node::Leaf(leaf) => return add_leaf!(self, graph, leaf, buffers, NodeId::from),
            Node::Record(event) => return graph.record_event(&self.events[*event]),
            Node::Wait(event) => return graph.wait_event(&self.events[*event]),
            Node::Empty => return graph.empty(),
            Node::Nest { nesting, decider, bodies, .. } => (*nesting, decider.of(buffers), bodies),
        };
        let bodies = bodies.iter_mut().map(|body| self.build(body, buffers));
        let mut bodies = bodies.collect::<Result<Vec<_>>>()?;
        // Its own, so that conditionals may overlap each other.
        let condition = self.device.zeros(1)?;
        if nesting != Nesting::Child {
            let store = |source: &[u32], condition: &mut [u32]| condition[0] = decide(source);
            graph.task("decide", store, (&decider, condition.whole()))?;
        }
        match nesting {
            Nesting::Child => graph.child(&bodies[0]),
            Nesting::If => graph.if_else(&condition, &bodies[0], &bodies[1]),
            Nesting::Switch => graph.switch(&condition, &bodies.iter().collect::<Vec<_>>()),
            Nesting::While => {
                let count_down = |left: &mut [u32]| left[0] -= 1;
                bodies[0].task("count down", count_down, (condition.whole(),))?;
                graph.while_loop(&condition, &bodies[0])
            }
        }
    }
}
