//! Task graphs read from files.

mod dot;
mod order;
mod stg;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::text::excerpt;

const MAX_FILE_BYTES: u64 = 256 << 20;

/// The edges that a file may stand for, beyond one for each of its bytes. One DOT statement can
/// join every node of a group to every node of another, so a small file could exhaust memory.
const EXTRA_EDGES: usize = 2_000_000;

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
#[derive(Debug)]
struct Listing {
    tasks: Vec<Task>,
    edges: Vec<(usize, usize)>,
    /// How many more edges the file may stand for.
    allowance: usize,
    warning: Option<String>,
}

impl Listing {
    fn of_file(text: &str) -> Self {
        let allowance = EXTRA_EDGES + text.len();
        Self { tasks: Vec::new(), edges: Vec::new(), allowance, warning: None }
    }

    /// Counts edges, or steps of finding them, against the file's limit.
    fn allow(&mut self, edges: usize) -> Result<()> {
        self.allowance = self.allowance.checked_sub(edges).with_context(|| {
            format!(
                "the file stands for too many edges: the limit is {EXTRA_EDGES}, plus one for \
                 each of its bytes. To join two large groups, put a node between them"
            )
        })?;
        Ok(())
    }

    /// The tasks of a group, sorted. A subgraph can be used again and again, so each use counts.
    fn distinct(&mut self, mut mentions: Vec<usize>) -> Result<Vec<usize>> {
        self.allow(mentions.len())?;
        mentions.sort_unstable();
        mentions.dedup();
        Ok(mentions)
    }

    /// Orders each task of `from` before each of `to`.
    fn join(&mut self, from: &[usize], to: &[usize]) -> Result<()> {
        self.allow(from.len().saturating_mul(to.len()))?;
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
    /// What the file says in vain.
    pub warning: Option<String>,
}

impl TaskGraph {
    /// Reads a Standard Task Graph or DOT file.
    pub fn load(path: &Path) -> Result<Self> {
        let bytes = read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&bytes).with_context(|| path.display().to_string())
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let text = crate::text::decode(bytes)?;
        let (_, first) = stg::rows(&text).next().context("the file holds no graph")?;
        let Listing { tasks, mut edges, warning, .. } =
            if first.starts_with(|c: char| c.is_ascii_digit()) {
                stg::parse(&text)?
            } else {
                dot::parse(&text)?
            };
        edges.sort_unstable();
        edges.dedup();
        let critical_path = order::critical_path(&tasks, &edges)?;
        Ok(Self { tasks, edges, critical_path, warning })
    }

    pub fn total_cost(&self) -> f64 {
        self.tasks.iter().fold(0.0, |sum, task| sum + task.cost)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "a graph file may have at most {} MiB",
        MAX_FILE_BYTES >> 20
    );
    Ok(bytes)
}

fn parse_cost(text: &str) -> Result<f64> {
    let cost = text.trim().parse().ok().filter(|cost| (0.0..=MAX_COST).contains(cost));
    cost.with_context(|| {
        format!("the cost {:?} is not a number from 0 to {MAX_COST:e}", excerpt(text))
    })
}

#[cfg(test)]
mod tests;
