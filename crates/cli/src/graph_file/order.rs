//! Walks a task graph in dependency order, which finds its critical path or a cycle.

use anyhow::{Result, bail};

use super::Task;
use crate::text::excerpt;

/// How many nodes of a cycle an error lists.
const CYCLE_NODES_SHOWN: usize = 40;

/// The cost of the dearest path. `edges` must be sorted.
pub fn critical_path(tasks: &[Task], edges: &[(usize, usize)]) -> Result<f64> {
    let mut unfinished = vec![0usize; tasks.len()];
    for &(_, to) in edges {
        unfinished[to] += 1;
    }
    let mut ready: Vec<usize> = (0..tasks.len()).filter(|&task| unfinished[task] == 0).collect();
    let mut starts = vec![0.0f64; tasks.len()];
    let mut longest = 0.0f64;
    while let Some(task) = ready.pop() {
        let end = starts[task] + tasks[task].cost;
        longest = longest.max(end);
        let outgoing = &edges[edges.partition_point(|&(from, _)| from < task)..];
        for &(_, to) in outgoing.iter().take_while(|&&(from, _)| from == task) {
            starts[to] = starts[to].max(end);
            unfinished[to] -= 1;
            if unfinished[to] == 0 {
                ready.push(to);
            }
        }
    }
    match unfinished.iter().position(|&count| count > 0) {
        None => Ok(longest),
        Some(stuck) => {
            bail!("the graph has a cycle: {}", describe(tasks, &cycle(stuck, edges, &unfinished)))
        }
    }
}

/// Every stuck task has a stuck predecessor, so walking back from one must come round.
fn cycle(stuck: usize, edges: &[(usize, usize)], unfinished: &[usize]) -> Vec<usize> {
    let mut blocker = vec![0; unfinished.len()];
    for &(from, to) in edges.iter().filter(|&&(from, _)| unfinished[from] > 0) {
        blocker[to] = from;
    }
    let on_cycle = (0..unfinished.len()).fold(stuck, |task, _| blocker[task]);
    let mut cycle = vec![on_cycle];
    let mut task = blocker[on_cycle];
    while task != on_cycle {
        cycle.push(task);
        task = blocker[task];
    }
    cycle.reverse();
    let earliest = (0..cycle.len()).min_by_key(|&place| cycle[place]).unwrap_or(0);
    cycle.rotate_left(earliest);
    cycle
}

fn describe(tasks: &[Task], cycle: &[usize]) -> String {
    let mention = |&task: &usize| match &tasks[task] {
        Task { id, name, .. } if id == name => excerpt(id),
        Task { id, name, .. } => format!("{} ({})", excerpt(id), excerpt(name)),
    };
    let mut steps: Vec<String> = cycle.iter().take(CYCLE_NODES_SHOWN).map(mention).collect();
    if cycle.len() > CYCLE_NODES_SHOWN {
        steps.push(format!("({} more)", cycle.len() - CYCLE_NODES_SHOWN));
    }
    steps.push(mention(&cycle[0]));
    steps.join(" -> ")
}
