//! Task graphs read from files.

mod child_graphs;
mod dot;
mod dot_spelling;
mod order;
mod stg;

use std::path::Path;

use anyhow::{Context, Result, ensure};

/// The most edges that a file may stand for. One DOT statement can join every node of a group to
/// every node of another, so a small file could otherwise exhaust memory.
const MAX_EDGES: usize = 100_000_000;

/// Costs stay below this so that sums of them are exact.
const MAX_COST: f64 = 1e12;

#[derive(Debug, PartialEq)]
pub struct Task {
    /// What the file calls the node.
    pub id: String,
    /// Its label, else its id.
    pub name: String,
    pub cost: f64,
}

/// The tasks and edges as a file lists them, not yet checked for cycles.
#[derive(Debug, Default)]
struct Listing {
    tasks: Vec<Task>,
    edges: Vec<(usize, usize)>,
}

impl Listing {
    /// Orders each task of `from` before each of `to`.
    fn join(&mut self, from: &[usize], to: &[usize]) -> Result<()> {
        ensure!(
            from.len().saturating_mul(to.len()) <= MAX_EDGES - self.edges.len(),
            "the graph has more than {MAX_EDGES} edges"
        );
        for &from in from {
            self.edges.extend(to.iter().map(|&to| (from, to)));
        }
        Ok(())
    }
}

/// An acyclic graph of tasks.
#[derive(Debug, PartialEq)]
pub struct TaskGraph {
    /// In the order of the file.
    pub tasks: Vec<Task>,
    /// Pairs of indices into `tasks`, each once.
    pub edges: Vec<(usize, usize)>,
    /// The cost of the dearest path.
    pub critical_path: f64,
}

impl TaskGraph {
    /// Reads a Standard Task Graph or DOT file.
    pub fn load(path: &Path) -> Result<Self> {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&bytes).with_context(|| path.display().to_string())
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let text = crate::text::decode(bytes)?;
        let (_, first) = stg::rows(&text).next().context("the file holds no graph")?;
        let Listing { tasks, mut edges } = if first.starts_with(|c: char| c.is_ascii_digit()) {
            stg::parse(&text)?
        } else {
            dot::parse(&text)?
        };
        edges.sort_unstable();
        edges.dedup();
        let critical_path = order::critical_path(&tasks, &edges)?;
        Ok(Self { tasks, edges, critical_path })
    }

    pub fn total_cost(&self) -> f64 {
        self.tasks.iter().fold(0.0, |sum, task| sum + task.cost)
    }
}

fn parse_cost(text: &str) -> Result<f64> {
    let cost = text.trim().parse().ok().filter(|cost| (0.0..=MAX_COST).contains(cost));
    cost.with_context(|| format!("the cost {text:?} is not a number from 0 to {MAX_COST:e}"))
}

#[cfg(test)]
mod tests;
