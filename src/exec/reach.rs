//! Whether one vertex is ordered before another, within a budget that keeps the callers linear.

use super::order::Sorter;
use crate::error::Result;
use crate::graph::flatten::Flat;
use crate::plan::Dag;

pub(super) struct Reach {
    /// Each vertex's position in a topological order.
    positions: Vec<u32>,
    /// The paths that cover the graph, each known by its first vertex.
    chains: Vec<u32>,
    /// The search that last visited each vertex.
    visited_by: Vec<u64>,
    searches: u64,
    stack: Vec<u32>,
    budget: usize,
}

impl Reach {
    pub fn new(flat: &Flat, dag: &Dag) -> Result<Self> {
        let (mut positions, mut chains) = (vec![0; dag.len()], vec![0; dag.len()]);
        let mut is_continued = vec![false; dag.len()];
        for (position, vertex) in (0..).zip(Sorter::new(flat, dag).sort(0..flat.len())?) {
            let open =
                dag.of(vertex).iter().copied().filter(|&before| !is_continued[before as usize]);
            let before = open.max_by_key(|&before| positions[before as usize]);
            before.inspect(|&before| is_continued[before as usize] = true);
            chains[vertex as usize] = before.map_or(vertex, |before| chains[before as usize]);
            positions[vertex as usize] = position;
        }
        let mut reach = Self {
            positions,
            chains,
            visited_by: vec![0; dag.len()],
            searches: 0,
            stack: Vec::new(),
            budget: 0,
        };
        reach.refill(16);
        Ok(reach)
    }

    /// Allows this many steps for each vertex.
    pub fn refill(&mut self, steps: usize) {
        self.budget = steps * (self.positions.len() + 256);
    }

    /// Takes one step from the budget, if there is one.
    pub fn spend(&mut self) -> Option<()> {
        self.budget = self.budget.checked_sub(1)?;
        Some(())
    }

    /// Whether a path leads from `from` to `to`, or `None` once the budget is spent.
    pub fn leads(&mut self, dag: &Dag, from: u32, to: u32) -> Option<bool> {
        let (position, chain) = (self.positions[from as usize], self.chains[from as usize]);
        self.searches += 1;
        self.stack.clear();
        let mut next = std::slice::from_ref(&to);
        loop {
            for &vertex in next {
                self.spend()?;
                if self.positions[vertex as usize] < position {
                } else if self.chains[vertex as usize] == chain {
                    return Some(true);
                } else if std::mem::replace(&mut self.visited_by[vertex as usize], self.searches)
                    != self.searches
                {
                    self.stack.push(vertex);
                }
            }
            let Some(vertex) = self.stack.pop() else { return Some(false) };
            next = dag.of(vertex);
        }
    }
}
