//! The conventions of `hipGraphDebugDotPrint` and `cudaGraphDebugDotPrint`.
//!
//! They call each node `graph_N_node_M`, and pack its number, kind and kernel into its label. A
//! child graph is a separate cluster, which only its parent node's label refers to.

use anyhow::{Result, ensure};

use crate::graph_file::{Listing, Task};
use crate::text::excerpt;

/// Puts each child graph in its parent node's place, and names each node by its kernel or kind.
/// `cluster` gives the nodes of the subgraph that has some label.
pub fn inline(
    mut listing: Listing,
    cluster: impl Fn(&str) -> Option<Vec<usize>>,
) -> Result<Listing> {
    let mut parents = Vec::new();
    for task in 0..listing.tasks.len() {
        let Some(name) = name_in_label(&listing.tasks[task]) else { continue };
        if let Some(mentions) = name.starts_with("graph_").then(|| cluster(&name)).flatten() {
            parents.push((task, listing.distinct(mentions)?));
        }
        listing.tasks[task].name = name;
    }
    if parents.is_empty() {
        return Ok(listing);
    }

    // Each parent becomes two joints, one before its child's roots and one after its sinks.
    let count = listing.tasks.len();
    let mut exit_of: Vec<usize> = (0..count).collect();
    for (place, &(parent, _)) in parents.iter().enumerate() {
        exit_of[parent] = count + place;
    }
    let mut successors = vec![Vec::new(); count + parents.len()];
    let mut is_root = vec![true; count];
    for &(from, to) in &listing.edges {
        successors[exit_of[from]].push(to);
        is_root[to] = false;
    }
    let is_sink: Vec<bool> = exit_of.iter().map(|&exit| successors[exit].is_empty()).collect();
    for &(parent, ref members) in &parents {
        ensure!(
            members.binary_search(&parent).is_err(),
            "the graph has a cycle: node {} holds {}, which it is part of",
            excerpt(&listing.tasks[parent].id),
            excerpt(&listing.tasks[parent].name)
        );
        if members.is_empty() {
            successors[parent].push(exit_of[parent]);
        }
        for &member in members {
            if is_root[member] {
                successors[parent].push(member);
            }
            if is_sink[member] {
                successors[exit_of[member]].push(exit_of[parent]);
            }
        }
    }
    listing.edges.clear();
    let tasks = std::mem::take(&mut listing.tasks).into_iter().enumerate();
    without_joints(listing, tasks.filter(|&(task, _)| exit_of[task] == task), &successors)
}

/// Lists the given tasks, with an edge wherever a path between two of them passes only others.
fn without_joints(
    mut listing: Listing,
    kept: impl Iterator<Item = (usize, Task)>,
    successors: &[Vec<usize>],
) -> Result<Listing> {
    let mut new_index = vec![None; successors.len()];
    for (old, task) in kept {
        new_index[old] = Some(listing.tasks.len());
        listing.tasks.push(task);
    }
    let mut reached_from = vec![None; successors.len()];
    for (old, &from) in new_index.iter().enumerate() {
        let Some(from) = from else { continue };
        let mut frontier = successors[old].clone();
        while let Some(next) = frontier.pop() {
            if reached_from[next].replace(from) != Some(from) {
                match new_index[next] {
                    Some(to) => listing.join(&[from], &[to])?,
                    None => {
                        listing.allow(successors[next].len())?;
                        frontier.extend(&successors[next]);
                    }
                }
            }
        }
    }
    Ok(listing)
}

/// The kernel, kind or child graph that the label of one of these tools' nodes names.
fn name_in_label(task: &Task) -> Option<String> {
    let (graph, node) = task.id.strip_prefix("graph_")?.split_once("_node_")?;
    graph.parse::<u64>().and(node.parse::<u64>()).ok()?;
    let name = match task.name.strip_prefix('{') {
        // A verbose label is a table, which starts with the kind and writes `kernel<<<grid>>>`.
        Some(table) => match table.split_once("<<<") {
            Some((before, _)) => before.rsplit('|').next(),
            None => table.trim_start().split(['\n', '|', '}']).next(),
        },
        None => task.name.lines().nth(1),
    };
    name.map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned)
}
