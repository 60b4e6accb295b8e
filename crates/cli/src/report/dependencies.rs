//! Which of a launch's records had to wait for which.

use crate::trace::{Graph, Record};

/// An acyclic graph, whose vertices come after their predecessors. Each is a record, or a *joint*
/// that only passes order on.
#[derive(Default)]
pub struct Dependencies {
    /// Each vertex's place among the launch's records.
    pub records: Vec<Option<usize>>,
    predecessors: Vec<u32>,
    /// Where each vertex's predecessors end.
    ends: Vec<usize>,
}

impl Dependencies {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn of(&self, vertex: usize) -> impl Iterator<Item = usize> {
        let start = vertex.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.predecessors[start..self.ends[vertex]].iter().map(|&vertex| vertex as usize)
    }

    /// The longest chain by the records' durations, as places among them.
    pub fn critical_path(&self, records: &[Record]) -> Vec<usize> {
        let mut lengths: Vec<u64> = Vec::with_capacity(self.len());
        let longest = |vertices: &mut dyn Iterator<Item = usize>, lengths: &[u64]| {
            vertices.max_by_key(|&vertex| (lengths[vertex], vertex))
        };
        for (vertex, record) in self.records.iter().enumerate() {
            let before = self.of(vertex).map(|before| lengths[before]).max().unwrap_or(0);
            lengths.push(before.saturating_add(record.map_or(0, |it| records[it].duration())));
        }
        let last = longest(&mut (0..self.len()), &lengths);
        let chain = std::iter::successors(last, |&it| longest(&mut self.of(it), &lengths));
        let mut path: Vec<usize> = chain.filter_map(|vertex| self.records[vertex]).collect();
        path.reverse();
        path
    }

    fn push(&mut self, record: Option<usize>, predecessors: impl IntoIterator<Item = u32>) -> u32 {
        self.predecessors.extend(predecessors);
        self.ends.push(self.predecessors.len());
        self.records.push(record);
        self.len() as u32 - 1
    }
}

/// A node, in the launch that is being unrolled.
#[derive(Clone, Copy, Default)]
struct Node {
    launch: u64,
    runs: u32,
    has_run: bool,
    /// Its latest record. If it has none, what it passed on in the pass `pass`.
    vertex: Option<u32>,
    pass: u64,
}

/// What a conditional node holds, in the launch that is being unrolled.
#[derive(Clone, Default)]
struct Body {
    launch: u64,
    /// The joint that its latest pass began with, unless that is its first.
    pass_start: Option<u32>,
    /// That joint, and the records inside it since.
    in_pass: Vec<u32>,
    /// How many vertices there were when something that follows it began.
    left_at: Option<u32>,
}

/// Unrolls a graph's loops over the records of its launches. It keeps its tables between launches,
/// so that each costs what it ran, whatever the graph's size.
pub struct Unroller<'a> {
    graph: &'a Graph,
    /// The innermost body around each node, and around each body.
    node_bodies: Vec<Option<usize>>,
    parents: Vec<Option<usize>>,
    nodes: Vec<Node>,
    bodies: Vec<Body>,
    launch: u64,
    pass: u64,
    /// A graph's edges are in the trace once, but are followed in each pass of each launch.
    steps_left: usize,
    unrolled: Dependencies,
}

impl<'a> Unroller<'a> {
    pub fn new(graph: &'a Graph, steps: usize) -> Self {
        let ranges = graph.bodies.as_deref().unwrap_or_default();
        // A trace that lists no bodies gets one, of the nodes that ran more than once.
        let mut parents = vec![None; ranges.len().max(1)];
        let mut unopened = ranges.iter().enumerate().peekable();
        let mut open: Vec<usize> = Vec::new();
        let innermost = |node: u32| {
            while open.pop_if(|&mut body| ranges[body][1] <= node).is_some() {}
            while let Some((body, &[_, end])) = unopened.next_if(|(_, range)| range[0] <= node) {
                parents[body] = open.last().copied();
                open.extend((end > node).then_some(body));
            }
            open.last().copied()
        };
        Self {
            graph,
            node_bodies: (0..graph.predecessors.len() as u32).map(innermost).collect(),
            nodes: vec![Node::default(); graph.predecessors.len()],
            bodies: vec![Body::default(); parents.len()],
            parents,
            launch: 0,
            pass: 0,
            steps_left: steps,
            unrolled: Dependencies::default(),
        }
    }

