//! Placement as a pipeline: each lane takes a strip of the graph, and waits only at its border.
//!
//! Going depth first, once from the left and once from the right, walks a grid by rows and by
//! columns. One walk is cut into strips. The other crosses them, and so gives an order in which
//! each lane soon reaches what the next one needs.

use super::{Dag, NO_LANE, Placed};

/// The two walks. Each keeps every edge.
pub(super) fn walks(dag: &Dag, successors: &Dag) -> [Vec<u32>; 2] {
    let vertices = 0..dag.len() as u32;
    [false, true].map(|from_left| {
        let mut unseen_inputs: Vec<u32> =
            vertices.clone().map(|v| dag.of(v).len() as u32).collect();
        let mut stack: Vec<u32> = vertices.clone().filter(|&v| dag.of(v).is_empty()).collect();
        let (mut walk, mut older) = (Vec::with_capacity(dag.len()), 0);
        loop {
            if from_left {
                stack[older..].reverse();
            }
            let Some(vertex) = stack.pop() else { return walk };
            walk.push(vertex);
            older = stack.len();
            for &next in successors.of(vertex) {
                unseen_inputs[next as usize] -= 1;
                if unseen_inputs[next as usize] == 0 {
                    stack.push(next);
                }
            }
        }
    })
}

/// Cuts `along` into `rounds` strips of equal cost for each lane. More rounds have more borders,
/// but fill the pipeline sooner.
pub(super) fn place(
    [along, across]: [&[u32]; 2],
    costs: &[f32],
    lanes: usize,
    rounds: usize,
) -> Vec<Placed> {
    let strips = lanes * rounds;
    let strips_per_cost = strips as f64 / super::work(costs);
    let (mut lane_of, mut round_of) = (vec![NO_LANE; costs.len()], vec![0u8; costs.len()]);
    let mut before = 0.0;
    for vertex in along.iter().map(|&vertex| vertex as usize) {
        let cost = f64::from(costs[vertex]);
        let strip = (((before + cost / 2.0) * strips_per_cost) as usize).min(strips - 1);
        round_of[vertex] = (strip / lanes) as u8;
        if cost > 0.0 {
            lane_of[vertex] = (strip % lanes) as u16;
        }
        before += cost;
    }
    let mut order = Vec::with_capacity(costs.len());
    for round in 0..rounds as u8 {
        let vertices = across.iter().filter(|&&vertex| round_of[vertex as usize] == round);
        order.extend(vertices.map(|&vertex| Placed::new(vertex, lane_of[vertex as usize])));
    }
    order
}
