//! Puts explicit and inferred edges together, and sorts along them.

use crate::error::{Error, ErrorKind, Result};
use crate::graph::flatten::Flat;
use crate::graph::infer::Inferred;
use crate::plan::Dag;

/// The most nodes of a cycle that its error names.
const NAMED_IN_A_CYCLE: usize = 16;

/// The graph of `flat`'s edges and every one of `inferred`, with its own joins.
pub(super) fn combine(flat: &Flat, inferred: &[&Inferred]) -> Dag {
    let nodes = flat.len();
    let offsets =
        inferred.iter().scan(0, |joins, one| Some(std::mem::replace(joins, *joins + one.joins)));
    let renumbered = inferred.iter().zip(offsets).flat_map(|(one, offset)| {
        let vertex = move |vertex: u32| if vertex < nodes { vertex } else { vertex + offset };
        one.edges.iter().map(move |&(from, to)| (vertex(from), vertex(to)))
    });
    let vertices = nodes + inferred.iter().map(|one| one.joins).sum::<u32>();
    Dag::from_edges(vertices as usize, flat.edges.iter().copied().chain(renumbered))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    Ahead,
    Open,
    Done,
}

/// Sorts topologically, keeping the given order wherever the edges allow.
pub(super) struct Sorter<'a> {
    flat: &'a Flat,
    dag: &'a Dag,
    visits: Vec<Visit>,
}

impl<'a> Sorter<'a> {
    pub fn new(flat: &'a Flat, dag: &'a Dag) -> Self {
        Self { flat, dag, visits: vec![Visit::Ahead; dag.len()] }
    }

    /// `nodes` and all that lies before them, less what an earlier call returned.
    pub fn sort(&mut self, nodes: impl Iterator<Item = u32>) -> Result<Vec<u32>> {
        let mut sorted = Vec::new();
        // Each open vertex, with how many of its predecessors are done.
        let mut path: Vec<(u32, u32)> = Vec::new();
        for node in nodes {
            if self.visits[node as usize] == Visit::Ahead {
                path.push((node, 0));
            }
            while let Some((vertex, done)) = path.last_mut() {
                let (vertex, rest) = (*vertex, &self.dag.of(*vertex)[*done as usize..]);
                let Some(skipped) =
                    rest.iter().position(|&v| self.visits[v as usize] != Visit::Done)
                else {
                    self.visits[vertex as usize] = Visit::Done;
                    sorted.push(vertex);
                    path.pop();
                    continue;
                };
                *done += skipped as u32 + 1;
                self.visits[vertex as usize] = Visit::Open;
                if self.visits[rest[skipped] as usize] == Visit::Open {
                    return Err(self.cycle(&path, rest[skipped]));
                }
                path.push((rest[skipped], 0));
            }
        }
        Ok(sorted)
    }

    fn cycle(&self, path: &[(u32, u32)], repeated: u32) -> Error {
        let rest = path.iter().rev().map(|step| step.0).take_while(|&vertex| vertex != repeated);
        let is_named =
            |vertex: &u32| self.flat.ids.get(*vertex as usize).is_some_and(Option::is_some);
        let nodes: Vec<u32> = [repeated].into_iter().chain(rest).filter(is_named).collect();
        let mut names: Vec<String> =
            nodes.iter().take(NAMED_IN_A_CYCLE).map(|&n| self.flat.describe(n)).collect();
        if nodes.len() > NAMED_IN_A_CYCLE {
            names.push(format!("{} more", nodes.len() - NAMED_IN_A_CYCLE));
        }
        names.push(names[0].clone());
        let uses_buffers =
            nodes.iter().filter(|&&node| !self.flat.action(node).accesses().is_empty()).count() > 1;
        let hint = if uses_buffers {
            "; nodes that share a buffer run in the order added, which `move_before` changes"
        } else {
            ""
        };
        Error::new(
            ErrorKind::Cycle,
            format!("the edges form a cycle: {}{hint}", names.join(" -> ")),
        )
    }
}