    /// `records` are one launch's, in order of start. Gives nothing once its steps are used up.
    pub fn unroll(&mut self, records: &[Record]) -> Option<Dependencies> {
        self.launch += 1;
        self.pass += 1;
        self.unrolled = Dependencies::default();
        let count = self.nodes.len();
        let known = |record: &Record| Some(record.node as usize).filter(|&node| node < count);
        for node in records.iter().filter_map(known) {
            self.node(node).runs += 1;
        }
        let (mut around, mut predecessors) = (Vec::new(), Vec::new());
        for (place, record) in records.iter().enumerate() {
            let Some(node) = known(record) else { continue };
            let innermost = match self.graph.bodies {
                Some(_) => self.node_bodies[node],
                None => (self.nodes[node].runs > 1).then_some(0),
            };
            around.clear();
            around.extend(std::iter::successors(innermost, |&body| self.parents[body]));
            self.steps_left = self.steps_left.checked_sub(around.len())?;

            predecessors.extend(self.pass_start(node, &around));
            self.find_predecessors(node, &mut predecessors)?;
            let vertex = self.unrolled.push(Some(place), predecessors.drain(..));
            around.iter().for_each(|&body| self.bodies[body].in_pass.push(vertex));
            self.nodes[node].has_run = true;
            self.nodes[node].vertex = Some(vertex);
        }
        Some(std::mem::take(&mut self.unrolled))
    }

    /// The joint that begins the pass in which `node` now runs, inside the bodies `around` it.
    ///
    /// A trace does not mark passes. A new one shows when a node runs again, or when one runs in a
    /// body that has been left, which only a loop around that body can bring about.
    fn pass_start(&mut self, node: usize, around: &[usize]) -> Option<u32> {
        let start = around.iter().filter_map(|&body| self.body(body).pass_start).max();
        let Node { has_run, vertex, .. } = self.nodes[node];
        let repeated = match around.iter().rposition(|&body| self.bodies[body].left_at > start) {
            Some(left) => around.get(left + 1).or(around.last()),
            None => around.first().filter(|_| has_run && vertex > start),
        };
        let Some(&repeated) = repeated else { return start };
        let body = &mut self.bodies[repeated];
        body.pass_start = Some(self.unrolled.push(None, body.in_pass.drain(..)));
        body.in_pass.extend(body.pass_start);
        self.pass += 1;
        body.pass_start
    }

    /// Adds what `node` depends on to `found`. Order holds through nodes that left no record: empty,
    /// disabled and skipped ones.
    fn find_predecessors(&mut self, node: usize, found: &mut Vec<u32>) -> Option<()> {
        let (graph, pass) = (self.graph, self.pass);
        let mut callers = Vec::new();
        let (mut node, mut next, mut first_found) = (node, 0, 0);
        loop {
            self.steps_left = self.steps_left.checked_sub(1)?;
            if let Some(&before) = graph.predecessors[node].get(next) {
                next += 1;
                let state = self.node(before as usize);
                if state.has_run || state.pass == pass {
                    found.extend(state.vertex);
                } else {
                    (state.pass, state.vertex) = (pass, None);
                    callers.push((node, next, first_found));
                    (node, next, first_found) = (before as usize, 0, found.len());
                }
                continue;
            }
            let Some(caller) = callers.pop() else { return Some(()) };
            if found.len() > first_found + 1 {
                let joint = self.unrolled.push(None, found.drain(first_found..));
                found.push(joint);
            }
            self.nodes[node].vertex = found.get(first_found).copied();
            if let Some(body) = graph.body_ending_at(node) {
                self.body(body).left_at = Some(self.unrolled.len() as u32);
            }
            (node, next, first_found) = caller;
        }
    }

    fn node(&mut self, node: usize) -> &mut Node {
        let node = &mut self.nodes[node];
        if node.launch != self.launch {
            *node = Node { launch: self.launch, ..Node::default() };
        }
        node
    }

    fn body(&mut self, body: usize) -> &mut Body {
        let body = &mut self.bodies[body];
        if body.launch != self.launch {
            *body = Body { launch: self.launch, ..Body::default() };
        }
        body
    }
}
