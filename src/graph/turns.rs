//! Edges that make a GPU's cooperative kernels take turns. Two that each held a part of it would
//! wait for ever for the rest.
//!
//! Any order will do, so they get one that the graph's other edges allow.

use std::ops::Range;

use super::flatten::Flat;
use super::infer::Inferred;
use crate::plan::Dag;

/// Chains the members of each region that are such a kernel, or have one in their bodies.
pub(super) fn chain(flat: &Flat, regions: &[Range<u32>], inferred: &mut Inferred) {
    let takes_turns =
        |&member: &u32| (member..flat.end_of(member)).any(|node| flat.action(node).takes_turns());
    let mut ranks = None;
    for region in regions {
        let mut members: Vec<u32> = flat.members(region.clone()).filter(takes_turns).collect();
        if members.len() > 1 {
            let ranks = ranks.get_or_insert_with(|| topological_ranks(flat, inferred));
            members.sort_unstable_by_key(|&member| ranks[member as usize]);
            inferred.edges.extend(members.windows(2).map(|pair| (pair[0], pair[1])));
        }
    }
}

/// A cycle is passed over, since instantiation reports it.
fn topological_ranks(flat: &Flat, inferred: &Inferred) -> Vec<u32> {
    let vertices = flat.len() + inferred.joins;
    let dag = Dag::from_edges(vertices as usize, flat.edges.iter().chain(&inferred.edges).copied());
    let (mut ranks, mut is_seen, mut next) = (vec![0; dag.len()], vec![false; dag.len()], 0);
    // Each vertex, and whether all that it follows have their ranks.
    let mut pending: Vec<(u32, bool)> = (0..vertices).rev().map(|vertex| (vertex, false)).collect();
    while let Some((vertex, is_due)) = pending.pop() {
        if is_due {
            ranks[vertex as usize] = next;
            next += 1;
        } else if !std::mem::replace(&mut is_seen[vertex as usize], true) {
            pending.push((vertex, true));
            pending.extend(dag.of(vertex).iter().map(|&before| (before, false)));
        }
    }
    ranks
}
