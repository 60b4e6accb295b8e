//! Inferred edges: all that the ranges need, and no more.

use aqlgraph::{Graph, Grid, Lanes, Result, Shared, Workgroup};

use crate::random_graphs::for_recipes;
use crate::recipe::add_order;
use crate::support::{add_counters, add_sum, device, test};

#[test]
fn the_listed_edges_imply_exactly_the_order_that_brute_force_finds() -> Result<()> {
    let device = device(1, true)?;
    for_recipes(11, 60, move |recipe| {
        let built = recipe.build(&device)?;
        let mut before = vec![0; built.ids.len()];
        for edge in built.graph.edges() {
            add_order(&mut before, built.number(edge.from), built.number(edge.to));
        }
        assert_eq!(before, recipe.before);
        Ok(())
    });
    Ok(())
}

#[test]
fn a_listing_that_is_asked_for_as_the_graph_grows_equals_one_made_at_the_end() -> Result<()> {
    let (device, rng) = (device(1, true)?, &mut crate::common::Rng::new(3));
    let (mut graph, buffer, mut ids) = (Graph::new(&device), device.zeros::<u8>(64)?, Vec::new());
    for _ in 0..300 {
        let len = rng.range(1..17);
        let [low, high] = [0, 32].map(|half| half + rng.below(33 - len));
        let (to, from) = if rng.one_in(2) { (low, high) } else { (high, low) };
        ids.push(graph.copy(&buffer.slice(to..to + len)?, &buffer.slice(from..from + len)?)?);
        let (from, to) = (*rng.pick(&ids), *rng.pick(&ids));
        match rng.below(8) {
            0..4 if from != to => graph.add_edge(from, to)?,
            4 if ids.len() > 1 => graph.remove_node(ids.swap_remove(rng.below(ids.len())))?,
            _ => {}
        }
        let (node, fresh) = (*rng.pick(&ids), graph.clone());
        assert_eq!(graph.node(node)?.edges_in(), fresh.node(node)?.edges_in());
        assert_eq!(graph.edges(), fresh.edges());
    }
    Ok(())
}

#[test]
fn neighbouring_slices_and_readers_stay_parallel() -> Result<()> {
    let device = device(1, true)?;
    let (mut graph, input, out) = (Graph::new(&device), device.zeros(4)?, device.zeros(8)?);
    add_counters(&mut graph, &out.slice(..4)?)?;
    for n in 4..8 {
        add_sum(&mut graph, &input, &out.slice(n..=n)?)?;
    }
    assert_eq!(graph.edges(), []);
    let plan = graph.instantiate_with(0)?.plan()?;
    assert_eq!((plan.lanes().len(), plan.wait_count()), (8, 0));
    Ok(())
}

#[test]
fn one_common_byte_makes_an_edge_unless_both_only_read() -> Result<()> {
    let device = device(1, true)?;
    let read = device.kernel("read", |_: &Workgroup, _: &[u8]| {})?;
    let write = device.kernel("write", |_: &Workgroup, _: &mut [u8]| {})?;
    let share = device.kernel("share", |_: &Workgroup, _: Shared<'_, u8>| {})?;
    let (buffer, uses) = (device.zeros(9)?, ["read", "write", "share"]);
    for (first, second) in uses.into_iter().flat_map(|first| uses.map(|second| (first, second))) {
        let mut graph = Graph::new(&device);
        for (kind, slice) in [(first, buffer.slice(..5)?), (second, buffer.slice(4..)?)] {
            match kind {
                "read" => graph.kernel(&read, Grid::single(), (&slice,))?.id(),
                "write" => graph.kernel(&write, Grid::single(), (slice.whole(),))?.id(),
                _ => graph.kernel(&share, Grid::single(), (&slice,))?.id(),
            };
        }
        let expected = usize::from((first, second) != ("read", "read"));
        assert_eq!(graph.edges().len(), expected, "{first}, then {second}");
    }
    Ok(())
}

/// `tests/allocations.rs` counts the memory that planning this shape takes.
#[test]
fn many_writers_then_many_readers_need_few_waits() {
    const EACH: usize = 400;
    const LANES: usize = 4;
    test(|| {
        let device = device(2, true)?;
        let (counts, totals) = (device.zeros(EACH)?, device.zeros(EACH)?);
        let mut graph = Graph::new(&device);
        add_counters(&mut graph, &counts)?;
        for n in 0..EACH {
            add_sum(&mut graph, &counts, &totals.slice(n..=n)?)?;
        }
        let exec = graph.instantiate_with(Lanes::AtMost(LANES))?;
        let plan = exec.plan()?;
        assert_eq!(plan.lanes().len(), LANES);
        assert!(plan.wait_count() <= LANES * (LANES - 1), "{} waits", plan.wait_count());
        device.stream()?.run(&exec)?;
        assert_eq!(totals.to_vec()?, [EACH as u32; EACH]);
        Ok(())
    });
}
