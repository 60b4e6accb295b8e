/// Each vertex's predecessors, packed into one array.
#[derive(Clone)]
pub(crate) struct Dag {
    starts: Vec<u32>,
    predecessors: Vec<u32>,
}

impl Dag {
    pub fn with_capacity(vertices: usize) -> Self {
        let mut starts = Vec::with_capacity(vertices + 1);
        starts.push(0);
        Self { starts, predecessors: Vec::with_capacity(vertices) }
    }

    /// Builds from `(from, to)` pairs, which are walked twice. Repeated edges are harmless.
    pub fn from_edges(vertices: usize, edges: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut starts = vec![0u32; vertices + 2];
        edges.clone().for_each(|(_, to)| starts[to as usize + 2] += 1);
        (2..starts.len()).for_each(|vertex| starts[vertex] += starts[vertex - 1]);
        let mut predecessors = vec![0; starts[vertices + 1] as usize];
        edges.for_each(|(from, to)| {
            let next = &mut starts[to as usize + 1];
            predecessors[*next as usize] = from;
            *next += 1;
        });
        starts.pop();
        Self { starts, predecessors }
    }

    /// Adds the next vertex.
    pub fn push(&mut self, predecessors: impl Iterator<Item = u32>) {
        self.predecessors.extend(predecessors);
        self.starts.push(self.predecessors.len() as u32);
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn of(&self, vertex: u32) -> &[u32] {
        let vertex = vertex as usize;
        &self.predecessors[self.starts[vertex] as usize..self.starts[vertex + 1] as usize]
    }

    pub fn edges(&self) -> impl Iterator<Item = (u32, u32)> + Clone {
        (0..self.len() as u32).flat_map(|to| self.of(to).iter().map(move |&from| (from, to)))
    }

    /// The graph in which `of` gives successors.
    pub fn reversed(&self) -> Self {
        Self::from_edges(self.len(), self.edges().map(|(from, to)| (to, from)))
    }

    /// The vertices, each after its predecessors. There must be no cycle.
    pub fn topological_order(&self) -> Vec<u32> {
        let (successors, vertices) = (self.reversed(), 0..self.len() as u32);
        let mut inputs: Vec<usize> = vertices.clone().map(|vertex| self.of(vertex).len()).collect();
        let mut order: Vec<u32> = vertices.filter(|&vertex| self.of(vertex).is_empty()).collect();
        for done in 0..self.len() {
            for &next in successors.of(order[done]) {
                inputs[next as usize] -= 1;
                order.extend((inputs[next as usize] == 0).then_some(next));
            }
        }
        order
    }

    /// The cost of the longest path from each vertex on. Edges must lead to higher vertices.
    pub(super) fn ranks(&self, costs: &[f32]) -> Vec<f64> {
        let mut ranks = vec![0.0f64; self.len()];
        for vertex in (0..self.len()).rev() {
            let rank = ranks[vertex] + f64::from(costs[vertex]);
            ranks[vertex] = rank;
            for &before in self.of(vertex as u32) {
                ranks[before as usize] = ranks[before as usize].max(rank);
            }
        }
        ranks
    }
}
