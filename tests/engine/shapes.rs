//! The barriers and lengths of the benchmarks' shapes, when packets are copied to four queues.

use std::collections::HashMap;

use aqlgraph::{Graph, NodeId, Plan, Result};

use crate::support::{add_counters, device};

type Predecessors = Vec<Vec<usize>>;

fn shape(nodes: usize, predecessors: impl Fn(usize) -> Vec<usize>) -> Predecessors {
    (0..nodes).map(predecessors).collect()
}

fn grid(rows: usize, columns: usize) -> Predecessors {
    shape(rows * columns, |node| {
        let left = (node % columns > 0).then(|| node - 1);
        node.checked_sub(columns).into_iter().chain(left).collect()
    })
}

/// Layers of eight, in which each node follows `inputs` neighbours of the layer before.
fn layers(depth: usize, inputs: usize) -> Predecessors {
    shape(depth * 8, |node| match (node / 8).checked_sub(1) {
        Some(above) => (0..inputs).map(|input| above * 8 + (node + input) % 8).collect(),
        None => Vec::new(),
    })
}

fn plan(shape: &Predecessors) -> Result<Plan> {
    let device = device(4, false)?;
    let mut graph = Graph::new(&device);
    let nodes = add_counters(&mut graph, &device.zeros(shape.len())?)?;
    for (&to, predecessors) in nodes.iter().zip(shape) {
        predecessors.iter().try_for_each(|&from| graph.add_edge(nodes[from], to))?;
    }
    graph.instantiate_with(4)?.plan()
}

/// At unit cost, and with waits that are free.
fn length(plan: &Plan) -> usize {
    let mut rest: Vec<_> = plan.lanes().iter().map(|lane| lane.nodes()).collect();
    let (mut ended, mut steps) = (HashMap::<NodeId, usize>::new(), 0);
    while ended.len() < plan.node_count() {
        steps += 1;
        assert!(steps <= plan.node_count(), "the lanes wait for each other");
        for lane in rest.iter_mut().filter(|lane| !lane.is_empty()) {
            if lane[0].waits.iter().all(|wait| ended.get(wait).is_some_and(|&end| end < steps)) {
                ended.insert(lane.split_off_first().unwrap().node, steps);
            }
        }
    }
    steps
}

#[test]
fn barriers_are_few_and_plans_within_a_tenth_of_a_list_schedule() -> Result<()> {
    let chain = |nodes| shape(nodes, |node| Vec::from_iter(node.checked_sub(1)));
    let fan = shape(66, |node| Vec::from_iter(if node == 65 { 1..65 } else { 0..node.min(1) }));
    let diamonds = shape(301, |node| match node % 3 {
        0 => Vec::from_iter(node.saturating_sub(2)..node),
        branch => vec![node - branch],
    });
    // No schedule is shorter than the last column.
    for (name, shape, barriers, shortest) in [
        ("single", chain(1), 1, 1),
        ("chain", chain(1000), 1, 1000),
        ("fan", fan, 5, 18),
        ("diamonds", diamonds, 201, 201),
        ("wavefront", grid(32, 32), 97, 259),
        ("layered", layers(20, 2), 81, 40),
        ("dense", layers(16, 8), 65, 32),
        ("small grid", grid(16, 16), 98, 67),
        ("tall grid", grid(100, 10), 386, 253),
    ] {
        let plan = plan(&shape)?;
        assert_eq!(plan.barrier_count(), barriers, "{name}");
        assert!(length(&plan) * 10 <= shortest * 11, "{name} takes {}", length(&plan));
    }
    Ok(())
}
